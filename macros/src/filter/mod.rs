//! `filter!`: keep the closure, and write beside it the code that builds its tree.
//!
//! This side sees only syntax. What a test means depends on types, so the runtime decides that.

mod condition;
mod method;
mod operand;
mod pattern;
mod scope;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Error, Expr, ExprClosure, Ident, Pat, Result, Type};

use self::scope::Scope;

/// What becomes of a part that the broker cannot run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// It is left to the subscriber.
    Lenient,
    /// It is an error.
    Strict,
}

pub(crate) fn expand(input: TokenStream, mode: Mode) -> TokenStream {
    filter(input, mode).unwrap_or_else(Error::into_compile_error)
}

fn filter(input: TokenStream, mode: Mode) -> Result<TokenStream> {
    let expected = "expected a closure, such as `|q: StockQuote| q.price < 100.0`";
    let closure = match syn::parse2(with_brackets(input))? {
        Expr::Closure(closure) => closure,
        other => return Err(Error::new_spanned(other, expected)),
    };
    let (pattern, ty) = parameter(&closure)?;
    let ExprClosure { body, output, .. } = &closure;
    let condition = match scope::binding(pattern) {
        None => mode.unknown(pattern, "the event must have a plain name"),
        Some(_) if may_return(body.to_token_stream()) => {
            mode.unknown(body, "it has `return`, or a macro other than `matches!`")
        }
        Some(name) => Scope::of_event(name, ty, mode).condition(body, true),
    };
    let (tree, is_strict) = (Ident::new("tree", Span::mixed_site()), mode == Mode::Strict);
    Ok(quote! {{
        #[allow(unused, clippy::all, clippy::pedantic)]
        let #tree = {
            use ::brokersmith_runtime::wiring::events::{
                self as __events, AmongUnits as _, AtSubscriber as _, CompareUnits as _, NotAnOption as _,
            };
            #condition
        };
        ::brokersmith_runtime::wiring::events::filter::<#ty>(
            #tree,
            #is_strict,
            move |#pattern: &#ty| #output #body,
        )
    }})
}

impl Mode {
    /// The condition for a part whose syntax shows that the broker cannot run it.
    fn unknown(self, part: &dyn ToTokens, why: &str) -> TokenStream {
        match self {
            Self::Lenient => quote!(__events::Condition::unknown(#why)),
            Self::Strict => {
                let message = format!("the broker cannot run this: {why}");
                Error::new_spanned(part, message).into_compile_error()
            }
        }
    }
}

/// Puts `macro_rules` fragments in parentheses: rustc ignores their grouping in a macro's output.
fn with_brackets(tokens: TokenStream) -> TokenStream {
    let bracketed = |token| {
        let TokenTree::Group(group) = token else { return token };
        let inner = with_brackets(group.stream());
        let is_loose = |expr| matches!(expr, Expr::Binary(_) | Expr::Cast(_) | Expr::Unary(_));
        if group.delimiter() == Delimiter::None && syn::parse2(inner.clone()).is_ok_and(is_loose) {
            return Group::new(Delimiter::Parenthesis, inner).into();
        }
        let mut same = Group::new(group.delimiter(), inner);
        same.set_span(group.span());
        same.into()
    };
    tokens.into_iter().map(bracketed).collect()
}

fn parameter(closure: &ExprClosure) -> Result<(&Pat, &Type)> {
    if let Some(token) = &closure.asyncness {
        return Err(Error::new_spanned(token, "a filter cannot be async"));
    }
    let mut inputs = closure.inputs.iter();
    match (inputs.next(), inputs.next()) {
        (Some(Pat::Type(typed)), None) => match &*typed.ty {
            Type::Reference(it) if it.mutability.is_none() => Ok((&typed.pat, &it.elem)),
            Type::Reference(it) => Err(Error::new_spanned(it, "a filter cannot change its event")),
            ty => Ok((&typed.pat, ty)),
        },
        (Some(untyped), None) => {
            Err(Error::new_spanned(untyped, "name the event's type, as in `|q: StockQuote|`"))
        }
        (_, Some(second)) => Err(Error::new_spanned(second, "a filter takes only the event")),
        (None, _) => {
            Err(Error::new_spanned(closure, "a filter takes the event: `|q: StockQuote|`"))
        }
    }
}

/// Whether one part could give the closure's result for all, with `return` or a macro that hides one.
fn may_return(tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(at, token)| match (token, &tokens[at + 1..]) {
        (TokenTree::Ident(word), _) if word == "return" => true,
        (TokenTree::Ident(name), [TokenTree::Punct(bang), TokenTree::Group(_), ..]) => {
            bang.as_char() == '!' && name != "matches"
        }
        (TokenTree::Group(group), _) => may_return(group.stream()),
        _ => false,
    })
}
