//! What the index can know of a filter: alternatives, each a list of simple tests.
//!
//! An event that matches the filter passes all tests of some alternative. If the plan is *exact*,
//! the reverse holds too, and the evaluator need not be asked.

use smallvec::{SmallVec, smallvec};

use super::key::{Key, ordered_bits};
use crate::query::filter::{
    Comparison, Constant, Expr, Field, FieldId, Reader, Real, Source, Typing,
};

/// `(a OR b) AND (c OR d)` is multiplied out while its tests hold no more values than this.
const MAX_PRODUCT: usize = 256;
/// Further tests of one alternative are left to the evaluator.
const MAX_TESTS: usize = 8;
/// Longer prefixes are cut, since an event is looked up once for each length in use.
const MAX_PREFIX: usize = 64;

#[derive(Clone, Debug)]
pub(super) enum Test<'f> {
    /// Distinct keys.
    OneOf(SmallVec<[Key<&'f str>; 1]>),
    Prefix(&'f str),
    /// Both ends are included, and may be infinite.
    Range(f64, f64),
}

pub(super) type Alternative<'f> = Vec<(FieldId, Test<'f>)>;

#[derive(Debug)]
pub(super) struct Plan<'f> {
    pub alternatives: Vec<Alternative<'f>>,
    pub is_exact: bool,
    /// Whether evaluation may fault, which would hide an alternative that comes later.
    may_fault: bool,
}

impl<'f> Plan<'f> {
    /// `reader` must be reading the fields of `filter`.
    pub fn of(filter: &'f Expr, reader: &Reader) -> Self {
        let of = |part| Self::of(part, reader);
        match filter {
            Expr::Constant(constant) => Self::constant(constant.value().as_bool() == Some(true)),
            Expr::IsTrue(inner) => Self { may_fault: false, ..of(inner) },
            Expr::And(parts) => parts.iter().map(of).fold(Self::constant(true), Self::and),
            Expr::Or(parts) => parts.iter().map(of).fold(Self::constant(false), Self::or),
            _ => Self::simple(filter, reader).unwrap_or_else(Self::opaque),
        }
    }

    fn constant(truth: bool) -> Self {
        let alternatives = if truth { vec![Vec::new()] } else { Vec::new() };
        Self { alternatives, is_exact: true, may_fault: false }
    }

    fn opaque() -> Self {
        Self { is_exact: false, may_fault: true, ..Self::constant(true) }
    }

    fn simple(filter: &'f Expr, reader: &Reader) -> Option<Self> {
        let (operand, (test, is_exact), typing) = match filter {
            Expr::Compare(comparison, typing, operands) => match &**operands {
                [operand, Expr::Constant(bound)] => {
                    (operand, compared(*comparison, bound)?, *typing)
                }
                [Expr::Constant(bound), operand] => {
                    (operand, compared(comparison.mirrored(), bound)?, *typing)
                }
                _ => return None,
            },
            Expr::In(operand, typing, constants) => {
                let (test, is_exact) = one_of(constants)?;
                (&**operand, (test, is_exact && *typing != Typing::Strict), *typing)
            }
            Expr::Like(operand, pattern) => {
                (&**operand, prefixed(pattern.prefix())?, Typing::Selector)
            }
            flag => (flag, (Test::OneOf(smallvec![Key::Bool(true)]), true), Typing::Selector),
        };
        let (field, is_cast) = field_in(operand)?;
        Some(Self {
            alternatives: vec![vec![(reader.id_of(field)?, test)]],
            is_exact: is_exact && !is_cast,
            may_fault: typing == Typing::Strict || !matches!(operand, Expr::Field(_)),
        })
    }

    fn or(mut self, mut other: Self) -> Self {
        self.is_exact &= other.is_exact && !self.may_fault;
        self.may_fault |= other.may_fault;
        // Beside an alternative without tests, which is then the only one, others add nothing.
        if other.alternatives.first().is_some_and(Vec::is_empty) {
            self.alternatives = other.alternatives;
        } else if !self.alternatives.first().is_some_and(Vec::is_empty) {
            self.alternatives.append(&mut other.alternatives);
        }
        self
    }

