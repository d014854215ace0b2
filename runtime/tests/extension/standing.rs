//! The kinds of which a broker has one: filters, services, cores, languages and formats.

use std::time::Duration;

use brokersmith_runtime::extension::testing::Simulation;
use brokersmith_runtime::extension::*;

use crate::{Outcome, assert_refused};

/// Marks events with their site, and refuses large ones.
#[derive(Plugin)]
#[plugin(input_filter)]
struct Stamp {
    /// The mark.
    #[plugin(setting = "north")]
    site: String,
    /// The largest payload.
    #[plugin(setting = "1KiB")]
    max_size: Size,
}

impl InputFilter for Stamp {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        if event.payload().len() as u64 > self.max_size.0 {
            return Err(Refusal::limit("it is too large"));
        }
        event.with_property("site", &self.site).map(Verdict::Replace)
    }
}

/// Addresses each event to its receiver.
#[derive(Plugin)]
#[plugin(output_filter)]
struct Address;

impl OutputFilter for Address {
    fn outbound(&mut self, event: &Event<'_>, receiver: &Identity, _: &mut Context<'_>) -> Verdict {
        let site = event.property("site").unwrap_or_default();
        Verdict::Replace(event.with_payload(format!("{site} to {}", receiver.client())))
    }
}

#[test]
fn filters_change_and_refuse_events_on_either_side_of_routing() -> Outcome {
    let mut broker = Simulation::builder().with::<Stamp>().with::<Address>().start()?;
    broker.subscribe("t", &[("where", "site = 'north'")])?;
    broker.publish_event(&SharedEvent::new("t", "")?.view().with_property("site", "forged")?)?;
    assert_refused(broker.publish("t", [0; 1025]), "too large");
    assert_eq!(broker.take_payloads(), ["north to simulation"]);
    Ok(())
}

/// Reports how many events there were, a second after the first. It echoes `echo` without end, and
/// `double` twice.
#[derive(Plugin)]
#[plugin(service)]
struct Meter {
    /// Whether clients are turned away.
    #[plugin(setting = "false")]
    closed: bool,
    count: usize,
    due: Option<Time>,
}

impl Service for Meter {
    fn admit(&mut self, _: &Identity, _: &mut Context<'_>) -> Outcome {
        if self.closed { Err(Refusal::not_authorized("we are closed")) } else { Ok(()) }
    }

    fn connected(&mut self, _: &Identity, _: &mut Context<'_>) {
        self.count += 100;
    }

    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        match event.topic() {
            "meter" => {}
            "echo" => cx.publish(event.share()),
            "double" => (0..2).for_each(|_| cx.publish(event.share())),
            _ => {
                (self.count, self.due) =
                    (self.count + 1, self.due.or(Some(cx.now() + Duration::from_secs(1))))
            }
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.due
    }

    fn tick(&mut self, cx: &mut Context<'_>) {
        self.due = None;
        cx.publish(SharedEvent::new("meter", self.count.to_string()).unwrap());
    }
}

#[test]
fn a_service_watches_clients_events_and_the_clock() -> Outcome {
    let with_meter = || Simulation::builder().with::<Meter>();
    assert_refused(with_meter().set("meter.closed", "true").start(), "we are closed");
    let mut broker = with_meter().start()?;
    broker.subscribe("meter", &[])?;
    (0..3).try_for_each(|_| broker.publish("t", ""))?;
    broker.advance(Duration::from_secs(60));
    assert_eq!(broker.take_payloads(), ["103"]);
    Ok(())
}

#[test]
fn an_endless_chain_of_events_is_cut() -> Outcome {
    let mut broker = Simulation::builder().with::<Meter>().start()?;
    broker.subscribe("echo", &[])?;
    broker.publish("echo", "")?;
    assert_eq!(broker.take().len(), 1 + 1024);
    Ok(())
}

