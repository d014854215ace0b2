//! The code for an event type.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Ident};

use super::ast::{Event, Field, Form, Variants};
use super::topic::Topic;

pub(super) fn event(event: &Event<'_>) -> TokenStream {
    let Event { ident, name, .. } = event;
    let (topic, level, layout) = (topic(event), level(event), layout(event));
    let parent = optional(
        event
            .parent()
            .map(|Field { ty, .. }| quote_spanned!(ty.span()=> __events::EventType::of::<#ty>)),
    );
    let finite = event.variants.as_ref().filter(|it| it.are_units).map(|it| finite(event, it));
    let newtype =
        event.fields.iter().find(|it| it.form == Form::Whole).map(|it| newtype(event, it));
    let inheritance = event.parent().map(|parent| inheritance(event, parent));
    let header =
        quote_spanned!(ident.span()=> impl ::brokersmith_runtime::events::TypedEvent for #ident);
    let common = common(ident);
    quote! {
        const _: () = {
            use ::brokersmith_runtime::wiring::events as __events;
            #[allow(unused_imports)]
            use __events::{NotAnEvent as _, NotWritten as _};

            #[automatically_derived]
            #header {
                const NAME: &'static str = #name;
                #topic
                const PARENT: ::core::option::Option<fn() -> __events::EventType> = #parent;
                const LAYOUT: &'static __events::Layout = &#layout;
                #level
            }

            #common
            #finite
            #newtype
            #inheritance
        };
    }
}

/// The error, and enough of the type that its uses cause no others.
pub(super) fn stub(input: &DeriveInput, error: &Error) -> TokenStream {
    let (ident, error) = (&input.ident, error.to_compile_error());
    let common = common(ident);
    let stub = quote! {
        impl ::brokersmith_runtime::events::TypedEvent for #ident {
            const NAME: &'static str = "";
            const TOPIC: &'static str = "";
        }
        #common
    };
    let is_possible =
        input.generics.params.is_empty() && !matches!(input.data, syn::Data::Union(_));
    let stub = is_possible.then_some(stub);
    quote!(#error #stub)
}

/// What follows from the trait. `TOPIC` is repeated so that using it takes no import.
fn common(ident: &Ident) -> TokenStream {
    quote! {
        impl #ident {
            /// The topic of this event type, with `+` for each level that a field fills.
            #[allow(dead_code)]
            pub const TOPIC: &'static str =
                <Self as ::brokersmith_runtime::events::TypedEvent>::TOPIC;
        }

        #[automatically_derived]
        impl ::brokersmith_runtime::wiring::Export for #ident {
            const ITEM: ::brokersmith_runtime::wiring::Exported =
                ::brokersmith_runtime::wiring::Exported::Event(
                    ::brokersmith_runtime::wiring::events::describe::<Self>,
                );
        }
    }
}

fn as_event(Field { ty, .. }: &Field<'_>) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as ::brokersmith_runtime::events::TypedEvent>)
}

