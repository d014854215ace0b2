//! Operators, written in `sql` and run on a simulated clock.

#[path = "../common/product.rs"]
mod product;

mod arguments;
mod eviction;
mod models;
mod nesting;
mod results;
mod rig;
mod sequence;
mod window;
