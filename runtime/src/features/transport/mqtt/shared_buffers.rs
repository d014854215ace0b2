//! Packets that are encoded once, and written to many connections from the same bytes.
//!
//! While a connection gets just what its neighbours do, its output is one growing stretch of a shared buffer.
//! So nothing is copied for it, and the system reads what is still in the cache.

use std::num::NonZeroU64;
use std::ops::Range;

use crate::mqtt_codec::{Version, encode};
use crate::types::delivery::Delivery;
use crate::types::event::QoS;
use crate::types::time::Time;

/// A shared buffer of this length takes no more. With the largest packet added, its offsets fit 32 bits.
const LONGEST: usize = 64 << 20;

/// Whole packets in a shared buffer, or what is left of them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stretch {
    is_v5: bool,
    start: u32,
    end: u32,
}

impl Stretch {
    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Takes in `next`, if that follows on it.
    #[inline(always)]
    pub fn join(&mut self, next: Self) -> bool {
        let follows = self.end == next.start && self.start != self.end;
        if follows {
            self.end = next.end;
        }
        follows
    }

    pub fn skip(&mut self, count: usize) {
        self.start += count as u32;
    }
}

#[derive(Debug, Default)]
struct SharedBuffer {
    bytes: Vec<u8>,
    /// The broadcast that it ends with, and where that begins.
    last: Option<NonZeroU64>,
    last_start: u32,
}

/// One for each version of MQTT.
#[derive(Debug, Default)]
pub(super) struct SharedBuffers([SharedBuffer; 2]);

impl SharedBuffers {
    /// The packet of a delivery that is the same for many. New bytes are added to `appended`.
    #[inline(always)]
    pub fn record(
        &mut self,
        delivery: &Delivery<'_>,
        version: Version,
        now: Time,
        appended: &mut usize,
    ) -> Option<Stretch> {
        delivery.broadcast?;
        let is_plain = delivery.prefix.is_empty() && delivery.identifiers.is_empty();
        if !is_plain || delivery.retain || delivery.qos != QoS::AtMostOnce {
            return None;
        }
        let is_v5 = version == Version::V5;
        let shared_buffer = &mut self.0[usize::from(is_v5)];
        if shared_buffer.last != delivery.broadcast {
            *appended += shared_buffer.append(*delivery, version, now)?;
        }
        Some(Stretch {
            is_v5,
            start: shared_buffer.last_start,
            end: shared_buffer.bytes.len() as u32,
        })
    }

    pub fn read(&self, stretch: Stretch) -> &[u8] {
        let (_, whole, range) = self.locate(stretch);
        &whole[range]
    }

    /// Which of the buffers a stretch is in, all its bytes, and the stretch's among them.
    pub fn locate(&self, stretch: Stretch) -> (usize, &[u8], Range<usize>) {
        let position = usize::from(stretch.is_v5);
        (position, &self.0[position].bytes, stretch.start as usize..stretch.end as usize)
    }

    pub fn capacity(&self) -> usize {
        self.0[0].bytes.capacity() + self.0[1].bytes.capacity()
    }

    /// Begins anew, and says whether they have been used. No stretch may be left.
    pub fn rewind(&mut self) -> bool {
        self.0.iter_mut().fold(false, |any, shared_buffer| {
            shared_buffer.bytes.clear();
            any | shared_buffer.last.take().is_some()
        })
    }
}

impl SharedBuffer {
    #[inline(never)]
    fn append(&mut self, delivery: Delivery<'_>, version: Version, now: Time) -> Option<usize> {
        let packet =
            encode::Publish::measure(&delivery, version).filter(|_| self.bytes.len() < LONGEST)?;
        (self.last, self.last_start) = (delivery.broadcast, self.bytes.len() as u32);
        packet.write(&mut self.bytes, now);
        Some(packet.size)
    }
}
