//! Decides which exports may join the model, and says what is wrong with the others.

use std::collections::BTreeMap;
use std::mem;

use super::event_type::clash;
use super::{EventType, Export, Extension, Loaded, Origin};
use crate::chain::CHAINS;
use crate::diagnostic::{Diagnostic, Level};
use crate::model::Model;
use crate::model_file::{FeatureEntry, One};
use crate::setting::Setting;
use crate::source::Span;
use crate::wording::{canonical, did_you_mean, nearest, quoted};

/// The most plug-ins and event types of one product.
const MOST_EXPORTS: usize = 1000;

pub(super) struct Admission<'m> {
    model: &'m Model,
    /// By [`spelling`], what has each name, and the line of its extension if it has one.
    taken: BTreeMap<String, (String, Option<Span>)>,
    features: Vec<FeatureEntry>,
    /// They become features last, so that none takes a name from a plug-in.
    event_types: Vec<(&'m Extension, Export)>,
    loaded: Loaded,
}

/// Names that differ only in case or punctuation would share a field, a flag or a variable.
pub(super) fn spelling(name: &str) -> String {
    canonical(name).replace('.', "-")
}

impl<'m> Admission<'m> {
    pub fn new(model: &'m Model, diagnostics: Vec<Diagnostic>) -> Self {
        let mut taken = BTreeMap::new();
        let mut take =
            |name: &str, by: String| _ = taken.entry(spelling(name)).or_insert((by, None));
        for name in model.feature_names() {
            take(name, format!("the built-in feature `{name}`"));
        }
        for feature in &model.features {
            for (kind, names) in feature.provides.iter().filter(|(kind, _)| *kind != "capability") {
                for name in names {
                    take(name, format!("the {kind} `{name}` of the feature `{}`", feature.name));
                }
            }
        }
        for dimension in &model.dimensions {
            take(&dimension.name, format!("the dimension `{}`", dimension.name));
        }
        // No plug-in can have a setting under the prefix of a common one, and its name is no flag.
        let can_clash =
            |(it, owner): &(&Setting, Option<_>)| owner.is_some() || !it.name.contains('.');
        for (Setting { name, .. }, _) in model.settings().filter(can_clash) {
            take(name, format!("the setting `{name}`"));
        }
        let is_partial = !diagnostics.is_empty();
        let loaded = Loaded { diagnostics, is_partial, ..Loaded::default() };
        Self { model, taken, features: Vec::new(), event_types: Vec::new(), loaded }
    }

    pub fn admit(&mut self, extension: &'m Extension, exports: Result<Vec<Export>, String>) {
        let admitted = self.features.len() + self.event_types.len();
        let exports = exports.and_then(|exports| match admitted + exports.len() {
            ..=MOST_EXPORTS => Ok(exports),
            _ => Err(format!("a product has at most {MOST_EXPORTS} plug-ins and event types")),
        });
        match exports {
            Ok(exports) => exports.into_iter().for_each(|export| match export.is_event_type() {
                true => self.event_type(extension, export),
                false => self.plug_in(extension, export),
            }),
            Err(why) => {
                let (headline, details) = why.split_once('\n').unzip();
                let (name, headline) = (&extension.name, headline.unwrap_or(&why));
                let title = format!("cannot use the extension `{name}`: {headline}");
                self.refuse(Diagnostic::error(title).at(extension.span.clone()).notes(details));
            }
        }
    }

    /// Admits an event type, unless its topic is that of another. Its name does not matter.
    fn event_type(&mut self, extension: &'m Extension, export: Export) {
        let mut earlier = self.event_types.iter();
        if earlier.clone().any(|(_, other)| other.ancestry == export.ancestry) {
            // Two extensions export a type of a crate that they share.
            return;
        }
        let found = earlier.find_map(|(by, it)| Some((by, clash(&export.ancestry, &it.ancestry)?)));
        let Some((by, (own, other))) = found else {
            return self.event_types.push((extension, export));
        };
        let on = |it: &EventType| format!("`{}` on `{}`", it.rust_path, it.template);
        let title = format!("the event type {} clashes with {}", on(own), on(other));
        let help = "a subscriber to one would get the other; give one another topic with \
                    `#[event(topic = \"…\")]`, or make it extend the other";
        let elsewhere = (by.span != extension.span).then(|| by.span.clone());
        self.refuse(
            Diagnostic::error(title)
                .at(extension.span.clone())
                .label(elsewhere, "the other is exported here")
                .help(help.to_owned()),
        );
    }

