//! Writes events to a table of PostgreSQL, in batches.
//!
//! A batch is one statement whose one parameter is its rows as JSON. So the server converts each
//! value to its column's type, and no value is ever part of the SQL.

mod connection;
mod rows;
mod table;

use std::cell::Cell;
use std::rc::Rc;

use tokio::time::timeout;

use self::connection::{Connection, Server};
use self::rows::Columns;
use self::table::Table;
use crate::features::common::sink::{NamedSink, Sink, SinkError, Sinks};
use crate::features::common::tls_client::TlsClient;
use crate::plugin::{Context, Env, Later};
use crate::types::event::SharedEvent;
use crate::types::refusal::StartError;
pub use crate::types::settings::Postgres as Settings;

/// The writers of the settings.
pub type Postgres = Sinks<Writer>;

/// Writes to one table.
pub struct Writer {
    prefix: &'static str,
    settings: Settings,
    tls: TlsClient,
    server: Rc<Server>,
    table: Rc<Table>,
    columns: Columns,
    /// The connection of the last batch, if it can be used again.
    idle: Rc<Cell<Option<Connection>>>,
}

impl NamedSink for Writer {
    type Settings = Settings;
    const FEATURE: &str = "postgres";

    fn new(prefix: &'static str, settings: &Settings, env: &Env) -> Result<Self, StartError> {
        let invalid = |key: &str, why: String| StartError(format!("`{prefix}.{key}`: {why}"));
        let columns =
            Columns::read(&settings.columns, env).map_err(|why| invalid("columns", why))?;
        let table = Table::new(&settings.table, &columns).map_err(|why| invalid("table", why))?;
        let tls = TlsClient::of(env.registry);
        Ok(Self {
            prefix,
            settings: settings.clone(),
            tls,
            server: Rc::new(Server::read(prefix, settings, tls)?),
            table: Rc::new(table),
            columns,
            idle: Rc::default(),
        })
    }

    fn queue_settings(settings: &Settings) -> (&[String], &str, usize) {
        (&settings.topics, &settings.r#where, settings.batch_size)
    }

    fn reload(&mut self) -> Result<(), StartError> {
        self.server = Rc::new(Server::read(self.prefix, &self.settings, self.tls)?);
        self.idle = Rc::default();
        Ok(())
    }
}

impl Sink for Writer {
    fn write(
        &mut self,
        events: &[SharedEvent],
        cx: &mut Context<'_>,
    ) -> Later<Result<(), SinkError>> {
        let rows = self.columns.rows(events, cx.now());
        let (server, table) = (Rc::clone(&self.server), Rc::clone(&self.table));
        let (idle, limit) = (Rc::clone(&self.idle), self.settings.timeout);
        let insert = async move {
            let rows = rows?;
            let mut connection = match idle.take() {
                Some(connection) => connection,
                None => server.connect(&table).await.map_err(SinkError::TryAgain)?,
            };
            let outcome = connection.insert(&rows).await;
            // After any other failure the table may have changed, so a new connection looks at it again.
            idle.set(matches!(outcome, Ok(()) | Err(SinkError::Rejected(_))).then_some(connection));
            outcome
        };
        Later::new(async move {
            let late = |_| Err(SinkError::TryAgain(format!("no answer within {limit:?}")));
            timeout(limit, insert).await.unwrap_or_else(late)
        })
    }
}
