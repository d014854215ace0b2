//! CloudEvents in the JSON format, alone or as a batch, and writing them out again.

#![no_main]

use std::rc::Rc;

use brokersmith_runtime::wiring::cloudevents::BINDING;
use brokersmith_runtime::wiring::http::Message;
use brokersmith_runtime::wiring::{Envelope, Event, PropertiesBuf, Property};

const STRUCTURED: &str = "application/cloudevents+json";
const BATCH: &str = "application/cloudevents-batch+json";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for message in [STRUCTURED, BATCH].into_iter().flat_map(|mode| read(mode, input)) {
        let json = written(&message);
        assert!(!json.contains(['\r', '\n']), "an event could forge a field of a stream");
        let again = read(STRUCTURED, json.as_bytes()).pop().expect("what is written can be read");
        assert_eq!(attributes(&again), attributes(&message));
        assert_eq!(written(&again).replace(' ', ""), json.replace(' ', ""));
    }
});

fn read(media_type: &str, body: &[u8]) -> Vec<Message> {
    let mut properties = PropertiesBuf::default();
    properties.push(Property::ContentType(media_type));
    (BINDING.unpack)(Message { properties, payload: body.to_vec().into() }).unwrap_or_default()
}

fn written(Message { properties, payload }: &Message) -> String {
    let (mut json, publisher) = (String::new(), Rc::default());
    let event = Event::new("topic", properties.view(), payload, &publisher, Envelope::default());
    assert!((BINDING.write)(&mut json, &event), "what was read is no CloudEvent");
    json
}

fn attributes(message: &Message) -> Vec<(&str, &str)> {
    let named = |property| match property {
        Property::Named(name, value) => Some((name, value)),
        _ => None,
    };
    message.properties.view().filter_map(named).collect()
}
