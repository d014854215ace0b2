//! `console.clients`.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::features::common::listings::must_stop;
use crate::features::common::request::{Count, Items, Serial, to_json, to_raw};
use crate::plugin::{Context, Session};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::topics::shown;

const MAX_CLIENTS: usize = 1000;
/// The subscriptions shown of each client in a list. The reply counts the rest.
const SHOWN_IN_LIST: usize = 5;
/// The same, for a client that is asked for by its id.
const SHOWN_ALONE: usize = 500;

#[derive(Deserialize)]
pub(super) struct Request {
    containing: Option<String>,
    client: Option<String>,
    max: Option<Count<MAX_CLIENTS>>,
    cursor: Option<Serial>,
}

#[derive(Serialize)]
struct Clients<'a> {
    clients: &'a Items,
    more: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<Serial>,
}

#[derive(Serialize)]
struct Client<'a> {
    client: &'a str,
    user: Option<&'a str>,
    connected: bool,
    #[serde(rename = "lasting")]
    persistent: bool,
    subscriptions: Vec<Subscription<'a>>,
    unlisted: usize,
    #[serde(flatten)]
    details: Option<Details<'a>>,
}

/// Without `notify`, since the name of a mailbox may be all that guards it.
#[derive(Serialize)]
struct Subscription<'a> {
    topic: &'a str,
    r#where: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    qos: Option<u8>,
}

/// What a product with `admin` adds.
#[derive(Serialize)]
struct Details<'a> {
    address: Option<IpAddr>,
    listener: Option<&'a str>,
    protocol: &'static str,
    connected_at: Option<u64>,
    scopes: Vec<String>,
    received: [u64; 2],
    sent: [u64; 2],
    queued: u64,
    missed: u64,
}

/// A `console.clients`, and how far it has come.
pub(super) struct Search {
    part: String,
    only: Option<String>,
    most: usize,
    /// The index of the first session that it has not looked at.
    next: usize,
    found: Items,
    /// Whether it must first wait one turn, in which the queues are measured.
    waits: bool,
}

impl Search {
    pub fn new(request: Request, caller: SessionId, cx: &mut Context<'_>) -> Result<Self, Refusal> {
        if !cx.may_see_clients(caller) {
            return Err(Refusal::not_authorized(
                "the list of clients needs the right to read `$SYS/#`, from an ACL file, or a name in \
                 `admin.users`",
            ));
        }
        let Request { containing, client, max, cursor } = request;
        let waits = cx.has_admin();
        if waits {
            cx.ask_to_measure();
        }
        Ok(Self {
            part: containing.unwrap_or_default(),
            only: client,
            most: max.map_or(100, |Count(most)| most),
            next: cursor.map_or(0, |it| usize::try_from(it.0).unwrap_or(usize::MAX)),
            found: Items::default(),
            waits,
        })
    }

    /// Gives the reply, unless it runs out of time.
    pub fn go_on(&mut self, _caller: SessionId, cx: &Context<'_>) -> Option<String> {
        if std::mem::take(&mut self.waits) {
            return None;
        } else if let Some(client) = &self.only {
            let found = cx.find_session(client).map(|id| describe(id, SHOWN_ALONE, cx));
            found.iter().for_each(|it| self.found.push(to_raw(it)));
            return Some(self.reply(None));
        }
        for (seen, (id, session)) in cx.sessions_from(self.next).enumerate() {
            if must_stop(seen, cx) {
                self.next = id.index();
                return None;
            }
            let is_one_request =
                session.is_per_request() && cx.subscriptions_of(id).next().is_none();
            let mut names = [session.name()].into_iter().chain(session.identity().user());
            if session.is_mailbox() || is_one_request || !names.any(|it| it.contains(&*self.part)) {
                continue;
            } else if self.found.len() == self.most {
                return Some(self.reply(Some(Serial(id.index() as u64))));
            }
            self.found.push(to_raw(&describe(id, SHOWN_IN_LIST, cx)));
        }
        Some(self.reply(None))
    }

    fn reply(&self, cursor: Option<Serial>) -> String {
        to_json(&Clients { clients: &self.found, more: cursor.is_some(), cursor })
    }
}

fn describe<'a>(id: SessionId, most: usize, cx: &'a Context<'_>) -> Client<'a> {
    let (session, mut all) = (cx.session(id), cx.subscriptions_of(id));
    let listed = all.by_ref().take(most).map(|it| Subscription {
        topic: shown(it.topic()),
        r#where: it.keys().expression().map(shown),
        qos: cx.has_admin().then_some(it.options().qos as u8),
    });
    Client {
        client: shown(session.name()),
        user: session.identity().user().map(shown),
        connected: session.is_taken(),
        persistent: session.kept().is_some(),
        subscriptions: listed.collect(),
        unlisted: all.size_hint().0,
        details: details(session, cx).filter(|_| cx.has_admin()),
    }
}

#[cfg(feature = "admin")]
fn details<'a>(session: &'a Session, cx: &Context<'_>) -> Option<Details<'a>> {
    let (who, activity) = (session.identity(), &session.activity);
    Some(Details {
        address: who.address(),
        listener: who.listener().or(Some(activity.transport)).filter(|it| !it.is_empty()),
        protocol: match (activity.transport, session.takes_properties()) {
            ("mqtt" | "websocket", true) => "MQTT 5",
            ("mqtt" | "websocket", false) => "MQTT 3",
            ("http", _) => "HTTP",
            _ => "",
        },
        connected_at: activity.connected_at.map(|it| it.unix_millis()),
        scopes: cx.scopes_of(who),
        received: activity.received,
        sent: activity.sent,
        queued: activity.queued,
        missed: session.missed,
    })
}

#[cfg(not(feature = "admin"))]
fn details<'a>(_: &'a Session, _: &Context<'_>) -> Option<Details<'a>> {
    None
}
