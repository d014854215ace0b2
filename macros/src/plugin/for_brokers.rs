//! The kinds that only a broker runs: all but functions and operators.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::ast::{Field, Plugin};
use super::attr::{Kind, Role};
use super::expand::{construction, from_call, kind_ident, wiring};
use super::settings::{self, Setting};

/// A setting that a plug-in has without declaring it.
struct Implied {
    name: &'static str,
    /// Its field in the runtime's `SinkSettings`.
    field: &'static str,
    ty: fn() -> TokenStream,
    default: &'static str,
    description: &'static str,
}

const OF_SINKS: [Implied; 3] = [
    Implied {
        name: "topics",
        field: "topics",
        ty: || quote!(::std::vec::Vec<::std::string::String>),
        default: "#",
        description: "The topic filters of the events that the sink takes.",
    },
    Implied {
        name: "where",
        field: "condition",
        ty: || quote!(::std::string::String),
        default: "",
        description: "A filter that those events must pass. Empty, all do.",
    },
    Implied {
        name: "batch-size",
        field: "batch_size",
        ty: || quote!(usize),
        default: "500",
        description: "The most events that the sink is given at once.",
    },
];

/// The settings that a plug-in has for its kind.
pub(super) fn implied_settings(plugin: &Plugin<'_>) -> impl Iterator<Item = Setting> {
    let is_sink = plugin.is(Kind::Sink);
    OF_SINKS.iter().filter(move |_| is_sink).map(|it| Setting {
        ident: format_ident!("__{}", it.field),
        name: it.name.to_owned(),
        ty: (it.ty)(),
        span: Span::call_site(),
        default: Some(it.default.to_owned()),
        description: it.description.to_owned(),
        takes_restart: true,
    })
}

/// The trait by which the plug-in is made, and its items. `with` are the first parameters of `make`.
pub(super) fn making(plugin: &Plugin<'_>, with: &TokenStream) -> (TokenStream, TokenStream) {
    let (ident, wiring) = (&plugin.input.ident, wiring(Span::call_site()));
    let result = |error| quote!(::core::result::Result<Self, #wiring::#error>);
    match plugin.kind {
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
        kind if kind.is_for_scopes() => {
            let (made, variant) = (from_call(plugin), kind_ident(kind));
            let signature = quote!(fn make(#with, call: &mut #wiring::operator::Arguments<'_, '_>) -> ::core::result::Result<#wiring::ScopePlugin, #wiring::filter::Mistake>);
            let boxed = quote_spanned!(ident.span()=> #wiring::ScopePlugin::#variant(::std::boxed::Box::<#ident>::new(#made)));
            (quote!(MakeScopePlugin), quote!(#signature { ::core::result::Result::Ok(#boxed) }))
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
            let hooks = hooks(plugin);
            (quote!(Make), quote!(fn make(#with) -> Self { #made } #hooks))
        }
    }
}

/// The functions of `Make` whose defaults do not fit.
fn hooks(plugin: &Plugin<'_>) -> TokenStream {
    let (wiring, attributes) = (wiring(Span::call_site()), &plugin.attributes);
    let (cx, into) = (quote!(cx: &mut #wiring::Context<'_>), quote!(::core::convert::Into::into));
    let start = attributes.start.iter();
    let reload = attributes.reload.iter().map(|reload| {
        let own = plugin.fields.iter().filter(|it| matches!(it.role, Role::Setting(_)));
        let (idents, values): (Vec<_>, Vec<_>) =
            own.map(|it| (it.ident, settings::value(it))).unzip();
        quote! {
            fn reload(&mut self, settings: &__Settings, #cx) -> #wiring::HookResult {
                let old = (#(::core::mem::replace(&mut self.#idents, #values),)*);
                #reload(self, cx).map_err(|error| {
                    (#(self.#idents,)*) = old;
                    #into(error)
                })
            }
        }
    });
    let stop = attributes.stop.iter();
    let service = plugin.is(Kind::Service).then(|| {
        quote! {
            #[inline(always)]
            fn as_service(&mut self) -> ::core::option::Option<&mut dyn #wiring::Service> {
                ::core::option::Option::Some(self)
            }
        }
    });
    let sink = plugin.is(Kind::Sink).then(of_sink);
    quote! {
        #(fn start(&mut self) -> #wiring::HookResult { #start(self).map_err(#into) })*
        #(#reload)*
        #(fn stop(&mut self, #cx) { #stop(self, cx) })*
        #service
        #sink
    }
}

/// The function `sink_settings` of `Make`.
fn of_sink() -> TokenStream {
    let wiring = wiring(Span::call_site());
    let fields = OF_SINKS.iter().map(|it| {
        let (field, own) = (format_ident!("{}", it.field), format_ident!("__{}", it.field));
        quote!(#field: ::core::clone::Clone::clone(&settings.#own))
    });
    quote! {
        fn sink_settings(settings: &__Settings) -> ::core::option::Option<#wiring::SinkSettings> {
            ::core::option::Option::Some(#wiring::SinkSettings { #(#fields),* })
        }
    }
}
