//! From an expression to what an event must meet for it to have a wanted value.
//!
//! `!` only changes the value that is wanted. So a part that the broker cannot run is "any event"
//! wherever it stands, and the tree can only let more through.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{BinOp, Expr, ExprBinary, ExprRange, RangeLimits, UnOp, parse_quote};

use super::operand::{Access, bare, dereferenced, parameters};
use super::scope::Scope;

/// For `a && b` if `is_and`, and otherwise for `a || b`.
pub(super) fn join(is_and: bool, wanted: bool, parts: &[TokenStream]) -> TokenStream {
    match is_and == wanted {
        true => quote!(__events::Condition::all([#(#parts),*])),
        false => quote!(__events::Condition::any([#(#parts),*])),
    }
}

impl Scope<'_> {
    pub fn condition(&self, expr: &Expr, wanted: bool) -> TokenStream {
        let (known, why) = match bare(expr) {
            Expr::Unary(it) if matches!(it.op, UnOp::Not(_)) => {
                return self.condition(&it.expr, !wanted);
            }
            Expr::Binary(ExprBinary {
                left,
                op: op @ (BinOp::And(_) | BinOp::Or(_)),
                right,
                ..
            }) => {
                let parts = [self.condition(left, wanted), self.condition(right, wanted)];
                return join(matches!(op, BinOp::And(_)), wanted, &parts);
            }
            Expr::Binary(binary) => (
                self.comparison(binary, wanted),
                "an operation is not the comparison of a field with a constant",
            ),
            Expr::MethodCall(call) => (
                self.method(call, wanted),
                "a method is not one that it knows, or has other operands",
            ),
            Expr::Macro(it) if it.mac.path.is_ident("matches") => {
                (self.matches(&it.mac, wanted), "`matches!` is not given a field")
            }
            flag => (self.flag(flag, wanted), "an expression is not a test of a field"),
        };
        known.unwrap_or_else(|| self.mode.unknown(expr, why))
    }

    /// For a field, written `value`, that lies in `range`.
    pub fn in_range(&self, value: &TokenStream, range: &ExprRange, wanted: bool) -> TokenStream {
        let start = range.start.iter().map(|start| parse_quote!(#value >= (#start)));
        let end = range.end.iter().map(|end| match range.limits {
            RangeLimits::HalfOpen(_) => parse_quote!(#value < (#end)),
            RangeLimits::Closed(_) => parse_quote!(#value <= (#end)),
        });
        let bounds = start.chain(end).map(|test: Expr| self.condition(&test, wanted));
        join(true, wanted, &bounds.collect::<Vec<_>>())
    }

    /// The runtime's `Against`. `test` repeats what was written, in terms of [`parameters`], so that
    /// a literal gets the type that it has in the closure.
    pub fn against(&self, access: &Access<'_>, constant: &Expr, test: &TokenStream) -> TokenStream {
        let ([a, b], field) = (parameters(), self.field(access));
        quote!((&#field.against(&#constant, |#a, #b| #test)))
    }

    fn flag(&self, expr: &Expr, wanted: bool) -> Option<TokenStream> {
        let access = self.place(expr)?;
        let field = self.field(&access);
        Some(self.test(&access, expr, quote!(#field.is_true(#wanted))))
    }

    fn comparison(&self, binary: &ExprBinary, wanted: bool) -> Option<TokenStream> {
        let ExprBinary { left, op, right, .. } = binary;
        let (straight, mirrored) = match op {
            BinOp::Eq(_) => (quote!(Eq), quote!(Eq)),
            BinOp::Ne(_) => (quote!(Ne), quote!(Ne)),
            BinOp::Lt(_) => (quote!(Lt), quote!(Gt)),
            BinOp::Le(_) => (quote!(Le), quote!(Ge)),
            BinOp::Gt(_) => (quote!(Gt), quote!(Lt)),
            BinOp::Ge(_) => (quote!(Ge), quote!(Le)),
            _ => return None,
        };
        let is_straight = self.is_constant(right);
        let (place, constant, relation) =
            if is_straight { (left, right, straight) } else { (right, left, mirrored) };
        let access = self.access(place).filter(|_| self.is_constant(constant))?;
        // With the user's spans, a mistake in the comparison is reported as the same one.
        let [a, b] = parameters();
        let (own, other) = (access.in_terms_of(&a, place), dereferenced(&b, constant));
        let test = if is_straight { quote!(#own #op #other) } else { quote!(#other #op #own) };
        let against = self.against(&access, constant, &test);
        let outcome = quote!(#against.compare(__events::Relation::#relation, #wanted));
        Some(self.test(&access, binary, outcome))
    }
}
