//! Features take turns, and keep to their shares of `limits.memory`. Time slices are timed by a
//! stopwatch that moves on each time that it is read, so they end after a fixed amount of work.

#[macro_use]
#[path = "../common/product.rs"]
mod product;

mod memory;
#[allow(dead_code, reason = "these tests send only some kinds of packet")]
#[path = "../simulated/packets.rs"]
mod packets;
mod rig;
mod turns;
