//! The stores: what all must do, and what `disk` and `jetstream` do when things go wrong.

#[path = "../common/product.rs"]
mod product;

mod compliance;
mod failures;
mod fake_disk;
mod migration;
mod model;
mod opening;
mod rig;
mod shared;
mod shared_history;
