//! Writes the runtime's `types/settings.rs`, so that the model is the one place that declares a
//! setting. A test holds that file to what is written here.

use anyhow::{Result, bail, ensure};
use brokersmith_model::{Model, Setting, Value};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::rust::{self, Import, camel_ident, snake_ident};
use super::settings::{enum_of, key, member, prefix, split};

const ABOUT: &str =
    " The settings of the kernel and of each built-in feature, with the model's defaults.

 This file is written from the feature model by `UPDATE_EXPECT=1 cargo test -p brokersmith --lib`.";

fn module(model: &Model) -> Result<String> {
    let all = model.settings().map(|(setting, _)| setting).filter(|it| split(it).is_some());
    let all = Vec::from_iter(all);
    let mut items = TokenStream::new();
    for group in all.chunk_by(|a, b| prefix(a) == prefix(b)) {
        items.extend(r#struct(model, group)?);
    }
    let mut choices = Vec::<&Setting>::new();
    for setting in all.iter().copied().filter(|it| !it.choices.is_empty()) {
        match choices.iter().find(|earlier| enum_of(earlier) == enum_of(setting)) {
            Some(earlier) => ensure!(
                earlier.choices == setting.choices,
                "`{}` and `{}` share an enum, and so need the same choices",
                earlier.name,
                setting.name
            ),
            None => choices.push(setting),
        }
    }
    items.extend(choices.into_iter().map(|setting| r#enum(model, setting)));
    let local = [
        Import::new(quote!(super::flag), &["Choice"]),
        Import::new(quote!(super::units), &["Address"]),
    ];
    rust::file(ABOUT, &[&Import::standard(), &local], items)
}

fn r#struct(model: &Model, group: &[&Setting]) -> Result<TokenStream> {
    let field = |setting: &&Setting| {
        let r#type = match &setting.default {
            Value::Switch(_) => quote!(bool),
            Value::Count(_) => quote!(usize),
            Value::Number(_) => quote!(f64),
            Value::Size(_) => quote!(u64),
            Value::Duration(_) => quote!(Duration),
            Value::Text(_) => quote!(String),
            Value::Texts(_) => quote!(Vec<String>),
            Value::Addresses(_) => quote!(Vec<Address>),
            Value::Choice(_) => quote::ToTokens::into_token_stream(enum_of(setting)),
            _ => bail!("`{}` needs a default", setting.name),
        };
        let (about, name) = (format!(" {}", setting.description), snake_ident(key(setting)));
        Ok(quote!(#[doc = #about] pub #name: #r#type))
    };
    let fields = group.iter().map(field).collect::<Result<Vec<_>>>()?;
    let defaults = group.iter().map(|it| member(it, &it.default, &quote!()));
    let defaults = defaults.collect::<Result<Vec<_>>>()?;
    let prefix = prefix(group[0]);
    let (about, name) = (format!(" The `{prefix}.*` settings."), camel_ident(prefix));
    // A part with a feature's name uses its settings too, so those are always there.
    let has_part = model.parts().iter().any(|part| part.name == prefix);
    let owner = model.settings().find(|(it, _)| it.name == group[0].name).and_then(|it| it.1);
    let owner = owner.filter(|_| !has_part).map(|it| &it.name);
    let gate = owner.map(|owner| quote!(#[cfg(feature = #owner)]));
    Ok(quote! {
        #[doc = #about]
        #gate
        #[derive(Clone, Debug)]
        pub struct #name {
            #(#fields),*
        }

        #gate
        impl Default for #name {
            fn default() -> Self {
                Self { #(#defaults),* }
            }
        }
    })
}

/// The kernel reads no setting with a `NAME`, so only their owners need the enums of those.
fn enum_gate(model: &Model, name: &Ident) -> Option<TokenStream> {
    let users = model.settings().filter(|(it, _)| !it.choices.is_empty() && enum_of(it) == *name);
    let users = Vec::from_iter(users);
    users.iter().find_map(|(setting, _)| setting.around_name())?;
    let owners = users.iter().map(|(_, owner)| owner.map(|it| &it.name));
    Some(match &owners.collect::<Option<Vec<_>>>()?[..] {
        [owner] => quote!(#[cfg(feature = #owner)]),
        owners => quote!(#[cfg(any(#(feature = #owners),*))]),
    })
}

fn r#enum(model: &Model, setting: &Setting) -> TokenStream {
    let (name, words) = (enum_of(setting), &setting.choices);
    let gate = enum_gate(model, &name);
    let variants = Vec::from_iter(words.iter().map(|word| camel_ident(word)));
    let (about, each) =
        (format!(" What `{}` can be.", setting.name), words.iter().map(|it| format!(" `{it}`")));
    quote! {
        #[doc = #about]
        #gate
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum #name {
            #(#[doc = #each] #variants),*
        }

        #gate
        impl Choice for #name {
            fn names(&self) -> &'static [&'static str] {
                &[#(#words),*]
            }

            fn choose(&mut self, position: usize) {
                *self = [#(Self::#variants),*][position];
            }
        }
    }
}

#[test]
fn the_runtime_has_the_models_settings() {
    let written = module(&crate::parsers::model().unwrap()).unwrap();
    expect_test::expect_file!["../../../runtime/src/types/settings.rs"].assert_eq(&written);
}
