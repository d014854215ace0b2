//! What the product does otherwise than Mosquitto, where the configuration says nothing.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::listener::{Address, Listener};
use crate::infer::needs::Needs;

/// Settings, and what Mosquitto has in place of their defaults.
const DEFAULTS: [(&str, &str); 13] = [
    ("limits.memory", "has no limit, and 0 is half of the machine's memory"),
    ("limits.subscriptions-per-client", "has no limit"),
    ("mqtt.max-packet-size", "takes 256MiB in 2.0, and 2 MB in 2.1"),
    ("mqtt.connect-timeout", "waits for 90s"),
    ("mqtt.topic-aliases", "allows 10"),
    ("mqtt.server-topic-aliases", "sets none in 2.0"),
    ("qos.max-in-flight", "allows 20"),
    ("qos.receive-maximum", "allows 20, or `max_inflight_messages`"),
    ("qos.hold-timeout", "keeps a subscriber that falls behind, and drops its messages"),
    ("sessions.expiry", "keeps an MQTT 3.1.1 session for ever"),
    (
        "disk.sync",
        "saves every 30 minutes; `5s` spares an SD card, and a crash may then take that much",
    ),
    ("bridge.NAME.max-packet-size", "has one limit for clients and bridges"),
    ("websocket.origins", "lets every web page connect: list the origins of yours"),
];

/// Features, and how they behave otherwise.
const BEHAVIOUR: [(&str, &str); 7] = [
    (
        "qos",
        "Where Mosquitto drops the newest message from a full queue, `drop-oldest` drops the oldest, \
         and `reject` refuses the publish.",
    ),
    ("auth", "A session belongs to its user, and no other can connect with its client id."),
    ("auth", "Nobody logs in with an empty password."),
    (
        "listeners",
        "A persistent session is resumed only on a listener with the same users, rights and mount point.",
    ),
    ("bridge", "A bridge pings twice within the keep-alive that it announces, and not once."),
    ("acl", "`pattern deny` also overrules a user's own `topic` lines."),
    ("metrics", "`$SYS/broker/` has the usual topics, and not all of Mosquitto's."),
];

pub(super) fn list(listeners: &[Listener], needs: &mut Needs) {
    for (name, theirs) in DEFAULTS {
        let Some((setting, owner)) = needs.model.settings().find(|it| it.0.name == name) else {
            continue;
        };
        if owner.is_none_or(|it| needs.has(&it.name)) {
            let ours = setting.default.to_string();
            let ours = match &*ours {
                "" => "empty",
                "0ms" => "0s",
                other => other,
            };
            needs
                .differences
                .push((Some(name), format!("`{name}` is {ours}. Mosquitto {theirs}.")));
        }
    }

    let is_at =
        |ip: IpAddr, it: &Listener| matches!(it.address(), Ok(Address::Ip(it)) if it.ip() == ip);
    let takes_claims = |it: &Listener| it.users().is_none() && !it.is_named_by_tls();
    let by_listener = [
        (
            listeners.iter().any(|it| it.rights().is_some() && takes_claims(it)),
            "Without a password file every client is anonymous, whatever name it gives, so no `user` \
             section of the ACL file applies to it.",
        ),
        (
            listeners.iter().any(|it| is_at(Ipv6Addr::UNSPECIFIED.into(), it)),
            "`[::]` is for IPv4 and IPv6, and fails on a kernel without IPv6: write `0.0.0.0` there.",
        ),
        (
            listeners
                .iter()
                .any(|it| is_at(Ipv4Addr::LOCALHOST.into(), it) && !it.has_numeric_host()),
            "`localhost` is 127.0.0.1 alone, and not ::1 as well.",
        ),
    ];
    let by_feature = BEHAVIOUR.map(|(feature, text)| (needs.has(feature), text));
    let texts = by_feature.into_iter().chain(by_listener).filter(|(holds, _)| *holds);
    needs.differences.extend(texts.map(|(_, text)| (None, text.to_owned())));
}
