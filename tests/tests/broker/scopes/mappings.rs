//! What a mapping of fields cannot reach does not cross, in `full`.

use std::fs;

use brokersmith_tests::Version::V311;
use brokersmith_tests::{Broker, Connect, Message, RawClient};
use serde_json::json;
use tempfile::TempDir;

use super::login;
use crate::support::{PASSWORD, ask, event, password_file};

/// A client in a scope, and one in its parent who hears `t`.
struct Border {
    broker: Broker,
    admin: RawClient,
    inside: RawClient,
    outside: RawClient,
    _folder: TempDir,
}

impl Border {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let (data, passwords) = (folder.path().join("data"), folder.path().join("passwords"));
        let rights = folder.path().join("rights");
        fs::write(&rights, "pattern readwrite #\nuser admin\ntopic read $SYS/#\n").unwrap();
        let acl = format!("--acl.file={}", rights.display());
        fs::write(&passwords, password_file(&["admin", "in", "out"])).unwrap();
        let disk = format!("--disk.path={}", data.display());
        let users = format!("--auth.password-file={}", passwords.display());
        let broker = Broker::start("full", &[&disk, &users, &acl, "--scopes.admins=admin"]);
        let mut admin = broker.connect_with(&login("admin"));
        for scope in [
            json!({"name": "outer", "members": ["out"]}),
            json!({"name": "inner", "members": ["in"], "parents": ["outer"]}),
        ] {
            assert_eq!(ask(&mut admin, "scope.create", &scope), json!({}));
        }
        let [inside, mut outside] = ["in", "out"].map(|user| broker.connect_with(&login(user)));
        outside.subscribe("t", 1);
        Self { broker, admin, inside, outside, _folder: folder }
    }

    fn set(&mut self, key: &str, text: &str) {
        let change = json!({"name": "inner", key: text});
        assert_eq!(ask(&mut self.admin, "scope.change", &change), json!({}));
    }

    /// The payloads that have crossed since the last call.
    fn crossed(&mut self) -> Vec<String> {
        self.outside.publish(event("t", "end"));
        std::iter::repeat_with(|| self.outside.take().text()).take_while(|it| it != "end").collect()
    }

    fn send(&mut self, message: Message) -> Vec<String> {
        self.inside.publish(message.qos(1));
        self.crossed()
    }
}

const NOTHING: [&str; 0] = [];
const CLOUDEVENT: &str =
    r#"{"specversion":"1.0","id":"1","source":"s","type":"t","subject":"x","data":{"secret":7}}"#;

#[test]
fn no_mapping_lets_a_payload_through_that_it_cannot_change() {
    let unreachable: [&[u8]; 10] = [
        br#"[{"secret":7}]"#,
        b"<r><secret>7</secret></r>",
        b"secret=7",
        b"secret: 7",
        br#""{\"secret\":7}""#,
        br#"{"secret":7"#,
        b"{\"a\":1}\n{\"secret\":7}",
        b"{\0\"\0s\0\"\0:\x007\0}\0",
        b"\xa1\x66secret\x07",
        br#"{"specversion":"1.0","data":{"secret":7}}"#,
    ];
    let mappings = ["drop(secret)", "rename(secret, s)", "add(secret, 0)", "convert(secret, 0)"];
    let mut border = Border::new();
    for mapping in mappings {
        border.set("export-map", mapping);
        for payload in unreachable {
            let shown = String::from_utf8_lossy(payload);
            assert_eq!(border.send(Message::new("t", payload)), NOTHING, "{mapping} of {shown}");
        }
        for bare in ["ON", "-21.5", ""] {
            assert_eq!(border.send(Message::new("t", bare)), [bare], "{mapping}");
        }
    }
    border.broker.log().wait_for(&["scope `inner`", "does not cross", "no JSON object"]);
    let metrics = ask(&mut border.admin, "metrics.read", &json!({}));
    let dropped = &metrics["dropped_events_total"]["a scope's mapping failed on it"];
    assert_eq!(*dropped, mappings.len() * unreachable.len());
}

