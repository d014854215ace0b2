//! Whether every event that meets one filter meets another. A "no" may be wrong, which costs a
//! subscription on a link; a "yes" never is.

use crate::query::filter::{Comparison, Constant, Expr, Numbers, Pattern, Real, Typing};

/// The most pairs of nodes that are compared, since `AND` and `OR` multiply them.
const MAX_STEPS: u32 = 2048;

/// Whether `wide` matches all that `narrow` does. Neither calls a function or reads the clock.
pub(super) fn covers(wide: &Expr, narrow: &Expr) -> bool {
    Prover { steps_left: MAX_STEPS }.implies(narrow, wide)
}

struct Prover {
    steps_left: u32,
}

impl Prover {
    fn implies(&mut self, narrow: &Expr, wide: &Expr) -> bool {
        let Some(steps_left) = self.steps_left.checked_sub(1) else { return false };
        self.steps_left = steps_left;
        match (narrow, wide) {
            _ if narrow == wide || *wide == Expr::TRUE => true,
            (Expr::IsTrue(inner), _) => self.implies(inner, wide),
            (_, Expr::IsTrue(inner)) => self.implies(narrow, inner),
            (_, Expr::And(all)) => all.iter().all(|part| self.implies(narrow, part)),
            (Expr::Or(any), _) => any.iter().all(|part| self.implies(part, wide)),
            (Expr::And(all), _) if all.iter().any(|part| self.implies(part, wide)) => true,
            (_, Expr::Or(any)) => {
                // A fault hides the alternatives after it.
                let reached = any.iter().position(may_fault).map_or(any.len(), |last| last + 1);
                any[..reached].iter().any(|part| self.implies(narrow, part))
            }
            _ => Test::of(narrow)
                .zip(Test::of(wide))
                .is_some_and(|(narrow, wide)| narrow.0 == wide.0 && narrow.1.implies(&wide.1)),
        }
    }
}

fn may_fault(expr: &Expr) -> bool {
    match expr {
        Expr::IsTrue(_) => false,
        Expr::Required(_) | Expr::Cast(..) | Expr::Builtin(..) | Expr::Call(_) => true,
        Expr::Compare(_, Typing::Strict, _) | Expr::In(_, Typing::Strict, _) => true,
        Expr::Arithmetic(_, how, _) | Expr::Negate(how, _) if *how != Numbers::Wrapping => true,
        _ => expr.children().any(may_fault),
    }
}

