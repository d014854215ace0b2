//! Generated brokers, tested from outside against the OASIS specifications of MQTT 3.1.1 and 5.
//! Tags such as [MQTT-3.1.4-3] name statements of MQTT 5. It is one binary so that it links once.

mod access;
mod cloudevents;
mod command_line;
mod commands;
mod compiler;
mod connecting;
mod content;
mod durable;
mod embedding;
mod expiry;
mod extensions;
mod framing;
mod http;
mod logging;
mod malformed;
mod minimal;
mod overload;
mod properties;
mod pull;
mod qos;
mod retained;
mod rules;
mod rust_client;
mod sessions;
mod shared;
mod space;
mod stock_clients;
mod subscription_keys;
mod subscriptions;
mod support;
mod tls;
mod topics;
mod websocket;
mod wills;
