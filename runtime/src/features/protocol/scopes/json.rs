//! A definition as JSON, with the keys of the product file: in commands, and in the store.

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::definition::{self, Definition, Interface, MAX_ITEMS, Phrase};
use crate::features::common::request::{Entries, convert, to_raw};
use crate::features::sql;
use crate::types::refusal::Refusal;

/// The keys that a request gives a scope.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Patch {
    pub name: Option<String>,
    pub parents: Key<Texts>,
    pub members: Key<Texts>,
    pub export: Key<String>,
    pub export_topics: Key<Texts>,
    pub export_map: Key<Texts>,
    pub import: Key<String>,
    pub import_topics: Key<Texts>,
    pub import_map: Key<Texts>,
    pub context: Key<Pairs>,
    pub delivery: Key<String>,
    pub publishing: Key<Texts>,
}

/// A key that is left out stays as it is, and one that is `null` goes back to its default.
pub(super) struct Key<T>(Option<Option<T>>);

impl<T> Default for Key<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'a, T: Deserialize<'a>> Deserialize<'a> for Key<T> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        Option::deserialize(json).map(|value| Self(Some(value)))
    }
}

impl<T> Key<T> {
    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }

    fn set<U: Default>(
        self,
        key: &str,
        field: &mut U,
        read: impl FnOnce(T) -> Result<U, String>,
    ) -> Result<(), Refusal> {
        if let Some(value) = self.0 {
            let wrong = |why| Refusal::invalid(format!("in `{key}`: {why}"));
            *field = value.map(read).transpose().map_err(wrong)?.unwrap_or_default();
        }
        Ok(())
    }
}

/// A list of strings. A lone string counts as a list of one.
pub(super) struct Texts(Vec<String>);

impl<'a> Deserialize<'a> for Texts {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            One(String),
            Many(Vec<String>),
        }

        let texts = convert(json, "a list of strings", |written| match written {
            Written::One(text) => Some(vec![text]),
            Written::Many(texts) => Some(texts),
        })?;
        check_count(texts.len()).map(|()| Self(texts)).map_err(de::Error::custom)
    }
}

impl Texts {
    fn checked(self, check: fn(&str) -> Result<(), String>) -> Result<Vec<String>, String> {
        self.0.iter().try_for_each(|text| check(text)).map(|()| self.0)
    }
}

/// The properties of a context, as they were written.
pub(super) struct Pairs(Vec<(String, String)>);

impl<'a> Deserialize<'a> for Pairs {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        convert(json, "an object of strings", |Entries(pairs)| Some(Self(pairs)))
    }
}

impl Definition {
    /// Takes each key but `name` that `patch` has.
    pub(super) fn patch(&mut self, patch: Patch) -> Result<(), Refusal> {
        let phrase = |text: String| read_phrase(&text).map(Some);
        let phrases = |Texts(all)| all.iter().map(|text| read_phrase(text)).collect();
        let topics = |all: Texts| all.checked(definition::check_topic).map(Some);
        patch.parents.set("parents", &mut self.parents, |it| it.checked(definition::check_name))?;
        patch
            .members
            .set("members", &mut self.members, |it| it.checked(definition::check_member))?;
        patch.export.set("export", &mut self.export.filter, phrase)?;
        patch.export_topics.set("export-topics", &mut self.export.topics, topics)?;
        patch.export_map.set("export-map", &mut self.export.mappings, phrases)?;
        patch.import.set("import", &mut self.import.filter, phrase)?;
        patch.import_topics.set("import-topics", &mut self.import.topics, topics)?;
        patch.import_map.set("import-map", &mut self.import.mappings, phrases)?;
        patch.context.set("context", &mut self.context, read_context)?;
        patch.delivery.set("delivery", &mut self.delivery, phrase)?;
        patch.publishing.set("publishing", &mut self.publishing, phrases)
    }

    /// An object with each key that is not at its default.
    pub(super) fn to_json(&self) -> Box<RawValue> {
        let mut members = vec![("name".to_owned(), to_raw(&self.name))];
        let mut add = |key: &str, json: Option<_>| members.extend(json.map(|it| (key.into(), it)));
        let texts = |all: &[String]| (!all.is_empty()).then(|| to_raw(&all));
        let phrases = |all: &[Phrase]| texts(&Vec::from_iter(all.iter().map(|it| it.text.clone())));
        add("parents", texts(&self.parents));
        add("members", texts(&self.members));
        for (key, Interface { topics, filter, mappings }) in
            [("export", &self.export), ("import", &self.import)]
        {
            add(key, filter.as_ref().map(|it| to_raw(&it.text)));
            add(&format!("{key}-topics"), topics.as_ref().map(to_raw));
            add(&format!("{key}-map"), phrases(mappings));
        }
        add("context", (!self.context.is_empty()).then(|| to_raw(&Entries(self.context.clone()))));
        add("delivery", self.delivery.as_ref().map(|it| to_raw(&it.text)));
        add("publishing", phrases(&self.publishing));
        to_raw(&Entries(members))
    }
}

fn read_phrase(text: &str) -> Result<Phrase, String> {
    let phrase = Phrase::parse(text).map_err(|mistake| mistake.in_text(text).to_string())?;
    if let Some(warning) = sql::warning(text) {
        log::warn!("a scope has `{text:.200}`, with a warning: {}", warning.in_text(text));
    }
    Ok(phrase)
}

fn read_context(Pairs(entries): Pairs) -> Result<Vec<(String, String)>, String> {
    let mut context: Vec<(String, String)> = Vec::new();
    for (name, value) in entries {
        definition::check_context(&name, &value)?;
        context.retain(|(earlier, _)| *earlier != name);
        context.push((name, value));
        check_count(context.len())?;
    }
    Ok(context)
}

fn check_count(items: usize) -> Result<(), String> {
    if items > MAX_ITEMS { Err(format!("it has more than {MAX_ITEMS} items")) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::common::request::read;
    use crate::types::json_text::Object;

    fn patch(definition: &mut Definition, json: &str) -> Result<(), Refusal> {
        definition.patch(read("scope.change", &Object::parse(json).unwrap())?)
    }

    #[test]
    fn a_key_is_set_kept_or_put_back() {
        let mut scope = Definition { name: "a".into(), ..Definition::default() };
        let all = r#"{"name":"a","parents":["b"],"members":["m*"],"export":"x > 1","export-topics":[],"import-map":["drop(x)"],"context":{"z":"1","a":"2"},"delivery":"one","publishing":["hold"]}"#;
        patch(&mut scope, all).unwrap();
        assert_eq!(scope.to_json().get(), all);
        patch(&mut scope, r#"{"members": "n", "export-topics": null, "context": null}"#).unwrap();
        assert_eq!((scope.members, scope.parents), (vec!["n".into()], vec!["b".into()]));
        assert!(scope.export.topics.is_none() && scope.context.is_empty());
    }

    #[test]
    fn a_refusal_names_the_key() {
        for (json, message) in [
            (r#"{"parents": [1]}"#, "`parents` must be a list of strings"),
            (r#"{"parents": "a b"}"#, "in `parents`: a scope's name"),
            (r#"{"context": {"a": null}}"#, "`context` must be an object of strings"),
            (r#"{"import-topic": []}"#, "`scope.change` takes no `import-topic`"),
        ] {
            let refusal = patch(&mut Definition::default(), json).unwrap_err();
            assert!(refusal.message().starts_with(message), "{refusal}");
        }
    }
}
