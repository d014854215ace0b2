//! Turns the value of a directive into a setting of the product.

use toml_edit::Value;

use super::directives::Carried;
use crate::infer::needs::{Needs, Place};

/// Gives a setting a value, and needs the feature that it comes with.
pub(super) fn set(needs: &mut Needs, name: &str, value: impl Into<Value>, place: &Place) {
    if let Some(feature) = needs.feature_of(name) {
        needs.feature(&feature.name, place.to_string());
    }
    needs.settings.push((name.to_owned(), value.into()));
}

/// Does the same, if the setting takes the value.
pub(super) fn try_set(
    needs: &mut Needs,
    name: &str,
    value: impl Into<Value>,
    place: &Place,
) -> Carried {
    let value = value.into();
    needs.check(name, &value)?;
    set(needs, name, value, place);
    Ok(())
}

/// Sets a limit, unless another directive has set a lower one.
pub(super) fn limit(needs: &mut Needs, name: &str, most: i64, place: &Place) {
    let earlier =
        needs.settings.iter().filter(|it| it.0 == name).filter_map(|it| it.1.as_integer());
    set(needs, name, earlier.fold(most, i64::min), place);
}
