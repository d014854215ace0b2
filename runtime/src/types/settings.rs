//! The settings of the kernel and of each built-in feature, with the model's defaults.
//!
//! This file is written from the feature model by `UPDATE_EXPECT=1 cargo test -p brokersmith --lib`.

use std::net::SocketAddr;
use std::time::Duration;

use super::flag::Choice;
use super::units::Address;

/// The `log.*` settings.
#[derive(Clone, Debug)]
pub struct Log {
    /// The least severe kind of message that is logged.
    pub level: Level,
    /// Whether each line of the log is plain text or a JSON object.
    pub format: Format,
}

impl Default for Log {
    fn default() -> Self {
        Self {
            level: Level::Info,
            format: Format::Text,
        }
    }
}

/// The `shutdown.*` settings.
#[derive(Clone, Debug)]
pub struct Shutdown {
    /// How long SIGTERM waits for clients to take and acknowledge what is queued.
    pub timeout: Duration,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(5),
        }
    }
}

/// The `limits.*` settings.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The most memory that the broker takes. 0 is half of its cgroup's limit, or of the machine's memory.
    pub memory: u64,
    /// The most subscriptions that the broker holds.
    pub subscriptions: usize,
    /// The most subscriptions that one client holds.
    pub subscriptions_per_client: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 0,
            subscriptions: 10_000_000,
            subscriptions_per_client: 1_000_000,
        }
    }
}

/// The `mqtt.*` settings.
#[derive(Clone, Debug)]
pub struct Mqtt {
    /// Where MQTT clients connect. Port 0 picks a free port, which the log names.
    pub listen: Vec<Address>,
    /// The most MQTT clients that are connected at once.
    pub max_connections: usize,
    /// The largest packet that a client may send, its header included.
    pub max_packet_size: u64,
    /// How long a new connection may take to send CONNECT.
    pub connect_timeout: Duration,
    /// Unsent bytes per connection, past which its QoS 0 is dropped and its QoS 1 and 2 wait.
    pub send_buffer: u64,
    /// How many topic aliases an MQTT 5 publisher may set.
    pub topic_aliases: usize,
    /// How many topic aliases the broker sets for an MQTT 5 subscriber that takes them.
    pub server_topic_aliases: usize,
    /// The longest keep-alive that a client may have. `0s` allows any, and none.
    pub max_keep_alive: Duration,
}

impl Default for Mqtt {
    fn default() -> Self {
        Self {
            listen: vec![Address::tcp(SocketAddr::from(([127, 0, 0, 1], 1883)))],
            max_connections: 1_000_000,
            max_packet_size: 16 * 1024 * 1024,
            connect_timeout: Duration::from_secs(10),
            send_buffer: 8 * 1024 * 1024,
            topic_aliases: 64,
            server_topic_aliases: 10,
            max_keep_alive: Duration::from_secs(0),
        }
    }
}

/// The `http.*` settings.
#[cfg(feature = "http")]
#[derive(Clone, Debug)]
pub struct Http {
    /// Where HTTP clients connect. Port 0 picks a free port, which the log names.
    pub listen: Vec<Address>,
    /// The origins whose web pages may use the broker, as in `https://a.example, http://localhost:3000`, or `*` for all.
    pub origins: String,
    /// The most HTTP connections that are open at once.
    pub max_connections: usize,
    /// The largest body that a request may have.
    pub max_body_size: u64,
    /// How long a client may take to send a request, may leave its connection idle, and may read nothing of a response.
    pub timeout: Duration,
    /// How long a stream of events stays silent before it carries a comment, which keeps proxies from closing it.
    pub heartbeat: Duration,
    /// Unsent bytes per stream, past which its events are dropped.
    pub send_buffer: u64,
}

#[cfg(feature = "http")]
impl Default for Http {
    fn default() -> Self {
        Self {
            listen: vec![Address::tcp(SocketAddr::from(([127, 0, 0, 1], 8080)))],
            origins: String::from(""),
            max_connections: 100_000,
            max_body_size: 16 * 1024 * 1024,
            timeout: Duration::from_secs(30),
            heartbeat: Duration::from_secs(15),
            send_buffer: 8 * 1024 * 1024,
        }
    }
}

/// The `websocket.*` settings.
#[cfg(feature = "websocket")]
#[derive(Clone, Debug)]
pub struct Websocket {
    /// Where WebSocket clients connect, on any path. Port 0 picks a free port, which the log names.
    pub listen: Vec<Address>,
    /// The origins whose web pages may connect, as in `https://a.example, http://localhost:3000`, or `*` for all.
    pub origins: String,
}

#[cfg(feature = "websocket")]
impl Default for Websocket {
    fn default() -> Self {
        Self {
            listen: vec![Address::tcp(SocketAddr::from(([127, 0, 0, 1], 8083)))],
            origins: String::from(""),
        }
    }
}

/// The `content.*` settings.
#[cfg(feature = "content")]
#[derive(Clone, Debug)]
pub struct Content {
    /// The most filters of one client that no index can narrow down, and that are evaluated one by one.
    pub scanned_per_client: usize,
    /// The most state that the operators of one client, or of one rule, hold. Past it, the oldest is evicted.
    pub operator_memory: u64,
}

#[cfg(feature = "content")]
impl Default for Content {
    fn default() -> Self {
        Self {
            scanned_per_client: 10_000,
            operator_memory: 64 * 1024 * 1024,
        }
    }
}

