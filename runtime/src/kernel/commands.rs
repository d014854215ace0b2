//! Commands: a name, a JSON request, and a JSON reply to the asking connection alone.

use std::borrow::Cow;
use std::mem;

use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::context::answers::{Pending, Request, Traffic};
use crate::plugin::context::requests::{Exchange, Retry};
use crate::plugin::{Commands, Lifecycle, Metric, Outcome, Permission, QosHandler, Reply, Tag};
use crate::types::event::{Event, PropertiesBuf, Property, QoS};
use crate::types::ids::{ConnectionId, SessionId};
use crate::types::json_text::{self, Object, without_bom};
use crate::types::keys::SubscriptionRequest;
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Kind;

/// An event on a topic that begins with this is a command.
pub(super) const PREFIX: &str = "$cmd/";

/// In a cluster, a command is served again once the mailbox that it names has been looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    First,
    Second,
}

impl<P: Product> Kernel<P> {
    pub(super) fn run_command(&mut self, on: ConnectionId, event: &Event<'_>) {
        let Some(caller) = self.session_of(on) else { return };
        self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Replies));
        let request = self.serve_command(on, caller, event, Attempt::First);
        self.finish(on, Tag::default(), Ok(request));
    }

    pub(super) fn serve_command(
        &mut self,
        on: ConnectionId,
        caller: SessionId,
        event: &Event<'_>,
        attempt: Attempt,
    ) -> Request {
        let name = &event.topic()[PREFIX.len()..];
        let mut exchange = Exchange {
            topic: ["$reply/", name].concat(),
            properties: PropertiesBuf::default(),
            id: None,
            body: String::new(),
            takes_receipt: event.envelope().qos.min(P::QosHandler::MAX_QOS) > QoS::AtMostOnce
                && !self.cx.session(caller).is_per_request(),
            receipt: None,
        };
        for property in event.properties() {
            match property {
                Property::ResponseTopic(topic) => topic.clone_into(&mut exchange.topic),
                Property::CorrelationData(_) => _ = exchange.properties.push(property),
                _ => {}
            }
        }
        let request = read_request(event.payload()).and_then(|request| {
            exchange.id = request.get("id").map(str::to_owned);
            if attempt == Attempt::First {
                self.rate_limit(on, event.size())?;
            }
            self.authorize_command(name, caller).map(|()| request)
        });
        #[cfg(feature = "_mailboxes")]
        if let (Ok(request), Attempt::First) = (&request, attempt)
            && self.fetches_mailbox(crate::plugin::MailboxUse::Command(name, request))
        {
            return Request::Retry(Box::new(Retry::Command(event.share())));
        }
        self.cx.counters.add(Metric::Commands, 1);
        self.cx.spend_unknown();
        match request.and_then(|request| self.call(name, &request, caller)) {
            Ok(body) => exchange.body = body,
            Err(refusal) => {
                self.cx.log_refusal(caller, "run", name, &refusal);
                self.cx.answers.fail(refusal);
            }
        }
        Request::Command(Box::new(exchange))
    }

    fn authorize_command(&mut self, name: &str, caller: SessionId) -> Result<(), Refusal> {
        let caller = self.cx.session(caller).identity();
        self.cx.authorize_command(caller, name)?;
        match self.product.commands().permission(name, caller) {
            Permission::Open => Ok(()),
            Permission::NeedsGrant(own_way) => self.cx.check_grant(caller, name, own_way),
        }
    }

    fn call(&mut self, name: &str, request: &Object<'_>, caller: SessionId) -> Reply {
        self.notify(&Lifecycle::Command(caller, name, request));
        let reply = self.product.commands().call(name, request, caller, &mut self.cx);
        reply.unwrap_or_else(|| match name {
            "describe" => Ok(self.cx.registry().describe()),
            "subscription.check" => self.check_subscription(request, caller),
            _ => Err(self.cx.registry().unknown(Kind::Command, name)),
        })
    }

    fn check_subscription(&mut self, request: &Object<'_>, caller: SessionId) -> Reply {
        let mut topic = None;
        let mut keys: Vec<(&str, Cow<'_, str>)> = Vec::new();
        for (name, value) in request.members().filter(|&(k, v)| k != "id" && v != "null") {
            let text = json_text::read_string(value)
                .ok_or_else(|| Refusal::invalid(format!("`{name:.100}` must be a string")))?;
            match name {
                "topic" => topic = Some(text),
                _ => keys.push((name, text)),
            }
        }
        let topic = topic.ok_or_else(|| Refusal::invalid("the request needs a `topic`"))?;
        let keys: Vec<_> = keys.iter().map(|(name, value)| (*name, &**value)).collect();
        let requested = SubscriptionRequest::parse(&topic, &keys)?;
        let plan = self.plan(&requested, caller)?;
        self.group_for(caller, &requested, &plan, None)?;
        Ok(plan.to_json())
    }

    /// Sends a reply at QoS 1, or keeps it first in its lane until the client's window has room.
    pub(super) fn reply_at_least_once(&mut self, on: ConnectionId, mut pending: Pending) {
        let Some(caller) = self.session_of(on) else { return };
        let Request::Command(exchange) = mem::replace(&mut pending.request, Request::Refused)
        else {
            return;
        };
        self.cx.answers.reopen(&pending);
        match exchange
            .receipt
            .and_then(|it| self.product.qos_handler().begin_reply(caller, it, &mut self.cx))
        {
            Some(id) => {
                self.cx.answers.leave();
                self.answer(on, pending.tag, Ok(Outcome::RepliedWithId(exchange.reply(None), id)));
            }
            None => self.cx.answers.put_back(on, pending, Ok(Request::Command(exchange))),
        }
    }
}

/// An empty payload is a request without members.
fn read_request(payload: &[u8]) -> Result<Object<'_>, Refusal> {
    const MAX_SIZE: usize = 1 << 20;
    if payload.len() > MAX_SIZE {
        return Err(Refusal::new(Cause::Limit, "a command's request has at most 1 MiB"));
    }
    let text = str::from_utf8(payload).map_err(|error| error.valid_up_to());
    let parsed = text.and_then(|text| match without_bom(text).trim_ascii_end() {
        "" => Ok(Object::default()),
        text => Object::parse(text),
    });
    parsed.map_err(|at| Refusal::invalid(format!("the request is no JSON object: see byte {at}")))
}
