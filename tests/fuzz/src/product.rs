//! A product with every feature that reads what clients send, and limits that short inputs reach.

use std::time::Duration;

use brokersmith_runtime::wiring::settings::Overflow;
use brokersmith_runtime::wiring::*;

use crate::assembly::{make, make_alone};

/// When each run begins.
pub const START: Time = Time::from_millis(1_700_000_000_000);

/// The payload readers.
pub type Formats = (json::Json, cbor::Cbor);
/// The subscription languages.
pub type Languages = (sql::Sql, ((cesql::Cesql, etcl::Etcl), (xml::Xml, tree::Tree)));

/// The operators.
pub fn operators() -> (sequence::Sequence, window::Window) {
    (make_alone(&()), make_alone(&()))
}

/// The product.
pub struct Fuzzed {
    mqtt: mqtt::Mqtt,
    channel: channel::Channel,
    topic: topic::Topic,
    content: content::Content,
    push: push::Push,
    pull: pull::Pull,
    batch: batch::Batch,
    conflate: conflate::Conflate,
    priority: priority::Priority,
    shared: shared::Shared,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
    channel_limits: channel_limits::ChannelLimits,
    space: space::Space,
}

product!(impl Fuzzed {
    provides: [
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::PersistentSessions.name()),
        (Kind::Capability, Capability::RetainedMessages.name()),
        (Kind::Capability, Capability::SharedSubscriptions.name()),
        (Kind::Language, "sql"),
        (Kind::Language, "cesql"),
        (Kind::Language, "etcl"),
        (Kind::Language, "xml"),
        (Kind::Language, "tree"),
        (Kind::Operator, "sequence"),
        (Kind::Operator, "silence"),
        (Kind::Operator, "window"),
    ],
    transport: mqtt as mqtt::Mqtt,
    qos_handler: qos as qos::Qos,
    groups: shared as shared::Shared,
    policies: [push, pull, batch, conflate, priority],
    cores: [channel, topic, content],
    selector: content,
    mailboxes: pull,
    input_filters: [channel_limits],
    validators: [retained, channel_limits],
    replays: [retained],
    services: [
        mqtt, content, pull, batch, conflate, priority, qos, sessions, retained, channel_limits,
        space
    ],
    commands: [pull, space],
});

/// A kernel that has started, with nothing in its store.
pub fn start() -> Kernel<Fuzzed> {
    let store: memory::Memory = make_alone(&memory::Settings { max_size: 16 << 10 });
    let mut env = Env::new(&Fuzzed::REGISTRY);
    env.add_format("formats", Formats::default());
    env.add_language("languages", Languages::default());
    env.add_operator("operators", operators());
    env.add_store("memory", store);
    let limits = settings::Limits { memory: 0, subscriptions: 1000, subscriptions_per_client: 8 };
    let mut kernel = Kernel::new(features(&mut env), env, limits, START);
    kernel.start().expect("the settings are valid");
    kernel
}

fn features(env: &mut Env) -> Fuzzed {
    let (short, long) = (Duration::from_secs(10), Duration::from_secs(600));
    let content = content::Settings { scanned_per_client: 4, operator_memory: 16 << 10 };
    let (max_events, max_size) = (8, 4 << 10);
    let channels = channel_limits::Settings { topics: "c/#:ttl=5s,subscribers=1,queue=2".into() };
    let sessions =
        sessions::Settings { overflow: Overflow::DropOldest, expiry: long, max_count: 3 };
    let pull = pull::Settings {
        overflow: Overflow::Reject,
        expiry: long,
        max_count: 2,
        mailbox_length: 4,
        mailbox_size: 4 << 10,
    };
    let space = space::Settings {
        max_tuples: 4,
        max_size: 4 << 10,
        max_waiters: 3,
        max_wait: long,
        max_transactions: 2,
        transaction_timeout: short,
    };
    let mqtt = mqtt::Settings {
        listen: Vec::new(),
        max_connections: 100,
        max_packet_size: 2 << 10,
        connect_timeout: short,
        send_buffer: 1 << 10,
        topic_aliases: 2,
        ..Default::default()
    };
    let qos = qos::Settings {
        receive_maximum: 4,
        max_in_flight: 2,
        queue_length: 6,
        queue_size: 4 << 10,
        hold_timeout: short,
    };
    Fuzzed {
        mqtt: make(&mqtt, env),
        channel: make(&(), env),
        topic: make(&(), env),
        content: make(&content, env),
        push: make(&(), env),
        pull: make(&pull, env),
        batch: make(&settings::Batch { max_events, max_size }, env),
        conflate: make(&settings::Conflate { max_events, max_size }, env),
        priority: make(&settings::Priority { max_events, max_size }, env),
        shared: make(&(), env),
        qos: make(&qos, env),
        sessions: make(&sessions, env),
        retained: make(&(), env),
        channel_limits: make(&channels, env),
        space: make(&space, env),
    }
}
