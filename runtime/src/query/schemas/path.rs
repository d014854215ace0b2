//! Following a field's path through JSON Schemas.

use std::collections::BTreeSet;
use std::ptr;

use serde_json::Value;

use super::Shape;
use super::kinds::Kind;
use crate::query::filter::Step;

/// Keywords with which a schema says what its value may hold.
const CONSTRAINTS: [&str; 7] = ["type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"];

/// A path that no schema has.
pub(super) struct Missing<'a> {
    /// The position of its first wrong step.
    pub depth: usize,
    /// The members that there are in that step's place.
    pub beside: BTreeSet<&'a str>,
}

/// A part of a schema, and the whole that its references point into.
#[derive(Clone, Copy)]
struct Node<'a> {
    root: &'a Value,
    at: &'a Value,
}

/// What an event of one of `shapes` can have at `path`.
pub(super) fn kinds_at<'a>(
    shapes: &[Shape<'a>],
    path: &[Step],
) -> Result<BTreeSet<Kind>, Missing<'a>> {
    let (mut kinds, mut furthest) = (None, Missing { depth: 0, beside: BTreeSet::new() });
    for shape in shapes {
        match follow(shape, path) {
            Ok(found) => kinds.get_or_insert_with(BTreeSet::new).extend(found),
            Err(missing) if missing.depth > furthest.depth => furthest = missing,
            Err(missing) if missing.depth == furthest.depth => {
                furthest.beside.extend(missing.beside)
            }
            Err(_) => {}
        }
    }
    kinds.ok_or(furthest)
}

fn follow<'a>(shape: &Shape<'a>, path: &[Step]) -> Result<Vec<Kind>, Missing<'a>> {
    let mut choices = with_choices(vec![Node { root: shape.schema, at: shape.schema }]);
    let mut way = Vec::new();
    for (depth, step) in path.iter().enumerate() {
        if choices.iter().any(|node| node.is_anything()) {
            break;
        }
        let step = unaliased(shape, &way, step);
        let nodes: Vec<_> = choices.iter().flat_map(|node| node.below(&step)).collect();
        if nodes.is_empty() {
            let members = choices.iter().filter_map(|node| node.at["properties"].as_object());
            let beside = members.flat_map(|members| members.keys().map(String::as_str)).collect();
            return Err(Missing { depth, beside });
        }
        choices = with_choices(nodes);
        way.push(step);
    }
    Ok(match choices.iter().any(|node| node.is_anything()) {
        true => Kind::ALL.into(),
        false => choices.iter().flat_map(|node| Kind::in_schema(node.at)).collect(),
    })
}

/// `step`, or the name of the field after `way` whose alias it is.
fn unaliased(shape: &Shape<'_>, way: &[Step], step: &Step) -> Step {
    let is = |step: &Step, name: &String| matches!(step, Step::Name(it) if it == name);
    let key = shape.aliases.iter().filter(|(_, alias)| is(step, alias)).find_map(|(path, _)| {
        let (key, before) = path.split_last()?;
        let is_here = before.len() == way.len() && way.iter().zip(before).all(|(a, b)| is(a, b));
        is_here.then_some(key)
    });
    key.map_or_else(|| step.clone(), |key| key.as_str().into())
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
