//! Writes `src/scopes.rs`: each scope as the Rust that constructs its definition.

use anyhow::{Result, anyhow};
use brokersmith_model::{Product, Scope, ScopeKey};
use brokersmith_runtime::wiring::scopes::Phrase;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::rust::{self, Import};
use super::tree::{self, Tree};

pub(super) fn module(product: &Product) -> Result<String> {
    let names = Vec::from_iter((1..=product.scopes().len()).map(|n| format_ident!("scope_{n}")));
    let functions = names.iter().zip(product.scopes()).map(|(name, scope)| function(name, scope));
    let functions = functions.collect::<Result<Vec<_>>>()?;
    let of_scopes = ["Definition", "Interface", "Phrase"];
    let runtime = [
        tree::import(),
        Import::new(quote!(brokersmith_runtime::wiring::scopes), &of_scopes),
        Import::wiring(&[], ["rules", "scopes"].into_iter()),
    ];
    rust::file(
        " The scopes of the product file, compiled.",
        &[&Import::standard(), &runtime],
        quote! {
            /// The scopes, in the order of the file.
            pub(crate) const ALL: &[fn() -> Definition] = &[#(#names),*];

            #(#functions)*
        },
    )
}

fn function(function: &Ident, scope: &Scope) -> Result<TokenStream> {
    use ScopeKey::{Export, ExportMap, ExportTopics, Import, ImportMap, ImportTopics};
    let mut writer = Writer { scope, tree: Tree::default() };
    let (name, context) = (scope.name(), scope.context());
    let pairs = context.iter().map(|(name, value)| quote!((#name.into(), #value.into())));
    let definition = structure(
        quote!(Definition),
        [
            ("name", Some(quote!(#name.into()))),
            ("parents", writer.texts(ScopeKey::Parents)),
            ("members", writer.texts(ScopeKey::Members)),
            ("export", writer.interface(ExportTopics, Export, ExportMap)?),
            ("import", writer.interface(ImportTopics, Import, ImportMap)?),
            ("context", (!context.is_empty()).then(|| quote!(Vec::from([#(#pairs),*])))),
            ("delivery", writer.phrase(ScopeKey::Delivery)?),
            ("publishing", writer.phrases(ScopeKey::Publishing)?),
        ],
    );
    let parts = writer.tree.parts;
    Ok(quote! {
        fn #function() -> Definition {
            #(#parts)*
            #definition
        }
    })
}

/// A struct with the fields that are given, and the others at their default; unless none is given.
fn structure<const N: usize>(
    name: TokenStream,
    fields: [(&str, Option<TokenStream>); N],
) -> Option<TokenStream> {
    let given = fields.into_iter().filter_map(|(field, value)| {
        let (field, value) = (format_ident!("{field}"), value?);
        Some(quote!(#field: #value))
    });
    let given = Vec::from_iter(given);
    let rest = (given.len() < N).then(|| quote!(..#name::default()));
    (!given.is_empty()).then(|| quote!(#name { #(#given,)* #rest }))
}

/// Each method gives the code of a key's value, if the scope has that key.
struct Writer<'s> {
    scope: &'s Scope,
    tree: Tree,
}

impl Writer<'_> {
    fn interface(
        &mut self,
        topics: ScopeKey,
        filter: ScopeKey,
        mappings: ScopeKey,
    ) -> Result<Option<TokenStream>> {
        let fields = [
            ("topics", self.texts(topics).map(|texts| quote!(Some(#texts)))),
            ("filter", self.phrase(filter)?),
            ("mappings", self.phrases(mappings)?),
        ];
        Ok(structure(quote!(Interface), fields))
    }

    fn texts(&self, key: ScopeKey) -> Option<TokenStream> {
        self.scope.texts(key).map(|texts| quote!(scopes::texts(&[#(#texts),*])))
    }

    fn phrase(&mut self, key: ScopeKey) -> Result<Option<TokenStream>> {
        Ok(self.compile(key)?.pop().map(|phrase| quote!(Some(#phrase))))
    }

    fn phrases(&mut self, key: ScopeKey) -> Result<Option<TokenStream>> {
        let phrases = self.compile(key)?;
        Ok((!phrases.is_empty()).then(|| quote!(Vec::from([#(#phrases),*]))))
    }

    fn compile(&mut self, key: ScopeKey) -> Result<Vec<TokenStream>> {
        let compile = |text: &String| {
            let phrase = Phrase::parse(text).map_err(|it| anyhow!("invalid scope: {}", it.message));
            let expr = self.tree.of(&phrase?.expr)?;
            Ok(quote!(Phrase::new(#text, #expr)))
        };
        self.scope.texts(key).unwrap_or_default().iter().map(compile).collect()
    }
}
