//! Scopes, on a simulated clock.

#[macro_use]
#[path = "../common/product.rs"]
mod product;

mod changes;
mod definition;
mod mappings;
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../simulated/packets.rs"]
mod packets;
mod policies;
mod rig;
mod sessions;
mod sources;
#[path = "../policies/store.rs"]
mod store;
