//! The list of what an extension crate adds to a product.

use serde_json::{Value, json};

use crate::plugin::derive::kinds::Kind;
use crate::plugin::derive::{Exported, Manifest};

/// Lists the plug-ins and event types of an extension crate. It stands once, at the crate's root,
/// and the types must be `pub`. A path is written from there: `shapes::Near`.
///
/// A product that names the crate under `[extensions]` gets all of them. Plug-ins of one kind run
/// in the order of this list, unless `before` and `after` say otherwise.
///
/// ```
/// # use brokersmith_runtime::extension::{Plugin, Service};
/// /// Does nothing.
/// #[derive(Plugin)]
/// #[plugin(service)]
/// pub struct Idle;
/// # impl Service for Idle {}
///
/// brokersmith_runtime::export!(Idle);
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export {
    ($($($segment:ident)::+),* $(,)?) => {
        /// What this crate adds to a product. Generated code reaches it here.
        #[doc(hidden)]
        pub mod brokersmith_exports {
            $crate::wiring::reexport!($($($segment)::+),*);

            /// The path of each type as it was listed, and what it is.
            pub const ITEMS: &[(&str, $crate::wiring::Exported)] =
                &[$((::core::stringify!($($segment)::+), <super::$($segment)::+ as $crate::wiring::Export>::ITEM)),*];
        }
    };
}

/// An extension's list as JSON, which is how the compiler learns of it.
pub fn describe_exports(items: &[(&str, Exported)]) -> String {
    let described = items.iter().map(|(path, item)| {
        let type_name = &path.replace(char::is_whitespace, "");
        match item {
            Exported::Event(describe) => describe(type_name).parse().unwrap_or_default(),
            Exported::Plugin(manifest) => describe(type_name, manifest),
        }
    });
    Value::from_iter(described).to_string()
}

fn describe(type_name: &str, manifest: &Manifest) -> Value {
    let Manifest {
        name,
        kinds,
        reloads,
        stops,
        description,
        parameters,
        settings,
        requires,
        excludes,
        before,
        after,
    } = manifest;
    let constraints = |all: &[(&str, &str)]| {
        Value::from_iter(
            all.iter().map(|(feature, reason)| json!({"feature": feature, "reason": reason})),
        )
    };
    let parameters = parameters
        .iter()
        .map(|it| json!({"name": it.name, "has_key": it.has_key, "is_optional": it.is_optional}));
    let reloaded = settings.iter().filter(|it| !it.takes_restart).map(|it| it.name);
    let settings = settings.iter().map(|it| {
        json!({
            "name": it.name,
            "description": it.description,
            "type": it.type_name,
            "default": it.default,
            "required": it.is_required,
        })
    });
    json!({
        "type": type_name,
        "kinds": Value::from_iter(kinds.iter().map(|kind| key_of(*kind))),
        "reloaded": reloads.then(|| Value::from_iter(reloaded)),
        "stops": stops,
        "name": name,
        "description": description,
        "parameters": Value::from_iter(parameters),
        "settings": Value::from_iter(settings),
        "requires": constraints(requires),
        "excludes": constraints(excludes),
        "before": before,
        "after": after,
    })
}

/// `InputFilter` as `input-filter`.
fn key_of(kind: Kind) -> String {
    let name = format!("{kind:?}");
    let hyphen = |at: usize, letter: char| (at > 0 && letter.is_uppercase()).then_some('-');
    let letters = name.char_indices().flat_map(|(at, it)| hyphen(at, it).into_iter().chain([it]));
    letters.collect::<String>().to_lowercase()
}
