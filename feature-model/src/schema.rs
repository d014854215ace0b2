//! The JSON Schema of product files, for editors. It offers each name in its standard spelling.

use schemars::{Schema, json_schema};
use serde_json::{Map, Value as Json, json};

use crate::model::{Dimension, Model};
use crate::product_file::{MOST_EXTENSIONS, MOST_RULES, TEXT_KEYS};
use crate::scope::ScopeKey;
use crate::setting::{Setting, Type, Value};

impl Model {
    /// The JSON Schema of a product file, as text.
    pub fn schema(&self) -> String {
        let dimensions = (self.dimensions.iter())
            .map(|dimension| (dimension.name.clone(), self.dimension_schema(dimension).into()));
        let mut settings = self.settings_schema();
        settings.remove("additionalProperties");
        let setting_keys = settings.get("properties").and_then(Json::as_object);
        let setting_keys: Vec<_> = setting_keys.into_iter().flat_map(Map::keys).collect();
        let schema = json_schema!({
            "$schema": schemars::consts::meta_schemas::DRAFT07,
            "title": "Brokersmith product file",
            "type": "object",
            "required": ["name"],
            "additionalProperties": false,
            // Only a product with extensions has settings that the model does not know.
            "if": { "required": ["extensions"] },
            "else": { "properties": { "settings": { "propertyNames": { "enum": setting_keys } } } },
            "properties": {
                "name": {
                    "description": "The name of the broker and of its binary.",
                    "type": "string",
                    "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$",
                },
                "version": {
                    "description": "The broker's own version, such as 1.4.0.",
                    "type": "string",
                    "pattern": "^[0-9]+\\.[0-9]+\\.[0-9]+([-+][0-9A-Za-z.+-]+)?$",
                },
                "license": {
                    "description": "The licence of the generated crate, as an SPDX expression.",
                    "type": "string",
                    "pattern": "^[0-9A-Za-z ().+:-]+$",
                },
                "features": table("The broker's features, by dimension.", dimensions.collect()),
                "settings": settings,
                "rule": rules_schema(),
                "test": {
                    "description": "Cases for `brokersmith test`: events, and what the rules then publish.",
                    "type": "array",
                    "items": { "type": "object", "required": ["name", "events", "expect"] },
                },
                "scope": scopes_schema(),
                "extensions": extensions_schema(),
                "build": table("How the broker is compiled.", Map::from_iter([(
                    "optimize".to_owned(),
                    json!({
                        "description": "Whether to favour speed or a small binary.",
                        "enum": ["speed", "size"],
                        "default": "speed",
                    }),
                )])),
            },
        });
        format!("{:#}", schema.as_value())
    }

    fn dimension_schema(&self, dimension: &Dimension) -> Schema {
        let features: Vec<_> = (self.features_of(dimension))
            .map(|feature| json!({ "const": feature.name, "description": feature.description }))
            .collect();
        let mut schema = one_or_many(&json_schema!({ "oneOf": features }));
        let description = format!("{} {}", dimension.description, dimension.usage.join(" "));
        schema.insert("description".to_owned(), description.trim_end().into());
        schema
    }

    /// Has each dotted name twice: as a quoted key, and as a key of a table.
    fn settings_schema(&self) -> Schema {
        let mut keys = Map::new();
        for (setting, _) in self.settings() {
            let schema = setting_schema(setting).to_value();
            if let Some((prefix, key)) = setting.around_name() {
                let each = table(&format!("Settings of one `{prefix}`."), Map::new());
                let new = || json!({ "type": "object", "additionalProperties": each });
                keys.entry(prefix).or_insert_with(new)["additionalProperties"]["properties"][key] =
                    schema;
                continue;
            }
            if let Some((prefix, key)) = setting.name.split_once('.') {
                let new = || table(&format!("Settings of `{prefix}`."), Map::new()).to_value();
                keys.entry(prefix).or_insert_with(new)["properties"][key] = schema.clone();
            }
            keys.insert(setting.name.clone(), schema);
        }
        table("Defaults that are compiled in. Flags and variables override them.", keys)
    }
}

