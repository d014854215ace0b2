//! What a token says, once its signature is verified.

use std::time::Duration;

use serde::Deserialize;

use super::Settings;
use crate::features::common::topic_lists::{Filters, Lists};
use crate::plugin::Account;
use crate::types::time::Time;

/// The issuer's clock may be so many seconds ahead of the broker's.
const LEEWAY: f64 = 60.0;
/// The most time that a token may have left when it comes in a URL, which proxies and browsers keep.
const SHORT_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// Times are in seconds. One beyond this, the year 5138, is in milliseconds, and would never come.
const LATEST: f64 = 1e11;

#[derive(Deserialize)]
pub(super) struct Claims {
    sub: Option<String>,
    exp: Option<f64>,
    nbf: Option<f64>,
    iss: Option<String>,
    aud: Option<Filters>,
    read: Option<Filters>,
    write: Option<Filters>,
}

/// An empty text is one that is not set.
pub(super) struct Expected {
    issuer: String,
    audience: String,
}

impl Expected {
    pub fn new(settings: &Settings) -> Self {
        Self { issuer: settings.issuer.clone(), audience: settings.audience.clone() }
    }

    /// An error continues "the token ".
    pub fn judge(
        &self,
        claims: Claims,
        now: Time,
        in_url: bool,
        has_acl: bool,
    ) -> Result<Account, String> {
        let Claims { sub, exp, nbf, iss, aud, read, write } = claims;
        let (now, expires) = (now.unix_millis() as f64 / 1000.0, exp.ok_or("has no `exp`")?);
        let left = Duration::try_from_secs_f64(expires - now).ok().filter(|it| !it.is_zero());
        let is_for_us = aud.as_ref().is_some_and(|it| it.as_slice().contains(&self.audience));
        let flaw = match left {
            _ if expires > LATEST => "has an `exp` that is not in seconds",
            None => "has expired",
            _ if nbf.is_some_and(|begins| begins > now + LEEWAY) => "is not valid yet",
            _ if !self.issuer.is_empty() && iss.as_ref() != Some(&self.issuer) => {
                "has an `iss` that is not `jwt.issuer`"
            }
            // A token for another of the issuer's services must not open this one.
            _ if self.audience.is_empty() && aud.is_some() => {
                "has an `aud`, and `jwt.audience` is not set"
            }
            _ if !self.audience.is_empty() && !is_for_us => {
                "does not have `jwt.audience` in its `aud`"
            }
            Some(left) if in_url && left > SHORT_LIFETIME => {
                "may have at most 5 minutes left in a URL"
            }
            Some(left) => {
                let account = Lists { read, write }.account(&sub.ok_or("has no `sub`")?, has_acl);
                return account
                    .map(|it| it.expires_in(left))
                    .map_err(|why| format!("is unfit: {why}"));
            }
        };
        Err(flaw.to_owned())
    }
}
