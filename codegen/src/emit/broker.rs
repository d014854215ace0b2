//! Writes `src/broker.rs`: the type that composes a product's features.
//!
//! The feature `x` is the type `x::X` of the runtime, but for those that [`plug_in`] lists. Its
//! roles say which slots it fills.

use anyhow::{Result, ensure};
use brokersmith_model::{Feature, Kind, Product};
use proc_macro2::TokenStream;
use quote::quote;

use super::rust::{self, Import, camel_ident, nested, snake_ident};
use super::{VERSION, exported, has, program};

/// An extension point of the kernel: an associated type of `Product`, and a field of `Parts`.
struct Slot {
    role: &'static str,
    name: &'static str,
    holds_many: bool,
}

pub(super) const TRANSPORT: &str = "transport";
const SERVICE: &str = "service";
const TYPED: &str = "typed";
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
    Slot { role: "courier", name: "courier", holds_many: false },
    Slot { role: SERVICE, name: "services", holds_many: true },
    Slot { role: "command", name: "commands", holds_many: true },
    Slot { role: "store", name: "store", holds_many: false },
];

/// The roles whose features are handed to other plug-ins, and the alias of each role's type.
const INGREDIENTS: &[(&str, &str)] = &[FORMATS, LANGUAGES, OPERATORS, FITTINGS];
const FORMATS: (&str, &str) = ("format", "Formats");
const LANGUAGES: (&str, &str) = ("language", "Languages");
const OPERATORS: (&str, &str) = ("operator", "Operators");
const FITTINGS: (&str, &str) = ("fitting", "Fittings");

/// What stands in a slot.
struct PlugIn {
    r#type: TokenStream,
    value: TokenStream,
}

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

/// The value of one of the [`INGREDIENTS`]. Built-in features need nothing to be made; for others,
/// [`assembly`] defines a closure.
fn ingredient(product: &Product, (role, alias): (&str, &str)) -> TokenStream {
    let (alias, maker) = (camel_ident(alias), snake_ident(alias));
    match &product.in_role(role)[..] {
        [] => quote!(()),
        features if features.iter().all(|it| it.origin.is_none()) => quote!(#alias::default()),
        _ => quote!(#maker()),
    }
}

/// All features of one of the [`INGREDIENTS`] as one.
fn composed(product: &Product, role: &str) -> PlugIn {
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

fn plug_ins(product: &Product, role: &str) -> Vec<PlugIn> {
    // `embedded` speaks through the state machine of `mqtt`, if the product has that.
    let has_mqtt = has(product, "mqtt");
    let features = product.in_role(role).into_iter().filter(|it| !has_mqtt || it.name != EMBEDDED);
    let links = if role == TRANSPORT { product.in_role(program::LINK) } else { Vec::new() };
    let features = features.chain(links).map(|feature| plug_in(product, feature, role));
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
            let toolkit = quote!(scopes::Toolkit::new(#(#ingredients,)* &Self::REGISTRY));
            PlugIn {
                r#type: quote!(scopes::Desk),
                value: quote!(scopes::Desk::new(#gate, #all, #toolkit)),
            }
        }
    }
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

pub(super) fn settings_of(feature: &Feature) -> Option<TokenStream> {
    let field = snake_ident(&feature.name);
    (!feature.settings.is_empty()).then(|| quote!(&settings.#field))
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
    use super::program::{LINK, LISTENER, LOADER};
    use super::{INGREDIENTS, SLOTS};

    #[test]
    fn every_role_in_the_model_has_a_slot() {
        let model = crate::parsers::model().unwrap();
        for role in model.features().iter().flat_map(|feature| &feature.roles) {
            let slots = SLOTS.iter().map(|slot| slot.role).chain([LINK, LISTENER, LOADER]);
            let mut known = slots.chain(INGREDIENTS.iter().map(|(role, _)| *role));
            assert!(known.any(|known| known == role), "no slot for `{role}`");
        }
    }
}