/// The `nats.*` settings.
#[cfg(feature = "nats")]
#[derive(Clone, Debug)]
pub struct Nats {
    /// The NATS servers, between commas: `nats://HOST:PORT` or `tls://HOST:PORT`.
    pub url: String,
    /// The broker's user name there.
    pub user: String,
    /// The file whose one line is its password, or without `nats.user`, its token.
    pub password_file: String,
    /// A `.creds` file, or one that holds an NKey's seed.
    pub credentials: String,
    /// The PEM file of the authorities to trust. Left out, they are the system's.
    pub ca: String,
    /// The PEM file of the broker's own certificate.
    pub cert: String,
    /// The PEM file of its private key.
    pub key: String,
    /// Bytes that wait for NATS, past which QoS 0 stays on this broker and QoS 1 and 2 are refused.
    pub send_buffer: u64,
}

#[cfg(feature = "nats")]
impl Default for Nats {
    fn default() -> Self {
        Self {
            url: String::from("nats://127.0.0.1:4222"),
            user: String::from(""),
            password_file: String::from(""),
            credentials: String::from(""),
            ca: String::from(""),
            cert: String::from(""),
            key: String::from(""),
            send_buffer: 64 * 1024 * 1024,
        }
    }
}

/// The `pull.*` settings.
#[cfg(feature = "pull")]
#[derive(Clone, Debug)]
pub struct Pull {
    /// Whether a full mailbox drops its oldest event or refuses the publish.
    pub overflow: Overflow,
    /// How long a mailbox lasts that nobody polls, acknowledges or subscribes to.
    pub expiry: Duration,
    /// The most mailboxes that the broker keeps.
    pub max_count: usize,
    /// The most events that wait in one mailbox. 0 is no limit.
    pub mailbox_length: usize,
    /// The most bytes that wait in one mailbox. 0 is half of the store.
    pub mailbox_size: u64,
}

#[cfg(feature = "pull")]
impl Default for Pull {
    fn default() -> Self {
        Self {
            overflow: Overflow::Reject,
            expiry: Duration::from_secs(30 * 24 * 60 * 60),
            max_count: 100_000,
            mailbox_length: 0,
            mailbox_size: 0,
        }
    }
}

/// The `batch.*` settings.
#[cfg(feature = "batch")]
#[derive(Clone, Debug)]
pub struct Batch {
    /// The most events that this policy holds for one client. Past it, a batch goes early.
    pub max_events: usize,
    /// The most bytes that this policy holds for one client. Past it, a batch goes early.
    pub max_size: u64,
}

#[cfg(feature = "batch")]
impl Default for Batch {
    fn default() -> Self {
        Self {
            max_events: 100_000,
            max_size: 64 * 1024 * 1024,
        }
    }
}

/// The `conflate.*` settings.
#[cfg(feature = "conflate")]
#[derive(Clone, Debug)]
pub struct Conflate {
    /// The most events that this policy holds for one client. Past it, an interval ends early.
    pub max_events: usize,
    /// The most bytes that this policy holds for one client. Past it, an interval ends early.
    pub max_size: u64,
}

#[cfg(feature = "conflate")]
impl Default for Conflate {
    fn default() -> Self {
        Self {
            max_events: 100_000,
            max_size: 64 * 1024 * 1024,
        }
    }
}

/// The `priority.*` settings.
#[cfg(feature = "priority")]
#[derive(Clone, Debug)]
pub struct Priority {
    /// The most events that this policy holds for one client. Past it, the backlog overflows as a queue does.
    pub max_events: usize,
    /// The most bytes that this policy holds for one client. Past it, the backlog overflows as a queue does.
    pub max_size: u64,
}

#[cfg(feature = "priority")]
impl Default for Priority {
    fn default() -> Self {
        Self {
            max_events: 100_000,
            max_size: 64 * 1024 * 1024,
        }
    }
}

/// The `webhook.*` settings.
#[cfg(feature = "webhook")]
#[derive(Clone, Debug)]
pub struct Webhook {
    /// Where the events are posted.
    pub url: String,
    /// The topic filters of its events.
    pub topics: Vec<String>,
    /// A filter that they must pass, or an operator.
    pub r#where: String,
    /// The most events in a batch.
    pub batch_size: usize,
    /// How long a batch may take before it is tried again.
    pub timeout: Duration,
    /// The file or folder of the authorities that may sign the server's certificate. Without it, the system's.
    pub ca: String,
    /// A file of headers to send, one `Name: value` on each line.
    pub headers_file: String,
    /// A file with the secret that signs each body.
    pub secret_file: String,
}

#[cfg(feature = "webhook")]
impl Default for Webhook {
    fn default() -> Self {
        Self {
            url: String::from(""),
            topics: vec![String::from("#")],
            r#where: String::from(""),
            batch_size: 100,
            timeout: Duration::from_secs(30),
            ca: String::from(""),
            headers_file: String::from(""),
            secret_file: String::from(""),
        }
    }
}

/// The `postgres.*` settings.
#[cfg(feature = "postgres")]
#[derive(Clone, Debug)]
pub struct Postgres {
    /// A file with the database's URL: `postgres://USER:PASSWORD@HOST/DATABASE`.
    pub url_file: String,
    /// The table, perhaps after its schema and a dot.
    pub table: String,
    /// Items of the form `column=expression`, or a table of them. Without any, the columns are `id`, `time`, `topic` and `data`.
    pub columns: Vec<String>,
    /// The topic filters of its events.
    pub topics: Vec<String>,
    /// A filter that they must pass, or an operator.
    pub r#where: String,
    /// The most events in a batch.
    pub batch_size: usize,
    /// How long a batch may take before it is tried again.
    pub timeout: Duration,
    /// The file or folder of the authorities that may sign the server's certificate. Without it, the system's.
    pub ca: String,
}

#[cfg(feature = "postgres")]
impl Default for Postgres {
    fn default() -> Self {
        Self {
            url_file: String::from(""),
            table: String::from("events"),
            columns: vec![],
            topics: vec![String::from("#")],
            r#where: String::from(""),
            batch_size: 5000,
            timeout: Duration::from_secs(30),
            ca: String::from(""),
        }
    }
}

