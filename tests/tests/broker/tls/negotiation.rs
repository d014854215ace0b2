//! What a client and a listener agree on: the version, the protocol and the certificate.

use std::fs;
use std::sync::Arc;

use brokersmith_tests::certificates::{Authority, params};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{installed, tunnel};
use rustls::ClientConfig;
use rustls::version::{TLS12, TLS13};

use super::greet;
use super::library::{Library, s_client, with_both_libraries};

with_both_libraries!(
    offers_of_alpn_are_ignored_unless_it_is_set,
    an_older_version_than_the_least_is_refused,
    the_certificate_is_chosen_by_the_server_name,
    a_client_that_distrusts_the_broker_is_logged_with_advice,
    http_is_served_too,
);

fn offers_of_alpn_are_ignored_unless_it_is_set(library: Library) {
    let authority = Authority::new();
    let agreed = |address, offers: &[&str]| {
        let mut config = ClientConfig::clone(&authority.client_config(None));
        config.alpn_protocols = offers.iter().map(|it| it.as_bytes().to_vec()).collect();
        let tls = greet(address, &Arc::new(config)).ok()?;
        Some(String::from_utf8(tls.alpn_protocol().unwrap_or_default().to_vec()).unwrap())
    };
    let (_broker, address) = library.serve(&authority, &[]);
    assert_eq!(agreed(address, &["mqtt", "h2"]).unwrap(), "");

    let (broker, address) = library.serve(&authority, &["--tls.alpn=mqtt", "--tls.alpn=other"]);
    assert_eq!(agreed(address, &["h2", "other", "mqtt"]).unwrap(), "mqtt");
    assert_eq!(agreed(address, &[]).unwrap(), "");
    assert_eq!(agreed(address, &["x-mqtt"]), None);
    broker.log().wait_for(&["WARN", "none of the protocols in `tls.alpn`"]);
    library.assert_refuses(&[format!("--tls.alpn={}", "a".repeat(256))], "1 to 255 bytes");
}

fn an_older_version_than_the_least_is_refused(library: Library) {
    let authority = Authority::new();
    let (broker, address) = library.serve(&authority, &["--tls.min-version=tls13"]);
    greet(address, &authority.client_config_for(&[&TLS13], None)).unwrap();
    greet(address, &authority.client_config_for(&[&TLS12], None)).unwrap_err();
    broker.log().wait_for(&["WARN", "no TLS version in common", "`tls.min-version`"]);
    if installed("openssl") {
        let (broker, address) = library.serve(&authority, &[]);
        s_client(address, &["-tls1_1", "-cipher", "DEFAULT:@SECLEVEL=0"]);
        broker.log().wait_for(&["WARN", "none before 1.2"]);
    }
}

fn the_certificate_is_chosen_by_the_server_name(library: Library) {
    if !installed("openssl") {
        return;
    }
    let authority = Authority::new();
    let more = |name, hosts| {
        let own = authority.sign(&params(Some(name), hosts));
        let joined = [own.cert, own.key].map(|it| fs::read_to_string(it).unwrap()).concat();
        format!("--tls.more-certs={}", authority.write(joined))
    };
    let (any, one) = (more("any", &["*.example.org"]), more("one.example.org", &[]));
    let ca = authority.client_ca_flag();
    let (broker, address) =
        library.serve(&authority, &[&any, &one, &ca, "--tls.require-client-cert"]);
    let alice = authority.client("alice");
    for version in ["-tls1_2", "-tls1_3"] {
        for (asked, shown) in
            [("ONE.example.org", "one.example.org"), ("b.example.org", "any"), ("c", "broker")]
        {
            let said = s_client(
                address,
                &[version, "-servername", asked, "-cert", &alice.cert, "-key", &alice.key],
            );
            let subject = said.lines().find(|line| line.starts_with("subject=")).expect(&said);
            assert!(subject.ends_with(shown) && !said.contains("alert"), "{asked}: {said}");
        }
    }
    // No name gets round the check of clients.
    s_client(address, &["-tls1_2", "-servername", "b.example.org"]);
    broker.log().wait_for(&["WARN", "it has no certificate"]);

    let [cert, key] = authority.server_flags();
    library.assert_refuses(&[cert, key, more("twin", &["localhost"])], "no client would get it");
}

fn a_client_that_distrusts_the_broker_is_logged_with_advice(library: Library) {
    let (broker, address) = library.serve(&Authority::new(), &[]);
    greet(address, &Authority::new().client_config(None)).unwrap_err();
    broker.log().wait_for(&["WARN", "does not trust the authority of `tls.cert`; give it"]);
}

fn http_is_served_too(library: Library) {
    let authority = Authority::new();
    let (broker, _) = library.serve(&authority, &["--http.listen=tls://127.0.0.1:0"]);
    let http = HttpClient::at(tunnel::tls(broker.listener_of("http", 0), &authority, None));
    let (mut stream, large) = (http.subscribe(&[("topic", "t")]), "x".repeat(200_000));
    http.publish("t", &large);
    assert!(stream.take().to_string().contains(&large));
}
