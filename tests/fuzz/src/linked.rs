//! A product that talks to other brokers, through a bridge or the links of a federation.

use brokersmith_runtime::chain;
use brokersmith_runtime::wiring::named::Named;
use brokersmith_runtime::wiring::*;

use crate::assembly::{make, make_alone};
use crate::product::{Formats, Languages, START};

/// The product.
pub struct Linked {
    mqtt: mqtt::Mqtt,
    bridge: bridge::Bridge,
    federation: federation::Federation,
    topic: topic::Topic,
    content: content::Content,
    push: push::Push,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
    groups: (),
}

impl Product for Linked {
    type QosHandler = qos::Qos;
    type Groups = ();

    const REGISTRY: Registry = Registry {
        provided: &[
            (Kind::Capability, Capability::Acknowledgements.name()),
            (Kind::Capability, Capability::PersistentSessions.name()),
            (Kind::Capability, Capability::RetainedMessages.name()),
            (Kind::Language, "sql"),
            (Kind::Language, "tree"),
        ],
        ..Registry::EMPTY
    };

    fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies> {
        Parts {
            transports: chain![self.mqtt, self.bridge, self.federation],
            policies: chain![self.push],
            qos_handler: &mut self.qos,
            groups: &mut self.groups,
            boundaries: None,
        }
    }

    fn services(&mut self) -> impl Service {
        chain![
            self.mqtt,
            self.content,
            self.qos,
            self.sessions,
            self.retained,
            self.federation,
            self.bridge
        ]
    }

    fn clusters(&mut self) -> impl Cluster {
        chain![self.federation]
    }

    product!(@role cores [topic, content]);
    product!(@role selector content);
    product!(@role validators [retained]);
    product!(@role replays [retained, federation]);
}

macro_rules! has {
    ($($field:ident: $type:ty),*) => {$(
        impl Has<$type> for Linked {
            fn get(&mut self) -> &mut $type {
                &mut self.$field
            }
        }
    )*};
}

has!(mqtt: mqtt::Mqtt, bridge: bridge::Bridge, federation: federation::Federation);

/// A kernel that has started, with queues that short inputs fill.
pub fn start(bridges: &Named<bridge::Settings>, links: &federation::Settings) -> Kernel<Linked> {
    let mut env = Env::new(&Linked::REGISTRY);
    env.add_format("json", Formats::default());
    env.add_language("languages", Languages::default());
    env.add_store(
        "memory",
        make_alone::<_, memory::Memory>(&memory::Settings { max_size: 16 << 10 }),
    );
    let qos = qos::Settings { max_in_flight: 2, queue_length: 4, ..<_>::default() };
    let product = Linked {
        mqtt: make(&mqtt::Settings::default(), &mut env),
        bridge: make(bridges, &mut env),
        federation: make(links, &mut env),
        topic: make(&(), &mut env),
        content: make(&content::Settings::default(), &mut env),
        push: make(&(), &mut env),
        qos: make(&qos, &mut env),
        sessions: make(&sessions::Settings::default(), &mut env),
        retained: make(&(), &mut env),
        groups: (),
    };
    let limits = settings::Limits { memory: 0, subscriptions: 1000, subscriptions_per_client: 8 };
    let mut kernel = Kernel::new(product, env, limits, START);
    kernel.start().expect("the settings are valid");
    kernel
}
