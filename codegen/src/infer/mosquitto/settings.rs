//! Turns the value of a directive into a setting of the product.

use toml_edit::Value;

use super::conf::Directive;
use crate::infer::needs::{Needs, Place};

/// Gives a setting a value, and needs the feature that it comes with.
pub(super) fn set(needs: &mut Needs, name: &str, value: impl Into<Value>, place: &Place) {
    if let Some(feature) = needs.feature_of(name) {
        needs.feature(&feature.name, place.to_string());
    }
    needs.settings.push((name.to_owned(), value.into()));
}

/// Does the same, if the setting takes the value.
pub(super) fn try_set(
    needs: &mut Needs,
    name: &str,
    value: impl Into<Value>,
    place: &Place,
) -> Result<(), String> {
    let value = value.into();
    needs.check(name, &value)?;
    set(needs, name, value, place);
    Ok(())
}

/// Sets a limit, unless another directive has set a lower one.
pub(super) fn limit(needs: &mut Needs, name: &str, most: i64, place: &Place) {
    let earlier =
        needs.settings.iter().filter(|it| it.0 == name).filter_map(|it| it.1.as_integer());
    set(needs, name, earlier.fold(most, i64::min), place);
}

/// The keys of one listener or bridge.
#[derive(Clone, Default)]
pub(super) struct Keys<'d>(Vec<Key<'d>>);

#[derive(Clone)]
pub(super) struct Key<'d> {
    pub name: &'static str,
    pub value: Value,
    /// The directive that it comes from.
    pub place: &'d Place,
}

impl<'d> Keys<'d> {
    pub fn add(&mut self, name: &'static str, value: impl Into<Value>, from: &'d Directive) {
        self.0.push(Key { name, value: value.into(), place: &from.place });
    }

    /// Gives a key the value of a directive, if there is one.
    pub fn copy(&mut self, name: &'static str, from: Option<&'d Directive>) {
        from.into_iter().for_each(|it| self.add(name, &it.value, it));
    }

    pub fn get(&self, name: &str) -> Option<&Key<'d>> {
        self.0.iter().find(|it| it.name == name)
    }

    /// A key's value, in a form that can be compared.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|it| it.value.to_string())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Key<'d>> {
        self.0.iter()
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|it| it.name != name);
    }

    /// The settings that they are under a `prefix` such as `bridge.hub`.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (String, &Value)> {
        self.iter().map(move |it| (format!("{prefix}.{}", it.name), &it.value))
    }

    /// Makes them settings under `prefix`.
    pub fn set(&self, prefix: &str, needs: &mut Needs) {
        for Key { name, value, place } in self.iter() {
            set(needs, &format!("{prefix}.{name}"), value.clone(), place);
        }
    }
}

/// A name for a listener or a bridge, like `given` and none of `taken`.
pub(super) fn free_name(kind: &str, given: &str, taken: &[String]) -> String {
    let name = given.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let mut name = format!("{:.40}", name.trim_matches('-'));
    let mut number = taken.len();
    while !name.starts_with(char::is_alphabetic) || taken.contains(&name) {
        number += 1;
        name = format!("{kind}-{number}");
    }
    name
}
