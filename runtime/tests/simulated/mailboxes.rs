//! `pull`: mailboxes, and their commands.

use brokersmith_runtime::wiring::settings::Overflow;
use brokersmith_runtime::wiring::*;
use serde_json::{Value, json};

use crate::packets::{client, message, subscribe, unsubscribe};
use crate::sim::{NOTHING, Settings, Sim, just_under, seconds};

const TO_BOX: &str = "$sub/notify=pull(mailbox: 'box')/t/#";

/// A broker with the mailbox `box`, and a client that did not make it.
fn with_mailbox(change: impl FnOnce(&mut Settings)) -> (Sim, ConnectionId) {
    let mut sim = Sim::with(change);
    let maker = sim.subscriber(client("maker"), TO_BOX, 0);
    sim.drop_connection(maker);
    let on = sim.connect(client("other"));
    (sim, on)
}

impl Sim {
    fn request(&mut self, on: ConnectionId, command: &str, mut request: Value) {
        request.as_object_mut().unwrap().entry("mailbox").or_insert("box".into());
        self.send(on, message(&format!("$cmd/mailbox.{command}"), request));
    }

    fn replies(&mut self, on: ConnectionId) -> Vec<Value> {
        let json = |text: &String| serde_json::from_str(text.split_once(' ').unwrap().1).unwrap();
        self.consume(on).iter().map(json).collect()
    }

    fn ask(&mut self, on: ConnectionId, command: &str, request: Value) -> Value {
        self.request(on, command, request);
        let [reply] = self.replies(on).try_into().unwrap();
        reply
    }

    fn poll(&mut self, on: ConnectionId) -> Value {
        self.ask(on, "poll", json!({"max": 1000}))
    }

    fn ack(&mut self, on: ConnectionId, poll: &Value) -> Value {
        self.ask(on, "ack", json!({"cursor": poll["cursor"]}))
    }

    fn post(&mut self, on: ConnectionId, numbers: impl IntoIterator<Item = u64>) {
        numbers.into_iter().for_each(|number| self.send(on, message("t", number)));
    }
}

fn data(reply: &Value) -> Vec<u64> {
    let events = reply["events"].as_array().unwrap_or_else(|| panic!("{reply}"));
    events.iter().map(|event| event["data"].as_u64().unwrap()).collect()
}

#[test]
fn only_an_acknowledgement_removes_and_only_once() {
    let (mut sim, on) = with_mailbox(|_| {});
    sim.post(on, 1..=3);
    let first = sim.ask(on, "poll", json!({"max": 2}));
    assert_eq!(first["events"][0], json!({"topic": "t", "properties": {}, "data": 1}));
    assert_eq!(data(&first), [1, 2]);
    assert_eq!(data(&sim.poll(on)), [1, 2, 3]);
    for _ in 0..2 {
        assert_eq!(sim.ack(on, &first), json!({}));
        assert_eq!(data(&sim.poll(on)), [3]);
    }
}

#[test]
fn a_long_backlog_comes_in_order_across_connections() {
    let (mut sim, on) = with_mailbox(|_| {});
    sim.store.delay();
    sim.post(on, 0..900);
    let mut all = Vec::new();
    while all.len() < 900 {
        let device = sim.knock(client("device"));
        // The last connection has that long to fall silent.
        sim.pass(seconds(1));
        sim.consume(device);
        let reply = sim.ask(device, "poll", json!({}));
        all.extend(data(&reply));
        sim.ack(device, &reply);
    }
    assert!(all.into_iter().eq(0..900));
    let emptied = json!({"mailbox": "box", "events": 0, "bytes": 0, "lost": 0, "subscriptions": 1});
    assert_eq!(sim.ask(on, "list", json!({"mailbox": null}))["mailboxes"], json!([emptied]));
}

