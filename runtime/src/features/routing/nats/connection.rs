//! Connections to NATS.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, ServerAddr};

use super::Settings;
use crate::host::files;
use crate::types::refusal::StartError;

/// Begins the subjects that brokers have among themselves. No topic leads to one.
pub(crate) const OWN: &str = "$BROKERSMITH";
/// A server that misses two pings counts as lost.
const PING_EVERY: Duration = Duration::from_secs(3);
/// The messages of one subscription that may wait in the client crate.
const CAPACITY: usize = 1 << 16;

/// The servers of `nats.url`. An error reads "expected …", and does not quote the text.
fn parse_url(text: &str) -> Result<Vec<ServerAddr>, String> {
    crate::features::common::nats_url::check_nats_url(text)?;
    let all = text.split(',').map(|url| url.trim().parse().ok());
    all.collect::<Option<_>>().ok_or_else(|| "expected `nats://HOST:PORT`".to_owned())
}

impl Settings {
    /// Reads the files, and says what is missing or at odds.
    pub(super) fn options(&self) -> Result<(Vec<ServerAddr>, ConnectOptions), StartError> {
        let servers =
            parse_url(&self.url).map_err(|why| StartError(format!("`nats.url`: {why}")))?;
        let is_set = |text: &String| !text.is_empty();
        let mut options = ConnectOptions::new();
        if is_set(&self.password_file) {
            let secret = files::secret("nats.password-file", &self.password_file)?;
            options = match is_set(&self.user) {
                true => options.user_and_password(self.user.clone(), secret),
                false => options.token(secret),
            };
        } else if is_set(&self.user) {
            return Err(StartError("`nats.user` needs `nats.password-file`".to_owned()));
        }
        if is_set(&self.credentials) {
            let bytes = files::read("nats.credentials", &self.credentials)?;
            let text = files::Text::decode(&bytes);
            let text = text.whole().map_err(|bad| bad.in_file(&self.credentials))?.trim();
            let is_seed = text.starts_with("SU") && !text.contains('\n');
            let wrong = |_| StartError(format!("{} is no NATS credentials file", self.credentials));
            options = match is_seed {
                true => options.nkey(text.to_owned()),
                false => options.credentials(text).map_err(wrong)?,
            };
        }
        for (setting, path) in
            [("nats.ca", &self.ca), ("nats.cert", &self.cert), ("nats.key", &self.key)]
        {
            is_set(path).then(|| files::read(setting, path)).transpose()?;
        }
        if is_set(&self.cert) != is_set(&self.key) {
            return Err(StartError("`nats.cert` and `nats.key` need each other".to_owned()));
        } else if is_set(&self.cert) {
            options = options.add_client_certificate((&self.cert).into(), (&self.key).into());
        }
        if is_set(&self.ca) {
            options = options.add_root_certificates((&self.ca).into());
        }
        // Servers name each other without a scheme, and none may be spoken to in the clear.
        let wants_tls =
            is_set(&self.ca) || is_set(&self.cert) || servers.iter().any(ServerAddr::tls_required);
        Ok((servers, options.require_tls(wants_tls)))
    }

    /// Connects, and from then on connects again by itself. `purpose` names it in both logs.
    pub(crate) async fn connect(
        &self,
        purpose: &'static str,
        hears_itself: bool,
    ) -> Result<Client, StartError> {
        let (servers, options) = self.options()?;
        let options = if hears_itself { options } else { options.no_echo() };
        let options = options
            .name(format!("brokersmith {purpose}"))
            .custom_inbox_prefix(format!("{OWN}.inbox"))
            .ping_interval(PING_EVERY)
            .subscription_capacity(CAPACITY)
            .reconnect_delay_callback(|attempts| {
                Duration::from_millis(50) * attempts.min(40) as u32
            })
            .event_callback({
                let log = Arc::new(std::sync::Mutex::new(EventLog::default()));
                move |event| {
                    log.lock().into_iter().for_each(|mut log| log.note(purpose, &event));
                    async {}
                }
            });
        let cannot = |error| StartError(format!("cannot connect to NATS at {}: {error}", self.url));
        options.connect(servers).await.map_err(cannot)
    }
}

/// Keeps what repeats out of the log.
#[derive(Default)]
struct EventLog {
    last: String,
    overflows: u64,
}

impl EventLog {
    fn note(&mut self, purpose: &str, event: &Event) {
        let (level, line) = match event {
            Event::Connected => (log::Level::Info, format!("connected, for {purpose}")),
            Event::Disconnected => (log::Level::Warn, format!("lost the connection for {purpose}")),
            Event::SlowConsumer(_) => {
                self.overflows += 1;
                let count = 1u64 << self.overflows.ilog2();
                (log::Level::Warn, format!("dropped at least {count} events that came too fast"))
            }
            Event::Closed | Event::Draining => return,
            other => (log::Level::Warn, format!("{:?}", other.to_string())),
        };
        if line != self.last {
            log::log!(level, "nats: {line}");
            self.last = line;
        }
    }
}
