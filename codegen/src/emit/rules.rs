//! Writes `src/rules.rs`: each rule as the Rust that constructs its tree.

use anyhow::{Result, anyhow};
use brokersmith_model::Product;
use brokersmith_runtime::wiring::rules::{Body, Piece, Rule};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::rust::{self, Import};
use super::tree::{self, Tree, field, variant};

pub(super) fn module(product: &Product) -> Result<String> {
    let names: Vec<_> = (1..=product.rules().len()).map(|n| format_ident!("rule_{n}")).collect();
    let functions = names.iter().zip(product.rules()).map(|(name, rule)| {
        let read = crate::rules::written(rule).read();
        function(name, &read.map_err(|why| anyhow!("a rule is invalid: {why}"))?)
    });
    let functions = functions.collect::<Result<Vec<_>>>()?;
    let runtime = [
        tree::import(),
        Import::new(quote!(brokersmith_runtime::wiring::rules), &["Body", "Piece", "Rule"]),
        Import::wiring(&["QoS"], ["rules"].into_iter()),
    ];
    rust::file(
        " The rules of the product file, compiled.",
        &[&Import::standard(), &runtime],
        quote! {
            /// The rules, in the order of the file.
            pub(crate) fn all() -> Vec<Rule> {
                Vec::from([#(#names()),*])
            }

            #(#functions)*
        },
    )
}

fn function(name: &Ident, rule: &Rule) -> Result<TokenStream> {
    let Rule { topic, condition, written, publish, body, qos, retain } = rule;
    let mut tree = Tree::default();
    let (condition, publish) = (tree.of(condition)?, template(publish));
    let body = match body {
        Body::Same => quote!(Body::Same),
        Body::Text(pieces) => {
            let pieces = template(pieces);
            quote!(Body::Text(#pieces))
        }
        Body::Select(members) => {
            let names = members.iter().map(|(name, _)| name);
            let values = members.iter().map(|(_, it)| tree.of(it)).collect::<Result<Vec<_>>>()?;
            quote!(Body::Select(Vec::from([#((#names.into(), #values)),*])))
        }
    };
    let parts = tree.parts;
    let qos = match qos.map(variant) {
        Some(qos) => quote!(Some(QoS::#qos)),
        None => quote!(None),
    };
    Ok(quote! {
        fn #name() -> Rule {
            #(#parts)*
            Rule {
                topic: #topic.into(),
                condition: #condition,
                written: #written.into(),
                publish: #publish,
                body: #body,
                qos: #qos,
                retain: #retain,
            }
        }
    })
}

fn template(pieces: &[Piece]) -> TokenStream {
    let pieces = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => quote!(Piece::Text(#text.into())),
        Piece::Field(of_event) => {
            let field = field(of_event);
            quote!(Piece::Field(#field))
        }
    });
    quote!(Vec::from([#(#pieces),*]))
}
