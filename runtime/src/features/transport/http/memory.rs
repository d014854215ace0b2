//! HTTP's shares of `limits.memory`. Its tasks allocate between the loop's turns, where the kernel
//! cannot stop them, so they take from pools of a fixed size.

use std::cell::Cell;
use std::rc::Rc;

/// What a connection takes at least: its task, its socket and hyper's two buffers.
pub(super) const CONNECTION: u64 = 20 << 10;
/// What hyper may hold of a stream whose client does not read.
pub(super) const STALLED_STREAM: u64 = 192 << 10;
/// A holder of no more than this may take a pool to twice its size.
const SMALL: u64 = 64 << 10;

/// What the tasks of all connections hold.
pub(super) struct Memory {
    /// How many connections there is memory for.
    pub max_connections: usize,
    pub connections: Cell<usize>,
    /// The bodies of requests, and large responses that their clients are slow to take.
    pub bodies: Rc<Pool>,
    /// What hyper's read buffers have grown by. They never shrink.
    pub read_buffers: Rc<Pool>,
}

pub(super) struct Pool {
    size: u64,
    taken: Cell<u64>,
}

/// A part of a pool, which goes back when this is dropped.
pub(super) struct Reservation {
    pool: Rc<Pool>,
    bytes: u64,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        let pool = |size| Rc::new(Pool { size, taken: Cell::new(0) });
        Self {
            max_connections: usize::try_from(limit / 4 / CONNECTION).unwrap_or(usize::MAX),
            connections: Cell::new(0),
            bodies: pool(limit / 8),
            read_buffers: pool(limit / 32),
        }
    }

    pub fn total(&self) -> u64 {
        self.connections.get() as u64 * CONNECTION
            + self.bodies.taken.get()
            + self.read_buffers.taken.get()
    }
}

impl Reservation {
    /// Nothing yet, of `pool`.
    pub fn new(pool: &Rc<Pool>) -> Self {
        Self { pool: Rc::clone(pool), bytes: 0 }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Makes it at least `bytes`, or says that the pool has no room. One that is nearly empty has
    /// room for anything, so that no allowed size is refused for ever.
    pub fn grow_to(&mut self, bytes: u64) -> bool {
        if bytes <= self.bytes {
            return true;
        }
        let Pool { size, taken } = &*self.pool;
        let others = taken.get() - self.bytes;
        let most = if bytes <= SMALL { 2 * size } else { *size };
        let has_room = others + bytes <= most || others < size / 4;
        if has_room {
            taken.set(others + bytes);
            self.bytes = bytes;
        }
        has_room
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.taken.update(|taken| taken - self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_bodies_leave_room_for_small_ones_and_one_alone_always_fits() {
        let memory = Memory::new(64 << 20);
        let [mut first, mut second] = [(); 2].map(|()| Reservation::new(&memory.bodies));
        assert!(first.grow_to(12 << 20));
        assert!(!second.grow_to(1 << 20));
        assert!(second.grow_to(SMALL));
        assert_eq!(memory.total(), (12 << 20) + SMALL);
        drop(first);
        assert!(second.grow_to(16 << 20));
        drop(second);
        assert_eq!(memory.total(), 0);
    }
}
