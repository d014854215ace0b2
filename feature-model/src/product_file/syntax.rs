//! Parses TOML, and names the causes of syntax errors that are hard to see.

use toml::de::DeTable;

use crate::diagnostic::Diagnostic;
use crate::source::Source;

/// As much of the document as could be parsed, and the first error of each faulty line.
pub(super) fn parse(source: &Source) -> (DeTable<'_>, Vec<Diagnostic>) {
    if let Some(span) = source.undecodable().next() {
        let diagnostic = Diagnostic::error("the file is not UTF-8 text")
            .label(span, "this is in another encoding")
            .help("save the file as UTF-8".to_owned());
        return (DeTable::new(), vec![diagnostic]);
    }
    let (document, errors) = DeTable::parse_recoverable(&source.text);
    let mut errors: Vec<_> =
        errors.iter().map(|error| (error.span().unwrap_or(0..0), error.message())).collect();
    errors.sort_by_key(|(span, _)| source.line(span.start));
    errors.dedup_by_key(|(span, _)| source.line(span.start));
    let diagnostics = errors.into_iter().map(|(span, message)| {
        let help = cause(source.line_text(span.start)).map(str::to_owned);
        Diagnostic::error(format!("invalid TOML: {message}")).at(span).help(help)
    });
    (document.into_inner(), diagnostics.collect())
}

fn cause(line: &str) -> Option<&'static str> {
    let code = line.split('#').next().unwrap_or_default();
    let is_invisible = |c: char| {
        (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200B}'..='\u{200F}' | '\u{FEFF}')
    };
    let value = code.split_once('=').map(|(_, value)| value.trim());
    if code.contains(['“', '”', '„', '‘', '’']) {
        Some("this line has typographic quotes; use straight ones (\")")
    } else if code.contains(is_invisible) {
        Some("this line has a no-break space or another invisible character; type it again")
    } else if code.starts_with("```") {
        Some("this is a Markdown fence; remove the line")
    } else if code.trim_start().starts_with([';', '/']) {
        Some("a comment begins with `#`")
    } else if value.is_some_and(|value| {
        value.starts_with(|c: char| c.is_ascii_digit()) && value.parse::<f64>().is_err()
    }) {
        Some("sizes, durations and addresses go in quotes, such as \"5s\"")
    } else {
        None
    }
}
