//! The least product that speaks MQTT.

use std::time::Duration;

use super::{Mqtt, Settings};
use crate::chain;
use crate::features::push::Push;
use crate::features::topic::Topic;
use crate::kernel::{Has, Kernel, Parts, Product};
use crate::plugin::{Authenticator, Core, Env, Feature, Policies, Service, Transport, unfilled};
use crate::types::registry::Registry;
use crate::types::settings::Limits;
use crate::types::time::Time;

pub struct Broker {
    mqtt: Mqtt,
    topic: Topic,
    push: Push,
    authenticators: Vec<Box<dyn Authenticator>>,
}

impl Product for Broker {
    type QosHandler = ();
    type Groups = ();

    const REGISTRY: Registry = Registry::EMPTY;

    fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies> {
        let (transports, qos_handler, groups) = (chain![self.mqtt], unfilled(), unfilled());
        Parts { transports, policies: chain![self.push], qos_handler, groups, boundaries: None }
    }

    fn cores(&mut self) -> impl Core {
        chain![self.topic]
    }

    fn services(&mut self) -> impl Service {
        chain![self.mqtt]
    }

    fn authenticators(&mut self) -> Vec<&mut dyn Authenticator> {
        self.authenticators.iter_mut().map(|it| &mut **it as _).collect()
    }
}

impl Has<Mqtt> for Broker {
    fn get(&mut self) -> &mut Mqtt {
        &mut self.mqtt
    }
}

/// A broker for one client at a time.
pub fn start(
    authenticators: impl FnOnce(&mut Env) -> Vec<Box<dyn Authenticator>>,
) -> Kernel<Broker> {
    start_with(|_| {}, authenticators)
}

/// The same with other settings.
pub fn start_with(
    change: impl FnOnce(&mut Settings),
    authenticators: impl FnOnce(&mut Env) -> Vec<Box<dyn Authenticator>>,
) -> Kernel<Broker> {
    let mut settings = Settings {
        listen: Vec::new(),
        max_connections: 1,
        max_packet_size: 1024,
        connect_timeout: Duration::from_secs(10),
        send_buffer: 1024,
        topic_aliases: 0,
        ..Default::default()
    };
    change(&mut settings);
    let mut env = Env::new(&Broker::REGISTRY);
    let broker = Broker {
        mqtt: Mqtt::new(&settings, &mut env).unwrap(),
        topic: Topic::default(),
        push: Push,
        authenticators: authenticators(&mut env),
    };
    let limits = Limits { memory: 0, subscriptions: 100, subscriptions_per_client: 1 };
    Kernel::new(broker, env, limits, Time::from_millis(1))
}
