//! The floor of the fleet scenarios: what the system's TCP costs, with next to no broker around it.
//!
//! It makes one `recv` for each ready socket, and one `send` for each with output. It checks
//! nothing, keeps no message, and speaks just enough MQTT 3.1.1 for a fleet to verify its work.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::socket::{Backlog, MsgFlags, listen, recv};

use crate::Result;
use crate::wire::split_packet;

/// The argument that makes the benchmark's program the forwarder. Its address follows.
pub const FLAG: &str = "--forward";
const LISTENER: Token = Token(usize::MAX);

struct Client {
    socket: TcpStream,
    partial: Vec<u8>,
    output: Vec<u8>,
}

#[derive(Default)]
struct Forwarder {
    clients: Vec<Client>,
    by_topic: HashMap<Vec<u8>, usize>,
    /// Those with a wildcard get everything, or take turns if they share.
    of_all: Vec<usize>,
    turn: Option<usize>,
    with_output: Vec<usize>,
}

/// Serves until the process is killed.
pub fn run(address: SocketAddr) -> Result<Infallible> {
    let (listener, mut poll) = (TcpListener::bind(address)?, Poll::new()?);
    listen(&listener, Backlog::MAXCONN)?;
    listener.set_nonblocking(true)?;
    poll.registry().register(&mut SourceFd(&listener.as_raw_fd()), LISTENER, Interest::READABLE)?;
    let (mut it, mut events, mut buffer) =
        (Forwarder::default(), Events::with_capacity(1024), vec![0; 1 << 20]);
    loop {
        poll.poll(&mut events, None)?;
        for token in events.iter().map(|event| event.token()) {
            if token != LISTENER {
                it.read(token.0, &mut buffer);
                continue;
            }
            while let Ok((socket, _)) = listener.accept() {
                socket.set_nodelay(true)?;
                let token = Token(it.clients.len());
                poll.registry().register(
                    &mut SourceFd(&socket.as_raw_fd()),
                    token,
                    Interest::READABLE,
                )?;
                it.clients.push(Client { socket, partial: Vec::new(), output: Vec::new() });
            }
        }
        for index in it.with_output.drain(..) {
            let Client { socket, output, .. } = &mut it.clients[index];
            _ = socket.write_all(output);
            output.clear();
        }
    }
}

impl Forwarder {
    fn read(&mut self, from: usize, buffer: &mut [u8]) {
        let Client { socket, partial, .. } = &mut self.clients[from];
        let (known, free) = buffer.split_at_mut(partial.len());
        known.copy_from_slice(partial);
        let count = recv(socket.as_raw_fd(), free, MsgFlags::MSG_DONTWAIT);
        let mut input = &buffer[..partial.len() + count.unwrap_or(0)];
        while let Some((body, rest)) = split_packet(input) {
            self.take(from, &input[..input.len() - rest.len()], body);
            input = rest;
        }
        input.clone_into(&mut self.clients[from].partial);
    }

    fn take(&mut self, from: usize, packet: &[u8], body: &[u8]) {
        match (packet[0] >> 4, body) {
            (1, _) => self.send(from, &[0x20, 2, 0, 0]),
            (3, [high, low, rest @ ..]) => {
                let (topic, rest) = rest.split_at(u16::from_be_bytes([*high, *low]).into());
                self.send(from, &[0x40, 2, rest[0], rest[1]]);
                let receivers = match &mut self.turn {
                    Some(turn) => {
                        *turn = (*turn + 1) % self.of_all.len();
                        *turn..*turn + 1
                    }
                    None => 0..self.of_all.len(),
                };
                receivers.for_each(|position| self.send(self.of_all[position], packet));
                self.by_topic.get(topic).copied().into_iter().for_each(|to| self.send(to, packet));
            }
            (8, [high, low, _, _, filter @ .., qos]) => {
                self.turn = filter.starts_with(b"$share/").then_some(0);
                match filter.contains(&b'+') {
                    true => self.of_all.push(from),
                    false => _ = self.by_topic.insert(filter.into(), from),
                }
                self.send(from, &[0x90, 3, *high, *low, *qos]);
            }
            _ => {}
        }
    }

    fn send(&mut self, to: usize, bytes: &[u8]) {
        let output = &mut self.clients[to].output;
        self.with_output.extend(output.is_empty().then_some(to));
        output.extend_from_slice(bytes);
    }
}
