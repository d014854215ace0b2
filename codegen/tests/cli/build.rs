//! Generated crates against the real Cargo.

use std::path::PathBuf;

use crate::sandbox::{Outcome, PLAIN, Sandbox, shared_target};

const EVERYTHING: &str = "
    name = 'everything'
    [features]
    routing = ['channel', 'topic']
    notification = ['push', 'shared']
    protocol = ['qos', 'sessions', 'retained']
    [settings]
    mqtt.listen = ['localhost:1883', '[::1]:1883', '[fe80::1%2]:1883']
    mqtt.connect-timeout = '1500ms'
    memory.max-size = '5GiB'
    sessions.overflow = 'reject'
";

fn build(sandbox: &Sandbox, arguments: &str) -> PathBuf {
    let outcome = sandbox.run(&format!("build p.toml {arguments}")).succeeds();
    outcome.stdout.lines().last().unwrap().into()
}

#[test]
fn generated_crates_pass_rustfmt_and_clippy_inside_another_workspace() {
    for product in [EVERYTHING, include_str!("../../../products/minimal.toml")] {
        let sandbox = Sandbox::with(product);
        sandbox.write("Cargo.toml", "[workspace]\n");
        sandbox.run("generate p.toml --out out").succeeds();
        sandbox.cargo("fmt --all --check --manifest-path out/Cargo.toml").succeeds();
        let clippy = sandbox.cargo("clippy --locked --manifest-path out/Cargo.toml").succeeds();
        assert!(!clippy.stderr.contains("warning"), "{}", clippy.stderr);
    }
}

#[test]
fn products_of_one_name_share_a_target_folder() {
    let products = ["11s", "22s"].map(|timeout| {
        let sandbox = Sandbox::with(format!("{PLAIN}[settings]\nshutdown.timeout = '{timeout}'"));
        // Both crates are older than either build, so file times cannot tell them apart.
        sandbox.run("generate p.toml --out out").succeeds();
        (sandbox, timeout)
    });
    let binaries = products.each_ref().map(|(sandbox, _)| build(sandbox, "--out out --locked"));
    for ((sandbox, timeout), binary) in products.iter().zip(binaries) {
        assert!(binary.starts_with(shared_target()) && binary.ends_with("plain"));
        let help = Outcome::of(&mut sandbox.command(&binary, "--help")).succeeds();
        assert!(help.stdout.contains(timeout), "{}", help.stdout);
    }
}

#[test]
fn run_passes_on_flags_and_the_exit_status() {
    // No other test has these features, so none rebuilds this runtime between the two runs.
    let sandbox = Sandbox::with(format!("{PLAIN}routing = ['channel']"));
    assert_eq!(sandbox.run("run p.toml -- --describe").succeeds().json()["name"], "plain");
    let again = sandbox.run("run p.toml --offline -- --no-such-flag").fails(2, "no-such-flag");
    assert!(!again.stderr.contains("Compiling"), "{}", again.stderr);
}

#[test]
fn names_that_rust_has_a_claim_on_still_make_a_crate() {
    for name in ["std", "self", "Test", "tokio", "1st", "brokersmith-runtime", "My_Broker-"] {
        let sandbox = Sandbox::with(PLAIN.replace("plain", name));
        sandbox.run("generate p.toml --out out").succeeds();
        let checked = sandbox.cargo("check --locked --manifest-path out/Cargo.toml").succeeds();
        assert!(!checked.stderr.contains("warning"), "{name}: {}", checked.stderr);
    }
}

#[test]
fn a_missing_target_or_linker_is_named() {
    let sandbox = Sandbox::with(PLAIN);
    sandbox.run("build p.toml --target pdp11").fails(1, "unknown target `pdp11`");
    sandbox
        .run("build p.toml --target sparcv9-sun-solaris")
        .fails(1, "`rustup target add sparcv9-sun-solaris`");

    let mut command = sandbox.brokersmith("build p.toml");
    command.env_remove("CARGO_TARGET_DIR").env("RUSTFLAGS", "-Clinker=no-such-linker");
    Outcome::of(&mut command).fails(1, "the linker `no-such-linker` is not installed");
    assert!(sandbox.path("target/brokersmith/crates").is_dir());
}

#[test]
fn debug_builds_and_runs_in_the_dev_profile() {
    let sandbox = Sandbox::with(PLAIN);
    let built = sandbox.run("build p.toml --debug").succeeds();
    assert!(built.stderr.contains("`dev` profile [unoptimized"), "{}", built.stderr);
    let ran = sandbox.run("run p.toml --debug -- --describe").succeeds();
    assert!(ran.stderr.contains(built.stdout.trim_end()), "{}", ran.stderr);
    assert_eq!(ran.json()["name"], "plain");
}
