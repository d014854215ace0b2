//! What `derive(Plugin)` writes against, and the adapters that put its plug-ins into the kernel.

pub mod kinds;
mod manifest;
mod services;
mod setting;

#[cfg(feature = "_calls")]
mod call;
#[cfg(feature = "_functions")]
mod function;
#[cfg(feature = "_holding")]
mod holding;
#[cfg(feature = "_filter")]
mod operator;
#[cfg(feature = "_calls")]
mod policy;
#[cfg(feature = "_functions")]
mod scalar;
#[cfg(any(feature = "extension", feature = "scopes"))]
mod scope_plugin;
#[cfg(feature = "extension")]
mod setting_values;
#[cfg(feature = "extension")]
mod uses;

#[cfg(feature = "_calls")]
pub use self::call::read_call;
#[cfg(feature = "_functions")]
pub use self::function::{AsFunction, Function, MakeFunction};
#[cfg(feature = "_holding")]
pub use self::holding::{AsHolding, Holding, HoldingLimits};
pub use self::manifest::{Export, Exported, Manifest, SettingManifest};
#[cfg(feature = "_filter")]
pub use self::operator::{AsOperator, MakeOperator, use_as_operator};
#[cfg(feature = "_calls")]
pub use self::policy::{AsPolicy, MakePolicy, Policy, expect_no_arguments};
#[cfg(feature = "_functions")]
pub use self::scalar::Scalar;
#[cfg(any(feature = "extension", feature = "scopes"))]
pub use self::scope_plugin::*;
pub use self::services::Services;
pub use self::setting::{Secret, Setting, Size};
#[cfg(feature = "extension")]
pub use self::setting_values::{addresses_of, setting_of, settings_of};
#[cfg(feature = "extension")]
pub use self::uses::{Found, Uses};
use super::Env;
use crate::types::flag::Field;
use crate::types::refusal::StartError;

/// A type that `derive(Plugin)` has declared. It is never implemented by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plug-in",
    note = "add `#[derive(Plugin)]` to it"
)]
pub trait Plugin: Sized + 'static {
    #[doc(hidden)]
    const MANIFEST: Manifest;
    /// Its [`kinds`], as nested pairs that end in `()`.
    #[doc(hidden)]
    type Kinds;

    /// The [`Feature`](super::Feature) that stands for it in a product.
    #[doc(hidden)]
    type Adapter;
    /// A struct of its fields that are settings.
    #[doc(hidden)]
    type Settings: Clone + Default;

    #[doc(hidden)]
    fn setting<'a>(settings: &'a mut Self::Settings, name: &str) -> Option<Field<'a>>;

    /// The first of its required settings that has not been given.
    #[doc(hidden)]
    fn missing(_settings: &Self::Settings) -> Option<&'static str> {
        None
    }
}

/// A plug-in's value in a product, as generated code names it.
pub type AdapterOf<P> = <P as Plugin>::Adapter;

/// The settings of a plug-in, as generated code names them.
pub type SettingsOf<P> = <P as Plugin>::Settings;

/// Refuses settings that lack a required one.
pub(crate) fn check_required<P: Plugin>(settings: &P::Settings) -> Result<(), StartError> {
    P::missing(settings).map_or(Ok(()), |setting| {
        Err(StartError(format!("`{}.{setting}` has no default, and must be set", P::MANIFEST.name)))
    })
}

/// The settings and services from which each call's plug-in is made.
pub(crate) struct Recipe<P: Plugin> {
    pub settings: P::Settings,
    pub services: Services,
}

impl<P: Plugin> Recipe<P> {
    pub fn new(settings: &P::Settings, env: &Env) -> Result<Self, StartError> {
        check_required::<P>(settings)?;
        Ok(Self { settings: settings.clone(), services: env.services() })
    }

    /// This recipe, if `name` calls its plug-in.
    pub fn if_named(&self, name: &str) -> Option<&Self> {
        name.eq_ignore_ascii_case(P::MANIFEST.name).then_some(self)
    }
}
