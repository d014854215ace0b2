//! Listeners without TLS.

use super::client_probes::compare;
use super::site::{Kind, Site};
use crate::support::HASH;

/// Compares the brokers, and expects what they agree on to have some facts and lack others.
#[track_caller]
fn check(conf: &str, has: &[&str], lacks: &[&str]) {
    if let Some(site) = Site::new() {
        compare(&site, Kind::Configured, conf, &[]).has(has).lacks(lacks);
    }
}

#[test]
fn an_acl_on_one_listener_leaves_the_other_open() {
    check(
        "per_listener_settings true
        listener PORT 127.0.0.1
        allow_anonymous true
        listener PORT 127.0.0.1
        allow_anonymous true
        acl_file public.acl",
        &["1 anonymous -> 1 alice: plant/a", "1 anonymous -> 2 anonymous: public/news"],
        &["1 anonymous -> 2 anonymous: plant/a", "2 anonymous ->"],
    );
}

#[test]
fn each_listener_has_its_own_acl() {
    check(
        "per_listener_settings true
        listener PORT 127.0.0.1
        allow_anonymous true
        acl_file all.acl
        listener PORT 127.0.0.1
        allow_anonymous true
        acl_file public.acl",
        &["1 anonymous -> 1 anonymous: plant/a", "1 anonymous -> 2 anonymous: public/news"],
        &["1 anonymous -> 2 anonymous: plant/a", "2 anonymous ->"],
    );
}

#[test]
fn an_acl_may_be_a_plug_in() {
    check(
        "listener PORT 127.0.0.1
        allow_anonymous true
        password_file passwd
        2.0: acl_file users.acl
        2.1: global_plugin /usr/lib/mosquitto_acl_file.so
        2.1: plugin_opt_acl_file users.acl",
        &["1 alice -> 1 anonymous: public/news", "1 alice -> 1 bob: plant/a"],
        &["1 alice -> 1 bob: plant/safe", "1 anonymous ->", "1 guesser"],
    );
}

#[test]
fn each_listener_uses_its_own_plug_ins() {
    check(
        "2.0: per_listener_settings true
        2.1: plugin_load everybody mosquitto_password_file.so
        2.1: plugin_opt_password_file passwd
        2.1: plugin_load few mosquitto_password_file.so
        2.1: plugin_opt_password_file bob.passwd
        listener PORT 127.0.0.1
        2.0: password_file passwd
        2.1: plugin_use everybody
        listener PORT 127.0.0.1
        2.0: password_file bob.passwd
        2.0: allow_anonymous true
        2.1: plugin_use few
        2.1: listener_allow_anonymous true",
        &["1 alice -> 2 bob", "2 anonymous -> 1 bob"],
        &["2 alice", "1 anonymous"],
    );
}

#[test]
fn a_user_name_as_client_id_keeps_each_user_to_a_branch() {
    check(
        "listener PORT 127.0.0.1
        password_file passwd
        acl_file devices.acl
        use_username_as_clientid true",
        &["1 alice -> 1 alice: dev/alice/x", "1 bob -> 1 bob: dev/bob/x"],
        &["1 alice -> 1 bob", "1 alice -> 1 alice: dev/id-"],
    );
}

#[test]
fn a_mount_point_keeps_a_listener_to_a_branch() {
    check(
        "allow_anonymous true
        listener PORT 127.0.0.1
        listener PORT 127.0.0.1
        mount_point tenant/",
        &["2 bob -> 1 alice: tenant/plant/a", "1 alice -> 2 bob: plant/a"],
        &["2 bob -> 1 alice: plant/a", "1 alice -> 2 bob: other"],
    );
}

#[test]
fn a_unix_socket_is_open_beside_a_guarded_port() {
    check(
        "per_listener_settings true
        listener 0 DATA/mqtt.sock
        allow_anonymous true
        listener PORT localhost
        socket_domain ipv4
        password_file passwd
        acl_file users.acl",
        &["1 anonymous -> 2 bob: plant/a", "2 alice -> 1 stranger: public/news"],
        &["2 anonymous", "1 anonymous -> 2 bob: other"],
    );
}

#[test]
fn limits_on_clients_hold() {
    check(
        "allow_anonymous true
        allow_zero_length_clientid false
        clientid_prefixes id-
        max_keepalive 300
        listener PORT 127.0.0.1
        listener PORT 127.0.0.1
        max_qos 1",
        &[
            "2 alice is held to QoS 1",
            "1 alice is held to a keep-alive of 300",
            "1 alice -> 2 alice",
        ],
        &["1 alice is held to QoS", "1 alice connects with"],
    );
}

#[test]
fn a_home_server_with_passwords_and_websockets() {
    check(
        "protocol mqtt
        persistence true
        persistence_location DATA/
        autosave_interval 1800
        max_queued_messages 8192
        log_timestamp_format %Y-%m-%d %H:%M:%S
        check_retain_source true
        max_inflight_bytes 100000
        set_tcp_nodelay true
        password_file passwd
        listener PORT 127.0.0.1
        protocol mqtt
        listener PORT 127.0.0.1
        protocol websockets",
        &["1 alice -> 2 bob: other", "2 bob -> 1 alice: other"],
        &["1 anonymous", "2 anonymous", "2 guesser", "2 stranger"],
    );
}

#[test]
fn dynamic_security_gives_the_same_rights() {
    let Some(site) = Site::new() else { return };
    let ["", "7", rounds, salt, digest] = Vec::from_iter(HASH.split('$'))[..] else { panic!() };
    let login = format!(r#""password": "{digest}", "salt": "{salt}", "iterations": {rounds}"#);
    site.write(
        "dynsec.json",
        &include_str!("dynamic-security.json").replace(r#""LOGIN": 0"#, &login),
    );
    let conf = "listener PORT 127.0.0.1
        allow_anonymous true
        plugin mosquitto_dynamic_security.so
        plugin_opt_config_file dynsec.json";
    compare(&site, Kind::Configured, conf, &[])
        .has(&[
            "1 alice -> 1 bob: plant/a",
            "1 alice -> 1 alice: plant/safe",
            "1 bob -> 1 anonymous: public/news",
            "1 bob -> 1 alice: other",
        ])
        .lacks(&[
            "1 alice -> 1 bob: plant/safe",
            "1 bob -> 1 alice: plant/",
            "1 alice -> 1 anonymous: plant/",
            "1 anonymous ->",
            "1 stranger",
        ]);
}
