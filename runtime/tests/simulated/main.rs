//! The kernel and MQTT without sockets, on a simulated clock, among plug-ins that the tests steer.

#[macro_use]
#[path = "../common/product.rs"]
mod product;

mod backpressure;
mod deferred;
mod extension_points;
mod lab;
mod mailboxes;
mod memory;
mod packets;
mod sim;
mod slow_store;
mod timers;
mod turns;
