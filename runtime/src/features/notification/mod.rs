//! When, and to whom, matching events are delivered.

#[cfg(feature = "batch")]
pub mod batch;
#[cfg(feature = "conflate")]
pub mod conflate;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "priority")]
pub mod priority;
#[cfg(feature = "pull")]
pub mod pull;
#[cfg(feature = "push")]
pub mod push;
#[cfg(feature = "shared")]
pub mod shared;
#[cfg(feature = "webhook")]
pub mod webhook;
