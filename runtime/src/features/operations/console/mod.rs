//! The console: a page that is an ordinary HTTP client of its broker, and so can do nothing that
//! its user could not with `curl`.

use crate::features::common::request::Members;
use crate::features::http::{Asset, Assets};
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, Reply, Session, Subscription};
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, quoted};
use crate::types::refusal::Refusal;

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
pub struct Console(());

impl Console {
    /// Leaves the page where `http` finds it.
    pub fn new(services: &Services) -> Self {
        *services.place().borrow_mut() = Some(assets! {
            "base.css", "console.css", "dom.js", "broker.js", "main.js", "overview.js",
            "subscribe.js", "sources.js", "scopes.js", "graph.js"
        });
        Self(())
    }
}

fn clients(request: Members<'_>, caller: SessionId, cx: &Context<'_>) -> Reply {
    if !cx.may_see_clients(caller) {
        return Err(Refusal::not_authorized(
            "the list of clients needs the right to read `$SYS/#`, from an ACL file",
        ));
    }
    let part = request.text("containing")?.unwrap_or_default();
    let most = request.count("max", MAX_CLIENTS)?.unwrap_or(100);
    let mut matching = cx.sessions().filter(|(id, session)| {
        let is_passing = session.is_per_request() && cx.subscriptions_of(*id).next().is_none();
        let mut names = [session.name()].into_iter().chain(session.identity().user());
        !session.is_mailbox() && !is_passing && names.any(|name| name.contains(&*part))
    });
    let listed = Vec::from_iter(matching.by_ref().take(most).map(|(id, it)| client(id, it, cx)));
    Ok(format!(r#"{{"clients":[{}],"more":{}}}"#, listed.join(","), matching.next().is_some()))
}

fn client(id: SessionId, session: &Session, cx: &Context<'_>) -> String {
    let mut subscriptions = cx.subscriptions_of(id);
    let listed = Vec::from_iter(subscriptions.by_ref().take(MAX_SUBSCRIPTIONS).map(subscription));
    format!(
        r#"{{"client":{},"user":{},"connected":{},"lasting":{},"subscriptions":[{}],"unlisted":{}}}"#,
        text(Some(session.name())),
        text(session.identity().user()),
        session.is_taken(),
        session.kept().is_some(),
        listed.join(","),
        subscriptions.size_hint().0,
    )
}

/// Without `notify`, since the name of a mailbox may be all that guards it.
fn subscription(it: &Subscription) -> String {
    format!(r#"{{"topic":{},"where":{}}}"#, text(Some(it.topic())), text(it.keys().expression()))
}

fn text(text: Option<&str>) -> String {
    text.map_or("null".to_owned(), |text| quoted(&format!("{text:.MAX_TEXT$}")))
}

impl Commands for Console {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let members = (name == "console.clients")
            .then(|| Members::of(name, &["containing", "max"], request))?;
        Some(members.and_then(|members| clients(members, caller, cx)))
    }
}