#[test]
fn a_field_is_found_under_every_spelling_and_flaw() {
    let mut border = Border::new();
    for (mapping, payload, expected) in [
        ("drop(secret)", r#"{"secret":7,"h":nan,}"#, Some(r#"{"h":null}"#)),
        ("drop(secret)", "{'secret': 7, t: 1}", Some(r#"{"t":1}"#)),
        ("drop(secret)", "{\"t\":1}\0\"secret\":7}", Some(r#"{"t":1}"#)),
        ("drop(secret)", r#"{"secret":7,"t":1,"s\u0065cret":8}"#, Some(r#"{"t":1}"#)),
        ("drop(a.secret)", r#"{"a":{"secret":7},"a":1}"#, Some(r#"{"a":{},"a":1}"#)),
        ("drop(a.secret)", r#"{"a":[{"secret":7}],"a":{}}"#, None),
        ("drop(a.secret)", r#"{"a":"{\"secret\":7}"}"#, None),
        ("rename(a.secret, s)", r#"{"a":{"secret":7},"a":{}}"#, Some(r#"{"a":{},"a":{}}"#)),
        ("convert(a.secret, 0)", r#"{"a":{"secret":7},"a":{}}"#, Some(r#"{"a":{},"a":{}}"#)),
        ("convert(t, t * 2)", r#"{"t":"21","h":nan}"#, Some(r#"{"t":42,"h":null}"#)),
        ("convert(h, h * 2)", r#"{"t":21,"h":nan}"#, Some(r#"{"t":21,"h":null}"#)),
        ("add(secret, 0)", r#"{"secret":7,"secret":8}"#, Some(r#"{"secret":0,"secret":0}"#)),
        ("add(secret, label)", "<secret>7</secret>", None),
        ("add($properties.unit, 'C')", "<t>7</t>", Some("<t>7</t>")),
    ] {
        border.set("export-map", mapping);
        assert_eq!(border.send(event("t", payload)), expected.as_slice(), "{mapping} of {payload}");
    }
}

#[test]
fn a_structured_cloudevent_does_not_cross_with_data_or_an_attribute_that_was_to_be_dropped() {
    let mut border = Border::new();
    let mut device = border.broker.connect_with(&Connect::new(V311, "old").login("in", PASSWORD));
    for (mapping, crosses) in [
        ("drop(secret)", false),
        ("drop($properties.subject)", false),
        ("drop($properties.x)", true),
    ] {
        border.set("export-map", mapping);
        for document in [CLOUDEVENT.to_owned(), CLOUDEVENT.replace('7', "7,")] {
            device.publish(event("t", &document));
            assert_eq!(border.crossed().len(), usize::from(crosses), "{mapping} of {document}");
        }
    }
}

#[test]
fn an_event_is_held_if_it_cannot_be_told_whether_it_should_be() {
    let mut border = Border::new();
    border.set("publishing", "hold(until: signed, when: kind = 'draft')");
    assert_eq!(border.send(event("t", "{}")), ["{}"]);
    let (draft, signed) = ("<kind>draft</kind>", r#"{"signed":true}"#);
    assert_eq!(border.send(event("t", draft)), NOTHING);
    assert_eq!(border.send(event("t", signed)), [draft, signed]);
}

#[test]
fn an_interface_does_not_take_a_field_for_missing_that_it_cannot_read() {
    let mut border = Border::new();
    border.set("export", "secret IS NULL");
    for hidden in ["<secret>7</secret>", r#"{"secret":7"#, r#"{"secret":7,}"#] {
        assert_eq!(border.send(event("t", hidden)), NOTHING, "{hidden}");
    }
    for open in ["{}", "ON"] {
        assert_eq!(border.send(event("t", open)), [open]);
    }
    border.broker.log().wait_for(&["cannot read", "`t`"]);
}
