//! Subscription languages.

use super::Scalar;
use super::plugged::Plugged;
use crate::plugin::derive::Plugin;
use crate::plugin::derive::kinds::implemented_by;
use crate::query::filter::{
    self, Comparison, Expr, Field, Mistake, Parsed, Pattern, Source, Typing,
};

/// A language for `where`, which subscriptions choose by its name in `dialect`.
pub trait Language {
    /// Reads a condition. `text` has at most 64 KiB.
    ///
    /// # Errors
    ///
    /// The subscription is refused, with the mistake and its place.
    fn parse(&self, text: &str) -> Result<Expression, Mistake>;
}

implemented_by!(Language);

impl<P: Language + Plugin> filter::Language for Plugged<P> {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        (dialect == P::MANIFEST.name)
            .then(|| self.plugin.with(|it| it.parse(text)).map(|expression| expression.0.into()))
    }
}

/// A part of the filter tree, which the broker indexes like that of any other language.
///
/// As in SQL, what is said of a missing field is unknown, and so is its opposite (`!`). Values of
/// unlike types compare as false.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression(Expr);

impl Expression {
    /// The payload field that these names lead to; or else, for one name, that property.
    pub fn field<'a>(path: impl IntoIterator<Item = &'a str>) -> Self {
        Self(Expr::Field(Field::new(Source::Any, path.into_iter().map(Into::into))))
    }

    /// A constant.
    pub fn value(value: impl Scalar) -> Self {
        Self(Expr::Constant(value.into_value().to_constant()))
    }

    /// Whether each of the conditions holds.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self(Expr::And(conditions.into_iter().map(|condition| condition.0).collect()))
    }

    /// Whether one of the conditions holds.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self(Expr::Or(conditions.into_iter().map(|condition| condition.0).collect()))
    }

    /// Whether it stands so to `other`.
    pub fn compare(self, comparison: Comparison, other: Self) -> Self {
        Self(self.0.compare(comparison, Typing::Ordered, other.0))
    }

    /// Whether it is text that begins with `prefix`.
    pub fn starts_with(self, prefix: &str) -> Self {
        Self(Expr::Like(Box::new(self.0), Box::new(Pattern::joining(prefix, &[""]))))
    }

    /// Whether it is missing or null.
    pub fn is_missing(self) -> Self {
        Self(Expr::IsNull(Box::new(self.0)))
    }
}

impl std::ops::Not for Expression {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}
