//! The JSON Schema of version 1.

use super::names::{Named, ODD_REALS, TIME_UNITS, arity, listed};
use crate::plugin::{Commands, Context, Reply};
use crate::query::filter::{Arithmetic, Builtin, Comparison, Numbers, Source, Type, Typing};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::registry::Kind;

const NODE: &str = r##"{"$ref":"#/$defs/node"}"##;
const NODES: &str = r##"{"type":"array","items":{"$ref":"#/$defs/node"}}"##;
const CONSTANT: &str = r##"{"$ref":"#/$defs/constant"}"##;
const STRING: &str = r#"{"type":"string"}"#;
const INDEX: &str = r#"{"type":"integer","minimum":0,"maximum":4294967295}"#;

impl Commands for super::Tree {
    fn call(
        &mut self,
        name: &str,
        _: &Object<'_>,
        _: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == "tree.schema").then(|| Ok(schema(cx.registry().names(Kind::Operator).collect())))
    }
}

pub(super) fn schema(mut operators: Vec<&str>) -> String {
    if operators.contains(&"sequence") && !operators.contains(&"absent") {
        operators.push("absent");
    }
    let constant = any_of([
        r#"{"type":["null","boolean","number","string"]}"#.into(),
        object(&[("untyped", STRING)], &[]),
        object(&[("real", &one_of(&listed(ODD_REALS.map(|odd| odd.0))))], &[]),
        object(
            &[(
                "duration",
                &format!(r#"{{"type":"string","pattern":"^[0-9]+({})$"}}"#, TIME_UNITS.join("|")),
            )],
            &[],
        ),
    ]);
    let node = any_of(nodes(&operators));
    format!(
        concat!(
            r#"{{"$schema":"https://json-schema.org/draft/2020-12/schema","#,
            r#""title":"Brokersmith filter tree, version 1","allOf":[{}],"#,
            r#""$defs":{{"node":{},"constant":{}}}}}"#,
        ),
        object(&[("version", r#"{"const":1}"#), ("where", NODE)], &[]),
        node,
        constant,
    )
}

fn nodes(operators: &[&str]) -> Vec<String> {
    let (typing, numbers) = (one_of(&Typing::listed()), one_of(&Numbers::listed()));
    let (typing, numbers) = ([("typing", &*typing)], [("numbers", &*numbers)]);
    let two = pair(NODE, NODE);
    let mut nodes = vec![
        CONSTANT.into(),
        object(&[("in", &pair(NODE, &array(CONSTANT, 0, usize::MAX)))], &typing),
        object(&[("like", &pair(NODE, STRING))], &[]),
        object(&[("cast", NODE), ("to", &one_of(&Type::listed()))], &[]),
        object(&[("negate", NODE)], &numbers),
    ];
    nodes.extend(["and", "or"].map(|key| object(&[(key, NODES)], &[])));
    nodes.extend(["not", "is_null", "is_true"].map(|key| object(&[(key, NODE)], &[])));
    nodes.extend(Comparison::ALL.iter().map(|key| object(&[(key.name(), &two)], &typing)));
    nodes.extend(Arithmetic::ALL.iter().map(|key| object(&[(key.name(), &two)], &numbers)));
    nodes.extend(Source::ALL.iter().copied().map(field));
    nodes.push(function());
    if !operators.is_empty() {
        let with = format!(r#"{{"type":"object","additionalProperties":{NODE}}}"#);
        let name = one_of(&listed(operators.iter().copied()));
        let call = object(&[("call", &name)], &[("args", NODES), ("with", &with)]);
        nodes.push(both(r#"{"required":["call"]}"#, &call));
    }
    nodes
}

fn field(source: Source) -> String {
    let steps = |step: &str, least, most| any_of([step.into(), array(step, least, most)]);
    let path = match source {
        Source::Any | Source::Data => steps(&any_of([STRING.into(), INDEX.into()]), 0, usize::MAX),
        Source::Property => steps(STRING, 1, 1),
        Source::Topic => steps(INDEX, 0, 1),
        Source::Publisher => r#"{"const":[]}"#.into(),
    };
    let step = r#"{"type":"integer","minimum":1,"maximum":255}"#;
    object(&[(source.name(), &path)], &[("step", step), ("required", r#"{"type":"boolean"}"#)])
}

fn function() -> String {
    let arities = any_of(Builtin::ALL.iter().map(|&function| {
        let (least, most) = arity(function).into_inner();
        let name = ("function", &*one_of(&listed([function.name()])));
        let arguments = ("args", &*array("{}", least, most));
        if least == 0 { object(&[name], &[arguments]) } else { object(&[name, arguments], &[]) }
    }));
    both(&arities, &object(&[("function", STRING)], &[("args", NODES)]))
}

/// Tries `deep` only where `shallow` fits. A validator that descended into `args` once for each
/// kind of node that has them would take exponential time.
fn both(shallow: &str, deep: &str) -> String {
    format!(r#"{{"if":{shallow},"then":{deep},"else":false}}"#)
}

/// An object with no other members than these.
fn object(required: &[(&str, &str)], optional: &[(&str, &str)]) -> String {
    let members = required.iter().chain(optional).map(|(key, value)| format!(r#""{key}":{value}"#));
    format!(
        r#"{{"type":"object","required":[{}],"properties":{{{}}},"additionalProperties":false}}"#,
        listed(required.iter().map(|member| member.0)),
        Vec::from_iter(members).join(","),
    )
}

fn array(element: &str, least: usize, most: usize) -> String {
    let most = if most == usize::MAX { String::new() } else { format!(r#","maxItems":{most}"#) };
    format!(r#"{{"type":"array","items":{element},"minItems":{least}{most}}}"#)
}

fn pair(first: &str, second: &str) -> String {
    format!(r#"{{"type":"array","prefixItems":[{first},{second}],"minItems":2,"maxItems":2}}"#)
}

fn one_of(names: &str) -> String {
    format!(r#"{{"enum":[{names}]}}"#)
}

fn any_of(schemas: impl IntoIterator<Item = String>) -> String {
    format!(r#"{{"anyOf":[{}]}}"#, Vec::from_iter(schemas).join(","))
}
