//! `infer --mosquitto`: nothing comes out more open than it was.

use std::os::unix::fs::MetadataExt;

use expect_test::expect_file;

use crate::infer::features;
use crate::sandbox::{Outcome, Sandbox};

const TLS: &str = "certfile c\nkeyfile k";
const BY_CERTIFICATE: &str = "require_certificate true\nuse_identity_as_username true";
const BRIDGE: &str = "connection c\naddress h:1";

fn infer(conf: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("m.conf", conf);
    sandbox.run("infer --mosquitto m.conf")
}

#[track_caller]
fn assert_has(outcome: &Outcome, line: &str) {
    assert!(outcome.stdout.lines().any(|it| it == line), "no `{line}` in:\n{}", outcome.stdout);
}

/// Expects a valid product with nothing left out, and with each of `lines`.
#[track_caller]
fn assert_carries(conf: &str, lines: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("m.conf", conf);
    let outcome = sandbox.run("infer --mosquitto m.conf").succeeds();
    lines.iter().for_each(|line| assert_has(&outcome, line));
    outcome
}

#[test]
fn a_site_is_carried_over_without_its_secret() {
    let sandbox = Sandbox::new();
    sandbox.write("mosquitto.conf", include_str!("../snapshots/mosquitto.conf"));
    sandbox.write("conf.d/limits.conf", "max_queued_messages 5000\n");
    let outcome = sandbox.run("infer --mosquitto mosquitto.conf").succeeds();
    expect_file!["../snapshots/mosquitto.toml"].assert_eq(&outcome.stdout);
    assert!(outcome.stderr.contains("pid_file") && !format!("{outcome:?}").contains("hunter2"));
    assert!(outcome.stderr.contains("inferred --import-mosquitto=/var/lib/mosquitto/mosquitto.db"));
    assert_eq!(sandbox.tree(".").len(), 2);
    sandbox.write("out.toml", outcome.stdout);
    sandbox.run("check out.toml").succeeds();
}

