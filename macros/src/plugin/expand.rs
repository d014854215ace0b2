//! Writes a plug-in's manifest, its settings, and how one is made.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Error};

use super::ast::{Field, Plugin};
use super::attr::{Constraint, Kind, Role};

/// The runtime's one hidden module. The span decides where a type error is shown.
fn wiring(span: Span) -> TokenStream {
    quote_spanned!(span=> ::brokersmith_runtime::wiring)
}

pub(super) fn plugin(plugin: &Plugin<'_>) -> TokenStream {
    let (ident, wiring) = (&plugin.input.ident, wiring(Span::call_site()));
    let settings: Vec<_> =
        plugin.fields.iter().filter(|it| matches!(it.role, Role::Setting(_))).collect();
    let declarations =
        settings.iter().map(|Field { ident, ty, .. }| quote_spanned!(ty.span()=> pub #ident: #ty));
    let places = settings.iter().map(|Field { ident, ty, name, .. }| {
        quote_spanned!(ty.span()=> #name => <#ty as #wiring::Setting>::field(&mut settings.#ident).into())
    });
    let kind = format_ident!("{}", format!("{:?}", plugin.kind));
    let (manifest, making) = (manifest(plugin), making(plugin));
    quote! {
        const _: () = {
            #[doc(hidden)]
            #[derive(::core::clone::Clone, ::core::default::Default)]
            pub struct __Settings {
                #(#declarations,)*
            }

            impl #wiring::Plugin for #ident {
                const MANIFEST: #wiring::Manifest = #manifest;
                type Kind = #wiring::kinds::#kind;
                type Settings = __Settings;

                fn setting<'a>(settings: &'a mut __Settings, name: &str) -> ::core::option::Option<#wiring::Field<'a>> {
                    match name {
                        #(#places,)*
                        _ => ::core::option::Option::None,
                    }
                }
            }

            impl #wiring::Export for #ident {
                const ITEM: #wiring::Exported = #wiring::Exported::Plugin(&<Self as #wiring::Plugin>::MANIFEST);
            }

            #making
        };
    }
}

/// The error, and enough of an implementation that it does not set off others.
pub(super) fn stub(input: &DeriveInput, error: &Error) -> TokenStream {
    let (ident, wiring, error) =
        (&input.ident, wiring(Span::call_site()), error.to_compile_error());
    if !input.generics.params.is_empty() {
        return error;
    }
    quote! {
        #error

        impl #wiring::Plugin for #ident {
            const MANIFEST: #wiring::Manifest = ::core::unreachable!();
            type Kind = #wiring::kinds::Service;
            type Settings = ();

            fn setting<'__a>((): &'__a mut (), _: &str) -> ::core::option::Option<#wiring::Field<'__a>> {
                ::core::option::Option::None
            }
        }

        impl #wiring::Export for #ident {
            const ITEM: #wiring::Exported = #wiring::Exported::Event(|_| ::std::string::String::new());
        }
    }
}

