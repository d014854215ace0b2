//! Sessions that outlive their connection.

mod records;

use foldhash::HashMap;

use crate::plugin::{Context, Env, Feature, Lifecycle, SavedSession, Service};
use crate::storage::StoreError;
use crate::types::connect_request::{ConnectRequest, Lifetime};
use crate::types::ids::SessionId;
use crate::types::refusal::{Cause, Refusal, StartError};
pub use crate::types::settings::Sessions as Settings;
use crate::types::time::{Time, Timers};

/// The most sessions and subscriptions, together, that expire in one turn. The kernel ends them only
/// afterwards, so the clock cannot tell.
const EXPIRED_PER_TURN: usize = 1024;

/// Keeps the sessions whose clients ask for it, and ends them when their time is up.
pub struct Sessions {
    settings: Settings,
    count: usize,
    /// By session.
    expiries: Timers,
    /// By serial number: since when each session that is being restored has been away.
    restoring: HashMap<u64, Time>,
}

impl Feature<Settings> for Sessions {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            settings: settings.clone(),
            count: 0,
            expiries: Timers::default(),
            restoring: HashMap::default(),
        })
    }
}

impl Sessions {
    fn set_kept(&mut self, session: SessionId, kept: bool, cx: &mut Context<'_>) {
        if !kept {
            records::delete_session(session, cx);
        }
        self.count += usize::from(kept);
        self.count -= usize::from(cx.session(session).kept().is_some());
        cx.keep(session, kept.then_some(self.settings.overflow));
        self.expiries.set(session.index(), None);
    }

    fn expire(&mut self, cx: &mut Context<'_>) {
        let mut expired = 0;
        while expired < EXPIRED_PER_TURN
            && let Some(index) = self.expiries.pop_due(cx.now())
        {
            let session = SessionId::from_index(index);
            log::info!("client {:?}: its session expired", cx.session(session).name());
            expired += 1 + cx.session(session).subscriptions.len();
            cx.end_session(session);
        }
    }

    fn begin_expiry(&mut self, session: SessionId, away_since: Time, cx: &mut Context<'_>) {
        let span = match cx.session(session).lifetime() {
            Lifetime::Connection => return self.set_kept(session, false, cx),
            Lifetime::Forever => return,
            Lifetime::For(span) => span,
            Lifetime::Unstated => self.settings.expiry,
        };
        self.expiries.set(session.index(), Some(away_since + span));
    }
}

impl Service for Sessions {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Connected(session, _) => {
                self.set_kept(session, cx.session(session).lifetime() != Lifetime::Connection, cx);
                records::save_session(session, None, cx);
            }
            Lifecycle::Disconnected(session, _) => {
                self.begin_expiry(session, cx.now(), cx);
                records::save_session(session, Some(cx.now()), cx);
            }
            Lifecycle::Restored(session) => {
                if let Some(away_since) = self.restoring.remove(&cx.session(session).serial()) {
                    self.set_kept(session, true, cx);
                    self.begin_expiry(session, away_since, cx);
                }
            }
            #[cfg(feature = "_import")]
            Lifecycle::Imported(crate::plugin::Imported::Session(session)) => {
                self.set_kept(session, true, cx);
                records::save_session(session, Some(cx.now()), cx);
            }
            Lifecycle::Subscribed(session, id) => records::save_subscription(session, id, cx),
            Lifecycle::Unsubscribed(session, id) => records::delete_subscription(session, id, cx),
            Lifecycle::Ended(session) => self.set_kept(session, false, cx),
            Lifecycle::Tick => self.expire(cx),
            Lifecycle::CountMemory => {
                cx.count_state((self.count * 4 * size_of::<(Time, usize)>()) as u64)
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.expiries.next()
    }

    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        let saved = records::load(cx)?;
        self.restoring = saved.iter().map(|(session, since)| (session.serial, *since)).collect();
        Ok(saved.into_iter().map(|(session, _)| session).collect())
    }

    fn admit_request(
        &mut self,
        connect_request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let limit = self.settings.max_count;
        let own = cx
            .find_session(&connect_request.identity.client)
            .and_then(|own| cx.session(own).kept());
        if connect_request.lifetime == Lifetime::Connection || own.is_some() || self.count < limit {
            return Ok(());
        }
        let message = format!("too many persistent sessions: `sessions.max-count` is {limit}");
        Err(Refusal::new(Cause::Limit, message))
    }
}
