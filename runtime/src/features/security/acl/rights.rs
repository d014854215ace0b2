//! What an ACL file says, in a form that is quick to ask.

use std::cell::RefCell;
use std::ops::BitOr;

use foldhash::HashMap;

use crate::types::event::Identity;
use crate::types::topics;

/// What a client wants of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// To get its events.
    Read = 1,
    /// To publish on it.
    Write = 2,
}

/// What one or several lines say of a topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ruling(u8);

impl Ruling {
    pub const READ: Self = Self(Access::Read as u8);
    pub const WRITE: Self = Self(Access::Write as u8);
    pub const DENY: Self = Self(4);

    fn denies(self) -> bool {
        self.0 & Self::DENY.0 != 0
    }

    fn allows(self, access: Access) -> bool {
        self.0 & access as u8 != 0 && !self.denies()
    }
}

impl BitOr for Ruling {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The `topic` lines of one user.
#[derive(Debug, Default)]
pub(super) struct Section {
    exact: HashMap<Box<str>, Ruling>,
    wild: Vec<(Box<str>, Ruling)>,
}

impl Section {
    pub fn add(&mut self, filter: &str, ruling: Ruling) {
        if topics::has_wildcards(filter) {
            self.wild.push((filter.into(), ruling));
        } else {
            let known = self.exact.entry(filter.into()).or_default();
            *known = *known | ruling;
        }
    }
}

/// The rights of all clients.
#[derive(Debug, Default)]
pub struct Rights {
    pub(super) anonymous: Section,
    pub(super) users: HashMap<Box<str>, Section>,
    /// Filters for every client, in which `%u` and `%c` stand for its user name and client id.
    pub(super) patterns: Vec<(Box<str>, Ruling)>,
    /// Where a pattern is filled in.
    scratch: RefCell<String>,
}

impl Rights {
    /// Whether some line gives `client` this access to `topic`, and none denies it.
    pub fn allow(&self, client: &Identity, access: Access, topic: &str) -> bool {
        self.ruling(client, topic).allows(access)
    }

    /// Whether some line denies `client` the topic.
    pub fn deny(&self, client: &Identity, topic: &str) -> bool {
        self.ruling(client, topic).denies()
    }

    /// If not, `client` may read no topic that `filter` matches.
    pub fn allow_reading_within(&self, client: &Identity, filter: &str) -> bool {
        if !topics::has_wildcards(filter) {
            return self.allow(client, Access::Read, filter);
        }
        let reads = |own: &str, it: Ruling| it.allows(Access::Read) && topics::overlap(own, filter);
        let exact = self.section(client).into_iter().flat_map(|section| &section.exact);
        let mut found = exact.into_iter().any(|(topic, ruling)| reads(topic, *ruling));
        self.each_filter(client, |own, ruling| found |= reads(own, ruling));
        found
    }

    fn section(&self, client: &Identity) -> Option<&Section> {
        client.login().map_or(Some(&self.anonymous), |user| self.users.get(user))
    }

    fn ruling(&self, client: &Identity, topic: &str) -> Ruling {
        let exact = self.section(client).and_then(|section| section.exact.get(topic));
        let mut all = exact.copied().unwrap_or_default();
        self.each_filter(client, |filter, ruling| {
            if topics::matches(filter, topic) {
                all = all | ruling;
            }
        });
        all
    }

    /// Visits each of the client's lines that no hash table can find.
    fn each_filter(&self, client: &Identity, mut visit: impl FnMut(&str, Ruling)) {
        for (filter, ruling) in self.section(client).into_iter().flat_map(|section| &section.wild) {
            visit(filter, *ruling);
        }
        let filled = &mut *self.scratch.borrow_mut();
        // Such a name escapes the patterns that deny, so it gets nothing from the others either.
        let is_wild = || {
            let mut names = client.login().into_iter().chain([client.client()]);
            names.any(topics::has_wildcards)
        };
        let denies_only = !self.patterns.is_empty() && is_wild();
        for (pattern, ruling) in self.patterns.iter().filter(|(_, it)| it.denies() || !denies_only)
        {
            if fill(pattern, client, !ruling.denies(), filled).is_some() {
                visit(filled, *ruling);
            }
        }
    }
}

/// Writes the filter that a pattern is for `client`, unless it is none for that client. No name
/// may act as a wildcard. Where the pattern `grants`, no name may reach the `$` topics, and a client
/// id, which is freely chosen, may not add a level.
fn fill(pattern: &str, client: &Identity, grants: bool, filled: &mut String) -> Option<()> {
    filled.clear();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('%') {
        filled.push_str(before);
        let value;
        (value, rest) = match after.split_at_checked(1) {
            Some(("u", rest)) => (client.login()?, rest),
            Some(("c", _)) if grants && client.client().contains('/') => return None,
            Some(("c", rest)) => (client.client(), rest),
            _ => ("%", after),
        };
        topics::is_name(value).then(|| filled.push_str(value))?;
    }
    filled.push_str(rest);
    (!grants || topics::is_system(filled) == topics::is_system(pattern)).then_some(())
}
