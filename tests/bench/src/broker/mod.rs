//! The brokers under test: finding or building them, and starting them.

pub mod forwarder;
mod library;
mod lineup;
mod linkage;
mod logins;
mod product;
mod running;
mod scoped;
mod tuning;

use std::path::PathBuf;

pub use library::Library;
pub use lineup::{Lineup, line_up, nats_server};
pub use linkage::{is_c_runtime, is_heavy_crate};
pub use product::build_module;
pub use running::{Running, free_address};
pub use tuning::Limits;

use crate::wire::Protocol;

/// A broker that can be started.
pub struct Broker {
    /// What the report and `--only` call it.
    pub name: String,
    /// Its executable.
    pub binary: PathBuf,
    /// The version that it states.
    pub version: String,
    /// Which program it is.
    pub kind: Kind,
}

/// The programs that the benchmark knows how to configure.
#[derive(PartialEq)]
pub enum Kind {
    /// A product of Brokersmith.
    Generated {
        /// The features that it describes itself as having.
        features: Vec<String>,
        /// Its crate, if the benchmark built it.
        source: Option<PathBuf>,
    },
    /// Eclipse Mosquitto.
    Mosquitto,
    /// nats-server.
    Nats,
    /// FlashMQ.
    FlashMq,
    /// The [`forwarder`].
    Bare,
}

/// What a scenario asks of a broker.
#[derive(Clone, Copy, Default)]
pub struct Needs<'a> {
    /// Topic filters with `+` or `#`.
    pub wildcards: bool,
    /// QoS 1.
    pub acknowledgements: bool,
    /// Persistent sessions, whose messages go to disk.
    pub storage: bool,
    /// A restart on its store, which is only asked of our own.
    pub restart: bool,
    /// Shared subscriptions.
    pub sharing: bool,
    /// TLS, a password file and an ACL file.
    pub is_secure: bool,
    /// Whether the load is a fleet, for which the forwarder is the floor.
    pub is_fleet: bool,
    /// Further features, which rule out the peers.
    pub features: &'static [&'static str],
    /// Settings of those features.
    pub flags: &'a [&'a str],
    /// Features that it may have, each with a setting.
    pub if_it_has: &'a [(&'a str, &'a str)],
}

impl Broker {
    /// Whether it is someone else's broker, to compare ours with.
    pub fn is_peer(&self) -> bool {
        !matches!(self.kind, Kind::Generated { .. } | Kind::Bare)
    }

    /// Whether it is a product with this feature.
    pub fn has(&self, feature: &str) -> bool {
        matches!(&self.kind, Kind::Generated { features, .. } if features.iter().any(|f| f == feature))
    }

    /// Whether the benchmark can give it TLS.
    pub fn has_tls(&self) -> bool {
        self.has("tls") || matches!(self.kind, Kind::Mosquitto | Kind::FlashMq)
    }

    /// The protocol in which it serves `needs`, or the reason why it cannot.
    pub fn protocol_for(&self, needs: Needs, mqtt: Protocol) -> Result<Protocol, String> {
        match &self.kind {
            _ if self.has("nats") => Err("takes part in `growth` and `isolation` alone".into()),
            Kind::Generated { .. } if !self.has("mqtt") => Err("built without `mqtt`".into()),
            Kind::Generated { .. } => {
                let topic = needs.wildcards && !self.has("content");
                let features = [
                    (topic, "topic"),
                    (needs.acknowledgements, "qos"),
                    (needs.storage, "sessions"),
                    (needs.storage, "disk"),
                    (needs.sharing, "shared"),
                    (needs.is_secure, "tls"),
                    (needs.is_secure, "auth"),
                    (needs.is_secure, "acl"),
                ];
                let further = needs.features.iter().map(|&name| (true, name));
                for (needed, name) in features.into_iter().chain(further) {
                    if needed && !self.has(name) {
                        return Err(format!("built without `{name}`"));
                    }
                }
                Ok(mqtt)
            }
            _ if !needs.features.is_empty() => Err("only generated brokers take part".into()),
            _ if needs.restart => Err("only generated brokers are restarted".into()),
            Kind::Mosquitto | Kind::FlashMq | Kind::Bare if needs.storage => {
                Err("runs without storage".into())
            }
            _ if needs.is_secure && !self.has_tls() => Err("runs without TLS".into()),
            Kind::Bare if needs.is_fleet => Ok(Protocol::Mqtt311),
            Kind::Bare => Err("is the floor of fleets alone".into()),
            Kind::Nats if needs.sharing => Err("has no shared subscriptions in MQTT".into()),
            Kind::Nats if !needs.acknowledgements => Ok(Protocol::Nats),
            Kind::Nats if mqtt == Protocol::Mqtt5 => Err("does not speak MQTT 5".into()),
            Kind::Nats | Kind::Mosquitto | Kind::FlashMq => Ok(mqtt),
        }
    }
}
