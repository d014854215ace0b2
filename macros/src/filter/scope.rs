//! The parameter of a closure: the event, or the value in one of its `Option`s.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Member, Pat, Type};

use super::Mode;
use super::operand::Access;

/// Where an expression stands.
pub(super) struct Scope<'a> {
    pub mode: Mode,
    event: &'a Type,
    /// The parameter.
    pub name: &'a Ident,
    /// Whether the parameter borrows its value.
    pub is_reference: bool,
    /// The runtime's `Field` for that value.
    field: TokenStream,
    /// The fields that lead from the event to that value.
    path: Vec<String>,
    /// That of the closure around this one.
    pub outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub fn of_event(name: &'a Ident, event: &'a Type, mode: Mode) -> Self {
        let field = quote!(__events::Field::<#event>::event());
        Self { mode, event, name, is_reference: true, field, path: Vec::new(), outer: None }
    }

    /// The scope of a closure that is given the value in `option`, for which `field` is the `Field`.
    pub fn inside(
        &'a self,
        option: &Access<'_>,
        field: TokenStream,
        name: &'a Ident,
        is_reference: bool,
    ) -> Self {
        let (mode, event) = (self.mode, self.event);
        Self { mode, event, name, is_reference, field, path: option.path(), outer: Some(self) }
    }

    /// The runtime's `Field` for an access.
    pub fn field(&self, access: &Access<'_>) -> TokenStream {
        let Access { scope: Scope { name, field, .. }, members, .. } = access;
        let texts = members.iter().copied().map(text_of);
        quote!(#field.member(&[#(#texts),*], |#name| &(*#name) #(.#members)*))
    }

    /// The condition that `outcome` gives for the test `part`, if the types let the broker run it.
    pub fn test(&self, of: &Access<'_>, part: &dyn ToTokens, outcome: TokenStream) -> TokenStream {
        if self.mode == Mode::Lenient {
            return quote!(__events::Condition::from(#outcome));
        }
        let why = "serde must read the field as it is, and each type around it must derive `Event`";
        let has_place = self.require(part, of, &quote!(has_place), &quote!(), why);
        let held = Ident::new("outcome", Span::mixed_site().located_at(part.span()));
        quote!({
            #has_place
            let #held = #outcome;
            __events::at_broker(#held)
        })
    }

    /// In a strict filter, a statement that does not compile unless the `question` of the event's
    /// layout about a field is answered with yes.
    pub fn require(
        &self,
        part: &dyn ToTokens,
        of: &Access<'_>,
        question: &TokenStream,
        argument: &TokenStream,
        why: &str,
    ) -> Option<TokenStream> {
        let (event, path) = (self.event, of.path());
        let layout = quote!(<#event as ::brokersmith_runtime::events::TypedEvent>::LAYOUT);
        let message = format!("the broker cannot run this: {why}");
        let check = quote_spanned! {part.span()=>
            ::core::assert!(#layout.#question(&[#(#path),*], #argument), "{}", #message)
        };
        // `cargo check` evaluates an item and not a block, but an item cannot name `Self`.
        let is_self = matches!(event, Type::Path(it) if it.path.is_ident("Self"));
        (self.mode == Mode::Strict).then(|| match is_self {
            true => quote!(const { #check };),
            false => quote!(const _: () = #check;),
        })
    }
}

impl Access<'_> {
    fn path(&self) -> Vec<String> {
        self.scope.path.iter().cloned().chain(self.members.iter().copied().map(text_of)).collect()
    }
}

fn text_of(member: &Member) -> String {
    match member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

/// The name that a pattern gives to the whole of a value, which it cannot then change.
pub(super) fn binding(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(it) if it.subpat.is_none() && it.mutability.is_none() && it.by_ref.is_none() => {
            Some(&it.ident)
        }
        _ => None,
    }
}
