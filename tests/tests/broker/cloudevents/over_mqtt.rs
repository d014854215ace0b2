//! The MQTT binding.

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Message, code};
use cloudevents::{AttributesReader, Data, Event};
use serde_json::json;

use super::{STRUCTURED, document, read, samples};
use crate::http::web;

fn binary(event: &Event) -> Message {
    let payload = match event.data().cloned() {
        Some(Data::Binary(bytes)) => bytes,
        Some(Data::String(text)) => text.into(),
        Some(Data::Json(json)) => json.to_string().into(),
        None => Vec::new(),
    };
    let attributes = event.iter().filter(|(name, _)| *name != "datacontenttype");
    Message::new("a", payload).qos(1).with(|properties| {
        properties.content_type = event.datacontenttype().map(str::to_owned);
        properties.user_properties = attributes.map(|(k, v)| (k.into(), v.to_string())).collect();
    })
}

fn structured(payload: impl Into<Vec<u8>>) -> Message {
    Message::new("a", payload).qos(1).with(|it| it.content_type = Some(STRUCTURED.into()))
}

#[test]
fn a_binary_event_stays_so_in_mqtt_5_and_is_structured_in_3_1_1() {
    let (broker, _) = web(&[]);
    let mut new = broker.subscriber(V5, "new", "a", 1);
    let mut old = [0, 1].map(|qos| broker.subscriber(V311, &format!("old-{qos}"), "a", qos));
    let mut publisher = broker.connect(V5, "publisher");
    for event in samples() {
        let sent = binary(&event);
        publisher.publish(sent.clone());
        let taken = new.take();
        assert_eq!(taken.payload, sent.payload);
        assert!(taken.properties.user_properties.starts_with(&sent.properties.user_properties));
        old.iter_mut().for_each(|old| assert_eq!(read(&old.take().payload), event));
    }
}

#[test]
fn a_retained_binary_event_is_structured_for_3_1_1_too() {
    let (broker, _) = web(&[]);
    let [event, ..] = samples();
    broker.connect(V5, "publisher").publish(binary(&event).retained());
    assert_eq!(read(&broker.subscriber(V311, "old", "a", 0).take().payload), event);
}

#[test]
fn a_structured_event_keeps_its_bytes_and_filters_see_into_it() {
    let (broker, http) = web(&[]);
    let filters = ["where=temp > 90", "dialect=cesql&where=id = 'json'", "where=$data.temp = 95"];
    let mut subscribers = [V5, V311, V5]
        .into_iter()
        .zip(filters)
        .map(|(version, keys)| broker.subscriber(version, keys, &format!("$sub/{keys}/a"), 0))
        .collect::<Vec<_>>();
    let text = ("where", "$data LIKE 'hot%'");
    let mut stream = http.subscribe(&[("topic", "a"), text, ("format", "cloudevents")]);
    let documents = samples().map(|event| serde_json::to_vec_pretty(&event).unwrap());

    for version in [V5, V311] {
        let mut publisher = broker.connect(version, "publisher");
        for json in documents.iter().rev().cloned() {
            publisher
                .publish(version.pick(Message::new("a", json.clone()).qos(1), structured(json)));
        }
        for subscriber in &mut subscribers {
            assert_eq!(subscriber.take().payload, documents[0]);
            subscriber.expect_silence();
        }
        assert_eq!(read(stream.take().to_string().as_bytes()), samples()[1]);
    }
}

#[test]
fn a_property_cannot_contradict_the_document() {
    let (broker, http) = web(&[]);
    let mut stream = http.subscribe(&[("topic", "a")]);
    let named = [("type", "forged"), ("Trace-Id", "7")].map(|(k, v)| (k.into(), v.into()));
    let message = structured(document(&json!({})).to_string());
    broker.connect(V5, "publisher").publish(message.with(|it| it.user_properties = named.into()));
    assert_eq!(stream.take()["properties"], document(&json!({"Trace-Id": "7"})));
}

#[test]
fn an_event_that_claims_to_be_a_cloudevent_and_is_none_is_refused() {
    let (broker, _) = web(&[]);
    let mut subscriber = broker.subscriber(V5, "subscriber", "a", 0);
    let mut publisher = broker.connect(V5, "publisher");
    let [event, ..] = samples();
    let other_type = ("datacontenttype".to_owned(), "text/plain".to_owned());
    for (message, hint) in [
        (structured("{"), "no JSON object"),
        (structured(document(&json!({"id": null})).to_string()), "`id` is missing"),
        (binary(&event).with(|it| it.user_properties.retain(|it| it.0 != "id")), "`id` is missing"),
        (binary(&event).with(|it| it.user_properties.push(other_type)), "not its content type"),
    ] {
        assert_ne!(publisher.try_publish(message).code(), code::SUCCESS);
        broker.log().wait_for(&["not a valid CloudEvent", hint]);
    }
    subscriber.expect_silence();
}

#[test]
fn other_events_pass_untouched() {
    let (broker, _) = web(&[]);
    let mut subscribers =
        [(V5, "new"), (V311, "old")].map(|(v, id)| broker.subscriber(v, id, "a", 0));
    let mut publisher = broker.connect(V5, "publisher");
    let named = vec![("type".to_owned(), String::new())];
    for message in [
        Message::new("a", r#"{"specversion": "of something else"}"#),
        Message::new("a", "1").with(|it| it.user_properties = named),
    ] {
        publisher.publish(message.clone());
        assert_eq!(subscribers[0].take(), message);
        assert_eq!(subscribers[1].take().payload, message.payload);
    }
}
