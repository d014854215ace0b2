//! Publishes each client's coming and going on `$SYS/broker/presence/CLIENT`.

use serde::Serialize;

use crate::features::common::request::to_json;
use crate::plugin::{Context, Lifecycle, Service, features_by_default};
use crate::types::event::{QoS, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::topics;

/// Tells of clients that connect and disconnect.
#[derive(Default)]
pub struct Presence;

features_by_default!(Presence);

#[derive(Serialize)]
struct Notice<'a> {
    client: &'a str,
    user: Option<&'a str>,
    connected: bool,
    address: Option<String>,
    reason: Option<&'static str>,
}

fn announce(session: SessionId, connected: bool, cx: &mut Context<'_>) {
    let session = cx.session(session);
    let who = session.identity();
    // A request over HTTP, a sink or a link is no client that comes and goes.
    if session.is_per_request()
        || session.is_sink()
        || who.address().is_none() && who.client().starts_with('$')
    {
        return;
    }
    let reason = cx.disconnect_reason().map_or("client", |it| it.cause().name());
    let notice = Notice {
        client: who.client(),
        user: who.user(),
        connected,
        address: who.address().map(|it| it.to_string()),
        reason: (!connected).then_some(reason),
    };
    let mut topic = topics::PRESENCE.to_owned();
    topics::append_escaped(&mut topic, who.client(), topics::needs_no_escape);
    match SharedEvent::new(&topic, to_json(&notice)) {
        Ok(event) => cx.publish(event.view().with_qos(QoS::AtLeastOnce)),
        Err(_) => cx.counters.count_drops("a client id is too long for a topic of `presence`", 1),
    }
}

impl Service for Presence {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Connected(session, _) => announce(session, true, cx),
            Lifecycle::Disconnected(session, _) => announce(session, false, cx),
            _ => {}
        }
    }
}