    fn and(mut self, other: Self) -> Self {
        self.may_fault |= other.may_fault;
        let (ours, theirs) = (self.weight(), other.weight());
        let product = ours * other.alternatives.len() + theirs * self.alternatives.len();
        if product > MAX_PRODUCT.max(ours + theirs) {
            return Self { is_exact: false, ..self };
        }
        self.is_exact &= other.is_exact;
        for left in std::mem::take(&mut self.alternatives) {
            let copies = std::iter::repeat_n(left, other.alternatives.len());
            for (mut both, right) in copies.zip(&other.alternatives) {
                right.iter().for_each(|test| self.is_exact &= add_test(&mut both, test));
                if !both
                    .iter()
                    .any(|(_, test)| matches!(test, Test::Range(low, high) if low > high))
                {
                    self.alternatives.push(both);
                }
            }
        }
        self
    }

    /// How many values its tests hold.
    fn weight(&self) -> usize {
        let values = |test: &Test<'_>| if let Test::OneOf(keys) = test { keys.len() } else { 1 };
        self.alternatives.iter().flatten().map(|(_, test)| values(test)).sum()
    }
}

/// Says whether there was room. Two ranges of one field become one.
fn add_test<'f>(alternative: &mut Alternative<'f>, new: &(FieldId, Test<'f>)) -> bool {
    for (field, test) in alternative.iter_mut() {
        if let (Test::Range(low, high), Test::Range(new_low, new_high)) = (test, &new.1)
            && *field == new.0
        {
            (*low, *high) = (low.max(*new_low), high.min(*new_high));
            return true;
        }
    }
    let has_room = alternative.len() < MAX_TESTS;
    if has_room {
        alternative.push(new.clone());
    }
    has_room
}

/// The field that `operand` is, and whether it is cast. A property's text, however it is cast,
/// can only become the number, truth or text that the index takes it for.
fn field_in(operand: &Expr) -> Option<(&Field, bool)> {
    match operand {
        Expr::Field(field) | Expr::Required(field) => Some((field, false)),
        Expr::Cast(_, inner) => match &**inner {
            Expr::Field(field) | Expr::Required(field) if field.source == Source::Property => {
                Some((field, true))
            }
            _ => None,
        },
        _ => None,
    }
}

/// A number as the index holds it, and whether that compares as the number itself does.
fn real_of(constant: &Constant) -> Option<(f64, bool)> {
    match *constant {
        Constant::Int(int) => Some((int as f64, int.unsigned_abs() < 1 << f64::MANTISSA_DIGITS)),
        Constant::Float(Real(real)) => real.is_finite().then_some((real, true)),
        _ => None,
    }
}

fn compared(comparison: Comparison, bound: &Constant) -> Option<(Test<'_>, bool)> {
    if comparison == Comparison::Equal {
        return one_of(std::slice::from_ref(bound));
    }
    let (bound, is_exact) = real_of(bound)?;
    let (low, high) = match comparison {
        Comparison::Less if is_exact => (f64::NEG_INFINITY, bound.next_down()),
        Comparison::Greater if is_exact => (bound.next_up(), f64::INFINITY),
        Comparison::Less | Comparison::LessOrEqual => (f64::NEG_INFINITY, bound),
        Comparison::Greater | Comparison::GreaterOrEqual => (bound, f64::INFINITY),
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    Some((Test::Range(low, high), is_exact))
}

fn one_of(constants: &[Constant]) -> Option<(Test<'_>, bool)> {
    let mut is_exact = true;
    let mut keys = SmallVec::new();
    for constant in constants {
        let key = match constant {
            Constant::Text(text) => {
                let spelled = constant.value().to_number().map(|number| number.to_constant());
                if let Some((real, is_precise)) = spelled.as_ref().and_then(real_of) {
                    is_exact &= is_precise;
                    keys.push(Key::Unquoted(ordered_bits(real)));
                }
                Key::Text(&**text)
            }
            Constant::Bool(truth) => Key::Bool(*truth),
            number => {
                let (real, is_precise) = real_of(number)?;
                is_exact &= is_precise;
                Key::number(real)
            }
        };
        keys.push(key);
    }
    keys.sort_unstable();
    keys.dedup();
    Some((Test::OneOf(keys), is_exact))
}

fn prefixed((prefix, is_enough): (&str, bool)) -> Option<(Test<'_>, bool)> {
    let cut = (1..=MAX_PREFIX).rev().find_map(|length| prefix.get(..length))?;
    Some((Test::Prefix(cut), is_enough && cut.len() == prefix.len()))
}
