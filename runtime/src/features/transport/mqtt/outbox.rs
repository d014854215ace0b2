//! Bytes on their way out. An idle connection holds no buffer: it borrows one for each turn.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::chunks::{Chunks, Source};
use super::link::Links;
use super::shared_buffers::{SharedBuffers, Stretch};
use crate::types::delivery::Delivery;
use crate::types::event::SharedEvent;
use crate::types::ids::ConnectionId;
use crate::types::time::Time;

/// Spare buffers are kept up to this capacity in all, for this long.
const MAX_SPARE: usize = 32 << 20;
const KEEP_SPARES_FOR: Duration = Duration::from_secs(10);
/// Once so much of a packet has come, it moves to a spare buffer: new pages cost more than copying.
pub(super) const LARGE_PACKET: usize = 32 << 10;
/// Once this much output has piled up, it is written before more input is taken. One read can
/// otherwise turn into gigabytes, when it fans out.
const MAX_UNWRITTEN: usize = 16 << 20;
/// A payload of this size is worth a system call of its own, if that saves a copy.
pub(super) const LARGE_PAYLOAD: usize = 8 << 10;
/// From this size on, the payload of an event that is queued or retained is written from there.
const NEVER_COPIED: usize = 32 << 10;
/// Large payloads are copied while less than this waits, for the turn and their connection together.
const MAX_COPIED: usize = 1 << 20;
/// A connection that has this many bytes of its own sets them aside, to share what follows.
const MAX_BEFORE_SHARING: usize = 256 << 10;
/// A shorter stretch is not worth a chunk.
const LEAST_CHUNK: usize = 2 << 10;

/// What one connection has yet to be sent: its chunks, and then its own bytes or a stretch.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// Only a connection that is behind has any.
    chunks: Option<Box<Chunks>>,
    in_chunks: usize,
    bytes: Vec<u8>,
    written: usize,
    /// It has this only while it has no bytes of its own.
    shared: Stretch,
}

impl Outbox {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.in_chunks + self.bytes.len() - self.written + self.shared.len()
    }

    /// What counts against `mqtt.send-buffer`. One large event does not, or it would cost a healthy
    /// client the next ones.
    #[cold]
    pub fn backlog(&self) -> usize {
        self.len().saturating_sub(self.chunks.as_ref().map_or(0, |chunks| chunks.longest))
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.chunks.as_ref().map_or(0, |chunks| chunks.memory())
    }

    pub fn shrink(&mut self) {
        shrink(&mut self.bytes);
    }

    fn push_chunk(&mut self, source: Source, range: std::ops::Range<usize>) {
        self.in_chunks += range.len();
        self.chunks.get_or_insert_default().push(source, range);
    }
}

/// Gives back the capacity of a buffer that is less than half full.
pub(super) fn shrink(buffer: &mut Vec<u8>) {
    if buffer.capacity() / 2 > buffer.len() {
        *buffer = buffer.to_vec();
    }
}

/// What the outboxes of all connections share.
#[derive(Debug, Default)]
pub(super) struct Outgoing {
    /// A sixteenth of `limits.memory`.
    allowance: usize,
    /// [`MAX_UNWRITTEN`], or less if memory is.
    max_unwritten: usize,
    /// Connections that the driver should look at. One may stand twice, or be gone.
    pub dirty: Vec<ConnectionId>,
    /// Bytes appended since the driver last looked.
    pub appended: usize,
    pub shared_buffers: SharedBuffers,
    /// Those that may have a stretch of the shared buffers.
    sharers: Vec<ConnectionId>,
    /// Where a topic alias is joined to an event's properties.
    pub alias_properties: Vec<u8>,
    spares: Vec<Vec<u8>>,
    spare_capacity: usize,
    free_spares_at: Option<Time>,
}

impl Outgoing {
    pub fn new(memory_limit: u64) -> Self {
        let allowance = usize::try_from(memory_limit / 16).unwrap_or(usize::MAX / 16);
        Self { allowance, max_unwritten: allowance.min(MAX_UNWRITTEN), ..Self::default() }
    }

    #[inline(always)]
    pub fn must_be_written(&self) -> bool {
        self.appended > self.max_unwritten
    }

    /// Whether a copy of the delivery is needless, or would be one too many.
    #[inline(always)]
    pub fn is_costly(&self, outbox: &Outbox, delivery: &Delivery<'_>) -> bool {
        let size = delivery.event.payload().len();
        if size < LARGE_PAYLOAD {
            return self.appended > 2 * self.allowance;
        }
        self.appended + outbox.len() >= MAX_COPIED
            || size >= 2 * MAX_COPIED
            || size >= NEVER_COPIED && delivery.event.is_shared()
    }

    /// Whether `size` more bytes may be copied. Nothing is written in the middle of a request, so
    /// this is all that bounds the copies of one event.
    pub fn may_copy(&self, outbox: &Outbox, size: usize) -> bool {
        let own = outbox.bytes.len() + outbox.shared.len();
        self.appended <= 2 * self.allowance || own + size < LARGE_PAYLOAD + LEAST_CHUNK
    }

