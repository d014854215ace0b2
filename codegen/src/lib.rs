//! Brokersmith is a compiler for message brokers. It checks a product file against a feature
//! model, and generates a Rust crate whose binary holds those features and nothing else.
//!
//! This crate is the `brokersmith` command. Its one function, [`compile`], is for build scripts.

mod bridges;
mod build_script;
mod cargo;
mod cases;
mod cli;
mod configure;
mod digest;
mod draft;
mod emit;
mod extensions;
mod folder;
mod includes;
mod infer;
mod input;
mod listeners;
mod lock;
mod package;
mod parsers;
mod paths;
mod platform;
mod reference;
mod rules;
mod scopes;
mod tailor;
mod terminal;

pub use build_script::compile;
#[doc(hidden)]
pub use cli::main;