#[test]
fn subscribing_again_repeats_neither_the_subscription_nor_retained_events() {
    let mut sim = Sim::new();
    let on = sim.connect(client("publisher"));
    sim.send(on, message("t", 1).retained());
    let phone = sim.subscriber(client("phone"), TO_BOX, 1);
    sim.subscriber(client("laptop"), TO_BOX, 0);
    sim.post(on, [2]);
    assert_eq!(sim.take(phone), NOTHING);
    sim.send(phone, unsubscribe(TO_BOX));
    sim.post(on, [3]);
    assert_eq!(data(&sim.poll(on)), [1, 2]);
}

#[test]
fn a_command_removes_a_subscription() {
    let (mut sim, on) = with_mailbox(|_| {});
    assert_eq!(sim.ask(on, "list", json!({})), json!({"subscriptions": [TO_BOX], "more": false}));
    assert_eq!(sim.ask(on, "delete", json!({"subscription": TO_BOX})), json!({}));
    sim.post(on, [1]);
    assert_eq!(sim.poll(on)["events"], json!([]));
}

#[test]
fn a_mailbox_sees_what_its_maker_may() {
    let mut sim = Sim::new();
    let on = sim.subscriber(client("guest"), TO_BOX, 0);
    sim.send(on, message("t/secret", 1));
    sim.post(on, [2]);
    assert_eq!(data(&sim.poll(on)), [2]);
}

#[test]
fn a_poll_waits_for_an_event_its_time_or_the_mailboxs_end() {
    let (mut sim, on) = with_mailbox(|_| {});
    sim.request(on, "poll", json!({"wait": "5s"}));
    sim.pass(just_under(seconds(5)));
    assert_eq!(sim.take(on), NOTHING);
    sim.pass(seconds(1));
    assert_eq!(sim.replies(on)[0]["events"], json!([]));

    sim.request(on, "poll", json!({"wait": "5s"}));
    sim.post(on, [1]);
    let reply = sim.replies(on).remove(0);
    assert_eq!(data(&reply), [1]);
    sim.ack(on, &reply);

    sim.request(on, "poll", json!({"wait": "5s"}));
    let other = sim.connect(client("third"));
    sim.ask(other, "delete", json!({}));
    assert_eq!(sim.replies(on)[0]["error"]["message"], "the mailbox has been deleted");
}

#[test]
fn a_cursor_of_a_deleted_mailbox_removes_nothing() {
    let (mut sim, on) = with_mailbox(|_| {});
    sim.post(on, [1]);
    let stale = sim.poll(on);
    sim.ask(on, "delete", json!({}));
    sim.subscriber(client("maker"), TO_BOX, 0);
    sim.post(on, [2]);
    assert_eq!(sim.ack(on, &stale)["error"]["message"], "the cursor is not from this mailbox");
    assert_eq!(data(&sim.poll(on)), [2]);
}

#[test]
fn a_full_mailbox_drops_its_oldest_and_says_so_until_that_is_acknowledged() {
    let (mut sim, on) = with_mailbox(|settings| settings.pull.mailbox_length = 2);
    sim.post(on, 1..=5);
    let reply = sim.poll(on);
    assert_eq!((data(&reply), &reply["lost"]), (vec![4, 5], &json!(3)));
    assert_eq!(sim.poll(on), reply);
    sim.ack(on, &reply);
    assert_eq!(sim.poll(on)["lost"], 0);
}

#[test]
fn a_full_mailbox_that_rejects_refuses_for_all_receivers() {
    let (mut sim, on) = with_mailbox(|settings| {
        (settings.pull.mailbox_length, settings.pull.overflow) = (1, Overflow::Reject);
    });
    let listener = sim.subscriber(client("listener"), "t", 0);
    sim.send(on, message("t", 1).qos(1, 1));
    sim.send(on, message("t", 2).qos(1, 2));
    assert_eq!(sim.take(on), ["puback 1", "puback 2 QuotaExceeded"]);
    assert_eq!(sim.take(listener), ["t 1"]);
    let reply = sim.poll(on);
    sim.ack(on, &reply);
    sim.send(on, message("t", 3).qos(1, 3));
    assert_eq!(sim.take(on), ["puback 3"]);
}

