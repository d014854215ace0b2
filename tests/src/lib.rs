//! The harness of the end-to-end tests: it builds products, runs them on loopback and talks to
//! them with code that shares nothing with the broker.
//!
//! - [`Broker`] starts a product, and its [`Log`] lets a test wait for a line.
//! - [`RawClient`] sends any packet or any bytes, and acknowledges only when told to.
//! - [`StockClient`] is `rumqttc` as an application would use it.
//! - [`Browser`] is headless Chromium.
//! - [`nats`] starts NATS servers, and is a native client of theirs.
//! - [`postgres`] and [`web_server`] are servers for a broker to call.
//! - [`products`] builds the compiler and the products, and [`Process`] runs any command.
//!
//! Everything here panics on the unexpected, and nothing sleeps: a test waits for an event, for
//! at most [`PATIENCE`].
//!
//! # Environment
//!
//! - `BROKERSMITH_TEST_BINARIES` is the absolute path of a folder of ready binaries, named as their
//!   products are (`mqtt`, `minimal`) or `brokersmith`. They are used in place of building; what
//!   the folder lacks is still built.
//! - `BROKERSMITH_TEST_NATS_SERVER` is the absolute path of a `nats-server` to use in place of the
//!   installed one.
//! - `BROKERSMITH_TEST_CROSS_RUSTC` is the absolute path of a `rustc` that has the targets
//!   `aarch64-unknown-linux-gnu` and `wasm32-unknown-unknown`, if the usual one lacks them.
//! - `BROKERSMITH_SCREENSHOTS` is a folder for the pictures that the tests of pages take.
//! - With `CI=true`, a test fails if a program that it needs is missing. Otherwise it says so and
//!   passes.

mod broker;
mod browser;
pub mod certificates;
mod codec;
pub mod http;
mod log;
pub mod nats;
mod packet;
pub mod postgres;
mod process;
pub mod products;
mod raw;
mod stock;
pub mod tunnel;
pub mod walkthrough;
pub mod web_server;

use std::time::Duration;

pub use broker::Broker;
pub use browser::Browser;
pub use codec::decode;
pub use log::Log;
pub use packet::{Ack, ConnAck, Connect, Message, Packet, Subscribe, Version, code};
pub use process::{Outcome, Process, installed, locate, skip};
pub use raw::RawClient;
pub use stock::StockClient;

/// How long a test waits for an event. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Compiles the Rust in the guides, and runs it.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../../docs/client.md")]
    mod client {}
    #[doc = include_str!("../../docs/extending.md")]
    mod extending {}
    #[doc = include_str!("../../docs/typed-events.md")]
    mod typed_events {}
}

/// Makes two tests of each named `fn(Version)`: `NAME::mqtt311` and `NAME::mqtt5`.
#[macro_export]
macro_rules! in_both_versions {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn mqtt311() {
                super::$name($crate::Version::V311);
            }

            #[test]
            fn mqtt5() {
                super::$name($crate::Version::V5);
            }
        }
    )+};
}
