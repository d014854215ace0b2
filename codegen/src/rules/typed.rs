//! Holds a rule to the event types on its topics, as the feature `typed` holds a subscription.

use brokersmith_model::{Finding, Model, Rule, RuleKey, Verdict};
use brokersmith_runtime::wiring::filter::Expr;
use brokersmith_runtime::wiring::schemas::{Misfit, Shape, find_misfit};

use super::Exported;

/// What is wrong with `expr`, which the rule's `key` holds. It is only a warning if the
/// rule also takes topics without a type.
pub(super) fn review(model: &Model, rule: &Rule, key: RuleKey, expr: &Expr) -> Option<Finding> {
    let origins = model.features().iter().filter_map(|feature| feature.origin.as_ref());
    let shapes = origins.flat_map(|origin| &origin.ancestry).map(|it| Shape {
        topic: &it.topic,
        schema: &it.schema,
        aliases: &it.aliases,
    });
    let Misfit { name, message, is_certain } =
        find_misfit(shapes, &rule.topic, expr, &|call| !Exported(model).is_function(call))?;
    let verdict = if is_certain { Verdict::Mistake(message) } else { Verdict::Warning(message) };
    let text = match key {
        RuleKey::Where => rule.condition.as_ref()?,
        RuleKey::Payload => rule.payload.as_ref()?,
        RuleKey::Member(position) => &rule.select.as_ref()?.get(position)?.1,
        _ => &rule.publish,
    };
    Some(Finding { key, at: position(&name, text), verdict })
}

/// Where `name` first stands in `text` as a whole word. A parsed field has no position of its own.
fn position(name: &str, text: &str) -> Option<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '\'' | '/');
    text.match_indices(name).map(|(at, _)| at).find(|&at| {
        !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word)
    })
}

#[cfg(test)]
mod tests {
    use brokersmith_model::{Level, Source};
    use expect_test::{Expect, expect};
    use serde_json::json;

    /// Checks a product with the type `Position` and one rule.
    fn check(topic: &str, condition: &str, publish: &str, expected: Expect) {
        let fields = json!({"id": {"type": "string"}, "speed": {"type": "number"}});
        let position = json!({
            "rust_path": "fleet::Position", "topic": "fleet/+/position",
            "template": "fleet/{id}/position", "aliases": [[["speed"], "kmh"]],
            "schema": {"type": "object", "properties": fields},
        });
        let exports = json!([
            {"type": "Position", "kinds": ["event"], "name": "Position", "ancestry": [position]},
        ]);
        let text = format!(
            "name = 'p'\nfeatures.protocol = ['qos']\n[extensions]\nfleet = '1'\n\
             [[rule]]\ntopic = '{topic}'\nwhere = \"{condition}\"\npublish = '{publish}'"
        );
        let source = Source::new("p.toml", text.as_bytes());
        let model = crate::parsers::model().unwrap();
        let model = model.extended_by(&source, |_| Ok(exports.to_string())).unwrap();
        let diagnostics = model.check(&source).diagnostics;
        let shown = diagnostics.iter().filter(|it| it.level() != Level::Note).map(|it| {
            format!("{} at {:?}: {}\n", it.level(), it.position(&source), it.message(&source))
        });
        expected.assert_eq(&shown.collect::<String>());
    }

    #[test]
    fn a_rule_names_only_fields_that_the_type_has() {
        check("fleet/+/position", "speed > 0 AND kmh < 9", "fast/{id}", expect![""]);
        check(
            "fleet/+/position",
            "speed > 0 AND sped > 90",
            "fast/{di}",
            expect![[r#"
            error at (7, 24): invalid `where` in rule 1
            line 7: no type on `fleet/+/position` has the field `sped`; did you mean `speed`? The fields there are `id`, `speed`
            error at (8, 18): invalid `publish` in rule 1
            line 8: no type on `fleet/+/position` has the field `di`; the fields there are `id`, `speed`
        "#]],
        );
    }

    #[test]
    fn an_operator_s_keys_read_the_type_and_its_result_does_not() {
        let window = |key| format!("window(TRUE, size: 1m, avg: {key}, having: avg > 9)");
        check("fleet/7/position", &window("speed"), "slow/{count}", expect![""]);
        check(
            "fleet/7/position",
            &window("Speed"),
            "slow",
            expect![[r#"
            error at (7, 38): invalid `where` in rule 1
            line 7: no type on `fleet/7/position` has the field `Speed`; did you mean `speed`? The fields there are `id`, `speed`
        "#]],
        );
    }

    #[test]
    fn a_number_is_not_compared_with_a_word() {
        check(
            "fleet/+/position",
            "speed = 'fast'",
            "fast",
            expect![[r#"
            error at (7, 10): invalid `where` in rule 1
            line 7: on `fleet/+/position`, `speed` is a number, and cannot be compared with the text 'fast'
        "#]],
        );
    }

    #[test]
    fn a_rule_that_also_takes_untyped_topics_is_only_warned_of_slips() {
        check("fleet/#", "level = 'low'", "alarm", expect![""]);
        check(
            "+/+/position",
            "sped > 90",
            "fast",
            expect![[r#"
            warning at (7, 10): doubtful `where` in rule 1
            line 7: no type on `+/+/position` has the field `sped`; did you mean `speed`? The fields there are `id`, `speed`
        "#]],
        );
    }
}
