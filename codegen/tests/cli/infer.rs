//! `infer`, from sample subscriptions and from Mosquitto's files.

use expect_test::expect_file;

use crate::sandbox::Sandbox;

/// The features of what is inferred, which must be a valid product.
#[track_caller]
fn features(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.write("out.toml", sandbox.run(&format!("infer {arguments}")).succeeds().stdout);
    let checked = sandbox.run("check out.toml --json").succeeds().json();
    let names = checked["features"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    Vec::from_iter(names).join(" ")
}

#[test]
fn subscriptions_bring_just_what_they_need() {
    for (samples, expected) in [
        ("doors/1", "mqtt channel push"),
        ("\u{feff}# All of it.\r\n\r\n#\r\n", "mqtt topic push"),
        ("$share/g/a\n$SYS/broker/uptime", "mqtt channel push shared metrics"),
        ("$sub/where=$topic[1] = 'x'/a/#", "mqtt content sql push"),
        ("$sub/where=silence(t > 1, for: 5s)/a", "mqtt content json sql sequence push"),
        ("$sub/dialect=cesql&where=type = 'x'/a", "mqtt content cesql push"),
        ("$sub/notify=conflate(by: symbol, every: 1s)/a", "mqtt channel json conflate"),
        ("$sub/notify=batch(size: 5, every: 1s)/a", "mqtt channel batch"),
        ("http://h/v1/events?topic=a/%23&mailbox=m", "http topic pull memory"),
        (
            r#"{"topic": "a", "qos": 1, "where": "window(TRUE,\ncount: 2)"}"#,
            "mqtt content sql window push qos",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("samples", samples);
        assert_eq!(features(&sandbox, "samples"), expected, "{samples}");
    }
}

#[test]
fn every_mistake_in_the_samples_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "samples",
        "a\n$sub/where=a >/t\n$sub/notify=soon/t\n$sub/where=sequence(a = 1, b = 1)/t",
    );
    let outcome = sandbox.run("infer samples").fails(1, "line 2: in `where`");
    assert_eq!(
        outcome.fails(1, "line 3: no feature has the policy `soon`").fails(1, "within").stdout,
        ""
    );
    sandbox.run("infer").fails(2, "required");
    sandbox.run("infer --usage samples").fails(1, "not JSON");
}

#[test]
fn a_base_keeps_its_rules_and_the_settings_that_still_apply() {
    let sandbox = Sandbox::with(
        "name = 'site'\n[features]\ntransport = ['mqtt', 'http']\n[settings]\nhttp.timeout = '1s'\n\
         mqtt.topic-aliases = 3 # few\n[[rule]]\ntopic = 'a'\npublish = 'b'\nretain = true\n",
    );
    assert_eq!(features(&sandbox, "--from p.toml -s b"), "mqtt channel push retained memory");
    assert!(
        sandbox.read("out.toml").contains("[settings]\nmqtt.topic-aliases = 3 # few\n[[rule]]")
    );
}

#[test]
fn a_mosquitto_site_is_carried_over_without_its_secret() {
    let sandbox = Sandbox::new();
    sandbox.write("mosquitto.conf", include_str!("../snapshots/mosquitto.conf"));
    sandbox.write("conf.d/limits.conf", "max_queued_messages 5000\nmax_topic_alias 70000\n");
    features(&sandbox, "--mosquitto mosquitto.conf");
    expect_file!["../snapshots/mosquitto.toml"].assert_eq(&sandbox.read("out.toml"));
    let outcome = sandbox.run("infer --mosquitto mosquitto.conf");
    assert!(outcome.stderr.contains("pid_file") && !format!("{outcome:?}").contains("hunter2"));
}

#[test]
fn no_listener_comes_out_more_open_than_it_was() {
    for (conf, absent) in [
        (
            "per_listener_settings true\nlistener 1 127.0.0.1\nallow_anonymous true\nlistener 2\npassword_file p",
            "allow-anonymous",
        ),
        (
            "per_listener_settings true\nlistener 2\npassword_file p\nlistener 1 ::1\nallow_anonymous true",
            "allow-anonymous",
        ),
        ("allow_anonymous true\nlistener 8883\npsk_hint h\npsk_file keys", "8883"),
        ("allow_anonymous true\nlistener 1883\nbind_interface lo", "0.0.0.0"),
        ("allow_anonymous true\nlistener 8883\nrequire_certificate yes", "8883"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("m.conf", conf);
        features(&sandbox, "--mosquitto m.conf");
        assert!(!sandbox.read("out.toml").contains(absent), "{}", sandbox.read("out.toml"));
    }
}

#[test]
fn guards_and_limits_are_carried_over_as_mosquitto_reads_them() {
    const TLS: &str = "certfile c\nkeyfile k";
    for (conf, expected) in [
        (
            format!("listener 1 # x\n{TLS}\ncafile a\nrequire_certificate true # x"),
            "require-client-cert = true",
        ),
        (
            format!(
                "listener 1\n{TLS}\ncafile public\nlistener 2\n{TLS}\ncafile own\nrequire_certificate true"
            ),
            "client-ca = \"own\"",
        ),
        ("listener 1 127.0.0.1".into(), "LETS EVERYBODY IN"),
        ("connection c\naddress h:1\ntopic a\nbridge_tls_use_os_certs true".into(), "tls://h:1"),
        ("max_packet_size 10000\nmessage_size_limit 0".into(), "max-packet-size = 10000"),
        ("listener 1 ::1\nmax_connections 10\nlistener 2 ::1".into(), "one has no limit"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("m.conf", conf);
        features(&sandbox, "--mosquitto m.conf");
        assert!(sandbox.read("out.toml").contains(expected), "{}", sandbox.read("out.toml"));
    }
}

#[test]
fn a_base_keeps_its_guards() {
    let sandbox = Sandbox::with(
        "name = 'site'\n[features]\nsecurity = ['acl', 'rate-limit']\n[settings]\nacl.file = 'acl'\n\
         allow-anonymous = true\n",
    );
    assert_eq!(features(&sandbox, "--from p.toml -s b"), "mqtt channel push rate-limit auth acl");
    sandbox.write("m.conf", "allow_anonymous false");
    features(&sandbox, "--from p.toml --mosquitto m.conf");
    assert!(sandbox.read("out.toml").ends_with("acl.file = 'acl'\n"));
}
