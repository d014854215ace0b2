//! The grammar, from the loosest operator to the tightest.

use super::casts::{cast, negatable, type_of};
use super::functions::Function;
use super::operands;
use crate::query::filter::{Arithmetic, Comparison, Expr, Mistake, Numbers, Pattern, Type, Typing};
use crate::query::syntax::{Node, Parse, SQL_COMPARISONS, Scanner, call, fold};

/// `AND`, `OR` and `XOR` bind alike, from the left.
pub(super) fn expression(scanner: &mut Scanner<'_>) -> Parse {
    let mut left = comparison(scanner)?;
    loop {
        let (keyword, connective): (_, fn(_) -> _) = if scanner.sees("AND") {
            ("AND", Expr::And)
        } else if scanner.sees("OR") {
            ("OR", Expr::Or)
        } else if scanner.eat("XOR") {
            left = compare(left, Comparison::NotEqual, cast(comparison(scanner)?, Type::Boolean)?)?;
            continue;
        } else {
            return Ok(left);
        };
        let mut operands = vec![cast(left, Type::Boolean)?];
        while scanner.eat(keyword) {
            operands.push(cast(comparison(scanner)?, Type::Boolean)?);
        }
        left = Node::connect(operands, connective)?;
    }
}

fn comparison(scanner: &mut Scanner<'_>) -> Parse {
    let mut left = sum(scanner)?;
    while !scanner.sees("==")
        && let Some(comparison) = scanner.eat_one_of(SQL_COMPARISONS)
    {
        left = compare(left, comparison, sum(scanner)?)?;
    }
    Ok(left)
}

/// Only integers have an order. For equality, the right operand's type decides.
fn compare(left: Node, comparison: Comparison, right: Node) -> Parse {
    let common = if comparison.is_ordering() { Type::Integer } else { type_of(&right) };
    let (left, right) = (cast(left, common)?, cast(right, common)?);
    left.join(right, |left, right| left.compare(comparison, Typing::Strict, right))
}

fn sum(scanner: &mut Scanner<'_>) -> Parse {
    fold(scanner, &[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)], product, calculate)
}

fn product(scanner: &mut Scanner<'_>) -> Parse {
    use Arithmetic::{Divide, Multiply, Remainder};
    fold(scanner, &[("*", Multiply), ("/", Divide), ("%", Remainder)], predicate, calculate)
}

fn calculate(left: Node, operation: Arithmetic, right: Node) -> Parse {
    let (left, right) = (cast(left, Type::Integer)?, cast(right, Type::Integer)?);
    left.join(right, |left, right| left.calculate(operation, Numbers::Checked32, right))
}

/// `LIKE` and `IN` bind more tightly than arithmetic does.
fn predicate(scanner: &mut Scanner<'_>) -> Parse {
    let start = scanner.written();
    let mut value = unary(scanner)?;
    loop {
        let length = scanner.written() - start;
        let is_negated = scanner.eat("NOT");
        let test = if scanner.eat("LIKE") {
            like(scanner, value)?
        } else if scanner.eat("IN") {
            among(scanner, value, length)?
        } else if is_negated {
            return Err(scanner.expected("`IN` or `LIKE`"));
        } else {
            return Ok(value);
        };
        value = if is_negated { test.wrap(Expr::Not)? } else { test };
    }
}

fn like(scanner: &mut Scanner<'_>, value: Node) -> Parse {
    let at = scanner.at();
    let text = operands::text(scanner)?.ok_or_else(|| scanner.expected("a pattern in quotes"))?;
    // A backslash escapes `%` and `_`, but not another backslash.
    let text = text.replace('\\', r"\\").replace(r"\\%", r"\%").replace(r"\\_", r"\_");
    let pattern = Pattern::new(&text, Some('\\')).map_err(|why| Mistake::new(at, why))?;
    cast(value, Type::Text)?.wrap(|value| Expr::Like(value, Box::new(pattern)))
}

/// `length` is that of the value's text.
fn among(scanner: &mut Scanner<'_>, value: Node, length: usize) -> Parse {
    let (at, common) = (scanner.at(), type_of(&value));
    let elements = scanner.list(|scanner| cast(scanner.nested(expression)?, common))?;
    if elements.is_empty() {
        return Err(Mistake::new(at, "`IN` needs at least one value"));
    }
    let constants = elements.iter().map(|element| match &element.expr {
        Expr::Constant(constant) => Some(constant.clone()),
        _ => None,
    });
    if let Some(constants) = constants.collect() {
        return value.wrap(|value| Expr::In(value, Typing::Strict, constants));
    }
    if !scanner.repeat(length.saturating_mul(elements.len() - 1)) {
        return Err(Mistake::new(
            at,
            "written out as one `=` for each value, this `IN` is too long",
        ));
    }
    let tests = elements.into_iter().map(|one| compare(value.clone(), Comparison::Equal, one));
    Node::connect(tests.collect::<Parse<_>>()?, Expr::Or)
}

fn unary(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    if let Some(constant) = operands::literal(scanner)? {
        Ok(Node::leaf(at, Expr::Constant(constant)))
    } else if scanner.eat("NOT") {
        negatable(scanner.nested(unary)?)?.placed(at).wrap(Expr::Not)
    } else if scanner.eat("-") {
        let int = cast(scanner.nested(unary)?, Type::Integer)?;
        int.placed(at).wrap(|int| Expr::Negate(Numbers::Checked32, int))
    } else if scanner.sees("(") {
        scanner.parenthesized(expression)
    } else {
        named(scanner)
    }
}

fn named(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    if scanner.eat("EXISTS") {
        let attribute = Node::leaf(at, Expr::Field(operands::attribute(scanner)?));
        return attribute.wrap(Expr::IsNull)?.wrap(Expr::Not);
    }
    if scanner.peek_word().is_empty() || operands::sees_keyword(scanner) {
        return Err(scanner.expected("an attribute or a value"));
    }
    let mut ahead = scanner.clone();
    if let Some(function) = Function::named(ahead.take_word())
        && ahead.sees("(")
    {
        *scanner = ahead;
        return function.apply(at, scanner.list(|scanner| scanner.nested(expression))?);
    }
    match call(scanner, expression)? {
        Some(call) => Ok(call),
        None => Ok(Node::leaf(at, Expr::Required(operands::attribute(scanner)?))),
    }
}
