//! Plug-ins beside what a simulation lacks: shared groups, event types, and logins that wait.

use std::rc::Rc;
use std::time::Duration;

use brokersmith_runtime::extension::Plugin;
use brokersmith_runtime::wiring::*;

use crate::access::Rights;
use crate::product::make;
use crate::sinks::Archive;

/// Takes anybody as `ada`, who may read the topic that is her password. It never decides on `stuck`.
#[derive(Plugin)]
#[plugin(authenticator)]
struct Readers;

impl Authenticator for Readers {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        _: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        match str::from_utf8(request.password().unwrap()).unwrap() {
            "stuck" => Later::new(std::future::pending()),
            topic => Later::now(Ok(Decision::Accept(Account::new("ada").claim("read", topic)))),
        }
    }
}

#[derive(
    brokersmith_runtime::Event, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
struct Position {
    speed: u32,
}

/// The topic of each delivery, and the reason of each close.
#[derive(Default)]
struct Transcript(Vec<(ConnectionId, String)>);

impl Transport for Transcript {
    fn owns(&self, _: ConnectionId) -> bool {
        true
    }

    fn send(&mut self, on: ConnectionId, delivery: &Delivery<'_>, _: Time) -> Sent {
        self.0.push((on, delivery.event.topic().to_owned()));
        Sent::Yes
    }

    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, _: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        answer.map(drop)
    }

    fn has_room(&self, _: ConnectionId) -> bool {
        true
    }

    fn close(&mut self, on: ConnectionId, reason: &Refusal, _: Time) {
        self.0.push((on, reason.message().to_owned()));
    }
}

struct Features {
    transcript: Transcript,
    readers: Plugged<Readers>,
    topic: topic::Topic,
    content: content::Content,
    typed: typed::Typed,
    push: push::Push,
    shared: shared::Shared,
}

product!(impl Features {
    provides: [
        (Kind::Capability, Capability::SharedSubscriptions.name()),
        (Kind::Language, "sql"),
        (Kind::Operator, "sequence"),
    ],
    transport: transcript as Transcript,
    groups: shared as shared::Shared,
    policies: [push],
    cores: [topic, content],
    services: [content],
    validators: [typed],
    authenticators: [readers],
    selector: content,
});

fn env() -> Env {
    let mut env = Env::new(&Features::REGISTRY);
    env.add_format("json", json::Json::default());
    env.add_language("sql", sql::Sql::default());
    let sequence: sequence::Sequence = make(&(), &mut env);
    env.add_operator("sequence", sequence);
    let rights: Plugged<Rights> = make(&(), &mut env);
    env.add_authorizer("rights", rights);
    env
}

fn kernel(mut env: Env) -> Kernel<Features> {
    let mut features = Features {
        transcript: Transcript::default(),
        readers: make(&(), &mut env),
        topic: make(&(), &mut env),
        content: make(&content::Settings::default(), &mut env),
        typed: make(&(), &mut env),
        push: make(&(), &mut env),
        shared: make(&(), &mut env),
    };
    features.typed.define(&[typed::EventType::of::<Position>()][..]).unwrap();
    Kernel::new(features, env, Default::default(), Time::from_millis(1))
}

fn log_in(kernel: &mut Kernel<Features>, client: &str, password: &str) -> ConnectionId {
    let mut request = ConnectRequest::new(Rc::new(Identity::new(client, Some("ada"))));
    request.credentials = Credentials::Password(password.as_bytes().into());
    let on = kernel.open();
    kernel.connect(on, request);
    on
}

fn take(kernel: &mut Kernel<Features>) -> Vec<(ConnectionId, String)> {
    std::mem::take(&mut kernel.feature::<Transcript>().0)
}

#[test]
fn a_login_that_is_undecided_after_30_seconds_is_refused() {
    let mut kernel = kernel(env());
    let end = kernel.now() + Duration::from_secs(30);
    let stuck = log_in(&mut kernel, "slow", "stuck");
    log_in(&mut kernel, "quick", "a");
    kernel.advance(kernel.now() + Duration::from_millis(29_999));
    assert_eq!((take(&mut kernel), kernel.deadline()), (vec![], Some(end)));
    kernel.advance(end);
    assert_eq!(take(&mut kernel), [(stuck, "its login could not be checked in time".to_owned())]);
}

#[test]
fn logins_of_one_user_with_other_claims_do_not_share_an_operator() {
    let mut kernel = kernel(env());
    let keys = [("where", "sequence(step = 1, step = 2, within: 10s)")];
    let members = ["a", "b"].map(|topic| (log_in(&mut kernel, topic, topic), topic));
    for (on, _) in members {
        kernel.subscribe(on, &keys, [(Tag::default(), "$share/g/+", SubscribeOptions::default())]);
    }
    for (on, topic) in members {
        for payload in [r#"{"step":1}"#, r#"{"step":2}"#] {
            kernel.with_context(|cx| cx.publish(SharedEvent::new(topic, payload).unwrap()));
        }
        assert_eq!(take(&mut kernel), [(on, topic.to_owned())]);
    }
}

#[test]
fn a_check_judges_the_where_of_a_sink_as_a_start_would() {
    let check = |condition| {
        let mut env = env();
        let texts = [("topics", "Position"), ("where", condition), ("batch-size", "1")];
        let _: Plugged<Archive> = make(&settings_of::<Archive>(&texts), &mut env);
        let subscriptions = env.take_own_subscriptions();
        kernel(env).try_out(&subscriptions).map_err(|error| error.0)
    };
    assert_eq!((check(""), check("speed > 90")), (Ok(()), Ok(())));
    for (condition, hint) in [("sped > 90", "`sped`"), ("nonesuch(speed)", "nonesuch")] {
        let why = check(condition).unwrap_err();
        assert!(why.starts_with("sink `archive` cannot subscribe") && why.contains(hint), "{why}");
    }
}
