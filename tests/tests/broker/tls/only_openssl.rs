//! What only the feature `openssl` serves, and what a product without it says instead.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use brokersmith_runtime::wiring::certificates::{NeedsOpenssl, Role, needs_openssl};
use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::certificates::{Authority, Credentials};
use brokersmith_tests::{Connect, Message, Packet, Subscribe, installed};

use super::library::Library::{self, Openssl, Rustls};
use super::library::{publishes, s_client, with_both_libraries};
use super::recipes::Recipes;

with_both_libraries!(the_subject_is_spelled_as_openssl_prints_it);

fn flags<'a>(own: &'a Credentials, client_ca: &'a str) -> Vec<&'a str> {
    vec!["--tls.cert", &own.cert, "--tls.key", &own.key, "--tls.client-ca", client_ca]
}

fn options<'a>(ca: &'a str, own: &'a Credentials) -> [&'a str; 6] {
    ["--cafile", ca, "--cert", &own.cert, "--key", &own.key]
}

#[test]
fn the_certificates_of_mosquittos_manual() {
    let Some(site) = Recipes::new() else { return };
    let [server, alice, bob] = ["localhost", "alice", "bob"].map(|it| site.version_1(it));
    let (plain, list) = (flags(&server, &site.ca), site.old_revocation_list(&bob));
    let with_list = [&plain[..], &["--tls.crl", &list]].concat();
    let (broker, address) = Openssl.listen(&with_list);
    assert!(publishes(address, &options(&site.ca, &alice)));
    broker.log().wait_for(&["of user \"alice\""]);
    assert!(!publishes(address, &options(&site.ca, &bob)));
    broker.log().wait_for(&["WARN", "is revoked"]);

    Rustls.assert_refuses(&with_list, "needs the feature `openssl`, as one of version 1 does");
    assert!(Rustls.check(&plain).stderr.contains("need the feature `openssl`"));
    let (broker, address) = Rustls.listen(&plain);
    assert!(!publishes(address, &options(&site.ca, &alice)));
    broker
        .log()
        .wait_for(&["handshake", "needs the feature `openssl`, since it is X.509 version 1"]);
}

#[test]
fn a_client_that_is_its_own_authority() {
    let Some(site) = Recipes::new() else { return };
    let [server, alice, bob] = ["server", "alice", "bob"].map(|it| site.self_signed(it));
    let flags = flags(&server, &alice.cert);
    let (broker, address) = Openssl.listen(&flags);
    assert!(publishes(address, &options(&server.cert, &alice)));
    broker.log().wait_for(&["of user \"alice\""]);
    assert!(!publishes(address, &options(&server.cert, &bob)));

    assert!(Rustls.check(&flags).stderr.contains("needs the feature `openssl`"));
    let (broker, address) = Rustls.listen(&flags);
    assert!(!publishes(address, &options(&server.cert, &alice)));
    broker.log().wait_for(&["handshake", "needs the feature `openssl`", "its own authority"]);
}

#[test]
fn a_key_that_ring_lacks() {
    let Some(site) = Recipes::new() else { return };
    site.openssl("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-521 -nodes -subj /CN=localhost -keyout k -out c");
    let flags = ["--tls.cert", &site.path("c"), "--tls.key", &site.path("k")];
    let (_broker, address) = Openssl.listen(&flags);
    assert!(publishes(address, &["--cafile", flags[1]]));
    Rustls.assert_refuses(&flags, "needs the feature `openssl`");
    Openssl.assert_refuses(&["--tls.cert", &site.ca, "--tls.key", flags[3]], "does not match");
}

fn the_subject_is_spelled_as_openssl_prints_it(library: Library) {
    let Some(site) = Recipes::new() else { return };
    let subject =
        r#"/C=DE/ST=Baden-Württemberg/O=A,B;"C"/OU=#7+UID=u/CN=pump/emailAddress=a@b.example"#;
    let pump = site.signed("pump", subject, "extendedKeyUsage=clientAuth");
    let printed = site.openssl("x509 -in pump.crt -noout -subject -nameopt RFC2253");
    let server = site.self_signed("server");
    let (broker, address) =
        library.listen(&[flags(&server, &site.ca), vec!["--tls.subject-is-user"]].concat());
    assert!(publishes(address, &options(&server.cert, &pump)));
    broker
        .log()
        .wait_for(&[&format!("of user {:?}", printed.trim().trim_start_matches("subject="))]);
}

#[test]
fn pre_shared_keys() {
    let Some(site) = Recipes::new() else { return };
    let file = site.path("keys");
    fs::write(&file, "pump:00c0ffee\nvalve:12345\n").unwrap();
    let flags = ["--tls.psk-file", &file, "--tls.psk-hint=plant 7"];
    let (broker, address) = Openssl.listen(&flags);
    let admits = |identity, key| {
        publishes(address, &["--psk-identity", identity, "--psk", key, "-u", "admin"])
    };
    assert!(admits("pump", "00c0ffee") && admits("valve", "12345"));
    broker.log().wait_for(&["of user \"pump\""]);
    let said = s_client(address, &["-psk_identity", "pump", "-psk", "00c0ffee"]);
    assert!(said.contains("PSK identity hint: plant 7"), "{said}");

    assert!(!admits("pump", "12345"));
    broker.log().wait_for(&["WARN", "compare that with `tls.psk-file`"]);
    assert!(!publishes(address, &["--cafile", &site.ca]));
    broker.log().wait_for(&["WARN", "whether both ends use a pre-shared key"]);
    fs::write(&file, "valve:12345\n").unwrap();
    broker.reload();
    assert!(!admits("pump", "00c0ffee"));
    broker.log().wait_for(&["WARN", "is not in `tls.psk-file`"]);
    assert!(broker.log().lines().iter().all(|it| !it.contains("c0ffee") && !it.contains("admin")));

    Openssl.assert_refuses(&[&flags[..], &["--tls.min-version=tls13"]].concat(), "must be `tls12`");
    Rustls.assert_refuses(&flags, "`tls.psk-file` needs the feature `openssl`");
    let (broker, address) = Rustls.serve(&Authority::new(), &[]);
    assert!(!publishes(address, &["--psk-identity", "pump", "--psk", "00c0ffee"]));
    broker
        .log()
        .wait_for(&["WARN", "pre-shared keys and older ciphers need the feature `openssl`"]);
}

