//! Bounds what a client's schema can cost, before it is compiled. What has no bound is refused.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::excerpt;

/// Both count each `$ref` as what it refers to.
const MAX_SUBSCHEMAS: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// What the slow keywords count for, where a plain subschema is 1.
const PATTERN_WEIGHT: usize = 128;
const DIVISION_WEIGHT: usize = 16;
/// So many bytes of values to compare with count for 1.
const BYTES_PER_WEIGHT: usize = 16;

const DRAFTS: [&str; 4] = [
    "https://json-schema.org/draft/2020-12/schema",
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/draft-07/schema",
    "http://json-schema.org/draft-06/schema",
];

/// What a schema costs.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// A bound on the work that it does for any one value in an event.
    pub weight: usize,
    /// Its distinct regular expressions.
    pub patterns: usize,
    /// Whether it has `anyOf` or `oneOf`, whose failure gathers every error of every branch.
    pub has_alternatives: bool,
}

struct Survey<'a> {
    root: &'a Value,
    /// The references that are being followed.
    trail: Vec<&'a str>,
    subschemas: usize,
    patterns: BTreeSet<&'a str>,
    has_alternatives: bool,
}

pub(super) fn cost_of(root: &Value) -> Result<Cost, String> {
    let is_known = |draft: &str| DRAFTS.contains(&draft.trim_end_matches('#'));
    if root.get("$schema").is_some_and(|draft| !draft.as_str().is_some_and(is_known)) {
        return Err(format!("`$schema` must be one of {}", DRAFTS.join(", ")));
    }
    let (trail, patterns) = Default::default();
    let mut survey = Survey { root, trail, subschemas: 0, patterns, has_alternatives: false };
    let weight = survey.weigh(root, 0)?;
    Ok(Cost { weight, patterns: survey.patterns.len(), has_alternatives: survey.has_alternatives })
}

impl<'a> Survey<'a> {
    fn weigh(&mut self, schema: &'a Value, depth: usize) -> Result<usize, String> {
        self.subschemas += 1;
        if self.subschemas > MAX_SUBSCHEMAS {
            return Err(format!(
                "it has over {MAX_SUBSCHEMAS} subschemas, with `$ref` written out"
            ));
        }
        if depth > MAX_DEPTH {
            return Err(format!("it is over {MAX_DEPTH} subschemas deep, with `$ref` written out"));
        }
        match schema {
            Value::Object(keywords) => keywords
                .iter()
                .try_fold(1, |sum, (name, value)| Ok(sum + self.keyword(name, value, depth)?)),
            Value::Array(schemas) => {
                schemas.iter().try_fold(0, |sum, it| Ok(sum + self.weigh(it, depth + 1)?))
            }
            _ => Ok(1),
        }
    }

    fn keyword(&mut self, name: &str, value: &'a Value, depth: usize) -> Result<usize, String> {
        Ok(match name {
            "$ref" => self.follow(value, depth)?,
            // The first two are resolved while validating; the others repeat all work around them.
            "$dynamicRef" | "$recursiveRef" | "unevaluatedItems" | "unevaluatedProperties" => {
                return Err(format!("`{name}` is not supported, since its work has no bound"));
            }
            // They would change what a `$ref` within means.
            "$id" | "$schema" if depth > 0 => return Err(format!("`{name}` must be at the top")),
            "$defs" | "definitions" => self.members(value, depth).map(|_| 0)?,
            // A value is in one property only.
            "properties" => self.members(value, depth)?.into_iter().max().unwrap_or(0),
            "dependencies" | "dependentSchemas" => self.members(value, depth)?.into_iter().sum(),
            "patternProperties" => {
                self.patterns
                    .extend(value.as_object().into_iter().flat_map(Map::keys).map(|it| &**it));
                self.members(value, depth)?.into_iter().map(|it| it + PATTERN_WEIGHT).sum()
            }
            "pattern" => {
                self.patterns.extend(value.as_str());
                PATTERN_WEIGHT
            }
            "allOf"
            | "anyOf"
            | "oneOf"
            | "not"
            | "if"
            | "then"
            | "else"
            | "items"
            | "prefixItems"
            | "additionalItems"
            | "contains"
            | "additionalProperties"
            | "propertyNames"
            | "contentSchema" => {
                self.has_alternatives |= matches!(name, "anyOf" | "oneOf");
                // A list's schemas are one level down, as a single one is.
                self.weigh(value, depth + usize::from(!value.is_array()))?
            }
            "enum" | "const" | "required" | "dependentRequired" => {
                size_of_value(value).div_ceil(BYTES_PER_WEIGHT)
            }
            "multipleOf" => DIVISION_WEIGHT,
            _ => 0,
        })
    }

    /// The weight of each schema in an object of them.
    fn members(&mut self, schemas: &'a Value, depth: usize) -> Result<Vec<usize>, String> {
        let schemas = schemas.as_object().into_iter().flat_map(Map::values);
        schemas.map(|schema| self.weigh(schema, depth + 1)).collect()
    }

    fn follow(&mut self, reference: &'a Value, depth: usize) -> Result<usize, String> {
        let reference = reference.as_str().ok_or("`$ref` must be a string")?;
        let refuse = |why| format!("the `$ref` to `{}` {why}", excerpt(reference));
        if reference == "#" || self.trail.contains(&reference) {
            return Err(refuse("is recursive, which is not supported"));
        }
        let name = ["#/$defs/", "#/definitions/"].iter().find_map(|it| reference.strip_prefix(it));
        if name.is_none_or(|name| name.contains(['/', '%', '#'])) {
            return Err(refuse("must be `#/$defs/NAME` or `#/definitions/NAME`"));
        }
        let target = self.root.pointer(&reference[1..]).ok_or_else(|| refuse("finds nothing"))?;
        self.trail.push(reference);
        let weight = self.weigh(target, depth + 1);
        self.trail.pop();
        weight
    }
}

/// Roughly the length of its text.
fn size_of_value(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(size_of_value).sum::<usize>() + 2,
        Value::Object(members) => {
            members.iter().map(|(name, it)| name.len() + 3 + size_of_value(it)).sum::<usize>() + 2
        }
        _ => 4,
    }
}
