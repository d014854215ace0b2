//! Notification policies and channel limits, on a simulated clock.

#[macro_use]
#[path = "../common/product.rs"]
mod product;

mod delivery;
mod limits;
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../simulated/packets.rs"]
mod packets;
mod restart;
mod rig;
mod store;
