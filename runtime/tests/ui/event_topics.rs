use brokersmith_runtime::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "fleet/{id}")]
struct Vehicle {
    id: u8,
}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "fleet/{di}")]
struct Slip {
    id: u8,
}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "fleet/car-{id}")]
struct PartOfALevel {
    id: u8,
}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "fleet/+")]
struct Wildcard {}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "fleet/{speed}")]
struct Real {
    speed: f64,
}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "trucks/{id}")]
struct Elsewhere {
    #[event(parent)]
    #[serde(flatten)]
    vehicle: Vehicle,
}

fn main() {}
