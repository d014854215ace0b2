//! A wall clock that is wrong at the start, or is set while the broker runs.

use std::fs;
use std::process::Command;

use brokersmith_tests::Version::V311;
use brokersmith_tests::{Broker, Connect, Process, installed, products};
use tempfile::NamedTempFile;

use super::Store;
use crate::support::{event, publish};

/// The wall clock of the brokers that it starts, by way of libfaketime.
struct Clock {
    library: String,
    offset: NamedTempFile,
}

impl Clock {
    fn new() -> Option<Self> {
        installed("faketime").then(|| {
            let asking = ["-m", "-f", "+0", "printenv", "LD_PRELOAD"];
            let library = Process::run(Command::new("faketime").args(asking)).stdout;
            Self { library: library.trim().to_owned(), offset: NamedTempFile::new().unwrap() }
        })
    }

    fn set(&self, days_off: i32) {
        let new = self.offset.path().with_extension("new");
        fs::write(&new, format!("{days_off:+}d")).unwrap();
        fs::rename(new, self.offset.path()).unwrap();
    }

    fn start(&self, store: &Store, days_off: i32) -> Broker {
        self.set(days_off);
        let mut command = products::command("durable");
        command.env("LD_PRELOAD", &self.library).env("FAKETIME_TIMESTAMP_FILE", self.offset.path());
        command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        Broker::spawn(command.args([Broker::ANY_PORT, &store.flag()]))
    }

    /// Returns when the broker has stored the step.
    fn step(&self, broker: &Broker, days_off: i32) {
        self.set(days_off);
        broker.log().wait_for(&["clock has stepped"]);
        super::lasting(broker, "bystander").disconnect();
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
    let Some(clock) = Clock::new() else { return };
    for (at_first, stepped_to, at_next_start) in [(-60, 0, 0), (60, 0, 0), (0, -60, 0), (0, 60, 60)]
    {
        let store = Store::new();
        let broker = clock.start(&store, at_first);
        leave_session(&broker);
        clock.step(&broker, stepped_to);
        drop(broker);
        expect_session(&clock.start(&store, at_next_start));
    }
}

#[test]
fn a_run_whose_slow_clock_is_never_corrected_expires_nothing() {
    let (Some(clock), store) = (Clock::new(), Store::new()) else { return };
    super::lasting(&clock.start(&store, 0), "bystander").disconnect();
    leave_session(&clock.start(&store, -60));
    expect_session(&clock.start(&store, 0));
}

#[test]
fn time_runs_on_while_the_broker_is_down_after_a_correction() {
    let (Some(clock), store) = (Clock::new(), Store::new()) else { return };
    let broker = clock.start(&store, -60);
    leave_session(&broker);
    clock.step(&broker, 0);
    drop(broker);
    clock.start(&store, 31).log().wait_for(&[r#"client "absent": its session expired"#]);
}