fn rules_schema() -> Schema {
    let text =
        |description| json!({ "description": description, "type": "string", "minLength": 1 });
    json_schema!({
        "description": "Rules, each of which publishes again what matches.",
        "type": "array",
        "maxItems": MOST_RULES,
        "items": {
            "type": "object",
            "required": ["topic", "publish"],
            "additionalProperties": false,
            "properties": {
                "topic": text("The topic filter of the events that the rule takes."),
                "where": text("A condition that they must meet, or an operator, written in sql."),
                "publish": text("The topic to publish on. `{FIELD}` stands for a field's value."),
                "select": {
                    "description": "The members of a JSON object to publish, each an expression.",
                    "type": "object",
                    "additionalProperties": { "type": "string" },
                },
                "payload": {
                    "description": "Text to publish. `{FIELD}` stands for a field's value.",
                    "type": "string",
                },
                "qos": {
                    "description": "The QoS to publish at. Left out, it is each event's own.",
                    "enum": [0, 1, 2],
                },
                "retain": {
                    "description": "Whether what the rule publishes is retained.",
                    "type": "boolean",
                    "default": false,
                },
            },
        },
    })
}

fn scopes_schema() -> Schema {
    let keys = ScopeKey::ALL.map(|(key, name, description)| {
        let text = json_schema!({ "type": "string" });
        let mut schema = match key {
            ScopeKey::Context => json_schema!({ "type": "object", "additionalProperties": text }),
            _ if key.is_single() => text,
            _ => one_or_many(&text),
        };
        schema.insert("description".to_owned(), description.into());
        (name.to_owned(), schema.to_value())
    });
    let mut scope = table("A module of clients, with a boundary.", Map::from_iter(keys));
    scope.insert("required".to_owned(), json!(["name"]));
    json_schema!({
        "description": "Scopes, which decide whose events a client sees.",
        "type": "array",
        "items": scope,
    })
}

fn extensions_schema() -> Schema {
    let mut keys = Map::from_iter(TEXT_KEYS.map(|it| (it.to_owned(), json!({ "type": "string" }))));
    keys.insert("features".to_owned(), json!({ "type": "array", "items": { "type": "string" } }));
    keys.insert("default-features".to_owned(), json!({ "type": "boolean" }));
    let dependency = table("Where the crate is. A path is relative to this file.", keys);
    json_schema!({
        "description": "Crates with plug-ins and event types, written as in Cargo.toml.",
        "type": "object",
        "maxProperties": MOST_EXTENSIONS,
        "additionalProperties": { "anyOf": [{ "type": "string" }, dependency] },
    })
}

fn setting_schema(setting: &Setting) -> Schema {
    let (min, max) = setting.range().into_inner();
    let mut schema = match setting.r#type {
        Type::Switch => json_schema!({ "type": "boolean" }),
        Type::Count => json_schema!({ "type": "integer", "minimum": min, "maximum": max }),
        Type::Size => json_schema!({ "type": ["string", "integer"], "minimum": min }),
        Type::Number => json_schema!({ "type": "number" }),
        Type::Duration | Type::Text | Type::Path | Type::Secret => {
            json_schema!({ "type": "string" })
        }
        Type::Choice => json_schema!({ "enum": setting.choices }),
        Type::Texts | Type::Addresses => one_or_many(&json_schema!({ "type": "string" })),
    };
    let default = match &setting.default {
        Value::Switch(on) => json!(on),
        Value::Count(count) => json!(count),
        Value::Number(number) => json!(number),
        other => json!(other.to_string()),
    };
    let description = format!("{} Takes {}.", setting.description, setting.accepts());
    schema.insert("description".to_owned(), description.into());
    if setting.default != Value::Unset {
        schema.insert("default".to_owned(), default);
    }
    schema
}

fn one_or_many(item: &Schema) -> Schema {
    json_schema!({ "anyOf": [item, { "type": "array", "items": item, "uniqueItems": true }] })
}

fn table(description: &str, keys: Map<String, Json>) -> Schema {
    json_schema!({
        "description": description,
        "type": "object",
        "additionalProperties": false,
        "properties": keys,
    })
}
