//! Authenticators, authorizers and limiters.

use std::time::Duration;

use brokersmith_runtime::extension::testing::Simulation;
use brokersmith_runtime::extension::*;

use crate::{Outcome, assert_refused, give_way};

/// Knows `ada`, whose login lasts a minute, and refuses `eve` whatever she says.
#[derive(Plugin)]
#[plugin(authenticator)]
struct Staff;

impl Authenticator for Staff {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        _: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        let ada = Account::new("ada").claim("read", "a").claim("read", "b");
        Later::now(match (request.user(), request.password()) {
            (Some("ada"), Some(b"right")) => {
                Ok(Decision::Accept(ada.expires_in(Duration::from_secs(60))))
            }
            (Some("eve"), _) => Err(Refusal::not_authorized("she has left")),
            _ => Ok(Decision::Next),
        })
    }
}

/// Asks a service, which takes whoever has a `ticket` as `guest`.
#[derive(Plugin)]
#[plugin(authenticator)]
struct Tickets;

impl Authenticator for Tickets {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        _: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        let password = request.password().unwrap_or_default().to_vec();
        Later::new(async move {
            give_way().await;
            match &password[..] {
                b"ticket" => Ok(Decision::Accept(Account::new("guest"))),
                b"down" => Err(Refusal::failed("the service is down")),
                b"stuck" => std::future::pending().await,
                _ => Ok(Decision::Next),
            }
        })
    }
}

/// Says who the caller is.
#[derive(Plugin)]
#[plugin(command)]
struct Whoami;

impl Command for Whoami {
    type Reply = String;

    fn run(self, caller: &Identity, _: &mut Context<'_>) -> Result<String, Refusal> {
        let (user, claims) =
            (caller.user().unwrap_or("-"), String::from_iter(caller.claim("read")));
        Ok(format!("{user} [{claims}] at {}", caller.address().unwrap()))
    }
}

