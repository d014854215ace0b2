//! An installed `brokersmith` has no checkout to read from, so all that it needs must be packaged.

use std::process::Command;

use crate::sandbox::Outcome;

#[test]
fn packages_hold_what_the_generator_embeds() {
    let needs: [(&str, &[&str]); 3] = [
        (
            "brokersmith",
            &[
                "products/mqtt.toml",
                "templates/Dockerfile",
                "src/configure/page/dom.js",
                "LICENSE-MIT",
            ],
        ),
        ("brokersmith-model", &["model.toml"]),
        ("brokersmith-runtime", &["build.rs", "Cargo.lock", "src/carried.rs"]),
    ];
    for (package, files) in needs {
        let mut list = Command::new(env!("CARGO"));
        list.args(["package", "--list", "--allow-dirty", "--offline", "--package", package]);
        let listed = Outcome::of(list.current_dir(env!("CARGO_MANIFEST_DIR"))).succeeds().stdout;
        for file in files {
            assert!(listed.lines().any(|line| line == *file), "`{package}` lacks {file}");
        }
    }
}
