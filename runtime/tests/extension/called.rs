//! Functions, operators, policies and commands, and the service that they share.

use std::time::Duration;

use brokersmith_runtime::extension::testing::Simulation;
use brokersmith_runtime::extension::*;

use crate::{Outcome, assert_refused};

/// Names that are blocked.
#[derive(Plugin)]
#[plugin(service)]
struct Blocklist {
    names: Vec<String>,
}

impl Service for Blocklist {}

/// Blocks a name.
#[derive(Plugin)]
#[plugin(command, name = "blocklist.add")]
struct Block {
    name: String,
    quietly: Option<bool>,
    #[plugin(service)]
    blocklist: Uses<Blocklist>,
}

impl Command for Block {
    type Reply = ();

    fn run(self, caller: &Identity, cx: &mut Context<'_>) -> Outcome {
        if self.quietly != Some(true) {
            cx.publish(SharedEvent::new(
                "blocked",
                format!("{} by {}", self.name, caller.client()),
            )?);
        }
        self.blocklist.with(|list| list.names.push(self.name));
        Ok(())
    }
}

/// Whether a name is blocked.
#[derive(Plugin)]
#[plugin(function)]
struct IsBlocked {
    name: String,
    #[plugin(service)]
    blocklist: Uses<Blocklist>,
}

impl Function for IsBlocked {
    type Output = bool;

    fn call(self) -> bool {
        self.blocklist.with(|list| list.names.contains(&self.name))
    }
}

/// A number times a factor.
#[derive(Plugin)]
#[plugin(function)]
struct Scaled {
    number: i64,
    #[plugin(key = "by")]
    factor: i64,
}

impl Function for Scaled {
    type Output = Option<i64>;

    fn call(self) -> Option<i64> {
        self.number.checked_mul(self.factor)
    }
}

/// Every so-manyth of its input.
#[derive(Plugin)]
#[plugin(operator, check = Self::check)]
struct Every {
    #[plugin(argument)]
    input: Input,
    #[plugin(key)]
    nth: usize,
    seen: usize,
}

impl Every {
    fn check(&self) -> Result<(), &'static str> {
        if self.nth > 0 { Ok(()) } else { Err("needs an `nth:` above zero") }
    }

    fn count(&mut self, items: Items, out: &mut Results) {
        for item in items {
            self.seen += 1;
            if self.seen.is_multiple_of(self.nth) {
                out.emit(item);
            }
        }
    }
}

impl Operator for Every {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let items = self.input.push(event, out);
        self.count(items, out);
    }

    fn deadline(&self) -> Option<Time> {
        self.input.deadline()
    }

    fn tick(&mut self, out: &mut Results) {
        let items = self.input.tick(out);
        self.count(items, out);
    }
}

/// Sends the greatest event once the stream has been quiet.
#[derive(Plugin)]
#[plugin(policy)]
struct Peak {
    #[plugin(key)]
    of: Extractor,
    /// How long the stream must be quiet.
    #[plugin(setting = "5s")]
    quiet_for: Duration,
    best: Option<(f64, Item)>,
    due: Option<Time>,
}

impl Policy for Peak {
    fn offer(&mut self, event: &Event<'_>, out: &mut Results) {
        let item = Item::from(event.share());
        let Some(value) = self.of.get(&item, out.now()) else { return };
        self.best = self.best.take().filter(|best| best.0 >= value).or(Some((value, item)));
        self.due = Some(out.now() + self.quiet_for);
    }

    fn deadline(&self) -> Option<Time> {
        self.due
    }

    fn tick(&mut self, out: &mut Results) {
        self.due = None;
        self.best.take().into_iter().for_each(|(_, item)| out.emit(item));
    }
}

fn broker() -> Simulation {
    let builder = Simulation::builder().with::<Block>().with::<IsBlocked>().with::<Blocklist>();
    builder
        .with::<Scaled>()
        .with::<Every>()
        .with::<Peak>()
        .set("peak.quiet-for", "2s")
        .start()
        .unwrap()
}