fn topic(event: &Event<'_>) -> TokenStream {
    let name = &event.name;
    let (filter, template) = match (&event.topic, event.parent().map(as_event)) {
        (Some(Topic { filter, template, .. }), _) => (quote!(#filter), quote!(#template)),
        (None, None) => (quote!(#name), quote!(#name)),
        (None, Some(parent)) => (
            joined(&[quote!(#parent::TOPIC), quote!("/"), quote!(#name)]),
            joined(&[quote!(#parent::TEMPLATE), quote!("/"), quote!(#name)]),
        ),
    };
    quote! {
        const TOPIC: &'static str = #filter;
        const TEMPLATE: &'static str = #template;
    }
}

/// A constant that holds other constant texts, one after another.
fn joined(parts: &[TokenStream]) -> TokenStream {
    quote!({
        const PARTS: &[&str] = &[#(#parts),*];
        const BYTES: [u8; __events::length(PARTS)] = __events::join(PARTS);
        __events::text(&BYTES)
    })
}

/// The value of each field that a topic can hold: this type's, or that of a subtype.
fn level(event: &Event<'_>) -> TokenStream {
    let (is_own_level, inherited) = match event.parent() {
        None => (None, quote!(::core::option::Option::None)),
        Some(field @ Field { member, .. }) => {
            let parent = as_event(field);
            (
                Some(quote!(if __position >= #parent::TOPIC.split('/').count())),
                quote!(#parent::level(&self.#member, __position, __field)),
            )
        }
    };
    let arms = event.fields.iter().filter(|it| it.unfit_for_topic.is_none()).map(|field| {
        let (name, member) = (field.name(), &field.member);
        quote!(#name #is_own_level => __events::Written(&self.#member).json(),)
    });
    quote! {
        fn level(&self, __position: usize, __field: &str) -> ::core::option::Option<__events::Json> {
            match __field {
                #(#arms)*
                _ => #inherited,
            }
        }
    }
}

fn layout(event: &Event<'_>) -> TokenStream {
    let members = event.fields.iter().map(|field @ Field { ty, keys, has_default, .. }| {
        let (name, fits_topic) = (field.name(), field.unfit_for_topic.is_none());
        let form = match field.form {
            Form::Keyed => quote!(Keyed),
            Form::Flattened => quote!(Flattened),
            Form::Whole => quote!(Whole),
            Form::Opaque => quote!(Opaque),
        };
        quote!(__events::Member {
            name: #name,
            keys: &[#(#keys),*],
            form: __events::Form::#form,
            has_default: #has_default,
            fits_topic: #fits_topic,
            layout: __events::Nested::<#ty>::LAYOUT,
        })
    });
    let parent = optional(event.parent().map(as_event).map(|parent| quote!(#parent::LAYOUT)));
    let ident = event.ident;
    let is_final =
        optional(event.is_final.map(|why| format!("`{ident}` cannot be a parent: {why}")));
    let holds = if event.is_transparent { quote!(round_trips) } else { quote!(is_derived) };
    let variants = event
        .variants
        .as_ref()
        .map_or_else(|| quote!(tag: ::core::option::Option::None, variants: &[],), variants);
    quote!(__events::Layout {
        members: &[#(#members),*],
        parent: #parent,
        is_final: #is_final,
        holds: __events::#holds::<Self>,
        #variants
    })
}

fn variants(Variants { tag, all, .. }: &Variants<'_>) -> TokenStream {
    let tag = optional(tag.as_ref());
    let all = all.iter().map(|(ident, names)| {
        let ident = ident.unraw().to_string();
        quote!((#ident, &[#(#names),*]))
    });
    quote!(tag: #tag, variants: &[#(#all),*],)
}

fn finite(Event { ident, .. }: &Event<'_>, variants: &Variants<'_>) -> TokenStream {
    let all = variants.all.iter().map(|(variant, _)| variant);
    quote! {
        #[automatically_derived]
        impl __events::Units for #ident {
            fn all() -> ::std::vec::Vec<Self> {
                ::std::vec![#(Self::#all),*]
            }
        }
    }
}

/// Has filters see through a newtype, if they know the type in it.
fn newtype(Event { ident, .. }: &Event<'_>, Field { member, ty, .. }: &Field<'_>) -> TokenStream {
    // Under `for`, a bound that does not hold switches its `impl` off, and is no error.
    quote! {
        #[automatically_derived]
        #[allow(private_bounds)]
        impl __events::Scalar for #ident where for<'__any> #ty: __events::Scalar {
            const IS_OPTIONAL: bool = <#ty as __events::Scalar>::IS_OPTIONAL;
            const IS_NEWTYPE: bool = true;

            fn constant(&self) -> ::core::option::Option<__events::Constant> {
                <#ty as __events::Scalar>::constant(&self.#member)
            }

            fn read(__json: &__events::Json) -> ::core::option::Option<::std::boxed::Box<Self>> {
                __events::from_json(__json)
            }

            fn is_plain() -> bool {
                (<Self as ::brokersmith_runtime::events::TypedEvent>::LAYOUT.holds)()
                    && <#ty as __events::Scalar>::is_plain()
            }
        }

        #[automatically_derived]
        #[allow(private_bounds)]
        impl __events::Verbatim for #ident where for<'__any> #ty: __events::Verbatim {}
    }
}

/// `Deref`, and the checks that a subscriber to the parent gets this type, and can read it.
fn inheritance(event: &Event<'_>, field @ Field { member, ty, .. }: &Field<'_>) -> TokenStream {
    let (ident, parent) = (event.ident, as_event(field));
    let is_open = quote_spanned! {ty.span()=>
        const _: () = if let ::core::option::Option::Some(why) = #parent::LAYOUT.is_final {
            ::core::panic!("{}", why)
        };
    };
    let keys = event.fields.iter().flat_map(|own| own.keys.iter().map(move |key| (own, key)));
    let are_distinct = keys.map(|(own, key)| {
        let message = format!("an ancestor of `{ident}` already has a field called `{key}`");
        quote_spanned! {own.member.span()=>
            const _: () = ::core::assert!(!#parent::LAYOUT.has_key(#key), "{}", #message);
        }
    });
    let is_below = event.topic.as_ref().map(|topic| topic_below(ident, topic, &parent));
    quote! {
        #is_open
        #(#are_distinct)*
        #is_below

        #[automatically_derived]
        impl ::core::ops::Deref for #ident {
            type Target = #ty;

            fn deref(&self) -> &#ty {
                &self.#member
            }
        }
    }
}

/// The checks of a subtype's own topic.
fn topic_below(ident: &Ident, topic: &Topic, parent: &TokenStream) -> TokenStream {
    let Topic { template, inherited, .. } = topic;
    let start = format!("the topic of `{ident}` must begin with its parent's, `");
    let message = joined(&[quote!(#start), quote!(#parent::TEMPLATE), quote!("/`")]);
    let are_inherited = inherited.iter().map(|name| {
        let message = format!("`{ident}` has no field `{name}` that a topic can hold");
        quote_spanned! {template.span()=>
            const _: () = ::core::assert!(#parent::LAYOUT.fits_topic(#name), "{}", #message);
        }
    });
    let is_below = quote!(__events::is_below(#template, #parent::TEMPLATE));
    quote_spanned! {template.span()=>
        const _: () = ::core::assert!(#is_below, "{}", #message);
        #(#are_inherited)*
    }
}

fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
