//! Event types, `filter!` and the `typed` feature, in a broker without sockets.

#[macro_use]
#[path = "../common/product.rs"]
mod product;

mod broker;
mod filters;
mod fleet;
mod imports;
mod strict;
mod topics;
mod typed;
mod types;
