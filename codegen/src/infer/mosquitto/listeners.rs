//! Gives Mosquitto's listeners their settings: the short form if that can say it all, and
//! otherwise a named listener for each.

use toml_edit::{Array, Value};

use super::conf::Directive;
use super::files::holds_a_chain;
use super::guards::Guards;
use super::listener::{Address, Listener};
use super::settings::{Key, Keys, free_name, limit, set};
use crate::infer::needs::{Needs, Place};

/// The keys of a listener's users and rights, and the settings that are for all listeners.
const GUARDS: [(&str, &str); 2] =
    [("password-file", "auth.password-file"), ("acl-file", "acl.file")];

/// Gives the listeners that are kept.
pub(super) fn choose<'d>(all: &[Listener<'d>], needs: &mut Needs) -> Vec<Listener<'d>> {
    let mut kept = Vec::new();
    for listener in all {
        let is_valid = listener.check().and_then(|()| {
            for origin in listener.origins() {
                needs.check("websocket.origins", &origin.value.as_str().into())?;
            }
            let none = Value::from(Array::new());
            let short_form = ["mqtt.listen", "websocket.listen"].map(|it| (it.to_owned(), &none));
            let keys = named_keys(listener, Keys::default(), listener.own_keys());
            needs.check_together(keys.under("listener.it").chain(short_form))
        });
        match is_valid {
            Ok(()) => kept.push(*listener),
            Err(why) => needs.left_out.push(format!("{listener}: {why}")),
        }
    }
    kept
}

/// Sets up the listeners that are kept, of which there must be one.
pub(super) fn open<'d>(
    kept: &[Listener<'d>],
    guards: &Guards<'d>,
    has_qos: bool,
    needs: &mut Needs,
) {
    let mut files = Vec::from_iter(kept.iter().map(|it| guards.keys(it)));
    for (key, setting) in GUARDS {
        if let Some(first) = files[0].get(key)
            && are_same(files.iter().map(|it| it.text(key)))
        {
            set(needs, setting, first.value.clone(), first.place);
            files.iter_mut().for_each(|it| it.remove(key));
        }
    }
    let mut own = Vec::from_iter(kept.iter().map(Listener::own_keys));
    if !has_qos {
        own.iter_mut().for_each(|it| it.remove("max-qos"));
    }
    if let [only] = &mut own[..]
        && let Some(Key { value, place, .. }) = only.get("max-connections")
    {
        limit(needs, "mqtt.max-connections", value.as_integer().unwrap_or_default(), place);
        only.remove("max-connections");
    }

    if files.iter().chain(&own).all(|it| it.iter().next().is_none()) && agree(kept) {
        short_form(kept, needs);
    } else {
        named(kept, files, own, needs);
    }
    for listener in kept {
        select_features(listener, needs);
        list_unused_authorities(listener, needs);
    }
    topic_aliases(kept, needs);
    origins(kept, needs);
}

/// Sets the first users and rights of listeners that are all left out.
pub(super) fn only_secure<'d>(all: &[Listener<'d>], guards: &Guards<'d>, needs: &mut Needs) {
    (needs.lacks_listener, needs.forbids_anonymous) = (true, true);
    let files = Vec::from_iter(all.iter().map(|it| guards.keys(it)));
    for (key, setting) in GUARDS {
        if let Some(first) = files.iter().find_map(|it| it.get(key)) {
            set(needs, setting, first.value.clone(), first.place);
        }
    }
}

fn are_same<T: PartialEq>(all: impl IntoIterator<Item = T>) -> bool {
    let mut all = all.into_iter();
    all.next().is_none_or(|first| all.all(|it| it == first))
}

/// Whether `mqtt.listen`, `websocket.listen` and the global settings do for all.
fn agree(all: &[Listener]) -> bool {
    let tls = |it: &Listener| {
        Vec::from_iter(it.tls_keys().iter().map(|it| (it.name, it.value.to_string())))
    };
    let with_login = all.iter().filter(|it| !it.is_named_by_tls());
    // Once certificates name users, a name that a client only claims is no longer passed over.
    let mixes_logins = all.iter().any(Listener::is_named_by_tls)
        && with_login.clone().any(|it| it.users().is_none());
    all.iter().any(|it| it.websocket().is_none())
        && all.iter().all(|it| matches!(it.address(), Ok(Address::Ip(_))))
        && are_same(all.iter().filter(|it| it.tls().is_some()).map(tls))
        && are_same(with_login.map(Listener::allows_anonymous))
        && !mixes_logins
}

fn address(listener: &Listener) -> Option<String> {
    let scheme = if listener.tls().is_some() { "tls://" } else { "" };
    Some(format!("{scheme}{}", listener.address().ok()?))
}

fn short_form(kept: &[Listener], needs: &mut Needs) {
    for (setting, is_websocket) in [("mqtt.listen", false), ("websocket.listen", true)] {
        let own = kept.iter().filter(|it| it.websocket().is_some() == is_websocket);
        let addresses = Array::from_iter(own.filter_map(address));
        if !addresses.is_empty() {
            needs.settings.push((setting.to_owned(), addresses.into()));
        }
    }
    if let Some(secure) = kept.iter().find(|it| it.tls().is_some()) {
        secure.tls_keys().set("tls", needs);
    }
    match kept.iter().find(|it| it.allows_anonymous()) {
        // A broker without users lets its own machine in anyway, and so stays closed to others.
        Some(open) if open.anonymity().is_none() && open.users().is_none() => {}
        Some(_) => needs.settings.push(("allow-anonymous".to_owned(), true.into())),
        None => needs.forbids_anonymous = true,
    }
}

