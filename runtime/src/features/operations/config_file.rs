//! `--config FILE`: settings in TOML, written as in a product file's `[settings]`.

use std::sync::OnceLock;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::host::files::{self, BadLine, Text};
use crate::host::{Assignment, ConfigSource};
use crate::plugin::{Env, Feature};
use crate::types::refusal::StartError;

/// The file, which is read before any feature is made.
static PATH: OnceLock<String> = OnceLock::new();

/// The file that this process was given, if any.
pub(crate) fn path() -> Option<String> {
    PATH.get().cloned()
}

/// Reads the file that `--config` names.
pub struct ConfigFile;

impl Feature for ConfigFile {
    fn new((): &(), env: &mut Env) -> Result<Self, StartError> {
        env.note_configured("config-file", path().is_some());
        Ok(Self)
    }
}

impl ConfigSource for ConfigFile {
    fn read(path: &str) -> Result<Vec<Assignment>, StartError> {
        PATH.get_or_init(|| path.to_owned());
        parse(&files::read("--config", path)?).map_err(|bad| bad.in_file(path))
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Assignment>, BadLine> {
    let decoded = Text::decode(bytes);
    let text = decoded.whole()?;
    let table = DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        BadLine::new(files::line_at(text.as_bytes(), offset), error.message())
    })?;
    let mut assignments = Vec::new();
    collect(table.get_ref(), "", text, &mut assignments)?;
    assignments.sort_by_key(|it| it.line);
    for (position, later) in assignments.iter().enumerate() {
        if let Some(first) = assignments[..position].iter().find(|it| it.name == later.name) {
            let why = format!("`{}` is set on line {} already", first.name, first.line);
            return Err(BadLine::new(later.line, why));
        }
    }
    Ok(assignments)
}

/// Joins the keys of nested tables, so that it does not matter how a dotted name is written.
fn collect(
    table: &DeTable<'_>,
    prefix: &str,
    text: &str,
    found: &mut Vec<Assignment>,
) -> Result<(), BadLine> {
    for (key, value) in table {
        let name = format!("{prefix}{}", key.get_ref());
        let line = files::line_at(text.as_bytes(), key.span().start);
        let items = match value.get_ref() {
            _ if name == "rule" && cfg!(feature = "live-rules") => continue,
            _ if name == "rule" => {
                return Err(BadLine::new(
                    line,
                    "a rule in this file needs the feature `live-rules`",
                ));
            }
            _ if name == "rules" => {
                return Err(BadLine::new(line, "each rule begins with `[[rule]]`"));
            }
            DeValue::Table(pairs) if is_table_setting(&name) => {
                let pair = |(key, value): (&Spanned<_>, _)| {
                    Some(format!("{}={}", key.get_ref(), as_flag(value)?))
                };
                let values = pairs.iter().map(pair).collect::<Option<_>>();
                let values =
                    values.ok_or_else(|| BadLine::new(line, format!("`{name}` takes texts")))?;
                found.push(Assignment { name, values, line });
                continue;
            }
            DeValue::Table(inner) => {
                let prefix = if name == "settings" { String::new() } else { name + "." };
                collect(inner, &prefix, text, found)?;
                continue;
            }
            DeValue::Array(items) => &items[..],
            _ => std::slice::from_ref(value),
        };
        let values = items.iter().map(as_flag).collect::<Option<_>>().ok_or_else(|| {
            BadLine::new(line, format!("`{name}` takes text, a number, `true` or `false`"))
        })?;
        found.push(Assignment { name, values, line });
    }
    Ok(())
}

/// Whether a setting's `key=value` items may be written as a table.
fn is_table_setting(name: &str) -> bool {
    name.ends_with(".columns") && name.split('.').count() == 3
}

fn as_flag(value: &Spanned<DeValue<'_>>) -> Option<String> {
    Some(match value.get_ref() {
        DeValue::String(text) => text.to_string(),
        DeValue::Boolean(on) => on.to_string(),
        DeValue::Float(real) => real.as_str().to_owned(),
        DeValue::Integer(int) => i128::from_str_radix(int.as_str(), int.radix()).ok()?.to_string(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_be_written_in_any_of_tomls_ways() {
        let text = "\u{feff}a.b = 1_000\r\n'c.d' = true\r\n[settings.e]\r\nf = ['x', 0x10]\r\n";
        let read = parse(text.as_bytes()).unwrap().into_iter();
        let read = read.map(|it| format!("{} {}={}", it.line, it.name, it.values.join(",")));
        assert_eq!(Vec::from_iter(read), ["1 a.b=1000", "2 c.d=true", "4 e.f=x,16"]);
    }

    #[test]
    fn a_mistake_has_its_line() {
        for text in ["a = 1\nb = ", "a.b = 1\n'a.b' = 2", "\nb = [[1]]", "\nb = 2020-01-01"] {
            assert_eq!(parse(text.as_bytes()).unwrap_err().number, 2, "{text}");
        }
    }
}
