//! Reads the texts of rules with the runtime's parsers: for the checker, and for the generator.

mod exported;
mod typed;

use std::rc::Rc;

use brokersmith_model::{Finding, Model, Rule, RuleKey, Verdict};
use brokersmith_runtime::wiring::filter::{Expr, Format, Mistake};
use brokersmith_runtime::wiring::operator::{Budget, BuildContext, Operators};
use brokersmith_runtime::wiring::rules::{self, Piece, Route, Written, check_topic};
use brokersmith_runtime::wiring::{
    Env, Feature as _, Kind, QoS, Registry, StartError, alarm, cesql, changed, etcl, sequence, sql,
    tree, window, xml,
};

pub(crate) use self::exported::Exported;

/// The parsers of all built-in languages.
pub(crate) type Languages = (sql::Sql, (cesql::Cesql, (etcl::Etcl, (xml::Xml, tree::Tree))));

/// A rule may call any operator, and so selects its feature.
pub(crate) const EVERY_OPERATOR: Registry = Registry {
    provided: &[
        (Kind::Operator, "sequence"),
        (Kind::Operator, "silence"),
        (Kind::Operator, "window"),
        (Kind::Operator, "changed"),
        (Kind::Operator, "alarm"),
    ],
    ..Registry::EMPTY
};

pub(crate) fn built_in_operators() -> impl Operators {
    let make = |env: &mut Env| -> Result<_, StartError> {
        let over_time = (sequence::Sequence::new(&(), env)?, window::Window::new(&(), env)?);
        Ok((over_time, (changed::Changed::new(&(), env)?, alarm::Alarm::new(&(), env)?)))
    };
    make(&mut Env::new(&EVERY_OPERATOR)).expect("they have no settings that could be wrong")
}

/// A rule as the runtime reads it.
pub(crate) fn written(rule: &Rule) -> Written {
    let Rule { topic, condition, publish, select, payload, qos, retain, .. } = rule.clone();
    Written {
        topic,
        condition,
        publish,
        select,
        payload,
        qos: qos.and_then(QoS::from_level),
        retain,
    }
}

/// For each rule, those that it may feed. A rule with a mistake feeds none and is fed by none.
pub(crate) fn feeds(all: &[Rule]) -> Vec<Vec<usize>> {
    let route = |it: &Rule| {
        Route::new(&it.topic, rules::read_topic(&it.publish, &it.topic).ok().as_deref())
    };
    let routes = Vec::from_iter(all.iter().map(route));
    let fed_by = |route: &Route| (0..routes.len()).filter(|it| route.feeds(&routes[*it])).collect();
    routes.iter().map(fed_by).collect()
}

/// Whether `name(…)` is a call to which `sql` and the built-in operators give no meaning.
pub(crate) fn is_free_to_call(name: &str) -> bool {
    matches!(sql::parse(&format!("{name}(x)")), Ok(Expr::Call(_)))
        && built_in_operators().explain_part(name).is_none()
}

/// Reads a `where`, and builds its operators once, as the broker will when it starts.
pub(crate) fn condition(model: &Model, text: &str) -> Result<Expr, Mistake> {
    let expr = rules::read_condition(text)?;
    try_out(model, &expr)?;
    Ok(expr)
}

/// Builds the operators of `expr`, to find what is wrong with their arguments.
pub(crate) fn try_out(model: &Model, expr: &Expr) -> Result<(), Mistake> {
    let build_cx = BuildContext {
        operators: &(Exported(model), built_in_operators()),
        format: &(Rc::new(()) as Rc<dyn Format>),
        registry: &EVERY_OPERATOR,
        budget: &Budget::new(u64::MAX),
    };
    let mut trial = expr.clone();
    Exported(model).stand_in(&mut trial)?;
    build_cx.compile(trial).map(drop)
}

/// Reads a member of `select`.
fn member(model: &Model, text: &str) -> Result<Expr, Mistake> {
    let expr = rules::read_value(text)?;
    try_out(model, &expr)?;
    match has_operator(model, &expr) {
        true => Err(Mistake::new(0, "an operator belongs in `where`, and not in `select`")),
        false => Ok(expr),
    }
}

