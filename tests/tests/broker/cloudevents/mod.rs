//! CloudEvents in the product `web`, held to the official SDK.

mod over_http;
mod over_mqtt;

use cloudevents::{Event, EventBuilder, EventBuilderV10};
use serde_json::{Value, json};

const STRUCTURED: &str = "application/cloudevents+json";

/// An event with each kind of data. Extensions are text, since binary mode has no other type.
fn samples() -> [Event; 4] {
    let builder = |id: &str| {
        let required = EventBuilderV10::new().id(id).source("/plant/boiler").ty("example.reading");
        required.subject("tank 1").time("2030-04-05T17:31:00Z").extension("line", "7")
    };
    [
        builder("json").data("application/json", json!({"temp": 95})),
        builder("text").data("text/plain", "hot\nwater".to_owned()),
        builder("bytes").data("application/octet-stream", vec![0, 1, 0xff]),
        builder("none"),
    ]
    .map(|builder| builder.build().unwrap())
}

/// A valid document, with `members` added or replaced.
fn document(members: &Value) -> Value {
    let mut document = json!({"specversion": "1.0", "id": "1", "source": "/s", "type": "t"});
    document.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    document
}

#[track_caller]
fn read(json: &[u8]) -> Event {
    serde_json::from_slice(json).expect("the SDK should read the event")
}
