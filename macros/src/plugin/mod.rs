//! `derive(Plugin)`: read the attributes, build a tree, check it, and expand it.

mod ast;
mod attr;
mod expand;
#[cfg_attr(not(feature = "all-kinds"), path = "not_for_brokers.rs")]
mod for_brokers;
mod settings;
mod valid;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use self::ast::Plugin;

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    match Plugin::read(input).and_then(|plugin| valid::check(&plugin).map(|()| plugin)) {
        Ok(plugin) => expand::plugin(&plugin),
        Err(error) => expand::stub(input, &error),
    }
}
