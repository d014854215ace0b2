//! `matches!`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Expr, Ident, Lit, Macro, Pat, Token, parse_quote};

use super::condition::join;
use super::scope::Scope;

impl Scope<'_> {
    pub fn matches(&self, call: &Macro, wanted: bool) -> Option<TokenStream> {
        let (place, pattern, has_guard) = call.parse_body_with(arguments).ok()?;
        self.access(&place)?;
        let fits = self.pattern(&place, &pattern, wanted);
        // A guard may name what the pattern binds, so it stays with the subscriber.
        let guard = || self.mode.unknown(&call.tokens, "a pattern has a guard");
        Some(if has_guard { join(true, wanted, &[fits, guard()]) } else { fits })
    }

    fn pattern(&self, place: &Expr, pattern: &Pat, wanted: bool) -> TokenStream {
        let why = "a pattern is not a literal, a range or a variant with its enum's name";
        self.known_pattern(place, pattern, wanted)
            .unwrap_or_else(|| self.mode.unknown(pattern, why))
    }

    fn known_pattern(&self, place: &Expr, pattern: &Pat, wanted: bool) -> Option<TokenStream> {
        let holds = |test: Expr| self.condition(&test, wanted);
        let access = self.access(place)?;
        let field = self.field(&access);
        // A pattern looks through a reference, and an operator does not.
        let value = if access.is_reference { quote!(*#place) } else { quote!(#place) };
        match pattern {
            Pat::Paren(it) => Some(self.pattern(place, &it.pat, wanted)),
            Pat::Or(it) => {
                let cases = it.cases.iter().map(|case| self.pattern(place, case, wanted));
                Some(join(false, wanted, &cases.collect::<Vec<_>>()))
            }
            Pat::Lit(it) if matches!(it.lit, Lit::Str(_)) => {
                Some(holds(parse_quote!(#place == #it)))
            }
            Pat::Lit(it) if is_scalar(&it.lit) => Some(holds(parse_quote!(#value == #it))),
            Pat::Range(range) => Some(self.in_range(&value, range, wanted)),
            Pat::Ident(it) if it.ident == "None" => Some(holds(parse_quote!(#place.is_none()))),
            Pat::TupleStruct(it) if it.path.is_ident("Some") => match it.elems.first()? {
                Pat::Wild(_) => Some(holds(parse_quote!(#place.is_some()))),
                Pat::Lit(it) if is_scalar(&it.lit) => {
                    Some(holds(parse_quote!(#value == Some(#it))))
                }
                Pat::Path(_) | Pat::Or(_) if access.view.is_none() => {
                    let value = Ident::new("value", Span::mixed_site());
                    let test = quote!(|#value| ::core::matches!(#value, #pattern));
                    Some(self.test(&access, pattern, quote!(#field.satisfies(#test, #wanted))))
                }
                _ => None,
            },
            _ => {
                let (name, is_whole) = variant(pattern).filter(|_| access.view.is_none())?;
                let test = self.test(&access, pattern, quote!(#field.is_variant(#name, #wanted)));
                let is_known = self.require(
                    pattern,
                    &access,
                    &quote!(has_variant),
                    &quote!(#name),
                    "the enum needs `#[serde(tag)]` if a variant has data, and a variant of this name",
                );
                let mut parts = vec![quote!({ #is_known #test })];
                if !is_whole {
                    parts.push(self.mode.unknown(pattern, "a pattern looks inside a variant"));
                }
                Some(join(true, wanted, &parts))
            }
        }
    }
}

fn arguments(input: ParseStream<'_>) -> syn::Result<(Expr, Pat, bool)> {
    let place = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let has_guard = input.peek(Token![if]);
    input.parse::<TokenStream>()?;
    Ok((place, pattern, has_guard))
}

fn is_scalar(literal: &Lit) -> bool {
    !matches!(literal, Lit::ByteStr(_) | Lit::CStr(_))
}

/// The variant that a pattern names, and whether all its values match.
fn variant(pattern: &Pat) -> Option<(String, bool)> {
    let is_anything = |pattern: &Pat| matches!(pattern, Pat::Wild(_) | Pat::Rest(_));
    let (path, is_whole) = match pattern {
        Pat::Path(it) => (&it.path, true),
        Pat::Struct(it) => (&it.path, it.fields.iter().all(|field| is_anything(&field.pat))),
        Pat::TupleStruct(it) => (&it.path, it.elems.iter().all(is_anything)),
        _ => return None,
    };
    // A name on its own may have been imported as another.
    let name = path.segments.last().filter(|_| path.segments.len() > 1)?;
    Some((name.ident.unraw().to_string(), is_whole))
}
