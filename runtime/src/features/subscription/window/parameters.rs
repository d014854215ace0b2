//! The arguments of `window`.

use std::num::NonZeroU64;
use std::time::Duration;

use brokersmith_macros::Plugin;

use super::Windows;
use super::aggregate::Aggregate;
use super::report::Wanted;
use super::series::{Measure, Shape};
use crate::query::filter::{Argument, Call, Expr, Mistake};
use crate::query::operator::{Arguments, By, FromArgument, Input, Placed};

/// The most windows that one event may be in, and so the most results that it can cause.
const MAX_OVERLAP: u64 = 100_000;

/// Aggregates over spans of time, or over so many events.
#[derive(Plugin)]
#[plugin(operator, name = "window", build = Windows::build)]
pub struct Parameters {
    #[plugin(argument)]
    pub(super) filter: Input,
    #[plugin(key)]
    pub(super) size: Option<Duration>,
    #[plugin(key)]
    pub(super) count: Option<Placed<NonZeroU64>>,
    /// A duration with `size`, and a number with `count`.
    #[plugin(key)]
    pub(super) slide: Option<Argument>,
    #[plugin(key)]
    pub(super) by: By,
    #[plugin(key)]
    pub(super) sum: Option<Argument>,
    #[plugin(key)]
    pub(super) min: Option<Argument>,
    #[plugin(key)]
    pub(super) max: Option<Argument>,
    #[plugin(key)]
    pub(super) avg: Option<Argument>,
    #[plugin(key)]
    pub(super) having: Option<Placed<Expr>>,
}

/// The windows that `size:` or `count:`, and `slide:`, describe.
pub(super) fn shape(
    size: Option<Duration>,
    count: Option<Placed<NonZeroU64>>,
    slide: Option<Argument>,
    call: &mut Arguments<'_, '_>,
) -> Result<Shape, Mistake> {
    let (measure, size) = match (size, count) {
        (Some(span), None) => (Measure::Milliseconds, millis(span)),
        (None, Some(count)) => (Measure::Events, count.value.get()),
        (None, None) => return Err(call.mistake("needs `size:` or `count:`")),
        (Some(_), Some(count)) => {
            return Err(Mistake::new(count.at, "`count:` stands in place of `size:`; give one"));
        }
    };
    let Some(slide) = slide else { return Ok(Shape { measure, size, slide: size }) };
    let at = slide.at;
    let slide = match measure {
        Measure::Milliseconds => millis(Duration::read(slide, call)?),
        Measure::Events => NonZeroU64::read(slide, call)?.get(),
    };
    if slide > size {
        return Err(Mistake::new(at, "`slide:` is longer than the window, and would skip events"));
    }
    if size.div_ceil(slide) > MAX_OVERLAP {
        return Err(Mistake::new(at, format!("a window may be at most {MAX_OVERLAP} slides long")));
    }
    Ok(Shape { measure, size, slide })
}

/// The aggregates of `sum:`, `min:`, `max:` and `avg:`, which are `given` in that order, and then
/// those of the form `name: avg(value)`.
pub(super) fn aggregates(
    given: [Option<Argument>; 4],
    call: &mut Arguments<'_, '_>,
) -> Result<Vec<Wanted>, Mistake> {
    let called = |it: &Call| Aggregate::ALL.into_iter().find(|kind| kind.name() == &*it.name);
    let named = call.all_named(|it| matches!(&it.value, Expr::Call(it) if called(it).is_some()));
    let given =
        given.into_iter().zip(Aggregate::ALL).filter_map(|(it, kind)| Some((it?, Some(kind))));
    let read = |(mut argument, by_key): (Argument, Option<Aggregate>)| {
        let (name, at) = (argument.key.clone().unwrap_or_default(), argument.at);
        let mut aggregate = by_key;
        // After `sum:` and its like, a plug-in's function of such a name stays that function.
        if let Expr::Call(inner) = &mut argument.value
            && let Some(kind) = called(inner).filter(|_| by_key.is_none() || inner.is_operator())
        {
            let value =
                inner.arguments.pop().filter(|it| it.key.is_none() && inner.arguments.is_empty());
            argument = value
                .ok_or_else(|| Mistake::new(at, format!("`{}` takes one value", kind.name())))?;
            aggregate = Some(kind);
        }
        match aggregate.filter(|_| &*name != "key") {
            Some(aggregate) => {
                Ok(Wanted { name, aggregate, of: FromArgument::read(argument, call)? })
            }
            None => Err(Mistake::new(at, "a window's result has a `key` already")),
        }
    };
    given.chain(named.into_iter().map(|it| (it, None))).map(read).collect()
}

fn millis(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}
