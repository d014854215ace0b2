//! `new`, the look-up commands, and exit statuses.

use std::fs;
use std::process::Stdio;

use expect_test::expect;

use crate::sandbox::{Outcome, PLAIN, Sandbox};

#[test]
fn bad_usage_exits_2_and_bad_input_1() {
    let sandbox = Sandbox::with("name = 'p'\n[features]\nrouting = 'nothing'\n");
    for usage in ["", "frobnicate", "check", "generate p.toml", "completions dos", "new a --from b"]
    {
        sandbox.run(usage).fails(2, "--help");
    }
    sandbox.run("check gone.toml").fails(1, "cannot read `gone.toml`");
    sandbox.run("explain retaind").fails(1, "did you mean `retained`?");
    for command in ["check", "build", "run", "explain qos", "generate --out out"] {
        sandbox.run(&format!("{command} p.toml")).fails(1, "unknown feature `nothing`");
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn new_offers_every_product_that_is_whole_in_its_file() {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../products")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(product) = file.strip_suffix(".toml") else { continue };
        let path = format!("{}/../products/{file}", env!("CARGO_MANIFEST_DIR"));
        if fs::read_to_string(path).unwrap().contains("\n[extensions]") {
            sandbox.run(&format!("new mine --from {product}")).fails(2, "invalid value");
            continue;
        }
        sandbox.run(&format!("new my-{product} --from {product}")).succeeds();
        let checked = sandbox.run(&format!("check my-{product}.toml")).succeeds();
        assert!(checked.stdout.starts_with(&format!("`my-{product}` is a valid product")));
    }
    sandbox.run("new plain").succeeds();
    assert_eq!(
        sandbox.read("plain.toml"),
        sandbox.read("my-mqtt.toml").replace("my-mqtt", "plain")
    );
}

#[test]
fn new_overwrites_nothing_and_takes_no_bad_name() {
    let sandbox = Sandbox::with("mine");
    sandbox.run("new p").fails(1, "cannot create `p.toml`");
    sandbox.run("new a\"b").fails(1, "cannot be a product's name");
    sandbox.run("new deps").fails(1, "cannot be a product's name");
    assert_eq!(sandbox.tree("").into_values().collect::<Vec<_>>(), ["mine"]);
}

#[test]
fn explain_says_what_a_feature_would_bring() {
    expect![[r#"
        retained (protocol): Keeps the last retained message of each topic for later subscribers.

        Constraints:
          `retained` requires `memory`, `disk` or `jetstream`: a retained message is kept in a store until it is replaced

        In the product `plain`:
          `retained` is not selected, and can be added to `protocol`.
          `memory` would come with it, since `retained` requires `memory`, `disk` or `jetstream`: a retained message is kept in a store until it is replaced; `memory` is taken when none is named
    "#]].assert_eq(&Sandbox::with(PLAIN).run("explain retained p.toml").succeeds().stdout);
}

#[test]
fn features_and_completions_list_what_there_is() {
    let features = Sandbox::new().run("features").succeeds().stdout;
    assert!(["storage:", "  retained ", "  mqtt.listen "].iter().all(|it| features.contains(it)));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Sandbox::new().run(&format!("completions {shell}")).succeeds().stdout;
        assert!(script.contains("generate"), "{shell}");
    }
}

#[test]
fn the_schema_knows_features_and_both_spellings_of_a_setting() {
    let schema = Sandbox::new().run("schema").succeeds().json();
    let routing = &schema["properties"]["features"]["properties"]["routing"];
    assert_eq!(routing["anyOf"][1]["items"]["oneOf"][1]["const"], "topic");
    let settings = &schema["properties"]["settings"]["properties"];
    assert_eq!(settings["qos.max-in-flight"]["maximum"], 65_535);
    assert_eq!(settings["qos.max-in-flight"], settings["qos"]["properties"]["max-in-flight"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(Sandbox::new().brokersmith("schema").stdout(Stdio::from(writer)));
    assert_eq!(outcome.succeeds().stderr, "");
}
