//! An extension's event types, from the probe to the generated crate.

use crate::sandbox::{PLAIN, Sandbox};

const MANIFEST: &str = r#"
    [package]
    name = "fleet"
    edition = "2024"
    [dependencies]
    brokersmith-runtime = { version = "0.1", features = ["events", "extension"] }
    schemars = "1"
    serde = { version = "1", features = ["derive"] }
"#;

const LIBRARY: &str = r#"
    use brokersmith_runtime::Event;
    use brokersmith_runtime::extension::{Plugin, Service};
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    brokersmith_runtime::export!(Position, Window, vehicle::Status, charger::Status, Keep, Inside);

    #[derive(Event, Serialize, Deserialize, JsonSchema)]
    #[event(topic = "fleet/{id}/position")]
    pub struct Position { pub id: u32, pub speed: f64 }

    #[derive(Event, Serialize, Deserialize, JsonSchema)]
    pub struct Window { pub is_open: bool }

    mod vehicle {
        #[derive(super::Event, super::Serialize, super::Deserialize, super::JsonSchema)]
        #[event(topic = "vehicle/status")]
        pub struct Status { pub fuel: f32 }
    }

    mod charger {
        #[derive(super::Event, super::Serialize, super::Deserialize, super::JsonSchema)]
        #[event(topic = "charger/status")]
        pub struct Status { pub watts: u32 }
    }

    /// Has the name of a built-in feature.
    #[derive(Plugin)]
    #[plugin(service, name = "retained")]
    pub struct Keep;
    impl Service for Keep {}

    /// So does this.
    #[derive(Plugin)]
    #[plugin(service, name = "embedded")]
    pub struct Inside;
    impl Service for Inside {}
"#;

fn product(condition: &str) -> String {
    format!(
        "{PLAIN}[extensions]\nfleet = {{ path = 'fleet' }}\n\
         [[rule]]\ntopic = 'fleet/+/position'\npublish = 'fast'\nwhere = '{condition}'"
    )
}

#[test]
fn types_and_plug_ins_with_names_in_use_make_a_broker() {
    let sandbox = Sandbox::with(product("sped > 90"));
    sandbox.write("fleet/Cargo.toml", MANIFEST);
    sandbox.write("fleet/src/lib.rs", LIBRARY);
    sandbox.run("check p.toml").fails(1, "did you mean `speed`?");

    sandbox.write("p.toml", product("window(speed > 90, size: 1m)"));
    let checked = sandbox.run("check p.toml").succeeds().stdout;
    assert!(checked.contains("fleet::Window") && checked.contains("fleet::charger::Status"));
    sandbox.run("explain fleet::Window p.toml").succeeds();
    sandbox.run("generate p.toml --out out").succeeds();
    let clippy = sandbox.cargo("clippy --locked --manifest-path out/Cargo.toml").succeeds();
    assert!(!clippy.stderr.contains("warning"), "{}", clippy.stderr);
}
