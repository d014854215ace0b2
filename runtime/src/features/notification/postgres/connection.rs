//! The way to the server.

use std::error::Error as _;
use std::io;
use std::path::PathBuf;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::NoTlsStream;
use tokio_postgres::{Client, Config, Error, NoTls};

use super::Settings;
use super::table::{Inserts, Table};
use crate::features::common::is_loopback;
use crate::features::common::sink::SinkError;
use crate::features::common::tls_client::TlsClient;
use crate::host::files;
use crate::host::net::dial::{Duplex, Secure, Trust};
use crate::types::refusal::StartError;

/// Asks the server for TLS, which then is the product's own.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
/// The classes of SQLSTATE that judge a row: bad data, a broken constraint, a value past a limit,
/// and an exception that a trigger has raised.
const REJECTIONS: [&str; 4] = ["22", "23", "54", "P0"];

pub(super) struct Server {
    config: Config,
    address: Address,
}

enum Address {
    Tcp(String, u16, Option<Secure>),
    Unix(PathBuf),
}

type Io = tokio_postgres::Connection<Box<dyn Duplex>, NoTlsStream>;

pub(super) struct Connection {
    client: Client,
    /// It is polled only during a request.
    io: Io,
    inserts: Inserts,
}

impl Server {
    /// Reads `url-file`. No error quotes it.
    pub fn read(prefix: &str, settings: &Settings, tls: TlsClient) -> Result<Self, StartError> {
        let setting = format!("{prefix}.url-file");
        let invalid = |why: &str| StartError(format!("`{setting}`: {why}"));
        if settings.url_file.is_empty() {
            return Err(invalid("it is needed, and holds postgres://USER:PASSWORD@HOST/DATABASE"));
        }
        // With TLS, the certificate and the name are always verified.
        let url = files::secret(&setting, &settings.url_file)?;
        let url = url.replace("sslmode=verify-full", "sslmode=require");
        let url = url.replace("sslmode=verify-ca", "sslmode=require");
        if url.contains("sslrootcert=") {
            return Err(invalid(&format!("give `{prefix}.ca` in the place of `sslrootcert`")));
        }
        let mut config: Config = url.trim().parse().map_err(|_| {
            invalid("expected postgres://USER:PASSWORD@HOST/DATABASE, or `host=… user=…`")
        })?;
        let port = config.get_ports().first().copied().unwrap_or(5432);
        let address = match config.get_hosts() {
            _ if config.get_user().is_none() => return Err(invalid("it names no user")),
            [Host::Unix(folder)] => Address::Unix(folder.join(format!(".s.PGSQL.{port}"))),
            [Host::Tcp(host)] => {
                // To fall back on plain text, as `prefer` does, would protect nothing.
                let is_plain = match config.get_ssl_mode() {
                    SslMode::Prefer => is_loopback(host) && settings.ca.is_empty(),
                    mode => mode == SslMode::Disable,
                };
                if !is_plain && !tls.is_available {
                    return Err(invalid("it needs the feature `tls`, or else `sslmode=disable`"));
                }
                let trust = Trust { ca: &settings.ca, ..Trust::default() };
                Address::Tcp(
                    host.clone(),
                    port,
                    (!is_plain).then(|| tls.prepare(trust, host)).transpose()?,
                )
            }
            _ => return Err(invalid("it must name one host")),
        };
        config.ssl_mode(SslMode::Disable);
        if config.get_application_name().is_none() {
            config.application_name("brokersmith");
        }
        Ok(Self { config, address })
    }

    pub async fn connect(&self, table: &Table) -> Result<Connection, String> {
        let stream = self.dial().await.map_err(|error| match &self.address {
            Address::Tcp(host, port, _) => format!("{host}:{port}: {error}"),
            Address::Unix(path) => format!("{}: {error}", path.display()),
        })?;
        let (client, mut io) = self.config.connect_raw(stream, NoTls).await.map_err(explain)?;
        let inserts = drive(&mut io, table.prepare(&client)).await??;
        Ok(Connection { client, io, inserts })
    }

    async fn dial(&self) -> io::Result<Box<dyn Duplex>> {
        let (host, port, tls) = match &self.address {
            Address::Unix(path) => return Ok(Box::new(UnixStream::connect(path).await?)),
            Address::Tcp(host, port, tls) => (host, *port, tls),
        };
        let mut socket = TcpStream::connect((host.as_str(), port)).await?;
        socket.set_nodelay(true)?;
        let Some(secure) = tls else { return Ok(Box::new(socket)) };
        socket.write_all(&SSL_REQUEST).await?;
        match socket.read_u8().await? {
            b'S' => secure(socket).await,
            _ => Err(io::Error::other("it has no TLS; to do without, give `sslmode=disable`")),
        }
    }
}

impl Connection {
    pub async fn insert(&mut self, rows: &str) -> Result<(), SinkError> {
        let Self { client, io, inserts } = self;
        let insert = async {
            match client.execute(&inserts.all, &[&rows]).await {
                Err(error) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => {
                    client.execute(&inserts.missing, &[&rows]).await
                }
                outcome => outcome,
            }
        };
        let outcome = drive(io, insert).await;
        outcome.map_err(SinkError::TryAgain)?.map(drop).map_err(|error| {
            match error
                .code()
                .is_some_and(|it| REJECTIONS.iter().any(|class| it.code().starts_with(class)))
            {
                true => SinkError::Rejected(explain(error)),
                false => SinkError::TryAgain(explain(error)),
            }
        })
    }
}

/// Moves the connection's bytes until `request` has its answer.
async fn drive<T>(io: &mut Io, request: impl Future<Output = T>) -> Result<T, String> {
    tokio::select! {
        biased;
        answer = request => Ok(answer),
        end = io => Err(end.map_or_else(explain, |()| "the server has closed the connection".to_owned())),
    }
}

pub(super) fn explain(error: Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(of_server), _) => format!("{:.300}", of_server.message()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
