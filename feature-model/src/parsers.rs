//! What the caller reads and judges for the model: values, rules and scopes.

use std::time::Duration;

use crate::extension::Kind;
use crate::model::{Feature, Model};
use crate::rule::{Finding, Rule};
use crate::scope::{Scope, ScopeFinding};
use crate::setting::Value;

/// Reads the values that a running broker also takes as flags. The generator supplies the broker's
/// own parsers, so that the two cannot disagree. An error reads "expected …".
pub trait Parsers: Sync {
    /// Reads `true` or `false`, or another word for one of them.
    fn switch(&self, text: &str) -> Result<bool, String>;
    /// Reads a whole number.
    fn count(&self, text: &str) -> Result<u64, String>;
    /// Reads a number of bytes.
    fn size(&self, text: &str) -> Result<u64, String>;
    /// Reads a span of time.
    fn duration(&self, text: &str) -> Result<Duration, String>;
    /// Reads where a listener binds, and spells it in the standard way.
    fn address(&self, text: &str) -> Result<String, String>;

    /// Judges the value of a text setting, which may have a syntax of its own.
    fn text(&self, _setting: &str, _text: &str) -> Result<(), String> {
        Ok(())
    }

    /// The feature or role that a setting's value needs, and why.
    fn needs(&self, _setting: &str, _value: &Value) -> Option<(&'static str, &'static str)> {
        None
    }

    /// What is missing or wrong in the settings of one name of a `kind`, such as `bridge`, in a
    /// product with these features. The values are by their last keys.
    fn named(
        &self,
        _model: &Model,
        _features: &[&Feature],
        _kind: &str,
        _values: &[(&str, &Value)],
    ) -> Vec<NamedFinding> {
        Vec::new()
    }

    /// What, beside the features of the model, has a claim on a plug-in's name: "a built-in command".
    fn reserved(&self, kind: Kind, name: &str) -> Option<&'static str>;

    /// The mistakes in a rule's texts, and the features of `model` that it needs.
    fn rule(&self, model: &Model, rule: &Rule) -> Vec<Finding>;

    /// A feature beside which a rule's `where` cannot be right, and why.
    #[doc(hidden)]
    fn rule_excludes(&self, _model: &Model, _rule: &Rule) -> Option<(&'static str, &'static str)> {
        None
    }

    /// For each rule, the positions of those that may take what it publishes.
    fn feeds(&self, rules: &[Rule]) -> Vec<Vec<usize>>;

    /// The settings that are right alone and wrong among the others, each with the reason. All go
    /// by their whole names, and `values` has the defaults of those without a `NAME` too.
    fn conflicts(&self, _values: &[(String, &Value)]) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The mistakes in the scopes' texts and in their graph, and the features that they need.
    fn scopes(&self, _model: &Model, _scopes: &[Scope]) -> Vec<ScopeFinding> {
        Vec::new()
    }
}

/// What [`Parsers::named`] has found.
#[derive(Debug)]
pub enum NamedFinding {
    /// A setting that the broker needs is not there. It may yet be given at run time.
    Missing {
        /// Its last key.
        key: &'static str,
        /// What to do about it.
        help: String,
    },
    /// A text is wrong.
    Mistake {
        /// The last key of its setting.
        key: &'static str,
        /// A byte offset into it.
        at: usize,
        /// The reason.
        why: String,
    },
}
