//! `derive(Event)`: read serde's attributes, build a tree, check it, and expand it.

mod ast;
mod attr;
mod case;
mod expand;
mod topic;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use self::ast::Event;

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    match Event::read(input) {
        Ok(event) => expand::event(&event),
        Err(error) => expand::stub(input, &error),
    }
}
