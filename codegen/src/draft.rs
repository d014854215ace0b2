//! Writes and changes product files, and keeps their comments and layout.

use anyhow::{Context, Result};
use brokersmith_model::{Feature, Model, Source};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value};
use toml_parser::lexer::TokenKind;

/// A product file with just these features.
pub(crate) fn of(model: &Model, name: &str, features: &[&Feature]) -> String {
    let mut text = format!("name = \"{name}\"\n\n[features]\n");
    for dimension in model.dimensions() {
        let own = features.iter().filter(|it| it.dimension == dimension.name).map(|it| &it.name);
        text += &format!("{:12} = {}\n", dimension.name, Array::from_iter(own));
    }
    text
}

/// A product file that is being changed.
pub(crate) struct Draft(pub DocumentMut);

/// Product files take names in any case, and with `_` for `-`.
pub(crate) fn canonical(name: &str) -> String {
    name.replace('_', "-").to_ascii_lowercase()
}

fn is_same(a: &str, b: &str) -> bool {
    canonical(a) == canonical(b)
}

/// Whether a setting begins as those of a feature do, which need not be with its name.
pub(crate) fn is_setting_of(feature: &Feature, setting: &str) -> bool {
    let first = |name| str::split(name, '.').next().unwrap_or_default();
    let mut own = feature.settings.iter().map(|it| it.name.as_str()).chain([&*feature.name]);
    own.any(|name| is_same(first(name), first(setting)))
}

fn key_in(table: &dyn TableLike, name: &str) -> Option<String> {
    table.iter().map(|(key, _)| key).find(|key| is_same(key, name)).map(str::to_owned)
}

/// Replaces a value, and leaves the comments around it.
fn put(table: &mut dyn TableLike, name: &str, mut new: Value) {
    match key_in(table, name).and_then(|key| table.get_mut(&key)?.as_value_mut()) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => _ = table.insert(name, Item::Value(new)),
    }
}

/// Gives a key a value, or takes it out.
pub(crate) fn set_key(table: &mut dyn TableLike, name: &str, value: Option<Value>) {
    match (value, key_in(table, name)) {
        (Some(value), _) => put(table, name, value),
        (None, Some(key)) => _ = table.remove(&key),
        (None, None) => {}
    }
}

fn comments_in(text: Option<&toml_edit::RawString>) -> Option<&str> {
    text?.as_str().filter(|text| text.contains('#'))
}

impl Draft {
    pub fn parse(text: &str) -> Result<Self> {
        text.parse().map(Self).ok().context("the file is not TOML; mend that first")
    }

    /// Its text, for the checker.
    pub fn source(&self) -> Source {
        Source::new("draft.toml", self.0.to_string().as_bytes())
    }

    pub fn section(&mut self, name: &str) -> Result<&mut dyn TableLike> {
        let key = key_in(self.0.as_table(), name).unwrap_or(name.to_owned());
        let section = self.0.entry(&key).or_insert_with(toml_edit::table);
        section
            .as_table_like_mut()
            .with_context(|| format!("`{name}` is no table; mend that first"))
    }

    /// All the `[[name]]` of the file.
    pub fn sections(&mut self, name: &str) -> Result<&mut ArrayOfTables> {
        let key = key_in(self.0.as_table(), name).unwrap_or(name.to_owned());
        let all = self.0.entry(&key).or_insert_with(toml_edit::array).as_array_of_tables_mut();
        all.with_context(|| {
            format!("`{name}` is not written as `[[{name}]]`; change it in the text")
        })
    }

    /// Adds a feature or takes it out. `chosen` are those of its dimension, which the file may
    /// have without naming them.
    pub fn switch(&mut self, feature: &Feature, is_on: bool, chosen: &[&str]) -> Result<()> {
        let features = self.section("features")?;
        let written = key_in(features, &feature.dimension)
            .and_then(|key| features.get(&key)?.as_array().cloned());
        let mut list = written.unwrap_or_else(|| chosen.iter().copied().collect());
        let position =
            list.iter().position(|it| it.as_str().is_some_and(|it| is_same(it, &feature.name)));
        match (position, is_on) {
            (None, true) => append(&mut list, &feature.name),
            (Some(position), false) => remove(&mut list, position),
            _ => {}
        }
        put(features, &feature.dimension, list.into());
        Ok(())
    }

    pub fn set_optimize(&mut self, goal: &str) -> Result<()> {
        put(self.section("build")?, "optimize", goal.into());
        Ok(())
    }

