//! Long work is left for later turns, and comes to the same end.

use std::time::Duration;

use brokersmith_runtime::wiring::*;
use serde_json::{Value, json};

use crate::packets::{client, lasting, message, subscribe};
use crate::rig::Rig;

/// A broker in which `hog` has done `fill` for each of so many numbers.
fn filled(count: u32, fill: impl Fn(&mut Rig, ConnectionId, u32)) -> (Rig, ConnectionId) {
    let mut rig = Rig::new();
    let hog = rig.connect(client("hog"));
    (0..count).for_each(|number| fill(&mut rig, hog, number));
    (rig, hog)
}

fn retain(rig: &mut Rig, on: ConnectionId, number: u32) {
    assert!(rig.publish(on, message(&format!("r/{number:04}"), json!({"n": number})).retained()));
}

fn write(rig: &mut Rig, on: ConnectionId, number: u32) {
    let tuple = json!({"topic": format!("t/{number}"), "data": {"n": number}, "lease": "1h"});
    assert_eq!(rig.ask(on, "space.write", tuple), json!({}));
}

fn numbers(replies: &[Value]) -> Vec<Option<u64>> {
    replies.iter().map(|reply| reply["event"]["data"]["n"].as_u64()).collect()
}

#[test]
fn a_replay_whose_filter_passes_little_takes_turns() {
    let (mut rig, hog) = filled(1000, retain);
    rig.subscribe(hog, "$sub/where=n >= 998/r/#");
    assert!(rig.finish() > 10);
    assert_eq!(rig.replies(hog), [json!({"n": 998}), json!({"n": 999})]);
}

#[test]
fn a_paused_replay_gives_no_old_value_after_a_new_one() {
    let (mut rig, hog) = filled(100, retain);
    let reader = rig.connect(client("reader"));
    rig.subscribe(reader, "$sub/where=n >= 98/r/#");
    assert!(rig.publish(hog, message("r/0099", json!({"n": 1000})).retained()));
    rig.finish();
    assert_eq!(rig.replies(reader), [json!({"n": 1000}), json!({"n": 98})]);
}

#[test]
fn retained_messages_enter_a_mailbox_in_turns_and_its_polls_take_turns_too() {
    let (mut rig, hog) = filled(1000, retain);
    rig.subscribe(hog, "$sub/notify=pull(mailbox: 'm')/r/#");
    assert!(rig.finish() > 10);
    assert_eq!(rig.ask(hog, "mailbox.list", json!({}))["mailboxes"][0]["events"], 1000);

    rig.subscribe(hog, "$sub/notify=pull(mailbox: 'empty')/e");
    (0..200).for_each(|_| rig.run(hog, "mailbox.poll", json!({"mailbox": "empty", "wait": "1m"})));
    let other = rig.connect(client("other"));
    assert!(rig.publish(other, message("e", 1)));
    assert!(rig.finish() > 5);
    let replies = rig.replies(hog);
    assert!(replies.len() == 200 && replies.iter().all(|it| it["events"][0]["data"] == 1));
}

#[test]
fn a_long_search_holds_up_only_its_own_client() {
    let (mut rig, hog) = filled(1000, write);
    let other = rig.connect(client("other"));
    rig.run(hog, "space.take", json!({"topic": "t/+", "where": "n >= 998"}));
    rig.run(hog, "space.take", json!({"topic": "t/998"}));
    rig.run(other, "space.read", json!({"topic": "t/5"}));
    assert_eq!(numbers(&rig.replies(other)), [Some(5)]);
    assert!(rig.finish() > 10);
    assert_eq!(numbers(&rig.replies(hog)), [Some(998), None]);
}

#[test]
fn a_search_finds_a_tuple_that_comes_back_behind_it() {
    let (mut rig, hog) = filled(1000, write);
    let other = rig.connect(client("other"));
    let transaction = rig.ask(other, "space.begin", json!({}))["transaction"].clone();
    rig.ask(other, "space.take", json!({"topic": "t/0", "transaction": transaction}));
    rig.run(hog, "space.take", json!({"topic": "t/+", "where": "n = 0 OR n = 999"}));
    rig.run(other, "space.rollback", json!({"transaction": transaction}));
    rig.finish();
    assert_eq!(numbers(&rig.replies(hog)), [Some(0)]);
}

