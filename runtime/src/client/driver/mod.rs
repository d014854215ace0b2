//! The task that serves a client's connection, and makes a new one when it is lost.

mod connection;
mod handle;
mod in_flight;
mod session;
mod streams;
mod subscription_request;
mod subscriptions;

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use self::connection::{Accepted, Connection};
pub use self::handle::{Handle, Request, Responder};
use self::session::Session;
use self::streams::Streams;
pub use self::subscription_request::SubscriptionRequest;
use super::dial::Dial;
use super::inbox::Inboxes;
use super::options::Settings;
use super::{Error, State};
use crate::mqtt_codec::client::encode;
use crate::mqtt_codec::code;

/// How many publishes, and how many commands, may be unanswered. Further ones wait for a permit.
const MAX_UNANSWERED: usize = 1000;
/// How often events that no stream takes are looked at.
const REVIEW_PERIOD: Duration = Duration::from_millis(500);

/// Makes the first connection, and spawns the task.
pub(super) async fn start(
    mut dial: Box<dyn Dial>,
    mut settings: Settings,
) -> Result<Handle, Error> {
    let (connection, mut accepted) = Connection::open(&mut *dial, &settings).await?;
    if let Some(assigned) = accepted.assigned_client_id.take() {
        settings.client_id = assigned;
    }
    let (state, states) = watch::channel(State::Connected { resumed: accepted.session_present });
    let (sender, requests) = mpsc::unbounded_channel();
    let handle = Handle {
        client_id: settings.client_id.clone(),
        timeout: settings.timeout,
        state: states,
        publishes: Arc::new(Semaphore::new(MAX_UNANSWERED)),
        commands: Arc::new(Semaphore::new(MAX_UNANSWERED)),
        requests: sender,
        inboxes: <_>::default(),
    };
    let session = Session::new(Streams::new(settings.receive_maximum, accepted.session_present));
    let driver = Driver {
        back_off: settings.back_off.0,
        qos_0_deadline: Instant::now() + settings.timeout,
        inboxes: Arc::clone(&handle.inboxes),
        dial,
        settings,
        state,
        requests,
        session,
    };
    tokio::spawn(driver.run(connection, accepted));
    Ok(handle)
}

struct Driver {
    dial: Box<dyn Dial>,
    settings: Settings,
    state: watch::Sender<State>,
    requests: mpsc::UnboundedReceiver<Request>,
    session: Session,
    inboxes: Arc<Inboxes>,
    /// The pause before the next attempt to connect.
    back_off: Duration,
    /// When a resumed session's events at QoS 0 stop waiting for their subscriptions.
    qos_0_deadline: Instant,
}

impl Driver {
    async fn run(mut self, mut connection: Connection, mut accepted: Accepted) {
        let outcome = loop {
            let began = Instant::now();
            let Err(why) = self.serve(connection, &accepted).await else { break Ok(()) };
            self.session.connection_lost();
            // A broker that accepts and then hangs up is given ever longer pauses too.
            if began.elapsed() > self.back_off {
                self.back_off = self.settings.back_off.0;
            }
            // If it reconnected, the two clients would take the session from each other for ever.
            if matches!(why, Error::TakenOver) {
                self.leave_unread_to_session();
                break Err(why);
            }
            (connection, accepted) = match self.reconnect(why).await {
                Ok(opened) => opened,
                Err(why) => break Err(why),
            };
            if !accepted.session_present {
                self.inboxes.forget_session();
                self.session.restart();
            }
            self.state.send_replace(State::Connected { resumed: accepted.session_present });
        };
        match self.session.disconnecting.take() {
            Some(responder) => {
                self.leave_unread_to_session();
                self.close(Error::Closed);
                responder.send(outcome);
            }
            None => self.close(outcome.err().unwrap_or(Error::Closed)),
        }
    }

