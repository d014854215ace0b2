//! What a `<name>` names.

use crate::query::filter::{Field, Mistake, Source, Step};

/// A name stands for itself, spaces and dots included, unless it begins with `$`.
pub fn field(name: &str, at: usize) -> Result<Field, Mistake> {
    match name.strip_prefix('$') {
        None if name.is_empty() => Err(Mistake::new(at, "expected a name")),
        None => Ok(Field::named(name)),
        Some(special) => special_field(special).ok_or_else(|| {
            let known = "`$data.a.b[0]`, `$properties.a`, `$topic`, `$topic[0]` or `$publisher`";
            Mistake::new(at, format!("expected a name such as {known}"))
        }),
    }
}

fn special_field(text: &str) -> Option<Field> {
    if let Some(name) = text.strip_prefix("properties.") {
        return Some(Field::new(Source::Property, [name.into()]));
    }
    let (root, mut rest) = split_name(text);
    let mut path = Vec::new();
    while !rest.is_empty() {
        if let Some(after_dot) = rest.strip_prefix('.') {
            let (name, after) = Some(split_name(after_dot)).filter(|(name, _)| !name.is_empty())?;
            path.push(name.into());
            rest = after;
        } else {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            path.push(Step::Index(index.parse().ok()?));
            rest = after;
        }
    }
    let source = match (root, &path[..]) {
        ("data", _) => Source::Data,
        ("topic", [] | [Step::Index(_)]) => Source::Topic,
        ("publisher", []) => Source::Publisher,
        _ => return None,
    };
    Some(Field::new(source, path))
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}
