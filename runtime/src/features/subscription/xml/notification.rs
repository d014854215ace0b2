//! From a policy's element to the call that `notify` would hold.

use super::document::{Attribute, Element};
use super::names;
use crate::query::filter::{Field, Mistake, Source, Step};
use crate::types::units::{parse_count, parse_duration};

/// `<batch size="100" every="1s"/>` gives `batch(size: 100, every: 1000ms)`.
pub fn call(policy: &Element) -> Result<String, Mistake> {
    if policy.text() != Ok("") {
        return Err(policy.mistake("takes attributes, and no content"));
    }
    let name = word(&policy.name, policy.at)?;
    let arguments = policy.attributes.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
    Ok(if arguments.is_empty() { name.into() } else { format!("{name}({})", arguments.join(", ")) })
}

fn argument(Attribute { name, at, value }: &Attribute) -> Result<String, Mistake> {
    let written = match (word(name, *at)?, parse_count(value), parse_duration(value)) {
        ("by", ..) => field(&names::field(value, *at)?),
        ("mailbox", ..) | (_, Err(_), Err(_)) => quoted(value, "'"),
        (_, Ok(count), _) => count.to_string(),
        (_, _, Ok(duration)) => format!("{}ms", duration.as_millis()),
    };
    Ok(format!("{name}: {written}"))
}

/// XML allows more in a name than a call does.
fn word(name: &str, at: usize) -> Result<&str, Mistake> {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word.then_some(name).ok_or_else(|| {
        Mistake::new(at, format!("`{name:.100}` is no notification policy or key of one"))
    })
}

fn field(field: &Field) -> String {
    let root = match field.source {
        Source::Any => "",
        Source::Data => "$data",
        Source::Property => "$properties",
        Source::Topic => "$topic",
        Source::Publisher => "$publisher",
    };
    field.path.iter().fold(root.into(), |written: String, step| match step {
        Step::Name(name) if written.is_empty() => quoted(name, "\""),
        Step::Name(name) => format!("{written}.{}", quoted(name, "\"")),
        Step::Index(index) => format!("{written}[{index}]"),
    })
}

fn quoted(text: &str, quote: &str) -> String {
    [quote, &text.replace(quote, &quote.repeat(2)), quote].concat()
}
