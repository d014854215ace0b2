//! Links that must not come about, and what a link may carry.

use std::net::TcpListener;
use std::process::Command;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Broker, Connect, Process, RawClient, code, products};

use super::{Realm, below};
use crate::relay::Relay;
use crate::support::{PASSWORD, event, heard, password_file, publish};

#[test]
fn a_link_that_would_close_a_loop_is_refused_and_the_others_stand() {
    let (realm, line) = (Realm::new(), Relay::new());
    let a = realm.node("a", &[&format!("parent={}", line.address)]);
    let b = realm.child("b", below(&a), &[]);
    let c = realm.child("c", below(&b), &[]);
    for closing in [&c, &b, &a] {
        line.lead_to(Some(below(closing).1));
        closing.log().wait_for(&["WARN", "would close a loop"]);
    }
    let mut reader = c.subscriber(V5, "reader", "t", 1);
    publish(&a, [event("t", 1), event("t", 2)]);
    assert_eq!(heard(&mut reader), ["t 1", "t 2"]);
}

#[test]
fn a_broker_with_another_secret_is_refused_and_learns_none() {
    let (realm, other, line) =
        (Realm::new(), Realm::with_secret("somebody else's secret"), Relay::new());
    let hub = realm.node("hub", &[]);
    line.lead_to(Some(below(&hub).1));
    let stranger = other.node("stranger", &[&format!("parent={}", line.address)]);
    for it in [&hub, &stranger] {
        it.log().wait_for(&["cannot link", "secrets differ"]);
    }
    assert!(
        line.carried().iter().all(|text| !text.contains("secret of") && !text.contains("else's"))
    );
}

#[test]
fn a_client_is_no_broker() {
    let realm = Realm::new();
    let hub = realm.node("hub", &[]);
    let connack = RawClient::open(below(&hub).1, V5).connect(&Connect::new(V5, "client"));
    assert_eq!(connack.code, 0x8c);
    for bytes in
        [&b"GET / HTTP/1.1\r\n\r\n{:80}"[..], b"\x10\xff\xff\xff\x7f", b"\x10\x00", b"\xf0\x00"]
    {
        let mut client = RawClient::open(below(&hub).1, V311);
        client.send_bytes(&bytes.repeat(8));
        client.bytes_to_end();
    }
    assert_eq!(hub.open(V5).connect(&Connect::new(V5, "$link/site")).code, code::NOT_AUTHORIZED);
}

#[test]
fn silent_callers_give_up_their_file_descriptors_for_a_client() {
    let (realm, mut limited) = (Realm::new(), Command::new("sh"));
    limited.args(["-c", r#"ulimit -n 48 && exec "$@""#, "sh"]).arg(products::binary("gateway"));
    limited.args([Broker::ANY_PORT, "--federation.listen=127.0.0.1:0", "--federation.timeout=5m"]);
    limited.arg(format!("--federation.secret-file={}", realm.path("secret")));
    let hub = Broker::spawn(limited.arg(format!("--disk.path={}", realm.path("hub"))));
    let _crowd = [(); 64].map(|()| RawClient::open(below(&hub).1, V5));
    hub.log().wait_for(&["cannot accept"]);
    hub.connect(V5, "client").ping();
    hub.log().wait_for(&["had not proved themselves"]);
}

#[test]
fn a_link_has_tls_and_the_rights_of_its_user() {
    let (realm, authority) = (Realm::new(), Authority::new());
    let [cert, key] = authority.server_flags();
    let users = format!("--auth.password-file={}", realm.write("users", &password_file(&["ann"])));
    let rights = "user ann\ntopic #\nuser $federation\ntopic read down/#\ntopic write up/#\n";
    let rights = format!("--acl.file={}", realm.write("acl", rights));
    let (clients, strict) = (authority.client_ca_flag(), "--tls.require-client-cert");
    let hub = realm
        .node("hub", &["listen=tls://127.0.0.1:0", &cert, &key, &users, &rights, &clients, strict]);
    let parent = format!("parent=tls://{}", below(&hub).1);
    realm.node("distrusting", &[&parent]).log().wait_for(&["cannot link"]);
    let own = authority.client("site");
    let [cert, key] = [format!("cert={}", own.cert), format!("key={}", own.key)];
    let site = realm.node("site", &[&parent, &clients.replace("--tls.client-", ""), &cert, &key]);
    for it in [&hub, &site] {
        it.log().wait_for(&["linked to"]);
    }

    let mut ann = hub.connect_with(&Connect::new(V5, "ann").login("ann", PASSWORD));
    let mut reader = site.subscriber(V5, "reader", "+/x", 1);
    [event("private/x", 1), event("down/x", 2)].into_iter().for_each(|it| ann.publish(it));
    assert_eq!(heard(&mut reader), ["down/x 2"]);
    ann.subscribe("#", 1);
    publish(&site, [event("down/y", 3), event("up/y", 4)]);
    assert_eq!(heard(&mut ann), ["up/y 4"]);
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let (short, taken) = (Realm::with_secret("short"), TcpListener::bind("127.0.0.1:0").unwrap());
    let list = format!("--peers.list={}", taken.local_addr().unwrap());
    for (flag, hint) in [
        (&*list, "links need `peers.secret-file`"),
        ("--peers.list=somewhere", "`HOST:PORT`"),
        ("--peers.name=a.b", "letters, digits"),
        ("--peers.listen=tls://127.0.0.1:0", "the feature `tls`"),
        (&format!("--peers.secret-file={}", short.path("secret")), "at least 16 bytes"),
    ] {
        let outcome = Process::run(products::command("peer-bus").args(["--check", flag]));
        assert!(outcome.status == Some(1) && outcome.stderr.contains(hint), "{outcome:?}");
    }
}
