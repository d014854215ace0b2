//! The tree of a filter, while it is built.

use serde_json::{Value, json};

/// What a broker takes in a `tree` document: its bytes, and the levels of `and` and `or` that leave
/// room for the tests below them.
const MAX_LENGTH: usize = 64 << 10;
const MAX_DEPTH: usize = 120;

/// What a payload must meet.
#[derive(Clone, Debug)]
pub struct Condition {
    node: Node,
    /// Why the first part of the closure that `node` lacks is left to the subscriber.
    gap: Option<&'static str>,
}

/// No `and` or `or` is ever negated, so a test that is null is false.
#[derive(Clone, Debug, PartialEq)]
enum Node {
    /// A node of the dialect `tree`.
    Test(Value),
    /// With no parts, every payload meets it.
    All(Vec<Node>),
    /// With no parts, none does.
    Any(Vec<Node>),
}

impl Condition {
    /// No payload meets it.
    pub(super) const NONE: Self = Self { node: Node::NEVER, gap: None };

    /// For a part that the broker cannot run, and why. Every payload meets it.
    pub fn unknown(why: &'static str) -> Self {
        Self { node: Node::ALWAYS, gap: Some(why) }
    }

    /// All of `parts`.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, Node::All, Node::NEVER)
    }

    /// One of `parts`.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, Node::Any, Node::ALWAYS)
    }

    fn joined(
        parts: impl IntoIterator<Item = Self>,
        join: fn(Vec<Node>) -> Node,
        decisive: Node,
    ) -> Self {
        let (mut nodes, mut gap) = (Vec::new(), None);
        for part in parts {
            gap = gap.or(part.gap);
            match (part.node, &decisive) {
                (Node::All(inner), Node::Any(_)) | (Node::Any(inner), Node::All(_)) => {
                    nodes.extend(inner);
                }
                (other, _) => nodes.push(other),
            }
        }
        let node = match nodes.len() {
            _ if nodes.contains(&decisive) => decisive,
            1 => nodes.remove(0),
            _ => join(nodes),
        };
        Self { node, gap }
    }

    pub(super) fn test(node: Value) -> Self {
        Self { node: Node::Test(node), gap: None }
    }

    /// The document, unless it says nothing or a broker would refuse it; and why it lacks a part.
    pub(in crate::events) fn into_document(self) -> (Option<String>, Option<&'static str>) {
        let Self { node, mut gap } = self;
        if node == Node::ALWAYS {
            return (None, gap);
        }
        let document =
            format!(r#"{{"version":1,"where":{}}}"#, node.into_json(MAX_DEPTH, &mut gap));
        match document.len() {
            ..=MAX_LENGTH => (Some(document), gap),
            _ => (None, Some("its tree has more than 64 KiB")),
        }
    }
}

impl Node {
    const ALWAYS: Self = Self::All(Vec::new());
    const NEVER: Self = Self::Any(Vec::new());

    fn into_json(self, levels: usize, gap: &mut Option<&'static str>) -> Value {
        let (operation, parts) = match self {
            Self::Test(node) => return node,
            _ if levels == 0 => {
                gap.get_or_insert("its tree is nested too deeply");
                return true.into();
            }
            Self::All(parts) => ("and", parts),
            Self::Any(parts) => ("or", parts),
        };
        let parts = parts.into_iter().map(|part| part.into_json(levels - 1, gap));
        json!({operation: Value::from_iter(parts)})
    }
}
