//! A wall clock that is wrong at the start, or is set while the broker runs.

use std::fs;
use std::time::UNIX_EPOCH;

use brokersmith_tests::Version::V311;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Broker, Connect, products};
use tempfile::TempDir;

use crate::support::{absent_subscriber, event, faketime_library, publish};

/// A machine with a folder for a store, whose wall clock is set by way of libfaketime.
struct Machine {
    library: String,
    folder: TempDir,
}

impl Machine {
    fn new() -> Option<Self> {
        Some(Self { library: faketime_library()?, folder: TempDir::new().unwrap() })
    }

    fn set_clock(&self, days_off: i32) {
        let [new, offset] = ["new", "offset"].map(|name| self.folder.path().join(name));
        fs::write(&new, format!("{days_off:+}d")).unwrap();
        fs::rename(new, offset).unwrap();
    }

    fn start(&self, days_off: i32) -> Broker {
        let store = self.folder.path().join("data");
        self.start_product("durable", &format!("--disk.path={}", store.display()), days_off)
    }

    fn start_product(&self, product: &str, store: &str, days_off: i32) -> Broker {
        self.set_clock(days_off);
        let mut command = products::command(product);
        command.env("LD_PRELOAD", &self.library);
        command
            .envs(["BROKER_HTTP_LISTEN", "BROKER_WEBSOCKET_LISTEN"].map(|it| (it, "127.0.0.1:0")));
        command.env("FAKETIME_TIMESTAMP_FILE", self.folder.path().join("offset"));
        command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        Broker::spawn(command.args([Broker::ANY_PORT, store]))
    }

    /// Returns when the broker has stored the step.
    fn step(&self, broker: &Broker, days_off: i32) {
        self.set_clock(days_off);
        broker.log().wait_for(&["clock has stepped"]);
        absent_subscriber(broker, "bystander", "other");
    }
}

/// Leaves a session that expires in 30 days, with an event that expires in one.
fn leave_session(broker: &Broker) {
    let mut client = broker.connect_with(&Connect::new(V311, "absent").lasting());
    client.subscribe("t", 1);
    client.disconnect();
    publish(broker, [event("t", "kept").with(|it| it.message_expiry_interval = Some(86_400))]);
}

#[track_caller]
fn expect_session(broker: &Broker) {
    let mut client = broker.connect_with(&Connect::new(V311, "absent").lasting());
    assert!(client.resumed(), "the session has expired");
    assert_eq!(client.take().text(), "kept");
}

#[test]
fn a_step_either_way_expires_nothing_then_or_at_the_next_start() {
    for (at_first, stepped_to, at_next_start) in [(-60, 0, 0), (60, 0, 0), (0, -60, 0), (0, 60, 60)]
    {
        let Some(machine) = Machine::new() else { return };
        let broker = machine.start(at_first);
        leave_session(&broker);
        machine.step(&broker, stepped_to);
        drop(broker);
        expect_session(&machine.start(at_next_start));
    }
}

#[test]
fn a_run_whose_slow_clock_is_never_corrected_expires_nothing() {
    let Some(machine) = Machine::new() else { return };
    absent_subscriber(&machine.start(0), "bystander", "other");
    leave_session(&machine.start(-60));
    expect_session(&machine.start(0));
}

#[test]
fn time_runs_on_while_the_broker_is_down_after_a_correction() {
    let Some(machine) = Machine::new() else { return };
    let broker = machine.start(-60);
    leave_session(&broker);
    machine.step(&broker, 0);
    drop(broker);
    machine.start(31).log().wait_for(&[r#"client "absent": its session expired"#]);
}

#[test]
fn filters_read_the_corrected_time() {
    let Some(machine) = Machine::new() else { return };
    let store = format!("--disk.path={}", machine.folder.path().join("data").display());
    let broker = machine.start_product("full", &store, -60);
    machine.step(&broker, 0);
    let is_past = r#"{"lt": [{"field": "due"}, {"function": "now"}]}"#;
    let filter = format!(r#"$sub/dialect=tree&where={{"version": 1, "where": {is_past}}}/t"#);
    let mut client = broker.subscriber(V311, "client", &filter, 1);
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis();
    let payloads = [now + 86_400_000, now - 86_400_000].map(|due| format!(r#"{{"due":{due}}}"#));
    publish(&broker, payloads.iter().map(|it| event("t", it)));
    assert_eq!(client.take().text(), payloads[1]);
}

#[test]
fn the_brokers_of_a_cluster_keep_the_time_of_its_servers() {
    let (Some(machine), Some(nats)) = (Machine::new(), Server::start(&[])) else { return };
    let store = format!("--nats.url={}", nats.url());
    let slow = machine.start_product("cluster", &store, -60);
    leave_session(&slow);
    expect_session(&nats.front("cluster", &[]));
}
