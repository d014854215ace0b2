//! `model analyze`, `export` and `sample`.

use std::fs;
use std::path::Path;

use crate::sandbox::{Outcome, Sandbox};

#[test]
fn published_models_are_analysed_as_others_have() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/uvl");
    let Ok(table) = fs::read_to_string(folder.join("expected.tsv")) else {
        return eprintln!("skipped: ../shared/uvl is missing");
    };
    let rows = Vec::from_iter(table.lines().skip(1).map(|row| Vec::from_iter(row.split('\t'))));
    assert_eq!(rows.len(), 9);
    for row in rows {
        let sandbox = Sandbox::new();
        let mut analyze = sandbox.brokersmith("model analyze --json --time-limit 10m");
        let found = Outcome::of(analyze.arg(folder.join(row[0]))).succeeds().json();
        let count = |list: &str| found[list].as_array().unwrap().len().to_string();
        let figures = [
            found["features"].to_string(),
            found["constraints"].to_string(),
            count("core"),
            count("dead"),
        ];
        assert_eq!(figures, row[1..5], "{}", row[0]);
        assert_eq!(found["configurations"], row[5], "{}", row[0]);
    }
}

#[test]
fn our_own_model_has_no_dead_feature_and_reads_back_from_its_export() {
    let sandbox = Sandbox::new();
    sandbox.write("own.uvl", sandbox.run("model export").succeeds().stdout);
    let found = sandbox.run("model analyze own.uvl --json").succeeds().json();
    assert_eq!(found["dead"], serde_json::json!([]));
    assert!(found["configurations"].as_str().unwrap().parse::<u64>().unwrap() > 1 << 32);
    assert!(sandbox.run("model export --format dot").succeeds().stdout.starts_with("digraph"));
}

#[test]
fn a_count_that_runs_out_of_time_leaves_the_rest() {
    let sandbox = Sandbox::new();
    let mut found = sandbox.run("model analyze --json --time-limit 0s").succeeds().json();
    let whole = sandbox.run("model analyze --json").succeeds().json();
    assert_eq!(found["configurations"], "unknown");
    found["configurations"] = whole["configurations"].clone();
    assert_eq!(found, whole);
}

#[test]
fn no_feature_but_openssl_can_be_added_to_the_full_product() {
    let sandbox = Sandbox::with(include_str!("../../../products/full.toml"));
    let has = sandbox.run("check p.toml --json").succeeds().json()["features"].take();
    for line in sandbox.run("model sample --each").succeeds().stdout.lines() {
        let feature = &line.split(':').next().unwrap()["only-".len()..];
        // It replaces the TLS that `full` has, and would make that need a library of the system.
        if feature != "openssl" && !has.as_array().unwrap().iter().any(|it| it == feature) {
            let explained = sandbox.run(&format!("explain {feature} p.toml")).succeeds().stdout;
            assert!(explained.contains("conflicts with"), "{explained}");
        }
    }
}
