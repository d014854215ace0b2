//! A product with a small plug-in at every extension point. Each does nothing until a test uses
//! the name or topic that it looks for.

use std::collections::VecDeque;
use std::time::Duration;

use brokersmith_runtime::wiring::*;

use crate::product::make;
use crate::sim::Settings;

/// How long the plug-ins here take over whatever they do later.
pub const DELAY: Duration = Duration::from_secs(2);

pub struct Lab {
    mqtt: mqtt::Mqtt,
    first_rewriter: Rewriter,
    second_rewriter: Rewriter,
    channel: channel::Channel,
    topic: topic::Topic,
    remote: RemoteCore,
    counting: Counting,
    censor: Censor,
    pull: pull::Pull,
    push: push::Push,
    delayed: Delayed,
    shared: shared::Shared,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
    doorman: Doorman,
    slow: SlowCommand,
}

product!(impl Lab {
    provides: [
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::PersistentSessions.name()),
        (Kind::Capability, Capability::RetainedMessages.name()),
        (Kind::Capability, Capability::SharedSubscriptions.name()),
    ],
    transport: mqtt as mqtt::Mqtt,
    qos_handler: qos as qos::Qos,
    groups: shared as shared::Shared,
    policies: [pull, push, delayed],
    cores: [channel, topic, remote],
    selector: counting,
    mailboxes: pull,
    input_filters: [first_rewriter, second_rewriter],
    output_filters: [censor],
    validators: [retained],
    replays: [retained],
    services: [mqtt, remote, pull, delayed, qos, sessions, retained, doorman, slow],
    commands: [pull, slow],
});

impl Lab {
    pub fn new(settings: &Settings, env: &mut Env) -> Self {
        env.add_authorizer("censor", Censor);
        Self {
            mqtt: make(&settings.mqtt, env),
            first_rewriter: Rewriter(b'1'),
            second_rewriter: Rewriter(b'2'),
            channel: make(&(), env),
            topic: make(&(), env),
            remote: RemoteCore::default(),
            counting: Counting::default(),
            censor: Censor,
            pull: make(&settings.pull, env),
            push: make(&(), env),
            delayed: Delayed::default(),
            shared: make(&(), env),
            qos: make(&settings.qos, env),
            sessions: make(&settings.sessions, env),
            retained: make(&(), env),
            doorman: Doorman::default(),
            slow: SlowCommand::default(),
        }
    }
}

/// Things that become due [`DELAY`] after they were added.
pub struct Agenda<T>(VecDeque<(Time, T)>);

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Agenda<T> {
    fn add(&mut self, item: T, cx: &Context<'_>) {
        self.0.push_back((cx.now() + DELAY, item));
    }

    fn pop_due(&mut self, now: Time) -> Option<T> {
        self.deadline().filter(|due| *due <= now)?;
        self.0.pop_front().map(|(_, item)| item)
    }

    fn deadline(&self) -> Option<Time> {
        self.0.front().map(|(due, _)| *due)
    }
}

/// Implements [`Service`] for a plug-in whose first field is an [`Agenda`].
macro_rules! when_due {
    ($plugin:ty, |$item:pat_param, $cx:ident| $action:expr $(, $more:item)*) => {
        impl Service for $plugin {
            fn lifecycle(&mut self, _: &Lifecycle<'_>, $cx: &mut Context<'_>) {
                while let Some($item) = self.0.pop_due($cx.now()) {
                    $action;
                }
            }

            fn deadline(&self) -> Option<Time> {
                self.0.deadline()
            }

            $($more)*
        }
    };
}

fn with_payload(event: &Event<'_>, payload: &[u8]) -> SharedEvent {
    Event::new(event.topic(), event.properties(), payload, event.publisher(), *event.envelope())
        .share()
}

fn verdict_on(name: &str) -> Result<(), Refusal> {
    if name.ends_with("bad") {
        Err(Refusal::new(Cause::NotAuthorized, "it is bad"))
    } else {
        Ok(())
    }
}

/// On `in/…`: appends its byte to the payload, drops `in/drop`, and refuses `in/bad`.
pub struct Rewriter(pub u8);

impl InputFilter for Rewriter {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        Ok(match event.topic().strip_prefix("in/") {
            None => Verdict::Pass,
            Some("drop") => Verdict::Drop,
            Some(rest) => {
                verdict_on(rest)?;
                Verdict::Replace(with_payload(event, &[event.payload(), &[self.0]].concat()))
            }
        })
    }
}

