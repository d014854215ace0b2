//! The input of the targets that take a key of a subscription.

/// A text, and after an empty line, the payloads of events, one a line.
pub struct Case<'a> {
    /// The value of `where` or `notify`.
    pub text: &'a str,
    /// What is published.
    pub payloads: Vec<&'a str>,
}

impl<'a> Case<'a> {
    /// `None` unless `input` is UTF-8, as all that reaches these parsers is.
    pub fn parse(input: &'a [u8]) -> Option<Self> {
        let input = str::from_utf8(input).ok()?;
        let (text, payloads) = input.split_once("\n\n").unwrap_or((input, "{}"));
        Some(Self { text, payloads: payloads.lines().collect() })
    }
}
