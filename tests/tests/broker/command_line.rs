//! A broker's flags, variables, exit statuses and signals.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;

use brokersmith_tests::Version::{self, V5};
use brokersmith_tests::{
    Broker, Connect, Message, Outcome, Process, RawClient, code, in_both_versions, products,
};
use tempfile::TempDir;

use crate::support::{numbers, publish_numbers};

in_both_versions!(sigterm_drains_the_queues_and_exits_0);

fn run(product: &str, arguments: &[&str]) -> Outcome {
    Process::run(products::command(product).args(arguments))
}

#[track_caller]
fn assert_fails(outcome: &Outcome, status: i32, naming: &str) {
    assert_eq!((outcome.status, &*outcome.stdout), (Some(status), ""), "{outcome:?}");
    assert!(outcome.stderr.contains(naming), "{outcome:?} does not name {naming}");
}

#[test]
fn flags_beat_variables_which_beat_defaults() {
    let receive_maximum = |variable: Option<&str>, flags: &[&str]| {
        let mut command = products::command("mqtt");
        command.envs(variable.map(|value| ("BROKER_QOS_RECEIVE_MAXIMUM", value)));
        let broker = Broker::spawn(command.arg(Broker::ANY_PORT).args(flags));
        broker.connect(V5, "client").offer().receive_max
    };
    assert_eq!(receive_maximum(None, &[]), Some(4096));
    assert_eq!(receive_maximum(Some("20"), &[]), Some(20));
    assert_eq!(receive_maximum(Some("20"), &["--qos.receive-maximum=30"]), Some(30));
    assert_eq!(receive_maximum(Some("20"), &["--qos.receive-maximum", "40"]), Some(40));
}

#[test]
fn several_listeners_serve_one_broker() {
    let mut by_flags = products::command("mqtt");
    by_flags.args([Broker::ANY_PORT; 2]);
    let mut by_variable = products::command("mqtt");
    by_variable.env("BROKER_MQTT_LISTEN", "127.0.0.1:0,127.0.0.1:0");
    for mut command in [by_flags, by_variable] {
        let broker = Broker::spawn(&mut command);
        assert_ne!(broker.listener(1), broker.address);
        let mut subscriber = broker.subscriber(V5, "subscriber", "t", 0);
        let mut publisher = RawClient::open(broker.listener(1), V5);
        publisher.connect(&Connect::new(V5, "publisher"));
        publisher.publish(Message::new("t", "across"));
        assert_eq!(subscriber.take().text(), "across");
    }
}

#[test]
fn a_listen_flag_replaces_the_variable_and_the_default() {
    let mut command = products::command("mqtt");
    command.env("BROKER_MQTT_LISTEN", "127.0.0.1:0,127.0.0.1:0").arg(Broker::ANY_PORT);
    let mut broker = Broker::spawn(&mut command);
    broker.process.terminate();
    let outcome = broker.process.wait();
    assert_eq!((outcome.status, outcome.stderr.matches("listening on").count()), (Some(0), 1));
}

#[test]
fn help_lists_only_the_products_own_settings() {
    let [minimal, complete] = ["minimal", "mqtt"].map(|product| run(product, &["--help"]));
    assert_eq!((minimal.status, complete.status), (Some(0), Some(0)));
    for common in ["--mqtt.listen", "127.0.0.1:1883", "--log.level", "--check", "--describe"] {
        assert!(minimal.stdout.contains(common) && complete.stdout.contains(common), "{common}");
    }
    for optional in ["--qos.", "--sessions.", "--memory."] {
        assert!(!minimal.stdout.contains(optional), "{optional}");
        assert!(complete.stdout.contains(optional), "{optional}");
    }
}

#[test]
fn version_names_the_product() {
    let outcome = run("minimal", &["--version"]);
    assert_eq!(outcome.status, Some(0));
    assert!(outcome.stdout.contains("minimal"), "{outcome:?}");
    assert!(outcome.stdout.contains(env!("CARGO_PKG_VERSION")), "{outcome:?}");
}

