//! A plug-in's `start`, `reload` and `stop`.

use brokersmith_runtime::extension::testing::Simulation;
use brokersmith_runtime::extension::*;

use crate::{Outcome, assert_refused, log};

/// Answers each event on `ping` with its word.
#[derive(Plugin)]
#[plugin(service, start = Self::start, reload = Self::reload, stop = Self::stop)]
struct Greeter {
    /// What it says.
    #[plugin(setting = "hello")]
    word: String,
    shouted: String,
}

impl Greeter {
    fn start(&mut self) -> Result<(), &'static str> {
        if self.word.contains(' ') {
            return Err("it says one word");
        }
        self.shouted = self.word.to_uppercase();
        Ok(())
    }

    fn reload(&mut self, _: &mut Context<'_>) -> Result<(), &'static str> {
        self.start()
    }

    fn stop(&mut self, cx: &mut Context<'_>) {
        log("goodbye", cx);
    }
}

impl Service for Greeter {
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if event.topic() == "ping" {
            log(format!("{} {}", self.word, self.shouted), cx);
        }
    }
}

fn greeter() -> Result<Simulation, Refusal> {
    let mut broker = Simulation::builder().with::<Greeter>().start()?;
    broker.subscribe("log", &[])?;
    Ok(broker)
}

#[test]
fn a_plugin_that_cannot_start_keeps_the_broker_from_starting() {
    let started = Simulation::builder().with::<Greeter>().set("greeter.word", "a b").start();
    assert_refused(started, "the plug-in `greeter` cannot start: it says one word");
}

/// Takes the greeter's word as it starts.
#[derive(Plugin)]
#[plugin(input_filter, start = Self::start)]
struct Echo {
    #[plugin(service)]
    greeter: Uses<Greeter>,
    heard: String,
}

impl Echo {
    fn start(&mut self) -> Outcome {
        self.heard = self.greeter.with(|it| it.shouted.clone());
        Ok(())
    }
}

impl InputFilter for Echo {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        Ok(Verdict::Replace(event.with_payload(&self.heard)))
    }
}

#[test]
fn services_start_before_those_that_use_them() -> Outcome {
    let mut broker = Simulation::builder().with::<Echo>().with::<Greeter>().start()?;
    broker.subscribe("t", &[])?;
    broker.publish("t", "")?;
    assert_eq!(broker.take_payloads(), ["HELLO"]);
    Ok(())
}

#[test]
fn reload_sees_the_new_settings() -> Outcome {
    let mut broker = greeter()?;
    broker.publish("ping", "")?;
    broker.reload(&[("greeter.word", "hi")])?;
    broker.publish("ping", "")?;
    assert_eq!(broker.take_payloads(), ["hello HELLO", "hi HI"]);
    Ok(())
}

#[test]
fn a_reload_that_fails_leaves_the_old_settings_in_force() -> Outcome {
    let mut broker = greeter()?;
    assert_refused(broker.reload(&[("greeter.word", "a b")]), "cannot reload: it says one word");
    assert_refused(broker.reload(&[("greeter.wrod", "hi")]), "no plug-in has the setting");
    broker.publish("ping", "")?;
    assert_eq!(broker.take_payloads(), ["hello HELLO"]);
    broker.reload(&[])
}

#[test]
fn stop_comes_while_clients_are_still_connected() -> Outcome {
    let mut broker = greeter()?;
    broker.stop();
    assert_eq!(broker.take_payloads(), ["goodbye"]);
    assert_refused(broker.publish("t", ""), "the broker is stopping");
    Ok(())
}
