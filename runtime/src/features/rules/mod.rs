//! Rules: the broker itself publishes again what matches.
//!
//! The generator has checked each [`Rule`], and that none feeds itself by way of others.

mod rule;
mod setbacks;
mod template;

use std::rc::Rc;

pub use self::rule::{Rule, call, like, named, positional};
use self::setbacks::{Setback, Setbacks};
pub use self::template::Piece;
use crate::event::{Envelope, Event, Origin, QoS, SharedEvent};
use crate::filter::{Filter, Format, Reader, Values};
use crate::kernel::{Context, Meter, Registry};
use crate::operator::{Budget, Operators, Workshop};
use crate::plugin::{Lifecycle, Notice, Operator, Results, Service, catch_up};
use crate::refusal::Refusal;
use crate::time::{Time, Timers, earliest};
use crate::topics;

/// A product's rules, at work.
pub struct Rules {
    rules: Vec<Running>,
    /// Only a plug-in itself can judge its arguments, so the generator may let a mistake through.
    verdict: Result<(), Refusal>,
    format: Rc<dyn Format>,
    /// Reads an event once for all rules.
    events: Reader,
    /// Reads an operator's result for its rule's template.
    results: Reader,
    /// The deadline of each rule's operator.
    timers: Timers,
    setbacks: Setbacks,
}

struct Running {
    topic: &'static str,
    filter: Option<Filter>,
    operator: Option<Box<dyn Operator>>,
    outlet: Outlet,
}

/// Where and how a rule publishes.
struct Outlet {
    /// The rule's place in the product file, from 1.
    number: usize,
    template: Vec<Piece>,
    qos: Option<QoS>,
    retain: bool,
}

impl Rules {
    /// Builds the rules' operators. Those of each rule may hold `operator_memory` bytes.
    pub fn new(
        rules: Vec<Rule>,
        operators: impl Operators,
        format: impl Format + 'static,
        registry: &Registry,
        operator_memory: u64,
    ) -> Self {
        let format: Rc<dyn Format> = Rc::new(format);
        let (mut events, mut results) = (Reader::default(), Reader::default());
        let start = |(Rule { topic, condition, publish, qos, retain }, number)| {
            let budget = &Budget::new(operator_memory);
            let workshop = Workshop { operators: &operators, format: &format, registry, budget };
            let selection = workshop.compile(condition).map_err(|mistake| {
                Refusal::invalid(format!("rule {number}: {}", mistake.message))
            })?;
            selection.filter.iter().for_each(|filter| events.add_all(filter));
            let reader = if selection.operator.is_some() { &mut results } else { &mut events };
            template::fields(&publish).for_each(|field| _ = reader.add(field));
            let outlet = Outlet { number, template: publish, qos, retain };
            Ok(Running { topic, filter: selection.filter, operator: selection.operator, outlet })
        };
        let (rules, verdict) = match rules.into_iter().zip(1..).map(start).collect() {
            Ok(rules) => (rules, Ok(())),
            Err(mistake) => (Vec::new(), Err(mistake)),
        };
        let (timers, setbacks) = Default::default();
        Self { rules, verdict, format, events, results, timers, setbacks }
    }

    /// Runs each rule that takes `event`.
    fn offer(&mut self, event: &Event<'_>, now: Time, publish: &mut dyn FnMut(SharedEvent)) {
        let Self { rules, format, events, results, timers, setbacks, .. } = self;
        let rules = rules.iter_mut().enumerate();
        let mut takers =
            rules.filter(|(_, it)| topics::matches(it.topic, event.topic())).peekable();
        if takers.peek().is_none() {
            return;
        }
        let row = events.read(event, &**format, now);
        let mut out = Output { now, setbacks, publish };
        for (index, Running { filter, operator, outlet, .. }) in takers {
            if filter.as_ref().is_some_and(|filter| !filter.matches(&row)) {
                continue;
            }
            let Some(operator) = operator else {
                out.send(outlet, event, &row);
                continue;
            };
            let mut given = catch_up(&mut **operator, now);
            operator.push(event, &mut given);
            timers.set(index, operator.deadline());
            out.send_results(outlet, given, results, &**format);
        }
    }

    /// Runs the operators whose deadlines have come.
    fn tick(&mut self, now: Time, publish: &mut dyn FnMut(SharedEvent)) {
        let mut out = Output { now, setbacks: &mut self.setbacks, publish };
        let due: Vec<_> = std::iter::from_fn(|| self.timers.pop_due(now)).collect();
        for index in due {
            let Running { operator: Some(operator), outlet, .. } = &mut self.rules[index] else {
                continue;
            };
            let given = catch_up(&mut **operator, now);
            self.timers.set(index, operator.deadline());
            out.send_results(outlet, given, &mut self.results, &*self.format);
        }
        if self.setbacks.deadline().is_some_and(|due| due <= now) {
            self.setbacks.report();
        }
    }
}

/// Takes what rules publish in one call of the kernel's.
struct Output<'a> {
    now: Time,
    setbacks: &'a mut Setbacks,
    publish: &'a mut dyn FnMut(SharedEvent),
}

impl Output<'_> {
    fn send(&mut self, outlet: &Outlet, event: &Event<'_>, values: &dyn Values) {
        let topic = match template::fill(&outlet.template, values) {
            Ok(topic) => topic,
            Err(setback) => return self.setbacks.count(outlet.number, setback, 1, self.now),
        };
        let envelope = Envelope {
            qos: outlet.qos.unwrap_or(event.envelope().qos),
            retain: outlet.retain,
            origin: Origin::Broker,
            ..*event.envelope()
        };
        let (properties, payload) = (event.properties(), event.payload());
        (self.publish)(
            Event::new(&topic, properties, payload, event.publisher(), envelope).share(),
        );
    }

    fn send_results(
        &mut self,
        outlet: &Outlet,
        given: Results,
        reader: &mut Reader,
        format: &dyn Format,
    ) {
        let (results, evictions) = given.finish();
        if evictions > 0 {
            self.setbacks.unmetered_evictions += evictions;
            self.setbacks.count(outlet.number, Setback::Eviction, evictions, self.now);
        }
        for result in results.iter().map(SharedEvent::view) {
            self.send(outlet, &result, &reader.read(&result, format, self.now));
        }
    }
}

impl Lifecycle for Rules {
    fn notice(&mut self, notice: &Notice<'_>, cx: &mut Context) {
        match notice {
            Notice::Tick => self.tick(cx.now(), &mut |event| cx.publish(event)),
            Notice::Census => cx
                .meters
                .add(Meter::Evictions, std::mem::take(&mut self.setbacks.unmetered_evictions)),
            Notice::Stopping => self.setbacks.report(),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.timers.next(), self.setbacks.deadline())
    }
}

impl Service for Rules {
    fn check_start(&self) -> Result<(), Refusal> {
        self.verdict.clone()
    }

    fn published(&mut self, event: &Event<'_>, cx: &mut Context) {
        self.offer(event, cx.now(), &mut |event| cx.publish(event));
    }
}

#[cfg(test)]
mod tests;