/// The `qos.*` settings.
#[cfg(feature = "qos")]
#[derive(Clone, Debug)]
pub struct Qos {
    /// How many unacknowledged publishes an MQTT 5 client may have under way.
    pub receive_maximum: usize,
    /// How many unacknowledged deliveries may be under way to one subscriber.
    pub max_in_flight: usize,
    /// The most messages that wait in one subscriber's queue. 0 is no limit.
    pub queue_length: usize,
    /// The most bytes that wait in one subscriber's queue. 0 is half of the store for a persistent session, and 128 MiB, or a quarter of `limits.memory` if that is less, for another.
    pub queue_size: u64,
    /// How long a subscriber whose queue is a quarter full may hold up a publisher's acknowledgement, or acknowledge nothing, before it is disconnected.
    pub hold_timeout: Duration,
}

#[cfg(feature = "qos")]
impl Default for Qos {
    fn default() -> Self {
        Self {
            receive_maximum: 4096,
            max_in_flight: 1024,
            queue_length: 0,
            queue_size: 0,
            hold_timeout: Duration::from_secs(10),
        }
    }
}

/// The `sessions.*` settings.
#[cfg(feature = "sessions")]
#[derive(Clone, Debug)]
pub struct Sessions {
    /// Whether a persistent session's full queue drops its oldest message or refuses the publish.
    pub overflow: Overflow,
    /// How long an MQTT 3.1.1 session lasts without a connection. MQTT 5 clients state their own.
    pub expiry: Duration,
    /// The most persistent sessions that the broker keeps.
    pub max_count: usize,
}

#[cfg(feature = "sessions")]
impl Default for Sessions {
    fn default() -> Self {
        Self {
            overflow: Overflow::Reject,
            expiry: Duration::from_secs(30 * 24 * 60 * 60),
            max_count: 1_000_000,
        }
    }
}

/// The `scopes.*` settings.
#[cfg(feature = "scopes")]
#[derive(Clone, Debug)]
pub struct Scopes {
    /// Who may change the graph, beside those whom `acl` lets: names as in `members`, between commas.
    pub admins: String,
    /// Forgets the stored changes to the graph at the start, which leaves the scopes of the product file.
    pub reset: bool,
    /// The most events that wait at the boundary of one scope. Past it, publishes that would are refused.
    pub max_held: usize,
    /// The most bytes that wait there. All of them are in memory, with `disk` too.
    pub max_held_size: u64,
    /// The most members that the open session scopes have, all together.
    pub max_session_members: usize,
    /// How long a session scope stays open. It may ask for less.
    pub session_lifetime: Duration,
}

#[cfg(feature = "scopes")]
impl Default for Scopes {
    fn default() -> Self {
        Self {
            admins: String::from(""),
            reset: false,
            max_held: 100_000,
            max_held_size: 64 * 1024 * 1024,
            max_session_members: 100_000,
            session_lifetime: Duration::from_secs(24 * 60 * 60),
        }
    }
}

/// The `history.*` settings.
#[cfg(feature = "history")]
#[derive(Clone, Debug)]
pub struct History {
    /// The topic filters whose events are kept.
    pub topics: Vec<String>,
    /// How long an event is kept.
    pub max_age: Duration,
    /// The most bytes that are kept. Past it, the oldest events go.
    pub max_size: u64,
}

#[cfg(feature = "history")]
impl Default for History {
    fn default() -> Self {
        Self {
            topics: vec![],
            max_age: Duration::from_secs(7 * 24 * 60 * 60),
            max_size: 1024 * 1024 * 1024,
        }
    }
}

/// The `sources.*` settings.
#[cfg(feature = "sources")]
#[derive(Clone, Debug)]
pub struct Sources {
    /// The most accounts, objects and event types that are registered, all together.
    pub max_entries: usize,
    /// The most events that are kept for one account. Past it, the oldest go.
    pub history_length: usize,
    /// The most bytes that are kept for one account.
    pub history_size: u64,
}

#[cfg(feature = "sources")]
impl Default for Sources {
    fn default() -> Self {
        Self {
            max_entries: 100_000,
            history_length: 100_000,
            history_size: 128 * 1024 * 1024,
        }
    }
}

/// The `federation.*` settings.
#[cfg(feature = "federation")]
#[derive(Clone, Debug)]
pub struct Federation {
    /// Where its children connect, such as `0.0.0.0:7883` or `tls://0.0.0.0:7883`.
    pub listen: Vec<String>,
    /// Where its parent listens: `HOST:PORT`, or `tls://HOST:PORT`.
    pub parent: String,
    /// The topic filters of what is published on this broker. Only subscriptions that overlap them come here.
    pub advertise: Vec<String>,
    /// The file whose one line is the secret that all brokers of the tree share, of at least 16 bytes.
    pub secret_file: String,
    /// The PEM file of the authorities to trust at a `tls://` address. Left out, they are the system's.
    pub ca: String,
    /// The PEM file of a certificate to show at a `tls://` address that asks for one.
    pub cert: String,
    /// The PEM file of its private key.
    pub key: String,
    /// What its neighbours know this broker by, so that they keep its events over a restart. Left out, it is made up, and is new at each start unless the broker has `disk`.
    pub name: String,
    /// How long events at QoS 1 and 2 are kept for a neighbour whose link is down. It takes `sessions`.
    pub expiry: Duration,
    /// How long a neighbour may be silent before its link counts as down.
    pub timeout: Duration,
}

