//! Reading and trimming histories.

use std::time::Instant;

use brokersmith_tests::PATIENCE;
use serde_json::{Value, json};

use super::{Client, Site, column, event, start};

#[test]
fn a_history_is_read_by_account_branch_object_type_and_content() {
    let (_site, _broker, mut alice) = start();
    alice.register(&["a", "a/b/c", "a/b-2", "z"]);
    alice.run("register", json!({"source": "a/b", "types": {"saved": {}}}));
    let sent =
        [("a", "note"), ("a/b", "saved"), ("a/b/c", "note"), ("a/b-2", "note"), ("z", "note")];
    for (n, (source, kind)) in sent.into_iter().enumerate() {
        alice.publish(source, json!({"type": kind, "n": n}));
    }
    for (request, numbers) in [
        (json!({"source": "a"}), json!([0, 1, 2, 3])),
        (json!({"source": "a/b"}), json!([1, 2])),
        (json!({"source": "a/b", "depth": 0}), json!([1])),
        (json!({"source": "a", "type": "note"}), json!([0, 2, 3])),
        (json!({"source": "a", "type": "note", "where": "n > 0"}), json!([2, 3])),
        (json!({"source": "nobody"}), json!([])),
    ] {
        assert_eq!(column(&alice.history(request.clone()), "n"), numbers, "{request}");
    }
}

#[test]
fn since_goes_by_the_time_of_events_and_expired_ones_are_left_out() {
    let site = Site::new();
    let broker = site.start(&["--allow-anonymous"]);
    let mut alice = Client::of(&broker, "alice");
    alice.register(&["a"]);
    alice.publish("a", json!(1));
    alice.0.publish(event("a", &json!("brief")).with(|p| p.message_expiry_interval = Some(1)));
    broker.let_time_pass(2);
    alice.publish("a", json!(2));

    let times = column(&alice.run("history", json!({"source": "a"}))["events"], "time");
    let [first, second] = [0, 1].map(|index| times[index].as_u64().unwrap());
    assert!(second >= first + 2000, "{times}");
    assert_eq!(alice.history(json!({"source": "a", "since": first})), json!([1, 2]));
    assert_eq!(alice.history(json!({"source": "a", "since": first + 1})), json!([2]));
    assert_eq!(alice.history(json!({"source": "a", "since": "1h"})), json!([1, 2]));
    assert_eq!(alice.history(json!({"source": "a", "since": u64::MAX})), json!([]));
}

#[test]
fn the_cursor_leads_through_pages_and_on_to_what_comes_later() {
    let (_site, _broker, mut alice) = start();
    alice.register(&["a"]);
    let mut cursor = Value::Null;
    for (new, expected, more) in [
        (0..3, json!([0, 1]), true),
        (3..3, json!([2]), false),
        (3..3, json!([]), false),
        (3..5, json!([3, 4]), false),
    ] {
        new.for_each(|number| alice.publish("a", json!(number)));
        let page = alice.run("history", json!({"source": "a", "max": 2, "cursor": cursor}));
        assert_eq!((column(&page["events"], "data"), &page["more"]), (expected, &json!(more)));
        cursor = page["cursor"].clone();
    }
}

#[test]
fn one_request_looks_through_a_bounded_part() {
    let (_site, _broker, mut alice) = start();
    alice.register(&["a/busy", "a/quiet"]);
    (0..10_001).for_each(|number| alice.0.publish(event("a/busy", &json!(number)).qos(0)));
    alice.publish("a/quiet", json!("at last"));

    let page = alice.run("history", json!({"source": "a/quiet"}));
    assert_eq!((&page["events"], &page["more"]), (&json!([]), &json!(true)));
    let rest = alice.history(json!({"source": "a/quiet", "cursor": page["cursor"]}));
    assert_eq!(rest, json!(["at last"]));
}

/// Trimming follows the publish that calls for it.
#[track_caller]
fn expect_trimmed_to(client: &mut Client, account: &str, expected: &Value) {
    let start = Instant::now();
    loop {
        let held = client.history(json!({ "source": account }));
        if held == *expected {
            return;
        }
        assert!(start.elapsed() < PATIENCE, "it still holds {held}");
    }
}

#[test]
fn each_setting_trims_an_account_s_oldest_events_after_a_restart_too() {
    let site = Site::new();
    let broker = site.start(&["--sources.history-length=3", "--sources.history-size=1KiB"]);
    let mut alice = Client::of(&broker, "alice");
    alice.register(&["many", "large"]);
    let large = |number: usize| json!(format!("{number:400}"));
    for number in 0..10 {
        alice.publish("many", json!(number));
        alice.publish("large", large(number));
    }
    expect_trimmed_to(&mut alice, "many", &json!([7, 8, 9]));
    expect_trimmed_to(&mut alice, "large", &json!([large(8), large(9)]));
    broker.log().wait_for(&[r#"account "many""#, "history is full", "dropped"]);

    drop(broker);
    let broker = site.start(&["--sources.history-length=1"]);
    expect_trimmed_to(&mut Client::of(&broker, "alice"), "many", &json!([9]));
}
