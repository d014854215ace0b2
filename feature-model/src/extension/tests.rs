use std::time::Duration;

use expect_test::{Expect, expect};
use serde_json::{Value as Json, json};

use crate::{Finding, Kind, Level, Model, Parsers, Rule, Source};

/// Takes every value of the built-in model, whose units are not the subject here.
struct Lenient;

impl Parsers for Lenient {
    fn switch(&self, text: &str) -> Result<bool, String> {
        Ok(text == "true")
    }

    fn count(&self, _: &str) -> Result<u64, String> {
        Ok(1)
    }

    fn size(&self, _: &str) -> Result<u64, String> {
        Ok(1)
    }

    fn duration(&self, _: &str) -> Result<Duration, String> {
        Ok(Duration::ZERO)
    }

    fn address(&self, text: &str) -> Result<String, String> {
        Ok(text.to_owned())
    }

    fn text(&self, setting: &str, text: &str) -> Result<(), String> {
        if setting == "nats.url" && text.contains('@') { Err("no user".into()) } else { Ok(()) }
    }

    fn reserved(&self, kind: Kind, name: &str) -> Option<&'static str> {
        (kind == Kind::Function && name == "abs").then_some("a built-in function")
    }

    fn rule(&self, _: &Model, _: &Rule) -> Vec<Finding> {
        Vec::new()
    }

    fn feeds(&self, rules: &[Rule]) -> Vec<Vec<usize>> {
        vec![Vec::new(); rules.len()]
    }
}

/// A product whose extensions, from line 5 on, export what `exports` has under their names.
pub(super) fn extended(rest: &str, exports: &Json) -> (Model, Source) {
    let text = format!("name = 'p'\n[features]\nprotocol = ['qos']\n[extensions]\n{rest}");
    let source = Source::new("p.toml", text.as_bytes());
    let model = Model::built_in(&Lenient).unwrap().extended_by(&source, |extension| {
        let exports = exports.get(&extension.name).ok_or("it does not compile\nE0425")?;
        Ok(exports.to_string())
    });
    (model.unwrap(), source)
}

pub(super) fn findings(rest: &str, exports: &Json, expected: Expect) {
    let (model, source) = extended(rest, exports);
    let diagnostics = model.check(&source).diagnostics;
    let shown = diagnostics.iter().filter(|it| it.level() != Level::Note).map(|it| {
        let message = it.message(&source).replace('\n', "\n    ");
        format!("{} at {}: {message}\n", it.level(), it.position(&source).0)
    });
    expected.assert_eq(&shown.collect::<String>());
}

pub(super) fn plug_in(kind: &str, name: &str, mut more: Json) -> Json {
    more["kinds"] = json!([kind]);
    for (key, value) in [("name", name), ("type", "T"), ("description", "D.")] {
        more[key] = value.into();
    }
    more
}

fn setting(name: &str, of: &str, default: &str) -> Json {
    json!({ "name": name, "type": of, "default": default, "description": "D." })
}

fn constraint(verb: &str, feature: &str) -> Json {
    json!({ verb: [{ "feature": feature, "reason": "it has its reasons" }] })
}

#[test]
fn exports_are_selected_with_their_settings_and_what_they_require() {
    let settings =
        json!({ "settings": [setting("km", "number", "1"), setting("unit", "text", "m")] });
    let exports = json!({ "a": [
        plug_in("language", "my_words", constraint("requires", "retained")),
        plug_in("command", "geo.far_off", settings),
    ] });
    let (model, source) = extended("a = '1'\n[settings]\ngeo.far-off.km = 2.5", &exports);
    let checked = model.check(&source);
    assert!(checked.diagnostics.iter().all(|it| it.level() == Level::Note));
    let product = checked.product.unwrap();
    let names: Vec<_> = product.features().map(|it| it.name.as_str()).collect();
    assert_eq!(names.join(" "), "mqtt topic content my_words push qos retained geo.far_off memory");
    let own = product.settings().filter(|(it, _)| it.name.starts_with("geo"));
    let own: Vec<_> = own.map(|(it, value)| format!("{}={value}", it.name)).collect();
    assert_eq!(own, ["geo.far_off.km=2.5", "geo.far_off.unit=m"]);
    let (verdict, _) = product.explain(model.feature("my_words").unwrap());
    assert_eq!(verdict, "`my_words` is selected: the extension `a` exports it.");
}

#[test]
fn a_chain_is_in_the_order_of_the_file_unless_a_member_says_otherwise() {
    let service = |name, more| plug_in("service", name, more);
    let exports = json!({
        "z": [service("c", json!({ "after": ["d"] })), service("b", constraint("requires", "retained"))],
        "a": [service("d", json!({})), service("e", json!({ "before": ["retained", "sessions"] }))],
    });
    let (model, source) = extended("z = '1'\na = '1'", &exports);
    let chain = model.check(&source).product.unwrap().in_role("service");
    let names = Vec::from_iter(chain.iter().map(|it| it.name.as_str()));
    assert_eq!(names, ["mqtt", "qos", "e", "retained", "d", "c", "b"]);
}

