//! The two things that a broker can compare: a field of the event, and a value that stays the same.

use std::iter::successors;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprMethodCall, Ident, Member, Stmt, UnOp};

use super::scope::Scope;

/// A parameter or one of its fields, perhaps as `.as_str()` or `.as_deref()` shows it.
pub(super) struct Access<'a> {
    /// That of the parameter.
    pub scope: &'a Scope<'a>,
    pub members: Vec<&'a Member>,
    pub view: Option<&'a Ident>,
    /// Whether the expression is a reference to the field, and not the field itself.
    pub is_reference: bool,
}

impl Access<'_> {
    /// The expression `written`, in terms of `field`, which borrows the field.
    pub fn in_terms_of(&self, field: &Ident, written: &Expr) -> TokenStream {
        match self.view {
            Some(view) => quote!(#field.#view()),
            None if self.is_reference => quote!(#field),
            None => dereferenced(field, written),
        }
    }
}

impl Scope<'_> {
    pub fn access<'a>(&'a self, expr: &'a Expr) -> Option<Access<'a>> {
        match bare(expr) {
            Expr::MethodCall(call) if is_call_of(call, &["as_str", "as_deref"]) => {
                let viewed = self.place(&call.receiver)?;
                Some(Access { view: Some(&call.method), is_reference: false, ..viewed })
            }
            Expr::Reference(it) if it.mutability.is_none() => {
                let borrowed = self.place(&it.expr).filter(|it| !it.is_reference)?;
                Some(Access { is_reference: true, ..borrowed })
            }
            expr => self.place(expr),
        }
    }

    /// An access without a view.
    pub fn place<'a>(&'a self, expr: &'a Expr) -> Option<Access<'a>> {
        match bare(expr) {
            Expr::Path(it) => {
                let name = it.path.get_ident()?.unraw();
                let mut scopes = successors(Some(self), |scope| scope.outer);
                let scope = scopes.find(|scope| scope.name.unraw() == name)?;
                let is_reference = scope.is_reference;
                Some(Access { scope, members: Vec::new(), view: None, is_reference })
            }
            Expr::Field(field) => {
                let mut access = self.place(&field.base)?;
                access.members.push(&field.member);
                Some(Access { is_reference: false, ..access })
            }
            Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => {
                let reference = self.place(&it.expr).filter(|it| it.is_reference)?;
                Some(Access { is_reference: false, ..reference })
            }
            _ => None,
        }
    }

    /// Whether `expr` can be evaluated once, ahead of time, to no effect but its value.
    pub fn is_constant(&self, expr: &Expr) -> bool {
        let is_literal = |expr| matches!(bare(expr), Expr::Lit(_));
        match bare(expr) {
            Expr::Lit(_) => true,
            Expr::Path(_) => self.place(expr).is_none(),
            Expr::Field(field) => self.is_constant(&field.base),
            Expr::Reference(it) => it.mutability.is_none() && self.is_constant(&it.expr),
            Expr::Unary(it) => match it.op {
                UnOp::Deref(_) => self.is_constant(&it.expr),
                UnOp::Neg(_) => is_literal(&it.expr),
                _ => false,
            },
            Expr::MethodCall(call) => {
                is_call_of(call, &["to_owned", "to_string"]) && is_literal(&call.receiver)
            }
            Expr::Call(call) if is_string_from(call) => call.args.iter().all(is_literal),
            Expr::Call(call) => {
                is_constructor(call) && call.args.iter().all(|argument| self.is_constant(argument))
            }
            _ => false,
        }
    }
}

/// Whether `call` is that of one of `methods`, without arguments.
pub(super) fn is_call_of(call: &ExprMethodCall, methods: &[&str]) -> bool {
    call.args.is_empty() && methods.iter().any(|method| call.method == method)
}

/// `Some(…)` or `VehicleId(…)`: Rust's functions begin in lower case.
fn is_constructor(call: &ExprCall) -> bool {
    let Expr::Path(function) = &*call.func else { return false };
    let name = function.path.segments.last();
    name.is_some_and(|it| it.ident.to_string().starts_with(char::is_uppercase))
}

fn is_string_from(call: &ExprCall) -> bool {
    let Expr::Path(function) = &*call.func else { return false };
    function.path.segments.iter().map(|it| it.ident.to_string()).eq(["String", "from"])
}

/// The parameters of the closure that repeats a test: they borrow its field and its constant.
pub(super) fn parameters() -> [Ident; 2] {
    ["field", "constant"].map(|name| Ident::new(name, Span::mixed_site()))
}

/// `*name`, standing where `original` does.
pub(super) fn dereferenced(name: &Ident, original: &Expr) -> TokenStream {
    let mut tokens = quote!(#original).into_iter();
    let first = tokens.next().map_or(original.span(), |token| token.span());
    let last = tokens.last().map_or(first, |token| token.span());
    let name = Ident::new(&name.to_string(), name.span().located_at(last));
    quote_spanned!(first=> *#name)
}

/// Without the brackets around it.
pub(super) fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(it) => bare(&it.expr),
        Expr::Group(it) => bare(&it.expr),
        Expr::Block(it) if it.label.is_none() => match &it.block.stmts[..] {
            [Stmt::Expr(only, None)] => bare(only),
            _ => expr,
        },
        _ => expr,
    }
}
