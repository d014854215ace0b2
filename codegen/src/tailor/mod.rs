//! Cuts a crate down to what some of its Cargo features compile.
//!
//! It follows `mod` lines and `cfg`s from `src/lib.rs`, as rustc would, so it needs no list of files.

mod condition;
mod cut;
mod features;
mod sources;
#[cfg(test)]
mod tests;

pub(crate) use self::features::Features;
pub(crate) use self::sources::sources;