    pub fn rename(&mut self, name: &str) {
        put(self.0.as_table_mut(), "name", name.into());
    }

    pub fn replace_features(&mut self, mut new: Item) {
        let old = key_in(self.0.as_table(), "features").and_then(|key| self.0.remove(&key));
        if let Some(table) = new.as_table_mut() {
            table.set_position(old.and_then(|it| it.as_table()?.position()).or(Some(0)));
            table.decor_mut().set_prefix("\n");
        }
        self.0.insert("features", new);
    }

    /// Takes out all settings of a feature.
    pub fn forget_settings_of(&mut self, feature: &Feature) -> Result<()> {
        let is_its = |key: &&str| is_setting_of(feature, key);
        let settings =
            key_in(self.0.as_table(), "settings").and_then(|key| self.0.get(&key)?.as_table_like());
        let keys = settings.into_iter().flat_map(|it| it.iter()).map(|(key, _)| key).filter(is_its);
        Vec::from_iter(keys.map(str::to_owned)).iter().try_for_each(|key| self.set(key, None))
    }

    /// The text without the comment that it begins with.
    pub fn without_heading(&self) -> String {
        let text = self.0.to_string();
        text.split_inclusive('\n')
            .skip_while(|it| it.trim().is_empty() || it.starts_with('#'))
            .collect()
    }

    /// The settings that the file has, by their dotted names.
    pub fn settings(&self) -> Vec<(String, &Value)> {
        fn collect<'a>(item: &'a Item, name: String, all: &mut Vec<(String, &'a Value)>) {
            match item.as_table_like() {
                Some(table) => {
                    table.iter().for_each(|(key, it)| collect(it, format!("{name}.{key}"), all))
                }
                None => all.extend(
                    item.as_value().map(|it| (canonical(name.trim_start_matches('.')), it)),
                ),
            }
        }
        let (mut all, key) = (Vec::new(), key_in(self.0.as_table(), "settings"));
        key.into_iter().for_each(|key| collect(&self.0[&key], String::new(), &mut all));
        all
    }

    /// Gives a setting a value, wherever and however the file has it, or takes it out.
    pub fn set(&mut self, name: &str, value: Option<Value>) -> Result<()> {
        set_in(self.section("settings")?, name, value)
    }

    /// Its text, with the comments of `earlier` that have lost their place, since they may have been
    /// about more than what has gone. Each goes to the end of the table that it stood in, or of the
    /// last before that which is left.
    pub fn with_comments_of(&self, earlier: &str) -> String {
        let mut text = self.0.to_string();
        let mut kept = Vec::from_iter(landmarks(&text).map(|(_, it)| it.to_owned()));
        let mut table = None;
        for (_, mark) in landmarks(earlier) {
            let is_kept =
                kept.iter().position(|it| it == mark).map(|at| kept.swap_remove(at)).is_some();
            if is_kept && mark.starts_with('[') {
                table = Some(mark);
            } else if !is_kept && mark.starts_with('#') {
                text.insert_str(end_of(table, &text), &format!("\n{mark}"));
            }
        }
        text
    }
}

/// Where the table with this header ends, or else what stands before all tables.
fn end_of(header: Option<&str>, text: &str) -> usize {
    let headers = landmarks(text).filter(|it| it.1.starts_with('['));
    let mut later = headers.skip_while(|it| header.is_some_and(|own| it.1 != own));
    let next = later.nth(header.is_some().into()).map_or(text.len(), |it| it.0);
    text[..next].trim_end().len()
}

/// Each comment and each table's header, with its offset.
fn landmarks(text: &str) -> impl Iterator<Item = (usize, &str)> {
    toml_parser::Source::new(text).lex().filter_map(|token| {
        let (start, end) = (token.span().start(), token.span().end());
        let (before, rest) = text.split_at(start);
        match token.kind() {
            TokenKind::Comment => Some((start, text[start..end].trim_end())),
            TokenKind::LeftSquareBracket if before.is_empty() || before.ends_with('\n') => {
                rest.split_inclusive(']').next().map(|header| (start, header))
            }
            _ => None,
        }
    })
}

fn append(list: &mut Array, name: &str) {
    let last = list.iter().last().and_then(|it| it.decor().prefix()?.as_str());
    let Some((_, indent)) = last.and_then(|before| before.rsplit_once('\n')) else {
        return list.push(name);
    };
    // In a list of one to a line, the comment after the last stays with that one.
    let after = comments_in(Some(list.trailing()))
        .and_then(|it| it.rsplit_once('\n'))
        .map_or("", |it| it.0);
    list.push_formatted(Value::from(name).decorated(format!("{after}\n{indent}"), ""));
    list.set_trailing("\n");
    list.set_trailing_comma(true);
}