fn named<'d>(kept: &[Listener<'d>], files: Vec<Keys<'d>>, own: Vec<Keys<'d>>, needs: &mut Needs) {
    needs.feature("listeners", "the short form cannot say what Mosquitto's listeners have");
    needs.forbids_anonymous = true;
    needs.settings.push(("mqtt.listen".to_owned(), Array::new().into()));
    if kept.iter().any(|it| it.websocket().is_some()) {
        needs.settings.push(("websocket.listen".to_owned(), Array::new().into()));
    }
    let mut names = Vec::new();
    for ((listener, files), own) in kept.iter().zip(files).zip(own) {
        let protocol = if listener.websocket().is_some() { "websocket" } else { "mqtt" };
        let wanted = match listener.address() {
            Ok(Address::Ip(address)) => format!("{protocol}-{}", address.port()),
            Ok(Address::AnyIpv6(port) | Address::Name(_, port)) => format!("{protocol}-{port}"),
            Ok(Address::Unix(_)) | Err(_) => format!("{protocol}-unix"),
        };
        let name = free_name(&wanted, &wanted, &names);
        named_keys(listener, files, own).set(&format!("listener.{name}"), needs);
        names.push(name);
    }
}

fn named_keys<'d>(listener: &Listener<'d>, files: Keys<'d>, own: Keys<'d>) -> Keys<'d> {
    /// What opens the listener that no line of the configuration does.
    static DEFAULT: Directive = Directive {
        place: Place { file: String::new(), line: 0, directive: String::new() },
        value: String::new(),
        file: 0,
    };
    let (mut keys, head) = (Keys::default(), listener.head().unwrap_or(&DEFAULT));
    keys.add("address", address(listener).unwrap_or_default(), head);
    if let Some(protocol) = listener.websocket() {
        keys.add("protocol", "websocket", protocol);
    }
    if listener.allows_anonymous() {
        keys.add("allow-anonymous", true, head);
    }
    [files, listener.tls_keys(), own].into_iter().for_each(|it| keys.append(it));
    keys
}

fn select_features(listener: &Listener, needs: &mut Needs) {
    for (feature, cause) in [
        ("websocket", listener.websocket()),
        ("tls", listener.tls()),
        ("auth", listener.users().map(|it| it.file())),
        ("acl", listener.rights().map(|it| it.file())),
    ] {
        cause.into_iter().for_each(|it| needs.feature(feature, it.place.to_string()));
    }
    if listener.is_named_by_tls() {
        needs.feature("auth", "a client's certificate or key names its user");
    }
}

/// OpenSSL completes a server's chain from the authorities, which sites rely on without knowing.
fn list_unused_authorities(listener: &Listener, needs: &mut Needs) {
    let Some(cert) = listener.get("certfile") else { return };
    let authorities = ["cafile", "capath"].into_iter().filter_map(|name| listener.get(name));
    for directive in authorities.filter(|it| it.value != cert.value) {
        let why = match listener.client_ca() {
            Some(used) if used.place == directive.place => continue,
            Some(_) => "`client-ca` is one file or one folder, so only the `cafile` is trusted",
            None if holds_a_chain(&cert.value) => continue,
            None => {
                "no client is asked for a certificate; if this holds intermediate ones that clients \
                 lack, append them to the `certfile`"
            }
        };
        needs.omit(&directive.place, why);
    }
}

fn topic_aliases(kept: &[Listener], needs: &mut Needs) {
    for (name, setting, highest) in [
        ("max_topic_alias", "mqtt.topic-aliases", 65_535),
        ("max_topic_alias_broker", "mqtt.server-topic-aliases", 255),
    ] {
        let all = kept.iter().filter_map(|it| it.get(name));
        let all = Vec::from_iter(all.filter_map(|it| Some((it.number().ok()?, &it.place))));
        let lowest = all.iter().map(|it| it.0).fold(highest, i64::min);
        for (most, place) in &all {
            set(needs, setting, lowest, place);
            if *most > lowest || all.len() < kept.len() {
                needs.omit(place, format!("{lowest} holds for all listeners"));
            }
        }
    }
}

/// All WebSocket listeners have one list, so an origin is on it if none of Mosquitto's refuses it.
fn origins(kept: &[Listener], needs: &mut Needs) {
    let web = kept.iter().filter(|it| it.websocket().is_some());
    let lists = Vec::from_iter(web.map(Listener::origins).filter(|it| !it.is_empty()));
    let mut allowed = Vec::new();
    for origin @ Directive { place, value, .. } in lists.iter().flatten() {
        // Mosquitto compares the text, so these match no page there.
        let is_one = !value.contains(['*', ',']);
        if !is_one || !lists.iter().all(|list| list.iter().any(|it| it.value == *value)) {
            let why = "`websocket.origins` has only the single origins that every listener allows";
            needs.omit(place, why);
        } else if !allowed.contains(&value.as_str()) {
            allowed.push(value);
            set(needs, "websocket.origins", allowed.join(", "), &origin.place);
        }
    }
}
