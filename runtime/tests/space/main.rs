//! The tuple space without sockets, on a simulated clock and a store that the tests steer.

#[macro_use]
#[path = "../common/product.rs"]
mod product;

mod basics;
mod conservation;
mod ledger;
mod rig;
mod storage;
mod transactions;
