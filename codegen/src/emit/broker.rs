//! Writes `src/broker.rs`: the type that composes a product's features. Their roles say which
//! slots they fill.

use anyhow::{Result, ensure};
use brokersmith_model::{Feature, Kind, Product};
use proc_macro2::TokenStream;
use quote::quote;

use super::plug_ins::{FORMATS, INGREDIENTS, composed, ingredient, plug_ins};
use super::rust::{self, Import, camel_ident, nested, snake_ident};
use super::{VERSION, exported, has, program};

/// An extension point of the kernel: an associated type of `Product`, and a field of `Parts`.
struct Slot {
    role: &'static str,
    name: &'static str,
    holds_many: bool,
}

pub(super) const TRANSPORT: &str = "transport";
pub(super) const SERVICE: &str = "service";
pub(super) const TYPED: &str = "typed";
pub(super) const EMBEDDED: &str = "embedded";

const SLOTS: &[Slot] = &[
    Slot { role: TRANSPORT, name: "transports", holds_many: true },
    Slot { role: "input-filter", name: "inputs", holds_many: true },
    Slot { role: "core", name: "cores", holds_many: true },
    Slot { role: "visibility", name: "visibility", holds_many: true },
    Slot { role: "selector", name: "selector", holds_many: false },
    Slot { role: "output-filter", name: "outputs", holds_many: true },
    Slot { role: "policy", name: "policies", holds_many: true },
    Slot { role: "groups", name: "groups", holds_many: false },
    Slot { role: "qos-handler", name: "qos-handler", holds_many: false },
    Slot { role: SERVICE, name: "services", holds_many: true },
    Slot { role: "command", name: "commands", holds_many: true },
    Slot { role: "store", name: "store", holds_many: false },
];

pub(super) fn module(product: &Product) -> Result<String> {
    let (mut types, mut parts) = (Vec::new(), Vec::new());
    for Slot { role, name, holds_many } in SLOTS {
        let plug_ins = plug_ins(product, role);
        ensure!(
            *holds_many || plug_ins.len() <= 1,
            "the model allows several features as `{role}`"
        );
        let (associated, field) = (camel_ident(name), snake_ident(name));
        let composed = nested(plug_ins.iter().map(|it| it.r#type.clone()));
        types.push(quote!(type #associated = #composed;));
        let value = nested(plug_ins.into_iter().map(|it| it.value));
        parts.push(quote!(#field: #value));
    }
    let assembly = assembly(product, &parts);
    let aliases = aliases(product, quote!(#(#types)* #assembly));
    let program = program::implementation(product, &assembly);
    let event_types = event_types(product);
    let registry = registry(product);

    let types_of_runtime = [
        "Absent",
        "Flag",
        "Kind",
        "Loader",
        "Options",
        "Parts",
        "Plain",
        "Product",
        "Program",
        "ReadConfig",
        "Registry",
        "Services",
        "StartError",
        "Tool",
    ];
    let mut types_of_runtime = [&types_of_runtime[..], &exported::ADAPTERS].concat();
    types_of_runtime.sort_unstable();
    let built_in = product.features().filter(|feature| feature.origin.is_none());
    let modules = built_in.map(|feature| feature.name.as_str()).chain(["named", "rules"]);
    let runtime = [Import::wiring(&types_of_runtime, modules)];
    let local = [Import::new(quote!(super::settings), &["FLAGS", "Settings"])];
    let about = format!(
        " The `{}` broker. An extension point that no feature fills is `()`.",
        product.name()
    );
    rust::file(
        " Composes the broker from its features.",
        &[&runtime, &local],
        quote! {
            #aliases

            #[doc = #about]
            pub(crate) struct Broker;

            impl Product for Broker {
                #(#types)*
                const REGISTRY: Registry = #registry;
            }

            #program

            #event_types
        },
    )
}

/// The body of `Program::assemble`.
fn assembly(product: &Product, parts: &[TokenStream]) -> TokenStream {
    let has_policy = !exported::of_kind(product, Kind::Policy).is_empty()
        || product.features().any(|it| matches!(&*it.name, "conflate" | "priority"));
    let for_policies = (has_policy && !product.in_role("format").is_empty()).then(|| {
        let formats = ingredient(product, FORMATS);
        quote!(services.use_formats(#formats);)
    });
    let body = quote! {
        #for_policies
        Parts { limits: settings.limits.clone(), #(#parts),* }
    };
    let code = body.to_string();
    let is_called = |alias: &str| code.contains(&format!("{} ()", snake_ident(alias)));
    let makers = INGREDIENTS.iter().filter(|(_, alias)| is_called(alias)).map(|(role, alias)| {
        let (maker, alias) = (snake_ident(alias), camel_ident(alias));
        let value = composed(product, role).value;
        quote!(let #maker = || -> #alias { #value };)
    });
    quote!(#(#makers)* #body)
}

/// The function that `typed` gets its types from.
fn event_types(product: &Product) -> Option<TokenStream> {
    let types =
        exported::of_kind(product, Kind::Event).into_iter().map(|(_, it)| exported::path(it));
    has(product, TYPED).then(|| {
        quote! {
            /// The event types that the extensions export.
            fn event_types() -> Vec<typed::EventType> {
                Vec::from([#(typed::EventType::of::<#types>()),*])
            }
        }
    })
}

/// Defines the aliases that `code` names.
fn aliases(product: &Product, code: TokenStream) -> TokenStream {
    let named = rust::names_in(code);
    let aliases = INGREDIENTS.iter().map(|(role, alias)| (role, camel_ident(alias)));
    let aliases = aliases.filter(|(_, alias)| named.contains(alias)).map(|(role, alias)| {
        let composed = composed(product, role).r#type;
        quote!(type #alias = #composed;)
    });
    aliases.collect()
}

fn registry(product: &Product) -> TokenStream {
    fn offers(feature: &Feature) -> impl Iterator<Item = (&String, &String)> {
        feature.provides.iter().flat_map(|(kind, names)| names.iter().map(move |name| (kind, name)))
    }
    let mut offered = Vec::new();
    for offer in product.features().flat_map(offers) {
        if !offered.contains(&offer) {
            offered.push(offer);
        }
    }
    let provided = offered.iter().map(|(kind, name)| {
        let kind = camel_ident(kind);
        quote!((Kind::#kind, #name))
    });
    let absent = product.model().features().iter().flat_map(|feature| {
        offers(feature).filter(|offer| !offered.contains(offer)).map(|(kind, name)| {
            let (kind, feature) = (camel_ident(kind), &feature.name);
            quote!(Absent { kind: Kind::#kind, name: #name, feature: #feature })
        })
    });
    let (name, features) = (product.name(), product.features().map(|feature| &feature.name));
    quote!(Registry {
        product: #name,
        version: #VERSION,
        features: &[#(#features),*],
        provided: &[#(#provided),*],
        absent: &[#(#absent),*],
    })
}

#[cfg(test)]
mod tests {
    use super::program::{ENGINE, LINK, LISTENER, LOADER};
    use super::{INGREDIENTS, SLOTS};

    #[test]
    fn every_role_in_the_model_has_a_slot() {
        let model = crate::parsers::model().unwrap();
        for role in model.features().iter().flat_map(|feature| &feature.roles) {
            let slots = SLOTS.iter().map(|slot| slot.role).chain([ENGINE, LINK, LISTENER, LOADER]);
            let mut known = slots.chain(INGREDIENTS.iter().map(|(role, _)| *role));
            assert!(known.any(|known| known == role), "no slot for `{role}`");
        }
    }
}
