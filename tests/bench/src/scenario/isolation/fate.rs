//! What becomes of a request or a connection.

use std::collections::BTreeMap;
use std::fmt;

/// How a client was not served.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Setback {
    /// With this reason code, unless it was a command.
    Refused(Option<u8>),
    /// With this reason code, if one was read.
    Disconnected(Option<u8>),
    /// The time limit came first.
    Unanswered,
}

/// What a client was served, or why it was not.
pub(super) type Fate<T = ()> = Result<T, Setback>;

/// The fate that an MQTT 5 reason code stands for.
pub(super) fn of_code(code: u8) -> Fate {
    if code < 0x80 { Ok(()) } else { Err(Setback::Refused(Some(code))) }
}

/// Counts fates, as in `3 served, 2 refused (0x97)`. `served` is the word for success.
pub(super) fn tally(served: &str, fates: impl IntoIterator<Item = Fate>) -> String {
    let mut counts = BTreeMap::<Fate, usize>::new();
    for fate in fates {
        *counts.entry(fate).or_default() += 1;
    }
    let is_single = counts.values().sum::<usize>() == 1;
    let parts = counts.into_iter().map(|(fate, count)| {
        let word = fate.map_or_else(|setback| setback.to_string(), |()| served.into());
        if is_single { word } else { format!("{count} {word}") }
    });
    Vec::from_iter(parts).join(", ")
}

impl fmt::Display for Setback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, code) = match *self {
            Self::Refused(code) => ("refused", code),
            Self::Disconnected(code) => ("disconnected", code),
            Self::Unanswered => ("unanswered", None),
        };
        formatter.write_str(word)?;
        code.map_or(Ok(()), |code| write!(formatter, " ({code:#04x})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fates_are_counted_by_kind_and_code() {
        let fates = [0x97, 1, 0x83, 0x97, 0x10].map(of_code);
        assert_eq!(tally("served", fates), "2 served, 1 refused (0x83), 2 refused (0x97)");
        assert_eq!(tally("served", [Err(Setback::Disconnected(None))]), "disconnected");
    }
}
