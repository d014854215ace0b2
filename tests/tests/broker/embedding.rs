//! Brokers and their clients inside applications. The applications are in `tests/fixtures/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use brokersmith_tests::products::{self, BUILD_PATIENCE};
use brokersmith_tests::{Outcome, Process};

fn fixtures() -> PathBuf {
    products::workspace().join("tests/fixtures")
}

/// A fresh copy of a fixture, with the pins of this repository.
fn copy_of(fixture: &str, name: &str) -> PathBuf {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            if from.is_dir() { copy(&from, &to) } else { fs::write(to, read(&from)).unwrap() }
        }
    }
    let folder = products::scratch().join("applications").join(name);
    _ = fs::remove_dir_all(&folder);
    copy(&fixtures().join(fixture), &folder);
    fs::copy(products::workspace().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    folder
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn edit(path: &Path, change: impl FnOnce(String) -> String) {
    fs::write(path, change(read(path))).unwrap();
}

fn finish(command: &mut Command) -> Outcome {
    Process::spawn(command).wait_at_most(BUILD_PATIENCE).expect("it finishes")
}

fn cargo(folder: &Path, arguments: &str) -> Outcome {
    let mut cargo = products::cargo();
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", products::scratch());
    cargo.envs([("CARGO_INCREMENTAL", "0"), ("CARGO_PROFILE_DEV_DEBUG", "0")]);
    finish(cargo.env("CARGO_TERM_COLOR", "never").args(arguments.split(' ')))
}

#[track_caller]
fn succeeded(outcome: Outcome) -> String {
    assert_eq!(outcome.status, Some(0), "{}\n{}", outcome.stdout, outcome.stderr);
    outcome.stdout.trim_end().to_owned()
}

#[track_caller]
fn failed(outcome: Outcome) -> String {
    assert_ne!(outcome.status, Some(0), "{outcome:?}");
    outcome.stderr
}

fn generate(file: &Path, out: &Path) {
    succeeded(finish(products::compiler().arg("generate").arg(file).arg("--out").arg(out)));
}

/// The code blocks of a Markdown text that begin with `label`.
fn blocks<'a>(text: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    let all = text.split("```").skip(1).step_by(2);
    all.filter_map(move |block| block.strip_prefix(label)?.strip_prefix('\n'))
}

/// The fixture, with its product generated into it, and its manifest as the README has it.
fn application(fixture: &str, product: &str) -> PathBuf {
    let folder = copy_of(fixture, fixture);
    let own = fixtures().join(format!("{fixture}/{product}.toml"));
    let shipped = products::workspace().join(format!("products/{product}.toml"));
    generate(if own.exists() { &own } else { &shipped }, &folder.join(product));
    let readme = read(&folder.join(product).join("README.md"));
    let lines = blocks(&readme, "toml").next().expect("the README has lines for a manifest");
    edit(&folder.join("Cargo.toml"), |text| text + lines);
    folder
}

#[test]
fn an_application_embeds_a_broker_with_transport_plug_ins() {
    let folder = application("application", "plant");
    assert_eq!(succeeded(cargo(&folder, "run --quiet")), "heard boilers/7");
    let report = succeeded(cargo(&folder, "test --test embedded"));
    assert!(report.contains("a_transport_plug_in_carries_events_in ... ok"), "{report}");
}

#[test]
fn a_collector_sends_only_its_results_upstream() {
    let (folder, hub) = (application("collecting", "collector"), crate::support::mqtt());
    let mut far = hub.subscriber(brokersmith_tests::Version::V5, "far", "#", 1);
    succeeded(cargo(&folder, &format!("run --quiet -- {}", hub.address)));
    let mut results = [(); 11].map(|()| far.take());
    results.sort_by(|a, b| a.topic.cmp(&b.topic));
    assert_eq!([&*results[0].topic, &results[0].text()], ["alerts/boiler", "95"]);
    for summary in &results[1..] {
        assert_eq!(summary.topic, "summaries/boiler");
        assert_eq!(crate::support::parse(&summary.text())["count"], 100);
    }
    far.expect_silence();
}

