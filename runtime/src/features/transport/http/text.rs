//! Reading the text of paths, queries and headers.

use std::borrow::Cow;

use hyper::HeaderMap;
use hyper::header::AsHeaderName;
use percent_encoding::percent_decode;

use super::problem::Problem;

/// Refuses text that MQTT could not carry to its clients. `what` names it.
pub(super) fn checked<'a>(what: &str, bytes: &'a [u8]) -> Result<&'a str, Problem> {
    let flaw = match str::from_utf8(bytes) {
        Ok(text) if text.contains('\0') => "holds the character NUL",
        Ok(text) if text.len() > u16::MAX.into() => "is longer than 65,535 bytes",
        Ok(text) => return Ok(text),
        Err(_) => "is not UTF-8",
    };
    Err(Problem::invalid(format!("{what} {flaw}")))
}

/// Undoes percent-escapes. A `%` that begins none stands for itself, as it does for a browser.
pub(super) fn decoded(what: &str, escaped: impl AsRef<[u8]>) -> Result<String, Problem> {
    checked(what, &Cow::from(percent_decode(escaped.as_ref()))).map(str::to_owned)
}

/// A header's first value. One that is not ASCII counts as there, and as empty.
pub(super) fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The keys and the topic filter of `[$share/GROUP/][$sub/KEYS/]FILTER`. The kernel judges it.
pub(super) fn split_subscription(string: &str) -> (&str, &str) {
    let shared = string.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
    let string = shared.map_or(string, |(_, rest)| rest);
    string.strip_prefix("$sub/").and_then(|rest| rest.split_once('/')).unwrap_or(("", string))
}

/// The parameters of a request, all of which its route knows.
pub struct Query(Vec<(&'static str, String)>);

impl Query {
    /// Only `topic` may repeat. A mistyped `where` must not leave a subscription unfiltered, so
    /// a name that is not `known` is refused.
    pub fn parse(query: Option<&str>, known: &[&'static str]) -> Result<Self, Problem> {
        let mut parameters = Self(Vec::new());
        for pair in query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            let (given, value) = pair.split_once('=').unwrap_or((pair, ""));
            let name = *known.iter().find(|name| **name == given).ok_or_else(|| {
                Problem::invalid(match known {
                    [] => "this route takes no parameters".to_owned(),
                    _ => format!(
                        "unknown parameter `{given:.100}`: this route takes `{}`",
                        known.join("`, `")
                    ),
                })
            })?;
            if name != "topic" && parameters.get(name).is_some() {
                return Err(Problem::invalid(format!("`{name}` is given twice")));
            }
            let value = if name == "topic" { spaced_topic(value) } else { value.replace('+', " ") };
            parameters.0.push((name, decoded(&format!("`{name}`"), value)?));
        }
        Ok(parameters)
    }

    /// The first value of the parameter `name`.
    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    /// Each of its values.
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| *key == name).map(|(_, value)| &**value)
    }
}

/// A `+` in a query is a space, but one that fills a level was surely meant as the wildcard.
fn spaced_topic(topic: &str) -> String {
    let spaced = |level: &str| if level == "+" { level.into() } else { level.replace('+', " ") };
    topic.split('/').map(spaced).collect::<Vec<_>>().join("/")
}
