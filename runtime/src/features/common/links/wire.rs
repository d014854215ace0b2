//! Reading and writing one link's connection.

use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::inbound::{self, link};
use super::link::Phase;
use super::notes::Note;
use super::plan::Secret;
use super::{Links, Plan};
use crate::host::Work;
use crate::host::net::dial::{Duplex, Remote, write_some};
use crate::kernel::{Has, Kernel};
use crate::types::time::Time;

pub(super) const READ_SIZE: usize = 128 << 10;
/// Well within the shortest time-out that a neighbour may have.
const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);
/// A neighbour that leaves so many bytes unread gets no more answers. Half of `limits.memory` may be less.
const MAX_OUTPUT: u64 = 512 << 20;

pub(super) enum OtherEnd {
    /// This broker has dialled it.
    Dialled(Remote),
    /// It has dialled this broker.
    Caller(SocketAddr),
}

impl fmt::Display for OtherEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dialled(remote) => write!(f, "{remote}"),
            Self::Caller(address) => write!(f, "{address}"),
        }
    }
}

pub(super) struct Wire {
    /// Of its link.
    pub key: usize,
    stream: Box<dyn Duplex>,
    pub other_end: OtherEnd,
    input: Vec<u8>,
    /// Whether the last time slice has left some of the input.
    has_yielded: bool,
    pub opened: Time,
    /// When it will have been silent for too long, or have taken too long to prove itself.
    pub dead_at: Time,
    pub next_heartbeat: Time,
    pub up_since: Option<Time>,
    /// Whether some output has yet to reach the socket.
    pub is_behind: bool,
    is_announced: bool,
}

impl Wire {
    pub fn new(
        key: usize,
        stream: Box<dyn Duplex>,
        other_end: OtherEnd,
        opened: Time,
        timeout: Duration,
    ) -> Self {
        let dead_at = opened + timeout;
        let (input, up_since, is_behind, is_announced, has_yielded) = Default::default();
        Self {
            key,
            stream,
            other_end,
            input,
            has_yielded,
            opened,
            dead_at,
            next_heartbeat: dead_at,
            up_since,
            is_behind,
            is_announced,
        }
    }

    /// One read a turn, so that a flood from there cannot starve the clients here.
    pub fn read<P: Has<Links>>(
        &mut self,
        buffer: &mut [u8],
        (plan, secret): (&Plan, &Secret),
        kernel: &mut Kernel<P>,
        task: &mut task::Context<'_>,
    ) -> io::Result<()> {
        let max_output = MAX_OUTPUT.min(kernel.feature().memory_limit / 2);
        let (now, state) = (kernel.now(), link(kernel, self.key));
        let is_listening = !matches!(state.phase, Phase::Connecting(_))
            && (state.output.len() as u64) < max_output
            && !state.inbound.is_full()
            && !self.has_yielded;
        let mut buffer = ReadBuf::new(buffer);
        let has_read =
            is_listening && Pin::new(&mut self.stream).poll_read(task, &mut buffer)?.is_ready();
        self.input.extend_from_slice(buffer.filled());
        let had_yielded = self.has_yielded;
        self.hand_over(secret, kernel);
        if has_read && buffer.filled().is_empty() {
            return Err(io::Error::other("it has closed the connection"));
        } else if has_read || had_yielded || self.has_yielded {
            self.dead_at = if self.up_since.is_some() { now + plan.timeout } else { self.dead_at };
            task.waker().wake_by_ref();
        }
        if self.dead_at <= now {
            return Err(io::Error::other(format!(
                "it is silent for `{}.timeout`",
                plan.shape.feature()
            )));
        }
        Ok(())
    }

    fn hand_over<P: Has<Links>>(&mut self, secret: &Secret, kernel: &mut Kernel<P>) {
        if self.input.is_empty() {
            return;
        }
        kernel.begin_slice();
        let taken = inbound::receive(kernel, self.key, &self.input, secret);
        self.input.drain(..taken);
        self.has_yielded = taken > 0 && !self.input.is_empty() && kernel.must_yield();
        if self.input.is_empty() {
            self.input.shrink_to(READ_SIZE);
        }
        link(kernel, self.key).input_memory = self.input.capacity();
    }

    pub fn write<P: Has<Links>>(
        &mut self,
        plan: &Plan,
        kernel: &mut Kernel<P>,
        task: &mut task::Context<'_>,
    ) -> Work {
        let (now, link) = (kernel.now(), link(kernel, self.key));
        link.write_wants();
        let is_new = self.up_since.is_none() && link.is_open();
        if is_new || self.next_heartbeat <= now {
            self.next_heartbeat = now + HEARTBEAT_EVERY;
            link.tell(&Note::Alive);
        }
        let (written, failure) = write_some(&mut self.stream, task, &link.output);
        if let Some(error) = failure {
            link.ending.get_or_insert(error.to_string());
        }
        let is_flushed = Pin::new(&mut self.stream).poll_flush(task).is_ready();
        let (Phase::Open(on), None) = (link.phase, &link.ending) else {
            if link.ending.is_none() {
                link.output.drain(..written);
            }
            return Work::Done;
        };
        let had_room = link.has_room();
        link.output.drain(..written);
        self.is_behind = !is_flushed || !link.output.is_empty();
        if !self.is_behind {
            link.output.shrink_to(READ_SIZE);
        }
        if is_new {
            self.up_since = Some(now);
        }
        // Once each side has had the other's wants, events flow both ways.
        if !self.is_announced
            && link.is_complete
            && link.told.as_ref().is_some_and(|it| it.count <= link.confirmed)
        {
            self.is_announced = true;
            log::info!("{}: linked to {:?} at {}", plan.shape.feature(), link.name, self.other_end);
        }
        if is_new || (written > 0 && !had_room) {
            kernel.writable(on);
            return Work::Left;
        }
        Work::Done
    }
}