#[test]
fn a_client_cannot_use_what_its_product_lacks() {
    let folder = application("remote", "site");
    succeeded(cargo(&folder, "check"));
    let errors = failed(cargo(&folder, "check --example lacking"));
    for feature in ["retained", "sql"] {
        assert!(errors.contains(&format!("add the feature `{feature}`")), "{errors}");
    }

    let site = folder.join("site");
    let crates = succeeded(cargo(&site, "tree --locked --edges=normal"));
    assert!(!crates.contains("serde"), "the broker pays for the client:\n{crates}");
    succeeded(cargo(&site, "check --locked --features=client"));
}

#[test]
fn a_binary_that_no_client_could_reach_says_so() {
    let folder = products::scratch().join("applications/bus");
    _ = fs::remove_dir_all(&folder);
    generate(&fixtures().join("scripted/bus.toml"), &folder);
    let error = failed(cargo(&folder, "run --locked --quiet"));
    assert!(error.starts_with("error: this broker's only transport is `embedded`"), "{error}");

    let help = succeeded(cargo(&folder, "run --locked --quiet -- --help"));
    assert!(help.contains("--shutdown.timeout") && !help.contains("mqtt"), "{help}");
    let features = succeeded(cargo(&folder, "tree --locked --edges=features --invert=tokio"));
    assert!(!features.contains(r#"tokio feature "net""#), "{features}");
}

#[test]
fn a_build_script_compiles_a_product_and_says_what_is_missing() {
    let folder = copy_of("scripted", "scripted");
    let (manifest, product) = (folder.join("Cargo.toml"), folder.join("bus.toml"));
    edit(&manifest, |text| text.replace("REPOSITORY", products::workspace().to_str().unwrap()));
    let paste_what_is_asked_for = || {
        let error = failed(cargo(&folder, "run --quiet"));
        let (_, asked) = error.split_once("in its Cargo.toml, write").expect(&error);
        let lines = asked.lines().map(str::trim).filter(|line| line.contains(" = {"));
        edit(&manifest, |text| {
            let (before, _) = text.split_once("# pasted\n").unwrap_or((&text, ""));
            lines.fold(format!("{before}# pasted\n"), |text, line| text + line + "\n")
        });
    };
    paste_what_is_asked_for();
    let output = succeeded(cargo(&folder, "run --quiet"));
    assert!(output.contains("lacks the feature `mqtt`"), "{output}");
    assert!(output.ends_with("heard boilers/7\nheard alerts/7"), "{output}");

    edit(&product, |text| text.replace(r#""json""#, r#""jsno""#));
    let error = failed(cargo(&folder, "run --quiet"));
    assert!(error.contains("bus.toml:5:") && error.contains("`json`"), "{error}");

    let extension = format!(
        "\n[extensions]\ngeo = {{ path = {:?} }}\n",
        products::workspace().join("products/geo")
    );
    edit(&product, |text| {
        text.replace(r#"["jsno"]"#, "[\"json\"]\nsubscription = [\"sql\"]") + &extension
    });
    paste_what_is_asked_for();
    assert!(succeeded(cargo(&folder, "run --quiet")).ends_with("heard alerts/7"));
}

#[test]
fn the_guide_shows_only_code_that_these_tests_compile() {
    let guide = read(&products::workspace().join("docs/embedding.md"));
    let compiled = [
        "application/src/main.rs",
        "lines/src/udp.rs",
        "remote/src/lib.rs",
        "scripted/build.rs",
        "scripted/src/main.rs",
    ];
    let compiled = compiled.map(|path| read(&fixtures().join(path)));
    assert_eq!(blocks(&guide, "rust,ignore").count(), compiled.len());
    for block in blocks(&guide, "rust,ignore") {
        assert!(compiled.iter().any(|code| code.contains(block)), "no fixture has:\n{block}");
    }
}
