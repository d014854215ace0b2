//! Commands: a name, a JSON request, and a JSON reply to the asking connection alone.

use std::borrow::Cow;
use std::mem;
use std::rc::Rc;

use super::answers::{Pending, Request, Traffic};
use super::context::Action;
use super::moving::Retry;
use super::requested::SubscriptionRequest;
use super::{ConnectionId, Context, Kernel, Kind, Metric, Product, SessionId, Ticket};
use crate::plugin::{Command, Outcome, QosHandler, Receipt, Reply, ReplyId, Service, Tag};
use crate::types::event::{Envelope, Event, Origin, PropertiesBuf, Property, QoS, SharedEvent};
use crate::types::json_text::{self, Object};
use crate::types::refusal::{Cause, Refusal};

/// An event on a topic that begins with this is a command.
pub(super) const PREFIX: &str = "$cmd/";
/// The commands that every product has.
pub(super) const NAMES: &[&str] = &["describe", "subscription.check"];

/// A command under way: where its reply goes, and what it will say.
pub(super) struct Exchange {
    topic: String,
    properties: PropertiesBuf,
    /// The JSON text of the request's `id`.
    id: Option<String>,
    pub body: String,
    /// Whether the request came at QoS 1 or 2, so that its reply may go at QoS 1.
    takes_receipt: bool,
    /// Set if it is to.
    pub receipt: Option<ReplyId>,
}

impl Context {
    /// Whether the command that `ticket` holds may be answered at QoS 1.
    pub fn takes_receipt(&mut self, ticket: &Ticket) -> bool {
        self.exchange(ticket).is_some_and(|exchange| exchange.takes_receipt)
    }

    /// Has it answered so. Unless its connection ends first, a
    /// [`ReplySettled`](crate::plugin::Notice::ReplySettled) follows.
    pub fn await_receipt(&mut self, ticket: &Ticket, reply: ReplyId) {
        self.exchange(ticket).into_iter().for_each(|exchange| exchange.receipt = Some(reply));
    }

    /// Tells the plug-ins that a session's client has acknowledged a reply, or refused it.
    pub fn settle_reply(&mut self, by: SessionId, reply: ReplyId, receipt: Receipt) {
        self.act(Action::SettleReply(by, reply, receipt));
    }

    pub(super) fn exchange(&mut self, ticket: &Ticket) -> Option<&mut Exchange> {
        match &mut self.answers.waiting(ticket)?.request {
            Request::Command(exchange) => Some(exchange),
            _ => None,
        }
    }
}

impl<P: Product> Kernel<P> {
    pub(super) fn run_command(&mut self, on: ConnectionId, event: &Event<'_>) {
        let Some(caller) = self.session_of(on) else { return };
        self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Replies));
        let request = match self.unless_elsewhere(|it| it.try_command(on, caller, event)) {
            Some((exchange, reply)) => self.with_reply(caller, event, exchange, reply),
            None => Request::Retry(Box::new(Retry::Command(event.share()))),
        };
        self.finish(on, Tag::default(), Ok(request));
    }

    pub(super) fn try_command(
        &mut self,
        on: ConnectionId,
        caller: SessionId,
        event: &Event<'_>,
    ) -> (Exchange, Reply) {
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
        let reply = read_request(event.payload()).and_then(|request| {
            exchange.id = request.get("id").map(str::to_owned);
            self.rate_limit(on, event.size())?;
            self.check_command(name, caller)?;
            self.call(name, &request, caller)
        });
        (exchange, reply)
    }

    pub(super) fn with_reply(
        &mut self,
        caller: SessionId,
        event: &Event<'_>,
        mut exchange: Exchange,
        reply: Reply,
    ) -> Request {
        self.cx.counters.add(Metric::Commands, 1);
        match reply {
            Ok(body) => exchange.body = body,
            Err(refusal) => {
                self.cx.log_refusal(caller, "run", &event.topic()[PREFIX.len()..], &refusal);
                self.cx.answers.fail(refusal);
            }
        }
        Request::Command(Box::new(exchange))
    }

    fn check_command(&self, name: &str, caller: SessionId) -> Result<(), Refusal> {
        let caller = self.cx.session(caller).identity();
        self.services.check_command(caller, name)?;
        if self.commands.administers(name) && !self.services.grants(caller, name) {
            let mut why = format!("`{name}` administers the broker, and needs a right of its own");
            let ways = self.services.ways_to_grant(name);
            if !ways.is_empty() {
                why += &format!(": {}", ways.join(", or "));
            }
            return Err(Refusal::not_authorized(why));
        }
        Ok(())
    }

    fn call(&mut self, name: &str, request: &Object<'_>, caller: SessionId) -> Reply {
        match name {
            "describe" => Ok(self.cx.registry().describe()),
            "subscription.check" => self.check_subscription(request, caller),
            _ => self
                .commands
                .call(name, request, caller, &mut self.cx)
                .unwrap_or_else(|| Err(self.cx.registry().unknown(Kind::Command, name))),
        }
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
        match exchange.receipt.and_then(|it| self.qos_handler.begin_reply(caller, it, &mut self.cx))
        {
            Some(id) => {
                self.cx.answers.leave();
                self.answer(on, pending.tag, Ok(Outcome::RepliedWithId(exchange.reply(None), id)));
            }
            None => self.cx.answers.put_back(on, pending, Ok(Request::Command(exchange))),
        }
    }
}

impl Exchange {
    pub fn reply(self, failure: Option<Refusal>) -> SharedEvent {
        let Self { topic, mut properties, id, body, .. } = self;
        let mut body = failure.map_or(body, |refusal| error_reply(&refusal));
        if let Some(id) = id
            && let Some(members) = body.trim_ascii_start().strip_prefix('{')
        {
            let comma = if members.trim_ascii() == "}" { "" } else { "," };
            body = [r#"{"id":"#, &id, comma, members].concat();
        }
        properties.push(Property::ContentType("application/json"));
        let envelope = Envelope { origin: Origin::Broker, ..Envelope::default() };
        let broker = Rc::default();
        let event = Event::new(&topic, properties.view(), body.as_bytes(), &broker, envelope);
        event.share()
    }
}

/// An empty payload is a request without members.
fn read_request(payload: &[u8]) -> Result<Object<'_>, Refusal> {
    const MAX_SIZE: usize = 1 << 20;
    if payload.len() > MAX_SIZE {
        return Err(Refusal::new(Cause::Limit, "a command's request has at most 1 MiB"));
    }
    let text = str::from_utf8(payload).map_err(|error| error.valid_up_to());
    let parsed = text.and_then(|text| match text.trim_start_matches('\u{feff}').trim_ascii_end() {
        "" => Ok(Object::default()),
        text => Object::parse(text),
    });
    parsed.map_err(|at| Refusal::invalid(format!("the request is no JSON object: see byte {at}")))
}

fn error_reply(refusal: &Refusal) -> String {
    let mut body = [r#"{"error":{"code":""#, refusal.cause().code(), r#"","message":"#].concat();
    json_text::write_string(&mut body, refusal.message());
    body + "}}"
}