#[test]
fn an_accepted_client_has_its_claims_until_its_login_expires() -> Outcome {
    let mut broker = Simulation::builder().with::<Staff>().with::<Whoami>().start()?;
    broker.connect("c", Some(("ada", "right")))?;
    assert_eq!(broker.command("whoami", "")?, r#"{"value":"ada [ab] at 127.0.0.1"}"#);
    broker.advance(Duration::from_millis(59_999));
    assert!(broker.is_connected());
    broker.advance(Duration::from_millis(1));
    assert_refused(broker.publish("t", ""), "its login has expired");
    Ok(())
}

#[test]
fn a_login_that_has_ended_does_not_expire_the_next_on_its_connection() -> Outcome {
    let mut broker = Simulation::builder().with::<Staff>().with::<Tickets>().start()?;
    broker.connect("c", Some(("ada", "right")))?;
    broker.disconnect();
    broker.connect("d", Some(("bob", "ticket")))?;
    broker.advance(Duration::from_secs(3600));
    assert!(broker.is_connected());
    Ok(())
}

#[test]
fn authenticators_are_asked_in_order_until_one_accepts_or_refuses() -> Outcome {
    let builder = || Simulation::builder().with::<Whoami>();
    let mut broker = builder().with::<Staff>().with::<Tickets>().start()?;
    assert_refused(broker.connect("c", Some(("eve", "ticket"))), "she has left");
    broker.connect("c", Some(("ada", "ticket")))?;
    assert_eq!(broker.command("whoami", "")?, r#"{"value":"guest [] at 127.0.0.1"}"#);

    let mut broker = builder().with::<Tickets>().with::<Staff>().start()?;
    broker.connect("c", Some(("eve", "ticket")))?;
    broker.connect("d", Some(("ada", "right")))?;
    assert_refused(broker.connect("e", Some(("ada", "down"))), "the service is down");
    Ok(())
}

#[test]
fn a_client_that_nobody_accepts_is_refused() -> Outcome {
    let mut broker = Simulation::builder().with::<Staff>().with::<Tickets>().start()?;
    assert_refused(broker.connect("c", Some(("ada", "wrong"))), "the password is wrong");
    assert_refused(broker.connect("c", None), "no anonymous clients");
    assert!(!broker.as_client("c").is_connected());
    Ok(())
}

#[test]
fn a_login_that_waits_holds_up_nobody_and_takes_over_no_session() -> Outcome {
    let mut broker = Simulation::builder().with::<Tickets>().start()?;
    broker.connect("c", Some(("bob", "ticket")))?;
    assert_refused(broker.connect("c", Some(("bob", "stuck"))), "has yet to come");
    assert!(broker.as_client("c").is_connected());
    broker.connect("d", Some(("bob", "ticket")))
}

#[test]
fn a_user_cannot_take_the_client_id_of_another() -> Outcome {
    let mut broker = Simulation::builder().with::<Staff>().with::<Tickets>().start()?;
    broker.connect("c", Some(("ada", "right")))?;
    assert_refused(broker.connect("c", Some(("bob", "ticket"))), "another user's");
    assert!(broker.as_client("c").is_connected());
    Ok(())
}

/// Lets users read the topics that they claim, but for events that are `classified`, and do no more.
#[derive(Plugin)]
#[plugin(authorizer)]
pub struct Rights;

impl Authorizer for Rights {
    fn may_publish(&self, client: &Identity, _: &str) -> bool {
        client.user().is_none()
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        client.user().is_none() || client.claim("read").any(|it| it == topic)
    }

    fn may_read_event(&self, client: &Identity, event: &Event<'_>) -> bool {
        client.user().is_none() || event.property("classified").is_none()
    }

    fn may_subscribe(&self, _: &Identity, filter: &str) -> bool {
        filter != "closed"
    }

    fn may_run(&self, client: &Identity, _: &str) -> bool {
        client.user().is_none()
    }
}

fn with_ada() -> Result<Simulation, Refusal> {
    let mut broker = Simulation::builder().with::<Staff>().with::<Rights>().start()?;
    broker.connect("ada", Some(("ada", "right")))?;
    Ok(broker)
}

#[test]
fn an_authorizer_refuses_publishes_subscriptions_and_commands() -> Outcome {
    let mut broker = with_ada()?;
    assert_refused(broker.publish("a", ""), r#"`rights` does not let user "ada" write"#);
    assert_refused(broker.subscribe("closed", &[]), "subscribe to that");
    assert!(broker.command("describe", "")?.contains("run that command"));
    assert!(broker.as_client("simulation").command("describe", "")?.contains("features"));
    Ok(())
}

#[test]
fn an_authorizer_judges_live_and_retained_events() -> Outcome {
    let mut broker = with_ada()?;
    let publish_all = |broker: &mut Simulation| {
        let classified = SharedEvent::new("b", "b")?.view().with_property("classified", "")?;
        let events = [SharedEvent::new("a", "a")?, classified, SharedEvent::new("c", "c")?];
        let publisher = broker.as_client("simulation");
        events.iter().try_for_each(|it| publisher.publish_event(&it.view().with_retain(true)))
    };
    publish_all(&mut broker)?;
    broker.as_client("ada").subscribe("#", &[])?;
    assert_eq!(broker.take_payloads(), ["a"]);
    publish_all(&mut broker)?;
    assert_eq!(broker.as_client("ada").take_payloads(), ["a"]);
    Ok(())
}

#[test]
fn sequence_does_not_get_round_an_authorizer() -> Outcome {
    let mut broker = with_ada()?;
    let keys = [("where", "sequence(step = 1, step = 2, within: 10s)")];
    broker.subscribe("#", &keys)?;
    broker.as_client("simulation").subscribe("#", &keys)?;
    let classified = SharedEvent::new("a", r#"{"step":1,"is":"secret"}"#)?;
    for first in
        [classified.view().with_topic("c")?, classified.view().with_property("classified", "")?]
    {
        broker.as_client("simulation").publish_event(&first)?;
        broker.publish("a", r#"{"step":2}"#)?;
        assert!(broker.take_payloads().concat().contains("secret"));
        assert!(broker.as_client("ada").take().is_empty());
    }
    broker.as_client("simulation").publish("a", r#"{"step":1}"#)?;
    broker.publish("b", r#"{"step":2}"#)?;
    let results = broker.as_client("ada").take_payloads();
    assert!(results.len() == 1 && !results[0].contains("secret"), "{results:?}");
    Ok(())
}

/// Gives each login two requests, lets `boss` administer, and marks events with the count so far.
#[derive(Plugin)]
#[plugin(authenticator, authorizer, limiter, input_filter, service)]
struct Prepaid {
    credit: usize,
    published: usize,
}

impl Authenticator for Prepaid {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        _: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        self.credit += 2;
        Later::now(Ok(Decision::Accept(Account::new(request.client()))))
    }
}

impl Authorizer for Prepaid {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read(&self, _: &Identity, _: &str) -> bool {
        self.published < 2
    }

    fn grants(&self, client: &Identity, _: &str) -> bool {
        client.user() == Some("boss")
    }
}

impl Limiter for Prepaid {
    fn limit_request(&mut self, _: SessionId, _: u64, _: &mut Context<'_>) -> Outcome {
        self.credit = self.credit.checked_sub(1).ok_or_else(|| Refusal::limit("no credit"))?;
        Ok(())
    }
}

impl InputFilter for Prepaid {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        Ok(Verdict::Replace(event.with_payload(self.published.to_string())))
    }
}

impl Service for Prepaid {
    fn published(&mut self, _: &Event<'_>, _: &mut Context<'_>) {
        self.published += 1;
    }
}

#[test]
fn a_struct_of_several_kinds_is_one_value() -> Outcome {
    let mut broker = Simulation::builder().with::<Prepaid>().start()?;
    broker.connect("reader", None)?;
    broker.subscribe("t", &[])?;
    broker.connect("writer", None)?;
    (0..3).try_for_each(|_| broker.publish("t", ""))?;
    assert_refused(broker.publish("t", ""), "no credit");
    assert_eq!(broker.as_client("reader").take_payloads(), ["0", "1"]);
    Ok(())
}

/// Administers the broker.
#[derive(Plugin)]
#[plugin(command)]
struct Wipe;

impl Command for Wipe {
    type Reply = ();

    fn run(self, _: &Identity, _: &mut Context<'_>) -> Outcome {
        Ok(())
    }

    fn administers() -> bool {
        true
    }
}

#[test]
fn a_command_that_administers_needs_a_grant() -> Outcome {
    let mut broker = Simulation::builder().with::<Wipe>().start()?;
    assert!(broker.command("wipe", "")?.contains("needs a right of its own"));
    let mut broker = Simulation::builder().with::<Wipe>().with::<Prepaid>().start()?;
    broker.connect("clerk", None)?;
    assert!(broker.command("wipe", "")?.contains("needs a right of its own"));
    broker.connect("boss", None)?;
    assert_eq!(broker.command("wipe", "")?, "{}");
    Ok(())
}

/// Hides the events with one payload.
#[derive(Plugin)]
#[plugin(authorizer, reload = Self::reload)]
struct Embargo {
    /// The payload.
    #[plugin(setting = "")]
    on: String,
}

impl Embargo {
    fn reload(&mut self, _: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Authorizer for Embargo {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read_event(&self, _: &Identity, event: &Event<'_>) -> bool {
        event.payload() != self.on.as_bytes()
    }
}

/// Holds events for a second.
#[derive(Plugin)]
#[plugin(policy)]
struct Linger {
    held: Vec<SharedEvent>,
    due: Option<Time>,
}

impl Policy for Linger {
    fn offer(&mut self, event: &Event<'_>, out: &mut Results) {
        self.held.push(event.share());
        self.due = Some(out.now() + Duration::from_secs(1));
    }

    fn deadline(&self) -> Option<Time> {
        self.due
    }

    fn tick(&mut self, out: &mut Results) {
        self.due = None;
        self.held.drain(..).for_each(|event| out.emit(event));
    }
}

#[test]
fn an_event_that_has_waited_is_judged_again_by_its_content() -> Outcome {
    let mut broker = Simulation::builder().with::<Embargo>().with::<Linger>().start()?;
    broker.subscribe("news", &[("notify", "linger")])?;
    broker.publish("news", "merger")?;
    broker.publish("news", "weather")?;
    broker.reload(&[("embargo.on", "merger")])?;
    broker.advance(Duration::from_secs(1));
    assert_eq!(broker.take_payloads(), ["weather"]);
    Ok(())
}

/// Allows everything, and replaces each event with whether the broker says so.
#[derive(Plugin)]
#[plugin(authorizer, input_filter)]
struct Curious;

impl Authorizer for Curious {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read(&self, _: &Identity, _: &str) -> bool {
        true
    }
}

impl InputFilter for Curious {
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal> {
        let may_publish = cx.authorize_publish(event.publisher(), event.topic()).is_ok();
        Ok(Verdict::Replace(event.with_payload(format!("{} {may_publish}", cx.has_rights()))))
    }
}

#[test]
fn an_authorizer_that_asks_about_rights_while_it_is_in_use_is_told_no() -> Outcome {
    let mut broker = Simulation::builder().with::<Curious>().start()?;
    broker.subscribe("t", &[])?;
    broker.publish("t", "")?;
    assert_eq!(broker.take_payloads(), ["true false"]);
    Ok(())
}
