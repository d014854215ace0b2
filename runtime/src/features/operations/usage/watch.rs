//! Tells from clients' requests what they use.

use super::{COMMAND, Usage, Use};
use crate::features::common::content_type::says_cbor;
use crate::plugin::{Context, Lifecycle, Limiter, Service, Subscription};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::event::{Event, Origin, Property, QoS};
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, read_string};
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;
use crate::types::registry::{Capability, Kind};
use crate::types::topics;

/// The uses that a published event can show, in the order in which `published` tests for them.
pub(super) const SIGNS: [(Use, &str); 7] = [
    (Use::Transport, "http"),
    (Use::Capability, Capability::Acknowledgements.name()),
    (Use::Capability, Capability::RetainedMessages.name()),
    (Use::Event, "json"),
    (Use::Event, "cbor"),
    (Use::Event, "cloudevents"),
    (Use::Event, "sources"),
];

impl Usage {
    fn note_client(&self, request: &ConnectRequest) {
        let transport = match request.credentials {
            Credentials::Own => None,
            // An HTTP request may be for nothing but the record, so it counts by what it does.
            _ if request.is_per_request => None,
            _ if request.peer.is_none() => Some("embedded"),
            _ => self.registry.features.iter().copied().find(|it| *it == request.listener),
        };
        transport.into_iter().for_each(|it| self.record.note(Use::Transport, it));
        let wants_session = request.lifetime != Lifetime::Connection;
        self.note_capability(Capability::PersistentSessions, wants_session);
    }

    fn note_command(&self, name: &str, request: &Object<'_>, is_http: bool) {
        self.note_names(Use::Command, Kind::Command, |it| it == name);
        if is_http {
            self.record.note(Use::Transport, "http");
        }
        if request.get("where").and_then(read_string).is_some() {
            let named = request.get("dialect").and_then(read_string);
            let dialect = named.as_deref().unwrap_or(self.registry.default_dialect());
            self.note_names(Use::Language, Kind::Language, |it| it.eq_ignore_ascii_case(dialect));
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
        #[cfg(feature = "presence")]
        if topic.starts_with(topics::PRESENCE)
            || topics::matches(topic, &[topics::PRESENCE, "client"].concat())
        {
            self.record.note(Use::Event, "presence");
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
        if let Some(expression) = keys.expression() {
            let dialect = keys.dialect().unwrap_or(self.registry.default_dialect());
            self.note_names(Use::Language, Kind::Language, |it| it.eq_ignore_ascii_case(dialect));
            // That language alone can name a policy.
            if dialect.eq_ignore_ascii_case("xml") {
                self.note_names(Use::Policy, Kind::Policy, |name| has_word(expression, name));
            }
        }
        let notify = keys.notify().unwrap_or(Keys::DEFAULT_NOTIFY);
        let policy = notify.split('(').next().unwrap_or_default().trim_ascii();
        self.note_names(Use::Policy, Kind::Policy, |name| name == policy);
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
            Lifecycle::SessionAssigned(_, request) => self.note_client(request),
            // Reading the record must not change it.
            Lifecycle::Command(caller, name, request) if name != COMMAND => {
                self.note_command(name, request, cx.session(caller).is_per_request());
            }
            Lifecycle::Started => {
                self.started = cx.now();
                cx.configured.iter().for_each(|it| self.record.note(Use::Configured, it));
                self.stored.begin(&self.record, cx);
            }
            Lifecycle::Read(id, page) => self.stored.take_page(id, page, &self.record, cx),
            _ => {}
        }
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

/// It limits nothing. This is the one call that tells whose request is being served.
impl Limiter for Usage {
    #[inline]
    fn limit_request(
        &mut self,
        session: SessionId,
        _: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.is_http = cx.session(session).is_per_request();
        Ok(())
    }
}
