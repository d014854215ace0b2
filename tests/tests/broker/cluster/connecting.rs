//! Credentials, TLS, and servers that will not do.

use std::net::TcpListener;

use brokersmith_tests::Version::V5;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Broker, Process, products};

use crate::support::{event, heard, publish};

#[track_caller]
fn assert_fails(product: &str, flags: &[&str], hint: &str) {
    let outcome = Process::run(products::command(product).arg(Broker::ANY_PORT).args(flags));
    assert!(outcome.status == Some(1) && outcome.stderr.contains(hint), "{outcome:?}");
    assert!(!outcome.stderr.contains("hunter2"));
}

#[test]
fn a_password_and_certificates_are_read_from_files() {
    let authority = Authority::new();
    let path_in = |flag: &str| flag.split_once('=').unwrap().1.to_owned();
    let ([cert, key], ca) =
        (authority.server_flags().map(|it| path_in(&it)), path_in(&authority.client_ca_flag()));
    let secured = ["--tlsverify", "--tlscert", &cert, "--tlskey", &key, "--tlscacert", &ca];
    let Some(nats) =
        Server::start(&[&secured[..], &["--user", "ann", "--pass", "hunter2"]].concat())
    else {
        return;
    };
    let own = authority.client("broker");
    let flags = [
        format!("--nats.url=tls://{}", nats.address),
        format!("--nats.cert={}", own.cert),
        format!("--nats.key={}", own.key),
        "--nats.user=ann".to_owned(),
        format!("--nats.password-file={}", authority.write("hunter2\n")),
        format!("--nats.ca={ca}"),
    ];
    let flags = flags.each_ref().map(String::as_str);
    let [a, b] = [(); 2].map(|()| Broker::start("engine", &flags));
    let mut reader = b.subscriber(V5, "reader", "t", 1);
    publish(&a, [event("t", "secured")]);
    assert_eq!(heard(&mut reader), ["t secured"]);

    assert_fails("engine", &flags[..5], "certificate");
    let wrong = format!("--nats.password-file={}", authority.write("hunter3"));
    assert_fails("engine", &[&flags[..], &[&wrong]].concat(), "uthorization");
}

#[test]
fn a_key_pair_signs_the_broker_in() {
    const SEED: &str = "SUACSSL3UAHUDXKFSNVUZRF5UHPMWZ6BFDTJ7M6USDXIEDNPPQYYYCU3VY";
    const PUBLIC: &str = "UDXU4RCSJNZOIQHZNWXHXORDPRTGNJAHAHFRGZNEEJCPQTT2M7NLCNF4";
    let files = Authority::new();
    let config = files.write(format!("authorization {{ users = [{{ nkey = {PUBLIC} }}] }}"));
    let Some(nats) = Server::start(&["-c", &config]) else { return };
    nats.front("engine", &[&format!("--nats.credentials={}", files.write(SEED))])
        .connect(V5, "client");
    assert_fails("engine", &[&format!("--nats.url={}", nats.url())], "uthorization");
}

#[test]
fn what_stands_in_the_way_is_named() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("--nats.url={closed}");
    assert_fails("engine", &[&url], "cannot connect to NATS");
    assert_fails(
        "engine",
        &[&format!("--nats.url=nats://ann:hunter2@{closed}")],
        "nats.password-file",
    );
    assert_fails("engine", &[&url, "--nats.user=ann"], "needs `nats.password-file`");
    assert_fails("engine", &[&url, "--nats.ca=/nowhere"], "`nats.ca`");
    let Some(nats) = Server::start(&["-js=false"]) else { return };
    assert_fails("cluster", &[&format!("--nats.url={}", nats.url())], "without JetStream");
}
