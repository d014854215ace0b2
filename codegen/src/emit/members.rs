//! A product's features and parts, as generated code names and makes them.

use brokersmith_model::{Feature, Origin, Product, Wiring};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::rust::{camel_ident, exact_ident, snake_ident};

/// The roles whose values are handed to the `Env`.
const HANDED_OVER: [&str; 6] =
    ["format", "language", "operator", "scope-plugin", "store", "authorizer"];

/// The roles whose features are made first and in this order, since others look them up.
const MADE_FIRST: [&str; 6] =
    ["listener-source", "format", "envelope", "language", "operator", "scope-plugin"];

/// One value of a generated broker.
#[derive(Clone)]
pub(super) struct Member<'m> {
    pub name: &'m str,
    pub wiring: &'m Wiring,
    pub origin: Option<&'m Origin>,
    /// What its field of the settings is named after, if it has any.
    settings: Option<&'m str>,
}

impl<'m> Member<'m> {
    fn of(feature: &'m Feature) -> Self {
        let Feature { name, wiring, origin, settings, .. } = feature;
        let settings = settings.first().map(|it| it.around_name().map_or(&**name, |it| it.0));
        Self { name, wiring, origin: origin.as_ref(), settings }
    }

    /// Its module in the runtime, if it is built in.
    pub fn module(&self) -> Ident {
        snake_ident(self.name)
    }

    /// Its field, and its variable. That of a plug-in is kept apart from all other names.
    pub fn ident(&self) -> Ident {
        match self.origin {
            Some(_) => format_ident!("own_{}", snake_ident(self.name)),
            None => self.module(),
        }
    }

    pub fn r#type(&self) -> TokenStream {
        let Some(plug_in) = self.origin.map(exported) else {
            let (module, name) = (self.module(), camel_ident(self.name));
            return quote!(#module::#name);
        };
        quote!(AdapterOf<#plug_in>)
    }

    pub fn settings(&self) -> TokenStream {
        self.settings.map(snake_ident).map_or(quote!(&()), |field| quote!(&settings.#field))
    }

    /// Those of its roles in which the `Env` takes it.
    pub fn handed_over(&self) -> Vec<&'static str> {
        HANDED_OVER.into_iter().filter(|role| self.wiring.fills(role)).collect()
    }

    /// Whether the broker has a field for it, which it has unless the `Env` takes it whole.
    pub fn is_kept(&self) -> bool {
        let handed_over = self.handed_over().len();
        handed_over == 0 || self.wiring.roles.len() > handed_over || self.wiring.reloaded.is_some()
    }
}

/// `::geo::brokersmith_exports::Near`. The `::` keeps the crate apart from a module of its name.
pub(super) fn exported(origin: &Origin) -> TokenStream {
    let library = exact_ident(&origin.extension.replace('-', "_"));
    let path = origin.type_name.split("::").map(exact_ident);
    quote!(::#library::brokersmith_exports #(::#path)*)
}

fn parts<'m>(product: &Product<'m>) -> impl Iterator<Item = Member<'m>> {
    product.parts().map(|it| Member {
        name: &it.name,
        wiring: &it.wiring,
        origin: None,
        settings: None,
    })
}

/// All of them, in the order in which they are made.
pub(super) fn all<'m>(product: &Product<'m>) -> Vec<Member<'m>> {
    let first = MADE_FIRST.into_iter().flat_map(|role| product.in_role(role));
    let mut features = Vec::<&Feature>::new();
    for feature in first.chain(product.features()).filter(|it| !it.wiring.fills("event-type")) {
        if features.iter().all(|it| it.name != feature.name) {
            features.push(feature);
        }
    }
    features.into_iter().map(Member::of).chain(parts(product)).collect()
}

/// Those that fill a role, in the order in which they run. A part that is a transport leads, as
/// features that are do.
pub(super) fn in_role<'m>(product: &Product<'m>, role: &str) -> Vec<Member<'m>> {
    let (leading, last): (Vec<_>, Vec<_>) = parts(product)
        .filter(|it| it.wiring.fills(role))
        .partition(|it| it.wiring.fills("transport"));
    leading
        .into_iter()
        .chain(product.in_role(role).into_iter().map(Member::of))
        .chain(last)
        .collect()
}
