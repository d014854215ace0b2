//! The type of each feature in each of its roles, and the expression that makes it.
//!
//! The feature `x` is the type `x::X` of the runtime, but for those that [`plug_in`] lists.

use brokersmith_model::{Feature, Product};
use proc_macro2::TokenStream;
use quote::quote;

use super::broker::{EMBEDDED, SERVICE, TRANSPORT, TYPED};
use super::rust::{camel_ident, nested, snake_ident};
use super::{exported, has, program};

/// The roles whose features are handed to other plug-ins, and the alias of each role's type.
pub(super) const INGREDIENTS: &[(&str, &str)] = &[FORMATS, LANGUAGES, OPERATORS, FITTINGS];
pub(super) const FORMATS: (&str, &str) = ("format", "Formats");
const LANGUAGES: (&str, &str) = ("language", "Languages");
const OPERATORS: (&str, &str) = ("operator", "Operators");
const FITTINGS: (&str, &str) = ("scope-plugin", "ScopePlugins");

/// What stands in a slot.
pub(super) struct PlugIn {
    pub r#type: TokenStream,
    pub value: TokenStream,
}

pub(super) fn plug_ins(product: &Product, role: &str) -> Vec<PlugIn> {
    // `embedded` speaks through the state machine of `mqtt`, if the product has that.
    let has_mqtt = has(product, "mqtt");
    let features = product.in_role(role).into_iter().filter(|it| !has_mqtt || it.name != EMBEDDED);
    let mut features = Vec::from_iter(features);
    // A request goes no further than the command that answers it, and `usage` must see each.
    features.sort_by_key(|it| role != "command" || it.name != "usage");
    let links = if role == TRANSPORT { product.in_role(program::LINK) } else { Vec::new() };
    let features = features.into_iter().chain(links).map(|feature| plug_in(product, feature, role));
    let has_rules = role == SERVICE && !product.rules().is_empty();
    features.chain(has_rules.then(|| rules(product))).collect()
}

