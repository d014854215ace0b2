//! What the operator says of one bridge.

use crate::host::net::dial::{Remote, Trust};
pub use crate::types::settings::{Bridge as Settings, Protocol};
use crate::types::topics;

/// Judges one text of the setting `bridge.NAME.KEY`. An error reads "expected …".
pub fn check_text(key: &str, text: &str) -> Result<(), String> {
    let is_prefix = text.ends_with('/') && topics::is_publishable(text) && !topics::is_system(text);
    match key {
        "out" | "in" if text.starts_with('$') => Err("expected a topic filter without `$`".into()),
        "out" | "in" => {
            topics::check_filter(text).map_err(|why| format!("expected a topic filter: {why}"))
        }
        _ if text.is_empty() => Ok(()),
        "address" => Remote::parse(text).map(drop),
        "local-prefix" | "remote-prefix" if !is_prefix => {
            Err("expected topic levels that end in `/`, without wildcards or a leading `$`".into())
        }
        "client-id" | "user" if text.len() > usize::from(u16::MAX) || text.contains('\0') => {
            Err("expected at most 65,535 bytes, without NUL".into())
        }
        _ => Ok(()),
    }
}

impl Settings {
    /// Finds what is missing or at odds. The error continues "bridge `NAME`: ".
    pub(super) fn check(&self) -> Result<Remote, String> {
        let texts = [
            ("client-id", &self.client_id),
            ("user", &self.user),
            ("address", &self.address),
            ("local-prefix", &self.local_prefix),
            ("remote-prefix", &self.remote_prefix),
        ];
        let lists =
            self.out.iter().map(|it| ("out", it)).chain(self.r#in.iter().map(|it| ("in", it)));
        for (key, text) in texts.into_iter().chain(lists) {
            check_text(key, text).map_err(|why| format!("in `{key}`: {why}"))?;
        }
        let remote = Remote::parse(&self.address).map_err(|_| "it has no `address`")?;
        let is_set = |text: &String| !text.is_empty();
        let is_too_long = |it: &String| it.len() + self.remote_prefix.len() > usize::from(u16::MAX);
        let mistakes = [
            (
                !is_set(&self.client_id),
                "it has no `client-id`, which no other client of that broker may have",
            ),
            (self.out.is_empty() && self.r#in.is_empty(), "it has no topic in `out` or `in`"),
            (self.r#in.iter().any(is_too_long), "a topic filter has at most 65,535 bytes"),
            (
                is_set(&self.r#where) && self.out.is_empty(),
                "`where` applies to `out`, which is empty",
            ),
            (is_set(&self.password_file) && !is_set(&self.user), "`password-file` needs `user`"),
            (is_set(&self.cert) != is_set(&self.key), "`cert` and `key` need each other"),
            (
                !remote.is_tls && Trust::from(self) != Trust::default(),
                "it has a setting of TLS, such as `ca`, but its `address` does not begin with `tls://`",
            ),
        ];
        mistakes
            .into_iter()
            .find(|(is_made, _)| *is_made)
            .map_or(Ok(remote), |(_, why)| Err(why.into()))
    }

    /// The topic filters of what goes out, as they are here.
    pub(super) fn local_filters(&self) -> Vec<String> {
        self.out.iter().map(|filter| [&*self.local_prefix, filter].concat()).collect()
    }

    /// Those of what comes in, as they are there. One that another covers is left out, since some
    /// brokers send a copy for each filter that matches.
    pub(super) fn remote_filters(&self) -> Vec<String> {
        let widest = topics::widest(self.r#in.iter().map(String::as_str));
        widest.iter().map(|filter| [&*self.remote_prefix, filter].concat()).collect()
    }
}

/// `topic` under another prefix, unless it lacks the first, or would be none or one of a broker's own.
pub(super) fn moved(topic: &str, from: &str, to: &str) -> Option<String> {
    let new = [to, topic.strip_prefix(from)?].concat();
    Some(new).filter(|it| (1..=usize::from(u16::MAX)).contains(&it.len()) && !topics::is_system(it))
}
