//! `retained.list` and `retained.delete`, which read the store a page at a time.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::features::common::request::{
    Count, Items, connection_gone, event_json, to_json, to_raw,
};
use crate::plugin::{Context, Gates, Lifecycle, Reply, Ticket};
use crate::storage::{Page, Query, ReadId};
use crate::types::event::{Envelope, Event, Identity, Origin, Properties, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::topics;

const MOST_UNDER_WAY: usize = 16;
/// A reply ends once it has this many bytes.
const FULL_REPLY: usize = 1 << 20;

#[derive(Deserialize)]
pub(super) struct ListRequest {
    topic: Option<String>,
    containing: Option<String>,
    max: Option<Count<1000>>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct DeleteRequest {
    topic: String,
}

#[derive(Serialize)]
struct Listed<'a> {
    topic: &'a str,
    bytes: usize,
    qos: u8,
    publisher: &'a str,
    /// It is null if the caller's rights or scopes keep it from the event, or that is too large for a list.
    event: Option<Box<serde_json::value::RawValue>>,
}

#[derive(Serialize)]
struct List<'a> {
    retained: &'a Items,
    cursor: Option<&'a str>,
}

#[derive(Serialize)]
struct Deleted {
    deleted: usize,
}

#[derive(Default)]
pub(super) struct Searches(Vec<Search>);

struct Search {
    caller: SessionId,
    ticket: Ticket,
    filter: Box<str>,
    goal: Goal,
    read: ReadId,
    page: Option<Result<Page, Refusal>>,
}

enum Goal {
    List { part: String, most: usize, found: Items },
    Delete(usize),
}

impl Searches {
    pub fn list(&mut self, request: ListRequest, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        let ListRequest { topic, containing, max, cursor } = request;
        let filter = topic.unwrap_or("#".to_owned());
        topics::check_filter(&filter)
            .map_err(|why| Refusal::invalid(format!("in `topic`: {why}")))?;
        let (part, most) = (containing.unwrap_or_default(), max.map_or(100, |it| it.0));
        self.begin(
            filter,
            cursor.unwrap_or_default(),
            Goal::List { part, most, found: Items::default() },
            caller,
            cx,
        )
    }

    pub fn delete(
        &mut self,
        DeleteRequest { topic }: DeleteRequest,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        if !topics::is_name(&topic) {
            return Err(Refusal::invalid("`topic` must be one topic, without a wildcard"));
        }
        cx.log_act(caller, format_args!("deletes what is retained on {:?}", topics::shown(&topic)));
        self.begin(topic, String::new(), Goal::Delete(0), caller, cx)
    }

    fn begin(
        &mut self,
        filter: String,
        from: String,
        goal: Goal,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        if self.0.len() == MOST_UNDER_WAY {
            return Err(Refusal::limit("too many requests for retained messages are under way"));
        }
        let read = cx.read(Query::Retained { filter: filter.as_str().into(), from });
        self.0.push(Search {
            caller,
            ticket: cx.defer(),
            filter: filter.into(),
            goal,
            read,
            page: None,
        });
        Ok(String::new())
    }

    pub fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Read(id, page) => {
                if let Some(search) = self.0.iter_mut().find(|it| it.read == id) {
                    search.page = Some(page.clone().map_err(|error| (&error).into()));
                    cx.ask_for_gates();
                }
            }
            Lifecycle::Disconnected(caller, _) => {
                for search in self.0.extract_if(.., |it| it.caller == caller) {
                    cx.reply(search.ticket, Err(connection_gone()));
                }
            }
            _ => {}
        }
    }

    pub fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        for mut search in std::mem::take(&mut self.0) {
            match search
                .page
                .take()
                .and_then(|page| page.map(|it| search.take(it, gates, cx)).transpose())
            {
                Some(reply) => cx.reply(search.ticket, reply),
                None => self.0.push(search),
            }
        }
    }
}

impl Search {
    /// Gives the reply, unless it needs another page.
    fn take(&mut self, page: Page, gates: &mut dyn Gates, cx: &mut Context<'_>) -> Option<String> {
        let Page::Retained { events, next } = page else { return Some(self.goal.reply(None)) };
        let largest = if topics::has_wildcards(&self.filter) { 4 << 10 } else { FULL_REPLY };
        for (_, event) in events {
            match &mut self.goal {
                _ if event.envelope().has_expired(cx.now()) => {}
                Goal::Delete(count) => {
                    *count += 1;
                    cx.route(clearing(&event, cx.session(self.caller).identity()));
                }
                Goal::List { part, .. } if !event.topic().contains(&**part) => {}
                Goal::List { most, found, .. }
                    if found.len() == *most || found.size() >= FULL_REPLY =>
                {
                    return Some(self.goal.reply(Some(&event.retained_key())));
                }
                Goal::List { found, .. } => {
                    let (view, bytes) = (event.view(), event.view().payload().len());
                    let shown = (bytes <= largest)
                        .then(|| gates.present(&event, None, self.caller, cx))
                        .flatten();
                    found.push(to_raw(&Listed {
                        topic: event.topic(),
                        bytes,
                        qos: event.envelope().qos as u8,
                        publisher: topics::shown(view.publisher().client()),
                        event: shown.map(|it| event_json(&it.view())),
                    }));
                }
            }
        }
        let Some(from) = next else { return Some(self.goal.reply(None)) };
        self.read = cx.read(Query::Retained { filter: self.filter.clone(), from });
        None
    }
}

impl Goal {
    fn reply(&self, cursor: Option<&str>) -> String {
        match self {
            Self::List { found, .. } => to_json(&List { retained: found, cursor }),
            Self::Delete(count) => to_json(&Deleted { deleted: *count }),
        }
    }
}

/// The empty event that clears `retained`, in the scopes where that was published.
fn clearing(retained: &SharedEvent, by: &Identity) -> SharedEvent {
    let origin_scopes = retained.view().publisher().origin_scopes.clone();
    let by = Rc::new(Identity { origin_scopes, ..Identity::new(by.client(), by.user()) });
    let envelope =
        Envelope { retain: true, origin: Origin::Broker, expires: None, ..*retained.envelope() };
    Event::new(retained.topic(), Properties::default(), &[], &by, envelope).share()
}
