//! The one path from a product file to a product: read, resolve, and put the outcome into words.

use crate::chain::{self, CHAINS};
use crate::diagnostic::{Diagnostic, Level};
use crate::model::{Constraint, FeatureId, Model};
use crate::product::{Need, Product};
use crate::product_file::{self, ProductFile};
use crate::resolve::{Choice, Resolution, resolve};
use crate::solver::Proof;
use crate::source::{Source, Span};

/// A file with more findings than this is not a product file at all.
const MOST_DIAGNOSTICS: usize = 100;

/// The outcome of [`Model::check`].
#[non_exhaustive]
pub struct Checked<'m> {
    /// The product, unless a diagnostic is an error.
    pub product: Option<Product<'m>>,
    /// Errors, then warnings, then notes, each in the order of the file.
    pub diagnostics: Vec<Diagnostic>,
}

impl Model {
    /// Checks a product file, and completes its selection of features.
    pub fn check(&self, source: &Source) -> Checked<'_> {
        let (file, mut diagnostics) = product_file::read(self, source);
        let wanted = file.wanted();
        let resolution = resolve(self, &wanted);
        let outcome = Outcome { model: self, file: &file, resolution: &resolution };

        diagnostics.extend(resolution.conflicts.iter().map(|proof| outcome.conflict(proof)));
        diagnostics.extend(outcome.excluded_by_rules());
        diagnostics.extend(outcome.choices());
        diagnostics.extend(outcome.conflicting_settings());
        let chains = CHAINS.map(|role| chain::order(self, &resolution.selected, role));
        diagnostics.extend(chains.into_iter().filter_map(Result::err));
        diagnostics.extend(outcome.orphaned_settings());
        diagnostics.extend(outcome.surprises());
        diagnostics.extend(outcome.unmet_preferences());
        if file.in_doubt.is_empty() && resolution.conflicts.is_empty() {
            diagnostics.extend(file.judge_named(self, &resolution.selected, &source.text));
        }
        let valid = diagnostics.iter().all(|diagnostic| diagnostic.level() != Level::Error);
        if valid {
            diagnostics.extend(file.needs.iter().map(|need| outcome.added(need.feature)));
            diagnostics.extend(resolution.additions.iter().map(|new| outcome.added(new.feature)));
        }
        diagnostics.sort_by_key(|diagnostic| (diagnostic.level(), diagnostic.offset()));
        if diagnostics.len() > MOST_DIAGNOSTICS {
            let rest = diagnostics.drain(MOST_DIAGNOSTICS..).count();
            diagnostics.push(Diagnostic::new(Level::Note, format!("{rest} more are not shown")));
        }

        let (named, values): (Vec<_>, Vec<_>) =
            file.settings.into_iter().partition(|set| set.instance.is_some());
        let named =
            named.into_iter().filter_map(|set| Some((set.instance?, set.setting, set.value?)));
        let product = file.name.filter(|_| valid).map(|name| Product {
            model: self,
            name,
            version: file.version,
            license: file.license,
            optimize: file.optimize,
            wanted,
            defaults: file.defaults,
            needs: file.needs,
            rules: file.rules,
            scopes: file.scopes,
            resolution,
            named: named.collect(),
            values: (values.into_iter())
                .filter_map(|set| Some((set.setting.name.as_str(), set.value?)))
                .collect(),
        });
        Checked { product, diagnostics }
    }
}

/// Ties what the solver found back to the lines of the file.
struct Outcome<'a> {
    model: &'a Model,
    file: &'a ProductFile<'a>,
    resolution: &'a Resolution<'a>,
}

