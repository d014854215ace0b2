//! Finds the partial matches that an event could advance, without testing each.
//!
//! A step fits only if all the comparisons of one of its branches hold. So a match is filed, for
//! each branch, by what it puts on its side of them, and an event looks up what it puts on the other.
//! That only nominates: the whole condition still has the last word.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::rc::Rc;

use foldhash::quality::FixedState;

use super::threshold::{Calculation, bits_of, operand};
use crate::query::filter::{Builtin, Comparison, Expr, Fault, Typing, Value, Values};

/// The order of a match that every event of its class must be tested against.
const UNORDERED: u64 = 0;
/// Further ones are left to the whole condition.
const MAX_BRANCHES: usize = 8;
const MAX_EQUALITIES: usize = 16;

/// Where a partial match is filed for one branch of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Tells the steps of a sequence apart, and their branches.
    branch: (u8, u8),
    /// A hash of what must be equal. Without one, the match is tested against every event.
    class: Option<u64>,
    order: u64,
}

/// The operands of a comparison or a calculation.
#[derive(PartialEq, Eq)]
struct Sides {
    /// It reads only the event at hand.
    event: Expr,
    /// It reads only earlier steps.
    earlier: Expr,
}

/// A comparison that holds for a range of earlier values.
#[derive(PartialEq, Eq)]
enum Order {
    /// The event's side is on the left.
    Direct(Sides, Comparison, Typing),
    /// The result is on the left, and what is on the right reads no earlier step.
    Calculated(Sides, Calculation, Comparison, Expr),
}

/// Comparisons that must all hold.
#[derive(Default, PartialEq, Eq)]
struct Branch {
    equalities: Vec<Rc<Sides>>,
    order: Option<Rc<Order>>,
}

/// The comparisons of a step by which partial matches are filed.
pub struct Probe {
    step: u8,
    branches: Vec<Branch>,
}

impl Probe {
    /// The probe of a step's condition, if that cannot hold without some such comparison.
    pub fn of(condition: &Expr, step: u8) -> Option<Self> {
        branches_of(condition).map(|branches| Self { step, branches })
    }

    /// The most ranks of one match.
    pub fn max_ranks(&self) -> usize {
        self.branches.len()
    }

    /// The ranks of a match with these `earlier` events, for the branches that an event can fit.
    pub fn ranks(&self, earlier: &dyn Values, ranks: &mut Vec<Rank>) {
        for (it, unfiled) in self.branches() {
            ranks.extend(match it.place(earlier) {
                Ok(place) => place.map(|(class, order)| Rank { class, order, ..unfiled }),
                Err(fault) => (fault == Fault::TooMuchWork).then_some(unfiled),
            });
        }
    }

    /// The ranks of all the matches that `event` may fit. A match may be there for several branches.
    pub fn ranges(&self, event: &dyn Values) -> impl Iterator<Item = RangeInclusive<Rank>> {
        self.branches().flat_map(move |(it, unfiled)| {
            let class = it.class(|sides| &sides.event, event).ok();
            let orders = it.order.as_ref().and_then(|order| order.of_event(event));
            let orders = orders.into_iter().flatten().flatten().chain([UNORDERED..=UNORDERED]);
            let filed = orders.filter(move |_| class.is_some()).map(move |orders| {
                let rank = |order| Rank { class, order, ..unfiled };
                rank(*orders.start())..=rank(*orders.end())
            });
            filed.chain([unfiled..=unfiled])
        })
    }

    /// Each branch, with the rank of a match that could not be filed there.
    fn branches(&self) -> impl Iterator<Item = (&Branch, Rank)> {
        let unfiled = |number| Rank { branch: (self.step, number), class: None, order: UNORDERED };
        self.branches.iter().zip((0..).map(unfiled))
    }
}

/// Branches of which one holds whenever `condition` does. None of them is empty.
fn branches_of(condition: &Expr) -> Option<Vec<Branch>> {
    match condition {
        Expr::And(parts) => parts.iter().filter_map(branches_of).reduce(|all, more| {
            if all.len() * more.len() > MAX_BRANCHES {
                return all;
            }
            let mut both = Vec::from_iter(all.iter().flat_map(|a| more.iter().map(|b| a.and(b))));
            both.dedup();
            both
        }),
        Expr::Or(parts) => parts.iter().try_fold(Vec::new(), |mut all, part| {
            all.extend(branches_of(part)?);
            (all.len() <= MAX_BRANCHES).then_some(all)
        }),
        Expr::Compare(Comparison::NotEqual, ..) => None,
        Expr::Compare(comparison, typing, operands) => {
            let [left, right] = &**operands;
            let branch = Branch::of(left, *comparison, *typing, right)
                .or_else(|| Branch::of(right, comparison.mirrored(), *typing, left))?;
            Some(vec![branch])
        }
        _ => None,
    }
}

impl Sides {
    fn of(event: &Expr, earlier: &Expr) -> Option<Self> {
        (!reads_earlier(event) && is_settled_earlier(earlier))
            .then(|| Self { event: event.clone(), earlier: earlier.clone() })
    }
}

