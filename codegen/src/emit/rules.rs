//! Writes `src/rules.rs`: each rule as the Rust that constructs its tree.

use anyhow::{Result, anyhow};
use brokersmith_model::{Model, Product, Rule};
use brokersmith_runtime::wiring::QoS;
use brokersmith_runtime::wiring::filter::Mistake;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::rust::{self, Import};
use super::tree::{self, Tree, field, variant};
use crate::rules::template::{self, Piece};

pub(super) fn module(product: &Product) -> Result<String> {
    let names: Vec<_> = (1..=product.rules().len()).map(|n| format_ident!("rule_{n}")).collect();
    let functions =
        names.iter().zip(product.rules()).map(|(name, rule)| function(product.model(), name, rule));
    let functions = functions.collect::<Result<Vec<_>>>()?;
    let standard = [Import::new(quote!(std::time), &["Duration"])];
    let runtime = [
        tree::import(),
        Import::new(quote!(brokersmith_runtime::wiring::rules), &["Piece", "Rule"]),
        Import::wiring(&["QoS"], ["rules"].into_iter()),
    ];
    rust::file(
        " The rules of the product file, compiled.",
        &[&standard, &runtime],
        quote! {
            /// The rules, in the order of the file.
            pub(crate) fn all() -> Vec<Rule> {
                Vec::from([#(#names()),*])
            }

            #(#functions)*
        },
    )
}

fn function(model: &Model, name: &Ident, rule: &Rule) -> Result<TokenStream> {
    let unchecked = |mistake: Mistake| anyhow!("a rule is invalid: {}", mistake.message);
    let Rule { topic, retain, .. } = rule;
    let mut tree = Tree::default();
    let condition = match &rule.condition {
        Some(text) => tree.of(&crate::rules::condition(model, text).map_err(unchecked)?)?,
        None => quote!(Expr::TRUE),
    };
    let parts = tree.parts;
    let pieces = template::parse(rule).map_err(unchecked)?.into_iter().map(|piece| match piece {
        Piece::Text(text) => quote!(Piece::Text(#text)),
        Piece::Field(of_event) => {
            let field = field(&of_event);
            quote!(Piece::Field(#field))
        }
    });
    let qos = match rule.qos.and_then(QoS::from_level).map(variant) {
        Some(qos) => quote!(Some(QoS::#qos)),
        None => quote!(None),
    };
    let written = rule.condition.as_deref().unwrap_or_default();
    // Quoted and escaped, the text stays on the line of its comment.
    let about = rule.condition.iter().map(|text| format!(" where = {text:?}"));
    Ok(quote! {
        #(#[doc = #about])*
        fn #name() -> Rule {
            #(#parts)*
            Rule {
                topic: #topic,
                condition: #condition,
                written: #written,
                publish: Vec::from([#(#pieces),*]),
                qos: #qos,
                retain: #retain,
            }
        }
    })
}