impl Outcome<'_> {
    /// Where the file names a feature, or else the feature that brought it in.
    fn span(&self, feature: FeatureId) -> Option<Span> {
        let named = self.file.named.iter().find(|(id, _)| *id == feature).map(|(_, span)| span);
        match named.or(self.need(feature).map(|need| &need.span)) {
            Some(span) => Some(span.clone()),
            None => self.first_span(&self.resolution.addition(feature)?.cause.features),
        }
    }

    fn need(&self, feature: FeatureId) -> Option<&Need> {
        self.file.needs.iter().find(|need| need.feature == feature)
    }

    /// Whether a rule may use a feature: by itself, or through one that requires it.
    fn serves_a_rule(&self, feature: FeatureId) -> bool {
        let is_used = |id: &FeatureId| self.file.used_by_rules.contains(id);
        let is_required = |it: &Constraint| it.any_of == [feature] && it.when.iter().any(is_used);
        self.file.rules_in_doubt
            || is_used(&feature)
            || self.model.constraints.iter().any(is_required)
    }

    fn first_span(&self, features: &[FeatureId]) -> Option<Span> {
        features.iter().find_map(|&id| self.span(id))
    }

    /// Whether all these are surely missing, and not perhaps in a part that could not be read.
    fn lacks(&self, features: &[FeatureId]) -> bool {
        features.iter().all(|&id| {
            !self.resolution.selected.contains(&id)
                && !self.file.in_doubt.contains(self.model.get(id).dimension.as_str())
        })
    }

    /// Says how features that the file does not name came to be selected.
    fn provenance(&self, features: &[FeatureId]) -> Vec<String> {
        let of = |&id: &FeatureId| {
            let feature = self.model.get(id);
            if self.file.defaults.contains(&id) {
                vec![format!("`{}` is the default of `{}`", feature.name, feature.dimension)]
            } else if let Some(need) = self.need(id) {
                need.reasons.clone()
            } else {
                self.resolution.addition(id).map(|new| new.reasons(self.model)).unwrap_or_default()
            }
        };
        features.iter().flat_map(of).collect()
    }

    fn conflict(&self, Proof { features, chain }: &Proof) -> Diagnostic {
        let names = self.model.listed(features, "and");
        let mut diagnostic = Diagnostic::error(match features.len() {
            0 => "the feature model allows no product".to_owned(),
            1 => format!("{names} cannot be selected"),
            _ => format!("{names} cannot be selected together"),
        });
        for &id in features.iter().rev() {
            let remark = format!("`{}` is selected here", self.model.get(id).name);
            diagnostic = diagnostic.label(self.span(id), remark);
        }
        diagnostic.notes(self.provenance(features)).notes(chain)
    }

    fn excluded_by_rules(&self) -> impl Iterator<Item = Diagnostic> {
        self.file.exclusions.iter().filter_map(|it| {
            let is_it = |id: &&FeatureId| {
                let feature = self.model.get(**id);
                feature.name == it.feature && feature.origin.is_none()
            };
            let &id = self.resolution.selected.iter().find(is_it)?;
            let title = format!("rule {} cannot be in a product with `{}`", it.rule, it.feature);
            let diagnostic = Diagnostic::error(title).label(it.place.clone(), it.reason.to_owned());
            let remark = format!("`{}` is selected here", it.feature);
            Some(diagnostic.label(self.span(id), remark).notes(self.provenance(&[id])))
        })
    }

    fn choices(&self) -> impl Iterator<Item = Diagnostic> {
        let open = self.resolution.choices.iter().filter(|choice| self.lacks(&choice.options));
        open.map(|choice| self.choice(choice))
    }

    fn choice(&self, Choice { constraint, options }: &Choice) -> Diagnostic {
        let empty_dimension = || {
            let dimension = &self.model.get(*options.first()?).dimension;
            self.file.dimensions.get(dimension.as_str()).cloned()
        };
        let ruled_out = constraint.any_of.iter().filter(|id| !options.contains(id)).map(|&id| {
            format!("`{}` conflicts with the rest of this product", self.model.get(id).name)
        });
        Diagnostic::error(constraint.to_string())
            .at(self.first_span(&constraint.when).or_else(empty_dimension))
            .notes(self.provenance(&constraint.when))
            .notes(ruled_out)
            .help(self.advice_to_add(options))
    }

    fn surprises(&self) -> impl Iterator<Item = Diagnostic> {
        let in_force = self.model.expectations.iter().filter(|it| {
            !(it.unless_in_rule && it.constraint.when.iter().all(|&id| self.serves_a_rule(id)))
        });
        let broken = in_force.map(|it| &it.constraint).filter(|expectation| {
            expectation.is_broken_by(&self.resolution.selected) && self.lacks(&expectation.any_of)
        });
        broken.map(|Constraint { when, any_of, reason, .. }| {
            let (subject, lack) = (self.model.listed(when, "and"), self.model.listed(any_of, "or"));
            Diagnostic::new(Level::Warning, format!("{subject} without {lack}: {reason}"))
                .at(self.first_span(when))
                .notes(self.provenance(when))
                .help(self.advice_to_add(any_of))
        })
    }

    fn unmet_preferences(&self) -> impl Iterator<Item = Diagnostic> {
        let unmet = self.model.preferences.iter().filter(|preference| {
            preference.is_broken_by(&self.resolution.selected) && self.lacks(&preference.any_of)
        });
        unmet.filter(|_| self.resolution.conflicts.is_empty()).map(|preference| {
            let preferred = self.model.get(preference.any_of[0]);
            Diagnostic::new(Level::Warning, preference.to_string())
                .at(self.first_span(&preference.when))
                .help(format!("write `{} = [\"{}\"]`", preferred.dimension, preferred.name))
        })
    }

    fn added(&self, feature: FeatureId) -> Diagnostic {
        Diagnostic::new(Level::Note, format!("added `{}`", self.model.get(feature).name))
            .at(self.span(feature))
            .notes(self.provenance(&[feature]))
    }

    fn conflicting_settings(&self) -> Vec<Diagnostic> {
        let given = self.file.settings.iter().filter(|it| !it.setting.is_exported);
        let given = Vec::from_iter(given.map(|it| (it.whole_name(), it)));
        let values = given.iter().map(|(name, it)| Some((name.clone(), it.value.as_ref()?)));
        // What follows from an earlier mistake would only distract.
        let values = values.collect::<Option<Vec<_>>>().filter(|_| self.file.in_doubt.is_empty());
        let Some(mut values) = values else { return Vec::new() };
        let features = self.resolution.selected.iter().map(|&id| self.model.get(id));
        for setting in features.filter(|it| it.origin.is_none()).flat_map(|it| &it.settings) {
            if setting.around_name().is_none() && given.iter().all(|(it, _)| *it != setting.name) {
                values.push((setting.name.clone(), &setting.default));
            }
        }
        let conflicts = self.model.parsers.conflicts(&values).into_iter().map(|(name, why)| {
            let place = given.iter().find(|(it, _)| *it == name).map(|(_, it)| it.key.clone());
            Diagnostic::error(why).at(place)
        });
        conflicts.collect()
    }

    fn orphaned_settings(&self) -> impl Iterator<Item = Diagnostic> {
        self.file.settings.iter().filter_map(|set| {
            let owner = set.owner.filter(|owner| self.lacks(&[owner.id]))?;
            let title = format!(
                "`{}` is a setting of `{}`, which is not selected",
                set.setting.name, owner.name
            );
            let help = format!("{}, or remove the setting", self.advice_to_add(&[owner.id]));
            Some(Diagnostic::error(title).at(set.key.clone()).help(help))
        })
    }

    /// "add `a` or `b` to `first`, or `c` to `second`".
    fn advice_to_add(&self, options: &[FeatureId]) -> String {
        let dimension = |id: &FeatureId| &self.model.get(*id).dimension;
        let parts: Vec<_> = (options.chunk_by(|a, b| dimension(a) == dimension(b)))
            .map(|ids| format!("{} to `{}`", self.model.listed(ids, "or"), dimension(&ids[0])))
            .collect();
        format!("add {}", parts.join(", or "))
    }
}

#[cfg(test)]
mod tests;