#[cfg(feature = "federation")]
impl Default for Federation {
    fn default() -> Self {
        Self {
            listen: vec![],
            parent: String::from(""),
            advertise: vec![String::from("#")],
            secret_file: String::from(""),
            ca: String::from(""),
            cert: String::from(""),
            key: String::from(""),
            name: String::from(""),
            expiry: Duration::from_secs(30 * 24 * 60 * 60),
            timeout: Duration::from_secs(15),
        }
    }
}

/// The `peers.*` settings.
#[cfg(feature = "peers")]
#[derive(Clone, Debug)]
pub struct Peers {
    /// Where other peers connect, such as `0.0.0.0:0` for any free port.
    pub listen: Vec<String>,
    /// Where some peers listen: `HOST:PORT`, or `tls://HOST:PORT`. They tell of the others.
    pub list: Vec<String>,
    /// Finds peers by mDNS, and lets them find this one, unless it listens on loopback.
    pub mdns: bool,
    /// The name by which mDNS tells this bus from others on the network.
    pub bus: String,
    /// The file whose one line is the secret that all peers share, of at least 16 bytes.
    pub secret_file: String,
    /// The PEM file of the authorities to trust at a `tls://` address. Left out, they are the system's.
    pub ca: String,
    /// The PEM file of a certificate to show at a `tls://` address that asks for one.
    pub cert: String,
    /// The PEM file of its private key.
    pub key: String,
    /// What its neighbours know this broker by, so that they keep its events over a restart. Left out, it is made up, and is new at each start unless the broker has `disk`.
    pub name: String,
    /// How long events at QoS 1 and 2 are kept for a neighbour whose link is down. It takes `sessions`.
    pub expiry: Duration,
    /// How long a neighbour may be silent before its link counts as down.
    pub timeout: Duration,
}

#[cfg(feature = "peers")]
impl Default for Peers {
    fn default() -> Self {
        Self {
            listen: vec![String::from("127.0.0.1:0")],
            list: vec![],
            mdns: true,
            bus: String::from("default"),
            secret_file: String::from(""),
            ca: String::from(""),
            cert: String::from(""),
            key: String::from(""),
            name: String::from(""),
            expiry: Duration::from_secs(60),
            timeout: Duration::from_secs(15),
        }
    }
}

/// The `bridge.*` settings.
#[cfg(feature = "bridge")]
#[derive(Clone, Debug)]
pub struct Bridge {
    /// The other broker: `HOST:PORT`, or `tls://HOST:PORT`.
    pub address: String,
    /// Further addresses. When a link ends or an attempt fails, the next is tried. All have TLS, or none has.
    pub fallbacks: Vec<String>,
    /// Stays with a fallback for as long as that works. Otherwise the bridge returns to `address` once that takes connections again.
    pub round_robin: bool,
    /// The version of MQTT to speak. Only 5 carries properties.
    pub protocol: Protocol,
    /// In MQTT 3.1 and 3.1.1, sets Mosquitto's bridge flag, which asks the other broker to send no echoes and to keep retain flags. If that broker refuses the flag, the bridge does without.
    pub try_private: bool,
    /// The bridge's client id there, which no other client may have. `{hostname}` in it stands for this machine's name.
    pub client_id: String,
    /// Its user name there.
    pub user: String,
    /// The file whose one line is its password.
    pub password_file: String,
    /// The PEM file, or the folder, of the authorities to trust. Left out, they are the system's.
    pub ca: String,
    /// The PEM file of the bridge's own certificate.
    pub cert: String,
    /// The PEM file of its private key.
    pub key: String,
    /// Whether the other broker's certificate must be for the host that is dialled. Its authority is verified either way.
    pub verify_name: bool,
    /// The ALPN protocols to offer, such as `x-amzn-mqtt-ca`.
    pub alpn: Vec<String>,
    /// The oldest version of TLS to speak.
    pub min_version: MinVersion,
    /// The ciphers of TLS 1.2, as an OpenSSL cipher list. It needs `openssl`.
    pub ciphers: String,
    /// The cipher suites of TLS 1.3, between colons. It needs `openssl`.
    pub ciphersuites: String,
    /// The identity of its pre-shared key. It needs `openssl`.
    pub psk_identity: String,
    /// The file whose one line is that key, in hexadecimal. It needs `openssl`.
    pub psk_file: String,
    /// What crosses, each as a `topic` line of Mosquitto: `PATTERN [out|in|both [QOS [LOCAL-PREFIX [REMOTE-PREFIX]]]]`, by default `out` at QoS 0. `qos`, `local-prefix` and `remote-prefix` do not apply to these. Nothing can come in under `$SYS`, `$cmd`, `$reply`, `$sub` or `$share`.
    pub topics: Vec<String>,
    /// The topic filters of what goes there, without the prefixes.
    pub out: Vec<String>,
    /// The topic filters of what comes from there, without the prefixes.
    pub r#in: Vec<String>,
    /// What must hold for an event to go there: a filter or an operator, in the product's default language.
    pub r#where: String,
    /// The levels that the topics of `out` and `in` begin with here, such as `hub/`.
    pub local_prefix: String,
    /// The levels that they begin with there, such as `site7/`.
    pub remote_prefix: String,
    /// The highest QoS of `out` and `in`. At 0, nothing is kept while the link is down.
    pub qos: usize,
    /// Has the other broker keep no session for the bridge, and so nothing of what is published there while the link is down.
    pub clean_session: bool,
    /// Has this broker keep nothing for the bridge while the link is down, and discards what it has kept. It does not follow `clean-session`.
    pub local_clean_session: bool,
    /// Whether what goes there keeps its retain flag.
    pub outgoing_retain: bool,
    /// Sends and asks for all retained events at each connection, as Mosquitto does. Otherwise that happens at a start, and when a session was lost.
    pub resend_retained: bool,
    /// Where the retained `1` or `0` that says whether the link is up is published: nowhere, in this broker, or in both. The other broker gets the `0` as a will.
    pub notifications: Notifications,
    /// The topic of that, in both brokers. Left out, it is `$SYS/broker/connection/CLIENT-ID/state`.
    pub notification_topic: String,
    /// Exempts the bridge from ACL files and other authorizers, as Mosquitto does. Otherwise it has the rights of the user `$bridge/NAME`.
    pub trusted: bool,
    /// How often the link is tested, and how long the other broker may take to answer.
    pub keep_alive: Duration,
    /// The longest pause between two attempts to connect.
    pub max_pause: Duration,
    /// How long an MQTT 5 broker is asked to keep what is for the bridge while the link is down.
    pub session_expiry: Duration,
    /// The largest packet that is taken from there.
    pub max_packet_size: u64,
}

