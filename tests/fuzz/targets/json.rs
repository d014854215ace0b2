//! The JSON scanner, for payloads and for commands, against `serde_json`.

#![no_main]

use brokersmith_fuzz::payload::{self, Model};
use brokersmith_runtime::wiring::filter::Value;
use brokersmith_runtime::wiring::{json, json_text};
use serde_json::Value as Reference;

/// Where `serde_json` stops short of the grammar: at `1e999`, and one level before we do.
const LIMITS_OF_REFERENCE: [&str; 2] = ["number out of range", "recursion limit exceeded"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let unmarked = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let reference = match serde_json::from_slice(unmarked) {
        Ok(reference) => Some(reference),
        Err(error) if LIMITS_OF_REFERENCE.iter().any(|it| error.to_string().starts_with(it)) => {
            // No verdict to compare with, but there must be one.
            _ = str::from_utf8(unmarked).map(json_text::is_value);
            return;
        }
        Err(_) => None,
    };
    // A payload that is not valid is read as its repair, which must be.
    let mut repaired = String::new();
    let mended = match json_text::repair(input, &mut repaired) {
        Ok(()) => {
            assert!(json_text::is_value(&repaired));
            let Ok(mended) = serde_json::from_str::<Reference>(&repaired) else { return };
            assert!(reference.as_ref().is_none_or(|valid| *valid == mended));
            Some(mended)
        }
        Err(_) => None,
    };
    let model = reference.as_ref().or(mended.as_ref()).map(model);
    payload::check(&json::Json::default(), "application/json", input, model.as_ref());
    if let Ok(text) = str::from_utf8(unmarked) {
        check_request(text, reference.as_ref());
    }
});

fn model(reference: &Reference) -> Model {
    Model::Scalar(match reference {
        Reference::Null => Value::Null,
        Reference::Bool(truth) => Value::Bool(*truth),
        Reference::Number(number) => match number.as_i128() {
            Some(int) => Value::Int(int),
            None => Value::Float(number.as_f64().expect("a number is an integer or a real")),
        },
        Reference::String(text) => Value::Text(text.clone().into()),
        Reference::Array(elements) => return Model::Array(elements.iter().map(model).collect()),
        Reference::Object(members) => {
            return Model::Object(members.iter().map(|(k, v)| (k.clone(), model(v))).collect());
        }
    })
}

fn check_request(text: &str, reference: Option<&Reference>) {
    assert_eq!(json_text::is_value(text), reference.is_some());
    let (object, members) =
        (json_text::Object::parse(text), reference.and_then(|it| it.as_object()));
    assert_eq!(object.is_ok(), members.is_some());
    let (Ok(object), Some(members)) = (object, members) else { return };
    for (name, expected) in members {
        let written = object.get(name).expect("each member is found");
        assert_eq!(serde_json::from_str(written).ok().as_ref(), Some(expected));
        assert_eq!(json_text::read_string(written).as_deref(), expected.as_str());
    }
}
