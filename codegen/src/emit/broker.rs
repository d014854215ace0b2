//! Writes `src/broker.rs`: a struct with a field for each feature, and the fields that fill each role.

use anyhow::{Result, bail};
use brokersmith_model::{Feature, Product};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::members::{self, Member};
use super::rust::{self, Import, camel_ident, snake_ident};
use super::{VERSION, program};

/// The roles that several features may fill: each with its method of `Product`, and its trait.
const CHAINS: [(&str, &str, &str); 9] = [
    ("core", "cores", "core"),
    ("service", "services", "service"),
    ("input-filter", "input_filters", "input-filter"),
    ("output-filter", "output_filters", "output-filter"),
    ("validator", "validators", "validator"),
    ("limiter", "limiters", "limiter"),
    ("replay", "replays", "replay"),
    ("cluster", "clusters", "cluster"),
    ("command", "commands", "commands"),
];

/// The roles that one feature may fill, whose method and trait have their name.
const SINGLES: [&str; 4] = ["selector", "mailboxes", "triggers", "archive"];

/// The roles that the kernel borrows as a type of the product's choice.
const LENT: [&str; 2] = ["qos-handler", "groups"];

/// The roles whose code is handed the kernel, and finds its feature there.
const REACHED: [&str; 3] = ["driver", "transport", "importer"];

/// What the file may need of the runtime, beside its features.
const IMPORTS: &str = "AdapterOf Archive Authenticator Cluster Commands ConfigSource Context Core \
    Define Driver Env Extends Feature Flag Has Importer InputFilter Kind Layer Limiter Mailboxes \
    Open Options OutputFilter Parts Plain Policies Product Program ReadConfig Registry Reload \
    Replay Selector Service StartError Stop Tool ToolEntry Transport Triggers Validator";