#[cfg(feature = "bridge")]
impl Default for Bridge {
    fn default() -> Self {
        Self {
            address: String::from(""),
            fallbacks: vec![],
            round_robin: false,
            protocol: Protocol::Mqtt5,
            try_private: false,
            client_id: String::from(""),
            user: String::from(""),
            password_file: String::from(""),
            ca: String::from(""),
            cert: String::from(""),
            key: String::from(""),
            verify_name: true,
            alpn: vec![],
            min_version: MinVersion::Tls12,
            ciphers: String::from(""),
            ciphersuites: String::from(""),
            psk_identity: String::from(""),
            psk_file: String::from(""),
            topics: vec![],
            out: vec![],
            r#in: vec![],
            r#where: String::from(""),
            local_prefix: String::from(""),
            remote_prefix: String::from(""),
            qos: 1,
            clean_session: false,
            local_clean_session: false,
            outgoing_retain: true,
            resend_retained: false,
            notifications: Notifications::Off,
            notification_topic: String::from(""),
            trusted: false,
            keep_alive: Duration::from_secs(30),
            max_pause: Duration::from_secs(30),
            session_expiry: Duration::from_secs(30 * 24 * 60 * 60),
            max_packet_size: 16 * 1024 * 1024,
        }
    }
}

/// The `channel-limits.*` settings.
#[cfg(feature = "channel-limits")]
#[derive(Clone, Debug)]
pub struct ChannelLimits {
    /// Topic filters and their limits, as in `quotes/#:ttl=5s,subscribers=10; alarms/+:queue=1000`.
    pub topics: String,
}

#[cfg(feature = "channel-limits")]
impl Default for ChannelLimits {
    fn default() -> Self {
        Self { topics: String::from("") }
    }
}

/// The `space.*` settings.
#[cfg(feature = "space")]
#[derive(Clone, Debug)]
pub struct Space {
    /// The most tuples in the space, those of open transactions included.
    pub max_tuples: usize,
    /// The most bytes of tuples. All of them are in memory, with `disk` too.
    pub max_size: u64,
    /// The most reads and takes that wait at once.
    pub max_waiters: usize,
    /// The longest `wait` that a read or a take may ask for.
    pub max_wait: Duration,
    /// The most transactions that are open at once.
    pub max_transactions: usize,
    /// How long a transaction may stay open before it is rolled back. It may ask for less.
    pub transaction_timeout: Duration,
}

#[cfg(feature = "space")]
impl Default for Space {
    fn default() -> Self {
        Self {
            max_tuples: 100_000,
            max_size: 256 * 1024 * 1024,
            max_waiters: 10_000,
            max_wait: Duration::from_secs(60 * 60),
            max_transactions: 10_000,
            transaction_timeout: Duration::from_secs(5 * 60),
        }
    }
}

/// The `poll.*` settings.
#[cfg(feature = "poll")]
#[derive(Clone, Debug)]
pub struct Poll {
    /// What is fetched.
    pub url: String,
    /// Where it is published.
    pub topic: String,
    /// The time from one request to the next.
    pub every: Duration,
    /// Fetches only while a subscription matches the topic.
    pub on_demand: bool,
    /// Has what is published retained.
    pub retain: bool,
    /// How long a request may take.
    pub timeout: Duration,
    /// The largest answer.
    pub max_size: u64,
    /// A file of headers to send, one `Name: value` on each line.
    pub headers_file: String,
    /// The file or folder of the authorities that may sign the server's certificate. Without it, the system's.
    pub ca: String,
}

#[cfg(feature = "poll")]
impl Default for Poll {
    fn default() -> Self {
        Self {
            url: String::from(""),
            topic: String::from(""),
            every: Duration::from_secs(60),
            on_demand: false,
            retain: false,
            timeout: Duration::from_secs(10),
            max_size: 1024 * 1024,
            headers_file: String::from(""),
            ca: String::from(""),
        }
    }
}

/// The `memory.*` settings.
#[cfg(feature = "memory")]
#[derive(Clone, Debug)]
pub struct Memory {
    /// The bytes of retained messages, persistent sessions' queues and sources' histories at which the store is full. Retained publishes are then refused, and queues overflow.
    pub max_size: u64,
}

#[cfg(feature = "memory")]
impl Default for Memory {
    fn default() -> Self {
        Self {
            max_size: 1024 * 1024 * 1024,
        }
    }
}

/// The `disk.*` settings.
#[cfg(feature = "disk")]
#[derive(Clone, Debug)]
pub struct Disk {
    /// The store's folder, which is made if there is none.
    pub path: String,
    /// How long a write may go unsynced. With `0s` nothing is acknowledged until it is; `5s` spares SD cards, and a crash may take that much.
    pub sync: Duration,
    /// The memory for the pages of the store's index.
    pub cache_size: u64,
    /// The folder under which the command `store.backup` writes its copies. Without one, it is refused.
    pub backup_path: String,
}

