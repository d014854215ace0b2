//! Event types with fields in their topics, limits in their schemas, and fields of richer types.

use std::collections::BTreeSet;

use brokersmith_runtime::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "fleet/{id}/position")]
pub struct Position {
    #[serde(rename = "vehicle")]
    pub id: String,
    #[schemars(range(max = 300))]
    #[serde(alias = "kmh")]
    pub speed: u32,
    #[schemars(length(max = 3))]
    pub road: Option<String>,
}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
pub struct Parked {
    #[event(parent)]
    #[serde(flatten)]
    pub position: Position,
}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
#[event(topic = "fleet/{id}/position/lane/{lane}")]
pub struct InLane {
    #[event(parent)]
    #[serde(flatten)]
    pub position: Position,
    pub lane: Meters,
}

pub mod vehicle {
    use super::*;

    #[derive(Event, Serialize, Deserialize, JsonSchema)]
    #[event(topic = "vehicle/status")]
    pub struct Status {
        pub fuel: f32,
    }
}

pub mod charger {
    use super::*;

    #[derive(Event, Serialize, Deserialize, JsonSchema)]
    #[event(topic = "charger/status")]
    pub struct Status {
        pub watts: u32,
    }
}

#[derive(Event, Serialize, Deserialize, JsonSchema)]
pub struct Trip {
    pub id: Uuid,
    pub driver: DriverId,
    pub plate: Plate,
    pub length: Meters,
    pub depot: Option<Depot>,
    #[serde(alias = "kmh", alias = "v")]
    pub speed: u32,
    pub load: Option<u32>,
    pub note: Option<String>,
    pub tags: Vec<String>,
    pub stops: BTreeSet<u8>,
    pub city: Caseless,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Event, Serialize, Deserialize, JsonSchema)]
pub struct DriverId(pub Uuid);

#[derive(Clone, PartialEq, Event, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Plate {
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Event, Serialize, Deserialize, JsonSchema)]
pub struct Meters(pub u32);

#[derive(Event, Serialize, Deserialize, JsonSchema)]
pub struct Depot {
    #[serde(alias = "no")]
    pub gate: u8,
}

/// A newtype that is not compared as the value in it is.
#[derive(Clone, Event, Serialize, Deserialize, JsonSchema)]
pub struct Caseless(pub String);

impl PartialEq for Caseless {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}