fn manifest(plugin: &Plugin<'_>) -> TokenStream {
    let Plugin { name, description, attributes, .. } = plugin;
    let (wiring, kind) = (wiring(Span::call_site()), plugin.kind.word().replace('_', "-"));
    let parameters = plugin.parameters().map(|Field { name, role, .. }| {
        let has_key = matches!(role, Role::Key(_)) || plugin.kind == Kind::Command;
        quote!(#wiring::Parameter { name: #name, has_key: #has_key })
    });
    let settings = plugin.fields.iter().filter_map(|Field { name, description, ty, role, .. }| {
        let Role::Setting(default) = role else { return None };
        let ty = quote_spanned!(ty.span()=> <#ty as #wiring::Setting>::TYPE);
        Some(quote!(#wiring::SettingManifest { name: #name, description: #description, type_name: #ty, default: #default }))
    });
    let pair = |Constraint { feature, reason }: &Constraint| quote!((#feature, #reason));
    let services = plugin.fields.iter().filter(|it| matches!(it.role, Role::Service)).map(|Field { ty, .. }| {
        quote_spanned!(ty.span()=> (<#ty as #wiring::Found>::NAME, "it uses that service"))
    });
    let requires = attributes.requires.iter().map(pair).chain(services);
    let excludes = attributes.excludes.iter().map(pair);
    let (before, after) = (&attributes.before, &attributes.after);
    quote!(#wiring::Manifest {
        name: #name,
        kind: #kind,
        description: #description,
        parameters: &[#(#parameters),*],
        settings: &[#(#settings),*],
        requires: &[#(#requires),*],
        excludes: &[#(#excludes),*],
        before: &[#(#before),*],
        after: &[#(#after),*],
    })
}

/// `Self { … }`, in which `parameter` gives the value of each argument.
fn construction(
    plugin: &Plugin<'_>,
    parameter: impl Fn(usize, &Field<'_>) -> TokenStream,
) -> TokenStream {
    let mut position = 0..;
    let fields = plugin.fields.iter().map(|field @ Field { ident, ty, role, .. }| {
        let wiring = wiring(ty.span());
        let value = match role {
            Role::Argument | Role::Key(_) => parameter(position.next().unwrap_or_default(), field),
            Role::Setting(_) => quote!(::core::clone::Clone::clone(&settings.#ident)),
            Role::Service => {
                let services = quote!(services);
                quote_spanned!(ty.span()=> <#ty as #wiring::Found>::find(#services))
            }
            Role::State => quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default()),
        };
        quote!(#ident: #value)
    });
    quote!(Self { #(#fields),* })
}

/// An expression that makes the plug-in from the `Arguments` called `call`.
fn from_call(plugin: &Plugin<'_>) -> TokenStream {
    let call = quote!(call);
    let made = construction(plugin, |_, Field { ty, name, role, .. }| match role {
        Role::Key(_) => quote_spanned!(ty.span()=> #call.named::<#ty>(#name)?),
        _ => {
            let what = format!("its argument `{name}`");
            quote_spanned!(ty.span()=> #call.positional::<#ty>(#what)?)
        }
    });
    let check = plugin.attributes.check.iter();
    quote!({
        let made = #made;
        #(#check(&made).map_err(|why| call.mistake(why))?;)*
        made
    })
}

fn making(plugin: &Plugin<'_>) -> TokenStream {
    let (ident, wiring) = (&plugin.input.ident, wiring(Span::call_site()));
    let with = quote!(settings: &__Settings, services: &#wiring::Services);
    let result = |error| quote!(::core::result::Result<Self, #wiring::#error>);
    let (name, function) = match plugin.kind {
        Kind::Operator => {
            let made = from_call(plugin);
            let as_it_is = || quote_spanned!(ident.span()=> #wiring::use_as_operator::<#ident>);
            let build =
                plugin.attributes.build.as_ref().map_or_else(as_it_is, |build| quote!(#build));
            let signature = quote!(fn make(#with, call: &mut #wiring::operator::Arguments<'_, '_>) -> #wiring::operator::Built);
            (quote!(MakeOperator), quote!(#signature { let made = #made; #build(made, call) }))
        }
        Kind::Policy => {
            let result = result(quote!(Refusal));
            let name = &plugin.name;
            // One without arguments needs no parser, so a product may hold none.
            let body = if plugin.parameters().next().is_none() && plugin.attributes.check.is_none()
            {
                let made = construction(plugin, |_, _| quote!());
                quote!(#wiring::expect_no_arguments(#name, arguments).map(|()| #made))
            } else {
                let made = from_call(plugin);
                quote!(#wiring::read_call(#name, arguments, services, |call| ::core::result::Result::Ok(#made)))
            };
            (quote!(MakePolicy), quote!(fn make(#with, arguments: &str) -> #result { #body }))
        }
        kind if kind.is_fitting() => {
            let (made, variant) = (from_call(plugin), format_ident!("{}", format!("{kind:?}")));
            let signature = quote!(fn make(#with, call: &mut #wiring::operator::Arguments<'_, '_>) -> ::core::result::Result<#wiring::ScopePlugin, #wiring::filter::Mistake>);
            let boxed = quote_spanned!(ident.span()=> #wiring::ScopePlugin::#variant(::std::boxed::Box::<#ident>::new(#made)));
            (quote!(MakeScopePlugin), quote!(#signature { ::core::result::Result::Ok(#boxed) }))
        }
        Kind::Function => {
            let values = quote!(values);
            let made = construction(
                plugin,
                |position, Field { ty, .. }| quote_spanned!(ty.span()=> <#ty as #wiring::Scalar>::from_value(&#values[#position])?),
            );
            let optional = plugin.parameters().map(|Field { ty, .. }| quote_spanned!(ty.span()=> <#ty as #wiring::Scalar>::IS_OPTIONAL));
            let function = quote! {
                const IS_OPTIONAL: &'static [bool] = &[#(#optional),*];

                fn make(#with, values: &[#wiring::filter::Value<'_>]) -> ::core::option::Option<Self> {
                    ::core::option::Option::Some(#made)
                }
            };
            (quote!(MakeFunction), function)
        }
        Kind::Command => {
            let (result, request) = (result(quote!(Refusal)), quote!(request));
            let made = construction(
                plugin,
                |_, Field { ty, name, .. }| quote_spanned!(ty.span()=> #wiring::read_member::<#ty>(#request, #name)?),
            );
            let signature =
                quote!(fn make(#with, request: &#wiring::json_text::Object<'_>) -> #result);
            (quote!(MakeCommand), quote!(#signature { ::core::result::Result::Ok(#made) }))
        }
        _ => {
            let made = construction(plugin, |_, _| quote!());
            (quote!(Make), quote!(fn make(#with) -> Self { #made }))
        }
    };
    // The `make` of these needs their trait already.
    let implements = (plugin.kind != Kind::Operator && !plugin.kind.is_fitting()).then(|| {
        let kind = format_ident!("{}", format!("{:?}", plugin.kind));
        quote_spanned!(ident.span()=> const _: () = #wiring::kinds::#kind::is_implemented_by::<#ident>();)
    });
    quote! {
        #[allow(unused_variables, reason = "not every plug-in has settings, services and arguments")]
        impl #wiring::#name for #ident {
            #function
        }

        #implements
    }
}
