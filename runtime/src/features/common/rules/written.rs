//! A rule as people write it, and reading that. The compiler and `live-rules` share this.

use super::{Body, Rule, template_text};
use crate::query::filter::{Expr, MAX_LENGTH, Mistake};
use crate::query::sql;
use crate::types::event::QoS;
use crate::types::topics;

/// The most bytes of a rule's `topic` or `publish`.
pub(super) const LONGEST_TOPIC: usize = 1024;

/// The keys of a rule.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Written {
    /// `topic`
    pub topic: String,
    /// `where`
    pub condition: Option<String>,
    /// `publish`
    pub publish: String,
    /// `select`, as names and expressions.
    pub select: Option<Vec<(String, String)>>,
    /// `payload`
    pub payload: Option<String>,
    /// `qos`
    pub qos: Option<QoS>,
    /// `retain`
    pub retain: bool,
}

impl Written {
    /// Reads its texts. An error names the key, and the place in that.
    pub fn read(&self) -> Result<Rule, String> {
        fn read<T>(
            key: &str,
            text: &str,
            parse: impl FnOnce(&str) -> Result<T, Mistake>,
        ) -> Result<T, String> {
            parse(text).map_err(|mistake| format!("in `{key}`: {}", mistake.in_text(text)))
        }

        let Self { topic, condition, publish, select, payload, qos, retain } = self;
        check_topic(topic).map_err(|why| format!("in `topic`: {why}"))?;
        let member = |(name, text): &(String, String)| {
            Ok((name.clone(), read(&format!("select.{name}"), text, read_value)?))
        };
        let body = match (select, payload) {
            (Some(_), Some(_)) => return Err("it has `select` and `payload`; give one".to_owned()),
            (Some(all), _) => Body::Select(all.iter().map(member).collect::<Result<_, String>>()?),
            (_, Some(text)) => {
                Body::Text(read("payload", text, |it| template_text::read_payload(it, topic))?)
            }
            (None, None) => Body::Same,
        };
        let written = condition.clone().unwrap_or_default();
        Ok(Rule {
            topic: topic.clone(),
            condition: read("where", &written, read_condition)?,
            written,
            publish: read("publish", publish, |it| template_text::read_topic(it, topic))?,
            body,
            qos: *qos,
            retain: *retain,
        })
    }
}

/// Reads a `where`.
pub fn read_condition(text: &str) -> Result<Expr, Mistake> {
    check_length(text).and_then(|()| sql::parse(text))
}

/// Reads a member of `select`.
pub fn read_value(text: &str) -> Result<Expr, Mistake> {
    check_length(text).and_then(|()| sql::parse_value(text))
}

pub(super) fn check_length(text: &str) -> Result<(), Mistake> {
    match text.len() {
        ..=MAX_LENGTH => Ok(()),
        _ => Err(Mistake::new(0, format!("an expression has at most {MAX_LENGTH} bytes"))),
    }
}

/// Says why `filter` cannot be a rule's `topic`.
pub fn check_topic(filter: &str) -> Result<(), String> {
    const NO_EVENTS: [&str; 4] = ["$sub/", "$share/", "$cmd/", "$reply/"];
    topics::check_filter(filter)?;
    if filter.len() > LONGEST_TOPIC {
        return Err(format!("a rule's topic filter has at most {LONGEST_TOPIC} bytes"));
    }
    match NO_EVENTS.iter().find(|prefix| filter.starts_with(*prefix)) {
        Some(prefix) => Err(format!("`{prefix}` is reserved; a rule takes a plain topic filter")),
        None => Ok(()),
    }
}