fn rules(product: &Product) -> PlugIn {
    let operator_memory = match product.in_role("operator")[..] {
        [] => quote!(0),
        _ => quote!(settings.content.operator_memory),
    };
    let (operators, formats) = (ingredient(product, OPERATORS), ingredient(product, FORMATS));
    let value = quote! {
        rules::Rules::new(
            super::rules::all(), #operators, #formats, &Self::REGISTRY,
            #operator_memory
        )
    };
    PlugIn { r#type: quote!(rules::Rules), value }
}

fn scopes(product: &Product, role: &str) -> PlugIn {
    let naming = camel_ident(if has(product, "auth") { "user" } else { "client" });
    let settings = quote!(&settings.scopes, scopes::Naming::#naming);
    let gate = quote!(scopes::Scopes::new(#settings, services));
    match role {
        "visibility" => PlugIn { r#type: quote!(scopes::Scopes), value: gate },
        SERVICE => {
            PlugIn { r#type: quote!(scopes::Admins), value: quote!(scopes::Admins::new(#settings)) }
        }
        _ => {
            let all =
                if product.scopes().is_empty() { quote!(&[]) } else { quote!(super::scopes::ALL) };
            let ingredients = [FITTINGS, OPERATORS, FORMATS].map(|it| ingredient(product, it));
            let toolkit = quote!(scopes::Factory::new(#(#ingredients,)* &Self::REGISTRY));
            PlugIn {
                r#type: quote!(scopes::Desk),
                value: quote!(scopes::Desk::new(#gate, #all, #toolkit)),
            }
        }
    }
}

fn usage(product: &Product) -> PlugIn {
    // No request shows that these are at work.
    let conditions = [
        ("nats", quote!(true)),
        ("federation", quote!(!settings.federation.secret_file.is_empty())),
        ("peers", quote!(!settings.peers.secret_file.is_empty())),
        ("bridge", quote!(settings.bridge.iter().next().is_some())),
        ("channel-limits", quote!(!settings.channel_limits.topics.is_empty())),
        ("tls", quote!(!settings.tls.cert.is_empty())),
        ("auth", quote!(Self::options(settings).authenticates)),
        ("acl", quote!(!settings.acl.file.is_empty())),
        ("config-file", quote!(config_file::is_given())),
        ("threads", quote!(true)),
    ];
    let present = conditions.into_iter().filter(|(name, _)| has(product, name));
    let scopes = (!product.scopes().is_empty()).then(|| ("scopes", quote!(true)));
    let pairs = present.chain(scopes).map(|(name, condition)| quote!((#name, #condition)));
    let value = quote!(usage::Usage::new(&Self::REGISTRY, &[#(#pairs),*], services));
    PlugIn { r#type: quote!(usage::Usage), value }
}

fn plug_in(product: &Product, feature: &Feature, role: &str) -> PlugIn {
    if let Some(origin) = &feature.origin {
        let (r#type, value) = exported::adapter(feature, origin);
        return PlugIn { r#type, value };
    }
    let settings = settings_of(feature);
    match (feature.name.as_str(), role) {
        ("content", "core") => {
            let formats = ingredient(product, FORMATS);
            let value = quote!(content::Content::new(#settings, #formats));
            PlugIn { r#type: quote!(content::Content<Formats>), value }
        }
        ("content", "selector") => {
            let ingredients = [LANGUAGES, OPERATORS, FORMATS].map(|it| ingredient(product, it));
            let value = quote!(content::Compiler::new(#settings, #(#ingredients),*));
            PlugIn { r#type: quote!(content::Compiler<Languages, Operators>), value }
        }
        (name @ ("batch" | "conflate" | "priority"), _) => {
            let (module, name) = (snake_ident(name), camel_ident(name));
            let value = quote!(#module::#name::new(#settings, services));
            PlugIn { r#type: quote!(#module::#name), value }
        }
        ("pull", _) => {
            let name = camel_ident(if role == "policy" { "pull" } else { "desk" });
            PlugIn {
                r#type: quote!(pull::#name),
                value: quote!(pull::#name::new(#settings, services)),
            }
        }
        ("bridge", SERVICE) => {
            PlugIn { r#type: quote!(bridge::Guard), value: quote!(bridge::Guard::default()) }
        }
        (name @ ("federation" | "peers"), _) => {
            let module = snake_ident(name);
            if role == SERVICE {
                return PlugIn {
                    r#type: quote!(#module::Guard),
                    value: quote!(#module::Guard::new(services)),
                };
            }
            let formats = product.in_role(FORMATS.0).into_iter().map(|it| it.name.as_str());
            let unwraps = has(product, "cloudevents").then_some("cloudevents");
            let formats = Vec::from_iter(formats.chain(unwraps)).join(" ");
            let value = quote!(#module::Links::new(#module::plan(#settings), #formats, services));
            PlugIn { r#type: quote!(#module::Links), value }
        }
        ("nats", _) => PlugIn {
            r#type: quote!(nats::Nats),
            value: quote!(nats::Nats::new(#settings, services)),
        },
        ("jetstream", SERVICE) => PlugIn {
            r#type: quote!(jetstream::Custodian),
            value: quote!(jetstream::Custodian::new(services)),
        },
        ("jetstream", _) => PlugIn {
            r#type: quote!(jetstream::Jetstream),
            value: quote!(jetstream::Jetstream::new(#settings, &settings.nats, services)),
        },
        ("scopes", _) => scopes(product, role),
        ("sources", _) => {
            let name = camel_ident(match role {
                "input-filter" => "inspector",
                SERVICE => "recorder",
                _ => "desk",
            });
            PlugIn {
                r#type: quote!(sources::#name),
                value: quote!(sources::#name::new(#settings, services)),
            }
        }
        ("channel-limits", "input-filter") => PlugIn {
            r#type: quote!(channel_limits::TimeToLive),
            value: quote!(channel_limits::TimeToLive::new(#settings)),
        },
        ("auth", SERVICE) => PlugIn {
            r#type: quote!(auth::Auth),
            value: quote!(auth::Auth::new(&Self::options(settings), services)),
        },
        ("auth", _) => PlugIn {
            r#type: quote!(auth::Desk),
            value: quote!(auth::Desk::new(#settings, services)),
        },
        ("acl", _) => PlugIn { r#type: quote!(acl::Acl), value: quote!(acl::Acl::new(services)) },
        ("metrics", "command") => {
            PlugIn { r#type: quote!(metrics::Desk), value: quote!(metrics::Desk::default()) }
        }
        ("console", _) => PlugIn {
            r#type: quote!(console::Console),
            value: quote!(console::Console::new(services)),
        },
        ("usage", SERVICE) => usage(product),
        ("usage", _) => {
            PlugIn { r#type: quote!(usage::Desk), value: quote!(usage::Desk::new(services)) }
        }
        (TYPED, _) => PlugIn {
            r#type: quote!(typed::Typed),
            value: quote!(typed::Typed::new(&event_types())),
        },
        (EMBEDDED, TRANSPORT) => {
            PlugIn { r#type: quote!(embedded::Protocol), value: quote!(embedded::protocol()) }
        }
        ("tree", "command") => {
            PlugIn { r#type: quote!(tree::Schema), value: quote!(tree::Schema::default()) }
        }
        (name, _) => {
            let (module, name) = (snake_ident(name), camel_ident(name));
            let value = match settings {
                Some(settings) => quote!(#module::#name::new(#settings)),
                None => quote!(#module::#name::default()),
            };
            PlugIn { r#type: quote!(#module::#name), value }
        }
    }
}

/// The value of one of the [`INGREDIENTS`]. Built-in features need nothing to be made; for others,
/// the assembly defines a closure.
pub(super) fn ingredient(product: &Product, (role, alias): (&str, &str)) -> TokenStream {
    let (alias, maker) = (camel_ident(alias), snake_ident(alias));
    match &product.in_role(role)[..] {
        [] => quote!(()),
        features if features.iter().all(|it| it.origin.is_none()) => quote!(#alias::default()),
        _ => quote!(#maker()),
    }
}

/// All features of one of the [`INGREDIENTS`] as one.
pub(super) fn composed(product: &Product, role: &str) -> PlugIn {
    let (types, values): (Vec<_>, Vec<_>) =
        plug_ins(product, role).into_iter().map(|it| (it.r#type, it.value)).unzip();
    let is_wrapped = role == FORMATS.0 && !types.is_empty() && has(product, "cloudevents");
    let (r#type, value) = (nested(types.into_iter()), nested(values.into_iter()));
    if !is_wrapped {
        return PlugIn { r#type, value };
    }
    let inner = r#type;
    PlugIn {
        r#type: quote!(cloudevents::Unwrapping<#inner>),
        value: quote!(cloudevents::Unwrapping(#value)),
    }
}

pub(super) fn settings_of(feature: &Feature) -> Option<TokenStream> {
    let field = snake_ident(&feature.name);
    (!feature.settings.is_empty()).then(|| quote!(&settings.#field))
}
