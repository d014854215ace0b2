//! Where a listener's settings come from, and their mistakes.

use std::process::Command;

use brokersmith_tests::code::{NOT_AUTHORIZED, SUCCESS};
use brokersmith_tests::{Process, products};

use super::{Site, address, anonymous, login, ready, verdict};

#[test]
fn a_file_and_variables_can_name_the_only_listener() {
    let site = Site::new();
    let config = "mqtt.listen = []\nhttp.listen = []\nwebsocket.listen = []
        [listener.in-house]\naddress = 'localhost:0'\n";
    site.write("broker.toml", config);
    let mut command = products::command("full");
    command.current_dir(site.0.path()).arg("--config=broker.toml");
    command.env("BROKER_LISTENER_IN_HOUSE_PASSWORD_FILE", "staff");
    // It ends in `_CERT`, which is a key too.
    command.env("BROKER_LISTENER_IN_HOUSE_REQUIRE_CLIENT_CERT", "false");
    let broker = ready(&mut command);
    let lines = broker.log().lines();
    assert_eq!(lines.iter().filter(|line| line.contains("listening on")).count(), 1);
    assert_eq!(verdict(address(&broker, "in-house"), &login("c", "ann")), SUCCESS);
    assert_eq!(verdict(address(&broker, "in-house"), &anonymous("c")), NOT_AUTHORIZED);

    site.write("broker.toml", &format!("{config}mount-point = 'm/'"));
    broker.reload();
    broker.log().wait_for(&["`listener.in-house.mount-point` has changed, which takes a restart"]);
}

#[test]
fn check_finds_each_mistake() {
    let site = Site::new();
    for (listeners, hint) in [
        ("a address=", "needs `listener.a.address`"),
        ("a address=1883", "expected `HOST:PORT`"),
        ("a mount-point=m", "expected `/` last"),
        ("a mount-point=m/+/", "without `+`"),
        ("a mount-point=$SYS/", "no `$` first"),
        ("a versions=4", "expected `3.1`"),
        ("a socket-mode=600", "only for a `unix:` address"),
        ("a address=unix:s socket-mode=rw", "in octal"),
        ("a protocol=http max-qos=1", "only for MQTT"),
        ("a password-file=missing", "the `listener.a.password-file`"),
        ("a acl-file=staff", "staff, line 1"),
        ("a address=tls://127.0.0.1:0", "cert"),
        ("a address=0.0.0.0:0", "set `listener.a.allow-anonymous`"),
        ("a proxy-protocol\nb password-file=staff", "a proxy leads to it"),
        ("a address=127.0.0.1:1\nb address=0.0.0.0:1", "since `a` listens on 127.0.0.1:1"),
        ("a address=unix:s\nb address=unix:s protocol=http", "since `a` listens on unix:s"),
    ] {
        let mistake = site.mistake(listeners, &[]);
        assert!(mistake.contains(hint), "{listeners}: {mistake}");
    }
    let clash = site.mistake("a address=127.0.0.1:1", &["--http.listen=127.0.0.1:1"]);
    assert!(clash.contains("a `listen` setting has"), "{clash}");
    let flags = ["--mqtt.listen=0.0.0.0:0", "--allow-anonymous=false"];
    let open = site.mistake("a password-file=staff", &flags);
    assert!(open.contains("is not a loopback address"), "{open}");
}

#[test]
fn a_bad_name_and_one_too_many_are_refused_as_such() {
    let site = Site::new();
    let refusal = |command: &mut Command| Process::run(command.arg("--check")).stderr;
    assert!(refusal(&mut site.command("full", "Lobby")).contains("lower-case letters"));
    assert!(refusal(&mut site.command("full", "a tls.cert=x")).contains("has no setting"));
    let hundred = String::from_iter((0..100).map(|number| format!("l{number}\n")));
    let mut by_flag = site.command("full", &format!("{hundred}more"));
    assert!(refusal(&mut by_flag).contains("at most 100"));
    let mut by_variable = site.command("full", &hundred);
    by_variable.env("BROKER_LISTENER_MORE_ADDRESS", "127.0.0.1:0");
    assert!(refusal(&mut by_variable).contains("at most 100"));
}