#[test]
fn a_page_of_very_many_topics_is_whole_and_in_order() {
    let (mut rig, hog) = filled(4200, write);
    let page = rig.ask(
        hog,
        "space.contents",
        json!({"topic": "#", "where": "n IN (0, 1000, 2000, 3000, 4000)"}),
    );
    let found = page["events"].as_array().unwrap().iter().map(|it| it["data"]["n"].clone());
    assert_eq!(Vec::from_iter(found), [0, 1000, 2000, 3000, 4000]);
}

#[test]
fn waiters_are_asked_in_turns_and_still_come_before_new_requests() {
    let wait = |n| json!({"topic": "t/+", "where": format!("n = {n}"), "wait": "1m"});
    let (mut rig, hog) = filled(300, |rig, on, _| rig.run(on, "space.take", wait(-1)));
    let [first, writer, late] = ["first", "writer", "late"].map(|it| rig.connect(client(it)));
    rig.run(first, "space.take", wait(7));
    rig.run(writer, "space.write", json!({"topic": "t/7", "data": {"n": 7}}));
    rig.run(late, "space.take", json!({"topic": "t/7"}));
    assert!(rig.finish() > 10);
    let got = [hog, first, late].map(|on| numbers(&rig.replies(on)));
    assert_eq!(got, [vec![], vec![Some(7)], vec![None]]);
}

#[test]
fn a_tuple_whose_lease_is_over_is_not_found_while_others_are_removed() {
    let (mut rig, hog) = filled(4000, write);
    rig.pass(Duration::from_secs(7200));
    rig.run(hog, "space.read", json!({"topic": "t/3999"}));
    assert_eq!(numbers(&rig.replies(hog)), [None]);
    assert!(rig.finish() > 0);
}

#[test]
fn very_many_sessions_expire_over_several_turns() {
    let mut rig = Rig::new();
    for number in 0..2000 {
        let on = rig.connect(lasting(format!("c{number}").leak()));
        rig.leave(on);
    }
    rig.pass(Duration::from_secs(365 * 86_400));
    assert!(rig.finish() > 1);
    assert_eq!(rig.kernel.with_context(|cx| cx.sessions().count()), 0);
}

#[test]
fn events_that_wait_for_room_leave_in_turns() {
    let mut rig = Rig::new();
    let away = rig.connect(lasting("away"));
    rig.send(away, subscribe("$sub/notify=priority(by: n)/p", 0));
    rig.leave(away);
    let publisher = rig.connect(client("publisher"));
    (0..2000).for_each(|n| rig.send(publisher, message("p", json!({"n": n}))));
    let back = mqtt::accept(&mut rig.kernel, None);
    rig.send(back, lasting("away"));
    assert!(rig.finish() > 1);
    assert!(rig.replies(back).into_iter().eq((0..2000).rev().map(|n| json!({"n": n}))));
}

/// A space with the tuples 0 to 999, and a transaction that has taken those and written 1000 to 1999.
fn in_transaction() -> (Rig, ConnectionId, Value) {
    let (mut rig, hog) = filled(1000, write);
    let id = rig.ask(hog, "space.begin", json!({"timeout": "1m"}))["transaction"].clone();
    for n in 0..1000 {
        rig.ask(hog, "space.take", json!({"topic": format!("t/{n}"), "transaction": id}));
        let tuple = json!({"topic": "t/new", "data": {"n": n + 1000}, "transaction": id});
        assert_eq!(rig.ask(hog, "space.write", tuple), json!({}));
    }
    (rig, hog, id)
}

