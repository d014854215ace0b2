//! The feature `admin`.

use std::fs;

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, Message, RawClient};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{PASSWORD, event, password_file};

const ACL: &str = "user root\ntopic #\n\nuser sensor\ntopic write plant/#\n\nuser panel\ntopic read plant/open/#\n";

/// A broker with three users, of which `root` administers it.
pub struct Site {
    pub broker: Broker,
    pub root: HttpClient,
    _folder: TempDir,
}

impl Site {
    pub fn start(flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        fs::write(path("passwd"), password_file(&["root", "sensor", "panel"])).unwrap();
        fs::write(path("acl"), ACL).unwrap();
        let files = [("disk.path", "data"), ("auth.password-file", "passwd"), ("acl.file", "acl")]
            .map(|(setting, name)| format!("--{setting}={}", path(name)));
        let broker = Broker::start(
            "full",
            &[&files.each_ref().map(String::as_str)[..], &["--admin.users=root"], flags].concat(),
        );
        Self { root: HttpClient::of(&broker).basic("root", PASSWORD), broker, _folder: folder }
    }

    /// A persistent session, whose client id is its user's name.
    pub fn connect(&self, user: &str) -> RawClient {
        self.broker.connect_with(&Connect::new(V5, user).login(user, PASSWORD).lasting())
    }

    #[track_caller]
    pub fn ask(&self, command: &str, request: Value) -> Value {
        let response = self.root.command(command, &request);
        assert_eq!(response.status, 200, "{}", response.body);
        response.json()
    }

    fn explain(&self, topic: &str, data: Value) -> Value {
        self.ask(
            "delivery.explain",
            json!({ "publisher": "sensor", "topic": topic, "data": data, "subscriber": "panel" }),
        )
    }

    /// The stage at which an event of the sensor's fails to get to the panel.
    #[track_caller]
    fn obstacle(&self, topic: &str, data: Value) -> Value {
        let answer = self.explain(topic, data);
        assert_eq!(answer["delivered"], false, "{answer}");
        answer["steps"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["verdict"] == "fail")
            .unwrap()
            .clone()
    }

    /// One member of each item, over all the pages of a list.
    fn all(&self, command: &str, mut request: Value, [list, member]: [&str; 2]) -> Vec<String> {
        let mut all = Vec::new();
        loop {
            let page = self.ask(command, request.clone());
            let items = page[list].as_array().unwrap().iter();
            all.extend(items.map(|it| it.get(member).unwrap_or(it).as_str().unwrap().to_owned()));
            request["cursor"] = page["cursor"].clone();
            if request["cursor"].is_null() {
                return all;
            }
        }
    }
}

#[test]
fn an_explanation_names_the_stage_that_stops_an_event_and_publishes_nothing() {
    let site = Site::start(&[]);
    assert_eq!(site.obstacle("office/a", json!(1))["stage"], "write-right");
    assert_eq!(site.obstacle("plant/open/a", json!(1))["stage"], "session");
    let mut panel = site.connect("panel");
    panel.subscribe("$sub/where=temp > 90 AND unit = 'C'/plant/+/boiler", 1);
    assert_eq!(site.obstacle("plant/secret/boiler", json!(1))["stage"], "read-right");
    let near = site.obstacle("plant/open/Boiler", json!(1));
    assert!(
        near["stage"] == "topic" && near["reason"].to_string().contains("but for case"),
        "{near}"
    );
    assert_eq!(
        site.obstacle("plant/open/boiler", json!({ "temp": 95, "unit": "F" }))["parts"],
        json!([
            { "condition": "temp > 90", "holds": true, "values": { "temp": 95 } },
            { "condition": "unit = 'C'", "holds": false, "values": { "unit": "F" } },
        ])
    );

    let hot = json!({ "temp": 95, "unit": "C" });
    assert_eq!(site.explain("plant/open/boiler", hot.clone())["delivered"], true);
    site.connect("sensor").publish(event("plant/open/boiler", json!({ "temp": 99, "unit": "C" })));
    assert!(panel.take().text().contains("99"));

    site.ask("scope.create", json!({ "name": "lab", "members": ["sensor"] }));
    let scopes = site.obstacle("plant/open/boiler", hot);
    assert!(
        scopes["stage"] == "scopes" && scopes["reason"].to_string().contains("in lab"),
        "{scopes}"
    );
}

