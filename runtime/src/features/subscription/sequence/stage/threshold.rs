//! Which earlier values can meet a comparison such as `temp - $1.temp > 10`.
//!
//! Solving it for `$1.temp` would round otherwise than the evaluator does. But rounding keeps the
//! order, so among values of one sign the answer changes at most once, and bisection finds where.

use std::ops::RangeInclusive;

use crate::query::filter::{Arithmetic, Comparison, Value};
use crate::query::work::{self, Work};

/// Below this, reals add, subtract and truncate a quotient just as integers do.
const PRECISE: f64 = (1_u64 << 51) as f64;
/// Below this, no sum of two integers wraps.
const UNWRAPPED: f64 = (1_u64 << 62) as f64;
const PER_BISECTION: Work = Work::steps(12);

/// A sum, difference or quotient of a value of the event and an earlier one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Calculation {
    operation: Arithmetic,
    is_event_first: bool,
}

impl Calculation {
    pub fn new(operation: Arithmetic, is_event_first: bool) -> Option<Self> {
        matches!(operation, Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Divide)
            .then_some(Self { operation, is_event_first })
    }

    /// The order of an earlier value, unless it is too large to reason about.
    pub fn order(self, earlier: f64) -> Option<u64> {
        (earlier.abs() < self.limit()).then(|| bits_of(earlier))
    }

    /// The orders of the earlier values with which the result may be in `comparison` to `bound`.
    pub fn orders(
        self,
        own: f64,
        comparison: Comparison,
        bound: f64,
    ) -> [Option<RangeInclusive<u64>>; 3] {
        let (limit, least) = (self.limit(), 0_f64.next_up());
        let size = own.abs() + bound.abs();
        // Larger integers are calculated exactly by the evaluator, and rounded here.
        let slack = if size < PRECISE { 0.0 } else { 8.0 * f64::EPSILON * size };
        let is_strict = matches!(comparison, Comparison::Less | Comparison::Greater);
        let is_past = |high: f64, low: f64| if is_strict { high > low } else { high >= low };
        [(-limit, -least), (-0.0, 0.0), (least, limit)].map(|(from, to)| {
            let mut orders = bits_of(from)..=bits_of(to);
            if !(own.abs() < limit && size.is_finite()) {
                return Some(orders);
            }
            if !matches!(comparison, Comparison::Less | Comparison::LessOrEqual) {
                let is_above = |result| is_past(result, bound - slack);
                orders = narrow(orders, |it| self.results(own, it).into_iter().any(is_above))?;
            }
            if !matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual) {
                let is_below = |result| is_past(bound + slack, result);
                orders = narrow(orders, |it| self.results(own, it).into_iter().any(is_below))?;
            }
            Some(orders)
        })
    }

    fn limit(self) -> f64 {
        if self.operation == Arithmetic::Divide { PRECISE } else { UNWRAPPED }
    }

    /// What it gives for reals, and for integers.
    fn results(self, own: f64, earlier: f64) -> [f64; 2] {
        let (left, right) = if self.is_event_first { (own, earlier) } else { (earlier, own) };
        match self.operation {
            Arithmetic::Add => [left + right; 2],
            Arithmetic::Subtract => [left - right; 2],
            _ => [left / right, (left / right).trunc()],
        }
    }
}

/// The number that `value` counts as in any language's arithmetic.
pub(super) fn operand(value: &Value<'_>) -> Option<f64> {
    value.as_f64().or_else(|| value.as_bool().map(f64::from))
}

/// The part of `orders` whose values `fit`, which must be its start or its end.
fn narrow(orders: RangeInclusive<u64>, fit: impl Fn(f64) -> bool) -> Option<RangeInclusive<u64>> {
    let (first, last) = orders.into_inner();
    let first_fits = fit(real_of(first));
    if first_fits == fit(real_of(last)) {
        return first_fits.then_some(first..=last);
    }
    work::spend(PER_BISECTION);
    let (mut low, mut high) = (first, last);
    while high - low > 1 {
        let middle = low.midpoint(high);
        *if fit(real_of(middle)) == first_fits { &mut low } else { &mut high } = middle;
    }
    Some(if first_fits { first..=low } else { high..=last })
}

/// Bits that are ordered as the numbers are. The negative zero comes before the other.
pub(super) fn bits_of(real: f64) -> u64 {
    if real.is_sign_negative() { !real.to_bits() } else { real.to_bits() | 1 << 63 }
}

fn real_of(bits: u64) -> f64 {
    f64::from_bits(if bits >> 63 == 0 { !bits } else { bits ^ 1 << 63 })
}
