//! The simulation in `runtime/tests/simulation/` compiles copies of the generator's output, so
//! that it need not wait for the generator. This holds them to the original.

use std::fs;
use std::path::Path;
use std::process::Command;

use expect_test::expect_file;

#[test]
fn the_simulation_runs_what_the_generator_writes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let simulation = root.join("runtime/tests/simulation");
    for (name, folder) in [("mqtt", &root.join("products")), ("rich", &simulation)] {
        let out = tempfile::tempdir().unwrap();
        let mut generate = Command::new(env!("CARGO_BIN_EXE_brokersmith"));
        generate.arg("generate").arg(folder.join(format!("{name}.toml")));
        let outcome = generate.arg("--out").arg(out.path()).output().unwrap();
        assert!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
        for module in ["broker.rs", "settings.rs"] {
            let written = fs::read_to_string(out.path().join("src").join(module)).unwrap();
            expect_file![simulation.join("generated").join(name).join(module)].assert_eq(&written);
        }
    }
}
