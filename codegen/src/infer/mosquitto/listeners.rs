//! Fits Mosquitto's listeners into one product. There each may have its own users, rights and
//! certificates. Here all share one set, so a listener is kept only if that set opens it no wider.

use toml_edit::Array;

use super::conf::Directive;
use super::listener::Listener;
use super::settings::{limit, set};
use crate::infer::needs::Needs;

/// Gives the listeners that are kept. A bridge brings `qos`, whatever they say.
pub(super) fn choose<'d>(
    all: &[Listener<'d>],
    has_bridges: bool,
    needs: &mut Needs,
) -> Vec<Listener<'d>> {
    let mut kept = all.to_vec();
    let mut keep_if = |kept: &mut Vec<_>, check: &dyn Fn(&Listener) -> Result<(), String>| {
        kept.retain(|it| {
            check(it).map_err(|why| needs.left_out.push(format!("{it}: {why}"))).is_ok()
        });
    };
    let shared = |first: &Directive| format!("all listeners share the {}", first.place);
    keep_if(&mut kept, &|it| it.check());

    for name in ["password_file", "acl_file"] {
        let Some(first) = kept.iter().find_map(|it| it.get(name)) else { continue };
        keep_if(&mut kept, &|it| match it.get(name) {
            Some(own) if own.value != first.value => Err(shared(first)),
            _ => Ok(()),
        });
    }
    // On a listener that asks for none, a certificate would stand in for the password.
    if let Some(first) = kept.iter().find_map(Listener::client_ca) {
        keep_if(&mut kept, &|it| match it.client_ca() {
            Some(own) if own.value == first.value => Ok(()),
            _ if it.is_tls() => Err(format!("all TLS listeners share the {}", first.place)),
            _ => Ok(()),
        });
    }
    if has_bridges || kept.iter().any(Listener::has_qos) {
        let why = "its `max_qos` cannot be lower than that of the rest of the broker";
        keep_if(&mut kept, &|it| if it.has_qos() { Ok(()) } else { Err(why.to_owned()) });
    }
    if kept.iter().any(|it| it.connection_limit().is_none()) {
        let why = "`mqtt.max-connections` is for all listeners, and one has no limit";
        keep_if(&mut kept, &|it| it.connection_limit().map_or(Ok(()), |_| Err(why.to_owned())));
    }
    kept
}

/// Says where to listen. Without an address, a product would take its default.
pub(super) fn open(kept: &[Listener], needs: &mut Needs) {
    let addresses = |is_websocket| {
        let own = kept.iter().filter(|it| it.is_websocket() == is_websocket);
        Array::from_iter(own.flat_map(Listener::address))
    };
    let (plain, web) = (addresses(false), addresses(true));
    if plain.iter().chain(&web).any(|it| it.as_str().is_some_and(|it| it.contains("0.0.0.0"))) {
        needs.note("A listener without an address is on IPv4 only; `[::]:PORT` is for IPv6.");
    }
    if plain.is_empty() {
        needs.lacks_listener = true;
    } else {
        needs.settings.push(("mqtt.listen".to_owned(), plain.into()));
    }
    if let Some(protocol) =
        kept.iter().find(|it| it.is_websocket()).and_then(|it| it.get("protocol"))
    {
        needs.note("A web page may connect only if `websocket.origins` lists its origin.");
        set(needs, "websocket.listen", web, &protocol.place);
    }
    allow_anonymous(kept, needs);
}

/// Sets what the listeners share: the first file of each kind, and the lowest limits.
pub(super) fn secure(listeners: &[Listener], needs: &mut Needs) {
    for (name, setting) in [
        ("certfile", "tls.cert"),
        ("keyfile", "tls.key"),
        ("password_file", "auth.password-file"),
        ("acl_file", "acl.file"),
    ] {
        let Some(first) = listeners.iter().find_map(|it| it.get(name)) else { continue };
        set(needs, setting, &first.value, &first.place);
        for listener in listeners {
            let is_changed = match listener.get(name) {
                Some(own) => own.value != first.value,
                None => !setting.starts_with("tls."),
            };
            if let Some(head) = listener.head().filter(|_| is_changed) {
                let why = format!("it gets the {}, which all listeners share", first.place);
                needs.not_carried.push((head.place.clone(), why));
            }
        }
    }
    client_certificates(listeners, needs);

    let limits = Vec::from_iter(listeners.iter().filter_map(Listener::connection_limit));
    for (most, directive) in &limits {
        limit(needs, "mqtt.max-connections", *most, &directive.place);
        if limits.len() > 1 {
            let why = "the lowest holds for all listeners together".to_owned();
            needs.not_carried.push((directive.place.clone(), why));
        }
    }
    for directive in listeners.iter().filter_map(|it| it.get("max_topic_alias")) {
        if let Ok(most @ 0..=65_535) = directive.number() {
            limit(needs, "mqtt.topic-aliases", most, &directive.place);
        }
    }
}

fn client_certificates(listeners: &[Listener], needs: &mut Needs) {
    let lax = listeners.iter().filter(|it| !it.requires_certificate());
    for unused in lax.filter_map(|it| it.get("cafile")) {
        let why = "its listener asks clients for no certificate";
        needs.not_carried.push((unused.place.clone(), why.to_owned()));
    }
    let Some(authorities) = listeners.iter().find_map(Listener::client_ca) else { return };
    set(needs, "tls.client-ca", &authorities.value, &authorities.place);
    set(needs, "tls.require-client-cert", true, &authorities.place);
    needs.feature("auth", "it makes a certificate's name its client's user");
    needs.note(
        "Every TLS listener requires a certificate, which names the user: no password is asked.",
    );
}

fn allow_anonymous(kept: &[Listener], needs: &mut Needs) {
    // A client with a certificate is never anonymous.
    let others = Vec::from_iter(kept.iter().filter(|it| !it.requires_certificate()));
    let permits = others.iter().filter(|it| it.allows_anonymous()).filter_map(|it| it.anonymity());
    needs.forbids_anonymous = others.is_empty() || !others.iter().all(|it| it.allows_anonymous());
    for permit in permits {
        if needs.forbids_anonymous {
            let why = "it would hold for all listeners, and another forbids it";
            needs.not_carried.push((permit.place.clone(), why.to_owned()));
        } else {
            set(needs, "allow-anonymous", true, &permit.place);
        }
    }
}
