//! What a scope is said to be, by the product file or by an administrator.

use crate::features::common::SESSION_SCOPE;
use crate::features::sql;
use crate::query::filter::{Expr, MAX_LENGTH, Mistake};
use crate::types::topics;

const MAX_NAME: usize = 128;
/// Of the items in each list of one scope.
pub const MAX_ITEMS: usize = 1000;

/// A filter, or the call of a mapping or a policy, as it was written and as it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phrase {
    /// It is shown to administrators, and stored.
    pub text: String,
    /// Its tree.
    pub expr: Expr,
}

impl Phrase {
    /// One that the generator has read.
    pub fn new(text: &str, expr: Expr) -> Self {
        Self { text: text.to_owned(), expr }
    }

    /// Reads one, which is written in `sql` whatever the product's languages.
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        if text.len() > MAX_LENGTH {
            return Err(Mistake::new(0, format!("an expression has at most {MAX_LENGTH} bytes")));
        }
        // As a subscription it would take everything, which is not what a shut boundary looks like.
        if text.trim().is_empty() {
            return Err(Mistake::new(0, "it is empty; leave the key out, or write TRUE or FALSE"));
        }
        sql::parse(text).map(|expr| Self::new(text, expr))
    }
}

/// One direction through a scope's boundary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The topic filters of what may pass, unless any topic may.
    pub topics: Option<Vec<String>>,
    /// What it must also meet.
    pub filter: Option<Phrase>,
    /// What is then done to it, in order.
    pub mappings: Vec<Phrase>,
}

/// A `[[scope]]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    /// Its name.
    pub name: String,
    /// The scopes that it is in.
    pub parents: Vec<String>,
    /// The names of its clients, in which `*` stands for any text.
    pub members: Vec<String>,
    /// The way out.
    pub export: Interface,
    /// The way in.
    pub import: Interface,
    /// The properties that hold for all within it.
    pub context: Vec<(String, String)>,
    /// Which of its members and subscopes get an event, if not all.
    pub delivery: Option<Phrase>,
    /// Where and when what it exports goes on.
    pub publishing: Vec<Phrase>,
}

impl Definition {
    /// Its filters, mappings and policies.
    pub(super) fn phrases(&self) -> impl Iterator<Item = &Phrase> {
        let interfaces = [&self.export, &self.import].into_iter();
        let of_interfaces = interfaces.flat_map(|it| it.filter.iter().chain(&it.mappings));
        of_interfaces.chain(&self.delivery).chain(&self.publishing)
    }
}

/// Owns each of `texts`, for generated code.
pub fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}

/// Says whether a scope may have this name.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_fit = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
    if is_fit && (1..=MAX_NAME).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("a scope's name has 1 to {MAX_NAME} bytes of letters, digits, `-`, `_` and `.`"))
}

/// Says whether this may stand in `members`.
pub fn check_member(pattern: &str) -> Result<(), String> {
    match pattern.len() {
        1..=1024 => Ok(()),
        _ => Err("a member has 1 to 1024 bytes".to_owned()),
    }
}

/// Says whether this may stand in `export-topics` or `import-topics`.
pub fn check_topic(filter: &str) -> Result<(), String> {
    Ok(topics::check_filter(filter)?)
}

/// Says whether this pair may stand in `context`.
pub fn check_context(name: &str, value: &str) -> Result<(), String> {
    if name == SESSION_SCOPE {
        return Err(format!("`{name}` names an event's session scope"));
    }
    let is_fit = |text: &str| text.len() <= 1024 && !text.contains(char::is_control);
    if name.is_empty() || !is_fit(name) || !is_fit(value) {
        return Err("a property has a name, at most 1024 bytes, and no control character".into());
    }
    Ok(())
}