#[test]
fn secrets_are_written_where_the_user_says_and_over_no_other_file() {
    let sandbox = Sandbox::new();
    let conf = format!(
        "{BRIDGE}\ntopic a\nusername u\npassword hunter 2\nbridge_identity i\nbridge_psk 0a1b"
    );
    sandbox.write("m.conf", conf);
    sandbox.write("taken/c.psk", "mine");
    let refused = sandbox.run("infer --mosquitto m.conf --secrets taken").fails(1, "c.psk` exists");
    assert_eq!((&*refused.stdout, sandbox.tree("taken").len()), ("", 1));
    assert_eq!(sandbox.read("taken/c.psk"), "mine");

    for _ in 0..2 {
        let outcome = sandbox.run("infer --mosquitto m.conf --secrets new").succeeds();
        assert!(
            outcome.stdout.contains("/new/c.password\"\n")
                && outcome.stdout.contains("\"openssl\"")
        );
        assert!(["hunter", "0a1b"].iter().all(|it| !format!("{outcome:?}").contains(it)));
    }
    for (file, text) in [("new/c.password", "hunter 2\n"), ("new/c.psk", "0a1b\n")] {
        assert_eq!(sandbox.read(file), text);
        assert_eq!(sandbox.path(file).metadata().unwrap().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_listener_goes_with_a_restriction_that_is_not_kept() {
    for restriction in [
        "accept_protocol_versions 6",
        "acl_file",
        "allow_anonymous false",
        "allow_anonymous no",
        "auth_plugin a.so",
        "bind_interface eth0",
        "enable_proxy_protocol 2\nproxy_protocol_v2_require_tls true",
        "listener_allow_anonymous false",
        "max_qos 3",
        "mount_point a/+/",
        "password_file=p",
        "plugin a.so\nplugin_opt_b c",
        "plugin mosquitto_acl_file.so",
        "plugin mosquitto_dynamic_security.so\nplugin_opt_config_file missing.json",
        "plugin_use a",
        "protocol http_api",
        "psk_hint h",
        "require_certificate yes",
        "certfile c",
        &format!("{TLS}\nuse_identity_as_username true"),
        &format!("{TLS}\ncapath .\n{BY_CERTIFICATE}"),
        &format!("{TLS}\ncafile a\n{BY_CERTIFICATE}\npsk_hint h\npsk_file keys"),
    ] {
        let outcome = infer(&format!(
            "per_listener_settings true\nlistener 1 ::1\nallow_anonymous true\nacl_file all\n\
             listener 2\nallow_anonymous true\n{restriction}"
        ));
        assert_eq!(outcome.status, Some(1), "{restriction}");
        assert_has(&outcome.fails(1, "the listener at m.conf:5"), r#"mqtt.listen = ["[::1]:1"]"#);
    }
}

#[test]
fn a_listener_with_restrictions_of_its_own_gets_a_name() {
    for (restriction, key) in [
        ("accept_protocol_versions 3, 5", r#"versions = ["3.1", "5"]"#),
        ("acl_file other", r#"acl-file = "other""#),
        ("allow_zero_length_clientid false", "allow-empty-client-id = false"),
        ("clientid_prefixes a-", r#"client-id-prefixes = ["a-"]"#),
        ("enable_proxy_protocol 2", "proxy-protocol = true"),
        ("max_connections 10", "max-connections = 10"),
        ("maximum_qos 1", "max-qos = 1"),
        ("max_qos 0", "max-qos = 0"),
        ("mount_point a/", r#"mount-point = "a/""#),
        ("password_file p", r#"password-file = "p""#),
        ("plugin /lib/mosquitto_acl_file.so\nplugin_opt_acl_file b", r#"acl-file = "b""#),
        ("psk_hint h\npsk_file keys", "cert-is-user = false"),
        ("socket_domain ipv6", "ipv6-only = true"),
        ("use_username_as_clientid true", "user-is-client-id = true"),
        (&format!("{TLS}\ncafile a\nrequire_certificate true\ncrlfile r"), r#"crl = "r""#),
    ] {
        let outcome = assert_carries(
            &format!(
                "per_listener_settings true\nlistener 1 ::1\nallow_anonymous true\n\
                 listener 2\nallow_anonymous true\n{restriction}"
            ),
            &[
                &format!("listener.mqtt-2.{key}"),
                "listener.mqtt-1.allow-anonymous = true",
                "mqtt.listen = []",
            ],
        );
        // The other listener would get these too.
        assert!(
            ["\nacl.", "\nauth.", "\ntls."].iter().all(|it| !outcome.stdout.contains(it)),
            "{restriction}"
        );
    }
}

#[test]
fn with_no_listener_left_there_is_no_broker_to_start() {
    const OPEN: &str = "allow_anonymous true\nlistener 1\nlistener 2";
    for conf in [
        &format!("{OPEN}\nglobal_plugin ldap.so\nauth_opt_host directory"),
        &format!("{OPEN}\nplugin mosquitto_dynamic_security.so"),
        &format!("{OPEN}\nplugin_opt_acl_file a"),
        &format!("{OPEN}\nmax_keepalive 70000"),
        &format!("{OPEN}\nmax_packet_size 5"),
        &format!("{OPEN}\nmax_queued_messages many"),
        &format!("{OPEN}\nfrom_the_future true"),
        &format!("{OPEN}\n{BRIDGE}\ntopic a\npasword_file p"),
        &format!("{OPEN}\nbridge_cafile a"),
        "listener 1 127.0.0.1",
        "allow_anonymous false",
        "allow_anonymous true\nlistener 0",
        "allow_anonymous true\nlistener 1\nport 2\nmount_point a/",
    ] {
        let sandbox = Sandbox::with("name = 'old'\nsettings.mqtt.listen = '127.0.0.1:7'");
        sandbox.write("m.conf", conf);
        let outcome = sandbox.run("infer --mosquitto m.conf --from p.toml");
        assert_eq!(outcome.status, Some(1), "{conf}");
        assert!(!outcome.stdout.contains("allow-anonymous"), "{conf}");
        sandbox.write("out.toml", outcome.fails(1, "no listener is left").stdout);
        sandbox.run("check out.toml").fails(1, "at least one address");
    }
}

#[test]
fn listeners_that_differ_keep_what_each_has_and_share_the_rest() {
    let outcome = assert_carries(
        "password_file p\nallow_anonymous true\nlistener 1\nlistener 2\nlistener_allow_anonymous 0",
        &[r#"auth.password-file = "p""#, "listener.mqtt-1.allow-anonymous = true"],
    );
    assert_eq!(outcome.stdout.matches("allow-anonymous").count(), 1);

    let outcome = assert_carries(
        &format!(
            "password_file p\nlistener 2\n{TLS}\ncafile own\n{BY_CERTIFICATE}\nlistener 1\n{TLS}\ncafile all"
        ),
        &[r#"listener.mqtt-2.client-ca = "own""#, r#"listener.mqtt-1.address = "tls://[::]:1""#],
    );
    assert_eq!(outcome.stdout.matches("client-ca =").count(), 1);

    assert_carries(
        "allow_anonymous true\nlistener 1\nprotocol websockets",
        &[
            "mqtt.listen = []",
            "websocket.listen = []",
            r#"listener.websocket-1.protocol = "websocket""#,
        ],
    );
    assert_carries(
        "allow_anonymous true\nlistener 0 /run/mqtt\nlistener 1 pi.local\nlistener 1 ::",
        &[
            r#"listener.mqtt-unix.address = "unix:/run/mqtt""#,
            r#"listener.mqtt-1.address = "pi.local:1""#,
            "listener.mqtt-1-3.ipv6-only = true",
        ],
    );
}

#[test]
fn restrictions_and_limits_are_kept_as_mosquitto_reads_them() {
    const WEB: &str = "protocol websockets\nwebsockets_origin https://a.example";
    for (conf, expected) in [
        ("", r#"mqtt.listen = ["127.0.0.1:1883"]"#),
        ("", r#"sessions.overflow = "drop-oldest""#),
        ("", "qos.queue-length = 1000"),
        ("", "- `sessions.expiry` is 30d."),
        ("password_file p", "allow-anonymous = true"),
        ("max_queued_messages 7 # few", "qos.queue-length = 7"),
        ("max_packet_size 10000\nmessage_size_limit 0", "mqtt.max-packet-size = 10000"),
        ("max_connections 9\nglobal_max_connections 20", "mqtt.max-connections = 9"),
        ("global_max_clients 20", "sessions.max-count = 20"),
        ("max_keepalive 60", r#"mqtt.max-keep-alive = "60s""#),
        ("max_topic_alias_broker 1000", "mqtt.server-topic-aliases = 255"),
        ("memory_limit 100000000", "limits.memory = 100000000"),
        ("memory_limit 1000", "limits.memory = 16777216"),
        ("log_type warning\nlog_type error", r#"log.level = "warn""#),
        ("persistent_client_expiration 90s", r#"sessions.expiry = "90s""#),
        ("persistence true", "- `disk.sync` is 0s."),
        ("persistence true\nautosave_interval 1800", r#"disk.sync = "5s""#),
        ("persistence true\nautosave_interval 2", r#"disk.sync = "2s""#),
        ("persistence true\nautosave_interval 9\nautosave_on_changes true", "- `disk.sync` is 0s."),
        ("persistence true\npersistence_location /a b\npersistence_file c", "mosquitto='/a b/c'"),
        ("allow_anonymous true\nlistener 1 # x", r#"mqtt.listen = ["[::]:1"]"#),
        ("allow_anonymous true\nlistener 1\nbind_interface lo", r#"mqtt.listen = ["127.0.0.1:1"]"#),
        ("allow_anonymous true\nlistener 1 10.0.0.1\nbind_interface eth0", r#"["10.0.0.1:1"]"#),
        (
            "max_connections -1\nmax_keepalive 0\nallow_anonymous true\nlistener 1\n\
             use_username_as_clientid false\ntls_version tlsv1.2\nsocket_domain ipv4",
            r#"mqtt.listen = ["0.0.0.0:1"]"#,
        ),
        (
            &format!(
                "password_file p\nlistener 1\n{WEB}\nwebsockets_origin https://b.example\nlistener 2\n{WEB}"
            ),
            "websocket.origins = \"https://a.example\"\n",
        ),
        (
            &format!("listener 1\n{TLS}\ncafile a\n{BY_CERTIFICATE} # x"),
            "tls.require-client-cert = true",
        ),
        (&format!("password_file p\nlistener 1\n{TLS}\nciphers AES256"), "\"openssl\","),
        (
            &format!("password_file p\nlistener 1\n{TLS}\ntls_version tlsv1.3"),
            r#"tls.min-version = "tls13""#,
        ),
        (
            &format!("{BRIDGE}\ntopic a\nbridge_tls_use_os_certs true"),
            r#"bridge.c.address = "tls://h:1""#,
        ),
        (&format!("{BRIDGE}\ntopic a\nbridge_capath all"), r#"bridge.c.ca = "all""#),
        (
            &format!("{BRIDGE} ::1:2 i # j\ntopic a"),
            r#"bridge.c.fallbacks = ["[::1]:2", "i:1883"]"#,
        ),
        (&format!("{BRIDGE}\ntopic a\nrestart_timeout 2 60 9"), r#"bridge.c.max-pause = "60s""#),
        (&format!("{BRIDGE}\ntopic a\nstart_type lazy"), r#"bridge.c.client-id = "{hostname}.c""#),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("m.conf", conf);
        features(&sandbox, "--mosquitto m.conf");
        assert!(
            sandbox.read("out.toml").contains(expected),
            "{expected}: {}",
            sandbox.read("out.toml")
        );
    }
    for (conf, absent) in [
        ("", "allow-anonymous"),
        ("max_queued_messages 0", "queue-length"),
        ("max_qos 0", "\"qos\""),
        ("sys_interval 0", "\"metrics\""),
        ("persistent_client_expiration 1d", "- `sessions.expiry`"),
    ] {
        assert!(!infer(conf).succeeds().stdout.contains(absent), "{conf}");
    }

    let sandbox = Sandbox::with(
        "name = 'p'\nfeatures.protocol = 'sessions'\n[settings]\nsessions.overflow = 'reject'",
    );
    sandbox.write("m.conf", "");
    features(&sandbox, "--mosquitto m.conf --from p.toml");
    assert!(sandbox.read("out.toml").contains("overflow = 'reject'"));
}

#[test]
fn a_bridge_goes_with_a_restriction_that_is_not_kept() {
    for restriction in [
        "bridge_bind_address 10.0.0.1",
        "bridge_capath .",
        "bridge_psk 00",
        "bridge_cafile a\nbridge_require_ocsp true",
        "bridge_outgoing_retain no",
        "notification_topic a/#",
        "start_type manual",
    ] {
        let outcome = infer(&format!("{BRIDGE}\ntopic a\n{restriction}"));
        let outcome = outcome.fails(1, "the bridge at m.conf:1");
        assert!(!outcome.stdout.contains("bridge.c.") && !outcome.stdout.contains("\"bridge\""));
        assert_has(&outcome, r#"mqtt.listen = ["127.0.0.1:1883"]"#);
    }
}

#[test]
fn a_bridged_topic_crosses_as_it_did_or_not_at_all() {
    let outcome =
        infer(&format!("{BRIDGE}\ntopic a sideways\ntopic $cmd/# in\ntopic tele/# out 1"));
    let outcome = outcome.fails(1, "topic at m.conf:3").fails(1, "topic at m.conf:4");
    assert!(outcome.stdout.contains("topics = [\n    \"tele/# out 1\",\n]"), "{}", outcome.stdout);
}

#[test]
fn included_files_are_read_in_mosquittos_order_and_each_begins_anew() {
    let sandbox = Sandbox::new();
    sandbox.write("m.conf", "listener 1\ninclude_dir d\nprotocol websockets\nlistener 2");
    sandbox.run("infer --mosquitto m.conf").fails(1, "cannot read `d`");

    sandbox.write("d/B.conf", "password_file last\nlistener 3");
    sandbox.write("d/aa.conf", "password_file second");
    sandbox.write("d/Az.conf", "password_file first");
    let outcome = sandbox.run("infer --mosquitto m.conf").succeeds();
    assert_has(&outcome, r#"websocket.listen = ["[::]:1"]"#);
    assert_has(&outcome, r#"auth.password-file = "last""#);
    sandbox.write("d/B.conf", "");
    assert_has(&sandbox.run("infer --mosquitto m.conf"), r#"auth.password-file = "second""#);

    sandbox.write("d/c.conf", TLS);
    sandbox.run("infer --mosquitto m.conf").fails(1, "the default listener at c.conf:1");
}

#[test]
fn a_line_that_would_be_misread_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("m.conf", b"\xEF\xBB\xBF# B\xFCro\r\nacl_file b\xC3\xBCro\r\n");
    assert_has(&sandbox.run("infer --mosquitto m.conf").succeeds(), "acl.file = \"büro\"");
    for (conf, complaint) in [
        (&b"\nacl_file b\xFCro"[..], "line 2: it is not UTF-8"),
        (b"listener 1\n# Not\rallow_anonymous true", "line 2: it has a carriage return"),
    ] {
        sandbox.write("m.conf", conf);
        assert_eq!(sandbox.run("infer --mosquitto m.conf").fails(1, complaint).stdout, "");
    }
}
