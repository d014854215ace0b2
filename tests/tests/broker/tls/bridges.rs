//! Bridges that dial a stock Mosquitto, and our own listeners.

use std::fs;
use std::net::SocketAddr;

use brokersmith_tests::Broker;
use brokersmith_tests::Version::V5;
use brokersmith_tests::certificates::{Authority, Credentials, params};

use super::library::Library::{self, Openssl, Rustls};
use super::library::{Running, with_both_libraries};
use super::recipes::Recipes;
use crate::support::{event, publish};

with_both_libraries!(
    mosquitto_is_verified_and_given_a_certificate,
    an_unfit_certificate_is_put_into_words,
    the_name_may_be_passed_over_but_not_the_authority,
    alpn_and_the_least_version_are_offered,
    mistakes_are_found_by_check,
);

/// Each of `keys` is `KEY=VALUE`.
fn flags(address: &str, keys: &[&str]) -> Vec<String> {
    let usual =
        [&*format!("address={address}"), "client-id=site", "out=t", "in=down", "max-pause=1s"];
    usual.iter().chain(keys).map(|it| format!("--bridge.hub.{it}")).collect()
}

fn dial(library: Library, host: &str, far: SocketAddr, keys: &[&str]) -> Running {
    library.start(&flags(&format!("tls://{host}:{}", far.port()), keys))
}

#[track_caller]
fn assert_links(site: &Broker) {
    site.log().wait_for(&["bridge \"hub\": connected"]);
}

#[track_caller]
fn assert_fails(site: &Broker, why: &str) {
    site.log().wait_for(&["bridge \"hub\"", why]);
}

fn mosquitto(own: &Credentials, more: &str) -> Option<Broker> {
    Broker::mosquitto(&format!("certfile {}\nkeyfile {}\n{more}", own.cert, own.key))
}

fn mosquitto_is_verified_and_given_a_certificate(library: Library) {
    let authority = Authority::new();
    let strict =
        format!("cafile {}\nrequire_certificate true\nuse_identity_as_username true", authority.ca);
    let Some(hub) = mosquitto(&authority.server, &strict) else { return };
    let (own, folder) = (authority.client("site7"), tempfile::TempDir::new().unwrap());
    fs::copy(&authority.ca, folder.path().join("ca.crt")).unwrap();
    let ca = format!("ca={}", folder.path().display());
    let keys = [&*ca, &format!("cert={}", own.cert), &format!("key={}", own.key)];
    for host in ["localhost", "127.0.0.1"] {
        assert_links(&dial(library, host, hub.address, &keys));
    }
    hub.log().wait_for(&["site7"]);

    // Mosquitto closes with the CONNECT unread, so its alert may be lost.
    let site = dial(library, "localhost", hub.address, &[&ca]);
    assert_fails(&site, "`cert`");
}

fn an_unfit_certificate_is_put_into_words(library: Library) {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let mut expired = params(None, &["localhost"]);
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let mut for_clients = params(None, &["localhost"]);
    for_clients.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ClientAuth);
    let elsewhere = authority.sign(&params(Some("other"), &["example.org", "127.0.0.2"]));
    let ca = format!("ca={}", authority.ca);
    for (own, host, why) in [
        (&stranger.server, "localhost", "not signed by an authority in `ca`"),
        (&authority.sign(&expired), "localhost", "has expired"),
        (&authority.sign(&for_clients), "localhost", "is not for a TLS server"),
        (&elsewhere, "localhost", "is not for the host that was dialled"),
        (&elsewhere, "127.0.0.1", "is not for the host that was dialled"),
    ] {
        let Some(hub) = mosquitto(own, "") else { return };
        assert_fails(&dial(library, host, hub.address, &[&ca]), why);
    }
    let Some(plain) = Broker::mosquitto("") else { return };
    assert_fails(
        &dial(library, "localhost", plain.address, &[&ca]),
        "see whether that port has TLS",
    );
}

fn the_name_may_be_passed_over_but_not_the_authority(library: Library) {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let Some(hub) = mosquitto(&authority.sign(&params(Some("other"), &[])), "") else { return };
    let site =
        |ca| dial(library, "localhost", hub.address, &[&format!("ca={ca}"), "verify-name=false"]);
    assert_links(&site(&authority.ca));
    assert_fails(&site(&stranger.ca), "not signed by an authority");
}

