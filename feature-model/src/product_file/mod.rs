//! Reads a product file, a section at a time, and notes every mistake instead of stopping.
//!
//! Deserializing the file in one piece would end at its first mistake. So the tables are walked,
//! with their spans, and serde reads each value.

mod contents;
mod extensions;
mod features;
mod findings;
mod named;
mod reader;
mod rules;
mod scopes;
mod settings;
mod strings;
mod syntax;

use toml::de::DeTable;

pub(crate) use self::contents::ProductFile;
pub(crate) use self::extensions::{MOST_EXTENSIONS, TEXT_KEYS, read as read_extensions};
use self::reader::{Entry, Node, Reader};
pub(crate) use self::rules::MOST_RULES;
use crate::diagnostic::Diagnostic;
use crate::model::Model;
use crate::product::{Optimize, Product};
use crate::source::Source;
use crate::wording::{canonical, nearest, quoted};

const TOP_KEYS: &[&str] = &[
    "name",
    "version",
    "license",
    "features",
    "settings",
    "rule",
    "test",
    "scope",
    "extensions",
    "build",
];

pub(crate) fn read<'m>(model: &'m Model, source: &Source) -> (ProductFile<'m>, Vec<Diagnostic>) {
    let (document, mut diagnostics) = syntax::parse(source);
    let mut reader = Reader::new(model, &source.text);
    reader.document(&document);

    // From the first syntax error on, the tables are the parser's guess.
    let first_bad_line =
        diagnostics.iter().filter_map(Diagnostic::offset).min().map(|at| source.line(at));
    if first_bad_line.is_some() {
        reader.doubt_all_features();
    }
    diagnostics.extend(reader.diagnostics.into_iter().filter(|diagnostic| {
        first_bad_line.is_none_or(|end| diagnostic.offset().is_some_and(|at| source.line(at) < end))
    }));
    (reader.file, diagnostics)
}

impl Reader<'_, '_> {
    fn document(&mut self, document: &DeTable) {
        let (mut has_name, mut rules, mut scopes, mut extensions) = (false, None, None, None);
        for entry in self.entries(document) {
            let key = canonical(entry.key);
            match key.as_str() {
                "name" => {
                    has_name = true;
                    self.name(entry.value);
                }
                "version" => self.version(entry.value),
                "license" => self.license(entry.value),
                "features" => self.features(&entry),
                "settings" => self.settings(&entry),
                "rule" => rules = Some(entry),
                // Only `brokersmith test` reads them.
                "test" => _ = self.tables(&entry),
                "scope" => scopes = Some(entry),
                "extensions" => extensions = Some(entry),
                "build" => self.build(&entry),
                _ => {
                    let is_selection = nearest(&key, ["features"]).is_some()
                        || self.model.dimensions.iter().any(|it| it.name == key);
                    if is_selection {
                        self.doubt_all_features();
                    }
                    self.unknown("key", entry.key, entry.span, TOP_KEYS);
                }
            }
        }
        if !has_name {
            let help = "begin the file with a line such as `name = \"my-broker\"`".to_owned();
            self.report(Diagnostic::error("the product has no `name`").help(help));
        }
        if let Some(section) = extensions {
            self.select_exports(&section);
        }
        self.apply_defaults();
        self.select_for_settings();
        self.check_empty_lists();
        if let Some(section) = rules {
            self.rules(&section);
        }
        if let Some(section) = scopes {
            self.scopes(&section);
        }
    }

    fn name(&mut self, value: &Node) {
        let Some(name) = self.value::<String>(value, "`name`", "a string") else { return };
        match Product::check_name(&name) {
            Ok(()) => self.file.name = Some(name),
            Err(why) => self.report(
                Diagnostic::error(format!("{} cannot be a product's name", quoted(&name)))
                    .label(value.span(), why),
            ),
        }
    }

    fn version(&mut self, value: &Node) {
        const EXPECTED: &str = "a version such as \"1.4.0\"";
        let Some(text) = self.value::<String>(value, "`version`", EXPECTED) else { return };
        match semver::Version::parse(&text) {
            Ok(_) => self.file.version = Some(text),
            Err(why) => self.invalid(value, "`version`", format!("expected {EXPECTED}: {why}")),
        }
    }

    fn license(&mut self, value: &Node) {
        const EXPECTED: &str = "an SPDX expression such as \"MIT OR Apache-2.0\"";
        let Some(text) = self.value::<String>(value, "`license`", EXPECTED) else { return };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || " ().+-:".contains(c);
        if text.chars().all(is_allowed) && !text.trim().is_empty() {
            self.file.license = Some(text);
        } else {
            self.invalid(value, "`license`", format!("expected {EXPECTED}"));
        }
    }

    fn build(&mut self, section: &Entry) {
        const EXPECTED: &str = "`speed` or `size`";
        for Entry { key, span, value } in self.section(section) {
            if canonical(key) != "optimize" {
                self.unknown("key", key, span, &["optimize"]);
            } else if let Some(goal) = self.value::<String>(value, "`optimize`", EXPECTED) {
                match canonical(&goal).as_str() {
                    "speed" => self.file.optimize = Optimize::Speed,
                    "size" => self.file.optimize = Optimize::Size,
                    _ => self.invalid(value, "`optimize`", format!("expected {EXPECTED}")),
                }
            }
        }
    }
}