#[cfg(feature = "disk")]
impl Default for Disk {
    fn default() -> Self {
        Self {
            path: String::from("data"),
            sync: Duration::from_secs(0),
            cache_size: 8 * 1024 * 1024,
            backup_path: String::from(""),
        }
    }
}

/// The `jetstream.*` settings.
#[cfg(feature = "jetstream")]
#[derive(Clone, Debug)]
pub struct Jetstream {
    /// How many servers keep each stream that the broker makes. 0 is three in a cluster, and else one.
    pub replicas: usize,
    /// How long the log keeps an event that is still unread: at least `5m`, or `0s` for as long as it takes. It holds when the stream is made.
    pub max_age: Duration,
    /// The bytes of unread events in the log at which publishes are refused. One subscriber may take half.
    pub max_size: u64,
    /// How long a shared group collects events while it has no member: none that is connected, and none with a persistent session.
    pub group_expiry: Duration,
    /// How often a broker takes over the sessions and mailboxes of brokers that are gone.
    pub sweep: Duration,
    /// How long a broker may be silent before the others take over its sessions, and publish the wills of its clients that have not come back.
    pub dead_after: Duration,
}

#[cfg(feature = "jetstream")]
impl Default for Jetstream {
    fn default() -> Self {
        Self {
            replicas: 0,
            max_age: Duration::from_secs(0),
            max_size: 1024 * 1024 * 1024,
            group_expiry: Duration::from_secs(60 * 60),
            sweep: Duration::from_secs(10 * 60),
            dead_after: Duration::from_secs(15),
        }
    }
}

/// The `tls.*` settings.
#[cfg(feature = "tls")]
#[derive(Clone, Debug)]
pub struct Tls {
    /// The PEM file of the broker's certificate, followed by any intermediate ones.
    pub cert: String,
    /// The PEM file of its private key.
    pub key: String,
    /// PEM files that each hold a further certificate, any intermediate ones and its key. A client gets the one for the server name that it asks for.
    pub more_certs: Vec<String>,
    /// The PEM file, or the folder, of the authorities that sign clients' certificates. Such a certificate's common name is its client's user name.
    pub client_ca: String,
    /// Refuses a TLS client that has no certificate from `tls.client-ca`.
    pub require_client_cert: bool,
    /// The PEM file of the revocation lists, one for each authority that signs clients' certificates.
    pub crl: String,
    /// Takes the whole subject of a client's certificate as its user name, such as `CN=pump,O=Plant`.
    pub subject_is_user: bool,
    /// The ALPN protocols that are served, the preferred one first. A client that offers only others is refused. Left out, offers are ignored.
    pub alpn: Vec<String>,
    /// The oldest version of TLS that is served.
    pub min_version: MinVersion,
    /// The ciphers of TLS 1.2, as an OpenSSL cipher list. It needs `openssl`.
    pub ciphers: String,
    /// The cipher suites of TLS 1.3, between colons. It needs `openssl`.
    pub ciphersuites: String,
    /// The file of pre-shared keys, with a line `IDENTITY:HEX` for each. An identity is its client's user name. It needs `openssl`.
    pub psk_file: String,
    /// What clients are told, so that they can choose a pre-shared key. It needs `openssl`.
    pub psk_hint: String,
}

#[cfg(feature = "tls")]
impl Default for Tls {
    fn default() -> Self {
        Self {
            cert: String::from(""),
            key: String::from(""),
            more_certs: vec![],
            client_ca: String::from(""),
            require_client_cert: false,
            crl: String::from(""),
            subject_is_user: false,
            alpn: vec![],
            min_version: MinVersion::Tls12,
            ciphers: String::from(""),
            ciphersuites: String::from(""),
            psk_file: String::from(""),
            psk_hint: String::from(""),
        }
    }
}

/// The `listener.*` settings.
#[cfg(feature = "listeners")]
#[derive(Clone, Debug)]
pub struct Listener {
    /// Where it listens: `HOST:PORT`, `tls://HOST:PORT` or `unix:PATH`.
    pub address: String,
    /// What its clients speak.
    pub protocol: ListenerProtocol,
    /// Keeps IPv4 clients from reaching it at an IPv6 address such as `[::]`.
    pub ipv6_only: bool,
    /// The permissions of its Unix socket, in octal, as in `660`. Left out, they follow from the umask.
    pub socket_mode: String,
    /// Takes each client's address from a header of the PROXY protocol, version 1 or 2, and refuses a connection without one.
    pub proxy_protocol: bool,
    /// The file of its own users. Left out, it has those of `auth.password-file`.
    pub password_file: String,
    /// The file of its own rights. Left out, it has those of `acl.file`.
    pub acl_file: String,
    /// Lets in clients that prove no identity. The global `allow-anonymous` does not apply to it.
    pub allow_anonymous: bool,
    /// What is put before each topic of its clients, as in `site-a/`. They reach no other topic.
    pub mount_point: String,
    /// The most MQTT clients, or HTTP requests, that it serves at once. 0 is no limit of its own.
    pub max_connections: usize,
    /// Gives each MQTT client its user name as its client id, and refuses one that has none.
    pub user_is_client_id: bool,
    /// The highest QoS at which its MQTT clients publish and subscribe.
    pub max_qos: usize,
    /// The versions of MQTT that it serves: `3.1`, `3.1.1` and `5`. Left out, it serves all.
    pub versions: Vec<String>,
    /// If there are any, an MQTT client's id must begin with one of them.
    pub client_id_prefixes: Vec<String>,
    /// Lets an MQTT client leave its id to the broker.
    pub allow_empty_client_id: bool,
    /// Whether a client's certificate names its user. If not, the client also logs in, as on a listener without TLS.
    pub cert_is_user: bool,
    /// As `tls.cert`. Left out, it has that and `tls.key`.
    pub cert: String,
    /// As `tls.key`.
    pub key: String,
    /// As `tls.more-certs`.
    pub more_certs: Vec<String>,
    /// As `tls.client-ca`.
    pub client_ca: String,
    /// As `tls.require-client-cert`.
    pub require_client_cert: bool,
    /// As `tls.crl`.
    pub crl: String,
    /// As `tls.subject-is-user`.
    pub subject_is_user: bool,
    /// As `tls.alpn`.
    pub alpn: Vec<String>,
    /// As `tls.min-version`.
    pub min_version: MinVersion,
    /// As `tls.ciphers`.
    pub ciphers: String,
    /// As `tls.ciphersuites`.
    pub ciphersuites: String,
    /// As `tls.psk-file`. With it, the listener does not have the global certificate.
    pub psk_file: String,
    /// As `tls.psk-hint`.
    pub psk_hint: String,
}