    /// Appends the payload of `event` without copying it.
    pub fn refer(&mut self, on: ConnectionId, outbox: &mut Outbox, event: SharedEvent, now: Time) {
        self.set_aside(on, outbox, now);
        let size = event.view().payload().len();
        outbox.push_chunk(Source::Payload(event), 0..size);
    }

    /// Makes a chunk of a connection's own bytes.
    fn set_aside(&mut self, on: ConnectionId, outbox: &mut Outbox, now: Time) {
        let (bytes, written) = (mem::take(&mut outbox.bytes), mem::take(&mut outbox.written));
        outbox.push_chunk(Source::Packets(bytes[written..].into()), 0..bytes.len() - written);
        self.keep_spare(bytes, now);
        self.dirty.push(on);
    }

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
        self.dirty.push(on);
        self.appended += outbox.shared.len();
        outbox.bytes.extend_from_slice(self.shared_buffers.read(mem::take(&mut outbox.shared)));
    }

    /// Appends a packet of the shared buffers, without copying it if that can be.
    #[inline(always)]
    pub fn share(&mut self, on: ConnectionId, outbox: &mut Outbox, packet: Stretch, now: Time) {
        if !outbox.shared.join(packet) {
            self.begin_or_copy(on, outbox, packet, now);
        }
    }

    fn begin_or_copy(&mut self, on: ConnectionId, outbox: &mut Outbox, packet: Stretch, now: Time) {
        if !outbox.bytes.is_empty() && outbox.bytes.len() + packet.len() >= MAX_BEFORE_SHARING {
            self.set_aside(on, outbox, now);
        }
        if outbox.bytes.is_empty() && outbox.shared.len() == 0 {
            outbox.shared = packet;
            self.dirty.push(on);
            self.sharers.push(on);
        } else {
            self.open(on, outbox, packet.len());
            outbox.bytes.extend_from_slice(self.shared_buffers.read(packet));
        }
    }

    /// Rewinds the shared buffers. Connections get a copy of what they have yet to take from them,
    /// until that has cost as much as one copy of the whole, which the others then share.
    pub fn rewind(&mut self, links: &mut Links, now: Time) {
        let (mut copied, mut kept) = (0, [const { None::<Rc<[u8]>> }; 2]);
        while let Some(on) = self.sharers.pop() {
            if links.get(on).is_none_or(|link| link.outbox.shared.len() == 0) {
                continue;
            }
            let outbox = &mut links[on].outbox;
            let (position, whole, range) = self.shared_buffers.locate(outbox.shared);
            copied += range.len();
            if copied < whole.len() || range.len() < LEAST_CHUNK {
                self.lend(on, outbox);
            } else {
                let whole = kept[position].get_or_insert_with(|| whole.into());
                outbox.push_chunk(Source::Packets(Rc::clone(whole)), range);
                outbox.shared = Stretch::default();
                self.dirty.push(on);
            }
        }
        self.appended = 0;
        if self.shared_buffers.rewind() {
            self.free_spares_at.get_or_insert(now + KEEP_SPARES_FOR);
        }
    }

    pub fn unwritten<'a>(&'a self, outbox: &'a Outbox) -> &'a [u8] {
        match &outbox.chunks {
            Some(chunks) => chunks.first(),
            None if outbox.shared.len() == 0 => &outbox.bytes[outbox.written..],
            None => self.shared_buffers.read(outbox.shared),
        }
    }

    /// Notes that the first `count` unwritten bytes have been written.
    pub fn consume(&mut self, outbox: &mut Outbox, count: usize, now: Time) {
        self.appended = self.appended.saturating_sub(count);
        if let Some(chunks) = &mut outbox.chunks {
            chunks.skip(count);
            outbox.in_chunks -= count;
            outbox.chunks.take_if(|_| outbox.in_chunks == 0);
        } else if outbox.shared.len() > 0 {
            outbox.shared.skip(count);
            if outbox.len() == 0 {
                outbox.shared = Stretch::default();
            }
        } else if count > 0 {
            outbox.written += count;
            if outbox.len() == 0 {
                self.keep_spare(mem::take(outbox).bytes, now);
            } else if outbox.written > outbox.len() {
                outbox.bytes.drain(..mem::take(&mut outbox.written));
            }
        }
    }

    /// An empty buffer, whose pages the system has mapped already if it has been used before.
    fn take_spare(&mut self) -> Vec<u8> {
        self.spares.pop().inspect(|it| self.spare_capacity -= it.capacity()).unwrap_or_default()
    }

    pub fn keep_spare(&mut self, mut buffer: Vec<u8>, now: Time) {
        if self.spare_capacity + buffer.capacity() <= MAX_SPARE.min(self.allowance) {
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
            self.free_spares();
        }
    }

    pub fn free_spares(&mut self) {
        (self.spares, self.spare_capacity) = (Vec::new(), 0);
        if self.sharers.is_empty() {
            self.shared_buffers = SharedBuffers::default();
        }
    }

    /// The memory of the buffers that no connection has.
    pub fn spare_capacity(&self) -> usize {
        self.spare_capacity + self.shared_buffers.capacity()
    }
}