pub(super) fn module(product: &Product) -> Result<String> {
    let all = members::all(product);
    let kept = || all.iter().filter(|it| it.is_kept());
    let (fields, types) = (kept().map(Member::ident), kept().map(Member::r#type));
    let (roles, registry) = (roles(product)?, registry(product));
    let reachable = kept().filter(|it| it.origin.is_none());
    let reachable = reachable.filter(|it| REACHED.iter().any(|role| it.wiring.fills(role)));
    let access = reachable.map(access);
    let unfilled = unfilled_fields(product);
    let program = program::implementation(product, &all, &unfilled);

    let modules = all.iter().filter(|it| it.origin.is_none()).map(|it| it.name).chain(["named"]);
    let chain = Import::new(quote!(brokersmith_runtime), &["chain"]);
    let runtime = [chain, Import::wiring(&Vec::from_iter(IMPORTS.split(' ')), modules)];
    let local = [Import::new(quote!(super::settings), &["FLAGS", "Settings"])];
    let about = format!(" The `{}` broker.", product.name());
    let items = quote! {
        #[doc = #about]
        #[allow(dead_code, reason = "a feature may do all its work as it is made")]
        pub(crate) struct Broker {
            #(#fields: #types,)*
            #(#unfilled: (),)*
        }

        impl Product for Broker {
            #roles

            const REGISTRY: Registry = #registry;
        }

        #(#access)*

        #program
    };
    rust::file(" Composes the broker from its features.", &[&runtime, &local], items)
}

/// The field that stands in one of the [`LENT`] roles, if no feature fills that.
fn unfilled(role: &str) -> Ident {
    snake_ident(&format!("no-{role}"))
}

fn unfilled_fields(product: &Product) -> Vec<Ident> {
    LENT.into_iter().filter(|role| product.in_role(role).is_empty()).map(unfilled).collect()
}

/// How a driver reaches its feature.
fn access(member: &Member) -> TokenStream {
    let (field, r#type) = (member.ident(), member.r#type());
    quote! {
        impl Has<#r#type> for Broker {
            #[inline(always)]
            fn get(&mut self) -> &mut #r#type {
                &mut self.#field
            }
        }
    }
}

fn chain(members: &[Member]) -> TokenStream {
    let fields = members.iter().map(Member::ident);
    quote!(chain![#(self.#fields),*])
}

fn only<'m>(product: &Product<'m>, role: &str) -> Result<Option<Member<'m>>> {
    match &members::in_role(product, role)[..] {
        [_, _, ..] => bail!("the model allows several features as `{role}`"),
        members => Ok(members.first().cloned()),
    }
}

/// The items of `Product` whose defaults do not fit.
fn roles(product: &Product) -> Result<TokenStream> {
    let mut items = delivery(product)?;
    for (role, method, r#trait) in CHAINS {
        let members = members::in_role(product, role);
        let (method, r#trait, chain) = (snake_ident(method), camel_ident(r#trait), chain(&members));
        items.extend((!members.is_empty()).then(|| {
            quote! {
                #[inline(always)]
                fn #method(&mut self) -> impl #r#trait {
                    #chain
                }
            }
        }));
    }
    for role in SINGLES {
        let (method, r#trait) = (snake_ident(role), camel_ident(role));
        items.extend(only(product, role)?.as_ref().map(Member::ident).map(|field| {
            quote! {
                #[inline(always)]
                fn #method(&mut self) -> Option<&mut dyn #r#trait> {
                    Some(&mut self.#field)
                }
            }
        }));
    }
    let fields = |role| {
        Some(Vec::from_iter(members::in_role(product, role).iter().map(Member::ident)))
            .filter(|it| !it.is_empty())
    };
    items.extend(fields("authenticator").map(|fields| {
        quote! {
            fn authenticators(&mut self) -> Vec<&mut dyn Authenticator> {
                vec![#(&mut self.#fields),*]
            }
        }
    }));
    items.extend(fields("stop").map(|fields| {
        quote! {
            fn stop(&mut self, cx: &mut Context<'_>) {
                #(Stop::stop(&mut self.#fields, cx);)*
            }
        }
    }));
    Ok(items)
}

fn delivery(product: &Product) -> Result<TokenStream> {
    let transports = ["transport", "link"].map(|role| members::in_role(product, role)).concat();
    let (transports, policies) = (chain(&transports), chain(&members::in_role(product, "policy")));
    let lend = |member: &Member| {
        let field = member.ident();
        quote!(&mut self.#field)
    };
    let single = |role| -> Result<_> {
        let field = unfilled(role);
        let unfilled = (quote!(()), quote!(&mut self.#field));
        Ok(only(product, role)?.map_or(unfilled, |it| (it.r#type(), lend(&it))))
    };
    let ((qos_type, qos_handler), (groups_type, groups)) =
        (single("qos-handler")?, single("groups")?);
    let boundaries = only(product, "boundaries")?.as_ref().map(lend);
    let boundaries = boundaries.map_or(quote!(None), |it| quote!(Some(#it)));
    Ok(quote! {
        type QosHandler = #qos_type;
        type Groups = #groups_type;

        #[inline(always)]
        fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies> {
            Parts {
                transports: #transports,
                policies: #policies,
                qos_handler: #qos_handler,
                groups: #groups,
                boundaries: #boundaries,
            }
        }
    })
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
    let mut absent = Vec::new();
    for feature in product.model().features() {
        for (kind, names) in &feature.provides {
            let names = names.iter().filter(|name| !offered.contains(&(kind, name)));
            let words =
                Vec::from_iter([&feature.name, kind].into_iter().chain(names).map(String::as_str));
            absent.extend((words.len() > 2).then(|| words.join(",") + "\n"));
        }
    }
    let (name, features) = (product.name(), product.features().map(|feature| &feature.name));
    let version = product.version().unwrap_or_default();
    quote!(Registry {
        product: #name,
        product_version: #version,
        version: #VERSION,
        features: &[#(#features),*],
        provided: &[#(#provided),*],
        absent: concat!(#(#absent),*),
    })
}
