//! `demand.check`: a publisher asks whether anyone wants an event, before it goes to the trouble.

use std::rc::Rc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::features::common::request::{NamedProperties, present, read, to_json};
use crate::plugin::{
    Commands, Context, Gates, Lifecycle, Reply, Resume, Resuming, Service, Ticket,
    features_by_default,
};
use crate::query::index::TopicIndex;
use crate::types::event::{Envelope, Event, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::topics;

/// What a topic filter takes in the index, beside its text.
const ENTRY: u64 = 160;
/// What each level of a filter with wildcards takes.
const LEVEL: u64 = 128;

/// Answers the command.
pub type Demand = Resuming<Questions>;

/// The open questions, and the subscriptions that answer them.
#[derive(Default)]
pub struct Questions {
    /// The subscriptions under each topic filter, and whose they are. A core cannot list those that
    /// have a `where` without an event to try them on.
    filters: TopicIndex<HashMap<SubscriptionId, SessionId>>,
    /// About what that takes.
    memory: u64,
    open: Vec<Question>,
}

features_by_default!(Questions);

#[derive(Deserialize)]
struct Check<'a> {
    topic: String,
    #[serde(borrow, default, deserialize_with = "present")]
    data: Option<&'a RawValue>,
    properties: Option<NamedProperties>,
}

#[derive(Serialize)]
struct Answer {
    wanted: bool,
}

struct Question {
    ticket: Ticket,
    event: SharedEvent,
    /// Whether it is about any event on the topic.
    is_general: bool,
}

fn memory_of(filter: &str) -> u64 {
    let levels = if topics::has_wildcards(filter) { topics::levels(filter).count() } else { 0 };
    ENTRY + filter.len() as u64 + LEVEL * levels as u64
}

impl Service for Questions {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Subscribed(session, id) => {
                let filter = cx.subscription(id).topic();
                let all = self.filters.entry(filter);
                if all.is_empty() {
                    self.memory += memory_of(filter);
                }
                all.insert(id, session);
            }
            Lifecycle::Unsubscribed(_, id) => {
                let filter = cx.subscription(id).topic();
                let all = self.filters.entry(filter);
                let was_there = all.remove(&id).is_some();
                if all.is_empty() {
                    self.filters.remove(filter);
                    self.memory -= if was_there { memory_of(filter) } else { 0 };
                }
            }
            Lifecycle::CountMemory => cx.count_state(self.memory),
            _ => {}
        }
    }
}

impl Questions {
    fn ask(&mut self, request: Check<'_>, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        let Check { topic, data, properties } = request;
        if !topics::is_name(&topic) {
            return Err(Refusal::invalid(
                "`topic` is that of an event: not empty, and without wildcards",
            ));
        }
        let is_general = data.is_none() && properties.is_none();
        let NamedProperties(properties) = properties.unwrap_or_default();
        let publisher = Rc::clone(cx.session(caller).identity());
        let payload = data.map_or("", RawValue::get).as_bytes();
        let event = Event::new(&topic, properties.view(), payload, &publisher, Envelope::default());
        self.open.push(Question { ticket: cx.defer(), event: event.share(), is_general });
        cx.ask_for_gates();
        Ok(String::new())
    }

    fn is_of_interest(&self, topic: &str, gates: &mut dyn Gates, cx: &Context<'_>) -> bool {
        let mut is_wanted = gates.triggers().iter().any(|filter| topics::matches(filter, topic));
        self.filters.visit(topic, |all| {
            is_wanted = is_wanted || all.values().any(|it| cx.may_read(*it, topic))
        });
        is_wanted
    }
}

impl Commands for Questions {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == "demand.check").then(|| self.ask(read(name, request)?, caller, cx))
    }
}

impl Resume for Questions {
    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        for Question { ticket, event, is_general } in std::mem::take(&mut self.open) {
            let event = event.view();
            // Only who may publish there learns anything of its subscribers.
            let reply = cx.authorize_publish(event.publisher(), event.topic()).map(|()| {
                let is_wanted = match is_general {
                    true => self.is_of_interest(event.topic(), gates, cx),
                    false => gates.is_wanted(&event, cx),
                };
                to_json(&Answer { wanted: is_wanted })
            });
            cx.reply(ticket, reply);
        }
    }
}
