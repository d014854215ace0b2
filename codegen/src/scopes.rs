//! Reviews the scopes of a product file with the code that will serve them.

use brokersmith_model::{Kind, Model, Scope, ScopeFinding, ScopeKey, Verdict};
use brokersmith_runtime::wiring::filter::{Expr, Mistake};
use brokersmith_runtime::wiring::scopes::{self, Factory, MAX_ITEMS, Phrase, shape};
use brokersmith_runtime::wiring::sql;

use crate::rules::{self, EVERY_OPERATOR, Exported, built_in_operators};

/// The mistakes in the scopes and in their graph, and the features that they need.
pub(crate) fn review(model: &Model, all: &[Scope]) -> Vec<ScopeFinding> {
    let mut findings = Vec::new();
    let factory = Factory::new((), built_in_operators(), (), &EVERY_OPERATOR);
    let reader = Reader { model, factory };
    for (position, scope) in all.iter().enumerate() {
        let mut found = |key, item, at, verdict| {
            findings.push(ScopeFinding { scope: position, key, item, at, verdict });
        };
        if position == shape::MAX_SCOPES {
            let why = format!("a product has at most {position} scopes");
            found(ScopeKey::Name, 0, None, Verdict::Mistake(why));
        }
        for (key, item, why) in plain_mistakes(scope) {
            found(key, item, None, Verdict::Mistake(why));
        }
        for (key, item, text) in ScopeKey::PHRASES.into_iter().flat_map(|key| texts(scope, key)) {
            match reader.phrase(scope, key, text) {
                Ok(expr) => {
                    if let Some(Mistake { at, message, .. }) = sql::warning(text) {
                        found(key, item, Some(at), Verdict::Warning(message));
                    }
                    for (at, verdict) in rules::needs_of(model, &expr, "it reads a field") {
                        found(key, item, at, verdict);
                    }
                }
                Err(Mistake { at, message, .. }) => {
                    found(key, item, Some(at), Verdict::Mistake(message));
                }
            }
        }
    }
    let graph = Vec::from_iter(all.iter().map(|scope| (scope.name(), parents(scope))));
    let flaws = shape::depths(&graph).err().into_iter().flatten();
    findings.extend(flaws.map(|shape::Flaw { scope, parent, why }| ScopeFinding {
        scope,
        key: ScopeKey::Parents,
        item: parent,
        at: None,
        verdict: Verdict::Mistake(why),
    }));
    findings
}

fn parents(scope: &Scope) -> &[String] {
    scope.texts(ScopeKey::Parents).unwrap_or_default()
}

fn texts(scope: &Scope, key: ScopeKey) -> impl Iterator<Item = (ScopeKey, usize, &str)> {
    let texts = scope.texts(key).unwrap_or_default().iter();
    texts.enumerate().map(move |(item, text)| (key, item, text.as_str()))
}

/// The mistakes that need no parser to be seen.
fn plain_mistakes(scope: &Scope) -> impl Iterator<Item = (ScopeKey, usize, String)> {
    use ScopeKey::{Context, ExportTopics, ImportTopics, Members, Name, Parents};
    let keys =
        [Name, Parents, Members, ExportTopics, ImportTopics].into_iter().chain(ScopeKey::PHRASES);
    let of_texts = keys.flat_map(|key| texts(scope, key)).map(|(key, item, text)| {
        let verdict = match key {
            Name => scopes::check_name(text),
            Members => scopes::check_member(text),
            ExportTopics | ImportTopics => scopes::check_topic(text),
            _ => Ok(()),
        };
        (key, item, verdict)
    });
    let of_context = scope.context().iter().enumerate();
    let of_context = of_context.map(|(at, it)| (Context, at, scopes::check_context(&it.0, &it.1)));
    of_texts.chain(of_context).filter_map(|(key, item, verdict)| match item {
        MAX_ITEMS => Some((key, item, format!("a list has at most {MAX_ITEMS} items"))),
        _ => Some((key, item, verdict.err()?)),
    })
}

struct Reader<'m> {
    model: &'m Model,
    factory: Factory,
}

impl Reader<'_> {
    /// Reads a text, and builds what it stands for once, as the broker will when it starts.
    fn phrase(&self, scope: &Scope, key: ScopeKey, text: &str) -> Result<Expr, Mistake> {
        let (Self { model, factory }, mut expr) = (self, Phrase::parse(text)?.expr);
        let kind = match key {
            ScopeKey::Delivery => Some(Kind::DeliveryPolicy),
            ScopeKey::Publishing => Some(Kind::PublishingPolicy),
            ScopeKey::ExportMap | ScopeKey::ImportMap => Some(Kind::Mapping),
            _ => None,
        };
        if let Some(call) = kind.and(scopes::call_in(&expr)) {
            expr = Expr::Call(Box::new(call));
        }
        let mut trial = expr.clone();
        Exported(model).stand_in(&mut trial)?;
        match kind {
            None => drop(factory.filter(&trial)?),
            Some(kind) if Exported(model).check_for_scope(&trial, kind)? => {}
            Some(Kind::Mapping) => drop(factory.mapping(&trial)?),
            Some(Kind::DeliveryPolicy) => drop(factory.delivery_policy(&trial)?),
            Some(_) => drop(factory.publishing_policy(&trial, parents(scope))?),
        }
        Ok(expr)
    }
}
