//! The `[features]` section.

use super::reader::{Entry, Reader, items};
use crate::diagnostic::{Diagnostic, Level};
use crate::model::{Dimension, Feature};
use crate::source::Span;
use crate::wording::{canonical, did_you_mean, listed, nearest, quoted};

impl<'m> Reader<'m, '_> {
    pub(super) fn features(&mut self, section: &Entry) {
        let dimensions = &self.model.dimensions;
        let names: Vec<_> = dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
        if !section.value.get_ref().is_table() {
            self.doubt_all_features();
        }
        for entry in self.section(section) {
            let key = canonical(entry.key);
            if let Some(dimension) = dimensions.iter().find(|dimension| dimension.name == key) {
                self.dimension(dimension, &entry);
                continue;
            }
            self.unknown("dimension", entry.key, entry.span.clone(), &names);
            let meant = nearest(&key, names.iter().copied());
            match dimensions.iter().find(|dimension| Some(dimension.name.as_str()) == meant) {
                Some(dimension) => self.dimension(dimension, &entry),
                None => {
                    let names =
                        items(entry.value).iter().filter_map(|item| item.get_ref().as_str());
                    let meant = names.chain([entry.key]).filter_map(|name| self.model.find(name));
                    self.file.in_doubt.extend(meant.map(|feature| feature.dimension.as_str()));
                }
            }
        }
    }

    pub(super) fn doubt_all_features(&mut self) {
        self.file.in_doubt.extend(self.model.dimensions.iter().map(|it| it.name.as_str()));
    }

    pub(super) fn apply_defaults(&mut self) {
        let file = &mut self.file;
        for dimension in &self.model.dimensions {
            if !file.dimensions.contains_key(dimension.name.as_str()) {
                let unnamed = |id: &&_| file.named.iter().all(|(named, _)| named != *id);
                file.defaults.extend(dimension.default.iter().filter(unnamed));
            }
        }
    }

    fn dimension(&mut self, dimension: &'m Dimension, entry: &Entry) {
        self.file.dimensions.insert(&dimension.name, entry.span.clone());
        for item in items(entry.value) {
            let name = self.value::<String>(item, &quoted(&dimension.name), "a feature's name");
            match name.and_then(|name| self.identify(dimension, &name, item.span())) {
                Some(feature) => self.select(feature, item.span()),
                None => self.file.in_doubt.extend([dimension.name.as_str()]),
            }
        }
    }

    /// The feature that `name` is or, after an error, was meant to be: checking goes on with it.
    fn identify(&mut self, dimension: &Dimension, name: &str, span: Span) -> Option<&'m Feature> {
        let model = self.model;
        if let Some(feature) = model.find(name) {
            if feature.dimension != dimension.name {
                let title = format!("`{}` is not a feature of `{}`", feature.name, dimension.name);
                let help = format!("move it to `{}`", feature.dimension);
                self.report(Diagnostic::error(title).at(span).help(help));
            }
            return Some(feature);
        }
        let members = || model.features_of(dimension).map(|feature| feature.name.as_str());
        let meant = (nearest(name, members()).or_else(|| nearest(name, model.feature_names())))
            .and_then(|name| model.find(name));
        let help = match meant {
            Some(feature) if feature.dimension == dimension.name => did_you_mean(&feature.name),
            Some(feature) => {
                format!("{} It belongs to `{}`", did_you_mean(&feature.name), feature.dimension)
            }
            None if name.contains(',') => {
                "give each feature its own quotes, in a list: [\"one\", \"another\"]".to_owned()
            }
            None => format!("`{}` offers {}", dimension.name, listed(members(), "and")),
        };
        let title = format!("unknown feature {}", quoted(name));
        self.report(Diagnostic::error(title).at(span).help(help));
        meant
    }

    fn select(&mut self, feature: &Feature, span: Span) {
        match self.file.named.iter().find(|(id, _)| *id == feature.id) {
            Some((_, first)) => self.report(
                Diagnostic::new(Level::Warning, format!("`{}` is named twice", feature.name))
                    .at(span)
                    .label(first.clone(), "first named here"),
            ),
            None => self.file.named.push((feature.id, span)),
        }
    }
}
