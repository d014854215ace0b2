//! Comparing and joining text at compile time.

pub(super) const fn are_equal(left: &str, right: &str) -> bool {
    matches!(after(left, right), Some([]))
}

/// Whether `topic` has all the levels of `parent`, and then more.
pub const fn is_below(topic: &str, parent: &str) -> bool {
    matches!(after(topic, parent), Some([b'/', ..]))
}

/// What follows `prefix` in `text`, if that begins with it.
const fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a [u8]> {
    let (mut text, mut prefix) = (text.as_bytes(), prefix.as_bytes());
    while let ([a, more_text @ ..], [b, more_prefix @ ..]) = (text, prefix) {
        if *a != *b {
            return None;
        }
        (text, prefix) = (more_text, more_prefix);
    }
    if prefix.is_empty() { Some(text) } else { None }
}

/// The bytes that `parts` have together.
pub const fn length(parts: &[&str]) -> usize {
    match parts {
        [] => 0,
        [first, rest @ ..] => first.len() + length(rest),
    }
}

/// `parts`, one after another. `N` is their [`length`].
pub const fn join<const N: usize>(mut parts: &[&str]) -> [u8; N] {
    let mut bytes = [0; N];
    let mut free: &mut [u8] = &mut bytes;
    while let [first, rest @ ..] = parts {
        let (head, tail) = free.split_at_mut(first.len());
        head.copy_from_slice(first.as_bytes());
        (free, parts) = (tail, rest);
    }
    bytes
}

/// What [`join`] has given, as text.
pub const fn text(bytes: &[u8]) -> &str {
    match str::from_utf8(bytes) {
        Ok(text) => text,
        Err(_) => panic!("joined text is text"),
    }
}
