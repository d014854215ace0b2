//! From the tree to JSON.

use super::names::{DEFAULT_NUMBERS, DEFAULT_TYPING, Named, ODD_REALS};
use crate::query::filter::{Call, Constant, Expr, Field, Real, Step};
use crate::types::json_text::write_string;

/// The version 1 document of `expr`. Durations are cut to whole milliseconds.
pub fn to_json(expr: &Expr) -> String {
    object([("version", "1".into()), ("where", node(expr))])
}

/// A key and the JSON of its value.
type Member<'a> = (&'a str, String);

fn node(expr: &Expr) -> String {
    let typing = |typing| option("typing", typing, DEFAULT_TYPING);
    let numbers = |numbers| option("numbers", numbers, DEFAULT_NUMBERS);
    let (main, other) = match expr {
        Expr::Constant(value) => return constant(value),
        Expr::Field(named) => return field(named, false),
        Expr::Required(named) => return field(named, true),
        Expr::Call(called) => return call(called),
        Expr::IsNull(one) => (("is_null", node(one)), None),
        Expr::IsTrue(one) => (("is_true", node(one)), None),
        Expr::Not(one) => (("not", node(one)), None),
        Expr::Cast(to, one) => (("cast", node(one)), Some(("to", string(to.name())))),
        Expr::Negate(how, one) => (("negate", node(one)), numbers(*how)),
        Expr::And(many) => (("and", nodes(many)), None),
        Expr::Or(many) => (("or", nodes(many)), None),
        Expr::Compare(which, how, two) => ((which.name(), nodes(&two[..])), typing(*how)),
        Expr::Arithmetic(which, how, two) => ((which.name(), nodes(&two[..])), numbers(*how)),
        Expr::In(one, how, list) => {
            (("in", array([node(one), array(list.iter().map(constant))])), typing(*how))
        }
        Expr::Like(one, pattern) => {
            (("like", array([node(one), string(&pattern.to_string())])), None)
        }
        Expr::Builtin(which, many) => {
            (("function", string(which.name())), Some(("args", nodes(many))))
        }
    };
    object([main].into_iter().chain(other))
}

fn nodes(exprs: &[Expr]) -> String {
    array(exprs.iter().map(node))
}

fn option<T: Named + PartialEq>(key: &str, value: T, default: T) -> Option<Member<'_>> {
    (value != default).then(|| (key, string(value.name())))
}

fn constant(constant: &Constant) -> String {
    match constant {
        Constant::Null => "null".into(),
        Constant::Bool(truth) => truth.to_string(),
        Constant::Int(int) => int.to_string(),
        Constant::Float(Real(real)) => {
            match ODD_REALS.iter().find(|(_, odd)| odd == real || (odd.is_nan() && real.is_nan())) {
                Some((name, _)) => object([("real", string(name))]),
                // Unlike `Display`, this always has a fraction or an exponent.
                None => format!("{real:?}"),
            }
        }
        Constant::Text(text) => string(text),
        Constant::Untyped(text) => object([("untyped", string(text))]),
        Constant::Duration(span) => object([("duration", format!("\"{}ms\"", span.as_millis()))]),
    }
}

fn field(field: &Field, is_required: bool) -> String {
    let step = |step: &Step| match step {
        Step::Name(name) => string(name),
        Step::Index(index) => index.to_string(),
    };
    let path = match &*field.path {
        [only] => step(only),
        steps => array(steps.iter().map(step)),
    };
    let of_step = (field.of_step > 0).then(|| ("step", field.of_step.to_string()));
    let required = is_required.then(|| ("required", "true".into()));
    object([(field.source.name(), path)].into_iter().chain(of_step).chain(required))
}

fn call(call: &Call) -> String {
    let positional = call.arguments.iter().filter(|argument| argument.key.is_none());
    let keyed = call
        .arguments
        .iter()
        .filter_map(|argument| Some((argument.key.as_deref()?, node(&argument.value))));
    object([
        ("call", string(&call.name)),
        ("args", array(positional.map(|argument| node(&argument.value)))),
        ("with", object(keyed)),
    ])
}

fn string(text: &str) -> String {
    let mut json = String::new();
    write_string(&mut json, text);
    json
}

fn array(elements: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(elements).join(","))
}

fn object<'a>(members: impl IntoIterator<Item = Member<'a>>) -> String {
    let members = members.into_iter().map(|(key, value)| format!("{}:{value}", string(key)));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
