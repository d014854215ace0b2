//! Products that nobody has written by hand: those of `brokersmith model sample`.
//! Tests start in the order of their names, and the longest is here, so that others run beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::products::{self, BUILD_PATIENCE};
use brokersmith_tests::{Broker, Message, Outcome, Process, nats};
use serde_json::json;
use tempfile::TempDir;

use crate::support::ask;

const EVENT: &str = r#"{"n":42}"#;
const PULL: &str = "pull(mailbox: 'm')";
const POLICIES: [&str; 5] =
    ["push", "batch(size: 1)", "conflate(every: 1ms)", "priority(by: n)", PULL];

struct Sample {
    name: String,
    features: Vec<String>,
    file: PathBuf,
}

#[track_caller]
fn succeed(command: &mut Command) -> Outcome {
    let outcome = Process::spawn(command).wait_at_most(BUILD_PATIENCE).expect("it finishes");
    assert_eq!(outcome.status, Some(0), "{command:?}\n{}", outcome.stderr);
    outcome
}

/// One product for each set of features that `model sample FLAGS` gives.
fn samples(folder: &Path, flags: &[&str]) -> Vec<Sample> {
    let listed =
        succeed(products::compiler().args(["model", "sample", "--out"]).arg(folder).args(flags));
    let mut all: Vec<Sample> = Vec::new();
    for (name, features) in listed.stdout.lines().map(|line| line.split_once(": ").unwrap()) {
        let features = features.split(' ').map(str::to_owned).collect();
        if all.iter().all(|it| it.features != features) {
            all.push(Sample {
                name: name.to_owned(),
                features,
                file: folder.join(format!("{name}.toml")),
            });
        }
    }
    assert!(all.len() > 10, "{listed:?}");
    all
}

impl Sample {
    fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|it| it == feature)
    }

    /// Gives the folder of its crate.
    fn generate(&self) -> PathBuf {
        let folder = self.file.with_extension("");
        succeed(products::compiler().arg("generate").arg(&self.file).arg("--out").arg(&folder));
        folder
    }

    /// Each of its policies.
    fn policies(&self) -> impl Iterator<Item = &'static str> {
        POLICIES.into_iter().filter(|call| self.has(call.split('(').next().unwrap()))
    }
}

fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    let mut cargo = products::cargo();
    cargo
        .current_dir(folder)
        .args(arguments)
        .env("CARGO_TARGET_DIR", products::scratch().join("samples"));
    cargo.envs([
        ("CARGO_INCREMENTAL", "0"),
        ("CARGO_PROFILE_DEV_DEBUG", "0"),
        ("CARGO_TERM_COLOR", "never"),
    ]);
    cargo
}

fn type_check(flags: &[&str]) {
    let folder = TempDir::new().unwrap();
    let complaints = Vec::from_iter(samples(folder.path(), flags).iter().filter_map(|sample| {
        let mut check = cargo(&sample.generate(), &["check", "--quiet", "--locked"]);
        let outcome = Process::spawn(&mut check).wait_at_most(BUILD_PATIENCE).expect("it finishes");
        let is_clean = outcome.status == Some(0) && outcome.stderr.is_empty();
        (!is_clean).then(|| format!("{}:\n{}", sample.features.join(" "), outcome.stderr))
    }));
    assert!(complaints.is_empty(), "{}", complaints.join("\n\n"));
}

/// It is one test, since two would take turns at the target folder and hold two threads.
#[test]
fn every_pair_of_features_and_each_alone_type_check_without_a_warning() {
    type_check(&[]);
    type_check(&["--each"]);
}

#[test]
#[ignore = "it builds a score of products; run it with --ignored"]
fn every_sampled_product_passes_an_event() {
    let folder = TempDir::new().unwrap();
    for sample in samples(folder.path(), &[]) {
        println!("{}: {}", sample.name, sample.features.join(" "));
        let server = sample.has("nats").then(|| nats::Server::start(&[]).expect("nats-server"));
        let home = sample.generate();
        fs::write(home.join("secret"), "sixteen bytes or more\n").unwrap();
        let url = server.as_ref().map(|it| format!("--nats.url={}", it.url())).unwrap_or_default();
        let flags = [
            ("mqtt", Broker::ANY_PORT),
            ("http", "--http.listen=127.0.0.1:0"),
            ("websocket", "--websocket.listen=127.0.0.1:0"),
            ("peers", "--peers.secret-file=secret"),
            ("peers", "--peers.mdns=false"),
            ("nats", &url),
        ];
        let flags = Vec::from_iter(flags.into_iter().filter(|it| sample.has(it.0)).map(|it| it.1));
        if sample.has("mqtt") || sample.has("http") {
            over_sockets(&sample, &home, &flags);
        }
        if sample.has("embedded") {
            in_process(&sample, &home, &flags);
        }
    }
}

fn over_sockets(sample: &Sample, home: &Path, flags: &[&str]) {
    succeed(&mut cargo(home, &["build", "--locked"]));
    let binary = products::scratch().join("samples/debug").join(&sample.name);
    let process = Process::spawn(Command::new(binary).current_dir(home).args(flags));
    let address = |transport: &str| {
        let line = process.stderr.wait_for(&[&format!("{transport}: listening on ")]);
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    if sample.has("nats") {
        process.stderr.wait_for(&["nats: connected"]);
    }
    let http = sample.has("http").then(|| HttpClient::at(address("http")));
    let mut broker =
        Broker { address: address(if sample.has("mqtt") { "mqtt" } else { "http" }), process };

    for (number, policy) in sample.policies().enumerate() {
        if let Some(http) = &http {
            let topic = format!("h{number}");
            let mut stream =
                http.subscribe(&[("topic", &topic), ("notify", &policy.replace("'m'", "'h'"))]);
            http.publish(&topic, EVENT);
            assert!(stream.take().to_string().contains(EVENT), "{policy}");
        }
        if sample.has("mqtt") {
            let topic = format!("m{number}");
            let mut client =
                broker.subscriber(V5, &topic, &format!("$sub/notify={policy}/{topic}"), 0);
            client.publish(Message::new(topic, EVENT));
            let heard = match policy {
                PULL => ask(&mut client, "mailbox.poll", &json!({ "mailbox": "m", "wait": "5s" }))
                    .to_string(),
                _ => client.take().text(),
            };
            assert!(heard.contains(EVENT), "{policy}: {heard}");
        }
    }
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
}

fn in_process(sample: &Sample, home: &Path, flags: &[&str]) {
    let policy = sample.policies().next().unwrap();
    let notify = if policy == "push" { String::new() } else { format!(".notify({policy:?})") };
    let source = include_str!("../../fixtures/sample_application.rs.txt")
        .replace("PRODUCT", &sample.name.replace('-', "_"))
        .replace("NOTIFY", &notify)
        .replace("IS_PULL", &(policy == PULL).to_string());
    fs::create_dir_all(home.join("examples")).unwrap();
    fs::write(home.join("examples/application.rs"), source).unwrap();
    let manifest = fs::read_to_string(home.join("Cargo.toml")).unwrap();
    let more =
        "[dev-dependencies]\nserde_json = '1'\ntokio = { version = '1', features = ['macros'] }\n";
    fs::write(home.join("Cargo.toml"), manifest + more).unwrap();
    let ran = succeed(cargo(home, &["run", "--example", "application", "--"]).args(flags));
    assert!(ran.stdout.contains(EVENT), "{ran:?}");
}
