//! The task that serves a client's connection, and makes a new one when it is lost.

mod handle;
mod in_flight;
mod interest;
mod link;
mod postings;
mod session;
mod streams;

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

pub use self::handle::{Answer, Handle, Order};
pub use self::interest::Interest;
use self::link::{Accepted, Link};
use self::session::Session;
use self::streams::Streams;
use super::dial::Dial;
use super::inbox::Inboxes;
use super::options::Settings;
use super::{Error, State};
use crate::mqtt_codec::client::encode;
use crate::mqtt_codec::code;

/// How many publishes, and how many commands, may be unanswered. Further ones wait for a place.
const MAX_UNANSWERED: usize = 1000;
/// How often events that no stream takes are looked at.
const REVIEW_PERIOD: Duration = Duration::from_millis(500);

/// Makes the first connection, and spawns the task.
pub(super) async fn start(
    mut dial: Box<dyn Dial>,
    mut settings: Settings,
) -> Result<Handle, Error> {
    let (link, mut accepted) = Link::open(&mut *dial, &settings).await?;
    if let Some(assigned) = accepted.assigned_client_id.take() {
        settings.client_id = assigned;
    }
    let (state, states) = watch::channel(State::Connected { resumed: accepted.session_present });
    let (sender, orders) = mpsc::unbounded_channel();
    let handle = Handle {
        client_id: settings.client_id.clone(),
        timeout: settings.timeout,
        state: states,
        publishes: Arc::new(Semaphore::new(MAX_UNANSWERED)),
        commands: Arc::new(Semaphore::new(MAX_UNANSWERED)),
        orders: sender,
        inboxes: <_>::default(),
    };
    let session = Session::new(Streams::new(settings.receive_maximum, accepted.session_present));
    let driver = Driver {
        pause: settings.back_off.0,
        claims_end: Instant::now() + settings.timeout,
        inboxes: Arc::clone(&handle.inboxes),
        dial,
        settings,
        state,
        orders,
        session,
    };
    tokio::spawn(driver.run(link, accepted));
    Ok(handle)
}

struct Driver {
    dial: Box<dyn Dial>,
    settings: Settings,
    state: watch::Sender<State>,
    orders: mpsc::UnboundedReceiver<Order>,
    session: Session,
    inboxes: Arc<Inboxes>,
    /// Before the next attempt to connect.
    pause: Duration,
    /// When a resumed session's events at QoS 0 stop waiting for their subscriptions.
    claims_end: Instant,
}

impl Driver {
    async fn run(mut self, mut link: Link, mut accepted: Accepted) {
        let outcome = loop {
            let began = Instant::now();
            let Err(why) = self.serve(link, &accepted).await else { break Ok(()) };
            self.session.interrupt();
            // A broker that accepts and then hangs up is given ever longer pauses too.
            if began.elapsed() > self.pause {
                self.pause = self.settings.back_off.0;
            }
            // To take the session back would start a war with whoever has it now.
            if matches!(why, Error::TakenOver) {
                self.leave_unread_to_session();
                break Err(why);
            }
            (link, accepted) = match self.reconnect(why).await {
                Ok(connection) => connection,
                Err(why) => break Err(why),
            };
            if !accepted.session_present {
                self.inboxes.forget_session();
                self.session.restart();
            }
            self.state.send_replace(State::Connected { resumed: accepted.session_present });
        };
        match self.session.goodbye.take() {
            Some(goodbye) => {
                self.leave_unread_to_session();
                self.close(Error::Closed);
                goodbye.give(outcome);
            }
            None => self.close(outcome.err().unwrap_or(Error::Closed)),
        }
    }

    /// Serves a connection until it is lost, or the client has said goodbye.
    async fn serve(&mut self, mut link: Link, accepted: &Accepted) -> Result<(), Error> {
        let period = Duration::from_secs(
            accepted.limits.keep_alive.unwrap_or(self.settings.keep_alive).into(),
        );
        let mut ping = pin!(sleep(period));
        let mut last_chance = None;
        let mut next_review = None;
        self.session.streams.postings.is_persistent =
            accepted.session_expiry.unwrap_or(self.settings.session_expiry) > 0;
        loop {
            while let Some((frame, output)) = link.next_packet()? {
                self.session.read(frame, output)?;
            }
            self.session.write(&accepted.limits, &mut link.output);
            if self.session.goodbye.is_some() {
                let end =
                    *last_chance.get_or_insert_with(|| Instant::now() + self.settings.timeout);
                if self.session.is_idle() {
                    self.leave_unread_to_session();
                    self.session.streams.acknowledge(&mut link.output);
                    return Ok(timeout_at(end, link.close()).await.or(Err(Error::TimedOut))??);
                }
            }
            if self.session.streams.needs_review() {
                next_review.get_or_insert_with(|| Instant::now() + REVIEW_PERIOD);
            }
            let has_early = self.session.streams.early.is_some();
            tokio::select! {
                exchanged = link.exchange() => exchanged?,
                order = self.orders.recv(), if last_chance.is_none() => {
                    self.session.take(order);
                    while self.session.goodbye.is_none() && let Ok(order) = self.orders.try_recv() {
                        self.session.take(Some(order));
                    }
                }
                () = self.session.streams.settle_next() => {}
                () = &mut ping, if !period.is_zero() => {
                    if !std::mem::take(&mut link.has_heard) {
                        return Err(Error::TimedOut);
                    }
                    link.output.extend(encode::PINGREQ);
                    ping.as_mut().reset(Instant::now() + period);
                }
                () = sleep_until(self.claims_end), if has_early => self.session.streams.drop_early(),
                () = sleep_until(next_review.unwrap_or(self.claims_end)), if next_review.is_some() => {
                    next_review = None;
                    self.session.streams.review(self.settings.timeout);
                }
                () = sleep_until(last_chance.unwrap_or(self.claims_end)), if last_chance.is_some() => {
                    return Err(Error::TimedOut);
                }
            }
        }
    }

    /// Tries until there is a connection, or no hope of one, or the client is told to disconnect.
    async fn reconnect(&mut self, mut why: Error) -> Result<(Link, Accepted), Error> {
        while self.session.goodbye.is_none() {
            log::info!("client {:?} will reconnect: {why}", self.settings.client_id);
            self.state.send_replace(State::Reconnecting(why.clone()));
            let pause = jitter(self.pause);
            self.pause = (self.pause * 2).min(self.settings.back_off.1);
            let mut attempt = pin!(async {
                sleep(pause).await;
                Link::open(&mut *self.dial, &self.settings).await
            });
            while self.session.goodbye.is_none() {
                tokio::select! {
                    order = self.orders.recv() => self.session.take(order),
                    opened = &mut attempt => match opened {
                        Err(error) if may_pass(&error) => {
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
        if self.session.streams.postings.is_persistent {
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
fn may_pass(error: &Error) -> bool {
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
fn jitter(pause: Duration) -> Duration {
    let chance = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
    pause.mul_f64(1.0 - chance / 2.0)
}
