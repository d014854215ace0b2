//! What a subscription asks of the broker, and the topic filter that says it.

use std::sync::Arc;

use crate::client::check::check_text;
use crate::client::since::Since;
use crate::client::{Error, QoS};
use crate::mqtt_codec::MAX_VARINT;
use crate::types::topics;

/// Deliveries repeat a subscription's keys, so a longer tree costs more than it saves.
const MAX_PREFILTER: usize = 8 << 10;

#[derive(Clone, Debug, Default)]
pub struct SubscriptionRequest {
    pub topic: String,
    pub group: Option<String>,
    pub expression: Option<String>,
    pub dialect: Option<String>,
    pub notify: Option<String>,
    /// It goes beside the topic filter, which must stay the same while this moves on.
    pub since: Option<Arc<Since>>,
    pub qos: QoS,
    /// Whether it wants retained events.
    pub wants_retained: bool,
    /// Why the broker cannot run all of a strict filter.
    pub strict_gap: Option<&'static str>,
}

impl SubscriptionRequest {
    /// Spares the client events that it would drop anyway, and says whether the tree has fitted.
    pub fn prefilter(&mut self, tree: String) -> bool {
        let fits = tree.len() <= MAX_PREFILTER;
        if fits {
            (self.dialect, self.expression) = (Some("tree".into()), Some(tree));
        }
        fits
    }

    /// Refuses what the broker would hang up on.
    pub fn check(&self) -> Result<(), Error> {
        if let Some(why) = self.strict_gap {
            return Err(Error::invalid(format!("the broker cannot run all of this filter: {why}")));
        }
        topics::check_filter(&self.topic).map_err(Error::invalid)?;
        if self.topic.starts_with("$share/") || self.topic.starts_with("$sub/") {
            let why = "give a plain topic filter, and call `group`, `filter` or `notify` on it";
            return Err(Error::invalid(why));
        }
        if self.group.as_ref().is_some_and(|group| !topics::is_name(group) || group.contains('/')) {
            return Err(Error::invalid("a group's name cannot be empty or hold `/`, `+` or `#`"));
        }
        if let Some(since) = &self.since {
            check_text("`since`", &since.value())?;
        }
        check_text("a subscription, with its keys,", &self.topic_filter(u16::MAX.into()))
    }

    /// The topic filter to send. It identifies the subscription, so each `variant` spells the same
    /// keys differently: it appends its number in binary, as the blanks and tabs that may end a value.
    pub fn topic_filter(&self, variant: u32) -> String {
        let mut keys = Vec::new();
        for (key, value) in
            [("dialect", &self.dialect), ("where", &self.expression), ("notify", &self.notify)]
        {
            keys.extend(value.as_ref().map(|value| format!("{key}={}", escape(value))));
        }
        let mut keys = keys.join("&");
        if variant > 0 {
            if keys.is_empty() {
                keys.push_str("notify=push");
            }
            keys += &format!("{variant:b}")
                .chars()
                .map(|bit| if bit == '1' { "%20" } else { "%09" })
                .collect::<String>();
        }
        let share = self.group.as_ref().map(|group| format!("$share/{group}/")).unwrap_or_default();
        let prefix = if keys.is_empty() { keys } else { format!("$sub/{keys}/") };
        format!("{share}{prefix}{}", self.topic)
    }
}

/// The subscription identifier of a topic filter. It is the same in every run, so that the events
/// which a persistent session has queued find their streams.
pub fn identifier_of(topic_filter: &str) -> u32 {
    let fnv = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    topic_filter.bytes().fold(0x811c_9dc5, fnv) % MAX_VARINT + 1
}

fn escape(value: &str) -> String {
    let mut escaped = String::with_capacity(value.len());
    for c in value.chars() {
        if matches!(c, '%' | '/' | '+' | '#' | '&') || c.is_ascii_control() {
            escaped += &format!("%{:02X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