#[test]
fn a_large_transaction_ends_in_turns_and_nobody_sees_a_part_of_it() {
    for end in ["commit", "rollback", "leave", "time"] {
        let (mut rig, hog, id) = in_transaction();
        let [reader, listener] = ["reader", "listener"].map(|it| rig.connect(client(it)));
        rig.subscribe(listener, "t/new");
        match end {
            "leave" => rig.leave(hog),
            "time" => rig.pass(Duration::from_secs(60)),
            _ => rig.run(hog, &format!("space.{end}"), json!({"transaction": id})),
        }
        rig.run(reader, "space.contents", json!({"topic": "t/+", "max": 1000}));
        assert!(rig.finish() > 10, "{end}");
        let page = rig.replies(reader).remove(0);
        let found = page["events"].as_array().unwrap().iter().map(|it| it["data"].clone());
        let expected = if end == "commit" { 1000..2000 } else { 0..1000 };
        let expected = Vec::from_iter(expected.map(|n| json!({"n": n})));
        assert_eq!(Vec::from_iter(found), expected, "{end}");
        assert_eq!(rig.replies(listener), if end == "commit" { expected } else { vec![] }, "{end}");
    }
}

fn register(rig: &mut Rig, on: ConnectionId, source: &str) {
    assert_eq!(rig.ask(on, "sources.register", json!({"source": source}))["changed"], true);
}

fn paths(page: &Value) -> Value {
    page["sources"].as_array().unwrap().iter().map(|it| it["source"].clone()).collect()
}

#[test]
fn browsing_past_very_many_sources_takes_turns() {
    let (mut rig, hog) = filled(3000, |rig, on, n| register(rig, on, &format!("a/{n}")));
    ["b", "c"].into_iter().for_each(|source| register(&mut rig, hog, source));
    rig.run(hog, "sources.browse", json!({"depth": 1, "max": 2}));
    assert!(rig.finish() > 2);
    let page = rig.replies(hog).remove(0);
    assert_eq!((paths(&page), &page["cursor"]), (json!(["a", "b"]), &json!("b")));
}

#[test]
fn a_large_branch_is_unregistered_in_turns_and_its_neighbours_stay() {
    let (mut rig, hog) = filled(3000, |rig, on, n| register(rig, on, &format!("a/{n}")));
    ["a-b", "a0", "b/c"].into_iter().for_each(|source| register(&mut rig, hog, source));
    let other = rig.connect(client("other"));
    rig.run(hog, "sources.unregister", json!({"source": "a"}));
    rig.run(other, "sources.browse", json!({}));
    assert!(rig.finish() > 5);
    assert_eq!(rig.replies(hog), [json!({"changed": true})]);
    assert_eq!(paths(&rig.replies(other)[0]), json!(["a-b", "a0", "b", "b/c"]));
}

#[test]
fn very_many_mailboxes_are_listed_in_turns() {
    let (mut rig, hog) = filled(1500, |rig, on, n| {
        rig.subscribe(on, &format!("$sub/notify=pull(mailbox: '{n:04}')/t"));
    });
    rig.run(hog, "mailbox.list", json!({"after": "0009"}));
    assert!(rig.finish() > 1);
    let page = rig.replies(hog).remove(0);
    let names = page["mailboxes"].as_array().unwrap().iter().map(|it| it["mailbox"].clone());
    assert!(names.eq((10..1500).map(|n| json!(format!("{n:04}")))) && page["more"] == false);
}

#[test]
fn a_search_of_very_many_clients_takes_turns_and_ends_with_its_connection() {
    let (mut rig, hog) = filled(2000, |rig, _, n| {
        let on = rig.connect(lasting(format!("c{n}").leak()));
        rig.leave(on);
    });
    let request = json!({"containing": "999"});
    rig.run(hog, "console.clients", request.clone());
    assert!(rig.finish() > 1);
    let page = rig.replies(hog).remove(0);
    let names = page["clients"].as_array().unwrap().iter().map(|it| it["client"].clone());
    assert_eq!(Vec::from_iter(names), ["c999", "c1999"]);

    rig.run(hog, "console.clients", request);
    rig.leave(hog);
    assert_eq!(rig.finish(), 0);
}
