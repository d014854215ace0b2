//! The `[extensions]` section. It is read twice: to learn what to add to the model, and then,
//! with the rest of the file, against that model.

use toml::Table;
use toml::de::DeValue;

use super::reader::{Entry, Reader};
use super::syntax;
use crate::diagnostic::Diagnostic;
use crate::extension::Extension;
use crate::model::Model;
use crate::source::Source;
use crate::wording::{canonical, listed, quoted};

/// Each is compiled by itself to learn what it exports.
pub(crate) const MOST_EXTENSIONS: usize = 64;

/// The keys of a dependency whose value is a string.
pub(crate) const TEXT_KEYS: [&str; 8] =
    ["path", "version", "git", "branch", "tag", "rev", "registry", "package"];

/// The extensions that a file names, and the mistakes that keep others from being understood.
pub(crate) fn read(model: &Model, source: &Source) -> (Vec<Extension>, Vec<Diagnostic>) {
    let (document, syntax_errors) = syntax::parse(source);
    let mut reader = Reader::new(model, &source.text);
    let sections = reader.entries(&document);
    let section = sections.iter().find(|entry| canonical(entry.key) == "extensions");
    // Nothing is compiled on the parser's guess.
    let Some(section) = section.filter(|_| syntax_errors.is_empty()) else {
        return Default::default();
    };
    reader.diagnostics.clear();

    let mut entries = reader.section(section);
    if let Some(extra) = entries.get(MOST_EXTENSIONS) {
        let title = format!("a product has at most {MOST_EXTENSIONS} extensions");
        reader.report(Diagnostic::error(title).at(extra.span.clone()));
        entries.clear();
    }
    let extensions = entries.iter().filter_map(|entry| reader.extension(entry)).collect();
    (extensions, reader.diagnostics)
}

impl Reader<'_, '_> {
    /// Selects all that the extensions export. `[features]` must have been read.
    pub(super) fn select_exports(&mut self, section: &Entry) {
        let Some(loaded) = &self.model.loaded else {
            let title = "the extensions of this product have not been loaded";
            return self.report(Diagnostic::error(title).at(section.span.clone()));
        };
        self.diagnostics.extend(loaded.diagnostics.iter().cloned());
        if loaded.is_partial {
            self.doubt_all_features();
        }
        for feature in &self.model.features {
            if let Some(origin) = &feature.origin
                && self.file.named.iter().all(|(id, _)| *id != feature.id)
            {
                self.file.named.push((feature.id, origin.span.clone()));
            }
        }
    }

    fn extension(&mut self, entry: &Entry) -> Option<Extension> {
        let mistakes = self.diagnostics.len();
        let (name, of) = (entry.key, quoted(entry.key));
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(allowed) {
            let why = "a name has ASCII letters, digits, `-` and `_`, and begins with a letter";
            let title = format!("{of} cannot be an extension's name");
            self.report(Diagnostic::error(title).label(entry.span.clone(), why));
        }
        let dependency = match entry.value.get_ref() {
            DeValue::Table(table) => {
                let keys = self.entries(table);
                keys.iter().filter_map(|key| self.dependency_key(key)).collect()
            }
            _ => {
                let expected = "a version, or a table such as `{ path = \"geo\" }`";
                let version: String = self.value(entry.value, &of, expected)?;
                Table::from_iter([("version".to_owned(), version.into())])
            }
        };
        if self.diagnostics.len() == mistakes
            && let Err(why) = check_source(&dependency)
        {
            self.invalid(entry.value, &of, why);
        }
        let extension = Extension { name: name.to_owned(), dependency, span: entry.span.clone() };
        (self.diagnostics.len() == mistakes).then_some(extension)
    }

    fn dependency_key(&mut self, entry: &Entry) -> Option<(String, toml::Value)> {
        let (key, of, node) = (canonical(entry.key), quoted(entry.key), entry.value);
        let value = match key.as_str() {
            "features" => self.value::<Vec<String>>(node, &of, "a list of strings")?.into(),
            "default-features" => self.value::<bool>(node, &of, "`true` or `false`")?.into(),
            key if TEXT_KEYS.contains(&key) => self.value::<String>(node, &of, "a string")?.into(),
            _ => {
                let known = [&TEXT_KEYS[..], &["features", "default-features"]].concat();
                self.unknown("key", entry.key, entry.span.clone(), &known);
                return None;
            }
        };
        Some((key, value))
    }
}

/// Whether the keys say where the crate is, and in only one way.
fn check_source(dependency: &Table) -> Result<(), String> {
    let given = |keys: &[&'static str]| -> Vec<_> {
        keys.iter().copied().filter(|key| dependency.contains_key(*key)).collect()
    };
    let (places, commits) = (given(&["path", "git", "registry"]), given(&["branch", "tag", "rev"]));
    if let Some(keys) = [&places, &commits].into_iter().find(|keys| keys.len() > 1) {
        Err(format!("it takes only one of {}", listed(keys.iter().copied(), "and")))
    } else if let (Some(key), false) = (commits.first(), places == ["git"]) {
        Err(format!("`{key}` needs `git`"))
    } else if given(&["path", "version", "git"]).is_empty() {
        Err("expected a `path`, a `version` or a `git`".to_owned())
    } else {
        Ok(())
    }
}
