//! A definition as JSON, with the keys of the product file: in commands, and in the store.

use super::definition::{self, Definition, Interface, MAX_ITEMS, Phrase};
use crate::features::common::request::Members;
use crate::features::sql;
use crate::types::json_text::{Object, quoted, read_elements, read_string};
use crate::types::refusal::Refusal;

pub(super) const KEYS: &[&str] = &[
    "name",
    "parents",
    "members",
    "export",
    "export-topics",
    "export-map",
    "import",
    "import-topics",
    "import-map",
    "context",
    "delivery",
    "publishing",
];

type Check = fn(&str) -> Result<(), String>;

impl Definition {
    /// Takes each key but `name` that `request` has. A `null` puts a key back to its default.
    pub(super) fn patch(&mut self, request: Members<'_>) -> Result<(), Refusal> {
        for key in KEYS.iter().copied().filter(|key| request.raw(key).is_some()) {
            let wrong = |why: String| Refusal::invalid(format!("in `{key}`: {why}"));
            self.set(key, request.get(key)).map_err(wrong)?;
        }
        Ok(())
    }

    fn set(&mut self, key: &str, json: Option<&str>) -> Result<(), String> {
        let texts = |check: Check| json.map(|json| read_texts(json, check)).transpose();
        let phrases = || -> Result<Vec<_>, String> {
            texts(|_| Ok(()))?.iter().flatten().map(|text| read_phrase(text)).collect()
        };
        let phrase = || {
            let text = json.map(|json| read_string(json).ok_or("expected a string")).transpose()?;
            text.map(|text| read_phrase(&text)).transpose()
        };
        let interface = if key.starts_with("export") { &mut self.export } else { &mut self.import };
        match key {
            "parents" => self.parents = texts(definition::check_name)?.unwrap_or_default(),
            "members" => self.members = texts(definition::check_member)?.unwrap_or_default(),
            "export" | "import" => interface.filter = phrase()?,
            "export-topics" | "import-topics" => interface.topics = texts(definition::check_topic)?,
            "export-map" | "import-map" => interface.mappings = phrases()?,
            "context" => self.context = read_context(json.unwrap_or("{}"))?,
            "delivery" => self.delivery = phrase()?,
            "publishing" => self.publishing = phrases()?,
            _ => {}
        }
        Ok(())
    }

    /// An object with each key that is not at its default.
    pub(super) fn to_json(&self) -> String {
        let mut members = vec![("name".to_owned(), quoted(&self.name))];
        let mut add =
            |key: &str, json: Option<String>| members.extend(json.map(|it| (key.into(), it)));
        let some = |json: String| Some(json).filter(|json| json.len() > "[]".len());
        let phrases = |all: &[Phrase]| some(array(all.iter().map(|it| &it.text)));
        add("parents", some(array(&self.parents)));
        add("members", some(array(&self.members)));
        for (key, Interface { topics, filter, mappings }) in
            [("export", &self.export), ("import", &self.import)]
        {
            add(key, filter.as_ref().map(|it| quoted(&it.text)));
            add(&format!("{key}-topics"), topics.as_ref().map(array));
            add(&format!("{key}-map"), phrases(mappings));
        }
        add(
            "context",
            some(object(self.context.iter().map(|(name, it)| (name.clone(), quoted(it))))),
        );
        add("delivery", self.delivery.as_ref().map(|it| quoted(&it.text)));
        add("publishing", phrases(&self.publishing));
        object(members)
    }
}

/// A lone string counts as a list of one.
fn read_texts(json: &str, check: Check) -> Result<Vec<String>, String> {
    let items = read_elements(json).unwrap_or_else(|| vec![json]);
    let read = |item| {
        let text = read_string(item).ok_or("expected a list of strings")?;
        check(&text).map(|()| text.into_owned())
    };
    check_count(items.len())?;
    items.into_iter().map(read).collect()
}

fn read_phrase(text: &str) -> Result<Phrase, String> {
    let phrase = Phrase::parse(text).map_err(|mistake| mistake.in_text(text).to_string())?;
    if let Some(warning) = sql::warning(text) {
        log::warn!("a scope has `{text:.200}`, with a warning: {}", warning.in_text(text));
    }
    Ok(phrase)
}

fn read_context(json: &str) -> Result<Vec<(String, String)>, String> {
    const EXPECTED: &str = "expected an object of strings";
    let mut context: Vec<(String, String)> = Vec::new();
    for (name, json) in Object::parse(json).map_err(|_| EXPECTED)?.members() {
        let value = read_string(json).ok_or(EXPECTED)?;
        definition::check_context(name, &value)?;
        context.retain(|(earlier, _)| earlier != name);
        context.push((name.to_owned(), value.into_owned()));
        check_count(context.len())?;
    }
    Ok(context)
}

fn check_count(items: usize) -> Result<(), String> {
    if items > MAX_ITEMS { Err(format!("it has more than {MAX_ITEMS} items")) } else { Ok(()) }
}

fn array<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", Vec::from_iter(texts.into_iter().map(|text| quoted(text))).join(","))
}

/// Of names and JSON texts.
pub(super) fn object(members: impl IntoIterator<Item = (String, String)>) -> String {
    let members = members.into_iter().map(|(name, json)| format!("{}:{json}", quoted(&name)));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
