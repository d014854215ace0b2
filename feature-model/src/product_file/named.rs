//! The settings that are given under one name, such as those of a bridge, judged together.

use super::contents::{Assignment, ProductFile};
use super::strings;
use crate::diagnostic::{Diagnostic, Level};
use crate::model::{Feature, Model, Selection};
use crate::parsers::NamedFinding;
use crate::wording::quoted;

impl ProductFile<'_> {
    /// What the caller's parsers find, once the features are known. `text` is the file's.
    pub fn judge_named(&self, model: &Model, selected: &Selection, text: &str) -> Vec<Diagnostic> {
        let features: Vec<&Feature> = selected.iter().map(|id| model.get(*id)).collect();
        let mut groups = Vec::<(&str, &str)>::new();
        for group in self.settings.iter().filter_map(group_of) {
            if !groups.contains(&group) {
                groups.push(group);
            }
        }
        let mut diagnostics = Vec::new();
        for group @ (kind, name) in groups {
            let given =
                Vec::from_iter(self.settings.iter().filter(|it| group_of(it) == Some(group)));
            // What follows from a value that is wrong already would only distract.
            let values = given.iter().map(|it| Some((key_of(it), it.value.as_ref()?)));
            let Some(values) = values.collect::<Option<Vec<_>>>() else { continue };
            let who = format!("{kind} {}", quoted(name));
            for finding in model.parsers.named(model, &features, kind, &values) {
                diagnostics.push(match finding {
                    NamedFinding::Missing { key, help } => {
                        Diagnostic::new(Level::Warning, format!("{who} has no `{key}`"))
                            .at(given[0].key.clone())
                            .help(help)
                    }
                    NamedFinding::Mistake { key, at, why } => {
                        let whole = given.iter().find(|it| key_of(it) == key).map(|it| &it.place);
                        let place = whole.map(|whole| strings::place_in(text, whole, at));
                        Diagnostic::error(format!("invalid `{key}` in {who}")).label(place, why)
                    }
                });
            }
        }
        diagnostics
    }
}

/// `bridge` and `hub`, of `bridge.hub.address`.
fn group_of<'a>(given: &'a Assignment<'_>) -> Option<(&'a str, &'a str)> {
    Some((given.setting.around_name()?.0, given.instance.as_deref()?))
}

fn key_of<'a>(given: &'a Assignment<'_>) -> &'a str {
    given.setting.around_name().map_or("", |(_, key)| key)
}