fn alpn_and_the_least_version_are_offered(library: Library) {
    let authority = Authority::new();
    let (ca, large) = (format!("ca={}", authority.ca), "x".repeat(900_000));
    let (hub, address) = library.serve(&authority, &["--tls.alpn=mqtt"]);
    assert_fails(&dial(library, "localhost", address, &[&ca, "alpn=h2"]), "protocols in `alpn`");
    let site = dial(library, "localhost", address, &[&ca, "alpn=mqtt", "min-version=tls13"]);
    assert_links(&site);
    let mut far = hub.subscriber(V5, "far", "t", 1);
    publish(&site, [event("t", &large)]);
    assert!(far.take().text() == large);

    // With pre-shared keys, a listener has only TLS 1.2.
    let (_old, address) = Openssl.serve(&authority, &["--tls.psk-file", &authority.write("a:00")]);
    assert_fails(
        &dial(library, "localhost", address, &[&ca, "min-version=tls13"]),
        "`min-version`",
    );
}

fn mistakes_are_found_by_check(library: Library) {
    let secure = |keys| flags("tls://localhost:1", keys);
    library.assert_refuses(&secure(&["verify-name=false"]), "only with a `ca`");
    for key in ["alpn=mqtt", "min-version=tls13", "psk-identity=a", "psk-file=a", "ciphers=HIGH"] {
        library.assert_refuses(&flags("localhost:1", &[key]), "does not begin with `tls://`");
    }
    let why = |with| if library == Openssl { with } else { "needs the feature `openssl`" };
    library.assert_refuses(&secure(&["psk-identity=a"]), why("need each other"));
    library
        .assert_refuses(&secure(&["psk-identity=a", "psk-file=a", "ca=a"]), why("takes the place"));
    library.assert_refuses(&secure(&["ciphers=nonsense"]), why("selects no cipher"));
}

#[test]
fn only_openssl_verifies_the_certificates_that_guides_make() {
    let Some(site) = Recipes::new() else { return };
    let self_signed = site.self_signed("hub");
    let in_subject = site.signed("subject", "/CN=localhost", "extendedKeyUsage=serverAuth");
    for (own, ca, host, why) in [
        (&site.version_1("localhost"), &site.ca, "localhost", "version 1"),
        (&site.version_1("127.0.0.1"), &site.ca, "127.0.0.1", "version 1"),
        (&in_subject, &site.ca, "localhost", "subjectAltName"),
        (&self_signed, &self_signed.cert, "localhost", "its own authority"),
    ] {
        let (hub, ca) = (mosquitto(own, "").unwrap(), format!("ca={ca}"));
        assert_links(&dial(Openssl, host, hub.address, &[&ca]));
        let other = if host == "localhost" { "127.0.0.1" } else { "localhost" };
        assert_fails(&dial(Openssl, other, hub.address, &[&ca]), "is not for the host");
        let without = dial(Rustls, host, hub.address, &[&ca]);
        without.log().wait_for(&["handshake failed", "needs the feature `openssl`", why]);
    }
}

#[test]
fn a_pre_shared_key_proves_both_ends() {
    let files = Authority::new();
    let keys = format!(
        "psk_hint hub\npsk_file {}\nuse_identity_as_username true",
        files.write("site7:c0ffee\n")
    );
    let Some(hub) = Broker::mosquitto(&keys) else { return };
    let site = |far, identity, key, ciphers| {
        let (identity, file) =
            (format!("psk-identity={identity}"), format!("psk-file={}", files.write(key)));
        dial(Openssl, "localhost", far, &[&identity, &file, ciphers])
    };
    assert_links(&site(hub.address, "site7", "C0FFEE\n", "ciphers="));
    hub.log().wait_for(&["site7"]);
    assert_fails(&site(hub.address, "site7", "c0ffef", "ciphers="), "compare that with `psk-file`");
    assert_fails(
        &site(hub.address, "site8", "c0ffee", "ciphers="),
        "no pre-shared key for `psk-identity`",
    );

    let keyless = mosquitto(&files.server, "").unwrap();
    assert_fails(&site(keyless.address, "site7", "c0ffee", "ciphers=DEFAULT"), "not signed by");
}
