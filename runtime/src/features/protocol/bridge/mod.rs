//! Bridges: chosen topics to and from other MQTT brokers.
//!
//! A bridge is a client of both brokers. Its session here is a persistent one, so the QoS handler queues
//! for it while the link is down, and each acknowledgement is passed on only when the other side
//! has given its own. [`Bridge`] is the protocol, and does no I/O; [`Driver`] dials, reads and writes.

mod attempts;
mod dial;
mod driver;
mod echoes;
mod link;
mod local;
mod remote;
mod settings;

use self::dial::Route;
pub use self::driver::Driver;
use self::link::Link;
use self::local::Local;
pub use self::settings::{Protocol, Settings, check_text};
use crate::features::common::tls_client::TlsClient;
use crate::host::named::Named;
use crate::plugin::{Answer, Context, Env, Feature, Lifecycle, Sent, Service, Tag, Transport};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::delivery::Delivery;
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

/// Begins the client id and the user name that a bridge has in this broker.
const CLIENT_PREFIX: &str = "$bridge/";

/// All of a broker's bridges.
pub struct Bridge {
    /// Those of the settings, in their order, and then any that are no longer there.
    links: Vec<Link>,
    /// The names and routes of those of the settings, in the same order.
    routes: Vec<(String, Route)>,
    tls: TlsClient,
}

impl Feature<Named<Settings>> for Bridge {
    /// None is connected until the [`Driver`] has had a turn.
    fn new(all: &Named<Settings>, env: &mut Env) -> Result<Self, StartError> {
        let tls = TlsClient::of(env.registry);
        let routes = dial::read_routes(all, tls)?;
        env.note_configured("bridge", !routes.is_empty());
        let links = all
            .iter()
            .map(|(name, it)| Link::new(name, Some(it.clone()), env.memory.bytes))
            .collect();
        Ok(Self { links, routes, tls })
    }
}

impl Bridge {
    /// Of each bridge of the settings: its name, its client id there, and who it is here.
    #[cfg(feature = "_import")]
    pub(crate) fn configured(
        &self,
    ) -> impl Iterator<Item = (&str, &str, &std::rc::Rc<crate::types::event::Identity>)> {
        let links = self.links.iter();
        links.filter_map(|it| Some((&*it.name, &*it.settings.as_ref()?.client_id, &it.identity)))
    }

    fn link_on(&mut self, on: ConnectionId) -> &mut Link {
        let link = self.links.iter_mut().find(|link| link.local.connection() == Some(on));
        link.expect("the kernel asks only of the connections that it owns")
    }
}

impl Service for Bridge {
    /// Keeps clients from passing for a bridge, and so from taking its queue.
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        _: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let is_reserved = request.identity.client().starts_with(CLIENT_PREFIX);
        if is_reserved && !matches!(request.credentials, Credentials::Own) {
            return Err(Refusal::not_authorized(
                "client ids under `$bridge/` are the broker's own",
            ));
        }
        Ok(())
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Restored(session) => {
                let session = cx.session(session);
                if let Some(name) = session.name().strip_prefix(CLIENT_PREFIX)
                    && session.lifetime() == Lifetime::Forever
                    && self.links.iter().all(|link| link.name != name)
                {
                    log::warn!(
                        "bridge {name:?} is no longer set up; its queue is kept for `sessions.expiry`"
                    );
                    self.links.push(Link::new(name, None, cx.memory_limit()));
                }
            }
            Lifecycle::Connected(session, on) if self.owns(on) => {
                let names = cx.subscriptions_of(session).map(|it| it.name().to_owned());
                self.link_on(on).subscribed = names.collect();
            }
            Lifecycle::CountMemory => self.links.iter().for_each(|link| link.count_memory(cx)),
            Lifecycle::Stopping => self.links.iter_mut().for_each(|link| link.is_stopping = true),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        let each = self.links.iter().map(|it| [it.attempts.deadline(), it.inbound.deadline()]);
        each.flatten().flatten().min()
    }
}

impl Transport for Bridge {
    fn owns(&self, on: ConnectionId) -> bool {
        self.links.iter().any(|link| link.local.connection() == Some(on))
    }

    fn send(&mut self, on: ConnectionId, delivery: &Delivery<'_>, now: Time) -> Sent {
        self.link_on(on).send(delivery, now)
    }

    /// A bridge subscribes at QoS 1 at most, so nothing is ever to be released.
    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, on: ConnectionId, tag: Tag, answer: Answer) -> Result<(), Refusal> {
        self.link_on(on).take_answer(on, tag, answer)
    }

    fn has_room(&self, on: ConnectionId) -> bool {
        self.links.iter().any(|link| link.local.connection() == Some(on) && link.has_room())
    }

    fn close(&mut self, on: ConnectionId, reason: &Refusal, _: Time) {
        let link = self.link_on(on);
        link.local = Local::Closed(on);
        link.end(reason.to_string());
    }
}
