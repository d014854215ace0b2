//! One subscription's operator, driven as the kernel drives it.

use std::rc::Rc;

use brokersmith_runtime::wiring::filter::{Expr, Filter, Format, Mistake};
use brokersmith_runtime::wiring::operator::{Budget, BuildContext, Extractor};
use brokersmith_runtime::wiring::{Envelope, Event, Kind, Operator, Properties, Registry};
use brokersmith_runtime::wiring::{
    SharedEvent, Time, alarm, catch_up, changed, json, sequence, sql, window,
};
use serde_json::Value;

use crate::product::make_alone;

const REGISTRY: Registry = Registry {
    provided: &[
        (Kind::Operator, "sequence"),
        (Kind::Operator, "silence"),
        (Kind::Operator, "window"),
        (Kind::Operator, "changed"),
        (Kind::Operator, "alarm"),
    ],
    ..Registry::EMPTY
};

pub struct Rig {
    routing: Option<Extractor>,
    operator: Box<dyn Operator>,
    pub budget: Budget,
    pub results: Vec<SharedEvent>,
    pub evictions: u64,
}

impl Rig {
    pub fn new(text: &str) -> Self {
        Self::compile(text, &Budget::new(1 << 30)).unwrap()
    }

    pub fn compile(text: &str, budget: &Budget) -> Result<Self, Mistake> {
        Self::of(sql::parse(text)?, budget)
    }

    pub fn of(expr: Expr, budget: &Budget) -> Result<Self, Mistake> {
        let format: &Rc<dyn Format> = &(Rc::new(json::Json::default()) as _);
        let operators: &((sequence::Sequence, window::Window), (changed::Changed, alarm::Alarm)) =
            &((make_alone(&()), make_alone(&())), (make_alone(&()), make_alone(&())));
        let build_cx = BuildContext { operators, format, registry: &REGISTRY, budget };
        let selection = build_cx.compile(expr)?;
        let routing = |filter| Extractor::new(Filter::unwrap_or_clone(filter), format);
        Ok(Self {
            routing: selection.filter.map(routing),
            operator: selection.operator.expect("it is an operator"),
            budget: budget.clone(),
            results: Vec::new(),
            evictions: 0,
        })
    }

    /// Sets the clock, in milliseconds, and offers the event if there is one.
    pub fn step(&mut self, at: u64, event: Option<&Event<'_>>) -> &mut Self {
        let now = Time::from_millis(at);
        let mut out = catch_up(&mut *self.operator, now);
        assert!(self.operator.deadline().is_none_or(|due| due > now));
        if let Some(event) = event
            && self.routing.as_mut().is_none_or(|filter| filter.matches(event, now))
        {
            self.operator.push(event, &mut out);
        }
        let (results, evictions) = out.finish();
        self.results.extend(results);
        self.evictions += evictions;
        self
    }

    pub fn send(&mut self, at: u64, payload: Value) -> &mut Self {
        self.send_bytes(at, "t", payload.to_string().as_bytes())
    }

    pub fn send_bytes(&mut self, at: u64, topic: &str, payload: &[u8]) -> &mut Self {
        let (properties, publisher) = (Properties::default(), Rc::default());
        self.step(
            at,
            Some(&Event::new(topic, properties, payload, &publisher, Envelope::default())),
        )
    }

    /// Sends an event for each word, a millisecond apart: `A1` is `{"kind": "A", "id": "A1"}`.
    pub fn play(&mut self, from: u64, words: &str) -> &mut Self {
        for (at, word) in (from..).zip(words.split_whitespace()) {
            self.send(at, serde_json::json!({"kind": word[..1], "id": word}));
        }
        self
    }

    pub fn wait(&mut self, until: u64) -> &mut Self {
        self.step(until, None)
    }

    /// Takes the payloads of the results so far.
    pub fn take(&mut self) -> Vec<Value> {
        let parse = |result: SharedEvent| serde_json::from_slice(result.view().payload()).unwrap();
        self.results.drain(..).map(parse).collect()
    }

    /// Takes the results so far, each as the `id`s of its events.
    pub fn ids(&mut self) -> Vec<String> {
        let id = |event: &Value| event["data"]["id"].to_string().replace('"', "");
        let ids = |result: &Value| {
            result["events"].as_array().unwrap().iter().map(id).collect::<Vec<_>>().join(" ")
        };
        self.take().iter().map(ids).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.operator.deadline().is_none() && self.budget.used() == 0
    }
}