#[test]
fn a_chain_of_events_that_branches_is_cut_by_its_total() -> Outcome {
    let mut broker = Simulation::builder().with::<Meter>().start()?;
    broker.subscribe("double", &[])?;
    for _ in 0..2 {
        broker.publish("double", "")?;
        // The last to be routed has brought those that were published to over 10,128.
        assert_eq!(broker.take().len(), 1 + 5065);
    }
    Ok(())
}

/// Serves `*SUFFIX`. It is careless: it forgets nothing, and finds everything twice.
#[derive(Plugin)]
#[plugin(core)]
struct Suffix {
    all: Vec<(String, SubscriptionId)>,
}

impl Core for Suffix {
    fn serves(&self, topic_filter: &str) -> bool {
        topic_filter.starts_with('*')
    }

    fn insert(&mut self, topic_filter: &str, subscription: SubscriptionId) -> Outcome {
        self.all.push((topic_filter[1..].to_owned(), subscription));
        Ok(())
    }

    fn remove(&mut self, _: &str, _: SubscriptionId) {}

    fn route(&mut self, event: &Event<'_>, found: &mut Vec<SubscriptionId>) {
        let matching = self.all.iter().filter(|(suffix, _)| event.topic().ends_with(suffix));
        found.extend(matching.flat_map(|(_, id)| [*id, *id]));
    }
}

#[test]
fn a_core_serves_what_it_claims_and_cannot_hand_back_what_is_gone() -> Outcome {
    let mut broker = Simulation::builder().with::<Suffix>().start()?;
    broker.subscribe("*.log", &[])?;
    broker.publish("a/b.log", "1")?;
    broker.unsubscribe("*.log");
    broker.subscribe("plain", &[])?;
    broker.publish("a/b.log", "2")?;
    broker.publish("plain", "3")?;
    assert_eq!(broker.take_payloads(), ["1", "3"]);
    Ok(())
}

/// `a=1 b=x`: words that must all hold.
#[derive(Plugin)]
#[plugin(language)]
struct Words;

impl Language for Words {
    fn parse(&self, text: &str) -> Result<Expression, Mistake> {
        let word = |word: &str| {
            let at = word.as_ptr().addr() - text.as_ptr().addr();
            let (name, value) =
                word.split_once('=').ok_or_else(|| Mistake::new(at, "expected `=`"))?;
            Ok(Expression::field(name.split('.'))
                .compare(Comparison::Equal, Expression::value(value.to_owned())))
        };
        text.split(' ').map(word).collect::<Result<Vec<_>, _>>().map(Expression::all)
    }
}

/// `a=1;b=x`, also under `all`.
#[derive(Plugin)]
#[plugin(format)]
struct Pairs;

impl Format for Pairs {
    fn read(&self, event: &Event<'_>, fields: &mut Fields<'_, '_>) -> bool {
        let text = String::from_utf8_lossy(event.payload());
        let pairs = || text.split(';').filter_map(|pair| pair.split_once('='));
        pairs().for_each(|(name, value)| fields.set_untyped(name, value));
        if let Some(mut all) = fields.object("all") {
            pairs().for_each(|(name, value)| all.set(name, value.to_owned()));
        }
        pairs().count() == text.split(';').count()
    }
}

#[test]
fn a_language_and_a_format_work_with_the_built_in_ones() -> Outcome {
    let mut broker = Simulation::builder().with::<Words>().with::<Pairs>().start()?;
    broker.subscribe("words", &[("dialect", "words"), ("where", "a=1 all.b=x")])?;
    broker.subscribe("sql", &[("where", "a < 2 AND all.b = 'x'")])?;
    let json = r#"{"a": "1", "all": {"b": "x"}}"#;
    for payload in ["a=1;b=x", "a=2;b=x", "a=1;b=x;broken", json] {
        broker.publish("words", payload)?;
        broker.publish("sql", payload)?;
    }
    assert_eq!(broker.take_payloads(), ["a=1;b=x", "a=1;b=x", json, json]);
    assert_refused(
        broker.subscribe("t", &[("dialect", "words"), ("where", "a=1 b")]),
        "expected `=`, at column 5",
    );
    Ok(())
}
