//! The grammar, from the loosest operator to the tightest.

#[cfg(feature = "_builtins")]
use super::functions;
use super::{literals, names, slips, warnings};
use crate::query::filter::{Arithmetic, Comparison, Expr, Mistake, Numbers, Pattern, Typing};
use crate::query::syntax::{
    Kind, Node, Parse, SQL_COMPARISONS, Scanner, call, chain, condition, fold,
};

pub(super) fn expression(scanner: &mut Scanner<'_>) -> Parse {
    chain(scanner, ("OR", Expr::Or), conjunction, condition)
}

fn conjunction(scanner: &mut Scanner<'_>) -> Parse {
    chain(scanner, ("AND", Expr::And), negation, condition)
}

fn negation(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    if scanner.eat("NOT") {
        return condition(scanner.nested(negation)?)?.placed(at).wrap(Expr::Not);
    }
    #[cfg(feature = "_builtins")]
    if let Some(array) = functions::any(scanner)? {
        let comparison = scanner.eat_one_of(SQL_COMPARISONS);
        let comparison = comparison.ok_or_else(|| scanner.expected("a comparison"))?;
        let value = right_side(scanner, &array, comparison)?;
        return functions::compare_any(array, comparison, ordered(value, comparison)?);
    }
    let left = sum(scanner)?;
    predicate(scanner, left)
}

/// Reads what is said of `left`, if anything is.
fn predicate(scanner: &mut Scanner<'_>, left: Node) -> Parse {
    if scanner.sees("==") {
        return Err(scanner.expected("a comparison"));
    }
    if let Some(comparison) = scanner.eat_one_of(SQL_COMPARISONS) {
        #[cfg(feature = "_builtins")]
        if let Some(array) = functions::any(scanner)? {
            return functions::compare_any(
                array,
                comparison.mirrored(),
                ordered(left, comparison)?,
            );
        }
        let right = right_side(scanner, &left, comparison)?;
        if !comparison.is_ordering() {
            warnings::check_equality(scanner, &left, &right);
        }
        return compare(left, comparison, right);
    }
    let is_null_test = scanner.eat("IS");
    let is_negated = scanner.eat("NOT");
    let test = if is_null_test {
        scanner.expect("NULL")?;
        left.wrap(Expr::IsNull)?
    } else if scanner.eat("BETWEEN") {
        return between(scanner, left, is_negated);
    } else if scanner.eat("IN") {
        among(scanner, left)?
    } else if scanner.eat("LIKE") {
        like(scanner, left)?
    } else if is_negated {
        return Err(scanner.expected("`BETWEEN`, `IN` or `LIKE`"));
    } else {
        left
    };
    if is_negated { test.wrap(Expr::Not) } else { Ok(test) }
}

fn right_side(scanner: &mut Scanner<'_>, left: &Node, comparison: Comparison) -> Parse {
    slips::refuse_text_in_double_quotes(scanner, left, comparison)?;
    sum(scanner)
}

/// Refuses an operand that this comparison could never hold for.
fn ordered(operand: Node, comparison: Comparison) -> Parse {
    if comparison.is_ordering() { number(operand) } else { Ok(operand) }
}

fn compare(left: Node, comparison: Comparison, right: Node) -> Parse {
    let (left, right) = (ordered(left, comparison)?, ordered(right, comparison)?);
    left.join(right, |left, right| left.compare(comparison, Typing::Selector, right))
}

/// JMS defines both forms by comparisons. Of text both are false, so neither negates the other.
fn between(scanner: &mut Scanner<'_>, value: Node, is_negated: bool) -> Parse {
    let low = sum(scanner)?;
    scanner.expect("AND")?;
    let high = sum(scanner)?;
    warnings::check_bounds(scanner, &low, &high);
    let (to_low, to_high, connective): (_, _, fn(_) -> _) = match is_negated {
        false => (Comparison::GreaterOrEqual, Comparison::LessOrEqual, Expr::And),
        true => (Comparison::Less, Comparison::Greater, Expr::Or),
    };
    let bounds = vec![compare(value.copy(scanner)?, to_low, low)?, compare(value, to_high, high)?];
    Node::connect(bounds, connective)
}

fn among(scanner: &mut Scanner<'_>, value: Node) -> Parse {
    let at = scanner.at();
    let constants = scanner.list(|scanner| {
        literals::literal(scanner)?.ok_or_else(|| scanner.expected("text or a number"))
    })?;
    if constants.is_empty() {
        return Err(Mistake::new(at, "`IN` needs at least one value"));
    }
    value.wrap(|value| Expr::In(value, Typing::Selector, constants))
}

fn like(scanner: &mut Scanner<'_>, value: Node) -> Parse {
    let at = scanner.at();
    let pattern = literals::text(scanner, "a pattern in single quotes")?;
    warnings::check_pattern(scanner, &value, at, &pattern);
    let escape = scanner.eat("ESCAPE").then(|| escape(scanner)).transpose()?;
    let pattern = Pattern::new(&pattern, escape).map_err(|why| Mistake::new(at, why))?;
    let value = Kind::Text.require(value, "only text can fit a pattern")?;
    value.wrap(|value| Expr::Like(value, Box::new(pattern)))
}

fn escape(scanner: &mut Scanner<'_>) -> Parse<char> {
    let at = scanner.at();
    let text = literals::text(scanner, "a character in single quotes")?;
    text.parse().map_err(|_| Mistake::new(at, "`ESCAPE` takes exactly one character"))
}

fn sum(scanner: &mut Scanner<'_>) -> Parse {
    fold(scanner, &[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)], product, calculate)
}

fn product(scanner: &mut Scanner<'_>) -> Parse {
    fold(scanner, &[("*", Arithmetic::Multiply), ("/", Arithmetic::Divide)], factor, calculate)
}

fn calculate(left: Node, operation: Arithmetic, right: Node) -> Parse {
    let (left, right) = (number(left)?, number(right)?);
    left.join(right, |left, right| left.calculate(operation, Numbers::Wrapping, right))
}

fn factor(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    if let Some(constant) = literals::literal(scanner)? {
        return Ok(Node::leaf(at, Expr::Constant(constant)));
    }
    if let Some(is_minus) = scanner.eat_one_of(&[("-", true), ("+", false)]) {
        return signed(is_minus, number(scanner.nested(factor)?)?.placed(at));
    }
    if scanner.sees("(") {
        return scanner.parenthesized(expression);
    }
    let word = scanner.peek_word();
    if names::is_keyword(word) || (word.is_empty() && !scanner.sees("\"")) {
        return Err(scanner.expected("a field or a value"));
    }
    #[cfg(feature = "_builtins")]
    if let Some(function) = functions::function(scanner)? {
        return Ok(function);
    }
    match call(scanner, expression)? {
        Some(call) => Ok(call),
        None => Ok(Node::leaf(at, Expr::Field(names::field(scanner)?))),
    }
}

fn number(node: Node) -> Parse {
    Kind::Number.require(node, "only numbers have arithmetic and an order")
}

fn signed(is_minus: bool, number: Node) -> Parse {
    if is_minus {
        number.wrap(|number| Expr::Negate(Numbers::Wrapping, number))
    } else {
        Ok(number)
    }
}
