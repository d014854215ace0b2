//! Listeners with TLS.

use std::process::Command;

use brokersmith_tests::{Process, installed};

use super::Answers;
use super::client_probes::compare;
use super::site::{Kind, Site};

const SERVER: &str = "certfile server.pem\nkeyfile server.key";

#[test]
fn a_certificate_and_a_password_are_both_asked_for() {
    let Some(site) = Site::new() else { return };
    let conf = format!(
        "listener PORT 127.0.0.1
        {SERVER}
        cafile ca.pem
        require_certificate true
        password_file passwd
        acl_file users.acl"
    );
    compare(&site, Kind::Configured, &conf, &[])
        .has(&["1 alice+alice -> 1 bob+alice: plant/a", "1 bob+alice -> 1 bob+alice: dev/bob/x"])
        .lacks(&["1 bob+alice -> 1 alice", "1 anonymous", "1 bob ", "1 bob+forged"]);
}

#[test]
fn a_tracker_has_passwords_on_loopback_and_over_tls() {
    let Some(site) = Site::new() else { return };
    let conf = format!(
        "connection_messages true
        max_inflight_messages 20
        max_queued_messages 9000
        acl_file users.acl
        password_file passwd
        listener PORT 127.0.0.1
        listener PORT 127.0.0.1
        cafile server.pem
        {SERVER}"
    );
    compare(&site, Kind::Configured, &conf, &[])
        .has(&["1 alice -> 2 bob: plant/a", "2 bob+alice -> 1 bob: dev/bob/x"])
        .lacks(&["2 anonymous", "2 bob+alice -> 1 alice"]);
}

#[test]
fn a_charger_is_open_within_and_restricted_without() {
    let Some(site) = Site::new() else { return };
    site.write("outside.acl", "pattern read plant/#\npattern write public/#\n");
    let conf = format!(
        "per_listener_settings true
        persistent_client_expiration 4h
        listener PORT localhost
        allow_anonymous true
        listener PORT 127.0.0.1
        protocol websockets
        allow_anonymous true
        acl_file outside.acl
        listener PORT 127.0.0.1
        allow_anonymous true
        {SERVER}
        acl_file outside.acl"
    );
    compare(&site, Kind::Configured, &conf, &[])
        .has(&["1 anonymous -> 2 bob: plant/a", "3 alice -> 1 anonymous: public/news"])
        .lacks(&["3 alice -> 1 anonymous: plant/a", "1 anonymous -> 2 bob: other"]);
}

/// This product is built for real.
#[test]
fn gateways_log_in_by_certificates_that_can_be_revoked() {
    let Some(site) = Site::new() else { return };
    let [revoked] = site.authority.numbered_clients();
    site.write("revoked.pem", &site.authority.revocation_list(&[1], 2200));
    let conf = format!(
        "per_listener_settings true
        persistence true
        persistence_location DATA
        listener PORT 127.0.0.1
        allow_anonymous true
        listener PORT 127.0.0.1
        {SERVER}
        cafile ca.pem
        crlfile revoked.pem
        require_certificate true
        use_identity_as_username true
        allow_anonymous false
        acl_file users.acl"
    );
    compare(&site, Kind::Built, &conf, &[("+revoked", revoked)])
        .has(&["2 anonymous+alice -> 1 bob: dev/alice/x", "2 guesser+alice -> 1 bob: plant/a"])
        .lacks(&["2 bob+revoked", "2 alice ", "2 alice+forged", "2 bob+alice -> 1 bob: dev/bob"]);
}

#[test]
fn a_whole_subject_may_be_the_user() {
    let Some(site) = Site::new() else { return };
    let conf = format!(
        "acl_file users.acl
        listener PORT 127.0.0.1
        {SERVER}
        cafile ca.pem
        tls_version tlsv1.3
        require_certificate true
        use_subject_as_username true"
    );
    compare(&site, Kind::Configured, &conf, &[])
        .has(&["1 bob+alice -> 1 anonymous+alice: plant/safe"])
        .lacks(&["1 alice+alice -> 1 alice+alice: plant/a", "1 alice "]);
}

/// Has `mosquitto_pub` publish with each set of arguments, for what only OpenSSL's clients can do.
#[track_caller]
fn compare_by_stock_client(site: &Site, conf: &str, attempts: &[(&str, &str)]) -> Answers {
    let [theirs, ours] = [Kind::Mosquitto, Kind::Configured].map(|kind| {
        let (broker, mut answers) = (site.start(kind, conf), Answers::default());
        let port = broker.listeners[0].address.port().to_string();
        for ((name, arguments), topic) in
            attempts.iter().flat_map(|it| [(it, "plant/a"), (it, "other")])
        {
            let mut publish = Command::new("mosquitto_pub");
            publish.args(["-h", "localhost", "-p", &port, "-V", "5", "-q", "1", "-n", "-t", topic]);
            let outcome =
                Process::run(publish.args(arguments.split(' ')).current_dir(site.path("")));
            if outcome.status == Some(0) && outcome.stderr.is_empty() {
                answers.add(format!("{name} writes {topic}"));
            }
        }
        answers
    });
    theirs.and_so_does(&ours)
}

#[test]
fn a_pre_shared_key_names_its_user() {
    let Some(site) = Site::new().filter(|_| installed("mosquitto_pub")) else { return };
    let conf = "acl_file users.acl
        psk_file keys.psk
        listener PORT 127.0.0.1
        psk_hint site
        use_identity_as_username true";
    let attempts = [
        ("alice", "--psk-identity alice --psk 00112233445566778899aabbccddeeff"),
        ("guesser", "--psk-identity alice --psk ff112233445566778899aabbccddeeff"),
        ("stranger", "--psk-identity bob --psk 00112233445566778899aabbccddeeff"),
    ];
    compare_by_stock_client(&site, conf, &attempts).has(&["alice writes plant/a"]).lacks(&[
        "alice writes other",
        "guesser",
        "stranger",
    ]);
}

#[test]
fn certificates_of_version_1_with_only_a_common_name_serve() {
    let Some(site) = Site::new().filter(|_| installed("mosquitto_pub") && installed("openssl"))
    else {
        return;
    };
    let openssl = |line: String| site.run(Command::new("openssl").args(line.split(' ')));
    let new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    openssl(format!("req -x509 {new_key} -subj /CN=authority -keyout old-ca.key -out old-ca.pem"));
    for (file, name) in [("old-server", "localhost"), ("old-alice", "alice")] {
        openssl(format!("req {new_key} -subj /CN={name} -keyout {file}.key -out {file}.csr"));
        openssl(format!(
            "x509 -req -in {file}.csr -CA old-ca.pem -CAkey old-ca.key -CAcreateserial -out {file}.pem"
        ));
    }
    let conf = "acl_file users.acl
        listener PORT 127.0.0.1
        cafile old-ca.pem
        certfile old-server.pem
        keyfile old-server.key
        require_certificate true
        use_identity_as_username true";
    let attempts = [
        ("alice", "--cafile old-ca.pem --cert old-alice.pem --key old-alice.key"),
        ("forger", "--cafile old-ca.pem --cert alice.pem --key alice.key"),
        ("anonymous", "--cafile old-ca.pem"),
    ];
    compare_by_stock_client(&site, conf, &attempts).has(&["alice writes plant/a"]).lacks(&[
        "alice writes other",
        "forger",
        "anonymous",
    ]);
}
