//! What a plug-in says of itself, from which the compiler makes a feature of the model.

use super::kinds::Kind;
use crate::query::stream::Parameter;

/// The declaration of a plug-in.
#[derive(Clone, Copy, Debug)]
pub struct Manifest {
    /// Its name as a feature, and in calls.
    pub name: &'static str,
    /// What it is.
    pub kinds: &'static [Kind],
    /// Whether it has something to do at SIGHUP.
    pub reloads: bool,
    /// Whether it has something to do as the broker stops.
    pub stops: bool,
    /// The first paragraph of its doc comment.
    pub description: &'static str,
    /// What a call gives it, in the order of its fields.
    pub parameters: &'static [Parameter],
    /// What an operator of the broker gives it.
    pub settings: &'static [SettingManifest],
    /// Features, each with the reason.
    pub requires: &'static [(&'static str, &'static str)],
    /// Features, each with the reason.
    pub excludes: &'static [(&'static str, &'static str)],
    /// Features of its chain that it runs before, if the product has them.
    pub before: &'static [&'static str],
    /// Features of its chain that it runs after, if the product has them.
    pub after: &'static [&'static str],
}

/// A setting of a plug-in.
#[derive(Clone, Copy, Debug)]
pub struct SettingManifest {
    /// What follows the plug-in's name and a dot. Its field has `_` for each `-`.
    pub name: &'static str,
    /// The first paragraph of its doc comment.
    pub description: &'static str,
    /// See [`Setting::TYPE`](super::Setting::TYPE).
    pub type_name: &'static str,
    /// As a user would write it. A required or optional setting has none.
    pub default: Option<&'static str>,
    /// Whether the broker does not start without it.
    pub is_required: bool,
    /// Whether a change takes a restart even if the plug-in reloads, as for a sink's queue.
    pub takes_restart: bool,
}

/// Something that an extension crate adds to a product.
#[derive(Clone, Copy, Debug)]
pub enum Exported {
    /// A plug-in.
    Plugin(&'static Manifest),
    /// An event type. Given its path in the list, the function describes it in JSON.
    Event(fn(&str) -> String),
}

/// A type that may stand in `export!`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a plug-in nor an event type",
    note = "add `#[derive(Plugin)]` or `#[derive(Event)]` to it"
)]
pub trait Export {
    /// What it is.
    const ITEM: Exported;
}
