//! What can be judged of named listeners only when all features have been made.

use crate::host::Options;
use crate::plugin::{Access, NamedListener, NamedListeners};
use crate::types::listener_address::Place;

/// A place that some listener wants.
#[derive(Debug)]
pub struct Claim {
    /// The name of the listener, if it has one.
    pub listener: Option<String>,
    /// Where it would bind.
    pub place: Place,
    /// Its `ipv6-only`.
    pub is_ipv6_only: bool,
}

/// Each named listener that wants the place of an earlier claim, and a sentence that says so.
pub fn find_clashes(claims: &[Claim]) -> impl Iterator<Item = (&str, String)> {
    claims.iter().enumerate().filter_map(|(position, later)| {
        let name = later.listener.as_deref()?;
        let covers = |one: &Claim, other: &Claim| one.place.covers(&other.place, one.is_ipv6_only);
        let earlier =
            claims[..position].iter().find(|it| covers(it, later) || covers(later, it))?;
        let (own, other) = (&later.place, &earlier.place);
        let why = match &earlier.listener {
            Some(listener) => format!("`{listener}` listens on {other}"),
            None => format!("a `listen` setting has {other}; an empty list there opens nothing"),
        };
        Some((name, format!("the listener `{name}` cannot have {own}, since {why}")))
    })
}

/// Refuses named listeners that would be unsafe or could not work.
pub(crate) fn check(
    all: &NamedListeners,
    options: &Options,
    global: &Access,
) -> Result<(), String> {
    let unnamed = options.listeners.iter().map(|address| Claim {
        listener: None,
        place: Place::Tcp(*address),
        is_ipv6_only: false,
    });
    let named = all.iter().flat_map(|listener| {
        listener.places.iter().map(|place| Claim {
            listener: Some(listener.name.to_string()),
            place: place.clone(),
            is_ipv6_only: listener.settings.ipv6_only,
        })
    });
    let claims = Vec::from_iter(unnamed.chain(named));
    if claims.is_empty() {
        log::warn!("this broker has no listener: each `listen` is empty, and none is named");
    }
    if let Some((_, why)) = find_clashes(&claims).next() {
        return Err(why);
    }
    all.iter().try_for_each(|listener| check_access(listener, listener.access(*global)))
}

fn check_access(listener: &NamedListener, access: Access) -> Result<(), String> {
    let name = &listener.name;
    let exposure = match listener.places.iter().find(|place| !place.is_local()) {
        Some(place) => Some(format!("{place} is not a loopback address")),
        None => listener.settings.proxy_protocol.then(|| "a proxy leads to it".to_owned()),
    };
    if let Some(exposure) =
        exposure.filter(|_| !access.allows_anonymous && !access.verifies_users())
    {
        let [permit, users] = ["allow-anonymous", "password-file"].map(|key| listener.setting(key));
        return Err(format!(
            "the listener `{name}` authenticates nobody, and {exposure}: set `{permit}` if anyone \
             who can reach it may use it, or else `{users}`"
        ));
    }
    if listener.is_tls() && !access.has_certificate {
        let why = "needs its own `cert` and `key`, or `tls.cert` and `tls.key`";
        return Err(format!("the listener `{name}` {why}"));
    }
    Ok(())
}
