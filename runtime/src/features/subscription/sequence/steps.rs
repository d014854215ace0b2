//! The steps of a sequence, and what later ones read of earlier ones.

use std::rc::Rc;

use super::stage::{Probe, Queue, Rank, Stage};
use crate::query::filter::{
    Argument, Constant, Expr, Field, Format, Mistake, Reader, Row, Value, Values,
};
use crate::query::operator::{
    Arguments, Budget, Charge, Extractor, FromArgument, Input, is_operator, without_earlier_steps,
};
use crate::query::stream::Item;
use crate::types::time::Time;

pub(super) const ABSENT: &str = "absent";
const MAX_STEPS: usize = 64;

/// One argument of `sequence`.
pub(super) struct Step {
    /// What could fill it. With a `correlation`, that has the last word for each partial match.
    pub input: Input,
    pub correlation: Option<Correlation>,
    pub is_absent: bool,
    /// How many events a partial match has when this step concerns it.
    pub stage: usize,
    /// The fields of its event that later steps read.
    kept: Vec<(Field, Extractor)>,
}

/// Binds the steps, in the order in which they are written.
pub(super) fn bind(
    written: Vec<Argument>,
    call: &mut Arguments<'_, '_>,
) -> Result<Vec<Step>, Mistake> {
    if written.is_empty() {
        return Err(call.mistake("needs a step"));
    }
    if let Some(extra) = written.get(MAX_STEPS) {
        return Err(Mistake::new(extra.at, format!("a sequence has at most {MAX_STEPS} steps")));
    }
    let mut steps: Vec<Step> = Vec::new();
    for argument in written {
        let stage = steps.iter().filter(|step| !step.is_absent).count();
        let (argument, is_absent) = unwrap_absent(argument, steps.is_empty())?;
        let reads_earlier = argument.value.fields().any(|field| field.of_step > 0);
        let (input, correlation) = if reads_earlier && !is_operator(&argument.value) {
            let at = argument.at;
            let condition = call.condition(argument, steps.len() as u8)?;
            let necessary = Extractor::new(without_earlier_steps(&condition), call.format());
            let correlation = Correlation::new(condition, at, &mut steps, call.format())?;
            (Input::of_condition(necessary), Some(correlation))
        } else {
            (Input::read(argument, call)?, None)
        };
        steps.push(Step { input, correlation, is_absent, stage, kept: Vec::new() });
    }
    Ok(steps)
}

/// The filter inside `absent(filter)`, or else the step itself; and which it is.
fn unwrap_absent(step: Argument, is_first: bool) -> Result<(Argument, bool), Mistake> {
    let call = match step.value {
        Expr::Call(call) if &*call.name == ABSENT => call,
        _ => return Ok((step, false)),
    };
    let message = match <[Argument; 1]>::try_from(call.arguments) {
        _ if is_first => "`absent` cannot be the first step, since `within:` runs from an event",
        Ok([filter]) if filter.key.is_none() => return Ok((filter, true)),
        _ => "`absent` takes one filter and nothing else",
    };
    Err(Mistake::new(call.at, message))
}

impl Step {
    /// Keeps `item` as what has filled this step.
    pub fn fill(&mut self, item: &Item, now: Time, budget: &Budget) -> Rc<Filled> {
        let keep = |value: &Value<'_>| Some(value.to_constant());
        let kept: Box<[_]> =
            self.kept.iter_mut().map(|(_, field)| field.read(item, now, keep)).collect();
        Filled::new(item.clone(), kept, |bytes| budget.overdraw(bytes))
    }

    /// Whether `filled` could be this step's event, as that of a match with so many before it.
    #[cfg(feature = "_durable")]
    pub fn could_hold(&self, stage: usize, filled: &Filled) -> bool {
        !self.is_absent && self.stage == stage && self.kept.len() == filled.kept.len()
    }
}

/// An event in its step. All the partial matches that it has advanced share it.
pub(super) struct Filled {
    pub item: Item,
    /// By [`Step::kept`]. A null stands for an array or object, which is there but is not kept.
    pub kept: Box<[Option<Constant>]>,
    #[cfg_attr(not(feature = "_durable"), expect(dead_code, reason = "it is only held"))]
    pub charge: Charge,
}

