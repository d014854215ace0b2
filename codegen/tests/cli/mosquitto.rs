//! `infer --mosquitto`: nothing comes out more open than it was.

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

#[test]
fn a_site_is_carried_over_without_its_secret() {
    let sandbox = Sandbox::new();
    sandbox.write("mosquitto.conf", include_str!("../snapshots/mosquitto.conf"));
    sandbox.write("conf.d/limits.conf", "max_queued_messages 5000\n");
    let outcome = sandbox.run("infer --mosquitto mosquitto.conf");
    let outcome = outcome.fails(1, "the bridged topic at mosquitto.conf:30");
    expect_file!["../snapshots/mosquitto.toml"].assert_eq(&outcome.stdout);
    assert!(outcome.stderr.contains("pid_file") && !format!("{outcome:?}").contains("hunter2"));
    sandbox.write("out.toml", outcome.stdout);
    sandbox.run("check out.toml").succeeds();
}

#[test]
fn a_listener_goes_with_a_restriction_that_is_not_kept() {
    for restriction in [
        "accept_protocol_versions 5",
        "acl_file",
        "acl_file other",
        "allow_anonymous false",
        "allow_anonymous no",
        "allow_zero_length_clientid false",
        "auth_plugin a.so",
        "bind_interface lo",
        "enable_proxy_protocol 2",
        "listener_allow_anonymous false",
        "max_connections 10",
        "max_qos 0",
        "maximum_qos 1",
        "mount_point a/",
        "password_file=p",
        "plugin a.so\nplugin_opt_b c",
        "plugin_use a",
        "protocol http_api",
        "psk_hint h\npsk_file keys",
        "require_certificate yes",
        "socket_domain ipv6",
        "use_username_as_clientid true",
        "certfile c",
        &format!("{TLS}\nciphers AES256"),
        &format!("{TLS}\ntls_version tlsv1.3"),
        &format!("{TLS}\ncapath all\n{BY_CERTIFICATE}"),
        &format!("{TLS}\ncafile a\n{BY_CERTIFICATE}\ncrlfile revoked"),
        &format!("{TLS}\ncafile a\nrequire_certificate true\nuse_subject_as_username true"),
        &format!("{TLS}\ncafile a\nrequire_certificate true\npassword_file p"),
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
fn with_no_listener_left_there_is_no_broker_to_start() {
    const OPEN: &str = "allow_anonymous true\nlistener 1\nlistener 2";
    for conf in [
        &format!("{OPEN}\nglobal_plugin mosquitto_acl_file.so\nplugin_opt_acl_file a"),
        &format!("{OPEN}\nplugin dynamic_security.so"),
        &format!("{OPEN}\nclientid_prefixes secure-"),
        &format!("{OPEN}\nmax_keepalive 60"),
        &format!("{OPEN}\nmax_packet_size 5"),
        &format!("{OPEN}\nmax_queued_messages many"),
        &format!("{OPEN}\nfrom_the_future true"),
        &format!("{OPEN}\n{BRIDGE}\ntopic a\npasword_file p"),
        &format!("{OPEN}\nbridge_cafile a"),
        "listener 1 127.0.0.1",
        "allow_anonymous false",
        "use_username_as_clientid true",
        "allow_anonymous true\nlistener 0 /run/mqtt",
        "allow_anonymous true\nlistener 1 ::",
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
    let only_websocket = infer("allow_anonymous true\nlistener 1\nprotocol websockets");
    assert_has(&only_websocket.fails(1, "no listener is left"), "mqtt.listen = []");
}

#[test]
fn listeners_that_differ_get_the_stricter_choice_or_are_left_out() {
    const EACH: &str = "per_listener_settings true";
    const OPEN: &str = "listener 1 ::1\nallow_anonymous true";
    for conf in [
        format!("{EACH}\n{OPEN}\nlistener 2\npassword_file p"),
        format!("{EACH}\nlistener 2\npassword_file p\n{OPEN}"),
        "password_file p\nallow_anonymous true\nlistener 1\nlistener 2\nlistener_allow_anonymous 0"
            .into(),
    ] {
        let outcome = infer(&conf).fails(0, "another forbids it");
        assert!(!outcome.stdout.contains("allow-anonymous"), "{}", outcome.stdout);
    }
    infer(&format!("{EACH}\n{OPEN}\nlistener 2\nallow_anonymous true\nacl_file a"))
        .fails(0, "m.conf:2: `listener`: it gets the `acl_file` at m.conf:6");

    let two = infer(&format!("{EACH}\nlistener 1\npassword_file p\nlistener 2\npassword_file q"));
    assert_has(&two.fails(1, "the listener at m.conf:4"), r#"mqtt.listen = ["0.0.0.0:1"]"#);

    let strict = format!("listener 2\n{TLS}\ncafile own\n{BY_CERTIFICATE}");
    for other in ["", BY_CERTIFICATE] {
        let conf = format!("password_file p\n{strict}\nlistener 1\n{TLS}\ncafile public\n{other}");
        let outcome = infer(&conf).fails(1, "all TLS listeners share");
        assert_has(&outcome, r#"mqtt.listen = ["tls://0.0.0.0:2"]"#);
        assert_has(&outcome, r#"tls.client-ca = "own""#);
    }
}

#[test]
fn restrictions_and_limits_are_kept_as_mosquitto_reads_them() {
    for (conf, expected) in [
        ("", r#"mqtt.listen = ["127.0.0.1:1883"]"#),
        ("", r#"sessions.overflow = "drop-oldest""#),
        ("", "qos.queue-length = 1000"),
        ("max_queued_messages 7 # few", "qos.queue-length = 7"),
        ("max_packet_size 10000\nmessage_size_limit 0", "mqtt.max-packet-size = 10000"),
        ("max_connections 9\nglobal_max_connections 20", "mqtt.max-connections = 9"),
        ("persistent_client_expiration 90s", r#"sessions.expiry = "90s""#),
        (
            "max_connections -1\nmax_keepalive 0\nallow_anonymous true\nlistener 1 # x\n\
             use_username_as_clientid false\ntls_version tlsv1.2\nsocket_domain ipv4",
            r#"mqtt.listen = ["0.0.0.0:1"]"#,
        ),
        (
            "password_file p\nlistener 1\nmax_connections 10\nlistener 2\nmax_connections 5",
            "mqtt.max-connections = 5",
        ),
        (
            &format!("listener 1\n{TLS}\ncafile a\n{BY_CERTIFICATE} # x"),
            "tls.require-client-cert = true",
        ),
        (
            &format!("{BRIDGE}\ntopic a\nbridge_tls_use_os_certs true"),
            r#"bridge.c.address = "tls://h:1""#,
        ),
        (&format!("{BRIDGE}\ntopic # BOTH 2 # all"), r##"bridge.c.in = ["#"]"##),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("m.conf", conf);
        features(&sandbox, "--mosquitto m.conf");
        assert!(sandbox.read("out.toml").contains(expected), "{}", sandbox.read("out.toml"));
    }
    assert!(!infer("max_queued_messages 0").succeeds().stdout.contains("queue-length"));
    assert!(!infer("max_qos 0").succeeds().stdout.contains("\"qos\""));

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
        "bridge_capath all",
        "bridge_psk 00",
        "bridge_cafile a\nbridge_require_ocsp true",
        "bridge_outgoing_retain false",
        "cleansession true",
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
    let outcome = infer(&format!(
        "{BRIDGE}\ntopic shadow/# both 1 aws/ $aws/things/alpha/\ntopic $iothub/# out 1\n\
         topic tele/# out 1\ntopic cmd/# in 0"
    ));
    let outcome = outcome.fails(1, "m.conf:3").fails(1, "m.conf:4").fails(1, "m.conf:6");
    assert_has(&outcome, r#"bridge.c.out = ["tele/#"]"#);
    assert!(outcome.stderr.contains("give each site its own"));
    assert!(!outcome.stdout.contains("bridge.c.in") && !outcome.stdout.contains("-prefix ="));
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
    assert_has(&outcome, r#"websocket.listen = ["0.0.0.0:1"]"#);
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
