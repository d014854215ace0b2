//! A blocking MQTT 5 client that takes refusals as results, and never waits past a deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};

use super::fate::{self, Fate, Setback};
use crate::wire::Session;
use crate::wire::mqtt5::{self, Login, Packet};

/// How long a read or a write blocks before the deadline is looked at again.
const LONGEST_BLOCK: Duration = Duration::from_millis(50);
/// After this, Linux would send its SYN again too.
const LONGEST_DIAL: Duration = Duration::from_secs(1);

/// When clients give up. Another thread may move it.
pub(super) struct Deadline(Mutex<Instant>);

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self(Mutex::new(Instant::now() + time))
    }

    pub fn set_after(&self, time: Duration) {
        *self.0.lock().unwrap() = Instant::now() + time;
    }

    pub fn check(&self) -> Fate {
        if Instant::now() < *self.0.lock().unwrap() { Ok(()) } else { Err(Setback::Unanswered) }
    }
}

/// One connection. Dropping it resets it.
pub(super) struct Client<'a> {
    stream: TcpStream,
    deadline: &'a Deadline,
    inbox: Vec<u8>,
    /// How the connection ended, once it has.
    ending: Option<Setback>,
}

impl<'a> Client<'a> {
    /// Opens a socket, and sends nothing.
    pub fn dial(address: SocketAddr, deadline: &'a Deadline) -> Fate<Self> {
        loop {
            deadline.check()?;
            match open_socket(address) {
                Ok(stream) => return Ok(Self { stream, deadline, inbox: vec![], ending: None }),
                Err(error) if error.kind() == ErrorKind::TimedOut => {}
                Err(_) => return Err(Setback::Disconnected(None)),
            }
        }
    }

    /// Opens a socket and sends CONNECT, without waiting for the answer.
    pub fn request(
        address: SocketAddr,
        deadline: &'a Deadline,
        name: &str,
        session: Session,
        login: Option<Login>,
    ) -> Fate<Self> {
        let mut client = Self::dial(address, deadline)?;
        client.send(&mqtt5::connect(name, session, login))?;
        Ok(client)
    }

    /// Waits for the answer to CONNECT.
    pub fn admitted(mut self) -> Fate<Self> {
        self.wait_for(admission)??;
        Ok(self)
    }

    /// The answer to CONNECT if it has come: whether the broker still had the session.
    pub fn poll_admission(&mut self) -> Option<Fate<bool>> {
        self.poll().map_or_else(|setback| Some(Err(setback)), |packet| admission(packet?))
    }

    /// Subscribes in one packet, and gives the fate of each filter.
    pub fn subscribe(&mut self, filters: &[String], qos1: bool) -> Vec<Fate> {
        match self.send(&mqtt5::subscribe(filters, qos1)).and_then(|()| self.await_suback()) {
            Ok(codes) => codes.into_iter().map(fate::of_code).collect(),
            Err(setback) => vec![Err(setback); filters.len()],
        }
    }

    /// Subscribes to one filter.
    pub fn subscribe_to(&mut self, filter: &str, qos1: bool) -> Fate {
        self.subscribe(&[filter.into()], qos1).into_iter().collect()
    }

    pub fn await_suback(&mut self) -> Fate<Vec<u8>> {
        self.wait_for(|packet| if let Packet::Suback(codes) = packet { Some(codes) } else { None })
    }

    /// Publishes at QoS 1 in one write, and gives the fate of each event.
    pub fn publish(&mut self, topic: &str, payloads: &[impl AsRef<[u8]>]) -> Vec<Fate> {
        let mut packets = Vec::new();
        for (payload, id) in payloads.iter().zip(1..) {
            mqtt5::publish(topic, payload.as_ref(), Some(id), &mut packets);
        }
        let sent = self.send(&packets);
        let answer = |packet| if let Packet::Puback(code) = packet { Some(code) } else { None };
        payloads.iter().map(|_| sent.and_then(|()| fate::of_code(self.wait_for(answer)?))).collect()
    }

    /// Sends requests for a command in one write. The client must be subscribed to the replies.
    pub fn command(&mut self, name: &str, requests: &[String]) -> Vec<Fate> {
        let (topic, mut packets) = (format!("$cmd/{name}"), Vec::new());
        for request in requests {
            mqtt5::publish(&topic, request.as_bytes(), None, &mut packets);
        }
        let sent = self.send(&packets);
        let answer = |packet| {
            let Packet::Publish { payload, .. } = packet else { return None };
            let reply: serde_json::Value = serde_json::from_slice(&payload).ok()?;
            Some(reply.get("error").map_or(Ok(()), |_| Err(Setback::Refused(None))))
        };
        requests.iter().map(|_| sent.and_then(|()| self.wait_for(answer)?)).collect()
    }

    /// Pings, and skips all that comes before the answer.
    pub fn ping(&mut self) -> Fate {
        self.send(&mqtt5::PINGREQ)?;
        self.wait_for(|packet| (packet == Packet::Pingresp).then_some(()))
    }

    pub fn send(&mut self, mut bytes: &[u8]) -> Fate {
        while !bytes.is_empty() {
            self.check()?;
            match self.stream.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if is_transient(&error) => {}
                // The broker's reason may be waiting to be read.
                Err(_) => return self.wait_for(|_| None),
            }
        }
        Ok(())
    }

    /// Reads packets until `pick` takes one.
    pub fn wait_for<T>(&mut self, mut pick: impl FnMut(Packet) -> Option<T>) -> Fate<T> {
        loop {
            if let Some(picked) = self.receive()?.and_then(&mut pick) {
                return Ok(picked);
            }
        }
    }

    /// The next packet, if it is there without waiting.
    pub fn poll(&mut self) -> Fate<Option<Packet>> {
        _ = self.stream.set_nonblocking(true);
        let packet = self.receive();
        _ = self.stream.set_nonblocking(false);
        packet
    }

    /// The next packet, if at most one read completes it.
    pub fn receive(&mut self) -> Fate<Option<Packet>> {
        let mut parsed = Packet::parse(&self.inbox);
        if parsed.is_none() {
            self.check()?;
            let mut buffer = [0; 16 << 10];
            match self.stream.read(&mut buffer) {
                Ok(count @ 1..) => self.inbox.extend_from_slice(&buffer[..count]),
                Err(error) if is_transient(&error) => {}
                _ => return Err(*self.ending.insert(Setback::Disconnected(None))),
            }
            parsed = Packet::parse(&self.inbox);
        }
        let Some((packet, length)) = parsed else { return Ok(None) };
        self.inbox.drain(..length);
        match packet {
            Packet::Disconnect(code) => Err(*self.ending.insert(Setback::Disconnected(Some(code)))),
            packet => Ok(Some(packet)),
        }
    }

    fn check(&self) -> Fate {
        self.ending.map_or_else(|| self.deadline.check(), Err)
    }
}

fn open_socket(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, LONGEST_DIAL)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(LONGEST_BLOCK))?;
    stream.set_write_timeout(Some(LONGEST_BLOCK))?;
    // Thousands of connections in TIME_WAIT would use up the ports.
    setsockopt(&stream, sockopt::Linger, &linger { l_onoff: 1, l_linger: 0 })?;
    Ok(stream)
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn admission(packet: Packet) -> Option<Fate<bool>> {
    let Packet::Connack { code, session_present } = packet else { return None };
    Some(fate::of_code(code).map(|()| session_present))
}
