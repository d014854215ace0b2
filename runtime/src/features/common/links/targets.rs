//! The brokers that this one dials, and when.

use std::time::Duration;

use crate::host::net::dial::{Backoff, Dialling, Remote};
use crate::types::time::Time;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// An address that was only heard of is forgotten after so many failures in a row.
const MAX_FAILURES: u32 = 8;
const MAX_TARGETS: usize = 4096;

pub(super) enum State {
    Pausing,
    Dialling(Dialling),
    Connected,
}

pub(super) struct Target {
    pub remote: Remote,
    /// Who was last there.
    pub name: Option<String>,
    pub state: State,
    /// When the pause ends, or the attempt has taken too long.
    pub due: Time,
    /// Whether the settings name it.
    is_listed: bool,
    failures: u32,
    backoff: Backoff,
    /// The log has each cause once, however often it is met in a row.
    last_trouble: String,
}

impl Target {
    /// Begins a pause, and says whether `why` is news.
    pub fn fail(&mut self, why: &str, was_up: Option<Duration>, now: Time) -> bool {
        self.failures = if was_up.is_some() { 0 } else { self.failures + 1 };
        self.state = State::Pausing;
        self.due = now + self.backoff.next(was_up.unwrap_or_default(), LONGEST_PAUSE);
        let last = std::mem::replace(&mut self.last_trouble, why.to_owned());
        was_up.is_some() || (last != why && (self.is_listed || !why.contains("os error")))
    }
}

#[derive(Default)]
pub(super) struct Targets(pub Vec<Target>);

impl Targets {
    /// Adds one that the settings name, or else one that is said to be `name`'s.
    pub fn add(&mut self, remote: Remote, name: Option<String>) {
        if let Some(known) = self.find(&remote) {
            if name.is_some() && known.name != name && matches!(known.state, State::Pausing) {
                (known.name, known.failures, known.due) = (name, 0, Time::default());
            }
        } else if self.0.len() < MAX_TARGETS {
            self.0.push(Target {
                remote,
                is_listed: name.is_none(),
                name,
                state: State::Pausing,
                due: Time::default(),
                failures: 0,
                backoff: Backoff::default(),
                last_trouble: String::new(),
            });
        }
    }

    pub fn find(&mut self, remote: &Remote) -> Option<&mut Target> {
        self.0.iter_mut().find(|target| target.remote == *remote)
    }

    pub fn forget_the_gone(&mut self) {
        self.0.retain(|target| target.is_listed || target.failures < MAX_FAILURES);
    }
}
