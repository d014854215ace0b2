//! HTTP/1.1: publishing, commands, and subscriptions as server-sent events.
//!
//! Each connection is a task on the broker's thread, and each request a connection of the kernel.
//! A request's handler is plain async code that holds a `Caller`. That queues its calls for the
//! [`Driver`], which alone touches the kernel, and the transport [`Http`] hands back what comes of
//! them.
//!
//! ```text
//! socket -> hyper -> routes -> Caller -> queue -> Driver -> kernel
//!                                ^                          |
//!                                +--------- Link <- Http <--+
//! ```

mod assets;
mod authorization;
mod binding;
mod body;
mod caller;
mod calls;
mod client;
mod command;
mod connection;
mod driver;
mod encoder;
mod feed;
mod first_line;
#[cfg_attr(not(feature = "listeners"), path = "no_listener.rs")]
mod listener;
mod mailbox;
mod memory;
mod newcomers;
mod openapi;
mod pages;
mod problem;
mod publish;
mod response;
mod routes;
mod since;
mod site;
mod socket;
mod stream;
mod subscribe;
mod text;
mod trail;
mod transport;
mod unsent;

pub use self::assets::{Asset, Assets};
pub use self::binding::{Binding, Message, WriteEvent};
pub use self::driver::Driver;
pub use self::problem::Problem;
pub use self::text::Query;
pub use self::transport::Http;
pub use crate::types::settings::Http as Settings;
