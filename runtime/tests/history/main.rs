//! The feature `history`, in a kernel on a simulated clock.

#[macro_use]
#[path = "../common/product.rs"]
mod product;
#[path = "../simulated/packets.rs"]
#[allow(dead_code, reason = "the tests of MQTT use the rest")]
mod packets;
#[path = "../simulated/slow_store.rs"]
#[allow(dead_code, reason = "the tests of MQTT use the rest")]
mod slow_store;

mod command;
mod operators;
mod replay;
mod rig;
mod trimming;
