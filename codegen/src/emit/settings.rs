//! Writes `src/settings.rs`: the product's typed settings, their defaults and their flags.
//!
//! The setting `qos.queue-length` is the field `queue_length` of the runtime's `settings::Qos`,
//! which is the field `qos` of the product's `Settings`.

use anyhow::{Result, bail};
use brokersmith_model::{Holds, Product, Setting, Value};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::rust::{self, Import, camel_ident, snake_ident};
use super::{literals, members};

pub(super) fn module(product: &Product) -> Result<String> {
    let settings: Vec<_> = product.settings().collect();
    let (mut fields, mut defaults) = (Vec::new(), Vec::new());
    for group in settings.chunk_by(|(a, _), (b, _)| prefix(a) == prefix(b)) {
        let (first, value) = group[0];
        if let Some((module, _)) = first.around_name() {
            let (name, default) = (snake_ident(module), named(product, module, group)?);
            let r#type = camel_ident(module);
            fields.push(quote!(pub #name: named::Named<settings::#r#type>));
            defaults.push(quote!(#name: #default));
            continue;
        }
        let name = snake_ident(prefix(first));
        let (field_type, default) = match (value, plug_in_of(product, first)) {
            (_, Some(it)) => {
                let texts = group.iter().flat_map(|(setting, value)| texts(setting, value));
                (
                    quote!(SettingsOf<#it>),
                    quote!(brokersmith_runtime::wiring::settings_of::<#it>(&[#(#texts),*])),
                )
            }
            (Value::Switch(on), None) if prefix(first) == first.name => (quote!(bool), quote!(#on)),
            _ => {
                let r#type = camel_ident(prefix(first));
                let members =
                    group.iter().map(|(it, value)| member(it, value, &quote!(settings::)));
                let members = members.collect::<Result<Vec<_>>>()?;
                (quote!(settings::#r#type), quote!(settings::#r#type { #(#members),* }))
            }
        };
        fields.push(quote!(pub #name: #field_type));
        defaults.push(quote!(#name: #default));
    }
    let flags = settings.iter().map(|(it, value)| flag(product, it, value));
    let flags = flags.collect::<Result<Vec<_>>>()?;

    let modules = ["named", "settings"].into_iter();
    let runtime = [Import::wiring(&["Address", "Field", "Flag", "Origins", "SettingsOf"], modules)];
    rust::file(
        " What can be set, and the defaults of this product.",
        &[&Import::standard(), &runtime],
        quote! {
            /// The settings of the kernel and of each feature.
            pub(crate) struct Settings {
                #(#fields),*
            }

            impl Default for Settings {
                fn default() -> Self {
                    Self { #(#defaults),* }
                }
            }

            /// The flag of each setting, from which the name of its variable follows.
            pub(crate) const FLAGS: &[Flag<Settings>] = &[#(#flags),*];
        },
    )
}

/// The settings with a `NAME` of one feature: their defaults, and those of each name in the file.
fn named(product: &Product, module: &str, group: &[(&Setting, &Value)]) -> Result<TokenStream> {
    let given = Vec::from_iter(product.named_settings().filter(|(_, it, _)| prefix(it) == module));
    let mut additions = Vec::new();
    for (position, (name, ..)) in given.iter().enumerate() {
        if given[..position].iter().all(|(earlier, ..)| earlier != name) {
            let own = given.iter().filter(|(other, ..)| other == name);
            let own = own.map(|(_, it, value)| member_parts(it, value, &quote!(settings::)));
            let (fields, values): (Vec<_>, Vec<_>) = own.collect::<Result<_>>()?;
            additions.push(quote!(.with(#name, |it| { #(it.#fields = #values;)* })));
        }
    }
    let defaults = group.iter().map(|(it, value)| member(it, value, &quote!(settings::)));
    let (module, defaults) = (camel_ident(module), defaults.collect::<Result<Vec<_>>>()?);
    Ok(quote!(named::Named::new(settings::#module { #(#defaults),* }) #(#additions)*))
}

/// `settings.qos.queue_length`.
pub(super) fn place(setting: &Setting) -> TokenStream {
    if let Some((module, key)) = setting.around_name() {
        let (module, field) = (snake_ident(module), snake_ident(key));
        return quote!(settings.#module.chosen().#field);
    }
    let parts = setting.name.rsplit_once('.').map_or(vec![&*setting.name], |(a, b)| vec![a, b]);
    let parts = parts.into_iter().map(snake_ident);
    quote!(settings #(.#parts)*)
}

pub(super) fn prefix(setting: &Setting) -> &str {
    split(setting).map_or(&setting.name, |(prefix, _)| prefix)
}

/// The last part of its name, if that has several.
pub(super) fn key(setting: &Setting) -> &str {
    split(setting).map_or("", |(_, key)| key)
}

/// Its module and its key.
pub(super) fn split(setting: &Setting) -> Option<(&str, &str)> {
    setting.around_name().or(setting.name.rsplit_once('.'))
}

/// The runtime's enum of a setting's choices.
pub(super) fn enum_of(setting: &Setting) -> Ident {
    camel_ident(setting.r#enum.as_deref().unwrap_or(key(setting)))
}

/// The type of the plug-in that a setting belongs to, unless the setting is built in.
pub(super) fn plug_in_of(product: &Product, setting: &Setting) -> Option<TokenStream> {
    let owners =
        product.features().filter(|it| it.name == prefix(setting) && !it.settings.is_empty());
    owners.filter_map(|it| it.origin.as_ref()).map(members::exported).next()
}

/// A plug-in's setting as its key and what a flag would say, for each of its values.
fn texts(setting: &Setting, value: &Value) -> Vec<TokenStream> {
    let key = key(setting);
    let texts = match value {
        Value::Unset => Vec::new(),
        Value::Texts(all) | Value::Addresses(all) => all.clone(),
        one => vec![one.to_string()],
    };
    texts.iter().map(|text| quote!((#key, #text))).collect()
}

/// `queue_length: 5`. `enums` is the path to the enums of choices.
pub(super) fn member(setting: &Setting, value: &Value, enums: &TokenStream) -> Result<TokenStream> {
    member_parts(setting, value, enums).map(|(field, value)| quote!(#field: #value))
}

fn member_parts(
    setting: &Setting,
    value: &Value,
    enums: &TokenStream,
) -> Result<(Ident, TokenStream)> {
    let Some((_, key)) = split(setting) else {
        bail!("the setting `{}` is no switch, and so needs a prefix", setting.name);
    };
    let value = match value {
        Value::Switch(on) => quote!(#on),
        Value::Count(count) => literals::number(*count),
        Value::Number(number) => {
            let number = Literal::f64_unsuffixed(*number);
            quote!(#number)
        }
        Value::Text(text) => quote!(String::from(#text)),
        Value::Texts(texts) => quote!(vec![#(String::from(#texts)),*]),
        Value::Size(bytes) => literals::size(*bytes),
        Value::Duration(time) => literals::duration(*time)?,
        Value::Choice(choice) => {
            let (choices, choice) = (enum_of(setting), camel_ident(choice));
            quote!(#enums #choices::#choice)
        }
        Value::Addresses(addresses) => {
            let addresses = addresses.iter().map(|address| literals::address(address));
            let addresses = addresses.collect::<Result<Vec<_>>>()?;
            quote!(vec![#(#addresses),*])
        }
        _ => bail!("the generator does not know the type of `{}`", setting.name),
    };
    Ok((snake_ident(key), value))
}

fn flag(product: &Product, setting: &Setting, value: &Value) -> Result<TokenStream> {
    let plug_in = plug_in_of(product, setting);
    let Setting { name, description, .. } = setting;
    let place = place(setting);
    let (min, max) = setting.range().into_inner();
    let range = |literal: fn(u64) -> TokenStream| {
        let (min, max) = (literal(min), literal(max));
        quote!(#min..=#max)
    };
    let (range, sizes) = (range(literals::number), range(literals::size));
    let field = match value {
        _ if plug_in.is_some() => {
            let (field, key) = (snake_ident(prefix(setting)), key(setting));
            quote!(brokersmith_runtime::wiring::setting_of::<#plug_in>(&mut settings.#field, #key))
        }
        Value::Switch(_) => quote!(Field::Switch(&mut #place)),
        Value::Count(_) => quote!(Field::Count(&mut #place, #range)),
        Value::Number(_) => quote!(Field::Number(&mut #place)),
        Value::Text(_) if setting.holds == Some(Holds::Origins) => {
            quote!(Field::Checked(&mut #place, Origins::check))
        }
        Value::Text(_) => quote!(Field::Text(&mut #place)),
        Value::Texts(_) => quote!(Field::Texts(&mut #place)),
        Value::Size(_) => quote!(Field::Size(&mut #place, #sizes)),
        Value::Duration(_) => quote!(Field::Duration(&mut #place, #range)),
        Value::Choice(_) => quote!(Field::Choice(&mut #place)),
        Value::Addresses(_) if !product.in_role("encryption").is_empty() => {
            quote!(Field::Listeners(&mut #place))
        }
        Value::Addresses(_) => quote!(Field::Addresses(&mut #place)),
        _ => bail!("the generator does not know the type of `{name}`"),
    };
    let default = if setting.is_required && *value == Value::Unset {
        "none; it is required".to_owned()
    } else {
        value.to_string()
    };
    Ok(
        quote!(Flag { name: #name, help: #description, default: #default, field: |settings| #field }),
    )
}
