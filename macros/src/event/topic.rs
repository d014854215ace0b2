//! `#[event(topic = "fleet/{id}/position")]`.

use syn::ext::IdentExt;
use syn::{Error, LitStr, Result};

use super::ast::Field;

/// A topic in which a level may stand for a field.
pub(super) struct Topic {
    pub template: LitStr,
    /// The template with `+` for each field.
    pub filter: String,
    /// The fields in it that the type does not declare itself.
    pub inherited: Vec<String>,
}

impl Topic {
    pub fn read(template: LitStr, fields: &[Field<'_>]) -> Result<Self> {
        let text = template.value();
        let (mut filter, mut inherited) = (Vec::new(), Vec::new());
        let refuse = |why: String| Error::new_spanned(&template, why);
        for level in text.split('/') {
            match level.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(name) if !name.contains(['{', '}']) => {
                    if !is_own(name, fields).map_err(refuse)? {
                        inherited.push(name.to_owned());
                    }
                    filter.push("+");
                }
                _ => {
                    check_fixed(level).map_err(|why| refuse(why.to_owned()))?;
                    filter.push(level);
                }
            }
        }
        if text.starts_with('$') {
            return Err(refuse("topics that begin with `$` are reserved for the broker".into()));
        }
        if filter.iter().all(|level| *level == "+") {
            return Err(refuse("a topic needs a fixed level, or it would match all others".into()));
        }
        Ok(Self { filter: filter.join("/"), inherited, template })
    }
}

fn check_fixed(level: &str) -> std::result::Result<(), &'static str> {
    if level.is_empty() {
        Err("a level of this topic is empty")
    } else if level.contains(['{', '}']) {
        Err("a field must fill a whole level, as in `fleet/{id}/position`")
    } else if level.contains(['+', '#']) {
        Err("events cannot be published on a wildcard; name a field, as in `fleet/{id}/position`")
    } else if level.contains(char::is_control) {
        Err("a topic cannot hold a control character")
    } else {
        Ok(())
    }
}

/// Whether `name` is one of `fields`. If not, an ancestor may have it, which only rustc can tell.
fn is_own(name: &str, fields: &[Field<'_>]) -> std::result::Result<bool, String> {
    if let Some(field) = fields.iter().find(|field| field.name() == name) {
        return match field.unfit_for_topic {
            Some(why) => Err(format!("`{name}` cannot be a level of a topic: {why}")),
            None => Ok(true),
        };
    }
    if let Some(field) = fields.iter().find(|field| field.keys.iter().any(|key| key == name))
        && let syn::Member::Named(ident) = &field.member
    {
        return Err(format!("a topic names a field as Rust does: write `{{{}}}`", ident.unraw()));
    }
    if fields.iter().any(|field| field.is_parent) {
        return Ok(false);
    }
    let fit = fields.iter().filter(|field| field.unfit_for_topic.is_none());
    let fit: Vec<_> = fit.map(|field| format!("`{}`", field.name())).collect();
    Err(match fit.is_empty() {
        true => format!("this type has no field `{name}`"),
        false => format!("this type has no field `{name}`; its topic can hold {}", fit.join(", ")),
    })
}
