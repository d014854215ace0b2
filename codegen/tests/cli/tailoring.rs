//! A generated crate carries only what it compiles.

use std::path::Path;

use crate::sandbox::Sandbox;

fn generated(product: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("new p --from {product}")).succeeds();
    sandbox.run("generate p.toml --out out").succeeds();
    sandbox
}

#[test]
fn minimal_is_under_30_000_lines_without_tests_or_other_features() {
    let files = generated("minimal").tree("out");
    let sources = files.iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "rs"));
    let lines: usize = sources.map(|(_, text)| text.lines().count()).sum();
    assert!(lines < 30_000, "{lines} lines in {} files", files.len());
    for (path, text) in &files {
        assert!(!text.contains("#[test]") && !text.contains("cfg(test)"), "{path:?}");
        let name = path.to_str().unwrap();
        assert!(!name.contains("jetstream") && !name.contains("console"), "{name}");
    }
    assert!(!files[Path::new("runtime/Cargo.toml")].contains("nats"));
}

#[test]
fn the_broker_and_the_client_compile_together_and_apart() {
    let sandbox = generated("minimal");
    sandbox.write("app/src/lib.rs", "pub use brokersmith_runtime::client::Client;");
    let depend_on = |feature: &str| {
        let runtime = format!("{{ path = '../out/runtime', features = ['{feature}'] }}");
        let package = "[package]\nname = 'app'\nedition = '2024'";
        sandbox.write(
            "app/Cargo.toml",
            format!("{package}\n[dependencies]\nbrokersmith-runtime = {runtime}"),
        );
        sandbox.write("app/Cargo.lock", sandbox.read("out/Cargo.lock"));
        sandbox.cargo("check --manifest-path app/Cargo.toml")
    };
    let together = sandbox.cargo("check --locked --features client --manifest-path out/Cargo.toml");
    assert!(!together.succeeds().stderr.contains("warning"));
    depend_on("client").succeeds();
    depend_on("jetstream").fails(101, "does not have that feature");
}

#[test]
fn a_feature_brings_the_files_that_it_includes() {
    let files = generated("full").tree("out/runtime");
    for name in ["index.html", "graph.js"] {
        assert!(files.keys().any(|path| path.ends_with(name)), "{name}");
    }
}