/// Hides `…/secret` from clients named `guest…`, and blanks `…/private` for them.
pub struct Censor;

impl Authorizer for Censor {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        !(topic.ends_with("/secret") && client.client().starts_with("guest"))
    }
}

impl OutputFilter for Censor {
    fn outbound(&mut self, event: &Event<'_>, receiver: &Identity, _: &mut Context<'_>) -> Verdict {
        if event.topic().ends_with("/private") && receiver.client().starts_with("guest") {
            return Verdict::Replace(with_payload(event, b"***"));
        }
        Verdict::Pass
    }
}

/// The cheapest core for `remote/…`. It confirms subscriptions late, and marks nothing that it
/// routes, so tests tell by the delay that it was chosen.
#[derive(Default)]
pub struct RemoteCore(Agenda<(Ticket, Result<(), Refusal>)>, topic::Topic);

when_due!(RemoteCore, |(ticket, verdict), cx| cx.complete(ticket, verdict));

impl Core for RemoteCore {
    fn cost(&self, interest: &Interest<'_>) -> Option<Cost> {
        interest.topic.starts_with("remote/").then_some(Cost(0))
    }

    fn insert(
        &mut self,
        on: &Interest<'_>,
        route: Route,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.add((cx.defer(), verdict_on(on.topic)), cx);
        self.1.insert(on, route, cx)
    }

    fn update(&mut self, interest: &Interest<'_>, route: Route) {
        self.1.update(interest, route);
    }

    fn remove(&mut self, interest: &Interest<'_>, route: Route, cx: &mut Context<'_>) {
        self.1.remove(interest, route, cx);
    }

    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, cx: &mut Context<'_>) {
        self.1.route(event, found, cx);
    }
}

/// Judges clients named `slow…` late, as password hashing would.
#[derive(Default)]
pub struct Doorman(Agenda<(Ticket, Result<(), Refusal>)>);

when_due!(
    Doorman,
    |(ticket, verdict), cx| cx.complete(ticket, verdict),
    fn admit(&mut self, client: &Identity, cx: &mut Context<'_>) -> Result<(), Refusal> {
        if client.client().starts_with("slow") {
            self.0.add((cx.defer(), verdict_on(client.client())), cx);
        }
        Ok(())
    }
);

/// The command `slow`, which answers late.
#[derive(Default)]
pub struct SlowCommand(Agenda<Ticket>);

when_due!(SlowCommand, |ticket, cx| cx.reply(ticket, Ok(r#"{"late":true}"#.to_owned())));

impl Commands for SlowCommand {
    fn call(
        &mut self,
        name: &str,
        _: &json_text::Object<'_>,
        _: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == "slow").then(|| {
            self.0.add(cx.defer(), cx);
            Ok("{}".to_owned())
        })
    }
}

/// `notify=delayed`.
#[derive(Default)]
pub struct Delayed(Agenda<(SubscriptionId, SharedEvent)>);

when_due!(Delayed, |(subscription, event), cx| cx.release(subscription, event));

impl Policies for Delayed {
    fn check(&self, name: &str, _: &str) -> Option<Result<Pace, Refusal>> {
        (name == "delayed").then_some(Ok(Pace::Managed))
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context<'_>) {
        self.0.add((subscription, event.share()), cx);
    }
}

/// Any `where` is an operator that counts events, and reports [`DELAY`] after the first.
#[derive(Default)]
pub struct Counting {
    count: usize,
    first: Option<(Time, SharedEvent)>,
}

impl Selector for Counting {
    fn compile(&mut self, _: &Keys, _: SessionId, _: &Context<'_>) -> Result<Selection, Refusal> {
        Ok(Selection { operator: Some(Box::new(Self::default())), ..Selection::default() })
    }

    fn passes(
        &mut self,
        _: &filter::Filter,
        _: &Event<'_>,
        _: &Context<'_>,
    ) -> Result<bool, &'static str> {
        Ok(true)
    }
}

impl Operator for Counting {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        self.count += 1;
        self.first.get_or_insert_with(|| (out.now() + DELAY, event.share()));
    }

    fn deadline(&self) -> Option<Time> {
        self.first.as_ref().map(|(due, _)| *due)
    }

    fn tick(&mut self, out: &mut Results) {
        let Self { count, first } = std::mem::take(self);
        if let Some((_, first)) = first {
            out.emit(with_payload(&first.view(), count.to_string().as_bytes()));
        }
    }
}