    /// Makes each event type a feature. One whose name is in use goes by its path, as in
    /// `fleet::Window`, which no plug-in's name can be.
    fn name_event_types(&mut self, built_in: &Model) {
        for (extension, export) in mem::take(&mut self.event_types) {
            let path = format!("{}::{}", extension.name, export.r#type);
            let mut feature = export.into_feature(extension, self.features.len());
            let holder = (format!("the event type `{path}`"), Some(extension.span.clone()));
            let is_used = self.taken.insert(spelling(&feature.name), holder).is_some();
            if is_used || !built_in.options(&canonical(&feature.name)).is_empty() {
                feature.name = path;
            }
            self.features.push(feature);
        }
    }

    fn plug_in(&mut self, extension: &Extension, export: Export) {
        let reserved = self.model.parsers.reserved(export.named_like(), &export.name);
        let mut feature = export.into_feature(extension, self.features.len());
        feature.setting.iter_mut().for_each(|entry| entry.is_exported = true);
        let name = &feature.name;
        let prefixes_common_settings = !feature.setting.is_empty()
            && self.model.common_settings.iter().any(|it| it.name.split('.').next() == Some(name));
        let reserved =
            reserved.or(prefixes_common_settings.then_some("the settings of every product"));
        if self.claim(extension, name, reserved) {
            feature.setting.retain(|entry| match Setting::new(entry, self.model.parsers) {
                Ok(_) => self.claim(extension, &entry.name, None),
                Err(why) => {
                    let title = format!("the extension `{}` has a bad default", extension.name);
                    self.refuse(Diagnostic::error(title).label(extension.span.clone(), why));
                    false
                }
            });
            self.features.push(feature);
        }
    }

    /// Whether `name` was free. It no longer is.
    fn claim(&mut self, extension: &Extension, name: &str, reserved: Option<&str>) -> bool {
        let own = format!("{} of the extension `{}`", quoted(name), extension.name);
        let reserved = reserved.map(|holder| (holder.to_owned(), None));
        let Some((holder, span)) = self.taken.get(&spelling(name)).cloned().or(reserved) else {
            self.taken.insert(spelling(name), (own, Some(extension.span.clone())));
            return true;
        };
        self.refuse(
            Diagnostic::error(format!("{own} clashes with {holder}"))
                .at(extension.span.clone())
                .label(span.filter(|span| *span != extension.span), "the other is exported here")
                .help("give it another name in its crate".to_owned()),
        );
        false
    }

    fn refuse(&mut self, diagnostic: Diagnostic) {
        self.loaded.diagnostics.push(diagnostic);
        self.loaded.is_partial = true;
    }

    /// The features that were admitted, less their constraints on features that do not exist.
    /// `whole` is the built-in model, with the features that plug-ins have shadowed.
    pub fn finish(mut self, whole: &Model) -> (Vec<FeatureEntry>, Loaded) {
        self.name_event_types(whole);
        let built_in =
            self.model.features.iter().map(|it| (it.name.clone(), it.wiring.roles.clone()));
        let exported = self.features.iter().map(|it| (it.name.clone(), it.roles.clone()));
        let roles: BTreeMap<_, _> = built_in.chain(exported).collect();
        let find = |name: &str| roles.iter().find(|(known, _)| canonical(known) == canonical(name));
        let help = |name: &str| nearest(name, roles.keys().map(String::as_str)).map(did_you_mean);

        let mut features = mem::take(&mut self.features);
        for FeatureEntry { name, requires, excludes, origin, roles: own, .. } in &mut features {
            let Some(Origin { before, after, span, .. }) = &*origin else { continue };
            let mut report = |level, title: String, help: Option<String>| {
                if !self.loaded.is_partial {
                    let diagnostic = Diagnostic::new(level, title).at(span.clone()).help(help);
                    self.loaded.diagnostics.push(diagnostic);
                }
            };
            for (verb, constraints) in [("requires", requires), ("excludes", excludes)] {
                constraints.retain(|One { feature, .. }| {
                    let is_known = find(feature).is_some();
                    if !is_known {
                        let title =
                            format!("`{name}` {verb} the unknown feature {}", quoted(feature));
                        report(Level::Error, title, help(feature));
                    }
                    is_known
                });
            }
            let chains = Vec::from_iter(own.iter().filter(|role| CHAINS.contains(&role.as_str())));
            for (side, others) in [("before", before), ("after", after)] {
                for other in others {
                    let claim = format!("`{name}` is to run {side} {}", quoted(other));
                    match find(other) {
                        // It may be of an extension that this product does without.
                        None => report(Level::Warning, claim + ", which is unknown", help(other)),
                        Some((_, roles)) if roles.iter().any(|it| chains.contains(&it)) => {}
                        Some(_) => {
                            let role = chains.first().copied().unwrap_or(&own[0]);
                            let title = format!("{claim}, which is not in the chain `{role}`");
                            report(Level::Error, title, None);
                        }
                    }
                }
            }
        }
        (features, self.loaded)
    }
}
