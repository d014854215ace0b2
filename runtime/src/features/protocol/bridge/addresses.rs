//! Which of a bridge's addresses is in use, and when it returns to the first.

use std::task::{self, Poll};
use std::time::Duration;

use super::dial::Route;
use super::settings::Settings;
use crate::host::net::dial::Dialling;
use crate::types::time::Time;

const PROBE_EVERY: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub(super) struct Addresses {
    /// `address`, and then the `fallbacks`.
    all: Vec<Address>,
    current: usize,
    returns: bool,
    /// While a fallback has the link: the connection that tests the first address, and when the
    /// next is due.
    probe: Option<Dialling>,
    probe_due: Option<Time>,
    /// It doubles with each return that leads to no link, since each breaks one that works.
    pause: Duration,
    first_pause: Duration,
    probe_timeout: Duration,
    is_returning: bool,
}

pub(super) struct Address {
    pub text: String,
    /// The log has each cause once, however often it is met in a row.
    pub last_trouble: String,
}

impl Addresses {
    pub fn new(settings: &Settings) -> Self {
        let address = |text: &String| Address { text: text.clone(), last_trouble: String::new() };
        let pause = PROBE_EVERY.min(settings.max_pause);
        Self {
            all: settings.addresses().map(address).collect(),
            current: 0,
            returns: !settings.round_robin,
            probe: None,
            probe_due: None,
            pause,
            first_pause: pause,
            probe_timeout: settings.keep_alive,
            is_returning: false,
        }
    }

    pub fn position(&self) -> usize {
        self.current
    }

    pub fn current(&mut self) -> &mut Address {
        &mut self.all[self.current]
    }

    pub fn deadline(&self) -> Option<Time> {
        self.probe_due
    }

    /// Whether the link is being ended because the first address is back.
    pub fn is_returning(&self) -> bool {
        self.is_returning
    }

    /// The link has come up.
    pub fn linked(&mut self, now: Time) {
        self.current().last_trouble.clear();
        if self.current == 0 {
            self.pause = self.first_pause;
        } else if self.returns {
            self.probe_due = Some(now + self.pause);
        }
    }

    /// The link or the attempt has ended. Chooses the address of the next, unless it is to `stay`.
    pub fn move_on(&mut self, stay: bool) {
        if self.is_returning {
            self.current = 0;
        } else if !stay {
            self.current = (self.current + 1) % self.all.len();
        }
        (self.probe, self.probe_due, self.is_returning) = (None, None, false);
    }

    /// Tests the first address as that is due, and says whether it has just taken a connection.
    pub fn probe(&mut self, route: &Route, now: Time, task: &mut task::Context<'_>) -> bool {
        if self.probe_due.is_some_and(|due| due <= now) {
            (self.probe, self.probe_due) = (Some(route.dial(0)), Some(now + self.probe_timeout));
        }
        let Some(Poll::Ready(outcome)) = self.probe.as_mut().map(|it| it.as_mut().poll(task))
        else {
            return false;
        };
        (self.probe, self.is_returning) = (None, outcome.is_ok());
        self.probe_due = outcome.is_err().then_some(now + self.pause);
        if self.is_returning {
            self.pause = LONGEST_PAUSE.min(2 * self.pause);
        }
        self.is_returning
    }
}
