//! Writes a plug-in's manifest, its settings, and how one is made.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Ident};

use super::ast::{Field, Plugin};
use super::attr::{Constraint, Kind, Role};
use super::settings::{self, Settings};

/// The runtime's one hidden module. The span decides where a type error is shown.
pub(super) fn wiring(span: Span) -> TokenStream {
    quote_spanned!(span=> ::brokersmith_runtime::wiring)
}

pub(super) fn plugin(plugin: &Plugin<'_>) -> TokenStream {
    let (ident, wiring) = (&plugin.input.ident, wiring(Span::call_site()));
    let settings = Settings::of(plugin);
    let (settings_type, settings_functions) = (settings.definition(), settings.functions());
    let kinds = plugin.attributes.kinds.iter().map(|kind| kind_ident(*kind));
    let kinds = kinds.rfold(quote!(()), |rest, kind| quote!((#wiring::kinds::#kind, #rest)));
    let adapter = match plugin.kind {
        Kind::Function | Kind::Operator | Kind::Policy | Kind::Command | Kind::Transport => {
            format_ident!("As{}", format!("{:?}", plugin.kind))
        }
        kind if kind.is_for_scopes() => format_ident!("AsScopePlugin"),
        _ => format_ident!("Plugged"),
    };
    let (manifest, making) = (manifest(plugin, &settings), making(plugin));
    quote! {
        const _: () = {
            #settings_type

            #[allow(unused_variables, reason = "not every plug-in has settings")]
            impl #wiring::Plugin for #ident {
                const MANIFEST: #wiring::Manifest = #manifest;
                type Kinds = #kinds;
                type Adapter = #wiring::#adapter<Self>;
                type Settings = __Settings;

                #settings_functions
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
            type Kinds = ();
            type Adapter = ();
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

pub(super) fn kind_ident(kind: Kind) -> Ident {
    format_ident!("{}", format!("{kind:?}"))
}

fn manifest(plugin: &Plugin<'_>, settings: &Settings) -> TokenStream {
    let Plugin { name, description, attributes, .. } = plugin;
    let wiring = wiring(Span::call_site());
    let kinds = attributes.kinds.iter().map(|kind| kind_ident(*kind));
    let (reloads, stops) = (attributes.reload.is_some(), attributes.stop.is_some());
    let parameters = plugin.parameters().map(|Field { name, role, ty, .. }| {
        let has_key = matches!(role, Role::Key(_)) || plugin.kind == Kind::Command;
        let is_optional = match plugin.kind {
            Kind::Function => quote_spanned!(ty.span()=> <#ty as #wiring::Scalar>::IS_OPTIONAL),
            _ => quote!(false),
        };
        quote!(#wiring::Parameter { name: #name, has_key: #has_key, is_optional: #is_optional })
    });
    let settings = settings.manifests();
    let pair = |Constraint { feature, reason }: &Constraint| quote!((#feature, #reason));
    let services = plugin.fields.iter().filter(|it| matches!(it.role, Role::Service)).map(|Field { ty, .. }| {
        quote_spanned!(ty.span()=> (<#ty as #wiring::Found>::NAME, "it uses that service"))
    });
    let requires = attributes.requires.iter().map(pair).chain(services);
    let excludes = attributes.excludes.iter().map(pair);
    let (before, after) = (&attributes.before, &attributes.after);
    quote!(#wiring::Manifest {
        name: #name,
        kinds: &[#(#wiring::kinds::Kind::#kinds),*],
        reloads: #reloads,
        stops: #stops,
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
pub(super) fn construction(
    plugin: &Plugin<'_>,
    parameter: impl Fn(usize, &Field<'_>) -> TokenStream,
) -> TokenStream {
    let mut position = 0..;
    let fields = plugin.fields.iter().map(|field @ Field { ident, ty, role, .. }| {
        let wiring = wiring(ty.span());
        let value = match role {
            Role::Argument | Role::Key(_) => parameter(position.next().unwrap_or_default(), field),
            Role::Setting(_) => settings::value(field),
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
pub(super) fn from_call(plugin: &Plugin<'_>) -> TokenStream {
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
    let (name, function) = match plugin.kind {
        Kind::Operator => {
            let made = from_call(plugin);
            let as_it_is = || quote_spanned!(ident.span()=> #wiring::use_as_operator::<#ident>);
            let build =
                plugin.attributes.build.as_ref().map_or_else(as_it_is, |build| quote!(#build));
            let signature = quote!(fn make(#with, call: &mut #wiring::operator::Arguments<'_, '_>) -> #wiring::operator::Built);
            (quote!(MakeOperator), quote!(#signature { let made = #made; #build(made, call) }))
        }
        Kind::Function => {
            let values = quote!(values);
            let made = construction(
                plugin,
                |position, Field { ty, .. }| quote_spanned!(ty.span()=> <#ty as #wiring::Scalar>::from_value(&#values[#position])?),
            );
            let function = quote! {
                fn make(#with, values: &[#wiring::filter::Value<'_>]) -> ::core::option::Option<Self> {
                    ::core::option::Option::Some(#made)
                }
            };
            (quote!(MakeFunction), function)
        }
        _ => super::for_brokers::making(plugin, &with),
    };
    // The `make` of these needs their trait already.
    let kinds = plugin.attributes.kinds.iter();
    let implements = kinds.filter(|it| **it != Kind::Operator && !it.is_for_scopes()).map(|kind| {
        let kind = kind_ident(*kind);
        quote_spanned!(ident.span()=> const _: () = #wiring::kinds::#kind::is_implemented_by::<#ident>();)
    });
    quote! {
        #[allow(unused_variables, reason = "not every plug-in has settings, services and arguments")]
        impl #wiring::#name for #ident {
            #function
        }

        #(#implements)*
    }
}
