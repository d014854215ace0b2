//! What the operator is told of an import.

use std::collections::BTreeMap;
use std::fmt;

use crate::types::topics;

/// So many names are shown for each cause. The log has all, at the level `debug`.
const NAMES_SHOWN: usize = 20;

/// What there is to count, as the summary calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Retained,
    Session,
    Subscription,
    Queued,
    Released,
    Received,
    /// Only ever skipped.
    Unused,
}

impl Item {
    const IMPORTED: [Self; 6] = [
        Self::Retained,
        Self::Session,
        Self::Subscription,
        Self::Queued,
        Self::Released,
        Self::Received,
    ];

    fn plural(self) -> &'static str {
        match self {
            Self::Retained => "retained messages",
            Self::Session => "sessions",
            Self::Subscription => "subscriptions",
            Self::Queued => "queued messages",
            Self::Released => "QoS 2 deliveries that await PUBCOMP",
            Self::Received => "QoS 2 publishes that await PUBREL",
            Self::Unused => "other messages",
        }
    }
}

#[derive(Default)]
pub(super) struct Summary {
    imported: BTreeMap<Item, u64>,
    /// By their cause.
    skipped: BTreeMap<(Item, String), Tally>,
    /// The sessions that are not quite as they were, by what has changed.
    changed: BTreeMap<&'static str, Tally>,
}

/// How many there are, and the names of the first.
#[derive(Default)]
struct Tally {
    count: u64,
    names: Vec<String>,
    has_more_names: bool,
}

impl Summary {
    pub fn count(&mut self, item: Item) {
        *self.imported.entry(item).or_default() += 1;
    }

    /// Counts one that is not imported. `name` is its topic or its client id, and `whose` the client
    /// id of its session, if it is a part of one.
    pub fn skip(&mut self, item: Item, name: &[u8], whose: Option<&[u8]>, why: &str) {
        let name = match whose {
            Some(client) => format!("{:?} of {:?}", shown(name), shown(client)),
            None => format!("{:?}", shown(name)),
        };
        log::debug!("of the {}, skipped {name}: {why}", item.plural());
        // A feature's refusal may quote a client's text.
        let why = why.replace(char::is_control, " ");
        self.skipped.entry((item, why)).or_default().add(name);
    }

    /// Counts a session that is imported with a change. `what` continues "sessions that".
    pub fn note(&mut self, client: &[u8], what: &'static str) {
        let name = format!("{:?}", shown(client));
        log::debug!("{name} is among the sessions that {what}");
        self.changed.entry(what).or_default().add(name);
    }
}

impl Tally {
    fn add(&mut self, name: String) {
        self.count += 1;
        if self.names.contains(&name) {
            return;
        }
        if self.names.len() < NAMES_SHOWN {
            self.names.push(name);
        } else {
            self.has_more_names = true;
        }
    }

    fn write(&self, what: fmt::Arguments<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{:>9}  {what}\n{:11}{}", self.count, "", self.names.join(", "))?;
        if self.has_more_names {
            write!(f, ", and more that `--log.level=debug` names")?;
        }
        Ok(())
    }
}

/// Each of its lines has the line break before it.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for item in Item::IMPORTED {
            write!(f, "\n{:>9}  {}", self.imported.get(&item).unwrap_or(&0), item.plural())?;
        }
        if !self.changed.is_empty() {
            write!(f, "\nChanged:")?;
        }
        for (what, tally) in &self.changed {
            tally.write(format_args!("sessions that {what}"), f)?;
        }
        write!(
            f,
            "\n{}",
            if self.skipped.is_empty() { "Nothing was skipped." } else { "Skipped:" }
        )?;
        for ((item, why), tally) in &self.skipped {
            tally.write(format_args!("{}: {why}", item.plural()), f)?;
        }
        Ok(())
    }
}

/// As much of a topic or a client id as is shown.
pub(super) fn shown(name: &[u8]) -> String {
    topics::shown(&String::from_utf8_lossy(name)).to_owned()
}
