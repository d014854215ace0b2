use std::cell::Cell;
use std::time::Duration;

use super::*;
use crate::plugin::Define;
use crate::query::filter::{Expr, Field, Sink, Source, Step};
use crate::query::operator::{Arguments, Built, Operators};
use crate::query::stream::Operator;
use crate::types::event::Properties;
use crate::types::registry::Registry;

/// A format that reads nothing, and counts how often it is asked to.
#[derive(Clone, Default)]
struct Counting(Rc<Cell<usize>>);

impl Format for Counting {
    fn read(&self, _: &Event<'_>, _: &mut Sink<'_>) -> bool {
        self.0.set(self.0.get() + 1);
        false
    }
}

/// `delay(TRUE)` gives the last event a second after it came.
struct Delay(Option<(Time, SharedEvent)>);

impl Operators for Delay {
    fn build(&self, _: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        let input = arguments.positional::<crate::query::operator::Input>("a filter");
        Some(input.map(|_| Box::new(Self(None)) as _))
    }
}

impl Operator for Delay {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        self.0 = Some((out.now() + Duration::from_secs(1), event.share()));
    }

    fn deadline(&self) -> Option<Time> {
        self.0.as_ref().map(|(due, _)| *due)
    }

    fn tick(&mut self, out: &mut Results) {
        self.0.take().into_iter().for_each(|(_, event)| out.emit(event));
    }
}

fn rule(condition: Expr, publish: impl Into<Vec<Piece>>) -> Rule {
    Rule {
        topic: "in/#".into(),
        condition,
        written: String::new(),
        body: Body::Same,
        publish: publish.into(),
        qos: None,
        retain: false,
    }
}

fn payload() -> Piece {
    Piece::Field(Field::new(Source::Data, []))
}

fn start(rules: impl Into<Vec<Rule>>, format: Counting) -> Rules {
    try_start(rules.into(), format).unwrap()
}

fn try_start(rules: Vec<Rule>, format: Counting) -> Result<Rules, StartError> {
    let mut env = Env::new(&Registry::EMPTY);
    env.add_format("counting", format);
    env.add_operator("delay", Delay(None));
    env.dialects.operator_memory = 1024;
    let mut started = Rules::new(&(), &mut env)?;
    started.define(rules).map(|()| started)
}

/// The topics on which rules publish when an event comes.
fn offer(rules: &mut Rules, millis: u64, topic: &str, payload: &str) -> Vec<String> {
    let (publisher, properties) = (Rc::default(), Properties::from_checked(&[]));
    let event = Event::new(topic, properties, payload.as_bytes(), &publisher, Envelope::default());
    let mut topics = Vec::new();
    rules.offer(&event, Time::from_millis(millis), &mut |new| {
        assert_eq!(new.envelope().origin, Origin::Broker);
        topics.push(new.topic().to_owned());
    });
    topics
}

fn tick(rules: &mut Rules, millis: u64) -> Vec<String> {
    let mut topics = Vec::new();
    rules.tick(Time::from_millis(millis), &mut |new| topics.push(new.topic().to_owned()));
    topics
}

#[test]
fn an_event_is_read_once_and_only_if_a_rule_takes_its_topic() {
    let reads = Counting::default();
    let both =
        [rule(Expr::TRUE, [payload()]), rule(Expr::TRUE, [Piece::Text("b/".into()), payload()])];
    let mut rules = start(both, reads.clone());
    assert!(offer(&mut rules, 0, "other", "x").is_empty());
    assert_eq!(reads.0.get(), 0);
    assert_eq!(offer(&mut rules, 0, "in", "x"), ["x", "b/x"]);
    assert_eq!(reads.0.get(), 1);
}

#[test]
fn a_value_stays_within_its_level() {
    let mut rules = start([rule(Expr::TRUE, [payload()])], Counting::default());
    for (value, topic) in
        [("$SYS/$a", "%24SYS%2F$a"), ("+#%\0\né", "%2B%23%25%00%0Aé"), ("\u{FFFF}", "%EF%BF%BF")]
    {
        assert_eq!(offer(&mut rules, 0, "in", value), [topic]);
    }
    let level = Piece::Field(Field::new(Source::Topic, [Step::Index(1)]));
    let whole = Piece::Field(Field::new(Source::Topic, []));
    let mut rules =
        start([rule(Expr::TRUE, [level, Piece::Text("/".into()), whole])], Counting::default());
    assert_eq!(offer(&mut rules, 0, "in/$a%", ""), ["%24a%/in/$a%"]);
}

#[test]
fn an_event_with_no_valid_topic_is_dropped_and_reported_later() {
    let mut rules = start([rule(Expr::TRUE, [payload()])], Counting::default());
    for value in [String::new(), "a".repeat(65_536), "/".repeat(30_000)] {
        assert!(offer(&mut rules, 0, "in", &value).is_empty());
    }
    assert_eq!(rules.deadline(), Some(Time::from_millis(5000)));
    tick(&mut rules, 5000);
    assert_eq!(rules.deadline(), None);
}

#[test]
fn an_operator_fires_at_its_deadline_or_before_a_later_event() {
    let delayed = rule(call("delay", [positional(Expr::TRUE)]), [payload()]);
    let mut rules = start([delayed], Counting::default());
    assert!(offer(&mut rules, 0, "in", "first").is_empty());
    assert_eq!(rules.deadline(), Some(Time::from_millis(1000)));
    assert!(tick(&mut rules, 999).is_empty());
    assert_eq!(offer(&mut rules, 1500, "in", "second"), ["first"]);
    assert_eq!(tick(&mut rules, 2500), ["second"]);
    assert_eq!(rules.deadline(), None);
}

#[test]
fn a_call_that_its_plug_in_refuses_keeps_the_broker_from_starting() {
    let condition = Expr::call("delay", Vec::new(), 0);
    let rule = rule(condition, []);
    let error = try_start(vec![rule], Counting::default()).err().unwrap();
    assert_eq!(error.0, "rule 1: `delay` needs a filter");
}
