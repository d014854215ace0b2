//! Following a field's path through JSON Schemas.

use std::collections::BTreeSet;
use std::ptr;

use serde_json::Value;

use super::listed;
use crate::query::filter::Step;

/// Keywords with which a schema says what its value may hold.
const CONSTRAINTS: [&str; 7] = ["type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"];

/// A path that no schema has.
pub(super) struct Missing<'a> {
    /// As far as its first wrong step.
    pub path: String,
    /// The members that there are in that step's place.
    beside: BTreeSet<&'a str>,
}

impl Missing<'_> {
    pub fn alternatives(&self) -> String {
        format!("the fields there are {}", listed(self.beside.iter().copied()))
    }
}

/// A part of a schema, and the whole that its references point into.
#[derive(Clone, Copy)]
struct Node<'a> {
    root: &'a Value,
    at: &'a Value,
}

/// Whether a value that fits one of `schemas` can have something at `path`.
pub(super) fn find<'a>(schemas: &[&'a Value], path: &[Step]) -> Result<(), Missing<'a>> {
    let mut nodes: Vec<_> = schemas.iter().map(|&root| Node { root, at: root }).collect();
    for (depth, step) in path.iter().enumerate() {
        let choices = with_choices(nodes);
        if choices.iter().any(|node| node.is_anything()) {
            break;
        }
        nodes = choices.iter().flat_map(|node| node.below(step)).collect();
        if nodes.is_empty() {
            let members = choices.iter().filter_map(|node| node.at["properties"].as_object());
            let beside = members.flat_map(|members| members.keys().map(String::as_str)).collect();
            return Err(Missing { path: written(&path[..=depth]), beside });
        }
    }
    Ok(())
}

/// `nodes`, and all that they refer to or choose among, once each.
fn with_choices(mut waiting: Vec<Node<'_>>) -> Vec<Node<'_>> {
    let mut found: Vec<Node<'_>> = Vec::new();
    while let Some(Node { root, at }) = waiting.pop() {
        if found.iter().any(|seen| ptr::eq(seen.at, at)) {
            continue;
        }
        found.push(Node { root, at });
        let target = at["$ref"].as_str().map(|reference| {
            // What cannot be followed may be anything.
            let pointer = reference.strip_prefix('#');
            pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(&Value::Bool(true))
        });
        let choices = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| at[key].as_array());
        waiting.extend(choices.flatten().chain(target).map(|at| Node { root, at }));
    }
    found
}

impl<'a> Node<'a> {
    fn is_anything(self) -> bool {
        self.at != false && CONSTRAINTS.iter().all(|key| self.at.get(key).is_none())
    }

    /// A struct tolerates members that it does not list, but only a map has them.
    fn below(self, step: &Step) -> Vec<Self> {
        let Self { root, at } = self;
        let (listed, others) = match step {
            Step::Name(name) => {
                let patterns = at["patternProperties"].as_object().into_iter().flatten();
                let rest = ["additionalProperties", "unevaluatedProperties"].map(|key| at.get(key));
                let others = patterns.map(|(_, schema)| schema).chain(rest.into_iter().flatten());
                (at["properties"].get(name.as_str()), others.collect())
            }
            Step::Index(index) => {
                (at["prefixItems"].get(*index as usize), Vec::from_iter(at.get("items")))
            }
        };
        let found = listed.map_or(others, |schema| vec![schema]);
        found.into_iter().filter(|at| **at != false).map(|at| Self { root, at }).collect()
    }
}

fn written(path: &[Step]) -> String {
    let steps = path.iter().enumerate().map(|(depth, step)| match step {
        Step::Name(name) if depth == 0 => name.to_string(),
        Step::Name(name) => format!(".{name}"),
        Step::Index(index) => format!("[{index}]"),
    });
    steps.collect()
}
