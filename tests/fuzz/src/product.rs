//! A product with every feature that reads what clients send, and limits that short inputs reach.

use std::time::Duration;

use brokersmith_runtime::wiring::*;

/// When each run begins.
pub const START: Time = Time::from_millis(1_700_000_000_000);

/// The payload readers.
pub type Formats = (json::Json, cbor::Cbor);
/// The subscription languages.
pub type Languages = (sql::Sql, ((cesql::Cesql, etcl::Etcl), (xml::Xml, tree::Tree)));
/// The operators.
pub type Operators = (sequence::Sequence, window::Window);

/// The product.
pub struct Fuzzed;

impl Product for Fuzzed {
    type Transports = mqtt::Mqtt;
    type Inputs = channel_limits::TimeToLive;
    type Cores = (channel::Channel, (topic::Topic, content::Content<Formats>));
    type Visibility = ();
    type Selector = content::Compiler<Languages, Operators>;
    type Outputs = ();
    type Policies =
        ((push::Push, pull::Pull), (batch::Batch, (conflate::Conflate, priority::Priority)));
    type Groups = shared::Shared;
    type QosHandler = qos::Qos;
    type Services = (sessions::Sessions, (retained::Retained, channel_limits::ChannelLimits));
    type Commands = (pull::Desk, space::Space);
    type Store = memory::Memory;

    const REGISTRY: Registry = Registry {
        product: "fuzzed",
        version: "0",
        features: &[],
        provided: &[
            (Kind::Capability, "persistent sessions"),
            (Kind::Capability, "retained messages"),
            (Kind::Language, "sql"),
            (Kind::Language, "cesql"),
            (Kind::Language, "etcl"),
            (Kind::Language, "xml"),
            (Kind::Language, "tree"),
            (Kind::Operator, "sequence"),
            (Kind::Operator, "silence"),
            (Kind::Operator, "window"),
        ],
        absent: &[],
    };
}

/// A kernel that has started, with nothing in its store.
pub fn start() -> Kernel<Fuzzed> {
    let mut kernel = Kernel::new(parts(), START);
    kernel.start().expect("the settings are valid");
    kernel
}

fn parts() -> Parts<Fuzzed> {
    let (short, long) = (Duration::from_secs(10), Duration::from_secs(600));
    let services = Services::default();
    services.use_formats(Formats::default());
    let content = content::Settings { scanned_per_client: 4, operator_memory: 16 << 10 };
    let holding = HoldingLimits { max_events: 8, max_size: 4 << 10 };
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
    Parts {
        limits: limits::Settings { subscriptions: 1000, subscriptions_per_client: 8 },
        transports: mqtt::Mqtt::new(&mqtt::Settings {
            listen: Vec::new(),
            max_connections: 100,
            max_packet_size: 2 << 10,
            connect_timeout: short,
            send_buffer: 1 << 10,
            topic_aliases: 2,
        }),
        inputs: channel_limits::TimeToLive::new(&channels),
        cores: (
            Default::default(),
            (Default::default(), content::Content::new(&content, Formats::default())),
        ),
        visibility: (),
        selector: content::Compiler::new(
            &content,
            Languages::default(),
            Operators::default(),
            Formats::default(),
        ),
        outputs: (),
        policies: (
            (Default::default(), pull::Pull::new(&pull, &services)),
            (
                batch::Batch::new(&holding, &services),
                (
                    conflate::Conflate::new(&holding, &services),
                    priority::Priority::new(&holding, &services),
                ),
            ),
        ),
        groups: Default::default(),
        qos_handler: qos::Qos::new(&qos::Settings {
            receive_maximum: 4,
            max_in_flight: 2,
            queue_length: 6,
            queue_size: 4 << 10,
            hold_timeout: short,
        }),
        services: (
            sessions::Sessions::new(&sessions),
            (Default::default(), channel_limits::ChannelLimits::new(&channels)),
        ),
        commands: (pull::Desk::new(&pull, &services), space::Space::new(&space)),
        store: memory::Memory::new(&memory::Settings { max_size: 16 << 10 }),
    }
}
