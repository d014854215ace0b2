//! The console: a page that is an ordinary HTTP client of its broker, and so can do nothing that
//! its user could not with `curl`.

mod clients;
mod rights;

use serde::Serialize;

use self::clients::Search;
use crate::features::common::listings::Listings;
use crate::features::common::request::{Empty, read, to_json};
use crate::features::http::{Asset, Assets, Http};
use crate::plugin::{Commands, Context, Extends, Lifecycle, Reply, Service, features_by_default};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::time::Time;

macro_rules! assets {
    ($($file:literal),*) => {
        Assets(&[
            Asset { path: "/console/", text: include_str!("page/index.html") },
            $(Asset { path: concat!("/console/", $file), text: include_str!(concat!("page/", $file)) }),*
        ])
    };
}

/// Has the page served, and answers `console.clients` and `console.user`.
#[derive(Default)]
pub struct Console {
    searches: Listings<Search>,
}

features_by_default!(Console);

impl Extends<Http> for Console {
    fn extend(&mut self, http: &mut Http) {
        http.assets = assets! {
            "base.css", "console.css", "dom.js", "broker.js", "keys.js", "parts.js", "stream.js",
            "chart.js", "publish.js", "topic.js", "topic-tree.js", "main.js",
            "overview.js", "topics.js", "retained.js", "clients.js", "refusals.js", "explain.js",
            "rules.js", "users.js", "subscribe.js", "sources.js", "scopes.js", "graph.js"
        };
    }
}

/// Whom the broker takes the caller for.
#[derive(Serialize)]
struct User<'a> {
    /// It is null unless the broker has verified it.
    user: Option<&'a str>,
    has_users: bool,
    /// Those that it is a member of.
    scopes: Vec<String>,
    has_scopes: bool,
    may_run: Vec<&'static str>,
}

fn describe_user(caller: SessionId, cx: &Context<'_>) -> String {
    let (who, has_users) = (cx.session(caller).identity(), cx.access().has_users());
    to_json(&User {
        user: who.user().filter(|_| has_users),
        has_users,
        scopes: cx.scopes_of(who),
        has_scopes: cx.partition.as_ref().is_some_and(|it| it.has_scopes()),
        may_run: rights::permitted_commands(caller, cx),
    })
}

impl Commands for Console {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        Some(match name {
            "console.user" => read(name, request).map(|Empty {}| describe_user(caller, cx)),
            "console.clients" => read(name, request)
                .and_then(|it| Search::new(it, caller, cx))
                .and_then(|search| self.searches.begin(caller, search, Search::go_on, cx)),
            _ => return None,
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
