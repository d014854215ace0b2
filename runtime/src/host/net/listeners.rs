//! Accepting connections, also when the process has run out of file descriptors.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{self, Poll};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{Arrival, Security};
use crate::types::refusal::StartError;
use crate::types::time::Time;
use crate::types::units::Address;

/// Room for a whole site's devices to reconnect at once. The system may allow less.
pub(super) const BACKLOG: u32 = 8192;
const RETRY_AFTER: Duration = Duration::from_millis(20);
const COMPLAIN_EVERY: Duration = Duration::from_secs(10);

/// How often any listener has found no file descriptor. They all draw on those of the process, so
/// one transport's silent connections must make way for another's clients.
static SHORTAGES: AtomicU32 = AtomicU32::new(0);

/// The listeners of one transport.
pub struct Listeners<S: Security> {
    transport: &'static str,
    security: S,
    all: Vec<Listener>,
    /// The named listeners share one turn, after those in `all`.
    #[cfg(feature = "listeners")]
    pub(super) named: super::named::Sockets,
    /// Whose turn it is, so that a busy listener cannot starve another.
    turn: usize,
    /// After a failure, the connection stays in the backlog. Trying again at once would spin.
    paused_until: Option<Time>,
    next_complaint: Time,
    shortages_seen: u32,
}

struct Listener {
    socket: TcpListener,
    /// With the port that the system chose, if it was left to.
    address: Address,
}

impl<S: Security> Listeners<S> {
    /// Binds each address, and logs it. It must be called inside the Tokio runtime.
    pub fn bind(
        transport: &'static str,
        addresses: &[Address],
        security: &S,
    ) -> Result<Self, StartError> {
        let bind_one = |address: &Address| {
            let cannot = |error| StartError(format!("cannot listen on {address}: {error}"));
            Listener::bind(*address).map_err(cannot)
        };
        let all: Vec<_> = addresses.iter().map(bind_one).collect::<Result<_, _>>()?;
        for Listener { address, .. } in &all {
            log::info!("{transport}: listening on {address}");
        }
        Ok(Self {
            transport,
            security: security.clone(),
            all,
            #[cfg(feature = "listeners")]
            named: super::named::Sockets::new(transport),
            turn: 0,
            paused_until: None,
            next_complaint: Time::default(),
            shortages_seen: SHORTAGES.load(Ordering::Relaxed),
        })
    }

    /// The next connection and its peer, if there is one. If not, the task is woken when there is,
    /// or else there is a [deadline](Self::deadline).
    pub fn accept(
        &mut self,
        task: &mut task::Context<'_>,
        now: Time,
    ) -> Option<(S::Stream, SocketAddr)> {
        self.paused_until.take_if(|until| *until <= now);
        let (mut idle, turns) = (0, self.all.len() + usize::from(cfg!(feature = "listeners")));
        while idle < turns && self.paused_until.is_none() {
            self.turn = (self.turn + 1) % turns;
            match self.poll_turn(task) {
                Poll::Ready(Ok((socket, arrival))) => {
                    // Writes are gathered for a whole turn already. If this fails, the first read
                    // will say why.
                    _ = socket.set_nodelay(true);
                    #[cfg(feature = "listeners")]
                    self.named.note(&arrival);
                    return Some((self.security.wrap(socket, arrival), arrival.peer));
                }
                Poll::Ready(Err(error)) if error.kind() == ErrorKind::ConnectionAborted => {}
                Poll::Ready(Err(error)) => self.pause(&error, now),
                Poll::Pending => idle += 1,
            }
        }
        None
    }

    /// Whether the process has run out of file descriptors since this was last asked. The transport
    /// should then close connections on which no client has shown itself.
    pub fn lacks_descriptors(&mut self) -> bool {
        let shortages = SHORTAGES.load(Ordering::Relaxed);
        std::mem::replace(&mut self.shortages_seen, shortages) != shortages
    }

    /// Takes no more connections.
    pub fn close(&mut self) {
        self.all.clear();
        #[cfg(feature = "listeners")]
        self.named.close();
        self.paused_until = None;
    }

    /// When to [accept](Self::accept) again even if nothing wakes the task.
    pub fn deadline(&self) -> Option<Time> {
        self.paused_until
    }

    /// Where they listen.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        let all = self.all.iter().map(|listener| listener.address.socket());
        #[cfg(feature = "listeners")]
        let all = all.chain(self.named.addresses());
        all.collect()
    }

    fn poll_turn(
        &mut self,
        task: &mut task::Context<'_>,
    ) -> Poll<io::Result<(TcpStream, Arrival)>> {
        #[cfg(feature = "listeners")]
        if self.turn == self.all.len() {
            return self.named.poll_accept(task);
        }
        let Listener { socket, address } = &self.all[self.turn];
        let arrival = |peer| Arrival {
            transport: self.transport,
            peer,
            is_tls: address.is_tls(),
            #[cfg(feature = "listeners")]
            listener: None,
        };
        socket.poll_accept(task).map_ok(|(socket, peer)| (socket, arrival(peer)))
    }

    fn pause(&mut self, error: &io::Error, now: Time) {
        self.paused_until = Some(now + RETRY_AFTER);
        if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) {
            SHORTAGES.fetch_add(1, Ordering::Relaxed);
        }
        if self.next_complaint <= now {
            self.next_complaint = now + COMPLAIN_EVERY;
            log::error!(
                "{}: cannot accept connections, which wait: {error}; \
                 each takes a file descriptor (see `ulimit -n`, or systemd's LimitNOFILE)",
                self.transport
            );
        }
    }
}

impl Listener {
    fn bind(address: Address) -> io::Result<Self> {
        bind_tcp(address, |_| Ok(())).map(|(socket, address)| Self { socket, address })
    }
}

/// Listens on a socket that has been through `prepare`, and gives its address with the chosen port.
pub(super) fn bind_tcp(
    address: Address,
    prepare: impl FnOnce(&TcpSocket) -> io::Result<()>,
) -> io::Result<(TcpListener, Address)> {
    let asked = address.socket();
    let socket = if asked.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    prepare(&socket)?;
    socket.set_reuseaddr(true)?;
    socket.bind(asked)?;
    let socket = socket.listen(BACKLOG)?;
    let bound = socket.local_addr()?;
    Ok((socket, if address.is_tls() { Address::tls(bound) } else { Address::tcp(bound) }))
}
