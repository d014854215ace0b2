//! What is kept of a run of events.

use crate::query::filter::Value;
use crate::types::event::QoS;

/// What is worked out from one number of each event. The order is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aggregate {
    Sum,
    Min,
    Max,
    Avg,
}

impl Aggregate {
    pub const ALL: [Self; 4] = [Self::Sum, Self::Min, Self::Max, Self::Avg];

    /// Its key among the arguments, and its member in a result.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Avg => "avg",
        }
    }
}

/// Integers stay exact until a real joins them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Int(i128),
    Real(f64),
}

impl Number {
    /// The finite number that `value` is, or that its text spells.
    pub fn of(value: &Value<'_>) -> Option<Self> {
        match value.to_number()? {
            Value::Int(int) => Some(Self::Int(int)),
            Value::Float(real) if real.is_finite() => Some(Self::Real(real)),
            _ => None,
        }
    }

    fn as_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Real(real) => real,
        }
    }

    fn plus(self, other: Self) -> Self {
        let exact = match (self, other) {
            (Self::Int(left), Self::Int(right)) => left.checked_add(right),
            _ => None,
        };
        exact.map_or_else(|| Self::Real(self.as_f64() + other.as_f64()), Self::Int)
    }

    fn is_below(self, other: Self) -> bool {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left < right,
            _ => self.as_f64() < other.as_f64(),
        }
    }
}

/// One aggregate, so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    pub aggregate: Aggregate,
    /// How many of the events had a number.
    pub numbers: u64,
    /// Their sum, or the least or greatest of them.
    pub running: Option<Number>,
}

impl Tally {
    /// The tally of one event.
    pub fn new(aggregate: Aggregate, number: Option<Number>) -> Self {
        Self { aggregate, numbers: number.is_some().into(), running: number }
    }

    /// It is null without numbers, and for a sum too large for a real.
    pub fn value(&self) -> Value<'static> {
        match (self.running, self.aggregate) {
            (None, _) => Value::Null,
            (Some(sum), _) if !sum.as_f64().is_finite() => Value::Null,
            (Some(sum), Aggregate::Avg) => Value::Float(sum.as_f64() / self.numbers as f64),
            (Some(Number::Int(int)), _) => Value::Int(int),
            (Some(Number::Real(real)), _) => Value::Float(real),
        }
    }

    fn merge(&mut self, other: &Self) {
        let combine = |(own, other): (Number, Number)| match self.aggregate {
            Aggregate::Sum | Aggregate::Avg => own.plus(other),
            Aggregate::Min if other.is_below(own) => other,
            Aggregate::Max if own.is_below(other) => other,
            Aggregate::Min | Aggregate::Max => own,
        };
        let both = self.running.zip(other.running);
        self.running = both.map(combine).or(self.running).or(other.running);
        self.numbers += other.numbers;
    }
}

/// All that a result needs of one or more events.
#[derive(Clone, Debug)]
pub(super) struct Summary {
    pub count: u64,
    /// The highest among them.
    pub qos: QoS,
    pub tallies: Box<[Tally]>,
}

impl Summary {
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.qos = self.qos.max(other.qos);
        self.tallies.iter_mut().zip(&other.tallies).for_each(|(own, other)| own.merge(other));
    }

    /// The bytes that it holds outside itself.
    pub fn size(&self) -> u64 {
        size_of_val(&*self.tallies) as u64
    }
}
