//! MQTT.js, the client of most web pages.

use std::io::{self, Write};
use std::process::Command;
use std::{env, thread};

use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Process, Version, in_both_versions, installed, products};

use super::{start, start_secure};

in_both_versions!(mqtt_js_gets_its_messages_back, mqtt_js_shows_a_certificate_over_wss);

/// The command that runs `tests/node/echo.js`. Without MQTT.js, it says that the test is skipped,
/// or fails it when `CI` is `true`.
fn echo(version: Version) -> Option<Command> {
    let folder = products::workspace().join("tests/node");
    if !folder.join("node_modules/mqtt").is_dir() {
        let why = "MQTT.js is not installed; run `npm ci --prefix tests/node`";
        assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{why}");
        // Not `eprintln!`, which the test runner hides for a test that passes.
        _ = writeln!(io::stderr(), "skipped {}: {why}", thread::current().name()?);
        return None;
    }
    let mut command = Command::new("node");
    command.arg(folder.join("echo.js")).arg(version.pick("4", "5"));
    installed("node").then_some(command)
}

#[track_caller]
fn assert_echoed(command: &mut Command) {
    let outcome = Process::run(command);
    let heard: Vec<_> = outcome.stdout.lines().collect();
    assert_eq!(heard, ["0 5", "1 300", "2 1000000"], "{}", outcome.stderr);
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
}

fn mqtt_js_gets_its_messages_back(version: Version) {
    let Some(mut echo) = echo(version) else { return };
    let (_broker, address) = start(&[]);
    assert_echoed(echo.arg(format!("ws://{address}/mqtt")));
}

fn mqtt_js_shows_a_certificate_over_wss(version: Version) {
    let Some(mut echo) = echo(version) else { return };
    let authority = Authority::new();
    let ((broker, address), alice) = (start_secure(&authority), authority.client("alice"));
    assert_echoed(echo.args([&format!("wss://{address}"), &authority.ca, &alice.cert, &alice.key]));
    broker.log().wait_for(&["of user \"alice\"", "connected with"]);
}
