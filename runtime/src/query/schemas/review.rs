//! The walk through an expression.

use std::collections::BTreeSet;
use std::slice;

use super::kinds::Kind;
use super::{Misfit, Shape, listed, path, shortened};
use crate::query::filter::{Call, Constant, Expr, Field, Source, Step};

pub(super) struct Review<'a> {
    /// The types that the topic filter reaches.
    pub shapes: &'a [Shape<'a>],
    pub topic: &'a str,
    /// Whether it reaches no topic without a type.
    pub is_certain: bool,
    pub is_operator: &'a dyn Fn(&Call) -> bool,
}

/// A field of the payload, and what the types may hold there.
struct Found<'e> {
    path: &'e [Step],
    kinds: BTreeSet<Kind>,
}

impl Review<'_> {
    /// `steps_are_events` says that `$1.x` reads a published event, and not an operator's result.
    pub fn check(&self, expr: &Expr, steps_are_events: bool) -> Result<(), Misfit> {
        let find = |operand| self.find(operand, steps_are_events);
        match expr {
            Expr::Call(call) if (self.is_operator)(call) => return self.operator(call),
            Expr::Field(_) | Expr::Required(_) => _ = find(expr)?,
            Expr::Compare(_, _, operands) => {
                let [left, right] = &**operands;
                match (left, right, find(left)?, find(right)?) {
                    (Expr::Constant(it), _, _, Some(field))
                    | (_, Expr::Constant(it), Some(field), _) => {
                        self.with_constants(&field, slice::from_ref(it))?;
                    }
                    (_, _, Some(field), Some(other)) => self.with_field(&field, &other)?,
                    _ => {}
                }
            }
            Expr::In(operand, _, constants) => {
                find(operand)?.map_or(Ok(()), |field| self.with_constants(&field, constants))?;
            }
            Expr::Like(operand, _) => {
                if let Some(field) = find(operand)?.filter(|it| !it.kinds.contains(&Kind::Text)) {
                    return Err(self.mismatch(&field, "a pattern"));
                }
            }
            _ => {}
        }
        expr.children().try_for_each(|child| self.check(child, steps_are_events))
    }

    fn operator(&self, call: &Call) -> Result<(), Misfit> {
        let is_operator = |it: &Expr| matches!(it, Expr::Call(call) if (self.is_operator)(call));
        let has_results = call.arguments.iter().any(|it| it.value.nodes().any(is_operator));
        // `having:` reads the operator's own result, and the other keys read what comes into it.
        let reads_events =
            |key: Option<&str>| key.is_none_or(|key| key != "having" && !has_results);
        let mut arguments = call.arguments.iter().filter(|it| reads_events(it.key.as_deref()));
        arguments.try_for_each(|argument| self.check(&argument.value, !has_results))
    }

    /// The field of the payload that `expr` is, if it is one that the types know.
    fn find<'e>(
        &self,
        expr: &'e Expr,
        steps_are_events: bool,
    ) -> Result<Option<Found<'e>>, Misfit> {
        let (Expr::Field(field) | Expr::Required(field)) = expr else { return Ok(None) };
        let Field { source, path, of_step } = field;
        if !matches!(source, Source::Any | Source::Data) || (*of_step > 0 && !steps_are_events) {
            return Ok(None);
        }
        let missing = match path::kinds_at(self.shapes, path) {
            Ok(kinds) => return Ok((!kinds.is_empty()).then_some(Found { path, kinds })),
            Err(missing) => missing,
        };
        let path = &path[..=missing.depth];
        let fields = format!("fields there are {}", listed(missing.beside.iter().copied()));
        let hint = match path.last().and_then(|step| nearest(step, &missing.beside)) {
            Some(meant) => format!("did you mean `{meant}`? The {fields}"),
            None if self.is_certain => format!("the {fields}"),
            None => return Ok(None),
        };
        let (topic, written) = (shortened(self.topic), written(path));
        Err(self.misfit(path, format!("no type on `{topic}` has the field `{written}`; {hint}")))
    }

    fn with_constants(&self, field: &Found<'_>, constants: &[Constant]) -> Result<(), Misfit> {
        let fits = |constant: &&Constant| field.kinds.iter().any(|kind| kind.fits(constant));
        let shown = match constants.iter().find(|constant| !fits(constant)) {
            Some(Constant::Text(text) | Constant::Untyped(text)) => {
                format!("the text '{}'", shortened(text))
            }
            Some(Constant::Bool(truth)) => format!("`{truth}`"),
            Some(Constant::Int(integer)) => format!("the number {integer}"),
            Some(Constant::Float(real)) => format!("the number {:?}", real.0),
            Some(Constant::Null | Constant::Duration(_)) | None => return Ok(()),
        };
        Err(self.mismatch(field, &shown))
    }

    fn with_field(&self, field: &Found<'_>, other: &Found<'_>) -> Result<(), Misfit> {
        if field.kinds.iter().any(|own| other.kinds.iter().any(|it| own.compares_with(*it))) {
            return Ok(());
        }
        Err(self.mismatch(field, &format!("`{}`, which is {}", written(other.path), other.noun())))
    }

    fn mismatch(&self, field: &Found<'_>, other: &str) -> Misfit {
        let (topic, name, noun) = (shortened(self.topic), written(field.path), field.noun());
        let message =
            format!("on `{topic}`, `{name}` is {noun}, and cannot be compared with {other}");
        self.misfit(field.path, message)
    }

    fn misfit(&self, path: &[Step], message: String) -> Misfit {
        let name = path.iter().rev().find_map(name_of).unwrap_or("$data").to_owned();
        Misfit { name, message, is_certain: self.is_certain }
    }
}

impl Found<'_> {
    fn noun(&self) -> String {
        Vec::from_iter(self.kinds.iter().map(|kind| kind.noun())).join(" or ")
    }
}

fn name_of(step: &Step) -> Option<&str> {
    if let Step::Name(name) = step { Some(name) } else { None }
}

/// The name that `step` is most likely a slip for, if any is close.
fn nearest<'a>(step: &Step, names: &BTreeSet<&'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let typed = plain(name_of(step)?);
    let tolerance = (typed.len() / 3).min(3);
    let close = names.iter().filter_map(|&name| {
        let known = Some(plain(name)).filter(|it| it.len().abs_diff(typed.len()) <= tolerance)?;
        Some((strsim::osa_distance(&typed, &known), name)).filter(|it| it.0 <= tolerance)
    });
    close.min().map(|(_, name)| name)
}

fn written(path: &[Step]) -> String {
    let steps = path.iter().enumerate().map(|(depth, step)| match step {
        Step::Name(name) if depth == 0 => name.to_string(),
        Step::Name(name) => format!(".{name}"),
        Step::Index(index) => format!("[{index}]"),
    });
    if path.is_empty() { "$data".to_owned() } else { shortened(&steps.collect::<String>()) }
}
