//! The grammar, from the loosest operator to the tightest. A missing field or a wrong type fails
//! the whole constraint, so fields are required and comparisons strict.

use super::components::{NO_UNIONS, component};
use crate::query::filter::{
    Arithmetic, Builtin, Comparison, Constant, Expr, Mistake, Numbers, Typing,
};
use crate::query::syntax::{Kind, Node, Parse, Scanner, call, chain, condition, fold};

const COMPARISONS: &[(&str, Comparison)] = &[
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<=", Comparison::LessOrEqual),
    ("<", Comparison::Less),
    (">=", Comparison::GreaterOrEqual),
    (">", Comparison::Greater),
];

const KEYWORDS: &[&str] = &["and", "default", "exist", "FALSE", "in", "not", "or", "TRUE"];

pub(super) fn expression(scanner: &mut Scanner<'_>) -> Parse {
    chain(scanner, ("or", Expr::Or), conjunction, truth)
}

fn conjunction(scanner: &mut Scanner<'_>) -> Parse {
    chain(scanner, ("and", Expr::And), comparison, truth)
}

/// A condition. A field that stands for one must hold a boolean.
pub(super) fn truth(node: Node) -> Parse {
    match Kind::of(&node.expr) {
        None if matches!(node.expr, Expr::Call(_)) => Ok(node),
        None => node.wrap(|field| field.compare(Comparison::Equal, Typing::Strict, Expr::TRUE)),
        Some(_) => condition(node),
    }
}

fn comparison(scanner: &mut Scanner<'_>) -> Parse {
    let left = membership(scanner)?;
    if scanner.sees("<>") {
        return Err(scanner.expected("a comparison"));
    }
    let Some(comparison) = scanner.eat_one_of(COMPARISONS) else { return Ok(left) };
    let right = match Kind::of(&left.expr) {
        None if !comparison.is_ordering() && sees_label(scanner) => {
            Node::leaf(scanner.at(), Expr::constant(scanner.word("a label")?))
        }
        None => membership(scanner)?,
        Some(kind) => kind.require(
            membership(scanner)?,
            match left.expr {
                Expr::Not(_) => "`not` binds tightly, so write `not (a == b)`",
                _ => "unlike types cannot be compared",
            },
        )?,
    };
    left.join(right, |left, right| left.compare(comparison, Typing::Strict, right))
}

/// A bare name is the label of an enumeration, which JSON holds as text.
fn sees_label(scanner: &Scanner<'_>) -> bool {
    scanner.peek_word().starts_with(char::is_alphabetic)
        && !KEYWORDS.iter().any(|keyword| scanner.sees(keyword))
}

fn membership(scanner: &mut Scanner<'_>) -> Parse {
    let value = substring(scanner)?;
    if !scanner.eat("in") {
        return Ok(value);
    }
    let list = component(scanner)?;
    if Kind::of(&list.expr).is_some() {
        return Err(Mistake::new(list.at, "`in` looks in an array, and this is a number"));
    }
    value.join(list, |value, list| Expr::Builtin(Builtin::HasElement, vec![list, value]))
}

fn substring(scanner: &mut Scanner<'_>) -> Parse {
    let part = sum(scanner)?;
    if !scanner.eat("~") {
        return Ok(part);
    }
    let text = |node| Kind::Text.require(node, "`~` looks for text in text");
    let (part, whole) = (text(part)?, text(sum(scanner)?)?);
    part.join(whole, |part, whole| Expr::Builtin(Builtin::Contains, vec![whole, part]))
}

fn sum(scanner: &mut Scanner<'_>) -> Parse {
    fold(scanner, &[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)], product, calculate)
}

fn product(scanner: &mut Scanner<'_>) -> Parse {
    fold(scanner, &[("*", Arithmetic::Multiply), ("/", Arithmetic::Divide)], factor, calculate)
}

fn calculate(left: Node, operation: Arithmetic, right: Node) -> Parse {
    let (left, right) = (countable(left)?, countable(right)?);
    left.join(right, |left, right| left.calculate(operation, Numbers::Exact, right))
}

/// A number, or a condition, which counts as 1 or 0.
fn countable(node: Node) -> Parse {
    match Kind::of(&node.expr) {
        Some(Kind::Condition) => Ok(node),
        _ => Kind::Number.require(node, "text has no arithmetic"),
    }
}

fn factor(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    if let Some(constant) = literal(scanner)? {
        Ok(Node::leaf(at, Expr::Constant(constant)))
    } else if scanner.eat("not") {
        truth(scanner.nested(factor)?)?.placed(at).wrap(Expr::Not)
    } else if scanner.eat("-") {
        let number = countable(scanner.nested(factor)?)?;
        number.placed(at).wrap(|number| Expr::Negate(Numbers::Exact, number))
    } else if scanner.sees("(") {
        scanner.parenthesized(expression)
    } else {
        named(scanner)
    }
}

fn named(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    if scanner.eat("exist") {
        exists(component(scanner)?.placed(at))
    } else if scanner.sees("default") {
        Err(scanner.mistake(NO_UNIONS))
    } else if scanner.rest().starts_with('$') {
        component(scanner)
    } else if sees_label(scanner) {
        call(scanner, expression)?
            .ok_or_else(|| scanner.expected("`$` before a field's name, or quotes around text"))
    } else {
        Err(scanner.expected("a component or a value"))
    }
}

fn exists(component: Node) -> Parse {
    match component.expr {
        Expr::Required(field) => {
            Node::leaf(component.at, Expr::Field(field)).wrap(Expr::IsNull)?.wrap(Expr::Not)
        }
        // A length or a time, which is there if it can be computed.
        _ => component
            .wrap(|it| it.compare(Comparison::GreaterOrEqual, Typing::Strict, Expr::constant(0)))?
            .wrap(Expr::IsTrue),
    }
}

/// Takes text, a truth value or a number with its sign, if one comes next.
fn literal(scanner: &mut Scanner<'_>) -> Parse<Option<Constant>> {
    if scanner.sees("'") {
        let text = scanner.quoted('\'', &[(r"\'", "'"), (r"\\", r"\")])?;
        return Ok(Some(Constant::Text(text.into())));
    }
    if let Some(truth) = scanner.eat_one_of(&[("TRUE", true), ("FALSE", false)]) {
        return Ok(Some(truth.into()));
    }
    let mut ahead = scanner.clone();
    let sign = ahead.eat_one_of(&[("-", -1i8), ("+", 1)]).unwrap_or(1);
    let Some(digits) = ahead.numeral() else { return Ok(None) };
    let number = match (digits.parse::<u64>(), digits.parse::<f64>()) {
        (Ok(int), _) => (i128::from(sign) * i128::from(int)).into(),
        (_, Ok(real)) if real.is_finite() => (f64::from(sign) * real).into(),
        _ => return Err(scanner.mistake("this number is malformed or out of range")),
    };
    *scanner = ahead;
    Ok(Some(number))
}
