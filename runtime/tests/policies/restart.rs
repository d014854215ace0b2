//! What a policy holds for a persistent session is as safe as its queue.

use crate::packets::{lasting, message, unsubscribe};
use crate::rig::*;

#[test]
fn the_acknowledgement_waits_for_the_sync() {
    let mut rig = Rig::new(USUAL);
    rig.subscriber(lasting("s"), "batch(size: 9)");
    rig.send(rig.publisher, message("t", 1).qos(1, 1));
    assert!(rig.read(rig.publisher).is_empty());
    rig.sync();
    assert_eq!((rig.read(rig.publisher).len(), rig.store.count("batch")), (1, 1));
}

#[test]
fn a_batch_arrives_once_wherever_the_crash_comes() {
    for syncs in 0..4 {
        let mut rig = Rig::new(USUAL);
        rig.subscriber(lasting("s"), "batch(every: 1s)");
        rig.publish(&["1", "2"]);
        rig.pass(1000);
        (0..syncs).for_each(|_| _ = rig.sync());
        let mut rig = rig.crash(USUAL);
        rig.pass(1000);
        let on = rig.connect(lasting("s"));
        assert_eq!(rig.take_batches(on), [[1, 2]], "after {syncs} syncs");
        assert_eq!(rig.store.count("batch"), 0);
    }
}

#[test]
fn conflate_and_priority_take_up_what_they_held() {
    for (policy, call, stored, expected) in [
        ("conflate", "(by: $data, every: 1s)", 2, &["2", "1", "3"][..]),
        ("priority", "(by: $data)", 3, &["3", "2", "1", "1"]),
    ] {
        let mut rig = Rig::new(USUAL);
        let on = rig.subscriber(lasting("s"), &format!("{policy}{call}"));
        rig.leave(on);
        rig.publish(&["1", "2", "1"]);
        assert_eq!(rig.store.count(policy), stored);
        let mut rig = rig.crash(USUAL).crash(USUAL);
        rig.publish(&["3"]);
        rig.pass(1000);
        let on = rig.connect(lasting("s"));
        assert_eq!(rig.take(on)[1..], *expected);
        assert_eq!(rig.store.count(policy), 0);
    }
}

#[test]
fn a_full_disk_loses_nothing_acknowledged_and_delivers_nothing_refused() {
    for crashes in [false, true] {
        let mut rig = Rig::new(USUAL);
        let mut on = rig.subscriber(lasting("s"), "batch(every: 1s)");
        rig.publish(&["1", "2"]);
        rig.pass(1000);
        rig.send(rig.publisher, message("t", 3).qos(1, 1));
        rig.store.set_full(true);
        assert_eq!(rig.take(rig.publisher), ["puback 1 QuotaExceeded"]);
        rig.pass(5000);
        assert_eq!(rig.take(on), NOTHING);
        rig.store.set_full(false);
        if crashes {
            rig = rig.crash(USUAL);
            on = rig.connect(lasting("s"));
        }
        rig.pass(2000);
        assert_eq!(rig.take_batches(on), [[1, 2]]);
    }
}

#[test]
fn records_end_with_their_subscription_or_session() {
    let mut rig = Rig::new(USUAL);
    let [first, second] = ["1", "2"].map(|name| rig.subscriber(lasting(name), "batch(size: 9)"));
    rig.publish(&["1"]);
    rig.send(first, unsubscribe("$sub/notify=batch(size: 9)/#"));
    rig.sync();
    assert_eq!(rig.store.count("batch"), 1);
    rig.leave(second);
    rig.pass(3_600_000);
    rig.sync();
    assert_eq!(rig.store.count("batch"), 0);
}
