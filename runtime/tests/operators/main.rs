//! Operators, written in `sql` and run on a simulated clock.

#[macro_use]
#[path = "../common/product.rs"]
mod product;
#[allow(dead_code, reason = "the simulated tests use the rest")]
#[path = "../simulated/packets.rs"]
mod packets;
#[allow(dead_code, reason = "the tests of policies use the rest")]
#[path = "../policies/store.rs"]
mod store;

mod alarm;
mod allowance;
mod arguments;
mod broker;
mod changed;
mod correlation;
mod eviction;
mod models;
mod nesting;
mod restarts;
mod results;
mod rig;
mod sequence;
mod window;