#[cfg(feature = "listeners")]
impl Default for Listener {
    fn default() -> Self {
        Self {
            address: String::from(""),
            protocol: ListenerProtocol::Mqtt,
            ipv6_only: false,
            socket_mode: String::from(""),
            proxy_protocol: false,
            password_file: String::from(""),
            acl_file: String::from(""),
            allow_anonymous: false,
            mount_point: String::from(""),
            max_connections: 0,
            user_is_client_id: false,
            max_qos: 2,
            versions: vec![],
            client_id_prefixes: vec![],
            allow_empty_client_id: true,
            cert_is_user: true,
            cert: String::from(""),
            key: String::from(""),
            more_certs: vec![],
            client_ca: String::from(""),
            require_client_cert: false,
            crl: String::from(""),
            subject_is_user: false,
            alpn: vec![],
            min_version: MinVersion::Tls12,
            ciphers: String::from(""),
            ciphersuites: String::from(""),
            psk_file: String::from(""),
            psk_hint: String::from(""),
        }
    }
}

/// The `rate-limit.*` settings.
#[cfg(feature = "rate-limit")]
#[derive(Clone, Debug)]
pub struct RateLimit {
    /// The publishes, subscriptions and commands that one client may make in a second. 0 is no limit.
    pub client_requests: usize,
    /// The bytes that those may have in a second. 0 is no limit.
    pub client_bytes: u64,
    /// The publishes, subscriptions and commands from one address in a second. 0 is no limit.
    pub address_requests: usize,
    /// The bytes that those may have in a second. 0 is no limit.
    pub address_bytes: u64,
    /// The MQTT connections and HTTP requests that one address may begin in a second. 0 is no limit.
    pub address_connects: usize,
    /// The MQTT connections and HTTP requests that one address may have at once. 0 is no limit.
    pub address_clients: usize,
    /// How much unused allowance is saved up for a burst.
    pub burst: Duration,
}

#[cfg(feature = "rate-limit")]
impl Default for RateLimit {
    fn default() -> Self {
        Self {
            client_requests: 10_000,
            client_bytes: 16 * 1024 * 1024,
            address_requests: 100_000,
            address_bytes: 64 * 1024 * 1024,
            address_connects: 1000,
            address_clients: 10_000,
            burst: Duration::from_secs(5),
        }
    }
}

/// The `auth.*` settings.
#[cfg(feature = "auth")]
#[derive(Clone, Debug)]
pub struct Auth {
    /// The file of users and their password hashes: `$6$`, `$7$` or Argon2id.
    pub password_file: String,
    /// The longest `lifetime` that `auth.token` grants.
    pub max_token_lifetime: Duration,
}

#[cfg(feature = "auth")]
impl Default for Auth {
    fn default() -> Self {
        Self {
            password_file: String::from(""),
            max_token_lifetime: Duration::from_secs(24 * 60 * 60),
        }
    }
}

/// The `acl.*` settings.
#[cfg(feature = "acl")]
#[derive(Clone, Debug)]
pub struct Acl {
    /// The file of rights. Without one, each client may use every topic.
    pub file: String,
}

#[cfg(feature = "acl")]
impl Default for Acl {
    fn default() -> Self {
        Self { file: String::from("") }
    }
}

/// The `jwt.*` settings.
#[cfg(feature = "jwt")]
#[derive(Clone, Debug)]
pub struct Jwt {
    /// The public keys, in PEM or as a JWKS: a file, or an https URL.
    pub keys: String,
    /// In place of those, a file of shared secrets, one on each line.
    pub secret_file: String,
    /// What a token's `iss` must be.
    pub issuer: String,
    /// What its `aud` must have. Without this, a token must have no `aud`.
    pub audience: String,
    /// How often the keys are read again.
    pub refresh: Duration,
    /// The file or folder of the authorities that may sign the server's certificate. Without it, the system's.
    pub ca: String,
}

#[cfg(feature = "jwt")]
impl Default for Jwt {
    fn default() -> Self {
        Self {
            keys: String::from(""),
            secret_file: String::from(""),
            issuer: String::from(""),
            audience: String::from(""),
            refresh: Duration::from_secs(5 * 60),
            ca: String::from(""),
        }
    }
}

/// The `http-auth.*` settings.
#[cfg(feature = "http-auth")]
#[derive(Clone, Debug)]
pub struct HttpAuth {
    /// Where each login is posted.
    pub url: String,
    /// How long the service may take.
    pub timeout: Duration,
    /// A file of headers to send, one `Name: value` on each line.
    pub headers_file: String,
    /// The file or folder of the authorities that may sign the server's certificate. Without it, the system's.
    pub ca: String,
}

