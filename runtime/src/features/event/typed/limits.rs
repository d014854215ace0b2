//! What a type's JSON Schema asks beyond what serde does: ranges, lengths, patterns and the like.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::query::schemas::shortened;
use crate::types::event_type::Instance;

/// The most bytes of a payload in which a fault is located. The validator keeps an error for each
/// value that fails within an `anyOf`, which takes many times the payload's memory.
const MAX_EXPLAINED: usize = 64 << 10;

/// What a value takes in an array that has room to spare, and the first node of an object.
const VALUE_BYTES: u64 = 2 * size_of::<Value>() as u64;
const OBJECT_BYTES: u64 = 640;

/// A compiled schema, or why it is invalid. Then every event is refused.
pub(super) struct Limits(Result<Validator, String>);

impl Limits {
    pub fn new(name: &str, schema: &Value) -> Self {
        // The format `regex` would compile what an event brings.
        let built = jsonschema::options().offline().should_validate_formats(false).build(schema);
        let built = built.map_err(|error| format!("its schema is invalid: {error}"));
        Self(built.inspect_err(|why| log::error!("no event of the type `{name}` can pass: {why}")))
    }

    /// Checks a `payload` that serde has read as `event`.
    pub fn check(
        &self,
        payload: &[u8],
        aliases: &[(Vec<String>, String)],
        event: &dyn Instance,
    ) -> Result<(), String> {
        let validator = self.0.as_ref().map_err(Clone::clone)?;
        let mut json = serde_json::from_slice(payload).map_err(|error| error.to_string())?;
        for (path, alias) in aliases {
            rename(&mut json, path, alias);
        }
        if validator.is_valid(&json) {
            return Ok(());
        }
        let may_explain = payload.len() <= MAX_EXPLAINED;
        let error = may_explain.then(|| validator.validate(&json).err()).flatten();
        if let Some(error) = error.as_ref().filter(|error| !may_be_spelling(error)) {
            return Err(describe(error));
        }
        // Serde takes spellings that a schema lacks, such as a variant's alias, and writes the usual.
        let respelled = event.own_json();
        let error = match &respelled {
            Some(json) if validator.is_valid(json) => return Ok(()),
            Some(json) if may_explain => validator.validate(json).err(),
            _ => error,
        };
        let unexplained =
            || "it breaks the type's schema, and is too large to find where".to_owned();
        Err(error.as_ref().map_or_else(unexplained, describe))
    }
}

/// Whether the tree of a JSON `payload`, which can be a hundred times its size, fits in `most`
/// bytes. Punctuation within strings counts too.
pub(super) fn fits_as_tree(payload: &[u8], most: u64) -> bool {
    let cost = |byte: &u8| match byte {
        b'{' => OBJECT_BYTES,
        b'[' | b',' | b':' => VALUE_BYTES,
        _ => 1,
    };
    payload.len() as u64 * OBJECT_BYTES <= most || payload.iter().map(cost).sum::<u64>() <= most
}

/// Gives the field at `path` its own name, if it has come under `alias`.
fn rename(json: &mut Value, path: &[String], alias: &str) -> Option<()> {
    let (key, way) = path.split_last()?;
    let object = way.iter().try_fold(json, |json, name| json.get_mut(name))?.as_object_mut()?;
    let value = object.remove(alias)?;
    object.insert(key.clone(), value).map(drop)
}

/// Whether the error may only mean that the payload spells something as the schema does not.
fn may_be_spelling(error: &ValidationError<'_>) -> bool {
    matches!(
        error.kind(),
        Kind::AdditionalProperties { .. }
            | Kind::AnyOf { .. }
            | Kind::Constant { .. }
            | Kind::Enum { .. }
            | Kind::OneOfNotValid { .. }
            | Kind::Required { .. }
            | Kind::Type { .. }
            | Kind::UnevaluatedProperties { .. }
    )
}

fn describe(error: &ValidationError<'_>) -> String {
    // Of an `Option` or an enum, the choice that has only broken a limit is the one that was meant.
    if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind()
        && let Some(meant) = context.iter().find(|errors| errors.iter().all(is_within_choice))
        && let Some(inner) = meant.first()
    {
        return describe(inner);
    }
    let value = shortened(&error.instance().to_string());
    let reason = error.masked_with(&value).to_string();
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("in `{}`, {reason}", shortened(&path.replace('/', "."))),
        None => reason,
    }
}

fn is_within_choice(error: &ValidationError<'_>) -> bool {
    !may_be_spelling(error)
        || matches!(error.kind(), Kind::AnyOf { .. } | Kind::OneOfNotValid { .. })
}
