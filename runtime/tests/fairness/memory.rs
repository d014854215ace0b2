//! What one client can have kept, and what is then left for the others.

use std::time::Duration;

use serde_json::json;

use crate::packets::{client, describe, lasting, message, subscribe, unsubscribe};
use crate::rig::{LIMIT, Rig};

fn kibibytes(count: usize) -> String {
    "x".repeat(count << 10)
}

#[test]
fn one_clients_retained_messages_leave_room_for_other_clients_and_for_queues() {
    let mut rig = Rig::new();
    let away = rig.connect(lasting("away"));
    rig.subscribe(away, "queued");
    rig.leave(away);
    let [first, second] = ["first", "second"].map(|it| rig.connect(client(it)));
    let mut fill = |on, name| {
        let retained = |n| message(&format!("{name}/{n}"), kibibytes(64)).retained();
        (0..100).filter(|n| rig.publish(on, retained(*n))).count()
    };
    // The store has a quarter of the limit, which is 64 of them.
    assert_eq!([fill(first, "a"), fill(second, "b")], [32, 16]);
    assert!(rig.publish(first, message("a/0", kibibytes(64)).retained()));
    assert!((0..15).all(|_| rig.publish(second, message("queued", kibibytes(64)))));
    assert!((LIMIT / 5..LIMIT / 3).contains(&rig.kernel.count_memory()));
}

#[test]
fn the_memory_of_expired_retained_messages_is_freed_over_several_turns() {
    let mut rig = Rig::new();
    let clients = ["first", "second"].map(|it| rig.connect(client(it)));
    for (n, on) in (0..10_000).zip(clients.iter().cycle()) {
        assert!(rig.publish(*on, message(&format!("r/{n}"), 1).retained().expiring(60)));
    }
    let full = rig.kernel.count_memory();
    rig.pass(Duration::from_secs(120));
    assert!((full / 8..full / 2).contains(&rig.kernel.count_memory()));
    rig.pass(Duration::ZERO);
    assert!(rig.kernel.count_memory() < full / 16);
}

#[test]
fn tuples_and_waiters_keep_to_their_shares() {
    let mut rig = Rig::new();
    let hog = rig.connect(client("hog"));
    let tuple = json!({"topic": "t", "data": kibibytes(64)});
    let replies = Vec::from_iter((0..32).map(|_| rig.ask(hog, "space.write", tuple.clone())));
    assert_eq!(replies[30], json!({}));
    assert_eq!(replies[31]["error"]["message"], "tuples may take an eighth of `limits.memory`");

    let wait = json!({"topic": kibibytes(60), "wait": "1s"});
    (0..6).for_each(|_| rig.run(hog, "space.read", wait.clone()));
    assert!(rig.kernel.count_memory() > LIMIT / 8 + LIMIT / 32);
    rig.pass(Duration::from_secs(2));
    let refused = rig.replies(hog).into_iter().map(|reply| reply["error"]["code"] == "limit");
    assert!(refused.eq([false, false, false, false, false, true]));
}

#[test]
fn a_policy_that_has_its_share_gives_its_events_early() {
    let mut rig = Rig::new();
    let [subscriber, publisher] = ["subscriber", "publisher"].map(|it| rig.connect(client(it)));
    rig.subscribe(subscriber, "$sub/notify=conflate(by: n, every: 1h)/t");
    let mut publish = |n| {
        rig.send(publisher, message("t", json!({"n": n, "text": kibibytes(64)})));
        rig.replies(subscriber).len()
    };
    assert_eq!((0..15).map(&mut publish).sum::<usize>(), 0);
    assert_eq!(publish(15), 16);
}

#[test]
fn an_event_that_many_policies_hold_is_counted_once() {
    let mut rig = Rig::new();
    for name in ["a", "b", "c", "d"] {
        let on = rig.connect(client(name));
        rig.subscribe(on, "$sub/notify=conflate(by: n, every: 1h)/t");
    }
    let publisher = rig.connect(client("publisher"));
    let before = rig.kernel.count_memory();
    rig.send(publisher, message("t", json!({"n": 1, "text": kibibytes(100)})));
    assert!((100 << 10..150 << 10).contains(&(rig.kernel.count_memory() - before)));
}

#[test]
fn a_client_cannot_use_up_memory_through_many_small_mailboxes() {
    let mut rig = Rig::new();
    let [hog, other] = ["hog", "other"].map(|it| rig.connect(client(it)));
    let filter = |n| format!("$sub/notify=pull(mailbox: 'm{n}')/{}", kibibytes(8));
    let mut is_granted = |n: &u32| {
        rig.send(hog, subscribe(&filter(*n), 0));
        rig.pass(Duration::from_millis(200));
        rig.read(hog).iter().map(describe).eq(["suback"])
    };
    let granted = (0..1000).take_while(&mut is_granted).count();
    assert!((100..1000).contains(&granted), "{granted}");
    rig.subscribe(other, "$sub/notify=pull(mailbox: 'own')/t");

    let full = rig.kernel.count_memory();
    rig.send(hog, unsubscribe(&filter(0)));
    rig.read(hog);
    for n in 0..granted {
        assert_eq!(rig.ask(hog, "mailbox.delete", json!({"mailbox": format!("m{n}")})), json!({}));
    }
    assert!(rig.kernel.count_memory() < full / 16);
}
