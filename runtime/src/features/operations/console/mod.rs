//! The console: a page that is an ordinary HTTP client of its broker, and so can do nothing that
//! its user could not with `curl`.

use serde::{Deserialize, Serialize};

use crate::features::common::listings::{Listings, must_stop};
use crate::features::common::request::{Count, Items, read, to_json, to_raw};
use crate::features::http::{Asset, Assets, Http};
use crate::plugin::{
    Commands, Context, Extends, Lifecycle, Reply, Service, Session, features_by_default,
};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

const MAX_CLIENTS: usize = 1000;
/// Of each client. The reply counts the rest.
const MAX_SUBSCRIPTIONS: usize = 5;
/// The characters that are given of any one text.
const MAX_TEXT: usize = 200;

macro_rules! assets {
    ($($file:literal),*) => {
        Assets(&[
            Asset { path: "/console/", text: include_str!("page/index.html") },
            $(Asset { path: concat!("/console/", $file), text: include_str!(concat!("page/", $file)) }),*
        ])
    };
}

/// Has the page served, and answers `console.clients`.
#[derive(Default)]
pub struct Console {
    searches: Listings<Search>,
}

features_by_default!(Console);

impl Extends<Http> for Console {
    fn extend(&mut self, http: &mut Http) {
        http.assets = assets! {
            "base.css", "console.css", "dom.js", "broker.js", "main.js", "overview.js",
            "subscribe.js", "sources.js", "scopes.js", "graph.js"
        };
    }
}

#[derive(Deserialize)]
struct Request {
    containing: Option<String>,
    max: Option<Count<MAX_CLIENTS>>,
}

#[derive(Serialize)]
struct Clients<'a> {
    clients: &'a Items,
    more: bool,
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
}

/// Without `notify`, since the name of a mailbox may be all that guards it.
#[derive(Serialize)]
struct Subscription<'a> {
    topic: &'a str,
    r#where: Option<&'a str>,
}

/// A `console.clients`, and how far it has come.
struct Search {
    part: String,
    most: usize,
    /// The index of the first session that it has not looked at.
    next: usize,
    found: Items,
}

impl Search {
    fn new(request: Request, caller: SessionId, cx: &Context<'_>) -> Result<Self, Refusal> {
        if !cx.may_see_clients(caller) {
            return Err(Refusal::not_authorized(
                "the list of clients needs the right to read `$SYS/#`, from an ACL file",
            ));
        }
        let part = request.containing.unwrap_or_default();
        let most = request.max.map_or(100, |Count(most)| most);
        Ok(Self { part, most, next: 0, found: Items::default() })
    }

    /// Gives the reply, unless it runs out of time.
    fn go_on(&mut self, _caller: SessionId, cx: &Context<'_>) -> Option<String> {
        for (seen, (id, session)) in cx.sessions_from(self.next).enumerate() {
            if must_stop(seen, cx) {
                self.next = id.index();
                return None;
            }
            let is_passing = session.is_per_request() && cx.subscriptions_of(id).next().is_none();
            let mut names = [session.name()].into_iter().chain(session.identity().user());
            if session.is_mailbox() || is_passing || !names.any(|it| it.contains(&*self.part)) {
                continue;
            }
            if self.found.len() == self.most {
                return Some(to_json(&Clients { clients: &self.found, more: true }));
            }
            self.found.push(to_raw(&client(id, session, cx)));
        }
        Some(to_json(&Clients { clients: &self.found, more: false }))
    }
}

fn client<'a>(id: SessionId, session: &'a Session, cx: &'a Context<'_>) -> Client<'a> {
    let mut all = cx.subscriptions_of(id);
    let listed = all.by_ref().take(MAX_SUBSCRIPTIONS).map(|it| Subscription {
        topic: shorten(it.topic()),
        r#where: it.keys().expression().map(shorten),
    });
    Client {
        client: shorten(session.name()),
        user: session.identity().user().map(shorten),
        connected: session.is_taken(),
        persistent: session.kept().is_some(),
        subscriptions: listed.collect(),
        unlisted: all.size_hint().0,
    }
}

fn shorten(text: &str) -> &str {
    text.char_indices().nth(MAX_TEXT).map_or(text, |(end, _)| &text[..end])
}

impl Commands for Console {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == "console.clients").then(|| {
            let search = Search::new(read(name, request)?, caller, cx)?;
            self.searches.begin(caller, search, Search::go_on, cx)
        })
    }
}

impl Service for Console {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.searches.lifecycle(event, Search::go_on, cx);
    }

    fn deadline(&self) -> Option<Time> {
        self.searches.deadline()
    }
}
