//! Finds the partial matches that an event could advance, without testing each.
//!
//! A step's comparisons between the event and earlier steps must all hold for it to fit. So a match
//! is filed by what it puts on its side of them, and an event looks up what it puts on the other.
//! That only nominates: the whole condition still has the last word.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use foldhash::quality::FixedState;

use crate::query::filter::{Builtin, Comparison, Expr, Fault, Typing, Value, Values};

/// The order of a match that every event of its class must be tested against.
const UNORDERED: u64 = 0;

/// Where a partial match is filed for one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Tells the steps of a sequence apart.
    step: u8,
    /// A hash of what must be equal. Without one, the match is tested against every event.
    class: Option<u64>,
    order: u64,
}

/// The two sides of a comparison.
struct Sides {
    /// It reads only the event at hand.
    event: Expr,
    /// It reads only earlier steps.
    earlier: Expr,
}

/// The comparisons of a step by which partial matches are filed: its equalities, and one order.
pub struct Probe {
    step: u8,
    equalities: Vec<Sides>,
    /// The event's side is on the left.
    order: Option<(Comparison, Typing, Sides)>,
}

impl Probe {
    /// The probe of a step's condition, if that has any such comparison.
    pub fn of(condition: &Expr, step: u8) -> Option<Self> {
        let mut probe = Self { step, equalities: Vec::new(), order: None };
        probe.add(condition);
        (probe.order.is_some() || !probe.equalities.is_empty()).then_some(probe)
    }

    fn add(&mut self, condition: &Expr) {
        let (comparison, typing, [left, right]) = match condition {
            Expr::And(parts) => return parts.iter().for_each(|part| self.add(part)),
            Expr::Compare(comparison, typing, operands) => (*comparison, *typing, &**operands),
            _ => return,
        };
        let (comparison, event, earlier) = match is_settled_earlier(left) {
            true => (comparison.mirrored(), right, left),
            false => (comparison, left, right),
        };
        if !is_settled_earlier(earlier) || event.fields().any(|field| field.of_step > 0) {
            return;
        }
        let sides = Sides { event: event.clone(), earlier: earlier.clone() };
        match comparison {
            Comparison::Equal => self.equalities.push(sides),
            Comparison::NotEqual => {}
            _ => _ = self.order.get_or_insert((comparison, typing, sides)),
        }
    }

    /// The rank of a match with these `earlier` events, unless no event can fit it.
    pub fn rank(&self, earlier: &dyn Values) -> Option<Rank> {
        match self.try_rank(earlier) {
            Err(Fault::TooMuchWork) => Some(self.unfiled()),
            ranked => ranked.ok()?,
        }
    }

    fn try_rank(&self, earlier: &dyn Values) -> Result<Option<Rank>, Fault> {
        let class = Some(self.class(|sides| &sides.earlier, earlier)?);
        let order = match &self.order {
            None => Some(UNORDERED),
            Some((_, typing, sides)) => match sides.earlier.evaluate(earlier)? {
                Value::Null => None,
                // Text and truth values have an order of their own there.
                other if !other.is_number() && *typing != Typing::Selector => Some(UNORDERED),
                number => number.as_f64().filter(|real| !real.is_nan()).map(ordered_bits),
            },
        };
        Ok(order.map(|order| Rank { step: self.step, class, order }))
    }

    /// The ranks of all the matches that `event` may fit. No two of the ranges overlap.
    pub fn ranges(&self, event: &dyn Values) -> impl Iterator<Item = RangeInclusive<Rank>> + use<> {
        let (step, unfiled) = (self.step, self.unfiled());
        let class = self.class(|sides| &sides.event, event).ok();
        let orders = [Some(UNORDERED..=UNORDERED), self.orders(event)].into_iter().flatten();
        let filed = orders.filter(move |_| class.is_some()).map(move |orders| {
            let rank = |order| Rank { step, class, order };
            rank(*orders.start())..=rank(*orders.end())
        });
        filed.chain([unfiled..=unfiled])
    }

    fn orders(&self, event: &dyn Values) -> Option<RangeInclusive<u64>> {
        let (comparison, _, sides) = self.order.as_ref()?;
        let real = sides.event.evaluate(event).ok()?.as_f64().filter(|real| !real.is_nan())?;
        // Larger integers may differ though they round to one real.
        let is_precise = real.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
        let is_strict = matches!(comparison, Comparison::Less | Comparison::Greater);
        let (bits, gap) = (ordered_bits(real), u64::from(is_strict && is_precise));
        Some(match comparison {
            Comparison::Less | Comparison::LessOrEqual => bits + gap..=u64::MAX,
            _ => UNORDERED + 1..=bits - gap,
        })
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

    fn unfiled(&self) -> Rank {
        Rank { step: self.step, class: None, order: UNORDERED }
    }
}

/// Whether `expr` has its value as soon as the earlier steps are filled.
fn is_settled_earlier(expr: &Expr) -> bool {
    expr.fields().next().is_some()
        && expr.fields().all(|field| field.of_step > 0)
        && !expr.nodes().any(|node| matches!(node, Expr::Builtin(Builtin::Now, _)))
}

/// Bits that are ordered as the numbers are. Both zeros have the same.
fn ordered_bits(real: f64) -> u64 {
    let bits = (real + 0.0).to_bits();
    if real < 0.0 { !bits } else { bits | 1 << 63 }
}
