//! Extensions: crates whose plug-ins and event types join the model as features.

mod admission;
mod event_type;
mod export;
#[cfg(test)]
mod name_tests;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use self::admission::{Admission, spelling};
pub use self::event_type::EventType;
pub(crate) use self::export::Export;
pub use self::export::{Kind, Parameter};
use crate::diagnostic::Diagnostic;
use crate::model::Model;
use crate::model_file::{self, InvalidModel, Shadowing};
use crate::product_file;
use crate::source::{Source, Span};

/// A line of `[extensions]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Extension {
    /// Its key, by which generated code calls the crate.
    pub name: String,
    /// Where the crate is, in the keys of a dependency in `Cargo.toml`.
    pub dependency: toml::Table,
    pub(crate) span: Span,
}

/// What is known of a feature that an extension exports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Origin {
    /// The name of the [`Extension`].
    pub extension: String,
    /// The path of its type in that crate's list of exports.
    pub type_name: String,
    /// What it is: one kind, or several.
    pub kinds: Vec<Kind>,
    /// What a call gives it.
    pub parameters: Vec<Parameter>,
    /// For an event type: itself, its parent, and so on.
    pub ancestry: Vec<EventType>,
    pub(crate) before: Vec<String>,
    pub(crate) after: Vec<String>,
    /// Its place among all that the product's extensions export.
    pub(crate) rank: usize,
    /// The line of its extension.
    pub(crate) span: Span,
}

/// What came of loading the extensions of a product file.
#[derive(Default)]
pub(crate) struct Loaded {
    pub extensions: Vec<Extension>,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether an error has kept features out, so that unknown names may well be theirs.
    pub is_partial: bool,
}

impl Model {
    /// The model against which to check `source`: this one, with all that its extensions export.
    ///
    /// `probe` gives the exports of one as JSON, or else a headline and details that say why it
    /// cannot. [`Model::check`] reports that, and any other mistake in an extension.
    ///
    /// # Errors
    /// As [`Model::built_in`].
    pub fn extended_by(
        self,
        source: &Source,
        mut probe: impl FnMut(&Extension) -> Result<String, String>,
    ) -> Result<Self, InvalidModel> {
        let (extensions, diagnostics) = product_file::read_extensions(&self, source);
        let read = |extension| -> Result<Vec<Export>, String> {
            let json = probe(extension)?;
            serde_json::from_str(&json).map_err(|why| format!("its exports are invalid: {why}"))
        };
        let exports: Vec<_> = extensions.iter().map(read).collect();
        let all: Vec<_> = exports.iter().flatten().flatten().collect();
        let selected = selection::selected(&self, source, &all);
        let names = all.into_iter().filter(|it| !it.is_event_type()).flat_map(Export::names);
        let claimed: BTreeSet<_> = names.map(|name| spelling(&name)).collect();
        let is_claimed = |name: &str| claimed.contains(&spelling(name));
        let shadowing = Some(Shadowing { is_claimed: &is_claimed, selected: &selected });

        let built_in = model_file::read_with(&self.text, Vec::new(), shadowing, self.parsers)?;
        let mut admission = Admission::new(&built_in, diagnostics);
        for (extension, exports) in extensions.iter().zip(exports) {
            admission.admit(extension, exports);
        }
        let (features, loaded) = admission.finish(&self);
        let mut model = model_file::read_with(&self.text, features, shadowing, self.parsers)?;
        model.loaded = Some(Loaded { extensions, ..loaded });
        Ok(model)
    }

    /// The extensions that [`Model::extended_by`] found, in the order of the file.
    pub fn extensions(&self) -> &[Extension] {
        self.loaded.as_ref().map_or(&[], |loaded| &loaded.extensions)
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.loaded.as_ref().is_some_and(|loaded| loaded.is_partial)
    }
}
