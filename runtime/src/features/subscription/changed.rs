//! `changed(value, by: key, delta: 0.5)`.

use brokersmith_macros::Plugin;
use twox_hash::XxHash3_64;

use crate::plugin::derive::AsOperator;
use crate::query::filter::{Constant, Value};
use crate::query::operator::{Extractor, PerKey, Saved};
use crate::query::stream::{Item, Operator, Results};
use crate::types::event::Event;

/// Reals hold few decimals exactly, and yet 20.1 and 20.6 are 0.5 apart.
const TOLERANCE: f64 = 1e-9;

/// Provides the operator `changed`.
pub type Changed = AsOperator<Changes>;

/// Passes an event if its value differs from the last that passed.
#[derive(Plugin)]
#[plugin(operator, name = "changed", check = Self::check)]
pub struct Changes {
    #[plugin(argument)]
    value: Extractor,
    /// A number or a truth value, or else a hash, so that each key takes the same memory.
    #[plugin(key = "by")]
    last: PerKey<Constant>,
    #[plugin(key)]
    delta: Option<f64>,
}

impl Changes {
    fn check(&self) -> Result<(), &'static str> {
        if self.delta.is_some_and(|it| it < 0.0) {
            Err("takes no negative `delta:`")
        } else {
            Ok(())
        }
    }

    fn read(&mut self, event: &Event<'_>, out: &Results) -> Option<Constant> {
        let hash =
            |text: &str| format!("{:x}", XxHash3_64::oneshot(text.as_bytes())).as_str().into();
        match self.value.evaluate(event, out.now()) {
            // An array or an object is no constant.
            Constant::Null => self.value.json(event, out.now()).as_deref().map(hash),
            constant => Some(match (constant.value().to_number(), constant.value().as_str()) {
                // It is a failed reading, and would be at no distance from any later one.
                (Some(Value::Float(real)), _) if real.is_nan() => return None,
                (Some(number), _) => number.to_constant(),
                (None, Some(text)) => hash(text),
                (None, None) => constant.clone(),
            }),
        }
    }

    fn differ(&self, old: &Constant, new: &Constant) -> bool {
        let number = |it: &Constant| Some(it.value()).filter(Value::is_number)?.as_f64();
        let distance = match (old, new, number(old).zip(number(new))) {
            (Constant::Int(old), Constant::Int(new), _) => old.abs_diff(*new) as f64,
            (.., Some((old, new))) => (old - new).abs(),
            (.., None) => return old != new,
        };
        distance > 0.0 && distance >= self.delta.unwrap_or(0.0) * (1.0 - TOLERANCE)
    }
}

impl Operator for Changes {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let Some(value) = self.read(event, out) else { return };
        let item = Item::from(event.share());
        let Some(key) = self.last.key(&item, out.now()) else { return };
        if self.last.get(&key).is_none_or(|last| self.differ(&last, &value)) {
            self.last.set(&key, value, out);
            out.emit(item);
        }
    }

    fn restore(&mut self, saved: Saved) {
        self.last.restore(saved);
    }
}
