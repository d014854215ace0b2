//! Reads a product file, a section at a time, and notes every mistake instead of stopping.
//!
//! Deserializing the file in one piece would end at its first mistake. So the tables are walked,
//! with their spans, and serde reads each value.

mod extensions;
mod features;
mod findings;
mod rules;
mod scopes;
mod settings;
mod strings;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(crate) use self::extensions::{MOST_EXTENSIONS, TEXT_KEYS, read as read_extensions};
pub(crate) use self::findings::Need;
pub(crate) use self::rules::MOST_RULES;
use crate::diagnostic::Diagnostic;
use crate::model::{FeatureId, Model, Selection};
use crate::product::{Optimize, Product};
use crate::rule::Rule;
use crate::scope::Scope;
use crate::source::{Source, Span};
use crate::wording::{canonical, did_you_mean, listed, nearest, quoted};

/// What could be read of a product file.
#[derive(Default)]
pub(crate) struct ProductFile<'m> {
    pub name: Option<String>,
    /// The dimensions that it gives, and where.
    pub dimensions: BTreeMap<&'m str, Span>,
    /// The features that it names, and where, in the order of the file.
    pub named: Vec<(FeatureId, Span)>,
    /// The features of the dimensions that it leaves out.
    pub defaults: Vec<FeatureId>,
    /// The dimensions in which a mistake may hide features that the file means to select.
    pub in_doubt: BTreeSet<&'m str>,
    pub settings: Vec<settings::Assignment<'m>>,
    pub optimize: Optimize,
    pub rules: Vec<Rule>,
    pub exclusions: Vec<rules::Exclusion>,
    pub scopes: Vec<Scope>,
    /// The features that only rules and scopes ask for.
    pub needs: Vec<Need>,
    /// The features that a rule or a scope uses, if the product has them.
    pub used_by_rules: Selection,
    /// Whether a mistake may hide that one of those uses a feature.
    pub rules_in_doubt: bool,
}

impl ProductFile<'_> {
    /// The features that it selects: by default, by name, or through a rule.
    pub fn wanted(&self) -> Vec<FeatureId> {
        let named = self.named.iter().map(|(id, _)| *id);
        let needed = self.needs.iter().map(|need| need.feature);
        self.defaults.iter().copied().chain(named).chain(needed).collect()
    }
}

type Node<'t> = Spanned<DeValue<'t>>;

/// A key of a table, and its value.
struct Entry<'t> {
    key: &'t str,
    span: Span,
    value: &'t Node<'t>,
}

struct Reader<'m, 's> {
    model: &'m Model,
    text: &'s str,
    file: ProductFile<'m>,
    diagnostics: Vec<Diagnostic>,
}

const TOP_KEYS: &[&str] = &["name", "features", "settings", "rule", "scope", "extensions", "build"];

pub(crate) fn read<'m>(model: &'m Model, source: &Source) -> (ProductFile<'m>, Vec<Diagnostic>) {
    let (document, mut diagnostics) = syntax::parse(source);
    let mut reader =
        Reader { model, text: &source.text, file: ProductFile::default(), diagnostics: Vec::new() };
    reader.document(&document);

    // From the first slip of syntax on, the tables are the parser's guess.
    let sound = diagnostics.iter().filter_map(Diagnostic::offset).min().map(|at| source.line(at));
    if sound.is_some() {
        reader.doubt_all_features();
    }
    diagnostics.extend(reader.diagnostics.into_iter().filter(|diagnostic| {
        sound.is_none_or(|end| diagnostic.offset().is_some_and(|at| source.line(at) < end))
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
                "features" => self.features(&entry),
                "settings" => self.settings(&entry),
                "rule" => rules = Some(entry),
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

    fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// A table's entries in the order of the file, less those that respell an earlier key.
    fn entries<'t>(&mut self, table: &'t DeTable<'t>) -> Vec<Entry<'t>> {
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

    fn section<'t>(&mut self, section: &Entry<'t>) -> Vec<Entry<'t>> {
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
    fn tables<'t>(&mut self, section: &Entry<'t>) -> &'t [Node<'t>] {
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

    fn value<T: DeserializeOwned>(&mut self, node: &Node, of: &str, expected: &str) -> Option<T> {
        let value = T::deserialize(node.clone().into_deserializer()).ok();
        if value.is_none() {
            let found = node.get_ref().type_str();
            let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
            self.invalid(node, of, format!("found {article} {found}, but expected {expected}"));
        }
        value
    }

    fn invalid(&mut self, node: &Node, of: &str, why: String) {
        self.report(Diagnostic::error(format!("invalid value for {of}")).label(node.span(), why));
    }

    fn repeated(&mut self, key: &str, first: Span, again: Span) {
        let title = format!("{} is given twice", quoted(key));
        self.report(Diagnostic::error(title).at(again).label(first, "first given here"));
    }

    fn unknown(&mut self, what: &str, key: &str, span: Span, known: &[&str]) {
        let known = || known.iter().copied();
        let help = (self.home_of(key))
            .or_else(|| nearest(key, known()).map(did_you_mean))
            .unwrap_or_else(|| format!("expected {}", listed(known(), "or")));
        let title = format!("unknown {what} {}", quoted(key));
        self.report(Diagnostic::error(title).at(span).help(help));
    }

    /// Where a key belongs that is right in itself but stands in the wrong table.
    fn home_of(&self, key: &str) -> Option<String> {
        let key = canonical(key);
        let model = self.model;
        let is_prefix = |name: &str| name.split('.').next() == Some(&key);
        let mut homes = Vec::new();
        if key == "name" {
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
fn items<'t>(node: &'t Node<'t>) -> &'t [Node<'t>] {
    match node.get_ref() {
        DeValue::Array(items) => items,
        _ => std::slice::from_ref(node),
    }
}
