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

use std::collections::VecDeque;

use foldhash::HashMap;
use slab::Slab;

#[cfg(feature = "peers")]
pub use self::driver::Discovery;
pub use self::driver::Driver;
use self::link::Link;
use self::plan::Secret;
pub use self::plan::{Plan, Shape, check_text};
use self::recall::Recalls;
use self::spread::Confirmation;
use self::wants::Wants;
use crate::features::common::tls_client::TlsClient;
use crate::host::net::dial::Remote;
use crate::plugin::{Cluster, Context, Env, Replay};
use crate::types::event::{Identity, SharedEvent};
use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
use crate::types::refusal::StartError;

/// Begins the client id that a neighbour has in this broker.
const CLIENT_PREFIX: &str = "$link/";

/// All of a broker's links.
pub struct Links {
    plan: Plan,
    /// The product's payload formats. A neighbour that has others reads filters otherwise.
    formats: String,
    tls: TlsClient,
    /// What the handshakes to come are made with.
    secret: Option<Secret>,
    /// What neighbours know this broker by. It is settled when the driver is opened.
    name: String,
    /// Where it listens: a port, and whether with TLS.
    endpoint: Option<(u16, bool)>,
    links: Slab<Link>,
    by_connection: HashMap<ConnectionId, usize>,
    wants: Wants,
    /// What each neighbour has advertised. It lasts as long as its session.
    advertised: HashMap<SessionId, Vec<String>>,
    /// Subscriptions that are answered once the neighbours have them, oldest first.
    confirmations: VecDeque<Confirmation>,
    recalls: Recalls,
    /// In a tree, the brokers from this one's parent up to the root.
    ancestors: Vec<String>,
    /// In a mesh, where neighbours say that theirs listen.
    introduced: Vec<(String, Remote)>,
    is_draining: bool,
    memory_limit: u64,
    scratch: Vec<u8>,
}

impl Links {
    /// Checks the plan, and reads the secret.
    pub(crate) fn with_plan(plan: Plan, env: &mut Env) -> Result<Self, StartError> {
        let tls = TlsClient::of(env.registry);
        env.note_configured(plan.shape.feature(), !plan.secret_file.is_empty());
        Ok(Self {
            secret: plan.load(tls)?,
            tls,
            name: String::new(),
            plan,
            formats: env.dialects.format_names.join(" "),
            endpoint: None,
            links: Slab::new(),
            by_connection: HashMap::default(),
            wants: Wants::default(),
            advertised: HashMap::default(),
            confirmations: VecDeque::new(),
            recalls: Recalls::default(),
            ancestors: Vec::new(),
            introduced: Vec::new(),
            is_draining: false,
            memory_limit: env.memory.bytes,
            scratch: Vec::new(),
        })
    }

    /// Checks a new plan, and takes its secret. The rest of it takes a restart.
    pub(crate) fn reload_secret(&mut self, plan: &Plan) -> Result<(), StartError> {
        if let Some(secret) = plan.load(self.tls)? {
            self.secret = Some(secret);
        }
        Ok(())
    }

    /// The link to the neighbour `name`, once that has proved who it is.
    fn find(&self, name: &str) -> Option<&Link> {
        self.links.iter().map(|(_, link)| link).find(|link| link.is_trusted() && link.name == name)
    }
}

fn is_link(client: &Identity) -> bool {
    client.client().starts_with(CLIENT_PREFIX)
}

impl Cluster for Links {
    fn is_link(&self, client: &Identity) -> bool {
        is_link(client)
    }
}

/// Replays what neighbours have retained.
impl Replay for Links {
    #[inline]
    fn replay(
        &mut self,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)> {
        self.recalls.next_for(to, cx.now())
    }
}
