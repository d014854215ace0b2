//! Measures generated brokers beside their peers, on Linux. `docs/performance.md` has the method.
//!
//! A [`scenario`] starts each [`broker`] on a core of its own, puts a verified [`load`] on it from
//! another, and gives a table for the [`report`]. To add one, write a function that measures one
//! round, pass it to [`scenario::Bench::interleave`], and list it in [`scenario::ALL`].

pub mod broker;
pub mod fleet;
pub mod load;
pub mod options;
pub mod quotes;
pub mod report;
pub mod scenario;
pub mod system;
pub mod wire;

/// An outcome whose error is a message for whoever runs the benchmark.
pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;