#[test]
fn bad_usage_exits_2() {
    assert_fails(&run("mqtt", &["--check", "--mqtt.lisen=x"]), 2, "mqtt.lisen");
    assert_fails(&run("mqtt", &["--check", "--QoS.length=1"]), 2, "`qos.queue-length`");
    assert_fails(&run("mqtt", &["--check", "--push.delay=1s"]), 2, "`push` has none");
    for (argument, hint) in [("hunter2", "belongs to no flag"), ("--check=hunter2", "no value")] {
        let outcome = run("mqtt", &["--check", argument]);
        assert_fails(&outcome, 2, hint);
        assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
    }
    assert_fails(&run("mqtt", &["--check", "--mqtt.listen"]), 2, "mqtt.listen");
    assert_fails(&run("minimal", &["--check", "--qos.queue-length=5"]), 2, "qos");
}

#[test]
fn a_bad_value_exits_1_and_names_its_setting() {
    for (name, value) in [
        ("mqtt.listen", "nowhere"),
        ("mqtt.listen", ""),
        ("mqtt.connect-timeout", "10"),
        ("mqtt.max-packet-size", "15"),
        ("qos.receive-maximum", "0"),
        ("qos.receive-maximum", "65536"),
        ("sessions.overflow", "explode"),
    ] {
        assert_fails(&run("mqtt", &["--check", &format!("--{name}={value}")]), 1, name);
    }
    let mut command = products::command("mqtt");
    command.env("BROKER_QOS_QUEUE_LENGTH", "many").arg("--check");
    assert_fails(&Process::run(&mut command), 1, "BROKER_QOS_QUEUE_LENGTH");
}

#[test]
fn a_port_in_use_exits_1_but_check_binds_nothing() {
    let taken = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = taken.local_addr().expect("its address").to_string();
    let listen = format!("--mqtt.listen={address}");
    assert_fails(&run("mqtt", &[&listen]), 1, &address);
    assert_eq!(run("mqtt", &[&listen, "--check"]).status, Some(0));
}

/// Only ever with `--check`, so that no test listens beyond loopback.
#[test]
fn listening_beyond_loopback_needs_allow_anonymous() {
    for product in ["minimal", "mqtt"] {
        for listen in ["--mqtt.listen=0.0.0.0:0", "--mqtt.listen=[::]:0"] {
            let flags = ["--check", Broker::ANY_PORT, listen, "--allow-anonymous"];
            assert_fails(&run(product, &flags[..3]), 1, "--allow-anonymous");
            assert_eq!(run(product, &flags).status, Some(0));
        }
        assert_eq!(run(product, &["--check", "--mqtt.listen=[::1]:0"]).status, Some(0));
    }
}

fn sigterm_drains_the_queues_and_exits_0(version: Version) {
    let mut broker = Broker::start("mqtt", &["--qos.max-in-flight=1", "--shutdown.timeout=1h"]);
    let mut subscriber = broker.subscriber(version, "subscriber", "t", 2);
    let mut publisher = broker.connect(version, "publisher");
    publish_numbers(&mut publisher, "t", 1, 0..10);
    publish_numbers(&mut publisher, "t", 2, 10..20);

    broker.process.terminate();
    broker.log().wait_for(&["stopping"]);
    assert_eq!(subscriber.take_texts(20), numbers(0..20));
    for mut client in [subscriber, publisher] {
        client.expect_closed(code::SERVER_SHUTTING_DOWN);
    }
    assert_eq!(broker.process.wait().status, Some(0));
}

#[test]
fn sigterm_waits_no_longer_than_the_shutdown_timeout() {
    let mut broker = Broker::start("mqtt", &["--shutdown.timeout=200ms"]);
    let mut idle = broker.subscriber(V5, "idle", "t", 1);
    idle.publish(Message::new("t", "never acknowledged").qos(1));
    idle.message();
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
    idle.expect_closed(code::SERVER_SHUTTING_DOWN);
}

#[test]
fn a_value_that_is_not_utf_8_is_refused_and_not_altered() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(OsStr::from_bytes(b"b\xFCro"));
    for flag in ["--disk.path", "--config", "--add-user"] {
        let outcome = Process::run(products::command("gateway").args(["--check", flag]).arg(&path));
        assert_fails(&outcome, 1, &format!("{flag} is not UTF-8"));
    }
    for variable in ["BROKER_DISK_PATH", "BROKER_CONFIG", "BROKER_BRIDGE_HUB_CA"] {
        let outcome =
            Process::run(products::command("gateway").arg("--check").env(variable, &path));
        assert_fails(&outcome, 1, &format!("{variable} is not UTF-8"));
    }
}
