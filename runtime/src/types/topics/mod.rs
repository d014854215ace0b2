//! The rules of topic names and topic filters.

#[cfg(feature = "_topic_sets")]
mod sets;

#[cfg(feature = "_topic_sets")]
pub use self::sets::{covers, in_key, overlap, seek_past, widest};

/// The most levels that a topic filter may have. Each one is a node of an index.
pub const MAX_LEVELS: usize = 256;

/// Whether this names one topic: it is not empty, and has no wildcard and no NUL.
#[inline]
pub fn is_name(topic: &str) -> bool {
    is_plain(topic) || !topic.is_empty() && !topic.bytes().any(|it| matches!(it, 0 | b'+' | b'#'))
}

/// Whether a new event may have this topic: a [name](is_name) with nothing [discouraged](is_discouraged).
#[inline]
pub fn is_publishable(topic: &str) -> bool {
    is_plain(topic) || is_name(topic) && !topic.chars().any(is_discouraged)
}

/// What [`is_publishable`] asks, for refusals.
pub const NOT_PUBLISHABLE: &str =
    "a topic cannot be empty, or hold a wildcard (`+` or `#`) or a control character";

/// Whether MQTT lets a receiver hang up on this character, as Mosquitto does: it is a control
/// character or a noncharacter.
pub fn is_discouraged(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe
}

/// Whether it is printable ASCII without a wildcard, as nearly every topic is.
#[inline(always)]
fn is_plain(topic: &str) -> bool {
    let mut rest = topic.as_bytes();
    let &[.., a, b, c, d, e, f, g, h] = rest else {
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'+' | b'#');
        return !rest.is_empty() && rest.iter().all(is_plain);
    };
    // Eight bytes at a time, since a build for size vectorises nothing. The last eight may overlap.
    let mut is_clean = is_plain_part([a, b, c, d, e, f, g, h]);
    while let &[a, b, c, d, e, f, g, h, ref after @ ..] = rest {
        (is_clean, rest) = (is_clean & is_plain_part([a, b, c, d, e, f, g, h]), after);
    }
    is_clean
}

#[inline(always)]
fn is_plain_part(bytes: [u8; 8]) -> bool {
    const EACH: u64 = u64::MAX / 0xff;
    let word = u64::from_ne_bytes(bytes);
    // Each of these sets the top bit of some byte: one below a space, one above `~`, a wildcard.
    let (low, high) = (word.wrapping_sub(EACH * 0x20), word.wrapping_add(EACH) | word);
    // `#` and `+` differ in this one bit.
    let wildcard = ((word | (EACH * 0x08)) ^ (EACH * u64::from(b'+'))).wrapping_sub(EACH);
    (low | high | wildcard) & (EACH << 7) == 0
}

/// Checks that each wildcard fills its level, and that `#` is the last.
pub fn check_filter(filter: &str) -> Result<(), &'static str> {
    if filter.is_empty() {
        return Err("a topic filter cannot be empty");
    }
    let mut levels = levels(filter).peekable();
    while let Some(level) = levels.next() {
        match level {
            "#" if levels.peek().is_some() => return Err("`#` must end a topic filter"),
            "#" | "+" | "" => {}
            _ if is_name(level) => {}
            _ => return Err("a wildcard must fill a whole level of a topic filter"),
        }
    }
    Ok(())
}

/// Whether a valid filter can match more than one topic.
pub fn has_wildcards(filter: &str) -> bool {
    !is_name(filter)
}

/// Whether `topic` is hidden from filters that begin with a wildcard.
#[inline(always)]
pub fn is_system(topic: &str) -> bool {
    topic.as_bytes().first() == Some(&b'$')
}

/// Splits off the first level. Levels are short, so a plain loop beats `str::split_once`.
#[inline]
pub fn first_level(topic: &str) -> (&str, Option<&str>) {
    match topic.bytes().position(|b| b == b'/') {
        Some(slash) => (&topic[..slash], Some(&topic[slash + 1..])),
        None => (topic, None),
    }
}

/// The levels of a topic or filter, empty ones included.
#[inline]
pub fn levels(topic: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(topic);
    std::iter::from_fn(move || {
        let level;
        (level, rest) = first_level(rest?);
        Some(level)
    })
}

/// Whether `filter` matches `topic`. This is the definition to which the indexes are held.
pub fn matches(filter: &str, topic: &str) -> bool {
    if is_system(topic) && !is_system(filter) {
        return false;
    }
    let mut topic = levels(topic);
    for wanted in levels(filter) {
        match (wanted, topic.next()) {
            ("#", _) => return true,
            ("+", Some(_)) => {}
            (_, Some(level)) if level == wanted => {}
            _ => return false,
        }
    }
    topic.next().is_none()
}

