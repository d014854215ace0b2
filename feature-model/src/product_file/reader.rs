//! What the readers of all sections share: walking tables, reading values, and reporting mistakes.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::contents::ProductFile;
use crate::diagnostic::Diagnostic;
use crate::model::Model;
use crate::source::Span;
use crate::wording::{canonical, did_you_mean, listed, nearest, quoted};

pub(super) type Node<'t> = Spanned<DeValue<'t>>;

/// A key of a table, and its value.
pub(super) struct Entry<'t> {
    pub key: &'t str,
    pub span: Span,
    pub value: &'t Node<'t>,
}

pub(super) struct Reader<'m, 's> {
    pub model: &'m Model,
    pub text: &'s str,
    pub file: ProductFile<'m>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'m, 's> Reader<'m, 's> {
    pub fn new(model: &'m Model, text: &'s str) -> Self {
        Self { model, text, file: ProductFile::default(), diagnostics: Vec::new() }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// A table's entries in the order of the file, less those that respell an earlier key.
    pub fn entries<'t>(&mut self, table: &'t DeTable<'t>) -> Vec<Entry<'t>> {
        let mut entries: Vec<_> = (table.iter())
            .map(|(key, value)| Entry { key: key.get_ref(), span: key.span(), value })
            .collect();
        entries.sort_by_key(|entry| entry.span.start);
        let mut seen = BTreeMap::new();
        entries.retain(|entry| {
            let first = seen.entry(canonical(entry.key)).or_insert_with(|| entry.span.clone());
            let is_first = *first == entry.span;
            if !is_first {
                self.repeated(entry.key, first.clone(), entry.span.clone());
            }
            is_first
        });
        entries
    }

    pub fn section<'t>(&mut self, section: &Entry<'t>) -> Vec<Entry<'t>> {
        if let DeValue::Table(table) = section.value.get_ref() {
            return self.entries(table);
        }
        let name = canonical(section.key);
        let help = format!("write `[{name}]` on a line of its own, and its keys below");
        let title = format!("`{name}` must be a table");
        self.report(Diagnostic::error(title).at(section.span.clone()).help(help));
        Vec::new()
    }

    /// The tables of a section that is written in double brackets.
    pub fn tables<'t>(&mut self, section: &Entry<'t>) -> &'t [Node<'t>] {
        match section.value.get_ref() {
            DeValue::Array(items) if items.iter().all(|item| item.get_ref().is_table()) => items,
            other => {
                let name = canonical(section.key);
                let help = format!("begin each {name} with `[[{name}]]`, in double brackets");
                let title = format!("`{name}` must be a list of tables");
                self.report(Diagnostic::error(title).at(section.span.clone()).help(help));
                if other.is_table() { std::slice::from_ref(section.value) } else { &[] }
            }
        }
    }

    pub fn value<T: DeserializeOwned>(
        &mut self,
        node: &Node,
        of: &str,
        expected: &str,
    ) -> Option<T> {
        let value = T::deserialize(node.clone().into_deserializer()).ok();
        if value.is_none() {
            let found = node.get_ref().type_str();
            let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
            self.invalid(node, of, format!("found {article} {found}, but expected {expected}"));
        }
        value
    }

    pub fn invalid(&mut self, node: &Node, of: &str, why: impl Into<String>) {
        self.invalid_at(node.span(), of, why);
    }

    pub fn invalid_at(&mut self, span: Span, of: &str, why: impl Into<String>) {
        self.report(Diagnostic::error(format!("invalid value for {of}")).label(span, why));
    }

    pub fn repeated(&mut self, key: &str, first: Span, again: Span) {
        let title = format!("{} is given twice", quoted(key));
        self.report(Diagnostic::error(title).at(again).label(first, "first given here"));
    }

    pub fn unknown(&mut self, what: &str, key: &str, span: Span, known: &[&str]) {
        let known = || known.iter().copied();
        let help = (self.home_of(key))
            .or_else(|| nearest(key, known()).map(did_you_mean))
            .unwrap_or_else(|| format!("expected {}", listed(known(), "or")));
        let title = format!("unknown {what} {}", quoted(key));
        self.report(Diagnostic::error(title).at(span).help(help));
    }

    /// Where a key belongs that is right in itself but stands in the wrong table.
    pub fn home_of(&self, key: &str) -> Option<String> {
        let key = canonical(key);
        let model = self.model;
        let is_prefix = |name: &str| name.split('.').next() == Some(&key);
        let mut homes = Vec::new();
        if ["name", "version", "license"].contains(&key.as_str()) {
            homes.push("at the top of the file, above all tables".to_owned());
        } else if key == "optimize" {
            homes.push("under `[build]`".to_owned());
        } else if model.dimensions.iter().any(|dimension| dimension.name == key) {
            homes.push("under `[features]`".to_owned());
        } else if let Some(feature) = model.find(&key) {
            homes.push(format!("in `[features]` as `{} = [\"{key}\"]`", feature.dimension));
        }
        if model.settings().any(|(setting, _)| setting.name == key || is_prefix(&setting.name)) {
            homes.push("under `[settings]`".to_owned());
        }
        (!homes.is_empty()).then(|| format!("`{key}` belongs {}", homes.join(", or ")))
    }
}

/// The items of a list. A lone value counts as a list of one.
pub(super) fn items<'t>(node: &'t Node<'t>) -> &'t [Node<'t>] {
    match node.get_ref() {
        DeValue::Array(items) => items,
        _ => std::slice::from_ref(node),
    }
}
