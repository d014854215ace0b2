//! `infer`, from sample subscriptions and records of use.

use serde_json::json;

use crate::sandbox::Sandbox;

/// The features of what is inferred, which must be a valid product.
#[track_caller]
pub fn features(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.write("out.toml", sandbox.run(&format!("infer {arguments}")).succeeds().stdout);
    let checked = sandbox.run("check out.toml --json").succeeds().json();
    let names = checked["features"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    Vec::from_iter(names).join(" ")
}

#[test]
fn subscriptions_bring_just_what_they_need() {
    for (samples, expected) in [
        ("doors/1", "mqtt channel push"),
        ("\u{feff}# All of it.\r\n\r\n#\r\n", "mqtt topic push"),
        ("$share/g/a\n$SYS/broker/uptime", "mqtt channel push shared metrics"),
        ("$sub/where=$topic[1] = 'x'/a/#", "mqtt content sql push"),
        ("$sub/where=silence(t > 1, for: 5s)/a", "mqtt content json sql sequence push"),
        ("$sub/dialect=cesql&where=type = 'x'/a", "mqtt content cesql push"),
        ("$sub/notify=conflate(by: symbol, every: 1s)/a", "mqtt channel json conflate"),
        ("$sub/notify=batch(size: 5, every: 1s)/a", "mqtt channel batch"),
        ("http://h/v1/events?topic=a/%23&mailbox=m", "http topic pull memory"),
        (
            r#"{"topic": "a", "qos": 1, "where": "window(TRUE,\ncount: 2)"}"#,
            "mqtt content sql window push qos",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("samples", samples);
        assert_eq!(features(&sandbox, "samples"), expected, "{samples}");
    }
}

#[test]
fn every_mistake_in_the_samples_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "samples",
        "a\n$sub/where=a >/t\n$sub/notify=soon/t\n$sub/where=sequence(a = 1, b = 1)/t",
    );
    let outcome = sandbox.run("infer samples").fails(1, "line 2: in `where`");
    assert_eq!(
        outcome.fails(1, "line 3: no feature has the policy `soon`").fails(1, "within").stdout,
        ""
    );
    sandbox.run("infer").fails(2, "required");
    sandbox.run("infer --usage samples").fails(1, "not JSON");
}

#[test]
fn a_base_keeps_its_rules_and_the_settings_that_still_apply() {
    let sandbox = Sandbox::with(
        "name = 'site'\n[features]\ntransport = ['mqtt', 'http']\n[settings]\nhttp.timeout = '1s'\n\
         mqtt.topic-aliases = 3 # few\n[[rule]]\ntopic = 'a'\npublish = 'b'\nretain = true\n",
    );
    assert_eq!(features(&sandbox, "--from p.toml -s b"), "mqtt channel push retained memory");
    assert!(
        sandbox.read("out.toml").contains("[settings]\nmqtt.topic-aliases = 3 # few\n[[rule]]")
    );
}

#[test]
fn a_base_keeps_its_guards() {
    let sandbox = Sandbox::with(
        "name = 'site'\n[features]\nsecurity = ['acl', 'rate-limit']\n[settings]\nacl.file = 'acl'\n\
         allow-anonymous = true\n",
    );
    assert_eq!(features(&sandbox, "--from p.toml -s b"), "mqtt channel push rate-limit auth acl");
    sandbox.write("m.conf", "allow_anonymous false\npassword_file p");
    features(&sandbox, "--from p.toml --mosquitto m.conf");
    let text = sandbox.read("out.toml");
    assert!(text.contains("acl.file = 'acl'\n") && !text.contains("allow-anonymous"), "{text}");
}

#[test]
fn what_was_at_work_without_a_request_is_kept() {
    let sandbox =
        Sandbox::with("name = 'site'\n[[rule]]\ntopic = 'a'\npublish = 'b'\nretain = true");
    let record = |name: &str, features: &str, member: &str, used: &str| {
        let features = Vec::from_iter(features.split(' '));
        let record = json!({ "seconds": 1, "features": features, member: [used] });
        sandbox.write(name, record.to_string());
    };
    record("idle", "threads rate-limit tls", "events", "json");
    assert_eq!(features(&sandbox, "--usage idle"), "mqtt channel push rate-limit threads");

    record("cluster", "nats jetstream tls", "configured", "nats");
    assert_eq!(features(&sandbox, "--usage cluster"), "mqtt topic nats push jetstream tls");

    record("publishers", "json cbor retained disk", "events", "cbor");
    record("subscribers", "sql", "languages", "sql");
    let both = features(&sandbox, "--usage publishers --usage subscribers");
    assert_eq!(both, "mqtt content cbor sql push");
    let with_rules = features(&sandbox, "--usage publishers --from p.toml");
    assert_eq!(with_rules, "mqtt channel cbor push retained disk");
}