fn remove(list: &mut Array, position: usize) {
    let gone = list.remove(position);
    let before = gone.decor().prefix().and_then(|it| it.as_str()).unwrap_or_default();
    // What stands before an item is the comment of the last, and what follows it is its own.
    let joined = |after: &str| match (before.rsplit_once('\n'), after.split_once('\n')) {
        (Some((kept, _)), Some((_, rest))) => format!("{kept}\n{rest}"),
        _ => before.to_owned(),
    };
    match list.get_mut(position).map(Value::decor_mut) {
        Some(next) => {
            next.set_prefix(joined(next.prefix().and_then(|it| it.as_str()).unwrap_or_default()))
        }
        None if before.contains('\n') => {
            list.set_trailing(joined(list.trailing().as_str().unwrap_or_default()))
        }
        None => {}
    }
}

fn set_in(table: &mut dyn TableLike, name: &str, value: Option<Value>) -> Result<()> {
    // A key in quotes may have dots of its own.
    let mut cuts = name.rmatch_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
    let cut = cuts.find(|(first, _)| key_in(table, first).is_some()).or(name.split_once('.'));
    let Some((first, rest)) = cut.filter(|_| key_in(table, name).is_none()) else {
        set_key(table, name, value);
        return Ok(());
    };
    let mut dotted = Table::new();
    dotted.set_dotted(true);
    let key = key_in(table, first).unwrap_or(first.to_owned());
    let inner = table.entry(&key).or_insert(Item::Table(dotted)).as_table_like_mut();
    let inner = inner.with_context(|| format!("`{first}` is no table; mend that first"))?;
    set_in(inner, rest, value)?;
    if inner.is_empty() && inner.is_dotted() {
        table.remove(&key);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Draft;

    #[test]
    fn a_comment_that_loses_its_key_stays_in_its_table() {
        let text = "[settings]\n# a.b = 1\ndisk.path = 'd'\n\n[build]\noptimize = 'size'\n";
        let mut draft = Draft::parse(text).unwrap();
        draft.set("disk.path", None).unwrap();
        assert_eq!(
            draft.with_comments_of(text),
            "[settings]\n# a.b = 1\n\n[build]\noptimize = 'size'\n"
        );
    }

    #[test]
    fn changes_leave_the_comments_where_they_were() {
        let model = crate::parsers::model().unwrap();
        let text = "# Mine.\nname = \"x\"\n[features] # all\nprotocol = [\"qos\", \"retained\"] # two\nsecurity = [\n  \
             \"tls\", # first\n  \"auth\", # second\n]\n[settings]\n# About the port.\nmqtt.listen = \"127.0.0.1:1\" # one\n\
             # About both.\n\"log.level\" = \"warn\"\n";
        let mut draft = Draft::parse(text).unwrap();
        for (name, is_on) in
            [("qos", false), ("sessions", true), ("acl", true), ("tls", false), ("http", true)]
        {
            draft.switch(model.feature(name).unwrap(), is_on, &["mqtt"]).unwrap();
        }
        draft.set("mqtt.listen", Some("127.0.0.1:2".into())).unwrap();
        draft.set("qos.queue-length", Some(5.into())).unwrap();
        draft.set("log.level", None).unwrap();
        assert_eq!(
            draft.with_comments_of(text),
            "# Mine.\nname = \"x\"\n[features] # all\nprotocol = [\"retained\", \"sessions\"] # two\nsecurity = [\n  \
             \"auth\", # second\n  \"acl\",\n]\ntransport = [\"mqtt\", \"http\"]\n# first\n[settings]\n# About the port.\n\
             mqtt.listen = \"127.0.0.1:2\" # one\nqos.queue-length = 5\n# About both.\n"
        );
    }

    #[test]
    fn a_table_that_goes_leaves_its_comments_and_a_quoted_key_is_found() {
        let text = "[settings]\n\"bridge.a\".user = '#1'\n# Contract 7.\n[settings.bridge.b] # old\nout = [\n'#', # all\n]";
        let mut draft = Draft::parse(text).unwrap();
        draft.set("bridge.a.user", Some("x".into())).unwrap();
        draft.set("bridge", None).unwrap();
        assert_eq!(
            draft.with_comments_of(text),
            "[settings]\n\"bridge.a\".user = \"x\"\n# Contract 7.\n# old\n# all\n"
        );
    }
}
