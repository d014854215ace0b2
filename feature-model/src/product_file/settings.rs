//! The `[settings]` section.

use serde::Deserialize;
use toml::de::DeValue;

use super::contents::Assignment;
use super::reader::{Entry, Node, Reader, items};
use crate::diagnostic::Diagnostic;
use crate::setting::{PLAIN_ONLY, Setting, Type, Value};
use crate::source::Span;
use crate::wording::{canonical, did_you_mean, nearest, quoted};

const NO_ADDRESS: &str = "expected at least one address";

/// A value as TOML types it. It is read from its text, like a flag's, so quotes are optional.
#[derive(Deserialize)]
#[serde(untagged)]
enum Scalar {
    Text(String),
    Integer(i64),
    Real(f64),
    Boolean(bool),
}

impl<'m> Reader<'m, '_> {
    pub(super) fn settings(&mut self, section: &Entry) {
        for entry in self.section(section) {
            self.descend(entry.key, &entry);
        }
    }

    /// Selects the features that values need, as a `tls://` listener does.
    pub(super) fn select_for_settings(&mut self) {
        let needs =
            self.file.settings.iter().filter(|it| !it.setting.is_exported).filter_map(|it| {
                let need = self.model.parsers.needs(&it.setting.name, it.value.as_ref()?)?;
                Some((it.whole_name(), need, it.key.clone()))
            });
        for (name, (of, reason), key) in Vec::from_iter(needs) {
            self.need(&quoted(&name), of, reason, key);
        }
        let secure =
            self.file.settings.iter().filter(|it| it.value.as_ref().is_some_and(Value::needs_tls));
        let secure: Vec<_> = secure.map(|it| (it.setting, it.owner, it.key.clone())).collect();
        for (setting, owner, key) in secure {
            let name = quoted(&setting.name);
            if owner.is_some_and(|feature| feature.origin.is_some()) {
                self.invalid_at(key, &name, PLAIN_ONLY);
            } else {
                self.need(&name, "tls", "it has a `tls://` address", key);
            }
        }
    }

    /// A transport may go without an address only where listeners can come from elsewhere.
    pub(super) fn check_empty_lists(&mut self) {
        let wanted = self.file.wanted();
        if wanted.iter().any(|id| self.model.get(*id).wiring.fills("listener-source")) {
            return;
        }
        for (setting, span) in std::mem::take(&mut self.file.empty_lists) {
            self.invalid_at(span, &quoted(&setting.name), NO_ADDRESS);
        }
    }

    /// Joins the keys of nested tables, so that it does not matter how a dotted name is written.
    fn descend(&mut self, name: &str, entry: &Entry) {
        let spelled = canonical(name);
        let known =
            self.model.settings().find_map(|(setting, owner)| match setting.around_name() {
                Some((before, after)) => {
                    let rest = spelled.strip_prefix(before)?.strip_prefix('.')?;
                    let instance = rest.strip_suffix(after)?.strip_suffix('.')?;
                    Some((setting, owner, Some(instance.to_owned())))
                }
                None => (canonical(&setting.name) == spelled).then_some((setting, owner, None)),
            });
        match (known, entry.value.get_ref()) {
            (Some((setting, owner, instance)), _) => {
                let key = self.whole_key(name, entry);
                if let Some(instance) = instance.as_deref().filter(|it| !is_instance(it)) {
                    let why = "expected 1 to 64 ASCII letters, digits and `-`".to_owned();
                    let title = format!("{} cannot be a name in a setting", quoted(instance));
                    return self.report(Diagnostic::error(title).label(key, why));
                }
                let mut given = self.file.settings.iter();
                if let Some(first) =
                    given.find(|set| set.setting.name == setting.name && set.instance == instance)
                {
                    return self.repeated(name, first.key.clone(), key);
                }
                let value = match setting.r#type {
                    Type::Addresses => self.addresses(setting, entry.value),
                    Type::Texts => Some(self.texts(setting, entry.value)),
                    _ => self.scalar(setting, entry.value),
                };
                let place = entry.value.span();
                self.file.settings.push(Assignment { setting, instance, owner, key, place, value });
            }
            (None, DeValue::Table(table)) => {
                for inner in self.entries(table) {
                    self.descend(&format!("{name}.{}", inner.key), &inner);
                }
            }
            // It may be a setting of an extension that could not be loaded.
            (None, _) if self.model.is_partial() => {}
            (None, _) => self.unknown_setting(name, entry),
        }
    }

    /// The span of a dotted key, where the parser gives only that of its last part.
    fn whole_key(&self, name: &str, entry: &Entry) -> Span {
        let before = self.text.get(..entry.span.end).and_then(|text| text.strip_suffix(name));
        before.map_or(entry.span.start, str::len)..entry.span.end
    }

    fn unknown_setting(&mut self, name: &str, entry: &Entry) {
        let instance = name.split('.').nth(1).unwrap_or_default();
        let names =
            Vec::from_iter(self.model.settings().map(|it| it.0.name.replace("NAME", instance)));
        let help = (nearest(name, names.iter().map(String::as_str)).map(did_you_mean))
            .or_else(|| self.home_of(entry.key))
            .unwrap_or_else(|| "`brokersmith features` lists the settings".to_owned());
        let title = format!("unknown setting {}", quoted(name));
        self.report(Diagnostic::error(title).at(self.whole_key(name, entry)).help(help));
    }

    fn scalar(&mut self, setting: &Setting, node: &Node) -> Option<Value> {
        let name = quoted(&setting.name);
        let text = match node.get_ref() {
            // As digits, so that one too large for TOML is refused as too large.
            DeValue::Integer(number) if number.radix() == 10 => number.as_str().replace('+', ""),
            _ => match self.value(node, &name, &setting.accepts())? {
                Scalar::Text(text) => text,
                Scalar::Integer(number) => number.to_string(),
                Scalar::Real(number) => format!("{number:?}"),
                Scalar::Boolean(on) => on.to_string(),
            },
        };
        setting.read(&text, self.model.parsers).map_err(|why| self.invalid(node, &name, why)).ok()
    }

    fn texts(&mut self, setting: &Setting, node: &Node) -> Value {
        if let Some(table) =
            node.get_ref().as_table().filter(|_| setting.name.ends_with(".columns"))
        {
            let pairs = table.iter().filter_map(|(name, value)| {
                let text: String =
                    self.value(value, &quoted(name.get_ref()), "an expression in a string")?;
                Some(format!("{}={text}", name.get_ref()))
            });
            return Value::Texts(pairs.collect());
        }
        let each = items(node).iter().filter_map(|item| self.scalar(setting, item));
        Value::Texts(
            each.flat_map(|it| if let Value::Texts(one) = it { one } else { Vec::new() }).collect(),
        )
    }

    fn addresses(&mut self, setting: &'m Setting, node: &Node) -> Option<Value> {
        if items(node).is_empty() && !setting.is_exported {
            self.file.empty_lists.push((setting, node.span()));
            return Some(Value::Addresses(Vec::new()));
        } else if items(node).is_empty() {
            self.invalid(node, &quoted(&setting.name), NO_ADDRESS);
        }
        let mut all = Vec::new();
        for item in items(node) {
            if let Some(Value::Addresses(addresses)) = self.scalar(setting, item) {
                all.extend(addresses);
            }
        }
        (!all.is_empty()).then_some(Value::Addresses(all))
    }
}

fn is_instance(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
