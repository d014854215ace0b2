//! Rules: the broker itself publishes again what matches.
//!
//! Whoever defines them has checked that no [`Rule`] feeds itself by way of others.

mod body;
mod definition;
mod failures;
mod instances;
#[cfg(feature = "_rule_texts")]
mod reach;
mod rule;
#[cfg_attr(not(feature = "_durable"), path = "not_stored.rs")]
mod stored;
mod template;
#[cfg(feature = "_rule_texts")]
mod template_text;
#[cfg(any(feature = "_carry", feature = "live-rules"))]
mod trial;
#[cfg(feature = "_rule_texts")]
mod written;

use std::rc::Rc;

pub use self::body::Body;
use self::failures::{Failure, Failures};
use self::instances::{Instances, Pattern};
pub use self::rule::{Rule, call, like, named, positional};
pub use self::template::Piece;
#[cfg(any(feature = "_carry", feature = "live-rules"))]
pub use self::trial::Trial;
#[cfg(feature = "_rule_texts")]
pub use self::{reach::Route, template_text::*, written::*};
use super::operator_memory;
use crate::plugin::{Context, Env, Feature, Lifecycle, Service, Triggers};
use crate::query::callers::{Callers, Listed};
use crate::query::filter::{Field, Filter, Format, Reader, Values, report_unreadable};
use crate::query::operator::json_source::JsonSource;
use crate::query::stream::Results;
use crate::query::work::{self, Work};
use crate::types::event::{Envelope, Event, Origin, QoS, SharedEvent};
use crate::types::refusal::StartError;
use crate::types::time::{Time, earliest};
use crate::types::topics;

/// A product's rules, at work.
pub struct Rules {
    rules: Vec<Running>,
    /// The bytes that the operators of one rule may hold.
    operator_memory: u64,
    format: Rc<dyn Format>,
    /// Reads an event once for all rules.
    events: Reader,
    /// Reads an operator's result for its rule's template.
    results: Reader,
    instances: Instances,
    failures: Failures,
    /// Whether any operator may have been stopped from growing.
    is_restricted: bool,
    callers: Callers,
}

struct Running {
    topic: String,
    /// The text of its `where`.
    written: String,
    filter: Option<Filter>,
    /// If it has an operator.
    pattern: Option<Pattern>,
    target: Target,
    /// Keeps the plug-ins that it calls from being unloaded.
    _caller: Listed,
}

/// Where and how a rule publishes.
struct Target {
    /// What the log calls the rule.
    label: Rc<str>,
    template: Vec<Piece>,
    body: Body,
    qos: Option<QoS>,
    retain: bool,
}

impl Target {
    fn fields(&self) -> impl Iterator<Item = &Field> {
        template::fields(&self.template).chain(self.body.fields())
    }
}

impl Feature for Rules {
    fn new((): &(), env: &mut Env) -> Result<Self, StartError> {
        let (format, operators) = (env.dialects.format(), Rc::clone(&env.dialects.operators));
        Ok(Self {
            rules: Vec::new(),
            operator_memory: env.dialects.operator_memory,
            instances: Instances::new(Box::new(operators), Rc::clone(&format), *env.registry),
            format,
            events: Reader::default(),
            results: Reader::default(),
            failures: Failures::default(),
            is_restricted: false,
            callers: env.dialects.callers.clone(),
        })
    }
}

impl Rules {
    /// Runs each rule that takes `event`.
    fn offer(&mut self, event: &Event<'_>, now: Time, publish: &mut dyn FnMut(SharedEvent)) {
        self.offer_to(|filter| topics::matches(filter, event.topic()), event, now, publish);
    }

    /// Runs each rule whose topic filter is `chosen`.
    fn offer_to(
        &mut self,
        chosen: impl Fn(&str) -> bool,
        event: &Event<'_>,
        now: Time,
        publish: &mut dyn FnMut(SharedEvent),
    ) {
        let Self { rules, format, events, results, instances, failures, .. } = self;
        let rules = rules.iter_mut().enumerate();
        let mut takers = rules.filter(|(_, it)| chosen(&it.topic)).peekable();
        if takers.peek().is_none() {
            return;
        }
        let row = events.read(event, &**format, now);
        let mut out = Output { now, format: &**format, failures, publish };
        for (index, Running { filter, pattern, target, .. }) in takers {
            filter.iter().for_each(|filter| row.report_if_hidden(filter, event));
            if filter.as_ref().is_some_and(|filter| !filter.matches(&row)) {
                continue;
            }
            let Some(pattern) = pattern else {
                if row.is_unreadable() && target.fields().any(|field| row.is_hidden(field)) {
                    report_unreadable(event, now);
                }
                out.send(target, event, &row);
                continue;
            };
            let (given, is_lost) = instances.offer((index, pattern), event, now);
            if is_lost {
                out.failures.count(&target.label, Failure::Behind, 1, now);
            }
            out.send_results(target, given, results);
        }
    }

