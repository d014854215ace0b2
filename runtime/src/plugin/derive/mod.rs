//! What `derive(Plugin)` writes against, and the adapters that put its plug-ins into the kernel.

pub mod kinds;
mod manifest;
mod policy;
mod services;
mod setting;

#[cfg(feature = "_calls")]
mod call;
#[cfg(feature = "_holding")]
mod holding;
#[cfg(feature = "_filter")]
mod operator;
#[cfg(any(feature = "extension", feature = "scopes"))]
mod scope_plugin;

#[cfg(feature = "_calls")]
pub use self::call::read_call;
#[cfg(feature = "_holding")]
pub use self::holding::{AsHolding, Holding, HoldingLimits};
pub use self::manifest::{Export, Exported, Manifest, SettingManifest};
#[cfg(feature = "_filter")]
pub use self::operator::{AsOperator, MakeOperator, use_as_operator};
pub use self::policy::{AsPolicy, MakePolicy, Policy, expect_no_arguments};
#[cfg(any(feature = "extension", feature = "scopes"))]
pub use self::scope_plugin::*;
pub use self::services::{Found, Services, Uses};
pub use self::setting::{Setting, Size};
use super::Env;
pub use crate::query::stream::Parameter;
use crate::types::flag::Field;

/// A type that `derive(Plugin)` has declared. It is never implemented by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plug-in",
    note = "add `#[derive(Plugin)]` to it"
)]
pub trait Plugin: Sized + 'static {
    #[doc(hidden)]
    const MANIFEST: Manifest;
    /// One of [`kinds`].
    #[doc(hidden)]
    type Kind;
    /// A struct of its fields that are settings.
    #[doc(hidden)]
    type Settings: Clone + Default;

    #[doc(hidden)]
    fn setting<'a>(settings: &'a mut Self::Settings, name: &str) -> Option<Field<'a>>;
}

/// The settings of a plug-in, as generated code names them.
pub type SettingsOf<P> = <P as Plugin>::Settings;

/// A plug-in of which a broker has one.
pub trait Make: Plugin {
    /// Makes it.
    fn make(settings: &Self::Settings, services: &Services) -> Self;
}

/// All that it takes to make a plug-in for each call, but the call.
pub(crate) struct Recipe<P: Plugin> {
    pub settings: P::Settings,
    pub services: Services,
}

impl<P: Plugin> Recipe<P> {
    pub fn new(settings: &P::Settings, env: &Env) -> Self {
        Self { settings: settings.clone(), services: env.services() }
    }

    /// Itself, if `name` calls its plug-in.
    pub fn if_named(&self, name: &str) -> Option<&Self> {
        name.eq_ignore_ascii_case(P::MANIFEST.name).then_some(self)
    }
}