#[cfg(feature = "http-auth")]
impl Default for HttpAuth {
    fn default() -> Self {
        Self {
            url: String::from(""),
            timeout: Duration::from_secs(5),
            headers_file: String::from(""),
            ca: String::from(""),
        }
    }
}

/// The `metrics.*` settings.
#[cfg(feature = "metrics")]
#[derive(Clone, Debug)]
pub struct Metrics {
    /// How often the `$SYS` topics are brought up to date.
    pub interval: Duration,
}

#[cfg(feature = "metrics")]
impl Default for Metrics {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(10),
        }
    }
}

/// The `threads.*` settings.
#[cfg(feature = "threads")]
#[derive(Clone, Debug)]
pub struct Threads {
    /// How many workers there are. 0 is one for each core but one, and at most 16.
    pub count: usize,
    /// How busy the broker's own thread may be, in percent, before the workers take its sockets. With 0 they always have them.
    pub from_load: usize,
}

#[cfg(feature = "threads")]
impl Default for Threads {
    fn default() -> Self {
        Self { count: 0, from_load: 75 }
    }
}

/// The `admin.*` settings.
#[cfg(feature = "admin")]
#[derive(Clone, Debug)]
pub struct Admin {
    /// The users who may run every command that administers. An ACL file can give that right too.
    pub users: Vec<String>,
}

#[cfg(feature = "admin")]
impl Default for Admin {
    fn default() -> Self {
        Self { users: vec![] }
    }
}

/// The `wasm.*` settings.
#[cfg(feature = "wasm")]
#[derive(Clone, Debug)]
pub struct Wasm {
    /// A folder whose `.wasm` files are loaded at the start and at SIGHUP. Empty, there is none.
    pub path: String,
    /// The settings of those modules' plug-ins, each as `PLUGIN.SETTING=VALUE`.
    pub settings: Vec<String>,
    /// The names of stored modules to delete at the start, such as one that can no longer be loaded.
    pub forget: Vec<String>,
    /// About how many instructions one call of a loaded plug-in may run.
    pub fuel: usize,
    /// The most memory of one loaded plug-in.
    pub memory: u64,
}

#[cfg(feature = "wasm")]
impl Default for Wasm {
    fn default() -> Self {
        Self {
            path: String::from(""),
            settings: vec![],
            forget: vec![],
            fuel: 5_000_000,
            memory: 32 * 1024 * 1024,
        }
    }
}

/// The `import-mosquitto.*` settings.
#[cfg(feature = "import-mosquitto")]
#[derive(Clone, Debug)]
pub struct ImportMosquitto {
    /// `NAME=ID` gives the bridge `NAME` the queue of Mosquitto's bridge with the `local_clientid` `ID`. One that had Mosquitto's default id needs no entry.
    pub bridges: Vec<String>,
}

#[cfg(feature = "import-mosquitto")]
impl Default for ImportMosquitto {
    fn default() -> Self {
        Self { bridges: vec![] }
    }
}

/// What `log.level` can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// `error`
    Error,
    /// `warn`
    Warn,
    /// `info`
    Info,
    /// `debug`
    Debug,
}

impl Choice for Level {
    fn names(&self) -> &'static [&'static str] {
        &["error", "warn", "info", "debug"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::Error, Self::Warn, Self::Info, Self::Debug][position];
    }
}

/// What `log.format` can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `text`
    Text,
    /// `json`
    Json,
}

impl Choice for Format {
    fn names(&self) -> &'static [&'static str] {
        &["text", "json"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::Text, Self::Json][position];
    }
}

/// What `pull.overflow` can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// `drop-oldest`
    DropOldest,
    /// `reject`
    Reject,
}

impl Choice for Overflow {
    fn names(&self) -> &'static [&'static str] {
        &["drop-oldest", "reject"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::DropOldest, Self::Reject][position];
    }
}

/// What `bridge.NAME.protocol` can be.
#[cfg(feature = "bridge")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// `mqtt5`
    Mqtt5,
    /// `mqtt311`
    Mqtt311,
    /// `mqtt31`
    Mqtt31,
}

#[cfg(feature = "bridge")]
impl Choice for Protocol {
    fn names(&self) -> &'static [&'static str] {
        &["mqtt5", "mqtt311", "mqtt31"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::Mqtt5, Self::Mqtt311, Self::Mqtt31][position];
    }
}

/// What `bridge.NAME.min-version` can be.
#[cfg(any(feature = "bridge", feature = "tls", feature = "listeners"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MinVersion {
    /// `tls12`
    Tls12,
    /// `tls13`
    Tls13,
}

#[cfg(any(feature = "bridge", feature = "tls", feature = "listeners"))]
impl Choice for MinVersion {
    fn names(&self) -> &'static [&'static str] {
        &["tls12", "tls13"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::Tls12, Self::Tls13][position];
    }
}

/// What `bridge.NAME.notifications` can be.
#[cfg(feature = "bridge")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notifications {
    /// `off`
    Off,
    /// `local`
    Local,
    /// `both`
    Both,
}

#[cfg(feature = "bridge")]
impl Choice for Notifications {
    fn names(&self) -> &'static [&'static str] {
        &["off", "local", "both"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::Off, Self::Local, Self::Both][position];
    }
}

/// What `listener.NAME.protocol` can be.
#[cfg(feature = "listeners")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListenerProtocol {
    /// `mqtt`
    Mqtt,
    /// `websocket`
    Websocket,
    /// `http`
    Http,
}

#[cfg(feature = "listeners")]
impl Choice for ListenerProtocol {
    fn names(&self) -> &'static [&'static str] {
        &["mqtt", "websocket", "http"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::Mqtt, Self::Websocket, Self::Http][position];
    }
}