/// The mistakes in a rule, and the features that it needs.
pub(crate) fn review(model: &Model, rule: &Rule) -> Vec<Finding> {
    let mut review = Review(Vec::new());
    if let Err(why) = check_topic(&rule.topic) {
        review.0.push(Finding { key: RuleKey::Topic, at: None, verdict: Verdict::Mistake(why) });
    }
    let condition = rule.condition.as_deref().map(|text| condition(model, text));
    let condition = condition.and_then(|read| review.accept(RuleKey::Where, read));
    if let Some(condition) = &condition {
        if let Some(Mistake { at, message, .. }) = rule.condition.as_deref().and_then(sql::warning)
        {
            let verdict = Verdict::Warning(message);
            review.0.push(Finding { key: RuleKey::Where, at: Some(at), verdict });
        }
        review.typed(model, rule, RuleKey::Where, condition);
        let needs = needs_of(model, condition, "its `where` reads a field of the payload");
        review.0.extend(needs.map(|(at, verdict)| Finding { key: RuleKey::Where, at, verdict }));
    }
    let reads_result = condition.is_some_and(|it| makes_results(model, &it));
    let template = |pieces: Vec<Piece>| {
        let fields = pieces.into_iter().filter_map(|piece| match piece {
            Piece::Field(field) => Some(Expr::Field(field)),
            Piece::Text(_) => None,
        });
        Expr::And(fields.collect())
    };
    let publish = (RuleKey::Publish, rules::read_topic(&rule.publish, &rule.topic).map(template));
    let payload = (rule.payload.iter())
        .map(|text| (RuleKey::Payload, rules::read_payload(text, &rule.topic).map(template)));
    let members = rule.select.iter().flatten().enumerate();
    let members =
        members.map(|(position, (_, text))| (RuleKey::Member(position), member(model, text)));
    for (key, read) in [publish].into_iter().chain(payload).chain(members) {
        if let Some(expr) = review.accept(key, read) {
            review.output(model, rule, key, &expr, reads_result);
        }
    }
    if rule.select.is_some() && rule.payload.is_some() {
        let verdict = Verdict::Mistake("it stands in place of `select`; give one".to_owned());
        review.0.push(Finding { key: RuleKey::Payload, at: None, verdict });
    }
    if rule.qos > Some(0) {
        review.needs(RuleKey::Qos, None, "qos", "it publishes at a QoS above 0");
    }
    if rule.retain {
        review.needs(RuleKey::Retain, None, "retained", "what it publishes is retained");
    }
    review.0
}

pub(crate) fn has_operator(model: &Model, condition: &Expr) -> bool {
    condition.nodes().any(|it| matches!(it, Expr::Call(call) if !Exported(model).is_function(call)))
}

/// `changed` is the one built-in operator that passes events on as they are.
fn makes_results(model: &Model, condition: &Expr) -> bool {
    let is_own = |name| model.features().iter().any(|it| it.name == name && it.origin.is_none());
    let only_passes =
        matches!(condition, Expr::Call(it) if &*it.name == "changed" && is_own("changed"));
    has_operator(model, condition) && !only_passes
}

struct Review(Vec<Finding>);

impl Review {
    fn accept<T>(&mut self, key: RuleKey, read: Result<T, Mistake>) -> Option<T> {
        read.map_err(|Mistake { at, message, .. }| {
            self.0.push(Finding { key, at: Some(at), verdict: Verdict::Mistake(message) });
        })
        .ok()
    }

    fn needs(&mut self, key: RuleKey, at: Option<usize>, of: &str, reason: impl Into<String>) {
        let verdict = Verdict::Needs { of: of.to_owned(), reason: reason.into() };
        self.0.push(Finding { key, at, verdict });
    }

    fn typed(&mut self, model: &Model, rule: &Rule, key: RuleKey, expr: &Expr) {
        if check_topic(&rule.topic).is_ok() {
            self.0.extend(typed::review(model, rule, key, expr));
        }
    }