impl Branch {
    fn of(left: &Expr, comparison: Comparison, typing: Typing, right: &Expr) -> Option<Self> {
        let order = match (Sides::of(left, right), left) {
            (Some(sides), _) if comparison == Comparison::Equal => {
                return Some(Self { equalities: vec![Rc::new(sides)], order: None });
            }
            (Some(sides), _) => Order::Direct(sides, comparison, typing),
            (None, Expr::Arithmetic(operation, _, operands)) if !reads_earlier(right) => {
                let [first, second] = &**operands;
                // With nothing of the event in it, the other way round is direct, and exact.
                let sides = Sides::of(first, second).or_else(|| Sides::of(second, first));
                let sides = sides.filter(|_| !is_settled_earlier(left))?;
                let calculation = Calculation::new(*operation, !reads_earlier(first))?;
                Order::Calculated(sides, calculation, comparison, right.clone())
            }
            _ => return None,
        };
        Some(Self { equalities: Vec::new(), order: Some(Rc::new(order)) })
    }

    /// The equalities of both, and the first order.
    fn and(&self, other: &Self) -> Self {
        let equalities = self.equalities.iter().chain(&other.equalities).take(MAX_EQUALITIES);
        let order = self.order.as_ref().or(other.order.as_ref());
        Self { equalities: equalities.cloned().collect(), order: order.cloned() }
    }

    /// The class and the order of a match with these `earlier` events, unless no event can fit it.
    fn place(&self, earlier: &dyn Values) -> Result<Option<(Option<u64>, u64)>, Fault> {
        let class = Some(self.class(|sides| &sides.earlier, earlier)?);
        let order = self.order.as_ref().map_or(Ok(Some(UNORDERED)), |it| it.of_match(earlier))?;
        Ok(order.map(|order| (class, order)))
    }

    /// A hash of one side of the equalities, which is the same for values that may be equal. One
    /// that equals nothing is a fault.
    fn class(&self, side: fn(&Sides) -> &Expr, values: &dyn Values) -> Result<u64, Fault> {
        let mut state = FixedState::default().build_hasher();
        for sides in &self.equalities {
            let value = side(sides).evaluate(values)?;
            let truth =
                || value.as_str().map_or(value.as_bool(), |it| Value::Untyped(it).as_bool());
            if let Some(real) = value.as_f64() {
                ordered_bits(real).hash(&mut state);
            } else if let Some(truth) = truth() {
                truth.hash(&mut state);
            } else {
                value.as_str().ok_or(Fault::Missing)?.hash(&mut state);
            }
        }
        Ok(state.finish())
    }
}

impl Order {
    fn of_match(&self, earlier: &dyn Values) -> Result<Option<u64>, Fault> {
        Ok(match self {
            Self::Direct(sides, _, typing) => match sides.earlier.evaluate(earlier)? {
                Value::Null => None,
                // Text and truth values have an order of their own there.
                other if !other.is_number() && *typing != Typing::Selector => Some(UNORDERED),
                number => number.as_f64().filter(|real| !real.is_nan()).map(ordered_bits),
            },
            Self::Calculated(sides, calculation, ..) => operand(&sides.earlier.evaluate(earlier)?)
                .map(|real| calculation.order(real).unwrap_or(UNORDERED)),
        })
    }

    /// The orders of the matches that `event` may fit, beside those that have none.
    fn of_event(&self, event: &dyn Values) -> Option<[Option<RangeInclusive<u64>>; 3]> {
        let real_of = |expr: &Expr| expr.evaluate(event).ok()?.as_f64().filter(|it| !it.is_nan());
        let (real, comparison) = match self {
            Self::Direct(sides, comparison, _) => (real_of(&sides.event)?, comparison),
            Self::Calculated(sides, calculation, comparison, bound) => {
                let own = operand(&sides.event.evaluate(event).ok()?)?;
                return Some(calculation.orders(own, *comparison, real_of(bound)?));
            }
        };
        // Larger integers may differ though they round to one real.
        let is_precise = real.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
        let is_strict = matches!(comparison, Comparison::Less | Comparison::Greater);
        let (bits, gap) = (ordered_bits(real), u64::from(is_strict && is_precise));
        let orders = match comparison {
            Comparison::Less | Comparison::LessOrEqual => bits + gap..=u64::MAX,
            _ => UNORDERED + 1..=bits - gap,
        };
        Some([Some(orders), None, None])
    }
}

fn reads_earlier(expr: &Expr) -> bool {
    expr.fields().any(|field| field.of_step > 0)
}

/// Whether `expr` has its value as soon as the earlier steps are filled.
fn is_settled_earlier(expr: &Expr) -> bool {
    expr.fields().next().is_some()
        && expr.fields().all(|field| field.of_step > 0)
        && !expr.nodes().any(|node| matches!(node, Expr::Builtin(Builtin::Now, _)))
}

/// Both zeros have the same.
fn ordered_bits(real: f64) -> u64 {
    bits_of(real + 0.0)
}
