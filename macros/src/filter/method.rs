//! The methods of options, strings, collections and ranges that a broker can run.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{BinOp, Expr, ExprMethodCall, Ident, Pat, parse_quote};

use super::condition::join;
use super::operand::{bare, is_call_of, parameters};
use super::scope::{Scope, binding};

impl Scope<'_> {
    pub fn method(&self, call: &ExprMethodCall, wanted: bool) -> Option<TokenStream> {
        let arguments: Vec<_> = call.args.iter().collect();
        match (call.method.to_string().as_str(), &arguments[..]) {
            ("is_some", []) => self.is_present(call, &call.receiver, wanted),
            ("is_none", []) => self.is_present(call, &call.receiver, !wanted),
            ("is_some_and", [test]) => self.unwrapped(call, test, true, wanted),
            ("is_none_or", [test]) => self.unwrapped(call, test, false, wanted),
            ("contains", [value]) if self.place(&call.receiver).is_none() => {
                self.is_among(call, value, wanted)
            }
            ("starts_with" | "ends_with" | "contains", [part]) => self.has(call, part, wanted),
            ("any", [test]) => self.has_equal(call, test, wanted),
            _ => None,
        }
    }

    fn is_present(&self, call: &ExprMethodCall, of: &Expr, wanted: bool) -> Option<TokenStream> {
        let access = self.place(of)?;
        let field = self.field(&access);
        Some(self.test(&access, call, quote!(#field.is_present(#wanted))))
    }

    /// `is_some_and(test)` if `needs_value`, and otherwise `is_none_or(test)`.
    fn unwrapped(
        &self,
        call: &ExprMethodCall,
        test: &Expr,
        needs_value: bool,
        wanted: bool,
    ) -> Option<TokenStream> {
        let (option, view) = match bare(&call.receiver) {
            Expr::MethodCall(it) if is_call_of(it, &["as_ref", "as_deref"]) => {
                (&*it.receiver, Some(&it.method))
            }
            option => (option, None),
        };
        let access = self.place(option)?;
        let (pattern, body) = closure(test)?;
        let (name, is_reference) = match pattern {
            Pat::Reference(it) if view.is_some() => (binding(&it.pat)?, false),
            pattern => (binding(pattern)?, view.is_some()),
        };
        // The call is repeated to find the value's type, since the field may not be an `Option`.
        let [field, see, value] =
            ["field", "see", "value"].map(|name| Ident::new(name, Span::mixed_site()));
        let (outer, method) = (self.field(&access), &call.method);
        let seen = match view {
            Some(view) => quote!(#field.#view().#method(|#value| #see(&*#value))),
            None => quote!(#field.#method(|#value| #see(&#value))),
        };
        let inside = quote!(#outer.inside(|#field, #see| #seen));
        let is_present = quote!(#inside.is_present(#needs_value == #wanted));
        let inner = self.inside(&access, quote!(#inside.value()), name, is_reference);
        let parts = [self.test(&access, call, is_present), inner.condition(body, wanted)];
        Some(join(needs_value, wanted, &parts))
    }

    /// `constant.contains(&field)`.
    fn is_among(&self, call: &ExprMethodCall, value: &Expr, wanted: bool) -> Option<TokenStream> {
        let borrowed = match bare(value) {
            Expr::Reference(it) if it.mutability.is_none() => Some(&*it.expr),
            _ => None,
        };
        let access = self.access(borrowed.unwrap_or(value))?;
        // What `contains` compares, unless the argument reaches it by a coercion.
        let compared = match borrowed {
            Some(place) => Some(quote!(#place)),
            None => access.is_reference.then(|| quote!(*#value)),
        };
        match bare(&call.receiver) {
            Expr::Range(range) => Some(self.in_range(&compared?, range, wanted)),
            Expr::Array(array) => {
                let compared = compared?;
                let equals = |it| self.condition(&parse_quote!(#compared == (#it)), wanted);
                Some(join(false, wanted, &array.elems.iter().map(equals).collect::<Vec<_>>()))
            }
            collection if self.is_constant(collection) => {
                let [a, b] = parameters();
                let own = access.in_terms_of(&a, value);
                let borrow = borrowed.map(|_| quote!(&));
                let against = self.against(&access, collection, &quote!(#b.contains(#borrow #own)));
                Some(self.test(&access, call, quote!(#against.is_among(#wanted))))
            }
            _ => None,
        }
    }

    /// `field.contains(part)`, `starts_with` or `ends_with`.
    fn has(&self, call: &ExprMethodCall, part: &Expr, wanted: bool) -> Option<TokenStream> {
        let access = self.place(&call.receiver)?;
        // The test copies its argument, which a value that a call has made may not allow.
        if !self.is_constant(part) || matches!(bare(part), Expr::Call(_) | Expr::MethodCall(_)) {
            return None;
        }
        let ([a, b], method) = (parameters(), &call.method);
        let against = self.against(&access, part, &quote!(#a.#method(*#b)));
        Some(self.test(&access, call, quote!(#against.#method(#wanted))))
    }

    /// `field.iter().any(|element| element == constant)`.
    fn has_equal(&self, call: &ExprMethodCall, test: &Expr, wanted: bool) -> Option<TokenStream> {
        let Expr::MethodCall(iter) = bare(&call.receiver) else { return None };
        let access = self.place(&iter.receiver).filter(|_| is_call_of(iter, &["iter"]))?;
        let (pattern, body) = closure(test)?;
        let Expr::Binary(equals) = bare(body) else { return None };
        let (name, is_reference) = match pattern {
            Pat::Reference(it) => (binding(&it.pat)?, false),
            pattern => (binding(pattern)?, true),
        };
        let inner = self.inside(&access, TokenStream::new(), name, is_reference);
        let (element, constant) = (&equals.left, &equals.right);
        let own = inner.access(element).filter(|it| it.members.is_empty())?;
        let is_known = matches!(equals.op, BinOp::Eq(_)) && inner.is_constant(constant);
        (is_known && own.scope.name == name).then(|| {
            let [a, b] = parameters();
            let test = quote!(#a.iter().any(|#pattern| #element == *#b));
            let against = self.against(&access, constant, &test);
            self.test(&access, call, quote!(#against.has_element(#wanted)))
        })
    }
}

/// The parameter and the body of a closure that has one parameter.
fn closure(expr: &Expr) -> Option<(&Pat, &Expr)> {
    let Expr::Closure(closure) = bare(expr) else { return None };
    match closure.inputs.first().filter(|_| closure.inputs.len() == 1)? {
        Pat::Type(typed) => Some((&typed.pat, &closure.body)),
        pattern => Some((pattern, &closure.body)),
    }
}
