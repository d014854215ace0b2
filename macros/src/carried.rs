//! The sources of this crate, for the generator to carry into products. A proc-macro crate can
//! export only macros, so a macro expands to them.

use proc_macro2::TokenStream;
use quote::quote;

const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
const MANIFEST: &str = include_str!("../Cargo.toml");

pub(crate) fn package() -> TokenStream {
    let sources = SOURCES.iter().map(|(path, text)| quote!((#path, #text)));
    quote!(Package { manifest: #MANIFEST, sources: &[#(#sources),*] })
}
