//! The plug-in's password file and ACL file, which look like Mosquitto's and mean something else.

use std::collections::BTreeMap;

/// A file for the product.
pub(super) struct Converted {
    pub text: String,
    /// What it lacks, and why.
    pub losses: Vec<String>,
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'))
}

/// Keeps the users whose hashes `auth` reads.
pub(super) fn passwords(text: &str, has_text_salts: bool) -> Converted {
    let is_known = |hash: &str| {
        hash.starts_with("$argon2id$") || hash.starts_with("PBKDF2$") && !has_text_salts
    };
    // Of two lines for one user, the last counts.
    let users = BTreeMap::from_iter(lines(text).filter_map(|(_, line)| line.split_once(':')));
    let (kept, lost): (Vec<_>, Vec<_>) = users.into_iter().partition(|(_, hash)| is_known(hash));
    let loss = |(user, _)| {
        format!(
            "{user:?} needs a new password: only Argon2id and PBKDF2 with a Base64 salt are read"
        )
    };
    Converted {
        text: kept.iter().map(|(user, hash)| format!("{user}:{hash}\n")).collect(),
        losses: lost.into_iter().map(loss).collect(),
    }
}

/// A `topic` before the first `user` is for everybody there, as only a `pattern` is here.
pub(super) fn rights(text: &str) -> Converted {
    let (mut converted, mut losses, mut has_user) = (String::new(), Vec::new(), false);
    for (number, line) in lines(text) {
        let (kind, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let rest = rest.trim_start();
        match (kind, rest.split_once(char::is_whitespace)) {
            ("topic" | "pattern", Some(("subscribe", _))) => {
                losses.push(format!(
                    "line {number} gives only `subscribe`, which comes with `read` here"
                ));
            }
            ("topic", _) if !has_user => converted.extend(["pattern ", rest, "\n"]),
            _ => {
                has_user |= kind == "user";
                converted.extend([kind, " ", rest, "\n"]);
            }
        }
    }
    Converted { text: converted, losses }
}
