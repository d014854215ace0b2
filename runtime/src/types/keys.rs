//! Reads what a subscriber wants from its string: `[$share/GROUP/][$sub/KEYS/]FILTER`.

use super::topics;
use crate::types::refusal::{Cause, Refusal};

/// The optional keys of a subscription.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keys([Option<Box<str>>; 4]);

impl Keys {
    pub(crate) const NONE: &Self = &Self([None, None, None, None]);
    const NAMES: [&str; 4] = ["where", "dialect", "notify", "since"];
    /// What a missing `dialect` means, unless the product has just one language.
    pub const DEFAULT_DIALECT: &str = "sql";
    /// What a missing `notify` means.
    pub const DEFAULT_NOTIFY: &str = "push";
    /// The property that says when an event came, for a subscription with `since`.
    #[cfg(feature = "history")]
    pub const TIME: &str = "broker-time";
    /// The property that has its offset in the history.
    #[cfg(any(feature = "_client", feature = "history", feature = "http"))]
    pub const OFFSET: &str = "broker-offset";

    /// Whether `name` is one of the keys. Case is ignored: a mistyped `Where` must not leave a
    /// subscription unfiltered.
    pub fn is_key(name: &str) -> bool {
        Self::position(name).is_some()
    }

    fn position(name: &str) -> Option<usize> {
        Self::NAMES.iter().position(|key| key.eq_ignore_ascii_case(name.trim_ascii()))
    }

    /// Sets a key, which must be known and must not have another value already.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        let position = Self::position(name).ok_or_else(|| {
            Refusal::invalid(format!(
                "unknown key `{name:.100}`: the keys are `where`, `dialect`, `notify` and `since`"
            ))
        })?;
        let value = value.trim_ascii_end();
        if **self.0[position].get_or_insert_with(|| value.into()) != *value {
            return Err(Refusal::invalid(format!("`{}` is given twice", Self::NAMES[position])));
        }
        Ok(())
    }

    /// `where`, `dialect` and `notify`, as [`values`](Self::values) gave them.
    #[cfg(feature = "_store")]
    pub fn from_values([expression, dialect, notify]: [Option<&str>; 3]) -> Self {
        Self([expression, dialect, notify, None].map(|value| value.map(Box::from)))
    }

    /// `where`, `dialect` and `notify`.
    #[cfg(feature = "_store")]
    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        self.0[..3].iter().map(Option::as_deref)
    }

    /// The `where`: a filter, or an operator over filters.
    pub fn expression(&self) -> Option<&str> {
        self.0[0].as_deref()
    }

    /// The language of the `where`.
    pub fn dialect(&self) -> Option<&str> {
        self.0[1].as_deref().map(str::trim_ascii)
    }

    /// The call of a notification policy.
    pub fn notify(&self) -> Option<&str> {
        self.0[2].as_deref()
    }

    /// Where in the history the subscription begins.
    pub fn since(&self) -> Option<&str> {
        self.0[3].as_deref()
    }
}

/// A subscription string taken apart, and all its keys.
#[derive(Debug, PartialEq, Eq)]
pub struct SubscriptionRequest<'a> {
    /// The whole string.
    pub name: &'a str,
    /// `$share/GROUP/`, or nothing.
    pub share: &'a str,
    /// `$sub/KEYS/`, or nothing.
    pub prefix: &'a str,
    /// The topic filter.
    pub topic: &'a str,
    /// Its keys, whichever way they came.
    pub keys: Keys,
}

impl<'a> SubscriptionRequest<'a> {
    /// `beside` holds the keys that came beside the string, as names and values.
    pub fn parse(name: &'a str, beside: &[(&str, &str)]) -> Result<Self, Refusal> {
        let malformed = |why| Refusal::new(Cause::Malformed, why);
        let (share, rest) = match split_prefix(name, "$share/") {
            Some((share, group, topic)) if topics::is_name(group) && !topic.is_empty() => {
                (share, topic)
            }
            Some(_) => return Err(malformed("a shared subscription is `$share/GROUP/FILTER`")),
            None => ("", name),
        };
        let mut keys = Keys::default();
        let (prefix, topic) = match split_prefix(rest, "$sub/") {
            Some((prefix, pairs, topic)) => {
                read_keys(pairs, topic, &mut keys)?;
                (prefix, topic)
            }
            None => ("", rest),
        };
        topics::check_filter(topic).map_err(malformed)?;
        if topics::levels(topic).count() > topics::MAX_LEVELS {
            let message = format!("a topic filter has at most {} levels", topics::MAX_LEVELS);
            return Err(Refusal::new(Cause::Limit, message));
        }
        for (key, value) in beside {
            keys.set(key, value)?;
        }
        Ok(Self { name, share, prefix, topic, keys })
    }

