//! `store.backup`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect};
use serde_json::{Value, json};

use super::{Store, resume, stop, subscribe_and_leave};
use crate::support::{PASSWORD, ask, event, password_file, publish};

fn start(product: &str, site: &Store, flags: &[&str]) -> Broker {
    let store = format!("--disk.path={}/data", site.0.display());
    let backups = format!("--disk.backup-path={}", site.0.display());
    Broker::start(product, &[&[&*store, &backups], flags].concat())
}

fn back_up(broker: &Broker, name: &str) -> Value {
    ask(&mut broker.connect(V5, "admin"), "store.backup", &json!({ "name": name }))
}

#[test]
fn one_that_is_taken_under_load_has_all_that_was_acknowledged_before_it() {
    let site = Store::new();
    let broker = start("durable", &site, &[]);
    subscribe_and_leave(&broker, "away", "n", 1);
    let (acknowledged, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let mut publisher = broker.connect(V5, "publisher");
    let backups = thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..).take_while(|_| !is_done.load(SeqCst)) {
                publisher.publish(event("n", format!("{number:<20000}")).retained());
                acknowledged.store(number + 1, SeqCst);
            }
        });
        // The later ones have several segments, and meet a checkpoint.
        let backups = [1, 400, 800].map(|count| {
            while acknowledged.load(SeqCst) < count {
                thread::yield_now();
            }
            let (name, least) = (format!("at-{count}"), acknowledged.load(SeqCst));
            (back_up(&broker, &name), site.within(&name), least)
        });
        is_done.store(true, SeqCst);
        backups
    });
    for (reply, copy, least) in backups {
        assert_eq!(reply["path"], copy.0.to_str().unwrap(), "{reply}");
        let restored = copy.start();
        let last = restored.subscriber(V5, "late", "n", 1).take().text().trim().parse().unwrap();
        assert!(last + 1 >= least, "it ends with {last}, and {least} were acknowledged");
        let mut client = resume(&restored, "away");
        (0..=last).for_each(|it: usize| assert_eq!(client.take().text().trim(), it.to_string()));
        client.expect_silence();
    }
}

#[test]
fn a_name_is_one_new_folder() {
    let site = Store::new();
    let broker = start("durable", &site, &[]);
    assert!(back_up(&broker, "monday")["bytes"].as_u64() > Some(0));
    for (name, cause) in
        [("monday", "already"), ("data", "already"), ("../x", "ASCII"), ("", "ASCII")]
    {
        let reply = back_up(&broker, name);
        assert!(reply["error"].to_string().contains(cause), "{name:?}: {reply}");
    }
    let reply = back_up(&site.within("other").start(), "monday");
    assert!(reply["error"].to_string().contains("disk.backup-path"), "{reply}");
}

#[test]
fn where_there_are_users_it_takes_a_grant() {
    let site = Store::new();
    std::fs::create_dir_all(&site.0).unwrap();
    let file = |setting: &str, text: &str| {
        std::fs::write(site.0.join(setting), text).unwrap();
        format!("--{setting}={}", site.0.join(setting).display())
    };
    let users = file("auth.password-file", &password_file(&["admin", "device"]));
    let rights = file("acl.file", "user admin\ntopic $cmd/store.backup\nuser device\ntopic #\n");
    let broker = start("gateway", &site, &[&users, &rights]);
    for user in ["admin", "device"] {
        let mut client = broker.connect_with(&Connect::new(V5, user).login(user, PASSWORD));
        let reply = ask(&mut client, "store.backup", &json!({ "name": user }));
        assert_eq!(site.0.join(user).exists(), user == "admin", "{reply}");
    }
}

#[test]
fn damage_in_a_store_too_large_to_check_at_the_start_is_not_copied() {
    let site = Store::new();
    let broker = start("durable", &site, &[]);
    subscribe_and_leave(&broker, "away", "n", 1);
    publish(
        &broker,
        (0..500).map(|number| event("n", format!("{:<60000}", format!("n{number};")))),
    );
    stop(broker);
    let data = site.within("data");
    data.damage("n5;  ");
    let reply = back_up(&start("durable", &site, &[]), "copy");
    assert!(reply["error"].to_string().contains("the store is damaged"), "{reply}");
    assert!(!site.0.join("copy").exists());
}
