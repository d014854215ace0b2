//! The sockets of named listeners.

mod check;
mod proxy;
mod socket;

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{self, Poll};

use tokio::net::TcpStream;
use tokio::task::JoinSet;

pub(crate) use self::check::check;
pub use self::check::{Claim, find_clashes};
use self::socket::Socket;
pub use self::socket::parse_mode;
use super::{Arrival, Listeners, Security};
use crate::plugin::{NamedListener, NamedListeners};
use crate::types::refusal::StartError;
use crate::types::settings::ListenerProtocol;

/// While so many have yet to send their PROXY header, more wait to be accepted.
const MAX_AWAITED_HEADERS: usize = 1024;

impl<S: Security> Listeners<S> {
    /// Binds those of the named listeners that serve `protocol`, and logs each address.
    pub fn with_named(
        mut self,
        listeners: &NamedListeners,
        protocol: ListenerProtocol,
    ) -> Result<Self, StartError> {
        let named = &mut self.named;
        named.listeners = listeners.clone();
        let own = listeners.iter().enumerate().filter(|(_, it)| it.settings.protocol == protocol);
        for (position, listener) in own {
            let name = &listener.name;
            for place in &listener.places {
                let socket = Socket::bind(place, &listener.settings).map_err(|error| {
                    StartError(format!("the listener `{name}` cannot listen on {place}: {error}"))
                })?;
                log::info!("{}: listening on {name:?} at {}", named.transport, socket.place());
                named.all.push((position, socket));
            }
        }
        Ok(self)
    }

    /// The named listener of the connection that was [accepted](Self::accept) last, if it has one.
    pub fn last_listener(&self) -> Option<&Rc<NamedListener>> {
        self.named.last.map(|position| &self.named.listeners[position])
    }
}

/// The sockets of one transport's named listeners.
pub(super) struct Sockets {
    transport: &'static str,
    listeners: NamedListeners,
    /// Each with the position of its listener.
    all: Vec<(usize, Socket)>,
    turn: usize,
    /// Connections whose PROXY header is being read. No layer and no transport sees one before.
    awaited: JoinSet<Option<(TcpStream, Arrival)>>,
    last: Option<usize>,
}

impl Sockets {
    pub fn new(transport: &'static str) -> Self {
        let (listeners, all, awaited) = Default::default();
        Self { transport, listeners, all, turn: 0, awaited, last: None }
    }

    pub fn poll_accept(
        &mut self,
        task: &mut task::Context<'_>,
    ) -> Poll<io::Result<(TcpStream, Arrival)>> {
        while let Poll::Ready(Some(outcome)) = self.awaited.poll_join_next(task) {
            if let Ok(Some(connection)) = outcome {
                return Poll::Ready(Ok(connection));
            }
        }
        let mut idle = 0;
        while idle < self.all.len() {
            self.turn = (self.turn + 1) % self.all.len();
            let (position, socket) = &self.all[self.turn];
            let listener = &self.listeners[*position];
            let is_proxied = listener.settings.proxy_protocol;
            let has_room = !is_proxied || self.awaited.len() < MAX_AWAITED_HEADERS;
            let accepted = if has_room { socket.poll_accept(task)? } else { Poll::Pending };
            let Poll::Ready((stream, peer)) = accepted else {
                idle += 1;
                continue;
            };
            let (transport, is_tls) = (self.transport, listener.is_tls());
            let arrival = Arrival { transport, peer, is_tls, listener: Some(*position) };
            if !is_proxied {
                return Poll::Ready(Ok((stream, arrival)));
            }
            self.awaited.spawn_local(proxy::take_header(stream, arrival, Rc::clone(listener)));
            // The set wakes the task only once it has been polled with this connection in it.
            task.waker().wake_by_ref();
            idle = 0;
        }
        Poll::Pending
    }

    pub fn note(&mut self, arrival: &Arrival) {
        self.last = arrival.listener;
    }

    pub fn close(&mut self) {
        self.all.clear();
        self.awaited = JoinSet::new();
    }

    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.all.iter().filter_map(|(_, socket)| socket.address())
    }
}
