//! Sinks, and their queues.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use brokersmith_runtime::extension::testing::Simulation;
use brokersmith_runtime::extension::*;

use crate::{Outcome, assert_refused, give_way};

const NOTHING: [&str; 0] = [];

thread_local! {
    /// Each batch that `Archive` was given, with what it answered.
    pub static CALLS: RefCell<Vec<String>> = RefCell::default();
    pub static IS_DOWN: Cell<bool> = Cell::default();
    static IS_SLOW: Cell<bool> = Cell::default();
}

/// Writes batches unless it is down, and rejects those that hold `bad`.
#[derive(Plugin)]
#[plugin(sink)]
pub struct Archive;

impl Sink for Archive {
    fn write(
        &mut self,
        events: &[SharedEvent],
        _: &mut Context<'_>,
    ) -> Later<Result<(), SinkError>> {
        let text = |it: &SharedEvent| String::from_utf8_lossy(it.view().payload()).into_owned();
        let batch = Vec::from_iter(events.iter().map(text)).join(" ");
        Later::new(async move {
            give_way().await;
            while IS_SLOW.get() {
                give_way().await;
            }
            let (note, answer) = if IS_DOWN.get() {
                ("again", Err(std::io::Error::other("it is down").into()))
            } else if batch.contains("bad") {
                ("rejected", Err(SinkError::Rejected("it is bad".to_owned())))
            } else {
                ("done", Ok(()))
            };
            CALLS.with_borrow_mut(|calls| calls.push(format!("{note}: {batch}")));
            answer
        })
    }
}

/// Has the payloads wait in the queue while the sink is down, and lets it come back.
fn publish_during_outage(broker: &mut Simulation, payloads: &[&str]) -> Outcome {
    IS_DOWN.set(true);
    payloads.iter().try_for_each(|payload| broker.publish("t", payload))?;
    assert_eq!(CALLS.take(), [format!("again: {}", payloads[0])]);
    IS_DOWN.set(false);
    broker.advance(Duration::from_millis(100));
    Ok(())
}

#[test]
fn a_sink_gets_events_of_every_qos_once() -> Outcome {
    let mut broker = Simulation::builder().with::<Archive>().start()?;
    for (payload, qos) in [("0", QoS::AtMostOnce), ("1", QoS::AtLeastOnce), ("2", QoS::ExactlyOnce)]
    {
        broker.publish_event(&SharedEvent::new("t", payload)?.view().with_qos(qos))?;
    }
    broker.advance(Duration::from_secs(3600));
    assert_eq!(CALLS.take(), ["done: 0", "done: 1", "done: 2"]);
    Ok(())
}

#[test]
fn what_waits_comes_in_batches_and_in_order() -> Outcome {
    let mut broker =
        Simulation::builder().with::<Archive>().set("archive.batch-size", "2").start()?;
    publish_during_outage(&mut broker, &["1", "2", "3", "4", "5"])?;
    assert_eq!(CALLS.take(), ["done: 1 2", "done: 3 4", "done: 5"]);
    Ok(())
}

#[test]
fn a_long_queue_loses_nothing_and_comes_in_full_batches() -> Outcome {
    let mut broker = Simulation::builder().with::<Archive>().start()?;
    let payloads = Vec::from_iter((0..3000).map(|number| number.to_string()));
    publish_during_outage(&mut broker, &Vec::from_iter(payloads.iter().map(String::as_str)))?;
    let batches = payloads.chunks(500).map(|batch| format!("done: {}", batch.join(" ")));
    assert_eq!(CALLS.take(), Vec::from_iter(batches));
    Ok(())
}

