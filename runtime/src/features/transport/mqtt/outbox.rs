//! Bytes on their way out. An idle connection holds no buffer: it borrows one for each turn.

use std::mem;
use std::time::Duration;

use super::link::Links;
use super::shared_buffers::{SharedBuffers, Stretch};
use crate::types::ids::ConnectionId;
use crate::types::time::Time;

/// Spare buffers are kept up to this capacity in all, for this long.
const MAX_SPARE: usize = 32 << 20;
const KEEP_SPARES_FOR: Duration = Duration::from_secs(10);
/// Once so much of a packet has come, it moves to a spare buffer: new pages cost more than copying.
pub(super) const LARGE_PACKET: usize = 32 << 10;

/// What one connection has yet to be sent.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    bytes: Vec<u8>,
    written: usize,
    /// It has this only while it has no bytes of its own.
    shared: Stretch,
}

impl Outbox {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len() - self.written + self.shared.len()
    }
}

/// What the outboxes of all connections share.
#[derive(Debug, Default)]
pub(super) struct Outgoing {
    /// Connections that the driver should look at. One may stand twice, or be gone.
    pub stirred: Vec<ConnectionId>,
    /// Bytes appended since the driver last looked.
    pub appended: usize,
    pub shared_buffers: SharedBuffers,
    /// Those that may have a stretch of the shared buffers.
    sharers: Vec<ConnectionId>,
    spares: Vec<Vec<u8>>,
    spare_capacity: usize,
    free_spares_at: Option<Time>,
}

impl Outgoing {
    /// The buffer to which `size` bytes for a connection are about to be appended.
    #[inline(always)]
    pub fn open<'a>(
        &mut self,
        on: ConnectionId,
        outbox: &'a mut Outbox,
        size: usize,
    ) -> &'a mut Vec<u8> {
        if outbox.bytes.is_empty() {
            self.lend(on, outbox);
        }
        self.appended += size;
        &mut outbox.bytes
    }

    fn lend(&mut self, on: ConnectionId, outbox: &mut Outbox) {
        outbox.bytes = self.take_spare();
        self.stirred.push(on);
        outbox.bytes.extend_from_slice(self.shared_buffers.read(mem::take(&mut outbox.shared)));
    }

    /// Appends a packet of the shared buffers, without copying it if that can be.
    #[inline(always)]
    pub fn share(&mut self, on: ConnectionId, outbox: &mut Outbox, packet: Stretch) {
        if !outbox.shared.join(packet) {
            self.begin_or_copy(on, outbox, packet);
        }
    }

    fn begin_or_copy(&mut self, on: ConnectionId, outbox: &mut Outbox, packet: Stretch) {
        if outbox.len() == 0 {
            outbox.shared = packet;
            self.stirred.push(on);
            self.sharers.push(on);
        } else {
            self.open(on, outbox, packet.len());
            outbox.bytes.extend_from_slice(self.shared_buffers.read(packet));
        }
    }

    /// Gives each connection a copy of what it has yet to take from the shared buffers, and rewinds them.
    pub fn rewind(&mut self, links: &mut Links, now: Time) {
        while let Some(on) = self.sharers.pop() {
            if links.get(on).is_some_and(|link| link.outbox.shared.len() > 0) {
                self.lend(on, &mut links[on].outbox);
            }
        }
        if self.shared_buffers.rewind() {
            self.free_spares_at.get_or_insert(now + KEEP_SPARES_FOR);
        }
    }

    pub fn unwritten<'a>(&'a self, outbox: &'a Outbox) -> &'a [u8] {
        match outbox.shared.len() {
            0 => &outbox.bytes[outbox.written..],
            _ => self.shared_buffers.read(outbox.shared),
        }
    }

    /// Notes that the first `count` unwritten bytes have been written.
    pub fn consume(&mut self, outbox: &mut Outbox, count: usize, now: Time) {
        if outbox.shared.len() > 0 {
            outbox.shared.skip(count);
            if outbox.len() == 0 {
                outbox.shared = Stretch::default();
            }
            return;
        }
        outbox.written += count;
        if outbox.len() == 0 {
            self.keep_spare(mem::take(outbox).bytes, now);
        } else if outbox.written > outbox.len() {
            outbox.bytes.drain(..mem::take(&mut outbox.written));
        }
    }

    /// An empty buffer, whose pages the system has mapped already if it has been used before.
    fn take_spare(&mut self) -> Vec<u8> {
        self.spares.pop().inspect(|it| self.spare_capacity -= it.capacity()).unwrap_or_default()
    }

    pub fn keep_spare(&mut self, mut buffer: Vec<u8>, now: Time) {
        if self.spare_capacity + buffer.capacity() <= MAX_SPARE {
            buffer.clear();
            self.spare_capacity += buffer.capacity();
            self.spares.push(buffer);
            self.free_spares_at.get_or_insert(now + KEEP_SPARES_FOR);
        }
    }

    /// Adds to the start of a packet that a client is still sending.
    pub fn gather(&mut self, packet: &mut Vec<u8>, more: &[u8]) {
        if (packet.len() + 1..=packet.len() + more.len()).contains(&LARGE_PACKET) {
            let start = mem::replace(packet, self.take_spare());
            packet.extend_from_slice(&start);
        }
        packet.extend_from_slice(more);
    }

    pub fn deadline(&self) -> Option<Time> {
        self.free_spares_at
    }

    pub fn tick(&mut self, now: Time) {
        if self.free_spares_at.take_if(|due| *due <= now).is_some() {
            (self.spares, self.spare_capacity) = (Vec::new(), 0);
            if self.sharers.is_empty() {
                self.shared_buffers = SharedBuffers::default();
            }
        }
    }
}
