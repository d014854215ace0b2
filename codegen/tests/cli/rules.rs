//! What rules select, and the code that they become.

use expect_test::expect_file;
use serde_json::json;

use crate::sandbox::{PLAIN, Sandbox};

fn with_rule(head: &str, condition: &str, publish: &str) -> Sandbox {
    let rule = format!("topic = 'in/+'\nwhere = '''{condition}'''\npublish = '{publish}'\n");
    Sandbox::with(format!("{head}[[rule]]\n{rule}"))
}

#[test]
fn a_rule_selects_a_format_only_if_it_needs_one_and_none_is_named() {
    let formats = |head: &str, condition, publish| {
        let checked = with_rule(head, condition, publish).run("check p.toml --json").succeeds();
        assert!(!checked.stdout.contains("warning"), "{}", checked.stdout);
        let features = checked.json()["features"].as_array().unwrap().clone();
        json!(Vec::from_iter(features.into_iter().filter(|it| it == "json" || it == "cbor")))
    };
    let cbor = &format!("{PLAIN}event = 'cbor'\n");
    assert_eq!(formats(PLAIN, "$data > 1 AND $properties.a = 1", "out/{$topic[1]}"), json!([]));
    assert_eq!(formats(PLAIN, "window(TRUE, size: 1s, having: count > 9)", "out"), json!([]));
    assert_eq!(formats(PLAIN, "TRUE", "out/{a}"), json!(["json"]));
    assert_eq!(formats(cbor, "a > 1", "out/{a}"), json!(["cbor"]));
    assert_eq!(formats(cbor, "window(a > 1, size: 1s)", "out/{count}"), json!(["json", "cbor"]));
}

#[test]
fn a_mistake_is_found_in_a_file_with_windows_line_endings() {
    let sandbox = with_rule(PLAIN, "\n\"é\" > 1\n  AND \"ü\" ? 2", "out");
    sandbox.write("p.toml", sandbox.read("p.toml").replace('\n', "\r\n"));
    let outcome = sandbox.run("check p.toml --json").fails(1, "not a valid").json();
    let diagnostic = &outcome["diagnostics"][0];
    assert_eq!([&diagnostic["line"], &diagnostic["column"]], [8, 11]);
}

#[test]
fn rules_become_rust_and_bring_no_parser() {
    let condition = "temp > 90 AND site.name LIKE 'n%'\n OR code IN (1, 2)";
    let sandbox = with_rule(PLAIN, condition, "alerts/{$topic[1]}");
    sandbox.run("generate p.toml --out out").succeeds();
    expect_file!["../snapshots/rules.rs.txt"].assert_eq(&sandbox.read("out/src/rules.rs"));

    let with_operators = "sequence(a = 1, window(TRUE, count: 2), within: 1s)";
    let sandbox = with_rule(PLAIN, with_operators, "out");
    sandbox.run("generate p.toml --out out").succeeds();
    let tree = "tree --manifest-path out/Cargo.toml --depth 1 --format {f}";
    let tree = sandbox.cargo(tree).succeeds().stdout;
    let enabled: Vec<_> = tree.split([',', ' ', '\n']).collect();
    assert!(enabled.contains(&"_rules") && enabled.contains(&"window"), "{tree}");
    for parser in ["_syntax", "sql", "cesql", "etcl", "xml", "tree"] {
        assert!(!enabled.contains(&parser), "{tree}");
    }
}

#[test]
fn the_deepest_expression_is_generated_and_a_deeper_one_refused() {
    let sum = |terms| format!("{} > 0", vec!["a"; terms].join(" - "));
    with_rule(PLAIN, &sum(120), "out").run("generate p.toml --out out").succeeds();
    with_rule(PLAIN, &sum(10_000), "out").run("check p.toml").fails(1, "deep");
}

#[test]
fn rules_that_multiply_an_event_are_refused_or_warned_of() {
    let doubling = |steps, condition: &str| {
        let rule = |n| format!("[[rule]]\ntopic = 's/{n}'\npublish = 's/{}'\n{condition}\n", n + 1);
        let rules = String::from_iter((0..steps).map(|n: usize| rule(n).repeat(2)));
        Sandbox::with(format!("{PLAIN}{rules}")).run("check p.toml")
    };
    doubling(40, "").fails(1, "rules 1 to 80 can turn one event into 2199023255550 events");
    doubling(13, "").fails(1, "rules 1 to 26 can turn one event into 16382 events");
    assert!(!doubling(12, "").succeeds().stderr.contains("can turn"));
    let warned = doubling(40, "where = '$data > 1'").succeeds().stderr;
    assert!(warned.contains("warning: rules 1 to 80 can turn"), "{warned}");
}

#[test]
fn a_qos_may_stand_in_quotes() {
    let sandbox = Sandbox::with("name = 'p'\n[[rule]]\ntopic = 'a'\npublish = 'b'\nqos = '1'");
    let explained = sandbox.run("explain qos p.toml").succeeds().stdout;
    assert!(explained.contains("rule 1 needs `qos`"), "{explained}");
}

#[test]
fn the_schema_knows_rules() {
    let schema = Sandbox::new().run("schema").succeeds().json();
    let rule = &schema["properties"]["rule"]["items"];
    assert_eq!(rule["required"], json!(["topic", "publish"]));
    let keys = rule["properties"].as_object().unwrap();
    assert!(["where", "qos", "retain"].iter().all(|key| keys.contains_key(*key)));
}