#[test]
fn a_publish_is_acknowledged_only_once_it_is_stored() {
    let (mut sim, on) = with_mailbox(|_| {});
    sim.store.delay();
    sim.send(on, message("t", 1).qos(1, 1));
    assert_eq!(sim.take(on), NOTHING);
    sim.finish_batch(false);
    sim.send(on, message("t", 2).qos(1, 2));
    sim.finish_batch(true);
    assert_eq!(sim.take(on), ["puback 1 UnspecifiedError", "puback 2"]);
    let reply = sim.poll(on);
    assert_eq!(data(&reply), [2]);
    sim.ack(on, &reply);
    assert_eq!(sim.ask(on, "list", json!({"mailbox": null}))["mailboxes"][0]["events"], 0);
}

#[test]
fn delivery_at_an_interval_moves_without_loss_and_stops() {
    let (mut sim, phone) = with_mailbox(|_| {});
    let laptop = sim.connect(client("laptop"));
    sim.post(phone, 1..=3);
    sim.ask(phone, "start", json!({"every": "1s", "max": 1}));
    sim.pass(just_under(seconds(3)));
    let sent = sim.replies(phone);
    assert_eq!(sent.iter().map(data).collect::<Vec<_>>(), [[1], [2]]);
    sim.ack(phone, &sent[0]);

    sim.ask(laptop, "start", json!({"every": "1s"}));
    sim.pass(just_under(seconds(3)));
    assert_eq!(sim.replies(laptop).iter().map(data).collect::<Vec<_>>(), [[2, 3]]);
    sim.ask(laptop, "stop", json!({}));
    sim.post(phone, [4]);
    sim.pass(seconds(3));
    assert_eq!([sim.take(phone), sim.take(laptop)], [NOTHING; 2]);
}

#[test]
fn a_mailbox_expires_once_nobody_reads_it() {
    let (mut sim, on) = with_mailbox(|settings| settings.pull.expiry = seconds(100));
    let reader = sim.connect(client("reader"));
    sim.ask(reader, "start", json!({"every": "1h"}));
    sim.pass(seconds(250));
    sim.drop_connection(reader);
    sim.pass(just_under(seconds(100)));
    assert_eq!(sim.ask(on, "list", json!({}))["subscriptions"], json!([TO_BOX]));
    sim.pass(seconds(1));
    assert_eq!(sim.poll(on)["error"]["message"], r#"there is no mailbox "box""#);
}

#[test]
fn bad_requests_and_subscriptions_are_refused() {
    let (mut sim, on) = with_mailbox(|settings| settings.pull.max_count = 1);
    for (command, request, word) in [
        ("poll", json!({"wait": "1h"}), "`wait`"),
        ("poll", json!({"max": 0}), "`max`"),
        ("poll", json!({"mux": 1}), "`mux`"),
        ("poll", json!({"mailbox": 1}), "`mailbox`"),
        ("ack", json!({"cursor": "1-2"}), "`cursor`"),
        ("start", json!({}), "`every`"),
    ] {
        let reply = sim.ask(on, command, request);
        assert!(reply["error"]["message"].as_str().unwrap().contains(word), "{reply}");
    }
    for (filter, answer) in [
        ("$sub/notify=pull(mailbox: 'second')/t", "suback QuotaExceeded"),
        ("$sub/notify=pull(mailbox: '')/t", "suback ImplementationSpecific"),
        ("$sub/notify=pull/t", "suback ImplementationSpecific"),
        ("$share/g/$sub/notify=pull(mailbox: 'box')/t", "suback ImplementationSpecific"),
    ] {
        sim.send(on, subscribe(filter, 0));
        assert_eq!(sim.take(on), [answer], "{filter}");
    }
}