#[test]
fn the_pause_doubles_up_to_half_a_minute_and_success_resets_it() -> Outcome {
    let mut broker = Simulation::builder().with::<Archive>().start()?;
    IS_DOWN.set(true);
    broker.publish("t", "1")?;
    for pause in [100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000] {
        assert_eq!(CALLS.take(), ["again: 1"], "before {pause} ms");
        broker.advance(Duration::from_millis(pause - 1));
        assert_eq!(CALLS.take(), NOTHING, "within {pause} ms");
        broker.advance(Duration::from_millis(1));
    }
    IS_DOWN.set(false);
    broker.advance(Duration::from_secs(30));
    assert_eq!(CALLS.take(), ["again: 1", "done: 1"]);
    publish_during_outage(&mut broker, &["2"])?;
    assert_eq!(CALLS.take(), ["done: 2"]);
    Ok(())
}

/// Counts the events that `Archive` has set aside.
#[derive(Plugin)]
#[plugin(command)]
struct Aside;

impl Command for Aside {
    type Reply = usize;

    fn run(self, _: &Identity, cx: &mut Context<'_>) -> Result<usize, Refusal> {
        Ok(cx.records::<Archive>().iter().count())
    }
}

#[test]
fn a_rejected_event_is_set_aside_and_the_rest_go_on() -> Outcome {
    let builder = Simulation::builder().with::<Archive>().with::<Aside>();
    let mut broker = builder.set("archive.batch-size", "3").start()?;
    publish_during_outage(&mut broker, &["1", "bad", "3", "4", "5"])?;
    broker.advance(Duration::from_secs(3600));
    assert_eq!(
        CALLS.take(),
        ["rejected: 1 bad 3", "done: 1", "rejected: bad", "done: 3", "done: 4 5"]
    );
    assert_eq!(broker.command("aside", "")?, r#"{"value":1}"#);
    Ok(())
}

#[test]
fn topics_and_where_select_its_events() -> Outcome {
    let builder = Simulation::builder().with::<Archive>().set("archive.where", "$data > 1");
    let mut broker = builder.set("archive.topics", "a/#").set("archive.topics", "+/x").start()?;
    for (topic, payload) in [("a/y", "1"), ("a/y", "2"), ("b/x", "3"), ("b/y", "4"), ("a/x", "5")] {
        broker.publish(topic, payload)?;
    }
    assert_eq!(CALLS.take(), ["done: 2", "done: 3", "done: 5"]);
    Ok(())
}

#[test]
fn its_where_may_be_an_operator() -> Outcome {
    let builder = Simulation::builder().with::<Archive>();
    let mut broker = builder.set("archive.where", "window(TRUE, count: 2, sum: $data)").start()?;
    ["20", "22"].into_iter().try_for_each(|payload| broker.publish("t", payload))?;
    let calls = CALLS.take();
    assert!(calls.len() == 1 && calls[0].contains(r#""sum":42"#), "{calls:?}");
    Ok(())
}

#[test]
fn a_wrong_selection_keeps_the_broker_from_starting() {
    let with = |name, text| Simulation::builder().with::<Archive>().set(name, text).start();
    assert_refused(with("archive.topics", "a/#/b"), "`archive.topics`");
    assert_refused(with("archive.topics", "a/#,b/#"), "repeat the flag");
    assert_refused(with("archive.where", "a =="), "`archive.where`");
    assert_refused(with("archive.where", "nonesuch(a)"), "nonesuch");
    assert_refused(with("archive.batch-size", "0"), "at least 1");
}

/// Lets no client read anything.
#[derive(Plugin)]
#[plugin(authenticator, authorizer)]
struct WriteOnly;

impl Authenticator for WriteOnly {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        _: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        Later::now(Ok(request
            .user()
            .map_or(Decision::Next, |it| Decision::Accept(Account::new(it)))))
    }
}

impl Authorizer for WriteOnly {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read(&self, _: &Identity, _: &str) -> bool {
        false
    }

    fn may_subscribe(&self, _: &Identity, _: &str) -> bool {
        false
    }
}

#[test]
fn a_sink_needs_no_rights_and_no_client_can_take_its_queue() -> Outcome {
    let mut broker = Simulation::builder().with::<WriteOnly>().with::<Archive>().start()?;
    let login = Some(("$sink/archive", ""));
    assert_refused(broker.connect("$sink/archive", login), "the broker's own");
    broker.publish("t", "1")?;
    assert_eq!(CALLS.take(), ["done: 1"]);
    Ok(())
}

/// Allows one connection and one request.
#[derive(Plugin)]
#[plugin(limiter)]
struct Once {
    has_connected: bool,
    has_asked: bool,
}

fn once(is_spent: &mut bool) -> Outcome {
    if std::mem::replace(is_spent, true) { Err(Refusal::limit("only once")) } else { Ok(()) }
}

impl Limiter for Once {
    fn limit_connect(&mut self, _: &ConnectRequest, _: &mut Context<'_>) -> Outcome {
        once(&mut self.has_connected)
    }

    fn limit_request(&mut self, _: SessionId, _: u64, _: &mut Context<'_>) -> Outcome {
        once(&mut self.has_asked)
    }
}

#[test]
fn a_limiter_counts_clients_and_no_sink() -> Outcome {
    let mut broker = Simulation::builder().with::<Once>().with::<Archive>().start()?;
    broker.publish("t", "1")?;
    assert_refused(broker.publish("t", "2"), "only once");
    assert_refused(broker.connect("second", None), "only once");
    assert_eq!(CALLS.take(), ["done: 1"]);
    Ok(())
}

/// Never answers.
#[derive(Plugin)]
#[plugin(sink)]
struct Stuck;

impl Sink for Stuck {
    fn write(&mut self, _: &[SharedEvent], _: &mut Context<'_>) -> Later<Result<(), SinkError>> {
        Later::new(std::future::pending())
    }
}

#[test]
fn a_sink_that_never_answers_holds_up_nobody_else() -> Outcome {
    let mut broker = Simulation::builder().with::<Stuck>().with::<Archive>().start()?;
    broker.subscribe("t", &[])?;
    let event = SharedEvent::new("t", "1")?.view().with_qos(QoS::AtLeastOnce);
    (0..2000).try_for_each(|_| broker.publish_event(&event))?;
    assert_eq!((broker.take().len(), CALLS.take().len()), (2000, 2000));
    Ok(())
}

/// Disconnects the sink's client.
#[derive(Plugin)]
#[plugin(command)]
struct Unplug;

impl Command for Unplug {
    type Reply = bool;

    fn run(self, _: &Identity, cx: &mut Context<'_>) -> Result<bool, Refusal> {
        Ok(cx.disconnect("$sink/archive", Refusal::failed("it was unplugged")))
    }
}

#[test]
fn a_sink_that_is_disconnected_comes_back_for_all_that_it_missed() -> Outcome {
    let mut broker = Simulation::builder().with::<Archive>().with::<Unplug>().start()?;
    IS_DOWN.set(true);
    broker.publish("t", "1")?;
    IS_DOWN.set(false);
    assert_eq!(broker.command("unplug", "")?, r#"{"value":true}"#);
    broker.publish("t", "2")?;
    broker.advance(Duration::from_secs(1));
    assert_eq!(CALLS.take(), ["again: 1", "done: 1 2"]);
    Ok(())
}

#[test]
fn a_batch_that_outlasts_a_disconnect_is_neither_overtaken_nor_repeated() -> Outcome {
    for (is_down, expected) in [(false, ["done: 1", "done: 2"]), (true, ["again: 1", "done: 1 2"])]
    {
        let mut broker = Simulation::builder().with::<Archive>().with::<Unplug>().start()?;
        IS_SLOW.set(true);
        broker.publish("t", "1")?;
        broker.publish("t", "2")?;
        broker.command("unplug", "")?;
        broker.advance(Duration::from_secs(1));
        IS_SLOW.set(false);
        IS_DOWN.set(is_down);
        broker.advance(Duration::ZERO);
        IS_DOWN.set(false);
        broker.advance(Duration::from_secs(1));
        assert_eq!(CALLS.take(), expected);
        // All is acknowledged, so nothing comes again.
        broker.command("unplug", "")?;
        broker.advance(Duration::from_secs(1));
        assert_eq!(CALLS.take(), NOTHING);
    }
    Ok(())
}
