//! The settings of a user's plug-in in a product: those without a value, and finding one by name.

use super::{Plugin, Setting};
use crate::types::flag::{Field, Unset};
use crate::types::units::Address;

impl<T: Setting> Setting for Option<T> {
    const TYPE: &'static str = T::TYPE;
    const IS_OPTIONAL: bool = true;

    fn field(&mut self) -> Field<'_> {
        match self {
            Some(value) => value.field(),
            None => Field::Unset(self),
        }
    }
}

impl<T: Setting> Unset for Option<T> {
    fn fill(&mut self) -> Field<'_> {
        self.get_or_insert_default().field()
    }

    fn show(&self, to: &mut dyn FnMut(&Field<'_>)) {
        to(&T::default().field());
    }
}

/// The settings of `P`, from the names and texts that the generator has checked. A list's name
/// comes once for each item.
///
/// # Panics
///
/// If a name or a text is invalid.
pub fn settings_of<P: Plugin>(texts: &[(&str, &str)]) -> P::Settings {
    let mut settings = P::Settings::default();
    for (name, text) in texts {
        let set = setting_of::<P>(&mut settings, name).set(text, false);
        assert!(set.is_ok(), "the product's default of `{name}` is invalid");
    }
    settings
}

/// The place of the setting `name` of `P`.
///
/// # Panics
///
/// If `P` has no such setting.
pub fn setting_of<'a, P: Plugin>(settings: &'a mut P::Settings, name: &str) -> Field<'a> {
    P::setting(settings, name).expect("a plug-in has the settings of its manifest")
}

/// All the addresses at which `P` is to listen.
pub fn addresses_of<P: Plugin>(settings: &P::Settings) -> Vec<Address> {
    let (mut settings, mut all) = (settings.clone(), Vec::new());
    for setting in P::MANIFEST.settings {
        if let Field::Addresses(addresses) = setting_of::<P>(&mut settings, setting.name) {
            all.append(addresses);
        }
    }
    all
}