#[test]
fn cipher_lists() {
    if !installed("openssl") {
        return;
    }
    let (old, new) = ("ECDHE-ECDSA-AES128-SHA256", "TLS_CHACHA20_POLY1305_SHA256");
    let flags =
        [&*format!("--tls.ciphers={old}:aNULL:@SECLEVEL=0"), &format!("--tls.ciphersuites={new}")];
    let authority = Authority::new();
    let (broker, address) = Openssl.serve(&authority, &flags);
    for (version, cipher) in [("-tls1_2", old), ("-tls1_3", new)] {
        let said = s_client(address, &[version]);
        assert!(said.contains(&format!("Cipher is {cipher}")), "{said}");
    }
    s_client(address, &["-tls1_2", "-cipher", "aNULL:@SECLEVEL=0"]);
    broker.log().wait_for(&["WARN", "no cipher in common", "`tls.ciphers`"]);

    let [cert, key] = authority.server_flags();
    for setting in ["tls.ciphers", "tls.ciphersuites"] {
        let flags = [&cert, &key, &format!("--{setting}=nonsense")];
        Openssl.assert_refuses(&flags, &format!("`{setting}`"));
        Rustls.assert_refuses(&flags, &format!("`{setting}` needs the feature `openssl`"));
    }
}

/// OpenSSL's client, like an ESP8266, breaks off at a record that is longer than it has agreed to.
#[test]
fn short_records() {
    if !installed("openssl") {
        return;
    }
    let (broker, address) = Openssl.serve(&Authority::new(), &[]);
    let (large, mut publisher) = ("x".repeat(100_000), broker.connect(V5, "publisher"));
    publisher.publish(Message::new("t", large.clone()).qos(1).retained());
    for version in ["-tls1_2", "-tls1_3"] {
        let said = s_client(address, &[version, "-maxfraglen", "512", "-tlsextdebug"]);
        assert!(said.contains("server extension \"max fragment length\""), "{said}");

        let mut command = Command::new("openssl");
        command.args([
            "s_client",
            "-quiet",
            version,
            "-maxfraglen",
            "512",
            "-connect",
            &address.to_string(),
        ]);
        let mut device = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let subscribe = Packet::Subscribe(Subscribe::to("t", 0)).encode(V311);
        let requests = [Connect::new(V311, "device").keep_alive(20).encode(), subscribe].concat();
        device.stdin.as_ref().unwrap().write_all(&requests).unwrap();
        // A CONNACK, a SUBACK, and the PUBLISH with its head.
        let mut heard = vec![0; 4 + 5 + 7 + large.len()];
        let outcome = device.stdout.as_mut().unwrap().read_exact(&mut heard);
        device.kill().and_then(|()| device.wait()).unwrap();
        assert!(outcome.is_ok() && heard.ends_with(large.as_bytes()), "{version}: {outcome:?}");
    }
}

#[test]
fn the_compiler_can_tell_from_a_file_that_it_needs_openssl() {
    let Some(site) = Recipes::new() else { return };
    let (old, own) = (site.version_1("old"), site.self_signed("own"));
    let nameless = site.signed("nameless", "/CN=localhost", "extendedKeyUsage=serverAuth");
    let fit = site.signed("fit", "/CN=a", "subjectAltName=IP:127.0.0.1");
    let [short, long] = [1024, 2048].map(|bits| {
        site.openssl(&format!(
            "req -x509 -newkey rsa:{bits} -nodes -subj /CN=a -keyout k -out {bits}"
        ));
        site.path(&bits.to_string())
    });
    let (authority, old_list) = (Authority::new(), site.old_revocation_list(&old));
    let list = authority.write(authority.revocation_list(&[1], 2999));
    for (path, role, why) in [
        (&old.cert, Role::Server, Some(NeedsOpenssl::Version1)),
        (&nameless.cert, Role::Server, Some(NeedsOpenssl::NoSubjectAltName)),
        (&nameless.cert, Role::Client, None),
        (&fit.cert, Role::Server, None),
        (&own.cert, Role::Authorities, Some(NeedsOpenssl::OwnAuthority)),
        (&site.ca, Role::Authorities, None),
        (&short, Role::Authorities, Some(NeedsOpenssl::Key)),
        (&long, Role::Authorities, None),
        (&old_list, Role::RevocationLists, Some(NeedsOpenssl::OldRevocationList)),
        (&list, Role::RevocationLists, None),
    ] {
        assert_eq!(needs_openssl("file", path, role), Ok(why), "{path} as {role:?}");
    }
}
