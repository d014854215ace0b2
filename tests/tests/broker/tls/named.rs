//! Named listeners, each with TLS settings of its own.

use std::fs;
use std::net::SocketAddr;

use brokersmith_tests::Version::V5;
use brokersmith_tests::certificates::{Authority, params};
use brokersmith_tests::{Broker, Connect, RawClient, code, installed, tunnel};
use rustls::version::TLS12;

use super::greet;
use super::library::{Library, publishes, with_both_libraries};
use crate::support::{PASSWORD, password_file};

with_both_libraries!(
    each_has_its_own_settings_and_else_the_global_certificate,
    a_certificate_that_only_opens_the_door_needs_no_name,
    mistakes_name_the_listener,
);

/// A listener with TLS, unless `keys` give another address. Each is `KEY=VALUE`, or a switch.
fn listener(name: &str, keys: &[&str]) -> Vec<String> {
    let keys = ["address=tls://127.0.0.1:0"].iter().chain(keys);
    keys.map(|it| format!("--listener.{name}.{it}")).collect()
}

fn address(broker: &Broker, name: &str) -> SocketAddr {
    let line = broker.log().wait_for(&[&format!("listening on {name:?}")]);
    line.rsplit('/').next().unwrap().parse().unwrap()
}

fn each_has_its_own_settings_and_else_the_global_certificate(library: Library) {
    let (global, own) = (Authority::new(), Authority::new());
    let ([alice, bob], list) = (own.numbered_clients(), own.write(own.revocation_list(&[], 2999)));
    let files = [
        ("cert", &own.server.cert),
        ("key", &own.server.key),
        ("client-ca", &own.ca),
        ("crl", &list),
    ];
    let files = files.map(|(key, path)| format!("{key}={path}"));
    let strict = [&files.each_ref().map(String::as_str)[..], &["require-client-cert"]].concat();
    let broker = library.start(
        &[
            global.server_flags().into(),
            vec![global.client_ca_flag(), "--tls.require-client-cert".to_owned()],
            listener("open", &["allow-anonymous", "min-version=tls13"]),
            listener("strict", &strict),
        ]
        .concat(),
    );
    let (open, strict) = (address(&broker, "open"), address(&broker, "strict"));
    greet(open, &global.client_config(None)).unwrap();
    greet(open, &global.client_config_for(&[&TLS12], None)).unwrap_err();
    broker.log().wait_for(&["WARN", "`listener.open.min-version`"]);

    greet(strict, &own.client_config(Some(&alice))).unwrap();
    greet(strict, &own.client_config(Some(&global.client("carol")))).unwrap_err();
    broker.log().wait_for(&["WARN", "an authority in `listener.strict.client-ca`"]);
    fs::write(&list, own.revocation_list(&[1], 2999)).unwrap();
    broker.reload();
    greet(strict, &own.client_config(Some(&alice))).unwrap_err();
    broker.log().wait_for(&["WARN", "revoked in `listener.strict.crl`"]);
    greet(strict, &own.client_config(Some(&bob))).unwrap();
}

fn a_certificate_that_only_opens_the_door_needs_no_name(library: Library) {
    let authority = Authority::new();
    let ca = format!("client-ca={}", authority.ca);
    let users = format!("password-file={}", authority.write(password_file(&["ann"])));
    let door = listener("door", &[&ca, &users, "require-client-cert", "cert-is-user=false"]);
    let broker = library.start(&[authority.server_flags().into(), door].concat());
    for certificate in [authority.sign(&params(None, &[])), authority.client("ann")] {
        let port =
            tunnel::tls_with(address(&broker, "door"), authority.client_config(Some(&certificate)));
        let answer = |connect: Connect| RawClient::open(port, V5).connect(&connect).code;
        assert_eq!(answer(Connect::new(V5, "c").login("ann", PASSWORD)), code::SUCCESS);
        assert_ne!(answer(Connect::new(V5, "c")), code::SUCCESS);
    }
}

fn mistakes_name_the_listener(library: Library) {
    let authority = Authority::new();
    let [cert, key] = authority.server_flags().map(|it| it.replace("--tls.", ""));
    let ca = format!("client-ca={}", authority.ca);
    let plain = "address=127.0.0.1:0";
    for (keys, why) in [
        (&[][..], "listener \"a\": a `tls://` address needs `cert`"),
        (&[&*key], "`listener.a.cert` must be"),
        (&[&cert, &key, "crl=x"], "`listener.a.client-ca` must be"),
        (&[&cert, "key=gone"], "cannot read gone, the `listener.a.key`"),
        (&[plain, &cert, &key], "does not begin with `tls://`"),
        (&[plain, &ca], "does not begin with `tls://`"),
        (&[plain, "alpn=mqtt"], "does not begin with `tls://`"),
    ] {
        library.assert_refuses(&listener("a", keys), why);
    }
}

#[test]
fn pre_shared_keys_are_not_joined_by_the_global_certificate() {
    if !installed("mosquitto_pub") {
        return;
    }
    let authority = Authority::new();
    let keys = format!("psk-file={}", authority.write("pump:c0ffee"));
    let door = listener("door", &[&keys, "cert-is-user=false", "allow-anonymous"]);
    let broker = Library::Openssl.start(&[authority.server_flags().into(), door].concat());
    let door = address(&broker, "door");
    assert!(publishes(door, &["--psk-identity", "pump", "--psk", "c0ffee", "-i", "device"]));
    assert!(!broker.log().wait_for(&["\"device\"", "connected with"]).contains("of user"));
    greet(door, &authority.client_config(None)).unwrap_err();
}
