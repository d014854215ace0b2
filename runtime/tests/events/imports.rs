//! The imports of the guide to typed events and of the guide to plug-ins, in one file.

use brokersmith_runtime::extension::{Event, Operator, Plugin, Results};
use brokersmith_runtime::{Event, filter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Event, Serialize, Deserialize, JsonSchema)]
struct Reading {
    celsius: f64,
}

/// Passes all.
#[derive(Plugin)]
#[plugin(operator)]
#[expect(dead_code, reason = "it only has to compile")]
struct Each;

impl Operator for Each {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        out.emit(event.share());
    }
}

#[test]
fn the_derive_and_the_event_of_plug_ins_stand_side_by_side() {
    assert_eq!(Reading::TOPIC, "Reading");
    assert!(filter!(|it: Reading| it.celsius > 9.0).matches(&Reading { celsius: 10.0 }));
}