impl Filled {
    /// `charge` is told how many bytes it takes.
    pub fn new(
        item: Item,
        kept: Box<[Option<Constant>]>,
        charge: impl FnOnce(u64) -> Charge,
    ) -> Rc<Self> {
        let text = kept.iter().flatten().map(|kept| kept.value().as_str().map_or(0, str::len));
        let bytes = size_of::<Self>() + size_of_val(&*kept) + text.sum::<usize>();
        Rc::new(Self { charge: charge(item.size() + bytes as u64), item, kept })
    }
}

/// A condition that reads earlier steps.
pub(super) struct Correlation {
    condition: Expr,
    probe: Option<Probe>,
    reader: Reader,
    format: Rc<dyn Format>,
    /// For each `$1.field`, the stage that holds it and its position among the values kept there.
    places: foldhash::HashMap<Field, (usize, usize)>,
}

impl Correlation {
    /// Has the `earlier` steps keep what `condition` reads of them.
    fn new(
        condition: Expr,
        at: usize,
        earlier: &mut [Step],
        format: &Rc<dyn Format>,
    ) -> Result<Self, Mistake> {
        let mut places = foldhash::HashMap::default();
        for field in condition.fields().filter(|field| field.of_step > 0) {
            let Step { is_absent, stage, kept, .. } = &mut earlier[usize::from(field.of_step) - 1];
            if *is_absent {
                let message =
                    format!("`${}` is an `absent` step, which has no event", field.of_step);
                return Err(Mistake::new(at, message));
            }
            let position = kept.iter().position(|(known, _)| known == field).unwrap_or_else(|| {
                let own = Expr::Field(field.clone().of_step(0));
                kept.push((field.clone(), Extractor::new(own, format)));
                kept.len() - 1
            });
            places.insert(field.clone(), (*stage, position));
        }
        let probe = Probe::of(&condition, earlier.len() as u8);
        Ok(Self {
            reader: Reader::of(&condition),
            condition,
            probe,
            format: Rc::clone(format),
            places,
        })
    }

    /// The most places in which a partial match is filed for this step.
    pub fn max_ranks(&self) -> usize {
        self.probe.as_ref().map_or(0, Probe::max_ranks)
    }

    /// Adds where a partial match with these events is filed for this step.
    pub fn ranks(&self, earlier: &[Rc<Filled>], now: Time, ranks: &mut Vec<Rank>) {
        if let Some(probe) = &self.probe {
            probe.ranks(&InMatch { row: None, now, earlier, places: &self.places }, ranks);
        }
    }

    /// Removes the partial matches after whose events `item` fits.
    pub fn take_fitting(&mut self, stage: &mut Stage, item: &Item, now: Time) -> Queue {
        let Self { condition, probe, reader, format, places } = self;
        let Some(row) = reader.try_read(&item.event.view(), &**format, now) else {
            return Queue::new();
        };
        row.report_if_hidden(condition, &item.event.view());
        stage.take_if(probe.as_ref(), &row, |it| {
            condition.matches(&InMatch { row: Some(row), now, earlier: &it.events, places })
        })
    }
}

/// An event, as the next of a partial match.
struct InMatch<'a> {
    /// There is none while a match is being filed.
    row: Option<Row<'a>>,
    now: Time,
    earlier: &'a [Rc<Filled>],
    places: &'a foldhash::HashMap<Field, (usize, usize)>,
}

impl Values for InMatch<'_> {
    fn get(&self, field: &Field) -> Value<'_> {
        if field.of_step == 0 {
            return self.row.as_ref().map_or(Value::Null, |row| row.get(field));
        }
        let (stage, position) = self.places[field];
        match &self.earlier[stage].kept[position] {
            None => Value::Null,
            Some(Constant::Null) => Value::Opaque,
            Some(kept) => kept.value(),
        }
    }

    fn now(&self) -> Time {
        self.now
    }
}