    /// Serves a connection until it is lost, or the client has disconnected.
    async fn serve(
        &mut self,
        mut connection: Connection,
        accepted: &Accepted,
    ) -> Result<(), Error> {
        let period = Duration::from_secs(
            accepted.limits.keep_alive.unwrap_or(self.settings.keep_alive).into(),
        );
        let mut ping = pin!(sleep(period));
        let mut disconnect_deadline = None;
        let mut next_review = None;
        self.session.streams.subscriptions.is_persistent =
            accepted.session_expiry.unwrap_or(self.settings.session_expiry) > 0;
        loop {
            while let Some((frame, output)) = connection.next_packet()? {
                self.session.read(frame, output)?;
            }
            self.session.write(&accepted.limits, &mut connection.output);
            if self.session.disconnecting.is_some() {
                let end = *disconnect_deadline
                    .get_or_insert_with(|| Instant::now() + self.settings.timeout);
                if self.session.is_idle() {
                    self.leave_unread_to_session();
                    self.session.streams.acknowledge(&mut connection.output);
                    return Ok(timeout_at(end, connection.close())
                        .await
                        .or(Err(Error::TimedOut))??);
                }
            }
            if self.session.streams.needs_review() {
                next_review.get_or_insert_with(|| Instant::now() + REVIEW_PERIOD);
            }
            let has_unclaimed_qos_0 = self.session.streams.unclaimed_qos_0.is_some();
            tokio::select! {
                exchanged = connection.exchange() => exchanged?,
                request = self.requests.recv(), if disconnect_deadline.is_none() => {
                    self.session.take(request);
                    while self.session.disconnecting.is_none() && let Ok(request) = self.requests.try_recv() {
                        self.session.take(Some(request));
                    }
                }
                () = self.session.streams.settle_next() => {}
                () = &mut ping, if !period.is_zero() => {
                    if !std::mem::take(&mut connection.has_received) {
                        return Err(Error::TimedOut);
                    }
                    connection.output.extend(encode::PINGREQ);
                    ping.as_mut().reset(Instant::now() + period);
                }
                () = sleep_until(self.qos_0_deadline), if has_unclaimed_qos_0 => self.session.streams.drop_unclaimed_qos_0(),
                () = sleep_until(next_review.unwrap_or(self.qos_0_deadline)), if next_review.is_some() => {
                    next_review = None;
                    self.session.streams.review(self.settings.timeout);
                }
                () = sleep_until(disconnect_deadline.unwrap_or(self.qos_0_deadline)), if disconnect_deadline.is_some() => {
                    return Err(Error::TimedOut);
                }
            }
        }
    }

    /// Tries until there is a connection, or no hope of one, or the client is told to disconnect.
    async fn reconnect(&mut self, mut why: Error) -> Result<(Connection, Accepted), Error> {
        while self.session.disconnecting.is_none() {
            log::info!("client {:?} will reconnect: {why}", self.settings.client_id);
            self.state.send_replace(State::Reconnecting(why.clone()));
            let back_off = jitter(self.back_off);
            self.back_off = (self.back_off * 2).min(self.settings.back_off.1);
            let mut attempt = pin!(async {
                sleep(back_off).await;
                Connection::open(&mut *self.dial, &self.settings).await
            });
            while self.session.disconnecting.is_none() {
                tokio::select! {
                    request = self.requests.recv() => self.session.take(request),
                    opened = &mut attempt => match opened {
                        Err(error) if is_transient(&error) => {
                            why = error;
                            break;
                        }
                        opened => return opened,
                    },
                }
            }
        }
        Err(why)
    }

    /// The session goes on without this client, and will send again what it has not acknowledged.
    fn leave_unread_to_session(&self) {
        if self.session.streams.subscriptions.is_persistent {
            self.inboxes.withhold_exactly_once();
        }
    }

    /// Only the first call counts.
    fn close(&mut self, why: Error) {
        if !matches!(*self.state.borrow(), State::Closed(_)) {
            self.state.send_replace(State::Closed(why.clone()));
            self.inboxes.end(&why);
        }
    }
}

/// Streams end even if the task is dropped with its runtime.
impl Drop for Driver {
    fn drop(&mut self) {
        self.close(Error::Closed);
    }
}

/// Whether an attempt to connect that failed for this reason is worth repeating.
fn is_transient(error: &Error) -> bool {
    match error {
        Error::Io(_) | Error::TimedOut => true,
        Error::Refused { code, .. } => matches!(
            *code,
            code::UNSPECIFIED_ERROR
                | code::SERVER_UNAVAILABLE
                | code::SERVER_BUSY
                | code::QUOTA_EXCEEDED
                | code::CONNECTION_RATE_EXCEEDED
        ),
        _ => false,
    }
}

/// Keeps the clients of a broker that restarts from all coming back at once.
fn jitter(back_off: Duration) -> Duration {
    let chance = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
    back_off.mul_f64(1.0 - chance / 2.0)
}
