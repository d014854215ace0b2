//! What plug-ins find in a persistent store after a crash. A simulation has no such store.

use std::time::Duration;

use brokersmith_runtime::wiring::*;

use crate::assert_refused;
use crate::product::{make, make_alone};
use crate::sinks::{Archive, CALLS, IS_DOWN};
use crate::store::SteeredStore;

struct Features {
    archive: Plugged<Archive>,
    topic: topic::Topic,
    push: push::Push,
    qos: qos::Qos,
    sessions: sessions::Sessions,
}

product!(impl Features {
    provides: [
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::PersistentSessions.name()),
    ],
    transport: archive as Plugged<crate::sinks::Archive>,
    qos_handler: qos as qos::Qos,
    policies: [push],
    cores: [topic],
    services: [qos, sessions, archive],
});

/// To drop one is to crash it.
struct Broker(Kernel<Features>, SteeredStore);

impl Broker {
    fn start(store: &SteeredStore, topics: &str) -> Self {
        let mut env = Env::new(&Features::REGISTRY);
        env.add_store("steered", store.clone());
        let archive = settings_of::<Archive>(&[("topics", topics), ("batch-size", "10")]);
        let features = Features {
            archive: make(&archive, &mut env),
            topic: make(&(), &mut env),
            push: make(&(), &mut env),
            qos: make(&qos::Settings::default(), &mut env),
            sessions: make(&sessions::Settings::default(), &mut env),
        };
        let mut kernel = Kernel::new(features, env, Default::default(), Time::from_millis(1));
        kernel.start().unwrap();
        let mut broker = Self(kernel, store.clone());
        broker.settle();
        broker
    }

    /// Lets the store and the sink do all that needs no time.
    fn settle(&mut self) {
        let archive = self.0.feature::<Plugged<Archive>>().clone();
        for _ in 0..100 {
            self.1.sync();
            self.0.advance(self.0.now());
            archive.turn(&mut self.0);
            self.0.end_turn();
        }
    }

    fn publish(&mut self, topic: &str, payload: &str) {
        self.0.with_context(|cx| cx.publish(SharedEvent::new(topic, payload).unwrap()));
        self.settle();
    }
}

#[test]
fn a_sink_gets_after_a_crash_just_what_it_had_not_written() {
    let store = SteeredStore::default();
    let mut broker = Broker::start(&store, "#");
    broker.publish("t", "1");
    IS_DOWN.set(true);
    broker.publish("t", "2");
    broker.publish("t", "3");
    assert_eq!(CALLS.take(), ["done: 1", "again: 2"]);
    IS_DOWN.set(false);
    Broker::start(&store, "#");
    assert_eq!(CALLS.take(), ["done: 2 3"]);
    Broker::start(&store, "#");
    assert!(CALLS.take().is_empty());
}

#[test]
fn a_rejected_event_is_tried_once_more_at_each_start() {
    let store = SteeredStore::default();
    Broker::start(&store, "#").publish("t", "bad");
    for _ in 0..2 {
        assert_eq!(CALLS.take(), ["rejected: bad"]);
        assert_eq!(store.count("plugin-records"), 1);
        Broker::start(&store, "#");
    }
}

#[test]
fn a_sink_loses_the_topics_that_its_settings_no_longer_have() {
    let store = SteeredStore::default();
    Broker::start(&store, "old");
    let mut broker = Broker::start(&store, "new");
    broker.publish("old", "1");
    broker.publish("new", "2");
    assert_eq!(CALLS.take(), ["done: 2"]);
}

#[test]
fn records_outlive_the_broker() {
    let store = SteeredStore::default();
    let mut broker = Broker::start(&store, "#");
    broker.0.with_context(|cx| {
        let mut records = cx.records::<Archive>();
        ["kept", "removed"].into_iter().for_each(|key| records.put(key, "value").unwrap());
        records.remove("removed");
    });
    broker.settle();
    Broker::start(&store, "#").0.with_context(|cx| {
        assert_eq!(Vec::from_iter(cx.records::<Archive>().iter()), [("kept", &b"value"[..])]);
    });
}

#[test]
fn an_administrator_cannot_end_the_queue_of_a_sink() {
    let mut broker = Broker::start(&SteeredStore::default(), "#");
    let mut auth: auth::Auth = make_alone(&auth::Settings::default());
    IS_DOWN.set(true);
    broker.publish("t", "1");
    let request = json_text::Object::parse(r#"{"client": "$sink/archive"}"#).unwrap();
    let reply = broker.0.with_context(|cx| {
        let caller = cx.find_session("$sink/archive").unwrap();
        auth.call("auth.end-session", &request, caller, cx).unwrap()
    });
    assert_refused(reply, "a sink's queue");
    IS_DOWN.set(false);
    broker.0.advance(broker.0.now() + Duration::from_secs(1));
    broker.settle();
    assert_eq!(CALLS.take(), ["again: 1", "done: 1"]);
}
