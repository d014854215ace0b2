//! What the disk keeps: through a crash, when it is full, and from one release to the next.

use std::fs;
use std::path::Path;
use std::process::Command;

use brokersmith_tests::{Broker, Process, code, products};
use serde_json::{Value, json};

use super::{Client, Site, column, event, start};
use crate::support::ask;

/// Leaves something of each kind, and something that has been unregistered.
fn furnish(alice: &mut Client) {
    let types = json!({"edited": {"description": "Saved", "schema": {"required": ["lines"]}}});
    alice.run("register", json!({"source": "wiki", "description": "Ours", "types": types}));
    alice.run("register", json!({"source": "wiki/specs/api"}));
    alice.register(&["gone"]);
    alice.publish("gone", json!(0));
    alice.run("unregister", json!({"source": "gone"}));
    (1..=2).for_each(|lines| alice.publish("wiki/specs/api", json!({ "lines": lines })));
}

#[track_caller]
fn expect_furnished(broker: &Broker) {
    let (mut alice, mut bob) = (Client::of(broker, "alice"), Client::of(broker, "bob"));
    let sources = &bob.run("browse", json!({}))["sources"];
    assert_eq!(column(sources, "source"), json!(["wiki", "wiki/specs", "wiki/specs/api"]));
    assert_eq!(sources[0]["description"], "Ours");
    assert_eq!(sources[0]["types"]["edited"]["description"], "Saved");
    bob.refused("wiki", json!({"lines": 0}), "belongs to another user");
    alice.refused("wiki", json!({}), "does not fit `edited`");
    alice.publish("wiki", json!({"lines": 3}));
    let events = bob.history(json!({"source": "wiki", "type": "edited"}));
    assert_eq!(column(&events, "lines"), json!([1, 2, 3]));
}

#[test]
fn the_directory_the_history_and_a_cursor_survive_sigkill() {
    let (site, broker, mut alice) = start();
    furnish(&mut alice);
    let page = alice.run("history", json!({"source": "wiki", "max": 1}));
    drop(broker);

    let broker = site.start(&[]);
    expect_furnished(&broker);
    let mut alice = Client::of(&broker, "alice");
    assert_eq!(alice.run("history", json!({"source": "wiki", "max": 1})), page);
    let rest = alice.history(json!({"source": "wiki", "cursor": page["cursor"]}));
    assert_eq!(column(&rest, "lines"), json!([2, 3]));
}

/// A broker whose files cannot grow past a few megabytes.
fn start_with_little_room(site: &Site) -> Broker {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"trap '' XFSZ; ulimit -f 8192; exec "$@""#, "sh"]);
    shell.arg(products::binary("awareness")).args([Broker::ANY_PORT, "--http.listen=127.0.0.1:0"]);
    Broker::spawn(shell.arg(site.flag("disk.path", "data")))
}

#[test]
fn a_registration_that_the_disk_refuses_changes_nothing() {
    let site = Site::new();
    let broker = start_with_little_room(&site);
    let mut alice = Client::of(&broker, "alice");
    let types = json!({"t": {"schema": {"title": "t".repeat(60_000)}}});
    let mut register = |number: usize| {
        let request = json!({"source": format!("{number:03}/page"), "types": types});
        ask(&mut alice.0, "sources.register", &request).get("error").cloned()
    };
    let (count, error) = (0..1000).find_map(|n| Some((n, register(n)?))).expect("it fills");
    assert!(error["message"].to_string().contains("the disk is full"), "{error}");

    let accounts = json!({"depth": 1, "max": 1000});
    let expected = Value::from_iter((0..count).map(|number| format!("{number:03}")));
    assert_eq!(alice.browse(accounts.clone()), expected);
    drop(broker);
    assert_eq!(Client::of(&site.start(&[]), "alice").browse(accounts), expected);
}

#[test]
fn a_full_disk_refuses_events_and_keeps_those_that_it_acknowledged() {
    let site = Site::new();
    let broker = start_with_little_room(&site);
    let mut alice = Client::of(&broker, "alice");
    alice.register(&["a"]);
    let numbered = |n: usize| event("a", &json!({"n": n, "padding": "p".repeat(50_000)}));
    let count =
        (0..1000).find(|n| alice.0.try_publish(numbered(*n)).code() == code::QUOTA_EXCEEDED);
    let last = count.expect("it fills") - 1;
    let newest = alice.history(json!({"source": "a", "where": format!("n >= {last}")}));
    assert_eq!(column(&newest, "n"), json!([last]));
}

const FIXTURE: &str = "store-v1-sources.tar.gz";

#[track_caller]
fn tar(site: &Site, archive: &Path, options: &str, files: &[&str]) {
    let (mut tar, store) = (Command::new("tar"), site.path().join("data"));
    fs::create_dir_all(&store).unwrap();
    let outcome = Process::run(tar.current_dir(store).arg(options).arg(archive).args(files));
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
}

#[test]
#[ignore = "it shows how the fixture was made, and writes only to the target folder"]
fn make_the_sources_of_version_1() {
    let (site, mut broker, mut alice) = start();
    furnish(&mut alice);
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
    tar(&site, &products::new_fixture(FIXTURE), "-czf", &["format", "store.redb"]);
}

#[test]
fn sources_of_version_1_open_whole() {
    let site = Site::new();
    tar(&site, &products::workspace().join("tests/fixtures").join(FIXTURE), "-xzf", &[]);
    expect_furnished(&site.start(&[]));
}
