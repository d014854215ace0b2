//! Stands in for `for_brokers.rs` where only functions and operators can run, as in a client.

use proc_macro2::TokenStream;
use quote::quote;

use super::ast::Plugin;
use super::settings::Setting;

pub(super) fn implied_settings(_: &Plugin<'_>) -> impl Iterator<Item = Setting> {
    std::iter::empty()
}

pub(super) fn making(_: &Plugin<'_>, _: &TokenStream) -> (TokenStream, TokenStream) {
    let why = "this kind of plug-in needs the Cargo feature `extension` of `brokersmith-runtime`";
    (quote!(Make), quote!(::core::compile_error!(#why);))
}
