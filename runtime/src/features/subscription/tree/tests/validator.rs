//! As much of JSON Schema as the tree's uses. It panics at any other keyword.

use regex_lite::Regex;
use serde_json::Value;

pub fn accepts(schema: &Value, document: &str) -> bool {
    serde_json::from_str(document).is_ok_and(|value| fits(schema, schema, &value))
}

fn fits(root: &Value, schema: &Value, value: &Value) -> bool {
    let Value::Object(keywords) = schema else { return schema.as_bool().unwrap() };
    let fits = |schema: &Value, value: &Value| fits(root, schema, value);
    let members = || value.as_object().into_iter().flatten();
    let elements = || value.as_array().into_iter().flatten();
    let count = value.as_array().map(|all| all.len() as u64);
    keywords.iter().all(|(keyword, rule)| {
        let mut rules = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
        match keyword.as_str() {
            "$schema" | "$defs" | "title" | "then" | "else" => true,
            "$ref" => fits(root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value),
            "allOf" => rules.all(|rule| fits(rule, value)),
            "anyOf" => rules.any(|rule| fits(rule, value)),
            "if" => fits(&schema[if fits(rule, value) { "then" } else { "else" }], value),
            "const" => rule == value,
            "enum" => rules.any(|rule| rule == value),
            "type" => rules.any(|name| has_type(value, name.as_str().unwrap())),
            "minimum" => value.as_f64().is_none_or(|number| Some(number) >= rule.as_f64()),
            "maximum" => value.as_f64().is_none_or(|number| Some(number) <= rule.as_f64()),
            "pattern" => value
                .as_str()
                .is_none_or(|text| Regex::new(rule.as_str().unwrap()).unwrap().is_match(text)),
            "items" => elements().all(|element| fits(rule, element)),
            "prefixItems" => rules.zip(elements()).all(|(rule, element)| fits(rule, element)),
            "minItems" => count.is_none() || count >= rule.as_u64(),
            "maxItems" => count <= rule.as_u64(),
            "required" => {
                !value.is_object() || rules.all(|key| value.get(key.as_str().unwrap()).is_some())
            }
            "properties" => {
                members().all(|(key, member)| rule.get(key).is_none_or(|rule| fits(rule, member)))
            }
            "additionalProperties" => members()
                .all(|(key, member)| schema["properties"].get(key).is_some() || fits(rule, member)),
            other => panic!("unknown keyword {other}"),
        }
    })
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
