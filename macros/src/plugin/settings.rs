//! Writes the struct of a plug-in's settings, and what the runtime needs to know of them.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::spanned::Spanned;

use super::ast::{Field, Plugin};
use super::attr::Role;

pub(super) struct Setting {
    pub ident: Ident,
    pub name: String,
    pub ty: TokenStream,
    pub span: Span,
    pub default: Option<String>,
    pub description: String,
    pub takes_restart: bool,
}

/// All the settings of one plug-in. One without a default is held in an `Option`.
pub(super) struct Settings(Vec<Setting>);

impl Settings {
    pub fn of(plugin: &Plugin<'_>) -> Self {
        let own = plugin.fields.iter().filter_map(
            |Field { ident, ty, name, description, role, .. }| {
                let Role::Setting(default) = role else { return None };
                Some(Setting {
                    ident: (*ident).clone(),
                    name: name.clone(),
                    ty: quote!(#ty),
                    span: ty.span(),
                    default: default.as_ref().map(syn::LitStr::value),
                    description: description.clone(),
                    takes_restart: false,
                })
            },
        );
        Self(own.chain(super::for_brokers::implied_settings(plugin)).collect())
    }

    /// The type `__Settings`.
    pub fn definition(&self) -> TokenStream {
        if self.0.is_empty() {
            return quote! { type __Settings = (); };
        }
        let fields = self.0.iter().map(|Setting { ident, ty, span, default, .. }| match default {
            Some(_) => quote_spanned!(*span=> pub #ident: #ty),
            None => quote_spanned!(*span=> pub #ident: ::core::option::Option<#ty>),
        });
        quote! {
            #[doc(hidden)]
            #[derive(::core::clone::Clone, ::core::default::Default)]
            pub struct __Settings {
                #(#fields,)*
            }
        }
    }

    /// The functions `setting` and `missing` of `Plugin`.
    pub fn functions(&self) -> TokenStream {
        let wiring = super::expand::wiring(Span::call_site());
        let places = self.0.iter().map(|Setting { ident, name, ty, span, default, .. }| {
            // This is the manifest's bound again, so that a wrong type is reported once.
            let field = quote_spanned!(*span=> <#ty as #wiring::Setting>::field);
            match default {
                Some(_) => quote!(#name => #field(&mut settings.#ident).into()),
                // Asking for its place must not give it a value.
                None => quote!(#name => match &mut settings.#ident {
                    ::core::option::Option::Some(value) => #field(value).into(),
                    unset => #wiring::Field::Unset(unset).into(),
                }),
            }
        });
        let unset = self.0.iter().filter(|it| it.default.is_none());
        let checks = unset.map(|setting @ Setting { ident, name, .. }| {
            let is_required = setting.is_required();
            quote! {
                if #is_required && settings.#ident.is_none() {
                    return ::core::option::Option::Some(#name);
                }
            }
        });
        quote! {
            fn setting<'a>(settings: &'a mut __Settings, name: &str) -> ::core::option::Option<#wiring::Field<'a>> {
                match name {
                    #(#places,)*
                    _ => ::core::option::Option::None,
                }
            }

            fn missing(settings: &__Settings) -> ::core::option::Option<&'static str> {
                #(#checks)*
                ::core::option::Option::None
            }
        }
    }

    /// A `SettingManifest` for each.
    pub fn manifests(&self) -> impl Iterator<Item = TokenStream> {
        let wiring = super::expand::wiring(Span::call_site());
        self.0.iter().map(
            move |setting @ Setting { name, ty, span, description, takes_restart, .. }| {
                let ty = quote_spanned!(*span=> <#ty as #wiring::Setting>::TYPE);
                let (default, is_required) = match &setting.default {
                    Some(text) => (quote!(::core::option::Option::Some(#text)), quote!(false)),
                    None => (quote!(::core::option::Option::None), setting.is_required()),
                };
                quote!(#wiring::SettingManifest {
                    name: #name,
                    description: #description,
                    type_name: #ty,
                    default: #default,
                    is_required: #is_required,
                    takes_restart: #takes_restart,
                })
            },
        )
    }
}

impl Setting {
    /// For one without a default.
    fn is_required(&self) -> TokenStream {
        let (ty, wiring) = (&self.ty, super::expand::wiring(self.span));
        quote_spanned!(self.span=> !<#ty as #wiring::Setting>::IS_OPTIONAL)
    }
}

/// The value of a field that is a setting, from the `__Settings` called `settings`.
pub(super) fn value(Field { ident, role, .. }: &Field<'_>) -> TokenStream {
    let copy = quote!(::core::clone::Clone::clone(&settings.#ident));
    if matches!(role, Role::Setting(None)) { quote!(#copy.unwrap_or_default()) } else { copy }
}
