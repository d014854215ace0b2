//! Writes a filter tree as the Rust that constructs it.

use std::fmt::Debug;

use anyhow::Result;
use brokersmith_runtime::wiring::filter::{Argument, Constant, Expr, Field, Source, Step};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::literals;
use super::rust::Import;

/// A subtree further down than this gets a name of its own, so that neither a reader nor the Rust
/// compiler has to follow deep nesting.
const MOST_NESTING: usize = 4;

/// The types that such code may name.
pub(super) fn import() -> Import {
    let of_tree = [
        "Arithmetic",
        "Builtin",
        "Comparison",
        "Constant",
        "Expr",
        "Field",
        "Numbers",
        "Source",
        "Step",
        "Type",
        "Typing",
    ];
    Import::new(quote!(brokersmith_runtime::wiring::filter), &of_tree)
}

#[derive(Default)]
pub(super) struct Tree {
    /// The `let` of each subtree that has a name.
    pub parts: Vec<TokenStream>,
}

impl Tree {
    pub fn of(&mut self, expr: &Expr) -> Result<TokenStream> {
        self.node(expr, 0)
    }

    fn node(&mut self, expr: &Expr, depth: usize) -> Result<TokenStream> {
        if depth >= MOST_NESTING && expr.is_deeper_than(2) {
            let value = self.node(expr, 0)?;
            let name = format_ident!("part_{}", self.parts.len() + 1);
            self.parts.push(quote!(let #name = #value;));
            return Ok(quote!(#name));
        }
        let operands = expr.children().map(|child| self.node(child, depth + 1));
        construction(expr, &operands.collect::<Result<Vec<_>>>()?)
    }
}

/// One node, given the code of its operands.
fn construction(expr: &Expr, operands: &[TokenStream]) -> Result<TokenStream> {
    let all = quote!(#(#operands),*);
    Ok(match expr {
        Expr::Constant(Constant::Bool(true)) => quote!(Expr::TRUE),
        Expr::Constant(value) => match literal(value)? {
            Some(literal) => quote!(Expr::constant(#literal)),
            None => {
                let value = constant(value)?;
                quote!(Expr::Constant(#value))
            }
        },
        Expr::Field(of_event) => {
            let field = field(of_event);
            quote!(Expr::Field(#field))
        }
        Expr::Required(of_event) => {
            let field = field(of_event);
            quote!(Expr::Required(#field))
        }
        Expr::IsNull(_) => quote!(Expr::IsNull(Box::new(#all))),
        Expr::IsTrue(_) => quote!(Expr::IsTrue(Box::new(#all))),
        Expr::Not(_) => quote!(Expr::Not(Box::new(#all))),
        Expr::And(_) => quote!(Expr::And(Vec::from([#all]))),
        Expr::Or(_) => quote!(Expr::Or(Vec::from([#all]))),
        Expr::Cast(target, _) => {
            let target = variant(target);
            quote!(Expr::Cast(Type::#target, Box::new(#all)))
        }
        Expr::Compare(comparison, typing, _) => {
            let (comparison, typing) = (variant(comparison), variant(typing));
            let (left, right) = (&operands[0], &operands[1]);
            quote!(#left.compare(Comparison::#comparison, Typing::#typing, #right))
        }
        Expr::Arithmetic(operation, numbers, _) => {
            let (operation, numbers) = (variant(operation), variant(numbers));
            let (left, right) = (&operands[0], &operands[1]);
            quote!(#left.calculate(Arithmetic::#operation, Numbers::#numbers, #right))
        }
        Expr::Negate(numbers, _) => {
            let numbers = variant(numbers);
            quote!(Expr::Negate(Numbers::#numbers, Box::new(#all)))
        }
        Expr::In(_, typing, values) => {
            let typing = variant(typing);
            let values = values.iter().map(constant).collect::<Result<Vec<_>>>()?;
            quote!(Expr::In(Box::new(#all), Typing::#typing, Vec::from([#(#values),*])))
        }
        Expr::Like(_, pattern) => {
            let pattern = pattern.to_string();
            quote!(rules::like(#all, #pattern))
        }
        Expr::Builtin(function, _) => {
            let function = variant(function);
            quote!(Expr::Builtin(Builtin::#function, Vec::from([#all])))
        }
        Expr::Call(call) => {
            let name = &*call.name;
            let arguments = call.arguments.iter().zip(operands);
            let arguments = arguments.map(|(Argument { key, .. }, value)| match key.as_deref() {
                Some(key) => quote!(rules::named(#key, #value)),
                None => quote!(rules::positional(#value)),
            });
            quote!(rules::call(#name, [#(#arguments),*]))
        }
    })
}

fn constant(value: &Constant) -> Result<TokenStream> {
    Ok(match (literal(value)?, value) {
        (Some(literal), _) => quote!(Constant::from(#literal)),
        (None, Constant::Untyped(text)) => quote!(Constant::Untyped(#text.into())),
        (None, _) => quote!(Constant::Null),
    })
}

/// The Rust value that converts into a constant, if there is one.
fn literal(value: &Constant) -> Result<Option<TokenStream>> {
    let number = |literal: Literal| quote!(#literal);
    Ok(Some(match *value {
        Constant::Null | Constant::Untyped(_) => return Ok(None),
        Constant::Bool(truth) => quote!(#truth),
        Constant::Text(ref text) => quote!(#text),
        Constant::Duration(span) => literals::duration(span)?,
        Constant::Int(int) => {
            number(i32::try_from(int).map_or(Literal::i128_suffixed(int), Literal::i32_unsuffixed))
        }
        Constant::Float(real) if real.0.is_finite() => number(Literal::f64_unsuffixed(real.0)),
        Constant::Float(real) => {
            let bits = literals::number(real.0.to_bits());
            quote!(f64::from_bits(#bits))
        }
    }))
}

pub(super) fn field(field: &Field) -> TokenStream {
    let at_hand = if let (Source::Any, [Step::Name(name)]) = (field.source, &*field.path) {
        let name = name.as_str();
        quote!(Field::named(#name))
    } else {
        let source = variant(field.source);
        let steps = field.path.iter().map(|step| match step {
            Step::Name(name) => {
                let name = name.as_str();
                quote!(Step::from(#name))
            }
            Step::Index(index) => {
                let index = Literal::u32_unsuffixed(*index);
                quote!(Step::Index(#index))
            }
        });
        quote!(Field::new(Source::#source, [#(#steps),*]))
    };
    let step = (field.of_step > 0).then(|| Literal::u8_unsuffixed(field.of_step)).into_iter();
    quote!(#at_hand #(.of_step(#step))*)
}

/// The name of a variant that has no fields.
pub(super) fn variant(value: impl Debug) -> Ident {
    format_ident!("{}", format!("{value:?}"))
}
