//! Who may do what is the same over every transport.

use brokersmith_tests::Version::{self, V5, V311};
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::http::{EventStream, HttpClient};
use brokersmith_tests::{Broker, Connect, Message, RawClient, tunnel};
use serde_json::{Value, json};

use super::{END, PASSWORD, Site, publish_on, topics_heard, user};
use crate::support::ask;

const TOPICS: [&str; 6] =
    ["plant/a", "plant/safe/code", "plant/public/a", "plant/inbox", "home/alice/a", "home/bob/a"];

/// Each client's rights to [`TOPICS`], and whether it may run `describe` and `auth.end-session`.
const TABLE: [(Option<&str>, [&str; 6], [bool; 2]); 4] = [
    (Some("root"), ["rw", "rw", "rw", "rw", "rw", "rw"], [true, true]),
    (Some("alice"), ["rw", "", "rw", "rw", "rw", ""], [true, false]),
    (Some("bob"), ["", "", "r", "w", "", "rw"], [false, false]),
    (None, ["", "", "r", "", "", ""], [true, false]),
];

#[derive(Clone, Copy, Debug)]
enum Door {
    Mqtt(Version),
    WebSocket,
    TlsWithPassword,
    TlsWithCertificate,
    HttpBasic,
    HttpBearer,
    HttpsWithCertificate,
}

enum Client {
    Mqtt(RawClient),
    Http(HttpClient, Option<EventStream>),
}

impl Client {
    fn enter(door: Door, name: Option<&str>, broker: &Broker, authority: &Authority) -> Self {
        let mqtt = |address, version, login: Option<&str>| {
            let hello = Connect::new(version, &format!("{door:?} {name:?}"));
            let mut client = RawClient::open(address, version);
            let connack =
                client.connect(&login.iter().fold(hello, |it, name| it.login(name, PASSWORD)));
            assert_eq!(connack.code, 0, "{door:?} {name:?}");
            Self::Mqtt(client)
        };
        let open = HttpClient::of(broker);
        let basic = name.map_or(open.clone(), |name| open.basic(name, PASSWORD));
        match door {
            Door::Mqtt(version) => mqtt(broker.address, version, name),
            Door::WebSocket => {
                mqtt(tunnel::websocket(broker.listener_of("websocket", 0)), V5, name)
            }
            Door::TlsWithPassword => {
                mqtt(tunnel::tls(broker.listener(1), authority, None), V5, name)
            }
            // A certificate overrules a login, even a right one.
            Door::TlsWithCertificate => {
                mqtt(tunnel::tls(broker.listener(1), authority, name), V5, name.map(|_| "root"))
            }
            Door::HttpBearer if name.is_some() => {
                let token = &basic.command("auth.token", &json!({})).json()["token"];
                Self::Http(open.bearer(token.as_str().unwrap()), None)
            }
            Door::HttpBasic | Door::HttpBearer => Self::Http(basic, None),
            Door::HttpsWithCertificate => {
                let address = tunnel::tls(broker.listener_of("http", 1), authority, name);
                Self::Http(HttpClient::at(address), None)
            }
        }
    }

    fn publish(&mut self, topic: &str) {
        match self {
            Self::Mqtt(client) => _ = client.try_publish(Message::new(topic, "1").qos(1)),
            Self::Http(client, _) => {
                let response = client.post(&format!("/v1/events/{topic}"), "1");
                assert!(matches!(response.status, 200..300 | 403), "{response:?}");
            }
        }
    }

    fn subscribe_to_all(&mut self) {
        match self {
            Self::Mqtt(client) => client.subscribe("#", 1),
            Self::Http(client, stream) => *stream = Some(client.subscribe(&[("topic", "#")])),
        }
    }

    fn heard(&mut self) -> Vec<String> {
        match self {
            Self::Mqtt(client) => topics_heard(client),
            Self::Http(_, stream) => {
                let next = || stream.as_mut().unwrap().take()["topic"].as_str().unwrap().to_owned();
                std::iter::repeat_with(next).take_while(|topic| topic != END).collect()
            }
        }
    }

    fn may_run(&mut self, command: &str, request: &Value) -> bool {
        let reply = match self {
            Self::Mqtt(client) => ask(client, command, request),
            Self::Http(client, _) => client.command(command, request).json(),
        };
        reply["error"]["code"] != "not-authorized"
    }
}

fn holds_at(door: Door) {
    let (site, authority) = (Site::new(), Authority::new());
    let ([cert, key], clients) = (authority.server_flags(), authority.client_ca_flag());
    let listeners =
        ["--mqtt.listen=tls://127.0.0.1:0", "--http.listen=127.0.0.1:0,tls://127.0.0.1:0"];
    let broker = site.start(
        "gateway",
        &[&listeners[..], &[&cert, &key, &clients, "--allow-anonymous"]].concat(),
    );
    for (name, rights, commands) in TABLE {
        let (mut root, mut client) =
            (user(&broker, "root"), Client::enter(door, name, &broker, &authority));
        let with = |right| {
            Vec::from_iter(
                TOPICS.into_iter().zip(rights).filter(|it| it.1.contains(right)).map(|it| it.0),
            )
        };

        let asked = [("describe", json!({})), ("auth.end-session", json!({"client": "none"}))];
        let answers = asked.map(|(command, request)| client.may_run(command, &request));
        assert_eq!(answers, commands, "the commands of {name:?}");

        root.subscribe("#", 1);
        TOPICS.into_iter().chain([END]).for_each(|topic| client.publish(topic));
        assert_eq!(topics_heard(&mut root), with('w'), "what {name:?} writes");

        client.subscribe_to_all();
        publish_on(&mut root, &TOPICS);
        assert_eq!(client.heard(), with('r'), "what {name:?} reads");
    }
}

macro_rules! doors {
    ($($name:ident: $door:expr,)*) => {$(
        #[test]
        fn $name() {
            holds_at($door);
        }
    )*};
}

doors! {
    mqtt311: Door::Mqtt(V311),
    mqtt5: Door::Mqtt(V5),
    websocket: Door::WebSocket,
    tls_with_a_password: Door::TlsWithPassword,
    tls_with_a_certificate: Door::TlsWithCertificate,
    http_basic: Door::HttpBasic,
    http_bearer: Door::HttpBearer,
    https_with_a_certificate: Door::HttpsWithCertificate,
}