    /// Runs the operators whose deadlines have come.
    fn tick(&mut self, now: Time, publish: &mut dyn FnMut(SharedEvent)) {
        let mut out = Output { now, format: &*self.format, failures: &mut self.failures, publish };
        for (index, given) in self.instances.tick(now) {
            out.send_results(&self.rules[index].target, given, &mut self.results);
        }
        if self.failures.deadline().is_some_and(|due| due <= now) {
            self.failures.report();
        }
    }

    fn count_memory(&mut self, cx: &mut Context<'_>) {
        self.is_restricted = true;
        let holders = self.rules.iter();
        let holders =
            holders.filter_map(|it| Some((&it.target.label, &it.pattern.as_ref()?.memory)));
        if let Some((rule, evictions @ 1..)) = operator_memory::count(holders, cx) {
            self.failures.count(rule, Failure::ShortOfMemory, evictions, cx.now());
        }
        self.store_state(cx);
    }

    /// Hands the store what the operators have changed.
    pub(crate) fn store_state(&self, cx: &mut Context<'_>) {
        self.instances.store.flush(cx);
    }

    /// Has `run` publish through `cx`, and counts its work towards the time slice.
    fn serve(
        &mut self,
        cx: &mut Context<'_>,
        run: impl FnOnce(&mut Self, Time, &mut dyn FnMut(SharedEvent)),
    ) {
        if self.is_restricted && !cx.is_memory_tight() {
            self.is_restricted = false;
            let patterns = self.rules.iter().filter_map(|rule| rule.pattern.as_ref());
            patterns.for_each(|pattern| pattern.memory.allow_growth());
        }
        let served = work::within(Work::UNLIMITED, || {
            work::spend(Work::steps(self.rules.len()));
            run(self, cx.now(), &mut |event| cx.publish(event));
        });
        cx.spend(served.spent.in_slice());
        self.store_state(cx);
    }
}

/// Takes what rules publish in one call of the kernel's.
struct Output<'a> {
    now: Time,
    format: &'a dyn Format,
    failures: &'a mut Failures,
    publish: &'a mut dyn FnMut(SharedEvent),
}

impl Output<'_> {
    fn send(&mut self, target: &Target, event: &Event<'_>, values: &dyn Values) {
        let topic = template::fill(&target.template, values);
        let source = JsonSource { event, format: self.format, values };
        let (topic, body) = match topic.and_then(|it| Ok((it, target.body.make(source)?))) {
            Ok(both) => both,
            Err(failure) => return self.failures.count(&target.label, failure, 1, self.now),
        };
        let envelope = Envelope {
            qos: target.qos.unwrap_or(event.envelope().qos),
            retain: target.retain,
            origin: Origin::Broker,
            ..*event.envelope()
        };
        let (properties, payload) = match &body {
            Some((properties, payload)) => (properties.view(), payload.as_bytes()),
            None => (event.properties(), event.payload()),
        };
        (self.publish)(
            Event::new(&topic, properties, payload, event.publisher(), envelope).share(),
        );
    }

    fn send_results(&mut self, target: &Target, given: Results, reader: &mut Reader) {
        let (results, evictions) = given.finish();
        if evictions > 0 {
            self.failures.count(&target.label, Failure::Eviction, evictions, self.now);
        }
        for result in results.iter().map(SharedEvent::view) {
            self.send(target, &result, &reader.read(&result, self.format, self.now));
        }
    }
}

impl Service for Rules {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match event {
            Lifecycle::Started => self.recover_state(cx),
            Lifecycle::Tick => self.serve(cx, Self::tick),
            Lifecycle::CountMemory => self.count_memory(cx),
            Lifecycle::Measure => self.failures.meter(&mut cx.counters),
            Lifecycle::Stopping => self.failures.report(),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.instances.deadline(), self.failures.deadline())
    }

    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.serve(cx, |rules, now, publish| rules.offer(event, now, publish));
    }
}

impl Triggers for Rules {
    fn filters(&self) -> Vec<String> {
        self.rules.iter().map(|rule| rule.topic.clone()).collect()
    }

    fn trigger(&mut self, filter: &str, event: &Event<'_>, cx: &mut Context<'_>) {
        self.serve(cx, |rules, now, publish| {
            rules.offer_to(|own| own == filter, event, now, publish)
        });
    }

    fn would_act(&mut self, event: &Event<'_>, cx: &Context<'_>) -> bool {
        let row = self.events.read(event, &*self.format, cx.now());
        let mut takers = self.rules.iter().filter(|it| topics::matches(&it.topic, event.topic()));
        takers.any(|rule| rule.filter.as_ref().is_none_or(|filter| filter.matches(&row)))
    }
}

#[cfg(test)]
mod tests;
