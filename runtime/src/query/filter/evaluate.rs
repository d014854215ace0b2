//! The evaluator, which defines what a filter matches.

use smallvec::SmallVec;

use super::value::LONGEST_NUMBER;
use super::{Expr, Field, Value, arithmetic, builtins, compare};
use crate::query::work::{self, Work};
use crate::types::time::Time;

/// The most bytes of text that one evaluation may search or make. With the limits on an
/// expression's length, this bounds its time however large the event is.
const MAX_WORK: usize = 64 << 20;
/// The steps that a call of a plug-in's function is taken to cost, beside the text that it is given.
const STEPS_PER_CALL: usize = 8;

/// Where an expression's fields come from.
pub trait Values {
    /// The value of `field`, or null.
    fn get(&self, field: &Field) -> Value<'_>;

    /// The broker's time.
    fn now(&self) -> Time;

    /// Whether `expr`, which is null, may be so only because a field could not be read.
    fn is_unknown(&self, _expr: &Expr) -> bool {
        false
    }
}

/// Why an evaluation has no value. An event on which a filter faults does not match it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A required field is missing.
    Missing,
    /// A value has the wrong type, and cannot be cast.
    Cast,
    /// Overflow, or division by zero.
    Math,
    /// A function cannot do what it was asked.
    Function,
    /// It would take more work than is left for it.
    TooMuchWork,
}

pub(super) type Evaluated<'a> = Result<Value<'a>, Fault>;

impl Expr {
    /// Its value.
    pub fn evaluate<'a>(&'a self, values: &'a dyn Values) -> Result<Value<'a>, Fault> {
        let allowed = work::ask().ok_or(Fault::TooMuchWork)?.text.min(MAX_WORK as i64) as usize;
        let mut evaluator = Evaluator { values, steps: 0, text_left: allowed };
        let value = evaluator.value(self);
        let text = (allowed - evaluator.text_left) as i64;
        work::spend(Work { text, ..Work::steps(evaluator.steps) });
        value
    }

    /// Whether it is true.
    pub fn matches(&self, values: &dyn Values) -> bool {
        self.evaluate(values).is_ok_and(|value| value.as_bool() == Some(true))
    }
}

pub(super) struct Evaluator<'a> {
    pub values: &'a dyn Values,
    steps: usize,
    text_left: usize,
}

impl<'a> Evaluator<'a> {
    /// Accounts for work on so many bytes.
    pub fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        let Some(left) = self.text_left.checked_sub(bytes) else {
            work::give_up();
            return Err(Fault::TooMuchWork);
        };
        self.text_left = left;
        Ok(())
    }

    /// Accounts for reading `value` as a number so many times, as any use of short text may.
    #[inline]
    fn spend_on_number(&mut self, value: &Value<'_>, times: usize) -> Result<(), Fault> {
        value.as_str().map_or(Ok(()), |text| self.spend(text.len().min(LONGEST_NUMBER) * times))
    }

    fn operands(&mut self, [left, right]: &'a [Expr; 2]) -> Result<[Value<'a>; 2], Fault> {
        let both = [self.value(left)?, self.value(right)?];
        both.iter().try_for_each(|value| self.spend_on_number(value, 1))?;
        Ok(both)
    }

    pub fn value(&mut self, expr: &'a Expr) -> Evaluated<'a> {
        self.steps += 1;
        let truth = match expr {
            Expr::Constant(constant) => return Ok(constant.value()),
            Expr::Field(field) => return Ok(self.values.get(field)),
            Expr::Required(field) => {
                return Some(self.values.get(field))
                    .filter(|v| *v != Value::Null)
                    .ok_or(Fault::Missing);
            }
            Expr::Cast(to, operand) => return builtins::cast(self.value(operand)?, *to),
            Expr::Arithmetic(operation, numbers, operands) => {
                let [left, right] = self.operands(operands)?;
                return arithmetic::calculate(*operation, *numbers, &left, &right);
            }
            Expr::Negate(numbers, operand) => {
                return arithmetic::negate(*numbers, &self.value(operand)?);
            }
            Expr::Builtin(builtin, arguments) => return builtins::call(*builtin, arguments, self),
            Expr::Call(call) => {
                let function = call.function.0.as_ref().ok_or(Fault::Function)?;
                let values = call.arguments.iter().map(|argument| self.value(&argument.value));
                let values = values.collect::<Result<SmallVec<[_; 8]>, _>>()?;
                self.steps += STEPS_PER_CALL;
                self.spend(values.iter().filter_map(Value::as_str).map(str::len).sum())?;
                return function.call(&values);
            }

            Expr::IsNull(operand) => match self.value(operand)? {
                Value::Null if self.values.is_unknown(operand) => None,
                value => Some(value == Value::Null),
            },
            Expr::IsTrue(operand) => match self.truth(operand) {
                Err(Fault::TooMuchWork) => return Err(Fault::TooMuchWork),
                truth => Some(truth == Ok(Some(true))),
            },
            Expr::Not(operand) => self.truth(operand)?.map(|truth| !truth),
            Expr::And(operands) => self.first_that_is(false, operands)?,
            Expr::Or(operands) => self.first_that_is(true, operands)?,
            Expr::Compare(comparison, typing, operands) => {
                let [left, right] = self.operands(operands)?;
                let length = |value: &Value<'_>| value.as_str().map_or(0, str::len);
                self.spend(length(&left).min(length(&right)))?;
                compare::compare(*comparison, *typing, &left, &right)?
            }
            Expr::In(operand, typing, constants) => {
                let value = self.value(operand)?;
                self.steps += constants.len() / 2;
                self.spend_on_number(&value, constants.len())?;
                compare::is_among(&value, *typing, constants)?
            }
            Expr::Like(operand, pattern) => match self.value(operand)? {
                Value::Null => None,
                value => {
                    self.spend(value.as_str().map_or(0, |text| pattern.work_on(text)))?;
                    Some(value.as_str().is_some_and(|text| pattern.matches(text)))
                }
            },
        };
        Ok(truth.map_or(Value::Null, Value::Bool))
    }

    fn truth(&mut self, expr: &'a Expr) -> Result<Option<bool>, Fault> {
        Ok(self.value(expr)?.as_bool())
    }

    /// `AND` and `OR` of three-valued logic: `decisive` if any operand is.
    fn first_that_is(
        &mut self,
        decisive: bool,
        operands: &'a [Expr],
    ) -> Result<Option<bool>, Fault> {
        let mut result = Some(!decisive);
        for operand in operands {
            match self.truth(operand)? {
                Some(truth) if truth == decisive => return Ok(Some(decisive)),
                Some(_) => {}
                None => result = None,
            }
        }
        Ok(result)
    }
}
