//! One client's socket and buffers.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};

use crate::Result;
use crate::wire::tls::Socket;
use crate::wire::{Endpoint, Frame, Protocol, Session};

/// How long a broker may stay silent while it owes an answer.
pub const PATIENCE: Duration = Duration::from_secs(10);

const FILTERS_PER_REQUEST: usize = 100;
/// The inbox starts small, for the sake of idle connections, and grows to this while reads fill it.
const LARGEST_READ: usize = 256 << 10;

/// A connected client. It blocks until it is [registered](Self::register).
pub struct Connection {
    stream: Socket,
    protocol: Protocol,
    qos1: bool,
    inbox: Vec<u8>,
    /// How much of the inbox holds the start of a frame.
    filled: usize,
    outbox: Vec<u8>,
}

impl Connection {
    /// Connects as `client`, subscribes to `filters`, and waits until all of it is granted.
    pub fn open(endpoint: Endpoint, client: &str, filters: &[String], qos1: bool) -> Result<Self> {
        Self::open_as(Session::Clean, endpoint, client, filters, qos1)
    }

    /// Like [`Self::open`], with a choice of session.
    pub fn open_as(
        session: Session,
        endpoint: Endpoint,
        client: &str,
        filters: &[String],
        qos1: bool,
    ) -> Result<Self> {
        let mut connection = Self::dial(session, endpoint, client, qos1)?;
        connection.await_grant()?;
        for (index, filters) in filters.chunks(FILTERS_PER_REQUEST).enumerate() {
            let earlier = index * FILTERS_PER_REQUEST;
            endpoint.protocol.subscribe(filters, earlier, qos1, &mut connection.outbox);
            connection.await_grant()?;
        }
        Ok(connection)
    }

    /// Asks for the persistent session of `client`, and reads nothing: its queue follows the grant.
    pub fn resume(endpoint: Endpoint, client: &str) -> Result<Self> {
        let mut connection = Self::dial(Session::Lasting, endpoint, client, true)?;
        connection.flush()?;
        Ok(connection)
    }

    /// Hangs up, and waits until the broker has too.
    pub fn leave(mut self) -> Result<()> {
        self.stream.tcp.shutdown(Shutdown::Write)?;
        self.stream.read_to_end(&mut self.inbox)?;
        Ok(())
    }

    fn dial(session: Session, endpoint: Endpoint, client: &str, qos1: bool) -> Result<Self> {
        let Endpoint { address, protocol, is_tls, .. } = endpoint;
        let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        // Close with a reset: rounds of 10,000 connections in TIME_WAIT would use up the ports.
        setsockopt(&stream, sockopt::Linger, &linger { l_onoff: 1, l_linger: 0 })?;

        let stream = Socket::new(stream, is_tls)?;
        let mut connection =
            Self { stream, protocol, qos1, inbox: vec![0; 1024], filled: 0, outbox: Vec::new() };
        endpoint.connect(client, session, &mut connection.outbox);
        Ok(connection)
    }

    fn await_grant(&mut self) -> Result<()> {
        self.flush()?;
        self.wait_for(|frame| Ok(frame == Frame::Granted))
    }

    /// Sends PINGREQ, and waits for the answer.
    pub fn ping(&mut self) -> Result<()> {
        self.outbox.extend([0xC0, 0]);
        self.await_grant()
    }

    /// Asks for one more MQTT subscription, and reads nothing: messages may follow the grant.
    pub fn subscribe(&mut self, filter: &str) -> Result<()> {
        self.protocol.subscribe(&[filter.into()], 0, self.qos1, &mut self.outbox);
        self.flush_all()
    }

    /// Adds an MQTT publish to what the next flush writes. It is at QoS 1 if it has a `packet_id`.
    pub fn queue_publish(&mut self, topic: &str, payload: &[u8], packet_id: Option<u16>) {
        self.protocol.publish_numbered(topic, payload, packet_id, false, &mut self.outbox);
    }

    /// Publishes a retained message, and waits for its acknowledgement if it has a `packet_id`.
    pub fn retain(&mut self, topic: &str, payload: &[u8], packet_id: Option<u16>) -> Result<()> {
        self.protocol.publish_numbered(topic, payload, packet_id, true, &mut self.outbox);
        self.flush_all()?;
        packet_id.map_or(Ok(()), |id| self.wait_for(|it| Ok(it == Frame::Acknowledgement(id))))
    }

    /// Hands over frames, blocking, until `is_awaited` has accepted one.
    pub fn wait_for(&mut self, is_awaited: impl FnMut(Frame) -> Result<bool>) -> Result<()> {
        self.wait_within(PATIENCE, is_awaited)
    }

    /// Like [`Self::wait_for`], for an answer that may take longer than [`PATIENCE`].
    pub fn wait_within(
        &mut self,
        patience: Duration,
        mut is_awaited: impl FnMut(Frame) -> Result<bool>,
    ) -> Result<()> {
        let deadline = Instant::now() + patience;
        let mut arrived = false;
        loop {
            self.receive(&mut |frame| is_awaited(frame).map(|awaited| arrived |= awaited))?;
            if arrived {
                return Ok(());
            } else if Instant::now() >= deadline {
                return Err(format!("the broker did not answer within {patience:?}").into());
            }
        }
    }

    /// Stops blocking, and reports to `registry` when the socket is ready.
    pub fn register(&self, registry: &Registry, token: Token) -> Result<()> {
        self.stream.tcp.set_nonblocking(true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        Ok(registry.register(&mut SourceFd(&self.stream.tcp.as_raw_fd()), token, interest)?)
    }

    /// Reads once, hands over each whole frame in place, and queues the answers that they call for.
    /// Says whether the socket may hold more.
    pub fn receive(&mut self, handle: &mut impl FnMut(Frame) -> Result<()>) -> Result<bool> {
        let end = match self.stream.read(&mut self.inbox[self.filled..]) {
            Ok(0) => return Err("the broker closed a connection".into()),
            Ok(count) => self.filled + count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            Err(error) => return Err(error.into()),
        };
        let mut start = 0;
        while let Some((frame, length)) = self.protocol.parse(&self.inbox[start..end], self.qos1)? {
            Protocol::answer(&frame, &mut self.outbox);
            handle(frame)?;
            start += length;
        }
        if start > 0 {
            self.inbox.copy_within(start..end, 0);
        }
        self.filled = end - start;
        let was_full = end == self.inbox.len();
        if was_full && (end < LARGEST_READ || self.filled == end) {
            self.inbox.resize(end * 2, 0);
        }
        Ok(was_full || self.stream.is_layered())
    }

    /// Writes as much of `bytes` as the socket takes in one call.
    pub fn send(&mut self, bytes: &[u8]) -> Result<usize> {
        match self.stream.write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            outcome => Ok(outcome?),
        }
    }

    /// Writes all of `bytes`, blocking.
    pub fn send_all(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(bytes)?)
    }

    /// Writes all that is waiting, blocking.
    pub fn flush_all(&mut self) -> Result<()> {
        self.stream.write_all(&self.outbox)?;
        self.outbox.clear();
        Ok(())
    }

    /// Writes as much of what is waiting as the socket takes.
    pub fn flush(&mut self) -> Result<()> {
        if !self.outbox.is_empty() {
            let mut outbox = std::mem::take(&mut self.outbox);
            outbox.drain(..self.send(&outbox)?);
            self.outbox = outbox;
        }
        Ok(())
    }

    /// Writes what counts as sent, and had no room in the socket.
    pub fn catch_up(&mut self) -> Result<()> {
        Ok(self.stream.flush()?)
    }
}
