//! Rights that come with a login, as lists of topic filters. They are kept among the client's claims.

use serde::Deserialize;

use crate::plugin::{Account, Authorizer};
use crate::types::event::Identity;
use crate::types::topics;

const READ: &str = "$read";
const WRITE: &str = "$write";
/// Each event that a client gets is held against each of its filters.
const MOST_FILTERS: usize = 1000;

/// What a token or a login service allows.
#[derive(Clone, Default, Deserialize)]
pub struct Lists {
    pub read: Option<Filters>,
    pub write: Option<Filters>,
}

/// Issuers write a list of one as its only item.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a list of texts")]
pub enum Filters {
    One(String),
    Many(Vec<String>),
}

impl Filters {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

impl Lists {
    /// The account of `user`. Without any list it has the rights of the ACL file if `has_acl`, and
    /// else none.
    pub fn account(&self, user: &str, has_acl: bool) -> Result<Account, String> {
        if user.is_empty() || user.len() > usize::from(u16::MAX) || user.contains(char::is_control)
        {
            return Err(
                "the user's name is empty, too long, or holds a control character".to_owned()
            );
        }
        let mut account = Account::new(user);
        if self.read.is_none() && self.write.is_none() && has_acl {
            return Ok(account);
        }
        for (claim, list) in [(READ, &self.read), (WRITE, &self.write)] {
            let (name, filters) = (&claim[1..], list.as_ref().map_or(&[][..], Filters::as_slice));
            if filters.len() > MOST_FILTERS {
                return Err(format!("`{name}` has more than {MOST_FILTERS} topic filters"));
            }
            for filter in filters {
                topics::check_filter(filter).map_err(|why| format!("in `{name}`: {why}"))?;
                account = account.claim(claim, filter);
            }
        }
        Ok(account.claim(Identity::HAS_LISTS, ""))
    }
}

/// Holds clients to their lists, and leaves others alone.
pub struct ListedRights;

fn allows(client: &Identity, claim: &str, fits: impl Fn(&str) -> bool) -> bool {
    !client.has_lists() || client.claim(claim).any(fits)
}

impl Authorizer for ListedRights {
    fn may_publish(&self, client: &Identity, topic: &str) -> bool {
        allows(client, WRITE, |filter| topics::matches(filter, topic))
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        allows(client, READ, |filter| topics::matches(filter, topic))
    }

    fn may_read_any(&self, client: &Identity, wanted: &str) -> bool {
        allows(client, READ, |filter| topics::overlap(filter, wanted))
    }

    /// No filter that begins with a wildcard matches a command's topic, so the right is explicit.
    fn grants(&self, client: &Identity, command: &str) -> bool {
        client.has_lists() && self.may_publish(client, &format!("$cmd/{command}"))
    }

    fn way_to_grant(&self, command: &str) -> Option<String> {
        Some(format!("`$cmd/{command}` in the list `write` of its login"))
    }

    /// Both features that give lists put this in force, so the name of either could be the wrong one.
    fn source(&self) -> Option<&'static str> {
        Some("login")
    }

    fn has_rules_for(&self, client: &Identity) -> bool {
        client.has_lists()
    }
}