#[test]
fn a_client_is_described_and_keeps_its_session_when_it_is_disconnected() {
    let site = Site::start(&[]);
    let (mut panel, mut sensor) = (site.connect("panel"), site.connect("sensor"));
    panel.subscribe("plant/#", 1);
    site.ask("client.disconnect", json!({ "client": "panel" }));
    site.broker.log().wait_for(&[r#"user "root" disconnects the client "panel""#]);
    sensor.publish(event("plant/open/a", "12345"));

    let described =
        |client| site.ask("console.clients", json!({ "client": client }))["clients"][0].take();
    let (away, there) = (described("panel"), described("sensor"));
    assert_eq!((&away["connected"], &away["queued"]), (&json!(false), &json!(1)), "{away}");
    assert_eq!(
        [&there["address"], &there["protocol"], &there["received"]],
        [&json!("127.0.0.1"), &json!("MQTT 5"), &json!([1, 5])]
    );
    assert_eq!(site.connect("panel").take().text(), "12345");
    site.root
        .command("client.disconnect", &json!({ "client": "nobody" }))
        .expect_error(400, "no client");
}

#[test]
fn lists_are_searched_and_paged() {
    let site = Site::start(&[]);
    let mut sensor = site.connect("sensor");
    (0..25).for_each(|n| sensor.publish(event(&format!("plant/{n:02}"), n).retained()));
    let retained = |request| site.all("retained.list", request, ["retained", "topic"]);
    assert_eq!(
        retained(json!({ "max": 4 })),
        Vec::from_iter((0..25).map(|n| format!("plant/{n:02}")))
    );
    assert_eq!(
        site.ask("retained.delete", json!({ "topic": "plant/13" })),
        json!({ "deleted": 1 })
    );
    assert_eq!(retained(json!({ "containing": "3", "max": 1 })), ["plant/03", "plant/23"]);

    let _panel = site.connect("panel");
    assert_eq!(site.all("console.clients", json!({ "max": 1 }), ["clients", "client"]).len(), 2);
    let users = || site.all("user.list", json!({ "max": 2 }), ["users", ""]);
    assert_eq!(users(), ["panel", "root", "sensor"]);
    site.ask("user.delete", json!({ "user": "panel" }));
    assert_eq!(users(), ["root", "sensor"]);
    assert_eq!(
        HttpClient::of(&site.broker)
            .basic("panel", PASSWORD)
            .command("describe", &json!({}))
            .status,
        401
    );
}

#[test]
fn refusals_and_bad_logins_are_listed_with_their_client_and_cause() {
    let site = Site::start(&[]);
    let mut sensor = site.connect("sensor");
    sensor.publish(Message::new("office/door", "open"));
    sensor.publish(event("plant/a", 1));
    HttpClient::of(&site.broker).basic("panel", "guess").command("describe", &json!({}));

    let listed = site.ask("refusals.list", json!({}))["refusals"].take();
    let (login, refusal) = (&listed[0], &listed[1]);
    assert_eq!([&login["kind"], &login["user"]], ["login", "panel"], "{listed}");
    assert_eq!([&refusal["client"], &refusal["topic"]], ["sensor", "office/door"], "{listed}");
    assert!(!listed.to_string().contains("guess"));
}

#[test]
fn nobody_administers_unless_named() {
    let (site, folder) = (Site::start(&[]), TempDir::new().unwrap());
    let open = Broker::start(
        "full",
        &[&format!("--disk.path={}", folder.path().display()), "--admin.users=root"],
    );
    // Without users, a name is only a claim.
    for stranger in [
        HttpClient::of(&site.broker).basic("panel", PASSWORD),
        HttpClient::of(&open).basic("root", "any"),
    ] {
        for command in [
            "client.disconnect",
            "retained.list",
            "retained.delete",
            "user.list",
            "user.delete",
            "refusals.list",
            "delivery.explain",
        ] {
            stranger.command(command, &json!({})).expect_error(403, "admin.users");
        }
    }
}

#[test]
fn an_explanation_knows_the_clients_packet_size_and_says_what_it_guesses() {
    let site = Site::start(&[]);
    let connect = Connect::new(V5, "panel")
        .login("panel", PASSWORD)
        .with(|it| it.max_packet_size = Some(100));
    let mut panel = site.broker.connect_with(&connect);
    panel.subscribe("plant/open/#", 1);
    let answer = site.explain("plant/open/a", json!("short"));
    assert_eq!(answer["delivered"], true, "{answer}");
    assert!(answer["steps"][0]["reason"].to_string().contains("give `user`"), "{answer}");
    assert_eq!(site.obstacle("plant/open/a", json!("long".repeat(30)))["stage"], "queue");
}

#[test]
fn an_administrator_cannot_delete_their_own_user() {
    let site = Site::start(&[]);
    site.root.command("user.delete", &json!({ "user": "root" })).expect_error(400, "your own user");
}