    /// The name of the shared group. Keys are no part of it, whichever way they came.
    pub fn group(&self) -> Option<String> {
        (!self.share.is_empty()).then(|| [self.share, self.topic].concat())
    }
}

/// Splits `MARKER LEVEL/REST` into all before `REST`, `LEVEL` and `REST`.
fn split_prefix<'a>(text: &'a str, marker: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (level, rest) = topics::first_level(text.strip_prefix(marker)?);
    let rest = rest.unwrap_or_default();
    Some((&text[..text.len() - rest.len()], level, rest))
}

fn read_keys(pairs: &str, topic: &str, keys: &mut Keys) -> Result<(), Refusal> {
    if topic.is_empty() || pairs.is_empty() {
        return Err(Refusal::invalid("`$sub/` takes keys, then a filter: `$sub/where=a > 1/t/#`"));
    }
    if topic.starts_with("$share/") || topic.starts_with("$sub/") {
        return Err(Refusal::invalid("`$share/GROUP/` goes first, and `$sub/KEYS/` stands once"));
    }
    if !topics::is_name(pairs) {
        return Err(Refusal::invalid("in the keys of `$sub/`, write `+` as %2B and `#` as %23"));
    }
    for pair in pairs.split('&') {
        let (name, value) = pair.split_once('=').ok_or_else(|| {
            Refusal::invalid(format!(
                "`{pair:.100}` is not KEY=VALUE; in a value, write `&` as %26"
            ))
        })?;
        let value = percent_decode(value).ok_or_else(|| {
            Refusal::invalid("in the keys of `$sub/`, `%` begins an escape: write it as %25")
        })?;
        keys.set(name, &value)?;
    }
    Ok(())
}

fn percent_decode(text: &str) -> Option<String> {
    let mut bytes = text.bytes();
    let mut decoded = Vec::with_capacity(text.len());
    while let Some(mut byte) = bytes.next() {
        if byte == b'%' {
            let mut digit = || char::from(bytes.next()?).to_digit(16);
            byte = (digit()? << 4 | digit()?) as u8;
        }
        decoded.push(byte);
    }
    String::from_utf8(decoded).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_prefixes_and_escapes_are_read() {
        let name = "$share/g/$sub/where=a LIKE 'x%25' AND b = 1%2f2&notify=push/t/#";
        let requested = SubscriptionRequest::parse(name, &[("Dialect", " sql")]).unwrap();
        assert_eq!(requested.group().as_deref(), Some("$share/g/t/#"));
        assert_eq!([requested.share, requested.prefix, requested.topic].concat(), name);
        assert_eq!(requested.keys.expression(), Some("a LIKE 'x%' AND b = 1/2"));
        assert_eq!(
            (requested.keys.dialect(), requested.keys.notify()),
            (Some("sql"), Some("push"))
        );
    }

    #[test]
    fn mistakes_in_keys_are_refused_and_bad_filters_are_malformed() {
        for (name, cause, hint) in [
            ("$sub/were=1/t", Cause::Invalid, "unknown key `were`"),
            ("$sub/where=a+1/t", Cause::Invalid, "%2B"),
            ("$sub/where=a LIKE 'x%'/t", Cause::Invalid, "%25"),
            ("$sub/where=%ff/t", Cause::Invalid, "%25"),
            ("$sub/where=a && b/t", Cause::Invalid, "%26"),
            ("$sub/where=a&where=b/t", Cause::Invalid, "twice"),
            ("$sub/where=a", Cause::Invalid, "then a filter"),
            ("$sub/where=a/$share/g/t", Cause::Invalid, "goes first"),
            ("$share/g", Cause::Malformed, "GROUP"),
            ("$share//t", Cause::Malformed, "GROUP"),
            ("$share/+/t", Cause::Malformed, "GROUP"),
            ("a/#/b", Cause::Malformed, "must end"),
            (&"/".repeat(256), Cause::Limit, "256 levels"),
        ] {
            let refusal = SubscriptionRequest::parse(name, &[]).unwrap_err();
            assert_eq!(refusal.cause(), cause, "{name}");
            assert!(refusal.message().contains(hint), "{name}: {refusal}");
        }
    }
}
