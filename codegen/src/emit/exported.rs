//! How generated code names and makes what extensions export.

use brokersmith_model::{Feature, Kind, Origin, Product};
use proc_macro2::TokenStream;
use quote::quote;

use super::rust::{camel_ident, exact_ident, snake_ident};

/// The adapters that generated code may import.
pub(super) const ADAPTERS: [&str; 9] = [
    "AsCommand",
    "AsCore",
    "AsScopePlugin",
    "AsFunction",
    "AsOperator",
    "AsPolicy",
    "AsService",
    "AsTransport",
    "Single",
];

/// `::geo::brokersmith_exports::Near`. The `::` keeps the crate apart from a module of its name.
pub(super) fn path(origin: &Origin) -> TokenStream {
    let library = exact_ident(&origin.extension.replace('-', "_"));
    let path = origin.type_name.split("::").map(exact_ident);
    quote!(::#library::brokersmith_exports #(::#path)*)
}

/// The type that puts a plug-in into its slot, and the expression that makes it.
pub(super) fn adapter(feature: &Feature, origin: &Origin) -> (TokenStream, TokenStream) {
    let (plug_in, field) = (path(origin), snake_ident(&feature.name));
    let settings = if feature.settings.is_empty() {
        quote!(Default::default())
    } else {
        quote!(settings.#field)
    };
    let adapter = camel_ident(match origin.kind {
        Kind::Function => "as-function",
        Kind::Operator => "as-operator",
        Kind::Policy if origin.fitting.is_some() => "as-scope-plugin",
        Kind::Policy => "as-policy",
        Kind::Command => "as-command",
        Kind::Service => "as-service",
        Kind::Core => "as-core",
        Kind::Transport => {
            return (
                quote!(AsTransport),
                quote!(AsTransport::open::<#plug_in>(&#settings, services)),
            );
        }
        Kind::InputFilter | Kind::OutputFilter | Kind::Language | Kind::Format | Kind::Event => {
            "single"
        }
    });
    (quote!(#adapter<#plug_in>), quote!(#adapter::new(&#settings, services)))
}

/// What the product's extensions export of one kind, in their order.
pub(super) fn of_kind<'m>(product: &Product<'m>, kind: Kind) -> Vec<(&'m Feature, &'m Origin)> {
    let exported = product.features().filter_map(|it| Some((it, it.origin.as_ref()?)));
    exported.filter(|(_, origin)| origin.kind == kind).collect()
}
