//! The table, and the statements that write to it.

use std::collections::BTreeMap;

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Statement};

use super::connection::explain;
use super::rows::Columns;

/// The server cuts a longer name, and might so take it for another.
const LONGEST_NAME: usize = 63;

const TIMESTAMP: &str = "timestamp";
const COLUMNS: &str = "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute \
     WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
/// The columns of each unique index that `ON CONFLICT` can name.
const KEYS: &str = "SELECT array(SELECT attname::text FROM pg_attribute \
         WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])) \
     FROM pg_index WHERE indrelid = to_regclass($1) \
     AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL";

pub(super) struct Table {
    /// In quotes, with any schema.
    name: String,
    /// Beside `id`, and `time` unless that is chosen.
    columns: Vec<String>,
    /// Whether the types of its columns are known, so that it can be made.
    is_default: bool,
}

/// Each takes the rows as a JSON array.
pub(super) struct Inserts {
    /// It fails if a row is there already, and takes the server a quarter less time.
    pub all: Statement,
    /// It adds the rows that the table lacks.
    pub missing: Statement,
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn listed(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| quote(name))).join(", ")
}

impl Table {
    /// `name` may begin with a schema and a dot.
    pub fn new(name: &str, columns: &Columns) -> Result<Self, String> {
        let (parts, names) = (Vec::from_iter(name.trim().splitn(2, '.')), columns.names());
        let is_unfit = |it: &&str| !(1..=LONGEST_NAME).contains(&it.len()) || it.contains('\0');
        if let Some(unfit) =
            parts.iter().copied().chain(names.iter().map(|it| &**it)).find(is_unfit)
        {
            return Err(format!(
                "a table or a column has a name of 1 to {LONGEST_NAME} bytes, not {unfit:.100?}"
            ));
        }
        let name = Vec::from_iter(parts.into_iter().map(quote)).join(".");
        Ok(Self { name, columns: names, is_default: matches!(columns, Columns::Default) })
    }

    /// Makes the table if it can, and prepares the statements.
    pub async fn prepare(&self, client: &Client) -> Result<Inserts, String> {
        let name = &self.name;
        let mut present = self.present_columns(client).await?;
        if present.is_empty() && self.is_default {
            // TimescaleDB wants the time in each key.
            let create = format!(
                "CREATE TABLE IF NOT EXISTS {name} (id uuid NOT NULL, time timestamptz NOT NULL, \
                 topic text NOT NULL, data jsonb, PRIMARY KEY (id, time))"
            );
            client.batch_execute(&create).await.map_err(explain)?;
            log::info!("postgres: has made the table {name}");
            present = self.present_columns(client).await?;
        } else if present.is_empty() {
            return Err(format!(
                "there is no table {name}: make it, with `id uuid PRIMARY KEY` and {}",
                listed(&self.columns)
            ));
        }

        match present.get("id").map(String::as_str) {
            Some("uuid" | "text" | "character varying") => {}
            Some(other) => return Err(format!("the `id` of {name} is {other}, and must be uuid")),
            None => {
                return Err(format!(
                    "to tell repeats: ALTER TABLE {name} ADD COLUMN id uuid UNIQUE"
                ));
            }
        }
        let keys = client.query(KEYS, &[name]).await.map_err(explain)?;
        let is_of_id = |key: &Vec<String>| key.iter().any(|column| column == "id");
        let key = keys.iter().filter_map(|row| row.try_get(0).ok()).find(is_of_id);
        let key =
            listed(&key.ok_or(format!("to tell repeats: ALTER TABLE {name} ADD UNIQUE (id)"))?);

        let has_time = present.get("time").is_some_and(|it| it.starts_with(TIMESTAMP));
        let own = ["id"].into_iter().chain(has_time.then_some("time")).map(String::from);
        let columns =
            Vec::from_iter(own.filter(|it| !self.columns.contains(it)).chain(self.columns.clone()));
        let read = |column: &String| {
            let of_type =
                present.get(column).ok_or(format!("{name} has no column {}", quote(column)))?;
            Ok(conversion(&quote(column), of_type))
        };
        let (members, values): (Vec<_>, Vec<_>) =
            columns.iter().map(read).collect::<Result<_, String>>()?;
        let (columns, members, values) = (listed(&columns), members.join(", "), values.join(", "));
        // `jsonb` is parsed once and not twice, but would respell what goes into another type of column.
        let is_binary = self.is_default && present.get("data").is_some_and(|it| it == "jsonb");
        let json = if is_binary { "jsonb" } else { "json" };
        let all = format!(
            "INSERT INTO {name} ({columns}) SELECT {values} \
             FROM {json}_to_recordset($1::{json}) AS batch({members})"
        );
        let missing = format!("{all} ON CONFLICT ({key}) DO NOTHING");
        let prepare = async |sql| client.prepare_typed(sql, &[Type::TEXT]).await.map_err(explain);
        Ok(Inserts { all: prepare(&all).await?, missing: prepare(&missing).await? })
    }

    /// Their types, by their names.
    async fn present_columns(&self, client: &Client) -> Result<BTreeMap<String, String>, String> {
        let rows = client.query(COLUMNS, &[&self.name]).await.map_err(explain)?;
        rows.iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
            .collect::<Result<_, _>>()
            .map_err(explain)
    }
}

/// How a member of a row's JSON is declared, and the value that its column gets from that.
fn conversion(column: &str, of_type: &str) -> (String, String) {
    let (read_as, value) = match of_type {
        // Devices write `3.0` for 3.
        "smallint" | "integer" | "bigint" => ("numeric", column.to_owned()),
        // Without a length, these would have one character.
        "character" => ("text", column.to_owned()),
        "bit" => ("varbit", column.to_owned()),
        // And they write times as seconds or milliseconds since 1970.
        _ if of_type.starts_with(TIMESTAMP) => (
            "text",
            format!(
                "CASE WHEN strpos({column}, ':') > 0 THEN {column}::{of_type} \
                 WHEN {column} ~ '^[0-9]{{9,10}}([.][0-9]+)?$' THEN to_timestamp({column}::float8)::{of_type} \
                 WHEN {column} ~ '^[0-9]{{12,13}}$' THEN to_timestamp({column}::float8 / 1000)::{of_type} \
                 ELSE {column}::{of_type} END"
            ),
        ),
        _ => (of_type, column.to_owned()),
    };
    (format!("{column} {read_as}"), value)
}
