//! Hands the kernel what a database holds, and counts what cannot be imported.

use std::rc::Rc;

use foldhash::HashMap;

use super::bridges::{self, Bridges};
use super::chunks::{Client, Exchange, Message, Stage, Subscription, text};
use super::database::{Database, Session};
use super::expiry;
use super::logins::{self, Login, Logins};
use super::summary::{Item, Summary};
use crate::kernel::{Kernel, Product};
use crate::mqtt_codec::properties::Block;
use crate::plugin::QosState;
use crate::types::connect_request::Lifetime;
use crate::types::delivery::{DeliveryOptions, QueuedMessage};
use crate::types::event::{Envelope, Event, Identity, Properties, QoS, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::registry::Capability;
use crate::types::topics;

const SESSION_SKIPPED: &str = "its session is not imported";

/// Imports all of `database` that the product can hold. The kernel must have been started.
pub(super) fn transfer<'a, P: Product>(
    database: &'a Database<'a>,
    bridges: &'a Bridges,
    logins: Logins<'a>,
    kernel: &'a mut Kernel<P>,
) -> Summary {
    let mut transfer = Transfer {
        database,
        bridges,
        kernel,
        events: vec![None; database.messages.len()],
        publishers: HashMap::default(),
        bridged: HashMap::default(),
        logins,
        sessions: HashMap::default(),
        unrouted: Vec::new(),
        summary: Summary::default(),
    };
    // Publishers are known only when the sessions of bridges are.
    let sessions = Vec::from_iter(database.sessions.iter().map(|it| transfer.session(&it.client)));
    for (session, id) in database.sessions.iter().zip(sessions) {
        transfer.queue(session, id);
    }
    database.retained.iter().for_each(|message| transfer.retained(*message));
    database.subscriptions.iter().for_each(|subscription| transfer.subscription(subscription));
    transfer.route();
    for message in database.unused() {
        let why = "it is neither retained nor in the queue of a persistent session";
        transfer.summary.skip(Item::Unused, message.topic, None, why);
    }
    transfer.summary
}

/// A client id, a user name and a port.
type PublisherKey<'a> = (&'a [u8], &'a [u8], u16);

struct Transfer<'a, P: Product> {
    database: &'a Database<'a>,
    bridges: &'a Bridges,
    kernel: &'a mut Kernel<P>,
    /// By the position of their messages. Queues share them, so that the store has each once.
    events: Vec<Option<SharedEvent>>,
    publishers: HashMap<PublisherKey<'a>, Rc<Identity>>,
    /// The bridges that have taken sessions, by the client ids of the file.
    bridged: HashMap<&'a [u8], &'a Rc<Identity>>,
    logins: Logins<'a>,
    /// By the client ids of the file.
    sessions: HashMap<&'a [u8], SessionId>,
    /// The QoS 2 publishes that Mosquitto has accepted and not routed, and their clients.
    unrouted: Vec<(Option<usize>, &'a [u8])>,
    summary: Summary,
}

impl<'a, P: Product> Transfer<'a, P> {
    fn session(&mut self, client: &'a Client<'a>) -> Option<SessionId> {
        let session = self.add_session(client);
        self.record(Item::Session, client.id, None, &session);
        session.ok().inspect(|session| _ = self.sessions.insert(client.id, *session))
    }

    fn queue(
        &mut self,
        Session { client, exchanges }: &'a Session<'a>,
        session: Option<SessionId>,
    ) {
        let can_queue = match session {
            Some(_) => self.kernel.require(Capability::Acknowledgements),
            None => Err(Refusal::invalid(SESSION_SKIPPED)),
        };
        let mut state = QosState::default();
        for (message, exchange) in exchanges {
            match &can_queue {
                Ok(()) => self.exchange(client.id, *message, exchange, &mut state),
                Err(_) => self.record(
                    item_of(exchange),
                    self.topic(*message),
                    Some(client.id),
                    &can_queue,
                ),
            }
        }
        if let Some(session) = session {
            self.kernel.import_qos(session, &state);
        }
    }

    fn add_session(&mut self, client: &'a Client<'a>) -> Result<SessionId, Refusal> {
        let login = self.logins.next(client);
        let id = text(client.id).filter(|id| !id.is_empty() && !logins::is_reserved(id));
        let id = id.ok_or_else(|| Refusal::invalid("no client can have its id here"))?;
        let is_bridge = bridges::is_bridge(client);
        let by_name = || self.bridges.on_any_host(id).filter(|_| is_bridge);
        if let Some(bridge) = self.bridges.with_id(id).or_else(by_name) {
            let session = self.kernel.import_session(Rc::clone(bridge), Lifetime::Forever)?;
            self.bridged.insert(client.id, bridge);
            self.summary.note(client.id, "now belong to this broker's bridges");
            return Ok(session);
        }
        if is_bridge {
            return Err(Refusal::invalid(
                "it is a bridge's, and no bridge here has that name; see `import-mosquitto.bridges`",
            ));
        }
        let lifetime = expiry::lifetime(client, self.kernel.now());
        let lifetime = lifetime.ok_or_else(|| Refusal::invalid("it has expired"))?;
        let (identity, changes) = self.logins.identity(id, login, self.kernel);
        let session = self.kernel.import_session(Rc::new(identity), lifetime)?;
        changes.into_iter().for_each(|what| self.summary.note(client.id, what));
        if lifetime == Lifetime::Unstated {
            let what = "had no expiry, and end after `sessions.expiry` unless their clients return";
            self.summary.note(client.id, what);
        }
        Ok(session)
    }

