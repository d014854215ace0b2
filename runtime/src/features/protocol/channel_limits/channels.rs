//! The channels that an operator names: `quotes/#:ttl=5s,subscribers=10; alarms/+:ttl=1h`.

use std::time::Duration;

use crate::types::topics;
use crate::types::units::{parse_count, parse_duration};

/// Each event and each subscription is compared with all of them.
const MAX_CHANNELS: usize = 256;

/// The topics of one filter, and their limits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    pub(super) filter: Box<str>,
    pub(super) ttl: Option<Duration>,
    pub(super) subscribers: Option<u64>,
    pub(super) queue: Option<u64>,
}

/// Reads the setting `channel-limits.topics`. An error reads "expected …".
pub fn parse(text: &str) -> Result<Vec<Channel>, String> {
    let entries = text.split(';').map(str::trim_ascii).filter(|entry| !entry.is_empty());
    if entries.clone().count() > MAX_CHANNELS {
        return Err(format!("expected at most {MAX_CHANNELS} topic filters"));
    }
    entries
        .map(|entry| Channel::parse(entry).map_err(|why| format!("{why}, in {entry:?}")))
        .collect()
}

impl Channel {
    fn parse(entry: &str) -> Result<Self, String> {
        let (filter, limits) =
            entry.rsplit_once(':').ok_or("expected a form such as `quotes/#:ttl=5s`")?;
        let filter = filter.trim_ascii();
        topics::check_filter(filter).map_err(|why| format!("expected a topic filter: {why}"))?;
        let mut channel = Self { filter: filter.into(), ..Self::default() };
        for limit in limits.split(',') {
            let (name, value) = limit.split_once('=').unwrap_or((limit, ""));
            let (name, value) = (name.trim_ascii(), value.trim_ascii());
            let is_repeated = match name {
                "ttl" => {
                    let ttl = parse_duration(value).map_err(|why| why.to_string())?;
                    channel.ttl.replace(ttl).is_some()
                }
                "subscribers" => {
                    let most = parse_count(value).map_err(|why| why.to_string())?;
                    channel.subscribers.replace(most).is_some()
                }
                "queue" => {
                    let most = parse_count(value).map_err(|why| why.to_string())?;
                    if most == 0 {
                        return Err("expected a `queue` of at least 1".to_owned());
                    }
                    channel.queue.replace(most).is_some()
                }
                _ => return Err(format!("expected `queue`, `ttl` or `subscribers`, not {name:?}")),
            };
            if is_repeated {
                return Err(format!("expected `{name}` only once"));
            }
        }
        Ok(channel)
    }

    /// Whether a subscription to `filter` could get any of its events.
    pub(super) fn overlaps(&self, filter: &str) -> bool {
        topics::overlap(&self.filter, filter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named_with_its_entry() {
        for (text, why) in [
            ("a/#", "expected a form such as"),
            ("a/#/b:ttl=1s", "expected a topic filter"),
            ("a:ttl=1s; b:tll=1s", r#"not "tll", in "b:tll=1s""#),
            ("a:ttl=soon", "expected"),
            ("a:queue=0", "at least 1"),
            ("a:subscribers=1,subscribers=2", "only once"),
            (&"a:ttl=1s;".repeat(257), "at most 256"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }

    #[test]
    fn filters_overlap_if_a_topic_matches_both() {
        let filters = ["#", "+", "a", "b", "a/#", "a/+", "+/b", "a/b", "+/+/#", "$s/#", "$s/b"];
        let names = ["a", "b", "a/a", "a/b", "b/b", "$s", "$s/b"];
        for (own, other) in filters.iter().flat_map(|own| filters.map(|other| (*own, other))) {
            let both = |name: &&str| topics::matches(own, name) && topics::matches(other, name);
            let channel = Channel { filter: own.into(), ..Channel::default() };
            assert_eq!(channel.overlaps(other), names.iter().any(both), "{own} and {other}");
        }
    }
}
