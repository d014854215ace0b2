//! Topic filters as sets of topics: how two relate, and where one's topics lie in a sorted table.

use super::{first_level, is_system, levels};

/// Whether some topic matches both of two valid filters.
pub fn overlap(first: &str, second: &str) -> bool {
    if is_system(first) != is_system(second) {
        return false;
    }
    let (mut first, mut second) = (levels(first), levels(second));
    loop {
        match (first.next(), second.next()) {
            (Some("#"), _) | (_, Some("#")) | (None, None) => return true,
            (Some(a), Some(b)) if a == b || a == "+" || b == "+" => {}
            _ => return false,
        }
    }
}

/// Whether `wide` matches each level of `narrow`, and so all of its topics. Neither begins with `$`.
pub fn covers(wide: &str, narrow: &str) -> bool {
    let mut narrow = levels(narrow);
    for level in levels(wide) {
        match (level, narrow.next()) {
            ("#", _) => return true,
            (_, Some(other)) if other != "#" && (level == "+" || level == other) => {}
            _ => return false,
        }
    }
    narrow.next().is_none()
}

/// The filters that no other [covers].
pub fn widest<'f>(filters: impl IntoIterator<Item = &'f str>) -> Vec<&'f str> {
    let mut widest = Vec::<&str>::new();
    for filter in filters {
        if !widest.iter().any(|other| covers(other, filter)) {
            widest.retain(|other| !covers(filter, other));
            widest.push(filter);
        }
    }
    widest
}

/// Where to look next in a sorted table of topics, after one that `filter` does not match: the
/// first key after `topic` that could match, or `None` if none can.
pub fn seek_past(filter: &str, topic: &str) -> Option<String> {
    // `0` sorts right after `/`, and `%` right after `$`.
    let past_children = |parent: &str| Some([parent, "0"].concat());
    if is_system(topic) && matches!(first_level(filter).0, "+" | "#") {
        return Some("%".to_owned());
    }
    let mut start = 0;
    let mut filter = levels(filter);
    for level in levels(topic) {
        let parent = &topic[..start];
        match filter.next() {
            Some(wanted) if wanted == "+" || wanted == level => start += level.len() + 1,
            Some(wanted) => {
                let ahead = [[parent, wanted].concat(), [parent, wanted, "/"].concat()];
                let ahead = ahead.into_iter().find(|key| key.as_str() > topic);
                return ahead.or_else(|| past_children(parent.strip_suffix('/')?));
            }
            None => return past_children(parent.strip_suffix('/')?),
        }
    }
    // Past the keys that have origin scopes after the topic, too.
    Some([topic, "\x01"].concat())
}

/// The topic in a [key of the retained store](crate::types::event::SharedEvent::retained_key).
pub fn in_key(key: &str) -> &str {
    key.bytes().position(|byte| byte == 0).map_or(key, |end| &key[..end])
}
