//! The `pub use` items of `export!`. Each type is put under the path by which it was listed, so two
//! may have one name, and their own modules may be private.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Ident, Path, Result, Token};

pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let paths = Punctuated::<Path, Token![,]>::parse_terminated.parse2(input)?;
    Ok(module(paths.iter().collect(), 0))
}

/// The items of a module that lies `depth` modules within the list, and that all `paths` lead into.
fn module(paths: Vec<&Path>, depth: usize) -> TokenStream {
    let (here, deeper): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| path.segments.len() == depth + 1);
    let mut inner = BTreeMap::<&Ident, Vec<&Path>>::new();
    for path in deeper {
        inner.entry(&path.segments[depth].ident).or_default().push(path);
    }
    let inner = inner.into_iter().map(|(name, paths)| {
        let items = module(paths, depth + 1);
        quote!(pub mod #name { #items })
    });
    let root: TokenStream = (0..=depth).map(|_| quote!(super::)).collect();
    quote!(#(pub use #root #here;)* #(#inner)*)
}
