//! Evaluates `cfg` and `cfg_attr` for all the builds of a tailored crate at once.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Lit, Meta, MetaList, Token};

use super::features::Features;

/// In how many builds a condition holds. A build may have any of the features, on any platform,
/// and is never one of tests.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    Never,
    Sometimes,
    Always,
}

/// Whether no build compiles an item with these attributes.
pub(super) fn excludes(attributes: &[Attribute], features: &Features) -> bool {
    let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    let mut conditions = conditions.filter_map(|it| it.parse_args().ok());
    conditions.any(|condition| holds(&condition, features) == Holds::Never)
}

/// Each `#[path]` that a module has in some build, and `None` if it may have none.
pub(super) fn paths(attributes: &[Attribute], features: &Features) -> Vec<Option<String>> {
    let mut paths = Vec::new();
    for attribute in attributes {
        let (holds, path) = match &attribute.meta {
            Meta::List(list) if list.path.is_ident("cfg_attr") => {
                let parts = operands(list);
                let Some((condition, rest)) = parts.split_first() else { continue };
                (holds(condition, features), rest.iter().find_map(|it| value_of("path", it)))
            }
            meta => (Holds::Always, value_of("path", meta)),
        };
        if path.is_some() && holds != Holds::Never {
            paths.push(path);
            if holds == Holds::Always {
                return paths;
            }
        }
    }
    paths.push(None);
    paths
}

fn holds(condition: &Meta, features: &Features) -> Holds {
    let Meta::List(list) = condition else {
        let is_off = condition.path().is_ident("test")
            || value_of("feature", condition).is_some_and(|name| !features.has(&name));
        return if is_off { Holds::Never } else { Holds::Sometimes };
    };
    let each = Vec::from_iter(operands(list).iter().map(|it| holds(it, features)));
    let operator = list.path.get_ident().map(ToString::to_string).unwrap_or_default();
    let outcome = match (operator.as_str(), &each[..]) {
        ("all", _) => each.into_iter().min(),
        ("any", _) => each.into_iter().max(),
        ("not", [Holds::Never]) => Some(Holds::Always),
        ("not", [Holds::Always]) => Some(Holds::Never),
        _ => None,
    };
    // What is not understood stays, for rustc to decide.
    outcome.unwrap_or(Holds::Sometimes)
}

fn operands(list: &MetaList) -> Vec<Meta> {
    let operands = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    operands.into_iter().flatten().collect()
}

/// The text of `key = "text"`.
fn value_of(key: &str, meta: &Meta) -> Option<String> {
    let Meta::NameValue(pair) = meta else { return None };
    let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &pair.value else { return None };
    pair.path.is_ident(key).then(|| text.value())
}
