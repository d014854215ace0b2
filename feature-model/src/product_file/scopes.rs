//! The `[[scope]]` sections.

use std::collections::BTreeMap;

use toml::de::DeValue;

use super::reader::{Entry, Node, Reader, items};
use crate::diagnostic::Diagnostic;
use crate::rule::Verdict;
use crate::scope::{Scope, ScopeFinding, ScopeKey};
use crate::source::Span;
use crate::wording::{canonical, quoted};

const FEATURE: &str = "scopes";

/// Where the texts of one scope stand.
type Places = BTreeMap<ScopeKey, Vec<Span>>;

impl Reader<'_, '_> {
    /// Reads the scopes. The features that the file selects by itself must be known by now.
    pub(super) fn scopes(&mut self, section: &Entry) {
        let mistakes = self.diagnostics.len();
        let (scopes, places): (Vec<_>, Vec<_>) =
            self.tables(section).iter().map(|node| self.scope(node)).unzip();
        if !scopes.is_empty() {
            let name = section.span.clone();
            match self.model.find(FEATURE).filter(|feature| feature.origin.is_none()) {
                Some(_) => self.need("`[[scope]]`", FEATURE, "it keeps the boundaries", name),
                None => {
                    let title = "`[[scope]]` needs `scopes`, but an extension has taken that name";
                    self.report(Diagnostic::error(title).at(name));
                }
            }
        }
        let mut first_of_name = BTreeMap::new();
        for (scope, places) in scopes.iter().zip(&places) {
            let Some(span) = places.get(&ScopeKey::Name).and_then(|it| it.first()) else {
                continue;
            };
            let first = *first_of_name.entry(scope.name()).or_insert(span);
            if first != span {
                self.repeated(scope.name(), first.clone(), span.clone());
            }
        }
        for finding in self.model.parsers.scopes(self.model, &scopes) {
            let (scope, places) = (&scopes[finding.scope], &places[finding.scope]);
            self.scope_finding(&format!("scope {}", quoted(scope.name())), finding, places);
        }
        self.file.scopes = scopes;
        self.file.rules_in_doubt |= self.diagnostics.len() > mistakes;
    }

    fn scope(&mut self, node: &Node) -> (Scope, Places) {
        let (mut scope, mut places, mut has_name) = (Scope::default(), Places::new(), false);
        let entries = node.get_ref().as_table().map(|table| self.entries(table));
        for Entry { key, span, value } in entries.unwrap_or_default() {
            let Some(&(key, ..)) = ScopeKey::ALL.iter().find(|it| it.1 == canonical(key)) else {
                self.unknown("key", key, span, &ScopeKey::ALL.map(|it| it.1));
                continue;
            };
            has_name |= key == ScopeKey::Name;
            let spans = places.entry(key).or_default();
            if key == ScopeKey::Context {
                (scope.context, *spans) = self.context(value).into_iter().unzip();
                continue;
            }
            let nodes = if key.is_single() { std::slice::from_ref(value) } else { items(value) };
            let texts = scope.texts.entry(key).or_default();
            for node in nodes {
                if let Some(text) = self.value(node, &quoted(key.name()), "a string") {
                    texts.push(text);
                    spans.push(node.span());
                }
            }
        }
        if !has_name {
            let help = "give it a line such as `name = \"line1\"`".to_owned();
            self.report(Diagnostic::error("a scope has no `name`").at(node.span()).help(help));
        }
        (scope, places)
    }

    /// The names are those of properties, in which case and punctuation count.
    fn context(&mut self, node: &Node) -> Vec<((String, String), Span)> {
        let DeValue::Table(table) = node.get_ref() else {
            self.invalid(node, "`context`", "expected a table such as `{ line = \"1\" }`");
            return Vec::new();
        };
        let pairs = table.iter().filter_map(|(name, node)| {
            let value = self.value(node, &quoted(name.get_ref()), "a string")?;
            Some(((name.get_ref().to_string(), value), name.span().start..node.span().end))
        });
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by_key(|(_, span)| span.start);
        pairs
    }

    fn scope_finding(&mut self, who: &str, finding: ScopeFinding, places: &Places) {
        let ScopeFinding { key, item, at, verdict, .. } = finding;
        // A value that is missing or of the wrong type has had its error.
        let Some(whole) = places.get(&key).and_then(|spans| spans.get(item)) else { return };
        // It may call what an extension that could not be loaded exports.
        let is_in_doubt = ScopeKey::PHRASES.contains(&key) && self.model.is_partial();
        if !(matches!(verdict, Verdict::Mistake(_)) && is_in_doubt) {
            self.judge(who, key.name(), verdict, self.place_in(whole, at));
        }
    }
}