#[test]
fn names_must_be_free_and_defaults_valid() {
    let named = |kind, name| plug_in(kind, name, json!({}));
    let settings = |of, default| json!({ "settings": [setting("x", of, default)] });
    let exports = json!({
        "a": [named("policy", "push"), named("operator", "silence"), named("function", "abs"), named("command", "a.b")],
        "b": [named("service", "a_b"), plug_in("service", "log", settings("text", "")), plug_in("service", "c", settings("number", "NaN"))],
    });
    findings(
        "a = '1'\nb = '1'",
        &exports,
        expect![[r#"
            error at 5: `push` of the extension `a` clashes with the built-in feature `push`
                give it another name in its crate
            error at 5: `abs` of the extension `a` clashes with a built-in function
                give it another name in its crate
            error at 6: `a_b` of the extension `b` clashes with `a.b` of the extension `a`
                line 5: the other is exported here
                give it another name in its crate
            error at 6: `log` of the extension `b` clashes with the settings of every product
                give it another name in its crate
            error at 6: the extension `b` has a bad default
                line 6: the setting `c.x`: expected a number such as `2.5`
        "#]],
    );
}

#[test]
fn constraints_and_order_are_checked() {
    let exports = json!({ "a": [
        plug_in("service", "one", constraint("requires", "retaind")),
        plug_in("service", "two", constraint("excludes", "qos")),
        plug_in("input-filter", "three", json!({ "before": ["four", "elsewhere", "push"] })),
        plug_in("input-filter", "four", json!({ "before": ["three"] })),
    ] });
    findings(
        "a = '1'",
        &exports,
        expect![[r#"
        error at 5: `one` requires the unknown feature `retaind`
            did you mean `retained`?
        error at 5: `three` is to run before `push`, which is not in the chain `input-filter`
        error at 5: `qos` and `two` cannot be selected together
            line 5: `two` is selected here
            line 3: `qos` is selected here
            `two` excludes `qos`: it has its reasons
        error at 5: `before` and `after` form a cycle: `three` before `four` before `three`
            line 5: `three` is exported here
            line 5: `four` is exported here
        warning at 5: `three` is to run before `elsewhere`, which is unknown
    "#]],
    );
}

#[test]
fn a_line_that_cannot_be_loaded_gets_one_error_and_sets_off_no_other() {
    let lines = "a = '1'\nb = { pth = 'b' }\nc = { path = 'c', git = 'c' }\nd = { tag = 'v', version = '1' }\n\
                 e = {}\nf = 1\n'g h' = '1'\n[settings]\nof-a.x = 1";
    findings(
        lines,
        &json!({}),
        expect![[r#"
        error at 5: cannot use the extension `a`: it does not compile
            E0425
        error at 6: unknown key `pth`
            did you mean `path`?
        error at 7: invalid value for `c`
            line 7: it takes only one of `path` and `git`
        error at 8: invalid value for `d`
            line 8: `tag` needs `git`
        error at 9: invalid value for `e`
            line 9: expected a `path`, a `version` or a `git`
        error at 10: invalid value for `f`
            line 10: found an integer, but expected a version, or a table such as `{ path = "geo" }`
        error at 11: `g h` cannot be an extension's name
            line 11: a name has ASCII letters, digits, `-` and `_`, and begins with a letter
    "#]],
    );
}

#[test]
fn a_product_goes_without_the_features_whose_names_its_plug_ins_have() {
    let names = ["auth", "metrics.read", "log-format", "http"];
    let exports = json!({ "own": names.map(|name| plug_in("service", name, json!({}))) });
    let (model, source) = extended("own = '1'", &exports);
    let product = model.check(&source).product.unwrap();
    for name in names {
        assert!(product.features().any(|it| it.name == name && it.origin.is_some()), "{name}");
    }
    let is_built_in = |name| model.feature(name).is_ok_and(|it| it.origin.is_none());
    assert_eq!(["acl", "metrics", "tls"].map(is_built_in), [false, false, true]);
}

#[test]
fn a_plug_in_s_setting_has_none_of_the_syntax_of_a_built_in_one_with_its_name() {
    let more = json!({ "settings": [setting("url", "text", "user@host")] });
    let (model, source) =
        extended("own = '1'", &json!({ "own": [plug_in("service", "nats", more)] }));
    let product = model.check(&source).product.unwrap();
    assert!(
        product
            .settings()
            .any(|(it, value)| it.name == "nats.url" && value.to_string() == "user@host")
    );
}