    /// Reviews what a rule publishes. After an operator, the fields are those of its result.
    fn output(
        &mut self,
        model: &Model,
        rule: &Rule,
        key: RuleKey,
        expr: &Expr,
        reads_result: bool,
    ) {
        let name = key.name();
        if !reads_result {
            self.typed(model, rule, key, expr);
        } else if reads_payload(expr) {
            let reason =
                format!("its `{name}` reads a field of an operator's result, which is JSON");
            self.needs(key, None, "json", reason);
        }
        let reads = format!("its `{name}` reads a field of the payload");
        let needs = needs_of(model, expr, &reads).filter(|(at, _)| at.is_some() || !reads_result);
        self.0.extend(needs.map(|(at, verdict)| Finding { key, at, verdict }));
    }
}

/// The features that `expr` needs, each with the place of the call that does. `reads` is the reason
/// for a payload format.
pub(crate) fn needs_of(
    model: &Model,
    expr: &Expr,
    reads: &str,
) -> impl Iterator<Item = (Option<usize>, Verdict)> {
    let needs = |of: &str, reason| Verdict::Needs { of: of.to_owned(), reason };
    let format = reads_payload(expr).then(|| (None, needs("format", reads.to_owned())));
    let providers = expr.nodes().filter_map(move |node| {
        let Expr::Call(call) = node else { return None };
        let kind = if Exported(model).is_function(call) { "function" } else { "operator" };
        let name = &*call.name;
        let provider = model.features().iter().find(|feature| {
            feature.provides.get(kind).is_some_and(|names| names.iter().any(|it| it == name))
        });
        let verdict = match provider {
            Some(provider) => needs(&provider.name, format!("it calls the {kind} `{name}`")),
            None if EVERY_OPERATOR.names(Kind::Operator).any(|it| it == name) => {
                Verdict::Mistake(format!(
                    "the built-in operator `{name}` is not available, since a plug-in has a name \
                     of its feature; give the plug-in another name in its crate"
                ))
            }
            None => return None,
        };
        Some((Some(call.at), verdict))
    });
    format.into_iter().chain(providers)
}

pub(crate) fn reads_payload(expr: &Expr) -> bool {
    match expr {
        Expr::Field(field) | Expr::Required(field) => field.may_need_format(),
        // The names in `having:` are those of a window's aggregates.
        Expr::Call(call) => (call.arguments.iter())
            .any(|it| it.key.as_deref() != Some("having") && reads_payload(&it.value)),
        _ => expr.children().any(reads_payload),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_can_call_every_operator_of_the_model() {
        let model = crate::parsers::model().unwrap();
        let in_model = model.features().iter().filter_map(|it| it.provides.get("operator"));
        assert!(in_model.flatten().eq(EVERY_OPERATOR.names(Kind::Operator)));
    }

    #[test]
    fn an_exported_operator_stands_in_for_a_built_in_feature_with_all_its_operators() {
        let check = |condition: &str| {
            let text = format!(
                "name = 'p'\n[extensions]\nown = '1'\n\
                 [[rule]]\ntopic = 'a'\npublish = 'b'\nwhere = '{condition}'"
            );
            let source = brokersmith_model::Source::new("p.toml", text.as_bytes());
            let exports = r#"[{"type": "T", "kinds": ["operator"], "name": "silence",
                               "parameters": [{"name": "for", "has_key": true}]}]"#;
            let model = crate::parsers::model().unwrap();
            let model = model.extended_by(&source, |_| Ok(exports.to_owned())).unwrap();
            let checked = model.check(&source);
            checked.product.map(drop).ok_or_else(|| checked.diagnostics[0].message(&source))
        };
        assert_eq!(check("silence(for: 1m)"), Ok(()));
        let error = check("sequence(a > 1, b > 1, within: 1m)").unwrap_err();
        assert!(error.contains("`sequence` is not available"), "{error}");
    }
}
