//! Generated brokers, tested from outside against the OASIS specifications of MQTT 3.1.1 and 5.
//! Tags such as [MQTT-3.1.4-3] name statements of MQTT 5. It is one binary so that it links once.

mod access;
mod administration;
mod aliases;
mod all_products;
mod bridge;
mod broadcast;
mod clock;
mod cloudevents;
mod cluster;
mod command_line;
mod commands;
mod comparison;
mod compiler;
mod connecting;
mod content;
mod demand;
mod dialling_in;
mod durable;
mod embedding;
mod expiry;
mod extensions;
mod factory;
mod framing;
mod history;
mod http;
mod import;
mod links;
mod listeners;
mod logging;
mod malformed;
#[cfg(target_os = "linux")]
mod memory;
mod minimal;
mod overload;
#[cfg(target_os = "linux")]
mod packages;
mod pages;
mod properties;
mod pull;
mod qos;
mod queue_limits;
mod relay;
mod retained;
mod rules;
mod rust_client;
mod scopes;
mod sessions;
mod shared;
#[cfg(target_os = "linux")]
mod site;
mod soak;
mod sources;
mod space;
mod stock_clients;
mod subscription_keys;
mod subscriptions;
mod support;
mod takeover;
mod threads;
mod tls;
mod topics;
mod usage;
mod wasm;
mod websocket;
mod wills;
