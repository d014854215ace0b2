//! Tests of the `brokersmith` command, as its users run it.

mod build;
mod cases;
mod check;
mod commands;
mod dynamic_security;
mod encodings;
mod event_types;
mod extension_files;
mod extensions;
mod generate;
mod go_auth;
mod infer;
mod install;
mod model;
mod mosquitto;
#[cfg(target_os = "linux")]
mod package;
mod paths;
mod rules;
mod sandbox;
mod tailoring;
