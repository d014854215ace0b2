//! `alarm(condition, until: condition, for: 10s, by: key)`.

use std::time::Duration;

use brokersmith_macros::Plugin;

use crate::plugin::derive::AsOperator;
use crate::query::filter::{Argument, Comparison, Constant, Expr, Mistake, Typing, Value};
use crate::query::operator::{Arguments, Draft, Extractor, FromArgument, Key, PerKey, Saved};
use crate::query::stream::{Item, Operator, Results};
use crate::types::event::Event;
use crate::types::time::Time;

/// Provides the operator `alarm`.
pub type Alarm = AsOperator<Alarms>;

/// Reports once when a condition begins to hold, and once when that is over.
#[derive(Plugin)]
#[plugin(operator, name = "alarm")]
pub struct Alarms {
    #[plugin(argument)]
    condition: Condition,
    #[plugin(key)]
    until: Option<Extractor>,
    #[plugin(key = "for")]
    delay: Delay,
    /// While the delay runs, the event that began it; and nothing once the alarm is raised. A key
    /// that is well takes no memory.
    #[plugin(key = "by")]
    unwell: PerKey<Option<Item>>,
}

struct Condition {
    holds: Extractor,
    /// It is not simply the opposite: `"n/a" > 90` is false, and yet a broken sensor is no all-clear.
    is_over: Extractor,
}

impl FromArgument for Condition {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        let holds = Expr::read(argument, call)?;
        let is_over =
            Extractor::new(Expr::Not(Box::new(with_strict_orders(holds.clone()))), call.format());
        Ok(Self { holds: Extractor::new(holds, call.format()), is_over })
    }
}

/// Makes it a fault to order values of unlike types.
fn with_strict_orders(condition: Expr) -> Expr {
    let all = |operands: Vec<Expr>| operands.into_iter().map(with_strict_orders).collect();
    match condition {
        Expr::Compare(Comparison::Equal | Comparison::NotEqual, ..) => condition,
        Expr::Compare(order, _, sides) => Expr::Compare(order, Typing::Strict, sides),
        Expr::Not(operand) => Expr::Not(Box::new(with_strict_orders(*operand))),
        Expr::And(operands) => Expr::And(all(operands)),
        Expr::Or(operands) => Expr::Or(all(operands)),
        other => other,
    }
}

/// A duration that may be zero, as it is if it is left out.
struct Delay(Duration);

impl FromArgument for Delay {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        match argument.value {
            Expr::Constant(Constant::Duration(span)) => Ok(Self(span)),
            Expr::Constant(Constant::Int(0)) => Ok(Self(Duration::ZERO)),
            _ => Duration::read(argument, call).map(Self),
        }
    }

    fn if_missing() -> Option<Self> {
        Some(Self(Duration::ZERO))
    }
}

impl Alarms {
    fn raise(&mut self, key: &Key, cause: &Item, out: &mut Results) {
        self.unwell.set(key, None, out);
        report(key, true, cause, out);
    }
}

fn report(key: &Key, is_active: bool, cause: &Item, out: &mut Results) {
    let draft =
        Draft::default().value("key", &key.value()).value("active", &Value::Bool(is_active));
    draft.events_as_read([cause]).emit(cause, out);
}

impl Operator for Alarms {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let (item, now) = (Item::from(event.share()), out.now());
        let Some(key) = self.unwell.key(&item, now) else { return };
        let Condition { holds, is_over } = &mut self.condition;
        match (self.unwell.get(&key), holds.matches(event, now)) {
            (None, true) if self.delay.0.is_zero() => self.raise(&key, &item, out),
            (None, true) => self.unwell.set_until(&key, Some(item), now + self.delay.0, out),
            (Some(Some(_)), false) if is_over.matches(event, now) => {
                _ = self.unwell.remove(&key, out)
            }
            (Some(None), false) if self.until.as_mut().unwrap_or(is_over).matches(event, now) => {
                self.unwell.remove(&key, out);
                report(&key, false, &item, out);
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.unwell.deadline()
    }

    fn tick(&mut self, out: &mut Results) {
        for (key, cause) in self.unwell.take_due(out) {
            cause.into_iter().for_each(|cause| self.raise(&key, &cause, out));
        }
    }

    fn restore(&mut self, saved: Saved) {
        self.unwell.restore(saved);
    }
}
