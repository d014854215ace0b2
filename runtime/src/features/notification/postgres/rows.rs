//! From events to rows, as JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::features::common::sink::{Record, SinkError};
use crate::plugin::Env;
use crate::query::filter::{Expr, MAX_LENGTH};
use crate::query::operator::{Budget, BuildContext, Extractor, json};
use crate::query::sql;
use crate::types::event::SharedEvent;
use crate::types::json_text::write_string;
use crate::types::time::Time;

/// The columns beside `id` and `time`.
pub(super) enum Columns {
    /// `topic` and `data`.
    Default,
    Chosen(Vec<(String, Extractor)>),
}

impl Columns {
    /// Reads items of the form `column=expression`.
    pub fn read(items: &[String], env: &Env) -> Result<Self, String> {
        let (format, mut chosen) = (env.dialects.format(), Vec::<(String, _)>::new());
        let (operators, budget) = (&env.dialects.operators, &Budget::new(0));
        let build_cx = BuildContext { operators, format: &format, registry: env.registry, budget };
        for item in items {
            let pair = item.split_once('=').filter(|_| item.len() <= MAX_LENGTH);
            let (name, text) =
                pair.ok_or(format!("expected `column=expression`, found {item:.100?}"))?;
            let (name, text) = (name.trim(), text.trim());
            let selection = sql::parse_value(text).and_then(|expr| build_cx.compile(expr));
            let selection = selection.map_err(|it| format!("in {name:?}: {}", it.in_text(text)))?;
            let expr = selection.filter.as_deref().cloned().unwrap_or(Expr::TRUE);
            if name == "id" {
                return Err("the broker writes `id` itself, to tell repeats".to_owned());
            } else if chosen.iter().any(|(other, _)| other == name) {
                return Err(format!("{name:?} is given twice"));
            } else if selection.operator.is_some() {
                return Err(format!("in {name:?}: an operator belongs in `where` or in a rule"));
            }
            chosen.push((name.to_owned(), Extractor::new(expr, &format)));
        }
        Ok(if chosen.is_empty() { Self::Default } else { Self::Chosen(chosen) })
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Default => vec!["topic".to_owned(), "data".to_owned()],
            Self::Chosen(chosen) => chosen.iter().map(|(name, _)| name.clone()).collect(),
        }
    }

    /// An array with an object for each event.
    pub fn rows(&mut self, events: &[SharedEvent], now: Time) -> Result<String, SinkError> {
        let mut rows = String::from("[");
        for event in events {
            rows.push_str(if rows.len() == 1 { "{" } else { ",{" });
            let record = Record::of(event)?;
            record.write_id(&mut rows);
            rows.push(',');
            // Of two members with one name the last counts, so a chosen `time` replaces this.
            record.write_time(&mut rows);
            self.write(&record, now, &mut rows);
            rows.push('}');
        }
        Ok(rows + "]")
    }

    fn write(&mut self, record: &Record<'_>, now: Time, row: &mut String) {
        let Self::Chosen(chosen) = self else {
            row.push(',');
            record.write_topic(row);
            row.push(',');
            return write_data(record.event.payload(), row);
        };
        for (name, value) in chosen {
            row.push(',');
            write_string(row, name);
            row.extend([":", value.json(&record.event, now).as_deref().unwrap_or("null")]);
        }
    }
}

/// PostgreSQL's text holds no NUL, so a payload with one, even as an escape, counts as binary.
fn write_data(payload: &[u8], row: &mut String) {
    if str::from_utf8(payload).is_ok_and(|text| !text.contains('\0') && !text.contains(r"\u0000")) {
        json::write_payload(row, payload);
    } else {
        row.extend([r#""data":{"data_base64":""#, &STANDARD.encode(payload), r#""}"#]);
    }
}
