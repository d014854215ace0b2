//! What any plug-in can do: keep records, run tasks, watch clients and disconnect them.

use brokersmith_runtime::extension::testing::Simulation;
use brokersmith_runtime::extension::*;

use crate::{Outcome, assert_refused, give_way, log};

/// Sets a record or removes it, and gives all that it has.
#[derive(Plugin)]
#[plugin(command)]
struct Note {
    key: String,
    value: Option<String>,
}

impl Command for Note {
    type Reply = Vec<String>;

    fn run(self, _: &Identity, cx: &mut Context<'_>) -> Result<Vec<String>, Refusal> {
        // Its name begins with this one's.
        cx.records::<Notes>().put(&self.key, "another's")?;
        let mut records = cx.records::<Self>();
        match self.value {
            Some(value) => records.put(&self.key, value)?,
            None if records.remove(&self.key) => assert_eq!(records.get(&self.key), None),
            None => return Err(Refusal::invalid("there is no such note")),
        }
        Ok(records.iter().map(|(key, value)| format!("{key}={}", value.escape_ascii())).collect())
    }
}

/// Has records of its own.
#[derive(Plugin)]
#[plugin(service)]
struct Notes;

impl Service for Notes {}

#[test]
fn records_last_and_each_plugin_has_its_own() -> Outcome {
    let mut broker = Simulation::builder().with::<Note>().with::<Notes>().start()?;
    broker.command("note", r#"{"key":"b","value":"1"}"#)?;
    broker.command("note", r#"{"key":"a","value":"2"}"#)?;
    assert_eq!(broker.command("note", r#"{"key":"b","value":"3"}"#)?, r#"{"value":["a=2","b=3"]}"#);
    assert_eq!(broker.command("note", r#"{"key":"a"}"#)?, r#"{"value":["b=3"]}"#);
    assert!(broker.command("note", r#"{"key":"a"}"#)?.contains("no such note"));
    Ok(())
}

/// Halves a number, which takes a while.
#[derive(Plugin)]
#[plugin(command)]
struct Halve {
    number: i64,
}

impl Command for Halve {
    type Reply = Later<Result<i64, Refusal>>;

    fn run(self, _: &Identity, _: &mut Context<'_>) -> Result<Self::Reply, Refusal> {
        Ok(Later::new(async move {
            give_way().await;
            (self.number % 2 == 0).then_some(self.number / 2).ok_or(Refusal::invalid("it is odd"))
        }))
    }
}

#[test]
fn a_command_answers_or_refuses_later() -> Outcome {
    let mut broker = Simulation::builder().with::<Halve>().start()?;
    assert_eq!(broker.command("halve", r#"{"number":8,"id":7}"#)?, r#"{"id":7,"value":4}"#);
    let reply = broker.command("halve", r#"{"number":7}"#)?;
    assert!(reply.starts_with(r#"{"error":"#) && reply.contains("it is odd"), "{reply}");
    Ok(())
}

/// Has a task check each event on `job`, and holds its publisher's answer until then.
#[derive(Plugin)]
#[plugin(service)]
struct Checker;

impl Service for Checker {
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if event.topic() != "job" {
            return;
        }
        let (ticket, is_good) = (cx.defer(), event.payload() == b"good");
        cx.spawn(give_way(), move |(), cx| {
            log("checked", cx);
            cx.complete(ticket, is_good.then_some(()).ok_or(Refusal::invalid("it is no good")));
            cx.spawn(async { "and filed" }, log);
        });
    }
}

#[test]
fn a_task_ends_with_the_context_and_may_answer_a_request() -> Outcome {
    let mut broker = Simulation::builder().with::<Checker>().start()?;
    broker.subscribe("#", &[])?;
    broker.publish("job", "good")?;
    assert_eq!(broker.take_payloads(), ["good", "checked", "and filed"]);
    assert_refused(broker.publish("job", "bad"), "it is no good");
    Ok(())
}

/// Logs what clients do, and disconnects the one that an event on `kick` names.
#[derive(Plugin)]
#[plugin(service)]
struct Watch;

impl Service for Watch {
    fn connected(&mut self, client: &Identity, cx: &mut Context<'_>) {
        log(format!("{} came from {:?}", client.client(), client.address()), cx);
    }

    fn disconnected(&mut self, client: &Identity, cx: &mut Context<'_>) {
        let reason = cx.disconnect_reason().map_or("it chose to", Refusal::message);
        log(format!("{} left: {reason}", client.client()), cx);
    }

    fn subscribed(&mut self, client: &Identity, filter: &str, cx: &mut Context<'_>) {
        log(format!("{} +{filter}", client.client()), cx);
    }

    fn unsubscribed(&mut self, client: &Identity, filter: &str, cx: &mut Context<'_>) {
        log(format!("{} -{filter}", client.client()), cx);
    }

    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        let client = String::from_utf8_lossy(event.payload());
        if event.topic() == "kick" && !cx.disconnect(&client, Refusal::failed("it was kicked")) {
            log(format!("{client} is not here"), cx);
        }
    }
}

fn watching() -> Result<Simulation, Refusal> {
    let mut broker = Simulation::builder().with::<Watch>().start()?;
    broker.subscribe("log", &[])?;
    broker.take();
    Ok(broker)
}

#[test]
fn a_service_hears_of_clients_and_their_subscriptions() -> Outcome {
    let mut broker = watching()?;
    broker.connect("c", None)?;
    broker.subscribe("a/#", &[])?;
    broker.unsubscribe("a/#");
    broker.subscribe("b", &[("where", "x > 1")])?;
    broker.disconnect();
    assert_eq!(
        broker.as_client("simulation").take_payloads(),
        ["c came from Some(127.0.0.1)", "c +a/#", "c -a/#", "c +b", "c left: it chose to", "c -b"]
    );
    Ok(())
}

#[test]
fn a_plugin_disconnects_a_client_and_both_learn_why() -> Outcome {
    let mut broker = watching()?;
    broker.connect("c", None)?;
    broker.as_client("simulation").take();
    (0..2).try_for_each(|_| broker.publish("kick", "c"))?;
    assert_eq!(broker.take_payloads(), ["c left: it was kicked", "c is not here"]);
    assert_refused(broker.as_client("c").publish("t", ""), "it was kicked");
    broker.connect("c", None)?;
    assert_refused(broker.publish("kick", "c"), "it was kicked");
    Ok(())
}

#[test]
fn each_client_has_its_own_subscriptions_until_it_is_taken_over() -> Outcome {
    let mut broker = Simulation::builder().start()?;
    for name in ["a", "b"] {
        broker.connect(name, None)?;
        broker.subscribe(name, &[])?;
    }
    ["a", "b"].into_iter().try_for_each(|topic| broker.publish(topic, topic))?;
    assert_eq!(broker.as_client("a").take_payloads(), ["a"]);
    assert_eq!(broker.as_client("b").take_payloads(), ["b"]);
    broker.connect("a", None)?;
    broker.publish("a", "")?;
    assert!(broker.take().is_empty());
    assert_refused(broker.as_client("nobody").publish("t", ""), "`nobody` is not connected");
    Ok(())
}