/// As much of a topic as a log line shows.
pub fn shown(topic: &str) -> &str {
    topic.char_indices().nth(200).map_or(topic, |(end, _)| &topic[..end])
}

/// What the topics of the feature `presence` begin with.
#[cfg(feature = "presence")]
pub const PRESENCE: &str = "$SYS/broker/presence/";

/// Appends `text` to `topic`, with `%XX` for what `is_fit` refuses and for a `$` that would be first.
#[cfg(any(feature = "_rules", feature = "presence"))]
pub fn append_escaped(topic: &mut String, text: &str, is_fit: impl Fn(char) -> bool) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    for c in text.chars() {
        if !is_fit(c) || (c == '$' && topic.is_empty()) {
            for byte in c.encode_utf8(&mut [0; 4]).bytes().map(usize::from) {
                topic.extend([b'%', HEX[byte >> 4], HEX[byte & 15]].map(char::from));
            }
        } else {
            topic.push(c);
        }
    }
}

/// Whether `c` can stand for itself within one level.
#[cfg(any(feature = "_rules", feature = "presence"))]
pub fn needs_no_escape(c: char) -> bool {
    !(matches!(c, '/' | '+' | '#' | '%') || is_discouraged(c))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    const LEVELS: &[&str] = &["a", "b", "a-", "a0", "", "$x", "é"];

    pub(crate) fn random_topic(rng: &mut fastrand::Rng) -> String {
        let levels: Vec<_> = (0..rng.usize(1..5)).filter_map(|_| rng.choice(LEVELS)).collect();
        let topic = levels.into_iter().copied().collect::<Vec<_>>().join("/");
        if topic.is_empty() { "/".to_owned() } else { topic }
    }

    pub(crate) fn random_filter(rng: &mut fastrand::Rng) -> String {
        let topic = random_topic(rng);
        let mut levels: Vec<_> =
            levels(&topic).map(|level| if rng.u8(..3) == 0 { "+" } else { level }).collect();
        if rng.u8(..3) == 0 {
            levels.truncate(rng.usize(..=levels.len()));
            levels.push("#");
        }
        levels.join("/")
    }

    #[test]
    fn wildcards_match_as_the_specification_says() {
        for (filter, topic, expected) in [
            ("sport/#", "sport", true),
            ("sport/+", "sport", false),
            ("sport/+", "sport/", true),
            ("+/+", "/finance", true),
            ("+", "/finance", false),
            ("+/#", "a", true),
            ("#", "$SYS/load", false),
            ("+/load", "$SYS/load", false),
            ("$SYS/#", "$SYS", true),
            ("a/+", "a/$b", true),
            ("A", "a", false),
        ] {
            assert_eq!(matches(filter, topic), expected, "{filter} on {topic}");
        }
    }

    #[test]
    fn each_character_is_judged_alike_at_any_place() {
        for length in 0..20 {
            for (place, odd) in (0..=length).flat_map(|it| ('\0'..'ǿ').map(move |odd| (it, odd))) {
                let topic = format!("{}{odd}{}", " ".repeat(place), "*".repeat(length - place));
                let is_name_part = !matches!(odd, '\0' | '+' | '#');
                assert_eq!(is_name(&topic), is_name_part, "{topic:?}");
                assert_eq!(is_publishable(&topic), is_name_part && !odd.is_control(), "{topic:?}");
            }
        }
        assert!(!is_publishable("a/\u{fdd0}") && !is_publishable("a/\u{1ffff}"));
        assert!(!is_name(""));
    }

    #[test]
    fn misplaced_wildcards_are_refused() {
        for filter in ["", "a#", "a/#/b", "#/", "a+", "+a/b", "##"] {
            assert!(check_filter(filter).is_err(), "{filter:?}");
        }
        for filter in ["#", "+", "/", "+/+/#", "a//b"] {
            assert_eq!(check_filter(filter), Ok(()), "{filter:?}");
        }
    }

    #[test]
    fn seeking_advances_and_skips_no_match() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut table: Vec<_> = (0..400).map(|_| random_topic(&mut rng)).collect();
        table.sort();
        for _ in 0..200 {
            let filter = random_filter(&mut rng);
            let wanted: Vec<_> = table.iter().filter(|topic| matches(&filter, topic)).collect();
            for miss in table.iter().filter(|topic| !matches(&filter, topic)) {
                let next = seek_past(&filter, miss);
                assert!(next.as_ref().is_none_or(|next| next > miss), "{filter} at {miss}");
                if let Some(first) = wanted.iter().find(|topic| **topic > miss) {
                    assert!(next.is_some_and(|next| next <= **first), "{filter} at {miss}");
                }
            }
        }
    }
}
