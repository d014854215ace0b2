//! `demand.check`: a publisher asks whether anyone wants an event, before it goes to the trouble.

use std::rc::Rc;

use foldhash::HashMap;

use crate::features::common::request::Members;
use crate::plugin::{Context, Gates, Lifecycle, Reply, Ticket};
use crate::query::index::TopicIndex;
use crate::types::event::{Envelope, Event, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::topics;

/// Answers the command.
#[derive(Default)]
pub struct Demand {
    /// The subscriptions under each topic filter, and whose they are. A core cannot list those that
    /// have a `where` without an event to try them on.
    filters: TopicIndex<HashMap<SubscriptionId, SessionId>>,
    questions: Vec<Question>,
}

struct Question {
    ticket: Ticket,
    event: SharedEvent,
    /// Whether it is about any event on the topic.
    is_general: bool,
}

impl Service for Demand {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Subscribed(session, id) => {
                self.filters.entry(cx.subscription(id).topic()).insert(id, session);
            }
            Lifecycle::Unsubscribed(_, id) => {
                let filter = cx.subscription(id).topic();
                self.filters.entry(filter).remove(&id);
                if self.filters.entry(filter).is_empty() {
                    self.filters.remove(filter);
                }
            }
            _ => {}
        }
    }
}

impl Demand {
    fn ask(&mut self, request: Members<'_>, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        let (topic, data) = (request.required_text("topic")?, request.raw("data"));
        if !topics::is_name(&topic) {
            return Err(Refusal::invalid(
                "`topic` is that of an event: not empty, and without wildcards",
            ));
        }
        let (properties, publisher) =
            (request.properties()?, Rc::clone(cx.session(caller).identity()));
        let payload = data.unwrap_or_default().as_bytes();
        let event = Event::new(&topic, properties.view(), payload, &publisher, Envelope::default());
        let is_general = data.is_none() && request.get("properties").is_none();
        self.questions.push(Question { ticket: cx.defer(), event: event.share(), is_general });
        cx.ask_for_gates();
        Ok(String::new())
    }

    fn is_of_interest(&self, topic: &str, gates: &dyn Gates, cx: &Context<'_>) -> bool {
        let mut is_wanted = gates.triggers().iter().any(|filter| topics::matches(filter, topic));
        self.filters
            .visit(topic, |all| is_wanted |= all.values().any(|it| cx.may_read(*it, topic)));
        is_wanted
    }
}

impl Commands for Demand {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let members = (name == "demand.check")
            .then(|| Members::of(name, &["topic", "data", "properties"], request))?;
        Some(members.and_then(|members| self.ask(members, caller, cx)))
    }

    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        for Question { ticket, event, is_general } in std::mem::take(&mut self.questions) {
            let event = event.view();
            // Only who may publish there learns anything of its subscribers.
            let reply = gates.authorize_publish(event.publisher(), event.topic()).map(|()| {
                let is_wanted = match is_general {
                    true => self.is_of_interest(event.topic(), gates, cx),
                    false => gates.is_wanted(&event, cx),
                };
                format!(r#"{{"wanted":{is_wanted}}}"#)
            });
            cx.reply(ticket, reply);
        }
    }
}