    fn exchange(
        &mut self,
        client: &'a [u8],
        message: Option<usize>,
        exchange: &Exchange,
        state: &mut QosState,
    ) {
        let (id, is_sent) = match exchange.stage {
            Stage::Received(id) => {
                state.received.push(id);
                return self.unrouted.push((message, client));
            }
            Stage::Released(id) => {
                state.released.push(id);
                return self.summary.count(Item::Released);
            }
            Stage::Sent(id) => (Some(id), true),
            Stage::Waiting(id) => (id, false),
        };
        let event = self.event(message);
        self.record(Item::Queued, self.topic(message), Some(client), &event);
        match (event.map(|event| queued(event, exchange)), id.filter(|_| is_sent)) {
            (Ok(queued), Some(id)) => state.sent.push((id, queued)),
            (Ok(queued), None) => state.waiting.push((id, queued)),
            // Until its PUBREL, the client would take any other event with this id for a repeat.
            (Err(_), Some(id)) if exchange.qos == QoS::ExactlyOnce => state.released.push(id),
            (Err(_), _) => {}
        }
    }

    fn retained(&mut self, message: Option<usize>) {
        let stored = self.event(message).and_then(|it| self.kernel.import_retained(&it.view()));
        self.record(Item::Retained, self.topic(message), None, &stored);
    }

    fn subscription(&mut self, &Subscription { client, filter, options }: &Subscription<'_>) {
        let added = match (self.sessions.get(client), text(filter)) {
            (Some(&session), Some(name)) => self.kernel.import_subscription(session, name, options),
            (Some(_), None) => Err(Refusal::invalid("its topic filter is not text")),
            (None, _) => Err(Refusal::invalid(SESSION_SKIPPED)),
        };
        self.record(Item::Subscription, filter, Some(client), &added);
    }

    /// This broker routes a QoS 2 event when it comes, and takes its PUBREL only to free the id.
    fn route(&mut self) {
        for (message, client) in std::mem::take(&mut self.unrouted) {
            let routed = self.event(message).and_then(|it| self.kernel.import_publish(&it.view()));
            self.record(Item::Received, self.topic(message), Some(client), &routed);
        }
    }

    fn event(&mut self, position: Option<usize>) -> Result<SharedEvent, Refusal> {
        let position = position.ok_or_else(|| Refusal::invalid("the file lacks the message"))?;
        if let Some(event) = &self.events[position] {
            return Ok(event.clone());
        }
        let event = self.convert(&self.database.messages[position])?;
        Ok(self.events[position].insert(event).clone())
    }

    fn convert(&mut self, message: &'a Message<'a>) -> Result<SharedEvent, Refusal> {
        let &Message { topic, payload, properties, qos, retain, expires, .. } = message;
        let topic = text(topic).ok_or_else(|| Refusal::invalid("its topic is not text"))?;
        if topic.starts_with("$SYS/") {
            return Err(Refusal::invalid("Mosquitto's `$SYS` topics are left out"));
        }
        if !topics::is_publishable(topic) {
            return Err(Refusal::invalid(topics::NOT_PUBLISHABLE));
        }
        self.kernel.check_imported_topic(topic)?;
        Block::checked(properties).skip().map_err(|violation| Refusal::invalid(violation.why))?;
        let now = self.kernel.now();
        let left = expires.map(|seconds| {
            expiry::time_left(seconds, now).ok_or_else(|| Refusal::invalid("it has expired"))
        });
        let expires = left.transpose()?.map(|left| now + left);
        let envelope = Envelope { qos, retain, expires, ..Envelope::default() };
        let (properties, publisher) =
            (Properties::from_checked(properties), self.publisher(message));
        Ok(Event::new(topic, properties, payload, &publisher, envelope).share())
    }

    /// What came in by a bridge is from our bridge, which must not send it back.
    fn publisher(&mut self, &Message { client, user, port, .. }: &'a Message<'a>) -> Rc<Identity> {
        let identity = self.publishers.entry((client, user, port)).or_insert_with(|| {
            let id = text(client).filter(|id| !logins::is_reserved(id)).unwrap_or_default();
            match self.bridged.get(client).copied().or_else(|| self.bridges.with_id(id)) {
                Some(bridge) => Rc::clone(bridge),
                None => Rc::new(self.logins.identity(id, Login::new(user, port), self.kernel).0),
            }
        });
        Rc::clone(identity)
    }

    fn topic(&self, message: Option<usize>) -> &'a [u8] {
        message.map_or(&[], |position| self.database.messages[position].topic)
    }

    fn record<T>(
        &mut self,
        item: Item,
        name: &[u8],
        whose: Option<&[u8]>,
        it: &Result<T, Refusal>,
    ) {
        match it {
            Ok(_) => self.summary.count(item),
            Err(why) => self.summary.skip(item, name, whose, why.message()),
        }
    }
}

fn item_of(exchange: &Exchange) -> Item {
    match exchange.stage {
        Stage::Waiting(_) | Stage::Sent(_) => Item::Queued,
        Stage::Released(_) => Item::Released,
        Stage::Received(_) => Item::Received,
    }
}

fn queued(
    event: SharedEvent,
    &Exchange { qos, retain, identifier, .. }: &Exchange,
) -> QueuedMessage {
    let options = (identifier != 0).then(|| {
        Rc::new(DeliveryOptions { identifiers: [identifier].into(), ..DeliveryOptions::default() })
    });
    QueuedMessage { event, qos, retain, options }
}
