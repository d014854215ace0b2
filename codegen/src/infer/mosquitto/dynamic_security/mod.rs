//! Converts the users, groups and roles of the plug-in `dynamic-security` into a password file and
//! an ACL file. What these cannot say becomes stricter.

mod file;
mod filter;
mod rights;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use self::file::Directory;
use self::filter::Filter;
use self::rights::{Access, Rights};

/// Who the ACL file is for, beside the plug-in's own users.
#[derive(Clone, Copy)]
pub(super) struct Audience {
    pub has_anonymous: bool,
    /// Whether users log in elsewhere, such as by a certificate.
    pub has_other_users: bool,
}

#[derive(Default)]
pub(super) struct Converted {
    pub passwords: String,
    pub acl: String,
    /// The rights that are lost.
    pub stricter: Vec<String>,
    /// The users that are lost.
    pub left_out: Vec<String>,
}

/// A user's name, or `None` for anonymous clients.
type User<'a> = Option<&'a str>;

impl Directory {
    pub fn convert(&self, audience: Audience) -> Converted {
        let rights_of = |user, roles: &[String]| {
            let known = Vec::from_iter(roles.iter().filter_map(|name| self.roles.get(name)));
            let mut rights = Rights::of(user, &known, self.defaults);
            for name in roles.iter().filter(|it| !self.roles.contains_key(*it)) {
                rights.losses.insert(format!("cannot have the role `{name:.60}`: there is none"));
            }
            (user, rights)
        };
        let mut converted = Converted::default();
        let mut all =
            Vec::from_iter(audience.has_anonymous.then(|| rights_of(None, &self.anonymous)));
        for (name, client) in self.clients.iter().filter(|(_, it)| !it.is_disabled) {
            let why_not = if client.has_fixed_id {
                "it is bound to a `clientid`, and here a user may take any"
            } else if !fits_a_line(name) || name.contains(':') || name.starts_with('#') {
                "a password file cannot hold its name"
            } else {
                converted.passwords.extend(client.hash.iter().map(|it| format!("{name}:{it}\n")));
                all.push(rights_of(Some(name.as_str()), &client.roles));
                continue;
            };
            converted.left_out.push(format!("the user `{:.60}`: {why_not}", name.escape_debug()));
        }

        let patterns = take_patterns(&mut all, audience);
        converted.acl.extend(grant_lines("pattern", &patterns));
        let mut losers = BTreeMap::<_, Vec<_>>::new();
        for (user, rights) in &all {
            converted.acl.extend(user.map(|name| format!("\nuser {name}\n")));
            converted.acl.extend(grant_lines("topic", &rights.grants));
            converted.acl.extend(rights.denials.iter().map(|it| format!("topic deny {it}\n")));
            rights.losses.iter().for_each(|loss| losers.entry(loss).or_default().push(*user));
        }
        converted
            .stricter
            .extend(losers.iter().map(|(loss, users)| format!("{} {loss}", list(users))));
        converted
    }
}

/// Takes out the grants with `%c`. Only a `pattern` line can give one, and that is for everybody.
/// So it gives those that everybody has.
fn take_patterns(all: &mut [(User, Rights)], audience: Audience) -> BTreeSet<(Access, Filter)> {
    let grants = all.iter().flat_map(|(_, rights)| &rights.grants);
    let mut patterns = BTreeSet::from_iter(grants.filter(|it| it.1.has_client_id()).cloned());
    patterns.retain(|(access, filter)| {
        !audience.has_other_users
            && !filter.has_percent_sign()
            && all.iter().all(|(_, rights)| rights.include(*access, filter))
    });
    for (_, Rights { grants, losses, .. }) in all {
        let lost = grants.difference(&patterns).filter(|(_, filter)| filter.has_client_id());
        losses.extend(lost.map(|(access, filter)| {
            format!("may not {} `{filter}`: `%c` is for all clients or for none", access.word())
        }));
        grants.retain(|(_, filter)| !filter.has_client_id());
    }
    patterns
}

fn grant_lines(kind: &str, grants: &BTreeSet<(Access, Filter)>) -> impl Iterator<Item = String> {
    let mut words = BTreeMap::<_, String>::new();
    for (access, filter) in grants {
        words.entry(filter).or_default().push_str(access.word());
    }
    words.into_iter().map(move |(filter, access)| format!("{kind} {access} {filter}\n"))
}

fn list(users: &[User]) -> String {
    const MOST: usize = 5;
    let name =
        |user: &User| user.map_or("anonymous clients".to_owned(), |it| format!("`{it:.60}`"));
    let names = Vec::from_iter(users.iter().take(MOST).map(name)).join(", ");
    match users.len().saturating_sub(MOST) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

/// Whether a text would be read back from the end of a line as it is.
fn fits_a_line(text: &str) -> bool {
    !text.is_empty() && text.trim() == text && !text.contains(char::is_control)
}