fn publish_numbers(broker: &mut Simulation, numbers: &[i64]) -> Outcome {
    numbers.iter().try_for_each(|number| broker.publish("t", format!(r#"{{"n":{number}}}"#)))
}

#[test]
fn a_command_and_a_function_meet_in_a_service() -> Outcome {
    let mut broker = broker();
    broker.subscribe("t", &[("where", "NOT is_blocked($data)")])?;
    broker.subscribe("blocked", &[])?;
    broker.publish("t", "eve")?;
    assert_eq!(broker.command("blocklist.add", r#"{"name": "eve", "id": 7}"#)?, r#"{"id":7}"#);
    broker.publish("t", "eve")?;
    broker.publish("t", "bob")?;
    assert_eq!(broker.take_payloads(), ["eve", "eve by simulation", "bob"]);
    Ok(())
}

#[test]
fn a_bad_request_names_its_member() -> Outcome {
    let mut broker = broker();
    for (request, hint) in [
        ("{}", "needs `name`"),
        (r#"{"name": 1}"#, "in `name`"),
        (r#"{"nam": "x"}"#, "takes no `nam`"),
    ] {
        let reply = broker.command("blocklist.add", request)?;
        assert!(
            reply.starts_with(r#"{"error":{"code":"invalid""#) && reply.contains(hint),
            "{reply}"
        );
    }
    Ok(())
}

#[test]
fn a_function_is_a_value_and_unknown_without_its_arguments() -> Outcome {
    let mut broker = broker();
    broker.subscribe("t", &[("where", "NOT scaled(scaled(n, by: 2), by: n) < 10")])?;
    publish_numbers(&mut broker, &[2, 3, i64::MAX])?;
    broker.publish("t", r#"{"n": "three"}"#)?;
    broker.publish("t", r#"{"n": "3"}"#)?;
    assert_eq!(broker.take_payloads(), [r#"{"n":3}"#, r#"{"n": "3"}"#]);
    Ok(())
}

#[test]
fn an_operator_nests_with_built_in_ones_and_calls_functions() -> Outcome {
    let mut broker = broker();
    broker.subscribe(
        "t",
        &[("where", "every(window(scaled(n, by: 2) > 2, size: 1s, sum: n), nth: 2)")],
    )?;
    for numbers in [[1, 2], [1, 3], [1, 4]] {
        publish_numbers(&mut broker, &numbers)?;
        broker.advance(Duration::from_secs(1));
    }
    assert_eq!(broker.take_payloads(), [r#"{"key":null,"count":1,"sum":3}"#]);
    Ok(())
}

#[test]
fn a_policy_reads_fields_keeps_time_and_ends_with_its_subscription() -> Outcome {
    let mut broker = broker();
    broker.subscribe("t", &[("notify", "peak(of: n)")])?;
    publish_numbers(&mut broker, &[1, 9, 4])?;
    broker.advance(Duration::from_millis(1999));
    assert!(broker.take().is_empty());
    broker.advance(Duration::from_millis(1));
    assert_eq!(broker.take_payloads(), [r#"{"n":9}"#]);

    publish_numbers(&mut broker, &[5])?;
    broker.unsubscribe("t");
    broker.subscribe("other", &[])?;
    broker.advance(Duration::from_secs(10));
    assert!(broker.take().is_empty());
    Ok(())
}

#[test]
fn a_wrong_call_is_refused_with_its_place() {
    let mut broker = broker();
    for (key, call, hint) in [
        ("where", "scaled(n) > 1", "`scaled` needs its argument `by:`, at column 1"),
        ("where", "scaled(n, 2, by: 2) > 1", "no more arguments without a key, at column 11"),
        ("where", "scale(n) > 1", "its functions are is_blocked, scaled"),
        ("where", "every(TRUE, nth: 0)", "`every` needs an `nth:` above zero"),
        ("where", "every(TRUE, nth: 'x')", "expected a whole number"),
        ("notify", "peak", "`peak` needs `of:`"),
        ("notify", "peak(of: n, to: 1)", "takes no `to:`; it takes of:, at column 13"),
        ("notify", "peak(of: n) OR peak(of: m)", "one call"),
    ] {
        assert_refused(broker.subscribe("t", &[(key, call)]), hint);
    }
}

#[test]
fn describe_lists_plug_ins_and_settings_are_checked() -> Outcome {
    let description = broker().command("describe", "")?;
    for list in [
        r#""functions":["is_blocked","scaled"]"#,
        r#""policies":["push","peak"]"#,
        r#""blocklist.add"]"#,
    ] {
        assert!(description.contains(list), "{description}");
    }
    let with_peak = || Simulation::builder().with::<Peak>();
    assert_refused(with_peak().set("peak.quiet-for", "soon").start(), "expected a duration");
    assert_refused(with_peak().set("peak.quiet", "1s").start(), "no plug-in has the setting");
    Ok(())
}
