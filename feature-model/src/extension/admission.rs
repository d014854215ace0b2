//! Decides which exports may join the model, and says what is wrong with the others.

use std::collections::BTreeMap;
use std::mem;

use super::{Export, Extension, Loaded, Origin, Sort};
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
        Self { model, taken, features: Vec::new(), loaded }
    }

    pub fn admit(&mut self, extension: &Extension, exports: Result<Vec<Export>, String>) {
        let exports = exports.and_then(|exports| match self.features.len() + exports.len() {
            ..=MOST_EXPORTS => Ok(exports),
            _ => Err(format!("a product has at most {MOST_EXPORTS} plug-ins and event types")),
        });
        match exports {
            Ok(exports) => exports.into_iter().for_each(|export| self.export(extension, export)),
            Err(why) => {
                let (headline, details) = why.split_once('\n').unzip();
                let (name, headline) = (&extension.name, headline.unwrap_or(&why));
                let title = format!("cannot use the extension `{name}`: {headline}");
                self.refuse(Diagnostic::error(title).at(extension.span.clone()).notes(details));
            }
        }
    }

    fn export(&mut self, extension: &Extension, export: Export) {
        let reserved = self.model.parsers.reserved(export.kind.named_like(), &export.name);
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
    pub fn finish(mut self) -> (Vec<FeatureEntry>, Loaded) {
        let built_in = self.model.features.iter().map(|it| (it.name.clone(), it.roles.clone()));
        let exported = self.features.iter().map(|it| (it.name.clone(), it.roles.clone()));
        let roles: BTreeMap<_, _> = built_in.chain(exported).collect();
        let find = |name: &str| roles.iter().find(|(known, _)| canonical(known) == canonical(name));
        let help = |name: &str| nearest(name, roles.keys().map(String::as_str)).map(did_you_mean);

        let mut features = mem::take(&mut self.features);
        for FeatureEntry { name, requires, excludes, origin, .. } in &mut features {
            let Some(origin @ Origin { before, after, span, .. }) = &*origin else { continue };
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
            let (_, role) = Sort::of(origin).place();
            for (side, others) in [("before", before), ("after", after)] {
                for other in others {
                    let claim = format!("`{name}` is to run {side} {}", quoted(other));
                    match find(other) {
                        // It may be of an extension that this product does without.
                        None => report(Level::Warning, claim + ", which is unknown", help(other)),
                        Some((_, roles)) if roles.iter().any(|it| it == role) => {}
                        Some(_) => {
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
