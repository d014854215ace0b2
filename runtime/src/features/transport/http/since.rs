//! Streams that begin in the history. Their events' ids are offsets.

use super::calls::Subscriptions;
use super::problem::Problem;
use super::text;

const KEY: &str = "since";

fn is_since(pair: &str) -> bool {
    pair.split_once('=').is_some_and(|(key, _)| key.trim_ascii().eq_ignore_ascii_case(KEY))
}

/// Whether any subscription has `since`, in whichever way.
pub(super) fn is_given(Subscriptions { topics, keys }: &Subscriptions) -> bool {
    let mut pairs = topics.iter().flat_map(|topic| text::split_subscription(topic).0.split('&'));
    keys.iter().any(|(key, _)| *key == KEY) || pairs.any(is_since)
}

/// Has the subscription go on after the client's last id, if it has one, whatever its `since` says.
pub(super) fn resume(
    Subscriptions { topics, keys }: &mut Subscriptions,
    last_id: Option<&str>,
) -> Result<(), Problem> {
    let [topic] = &mut topics[..] else {
        return Err(Problem::invalid(
            "a stream with `since` has one `topic`, as it has one last id",
        ));
    };
    let Some(offset) = last_id else { return Ok(()) };
    if offset.parse::<u64>().is_err() {
        return Err(Problem::invalid("with `since`, the last id must be an event's offset"));
    }
    if topic.starts_with("$sub/") {
        let (pairs, filter) = text::split_subscription(topic);
        let others = Vec::from_iter(pairs.split('&').filter(|pair| !is_since(pair))).join("&");
        *topic =
            if others.is_empty() { filter.to_owned() } else { format!("$sub/{others}/{filter}") };
    }
    keys.retain(|(key, _)| *key != KEY);
    keys.push((KEY, offset.to_owned()));
    Ok(())
}
