//! Links between brokers, over which subscriptions travel one way and wanted events the other.
//! `federation` makes a tree of them, and `peers` a mesh.
//!
//! A neighbour is a session of the kernel, whose subscriptions are that broker's *wants*. So events
//! for it are matched, gated, queued and acknowledged as any client's are. [`Links`] is the protocol,
//! and does no I/O; [`Driver`] listens, dials, reads and writes.

mod cover;
mod driver;
mod handshake;
mod inbound;
mod link;
mod name;
mod notes;
mod plan;
mod recall;
mod spread;
mod targets;
mod told;
mod transport;
mod wants;
mod wire;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;
use slab::Slab;

pub use self::driver::{Discovery, Driver};
use self::link::Link;
use self::name::KeptName;
pub use self::plan::{Plan, Shape, check_text};
use self::recall::Recalls;
use self::spread::Confirmation;
use self::wants::Wants;
use crate::host::net::dial::Remote;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, Service};
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
use crate::types::refusal::Refusal;

/// Begins the client id that a neighbour has in this broker.
const CLIENT_PREFIX: &str = "$link/";

/// All of a broker's links.
pub struct Links {
    plan: Plan,
    /// The product's payload formats. A neighbour that has others reads filters otherwise.
    formats: &'static str,
    /// What neighbours know this broker by.
    name: String,
    kept_name: Rc<RefCell<Option<KeptName>>>,
    /// Where it listens: a port, and whether with TLS.
    endpoint: Option<(u16, bool)>,
    links: Slab<Link>,
    by_connection: HashMap<ConnectionId, usize>,
    wants: Wants,
    /// What each neighbour has advertised. It lasts as long as its session.
    advertised: HashMap<SessionId, Vec<String>>,
    /// Subscriptions that are answered once the neighbours have them, oldest first.
    confirmations: VecDeque<Confirmation>,
    recalls: Rc<RefCell<Option<Recalls>>>,
    /// In a tree, the brokers from this one's parent up to the root.
    ancestors: Vec<String>,
    /// In a mesh, where neighbours say that theirs listen.
    introduced: Vec<(String, Remote)>,
    is_draining: bool,
    scratch: Vec<u8>,
}

impl Links {
    /// It shares what it recalls with the [`Guard`] that has the same `services`.
    pub fn new(plan: Plan, formats: &'static str, services: &Services) -> Self {
        Self {
            name: plan.name.clone(),
            kept_name: services.place(),
            plan,
            formats,
            endpoint: None,
            links: Slab::new(),
            by_connection: HashMap::default(),
            wants: Wants::default(),
            advertised: HashMap::default(),
            confirmations: VecDeque::new(),
            recalls: services.place(),
            ancestors: Vec::new(),
            introduced: Vec::new(),
            is_draining: false,
            scratch: Vec::new(),
        }
    }

    /// The link to the neighbour `name`, once that has proved who it is.
    fn find(&self, name: &str) -> Option<&Link> {
        self.links.iter().map(|(_, link)| link).find(|link| link.is_trusted() && link.name == name)
    }
}

fn is_link(client: &Identity) -> bool {
    client.client().starts_with(CLIENT_PREFIX)
}

/// Keeps clients from passing for a neighbour, and replays what neighbours have retained.
pub struct Guard(Rc<RefCell<Option<Recalls>>>);

impl Guard {
    /// See [`Links::new`].
    pub fn new(services: &Services) -> Self {
        Self(services.place())
    }
}

impl Service for Guard {
    fn authenticate(
        &mut self,
        connect_request: &mut ConnectRequest,
        _: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if is_link(&connect_request.identity)
            && !matches!(connect_request.credentials, Credentials::Own)
        {
            return Err(Refusal::not_authorized("client ids under `$link/` are other brokers'"));
        }
        Ok(())
    }

    fn is_link(&self, client: &Identity) -> bool {
        is_link(client)
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.relayed(event, cx);
    }

    #[inline]
    fn relayed(&mut self, event: &Event<'_>, _: &mut Context<'_>) {
        if event.envelope().retain {
            self.0.borrow_mut().iter_mut().for_each(|recalls| recalls.supersede(event.topic()));
        }
    }

    #[inline]
    fn replay(
        &mut self,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)> {
        self.0.borrow_mut().as_mut()?.next_for(to, cx.now())
    }
}
