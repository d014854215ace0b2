//! `$…`: the parts of a structured event, and where an event here keeps them.

use crate::query::filter::{Arithmetic, Builtin, Expr, Field, Mistake, Numbers, Source, Step};
use crate::query::syntax::{Node, Parse, Scanner, event_part, index, step_prefix};

pub(super) const NO_UNIONS: &str = "this is for IDL unions, and JSON has none";

/// From 15 October 1582, where `TimeBase::TimeT` begins, to the Unix epoch.
const MILLIS_BEFORE_UNIX: i64 = 12_219_292_800_000;
/// It counts in units of 100 ns.
const TICKS_PER_MILLI: i64 = 10_000;

/// The ways to write each field of the fixed header, after `$.header.fixed_header.` or just `$`,
/// and the field that holds it.
const FIXED_HEADER: &[(&[&str], &str)] = &[
    (&["event_type", "domain_name"], "domain_name"),
    (&["event_type", "type_name"], "event_type"),
    (&["event_type"], "event_type"),
    (&["type_name"], "event_type"),
    (&["domain_name"], "domain_name"),
    (&["event_name"], "event_name"),
];

pub(super) fn component(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    if scanner.peek_word() == "$curtime" {
        return current_time(scanner);
    }
    let step = step_prefix(scanner)?;
    if let Some(part) = event_part(scanner)? {
        return Ok(Node::leaf(at, Expr::Required(part.of_step(step))));
    }
    let variable = if step > 0 {
        let name = scanner.word("a name")?;
        name.strip_prefix('$').unwrap_or(name)
    } else if scanner.rest().starts_with('$') {
        &scanner.word("a name")?[1..]
    } else {
        return Err(scanner.expected("a component, such as `$name` or `$.a.b`"));
    };
    let (path, is_length) = path(scanner)?;
    let field = locate(variable, path).map_err(|why| Mistake::new(at, why))?;
    let field = Node::leaf(at, Expr::Required(field.of_step(step)));
    if is_length {
        field.wrap(|list| Expr::Builtin(Builtin::Length, vec![*list]))
    } else {
        Ok(field)
    }
}

/// The steps that come next, and whether `._length` ends them.
fn path(scanner: &mut Scanner<'_>) -> Parse<(Vec<Step>, bool)> {
    let mut path = Vec::new();
    loop {
        if let Some(index) = index(scanner)? {
            path.push(index);
        } else if scanner.eat("(") {
            // A list of names and values is an object in JSON.
            path.push(scanner.word("a name")?.into());
            scanner.expect(")")?;
        } else if scanner.eat(".") {
            match member(scanner)? {
                "_length" => return Ok((path, true)),
                name => path.push(name.into()),
            }
        } else {
            return Ok((path, false));
        }
    }
}

fn member<'t>(scanner: &mut Scanner<'t>) -> Parse<&'t str> {
    Err(scanner.mistake(match scanner.peek_word() {
        "_d" => NO_UNIONS,
        "" if scanner.sees("(") => NO_UNIONS,
        "_type_id" | "_repos_id" => "this names an IDL type, and JSON has none",
        word if word.starts_with(char::is_numeric) => {
            "the members of a JSON object have no positions; write a name, or `[0]` in an array"
        }
        _ => return scanner.word("a name"),
    }))
}

/// The field that `$variable` and then `path` mean. For `$.a`, the variable is empty.
fn locate(variable: &str, mut path: Vec<Step>) -> Result<Field, &'static str> {
    if !variable.is_empty() {
        path.insert(0, variable.into());
        return Ok(fixed_header(&path).unwrap_or_else(|| Field::new(Source::Any, path)));
    }
    if let Some(rest) = after(&["header", "fixed_header"], &path) {
        return fixed_header(rest).ok_or(
            "the fixed header has `event_type.domain_name`, `event_type.type_name` and `event_name`",
        );
    }
    match after(&["header", "variable_header"], &path) {
        Some([name @ Step::Name(_)]) => return Ok(Field::new(Source::Property, [name.clone()])),
        Some(_) => return Err("properties are text, and found by name: `variable_header(name)`"),
        None => {}
    }
    let path = match after(&["filterable_data"], &path) {
        Some(rest @ [Step::Name(_), ..]) => rest,
        Some(_) => return Err("the payload's fields are found by name: `filterable_data(name)`"),
        None => after(&["remainder_of_body"], &path).unwrap_or(&path),
    };
    Ok(Field::new(Source::Data, path.iter().cloned()))
}

fn fixed_header(path: &[Step]) -> Option<Field> {
    let header = FIXED_HEADER.iter().find(|(names, _)| matches!(after(names, path), Some([])));
    header.map(|(_, field)| Field::named(field))
}

/// The rest of `path`, if it begins with `names`.
fn after<'p>(names: &[&str], path: &'p [Step]) -> Option<&'p [Step]> {
    let (first, rest) = path.split_at_checked(names.len())?;
    names.iter().zip(first).all(|(&name, step)| *step == name.into()).then_some(rest)
}

fn current_time(scanner: &mut Scanner<'_>) -> Parse {
    let calculate = |left: Node, operation, right: i64| {
        left.wrap(|left| left.calculate(operation, Numbers::Wrapping, Expr::constant(right)))
    };
    let now = Node::leaf(scanner.at(), Expr::Builtin(Builtin::Now, Vec::new()));
    let millis = calculate(now, Arithmetic::Add, MILLIS_BEFORE_UNIX)?;
    let ticks = calculate(millis, Arithmetic::Multiply, TICKS_PER_MILLI)?;
    scanner.expect("$curtime")?;
    if !scanner.eat(".") || scanner.eat("time") {
        return Ok(ticks);
    }
    match scanner.eat_one_of(&[("high", Arithmetic::Divide), ("low", Arithmetic::Remainder)]) {
        Some(operation) => calculate(ticks, operation, 1 << 32),
        None => Err(scanner.expected("`time`, `high` or `low`")),
    }
}
