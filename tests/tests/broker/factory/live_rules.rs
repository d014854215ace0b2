//! `live-rules`.

use brokersmith_tests::Broker;
use brokersmith_tests::Version::V5;
use brokersmith_tests::http::{HttpClient, Response};
use serde_json::{Value, json};

use super::Site;
use crate::support::{PASSWORD, event, heard, password_file, publish};

fn put(broker: &Broker, rule: Value) -> Response {
    HttpClient::of(broker).command("rule.put", &rule)
}

fn hot(threshold: &str) -> String {
    format!("[[rule]]\ntopic = 'in'\nwhere = '$data > {threshold}'\npublish = 'out'\n")
}

#[test]
fn a_reload_brings_a_new_threshold_and_a_bad_file_changes_nothing() {
    let site = Site::new(&hot("90"));
    let broker = site.start();
    let mut watcher = broker.subscriber(V5, "w", "out", 0);
    publish(&broker, [event("in", 60), event("in", 91)]);
    site.write("site.toml", hot("50"));
    broker.reload();
    publish(&broker, [event("in", 61)]);
    site.write("site.toml", hot("70") + &hot(">"));
    broker.reload();
    broker.log().wait_for(&["site.toml, line 5", "`where`", "column 9"]);
    site.write("site.toml", hot("70").replace("rule", "rules"));
    broker.reload();
    publish(&broker, [event("in", 62)]);
    assert_eq!(heard(&mut watcher), ["out 91", "out 61", "out 62"]);
}

#[test]
fn a_rule_that_was_put_and_its_alarm_outlast_a_crash_and_other_rules_changes() {
    let site = Site::new("");
    let broker = site.start();
    let rule = json!({
        "name": "hot", "topic": "in", "where": "alarm($data > 90)", "publish": "out",
        "select": { "lamp": "CASE WHEN active THEN 'ON' ELSE 'OFF' END" },
    });
    assert_eq!(put(&broker, rule).status, 200);
    publish(&broker, [event("in", 95)]);
    assert_eq!(put(&broker, json!({ "name": "a", "topic": "x", "publish": "y" })).status, 200);
    drop(broker);

    let broker = site.start();
    let (mut watcher, http) = (broker.subscriber(V5, "w", "out", 0), HttpClient::of(&broker));
    publish(&broker, [event("in", 96), event("in", 20)]);
    assert_eq!(heard(&mut watcher), [r#"out {"lamp":"OFF"}"#]);
    assert_eq!(http.command("rule.delete", &json!({ "name": "hot" })).status, 200);
    publish(&broker, [event("in", 99)]);
    watcher.expect_silence();
    drop(broker);

    let listed = HttpClient::of(&site.start()).command("rule.list", &json!({})).json();
    let left =
        json!({ "source": "command", "name": "a", "topic": "x", "publish": "y", "retain": false });
    assert_eq!(listed["rules"], json!([left]));
}

#[test]
fn a_cycle_or_a_mistake_is_refused_and_the_old_rule_stays() {
    let site = Site::new("");
    let broker = site.start();
    let rule = |topic, publish| json!({ "name": "r", "topic": topic, "publish": publish });
    assert_eq!(put(&broker, rule("in", "out")).status, 200);
    for (rule, hint) in [
        (rule("alarms/+", "plant/x/readings"), "rule 1 of the product file"),
        (rule("in", "out/{"), "in `publish`"),
        (json!({ "name": "r", "topic": "in", "publish": "o", "where": "nothing(1)" }), "nothing"),
        (json!({ "name": "s", "topic": "out", "publish": "in" }), "round for ever"),
    ] {
        put(&broker, rule).expect_error(400, hint);
    }
    let mut watcher = broker.subscriber(V5, "w", "out", 0);
    publish(&broker, [event("in", 1)]);
    assert_eq!(heard(&mut watcher), ["out 1"]);
}

#[test]
fn on_a_broker_that_others_reach_it_takes_the_right_to_administer() {
    let site = Site::new("allow-anonymous = true");
    assert_eq!(HttpClient::of(&site.start()).command("rule.list", &json!({})).status, 403);

    let site = Site::new("auth.password-file = 'passwd'\nacl.file = 'acl'");
    site.write("passwd", password_file(&["ada", "bob"]));
    site.write("acl", "user ada\ntopic write $cmd/rule.list\nuser bob\ntopic #");
    let broker = site.start();
    let status = |user| {
        HttpClient::of(&broker).basic(user, PASSWORD).command("rule.list", &json!({})).status
    };
    assert_eq!([status("ada"), status("bob")], [200, 403]);
}
