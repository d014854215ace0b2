//! Tells from clients' requests what they use.

use super::stored::Stored;
use super::{COMMAND, Record, Use};
use crate::features::common::content_type::says_cbor;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, Service, Subscription};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::event::{Event, Identity, Origin, Property, QoS};
use crate::types::ids::SessionId;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;
use crate::types::registry::{Capability, Kind, Registry};
use crate::types::topics;

/// What an event can show.
const SIGNS: [(Use, &str); 7] = [
    (Use::Transport, "http"),
    (Use::Capability, Capability::Acknowledgements.name()),
    (Use::Capability, Capability::RetainedMessages.name()),
    (Use::Event, "json"),
    (Use::Event, "cbor"),
    (Use::Event, "cloudevents"),
    (Use::Event, "sources"),
];

/// Keeps the record.
pub struct Usage {
    record: Record,
    registry: &'static Registry,
    /// Whether the request that is being served has come over HTTP.
    is_http: bool,
    /// Which of [`SIGNS`] are recorded, so that the message path need not look.
    seen: [bool; SIGNS.len()],
    stored: Stored,
}

impl Usage {
    /// `configured` has the features that act without being asked, and whether each does here.
    pub fn new(
        registry: &'static Registry,
        configured: &[(&'static str, bool)],
        services: &Services,
    ) -> Self {
        let record = Record::of(services);
        for (feature, _) in configured.iter().filter(|(_, is_so)| *is_so) {
            record.note(Use::Configured, feature);
        }
        Self {
            record,
            registry,
            is_http: false,
            seen: [false; SIGNS.len()],
            stored: Stored::default(),
        }
    }

    fn note_capability(&self, capability: Capability, is_used: bool) {
        if is_used {
            self.record.note(Use::Capability, capability.name());
        }
    }

    fn note_names(&self, how: Use, kind: Kind, is_used: impl Fn(&str) -> bool) {
        self.registry.names(kind).filter(|it| is_used(it)).for_each(|it| self.record.note(how, it));
    }

    fn note_subscription(&self, subscription: &Subscription, cx: &Context<'_>) {
        let topic = subscription.topic();
        let is_http = subscription.session().is_some_and(|it| cx.session(it).is_per_request());
        self.note_capability(Capability::Wildcards, !topics::is_name(topic));
        // Reading the record must not change it.
        if topic.starts_with("$reply/") {
            return;
        }
        if is_http {
            self.record.note(Use::Transport, "http");
        }
        if topic.starts_with("$SYS/") {
            self.record.note(Use::Event, "metrics");
        }
        let wants_acknowledgements = !is_http && subscription.options().qos != QoS::default();
        self.note_capability(Capability::Acknowledgements, wants_acknowledgements);
        self.note_capability(Capability::SharedSubscriptions, subscription.lead().is_some());
        self.note_keys(subscription.keys());
        let group = subscription.lead().map(|lead| cx.subscription(lead));
        if group.unwrap_or(subscription).has_operator() {
            let expression = subscription.keys().expression().unwrap_or_default();
            self.note_names(Use::Operator, Kind::Operator, |name| has_word(expression, name));
        }
    }

    fn note_keys(&self, keys: &Keys) {
        let mut notify = keys.notify().unwrap_or(Keys::DEFAULT_NOTIFY);
        if let Some(expression) = keys.expression() {
            let dialect = keys.dialect().unwrap_or(self.registry.default_dialect());
            self.note_names(Use::Language, Kind::Language, |it| it.eq_ignore_ascii_case(dialect));
            // That language alone can name a policy.
            if dialect.eq_ignore_ascii_case("xml") {
                self.note_names(Use::Policy, Kind::Policy, |name| has_word(expression, name));
            }
        }
        notify = notify.split('(').next().unwrap_or_default().trim_ascii();
        self.note_names(Use::Policy, Kind::Policy, |name| name == notify);
    }
}

/// A field of that name counts too, which errs on the side of keeping a feature.
fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it.eq_ignore_ascii_case(word))
}

fn is_cloud_event(event: &Event<'_>) -> bool {
    event.properties().any(|property| match property {
        Property::Named(name, _) => name == "specversion",
        Property::ContentType(it) => it.starts_with("application/cloudevents"),
        _ => false,
    })
}

impl Service for Usage {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Subscribed(_, id) => self.note_subscription(cx.subscription(id), cx),
            Lifecycle::Restored(session) => {
                if cx.session(session).is_mailbox() {
                    self.record.note(Use::Stored, "pull");
                } else {
                    self.record.note(Use::Capability, Capability::PersistentSessions.name());
                }
                cx.subscriptions_of(session).for_each(|it| self.note_subscription(it, cx));
            }
            Lifecycle::Started => self.stored.begin(&self.record, cx),
            Lifecycle::Read(id, page) => self.stored.take_page(id, page, &self.record, cx),
            _ => {}
        }
    }
}

impl Service for Usage {
    fn attached(&mut self, _: SessionId, connect_request: &ConnectRequest, _: &mut Context<'_>) {
        if connect_request.peer.is_none()
            && !matches!(connect_request.credentials, Credentials::Own)
        {
            self.record.note(Use::Transport, "embedded");
        }
        self.note_capability(
            Capability::PersistentSessions,
            connect_request.lifetime != Lifetime::Connection,
        );
    }

    #[inline]
    fn rate_limit(
        &mut self,
        session: SessionId,
        _: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.is_http = cx.session(session).is_per_request();
        Ok(())
    }

    fn check_command(&self, _: &Identity, name: &str) -> Result<(), Refusal> {
        // Reading the record must not change it.
        if name != COMMAND {
            self.note_names(Use::Command, Kind::Command, |it| it == name);
            if self.is_http {
                self.record.note(Use::Transport, "http");
            }
        }
        Ok(())
    }

    #[inline]
    fn relayed(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.is_http = false;
        self.published(event, cx);
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, _: &mut Context<'_>) {
        let envelope = event.envelope();
        if envelope.origin != Origin::Client {
            return;
        }
        // No text begins as a CBOR array, map or self-description does.
        let is_cbor = matches!(event.payload(), [0x80..=0xbf, ..] | [0xd9, 0xd9, 0xf7, ..]);
        let shown = [
            self.is_http,
            // Over HTTP, an event has whatever QoS the product has.
            !self.is_http && envelope.qos != QoS::default(),
            envelope.retain,
            !is_cbor,
            is_cbor || says_cbor(event),
            is_cloud_event(event),
            event.topic().starts_with("sources/"),
        ];
        for ((seen, is_shown), (how, name)) in self.seen.iter_mut().zip(shown).zip(SIGNS) {
            if is_shown && !std::mem::replace(seen, true) {
                self.record.note(how, name);
            }
        }
    }
}