/// What a condition asks of one operand.
enum Test<'e> {
    Compare(Comparison, &'e Constant),
    Among(&'e [Constant], Typing),
    Like(&'e Pattern),
}

impl<'e> Test<'e> {
    fn of(condition: &'e Expr) -> Option<(&'e Expr, Self)> {
        Some(match condition {
            Expr::Compare(comparison, _, operands) => match &**operands {
                [operand, Expr::Constant(bound)] => (operand, Self::Compare(*comparison, bound)),
                [Expr::Constant(bound), operand] => {
                    (operand, Self::Compare(comparison.mirrored(), bound))
                }
                _ => return None,
            },
            Expr::In(operand, typing, all) => (operand, Self::Among(all, *typing)),
            Expr::Like(operand, pattern) => (operand, Self::Like(pattern)),
            _ => return None,
        })
    }

    fn implies(&self, wide: &Test<'_>) -> bool {
        use Comparison::{Equal, NotEqual};
        match (self, wide) {
            (Self::Among(all, _), _) => all.iter().all(|it| Test::Compare(Equal, it).implies(wide)),
            (Self::Compare(Equal, value), Test::Among(all, typing)) => match typing {
                // An earlier constant of another type would be a fault.
                Typing::Strict => all.first() == Some(value),
                _ => all.contains(value),
            },
            (Self::Compare(Equal, value), Test::Compare(Equal, other)) if value == other => true,
            (Self::Compare(Equal, value @ Constant::Text(text)), _) => match wide {
                // `'7'` also equals the number 7.
                _ if value.value().to_number().is_some() => false,
                Test::Compare(NotEqual, Constant::Text(other)) => text != other,
                Test::Like(pattern) => pattern.matches(text),
                _ => false,
            },
            (Self::Like(narrow), Test::Like(wide)) => {
                let (prefix, is_enough) = wide.prefix();
                is_enough && narrow.prefix().0.starts_with(prefix)
            }
            (Self::Compare(narrow, a), Test::Compare(wide, b)) => {
                let (Some((low, high)), Some(b)) = (span(*narrow, a), exact(b)) else {
                    return false;
                };
                match wide {
                    Equal => low == b && high == b,
                    NotEqual => high < b || b < low,
                    Comparison::Less => high < b,
                    Comparison::LessOrEqual => high <= b,
                    Comparison::Greater => low > b,
                    Comparison::GreaterOrEqual => low >= b,
                }
            }
            _ => false,
        }
    }
}

/// The least and the greatest number that compares so with `bound`.
fn span(comparison: Comparison, bound: &Constant) -> Option<(f64, f64)> {
    let bound = exact(bound)?;
    Some(match comparison {
        Comparison::Equal => (bound, bound),
        Comparison::NotEqual => return None,
        Comparison::Less => (f64::NEG_INFINITY, bound.next_down()),
        Comparison::LessOrEqual => (f64::NEG_INFINITY, bound),
        Comparison::Greater => (bound.next_up(), f64::INFINITY),
        Comparison::GreaterOrEqual => (bound, f64::INFINITY),
    })
}

/// A number with which integers and reals compare alike.
fn exact(constant: &Constant) -> Option<f64> {
    let number = match *constant {
        Constant::Int(int) => int as f64,
        Constant::Float(Real(real)) => real,
        _ => return None,
    };
    (number.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64).then_some(number)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::covers;
    use crate::features::json::Json;
    use crate::features::sql::parse;
    use crate::query::filter::Reader;
    use crate::query::filter::random::{condition, event};
    use crate::types::time::Time;

    #[test]
    fn a_filter_covers_only_those_whose_events_it_matches() {
        let mut rng = Rng::with_seed(8);
        let events = Vec::from_iter((0..600).map(|_| event(&mut rng)));
        let filters = Vec::from_iter((0..1300).map(|n| condition(&mut rng, (n % 3) as u8)));
        let matched = Vec::from_iter(filters.iter().map(|filter| {
            let mut reader = Reader::of(filter);
            let all = events.iter().map(|event| event.view());
            Vec::from_iter(
                all.map(|it| filter.matches(&reader.read(&it, &Json::default(), Time::default()))),
            )
        }));
        let mut telling = 0;
        for (wide, by_wide) in filters.iter().zip(&matched) {
            for (narrow, by_narrow) in filters.iter().zip(&matched) {
                if wide != narrow && covers(wide, narrow) {
                    let missed = by_narrow.iter().zip(by_wide).position(|(a, b)| *a && !b);
                    assert_eq!(missed.map(|at| &events[at]), None, "{wide:?} over {narrow:?}");
                    telling += usize::from(by_narrow.contains(&true) && by_wide.contains(&false));
                }
            }
        }
        assert!(telling > 1000, "only {telling} pairs put it to the test");
    }

    #[test]
    fn the_usual_narrowings_are_seen() {
        for (wide, narrow) in [
            ("price < 100", "price < 50 AND symbol = 'A'"),
            ("price <= 100", "100 > price"),
            ("price BETWEEN 1 AND 9", "price BETWEEN 2 AND 8.5"),
            ("symbol IN ('A', 'B', 'C')", "symbol IN ('C', 'A')"),
            ("a = 1 OR b = 2", "b = 2 AND c = 3"),
            ("name LIKE 'ab%'", "name LIKE 'abc_d' OR name = 'abe'"),
            ("level <> 0", "level > 0"),
        ] {
            let (wide, narrow) = (parse(wide).unwrap(), parse(narrow).unwrap());
            assert!(covers(&wide, &narrow) && !covers(&narrow, &wide), "{wide:?}");
        }
    }
}
