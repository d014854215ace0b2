//! What can be set, and the defaults of this product.

use std::net::SocketAddr;
use std::time::Duration;

use brokersmith_runtime::wiring::{Address, Field, Flag, settings};

/// The settings of the kernel and of each feature.
pub(crate) struct Settings {
    pub allow_anonymous: bool,
    pub log: settings::Log,
    pub shutdown: settings::Shutdown,
    pub limits: settings::Limits,
    pub mqtt: settings::Mqtt,
    pub content: settings::Content,
    pub pull: settings::Pull,
    pub qos: settings::Qos,
    pub sessions: settings::Sessions,
    pub disk: settings::Disk,
    pub auth: settings::Auth,
    pub acl: settings::Acl,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            allow_anonymous: false,
            log: settings::Log {
                level: settings::Level::Info,
                format: settings::Format::Text,
            },
            shutdown: settings::Shutdown {
                timeout: Duration::from_secs(5),
            },
            limits: settings::Limits {
                memory: 0,
                subscriptions: 10_000_000,
                subscriptions_per_client: 1_000_000,
            },
            mqtt: settings::Mqtt {
                listen: vec![Address::tcp(SocketAddr::from(([127, 0, 0, 1], 1883)))],
                max_connections: 1_000_000,
                max_packet_size: 16 * 1024 * 1024,
                connect_timeout: Duration::from_secs(10),
                send_buffer: 8 * 1024 * 1024,
                topic_aliases: 64,
                server_topic_aliases: 10,
                max_keep_alive: Duration::from_secs(0),
            },
            content: settings::Content {
                scanned_per_client: 10_000,
                operator_memory: 64 * 1024 * 1024,
            },
            pull: settings::Pull {
                overflow: settings::Overflow::Reject,
                expiry: Duration::from_secs(30 * 24 * 60 * 60),
                max_count: 100_000,
                mailbox_length: 0,
                mailbox_size: 0,
            },
            qos: settings::Qos {
                receive_maximum: 4096,
                max_in_flight: 1024,
                queue_length: 0,
                queue_size: 0,
                hold_timeout: Duration::from_secs(10),
            },
            sessions: settings::Sessions {
                overflow: settings::Overflow::Reject,
                expiry: Duration::from_secs(30 * 24 * 60 * 60),
                max_count: 1_000_000,
            },
            disk: settings::Disk {
                path: String::from("data"),
                sync: Duration::from_secs(0),
                cache_size: 8 * 1024 * 1024,
                backup_path: String::from(""),
            },
            auth: settings::Auth {
                password_file: String::from(""),
                max_token_lifetime: Duration::from_secs(24 * 60 * 60),
            },
            acl: settings::Acl {
                file: String::from(""),
            },
        }
    }
}

/// The flag of each setting, from which the name of its variable follows.
pub(crate) const FLAGS: &[Flag<Settings>] = &[
    Flag {
        name: "allow-anonymous",
        help: "Lets in clients that prove no identity: on listeners that other machines can reach, and beside the users of `auth`.",
        default: "false",
        field: |settings| Field::Switch(&mut settings.allow_anonymous),
    },
    Flag {
        name: "log.level",
        help: "The least severe kind of message that is logged.",
        default: "info",
        field: |settings| Field::Choice(&mut settings.log.level),
    },
    Flag {
        name: "log.format",
        help: "Whether each line of the log is plain text or a JSON object.",
        default: "text",
        field: |settings| Field::Choice(&mut settings.log.format),
    },
    Flag {
        name: "shutdown.timeout",
        help: "How long SIGTERM waits for clients to take and acknowledge what is queued.",
        default: "5s",
        field: |settings| Field::Duration(&mut settings.shutdown.timeout, 0..=u64::MAX),
    },
    Flag {
        name: "limits.memory",
        help: "The most memory that the broker takes. 0 is half of its cgroup's limit, or of the machine's memory.",
        default: "0",
        field: |settings| Field::Size(&mut settings.limits.memory, 0..=u64::MAX),
    },
    Flag {
        name: "limits.subscriptions",
        help: "The most subscriptions that the broker holds.",
        default: "10000000",
        field: |settings| Field::Count(
            &mut settings.limits.subscriptions,
            1..=1_000_000_000,
        ),
    },
    Flag {
        name: "limits.subscriptions-per-client",
        help: "The most subscriptions that one client holds.",
        default: "1000000",
        field: |settings| Field::Count(
            &mut settings.limits.subscriptions_per_client,
            1..=1_000_000_000,
        ),
    },
    Flag {
        name: "mqtt.listen",
        help: "Where MQTT clients connect. Port 0 picks a free port, which the log names.",
        default: "127.0.0.1:1883",
        field: |settings| Field::Addresses(&mut settings.mqtt.listen),
    },
    Flag {
        name: "mqtt.max-connections",
        help: "The most MQTT clients that are connected at once.",
        default: "1000000",
        field: |settings| Field::Count(
            &mut settings.mqtt.max_connections,
            1..=1_000_000_000,
        ),
    },
    Flag {
        name: "mqtt.max-packet-size",
        help: "The largest packet that a client may send, its header included.",
        default: "16MiB",
        field: |settings| Field::Size(
            &mut settings.mqtt.max_packet_size,
            16..=268_435_460,
        ),
    },
    Flag {
        name: "mqtt.connect-timeout",
        help: "How long a new connection may take to send CONNECT.",
        default: "10s",
        field: |settings| Field::Duration(
            &mut settings.mqtt.connect_timeout,
            1..=u64::MAX,
        ),
    },
    Flag {
        name: "mqtt.send-buffer",
        help: "Unsent bytes per connection, past which its QoS 0 is dropped and its QoS 1 and 2 wait.",
        default: "8MiB",
        field: |settings| Field::Size(
            &mut settings.mqtt.send_buffer,
            1024..=1024 * 1024 * 1024,
        ),
    },
    Flag {
        name: "mqtt.topic-aliases",
        help: "How many topic aliases an MQTT 5 publisher may set.",
        default: "64",
        field: |settings| Field::Count(&mut settings.mqtt.topic_aliases, 0..=65_535),
    },
    Flag {
        name: "mqtt.server-topic-aliases",
        help: "How many topic aliases the broker sets for an MQTT 5 subscriber that takes them.",
        default: "10",
        field: |settings| Field::Count(&mut settings.mqtt.server_topic_aliases, 0..=255),
    },
    Flag {
        name: "mqtt.max-keep-alive",
        help: "The longest keep-alive that a client may have. `0s` allows any, and none.",
        default: "0ms",
        field: |settings| Field::Duration(
            &mut settings.mqtt.max_keep_alive,
            0..=65_535_000,
        ),
    },
    Flag {
        name: "content.scanned-per-client",
        help: "The most filters of one client that no index can narrow down, and that are evaluated one by one.",
        default: "10000",
        field: |settings| Field::Count(
            &mut settings.content.scanned_per_client,
            0..=1_000_000_000,
        ),
    },
    Flag {
        name: "content.operator-memory",
        help: "The most state that the operators of one client, or of one rule, hold. Past it, the oldest is evicted.",
        default: "64MiB",
        field: |settings| Field::Size(
            &mut settings.content.operator_memory,
            1024..=u64::MAX,
        ),
    },
    Flag {
        name: "pull.overflow",
        help: "Whether a full mailbox drops its oldest event or refuses the publish.",
        default: "reject",
        field: |settings| Field::Choice(&mut settings.pull.overflow),
    },
    Flag {
        name: "pull.expiry",
        help: "How long a mailbox lasts that nobody polls, acknowledges or subscribes to.",
        default: "30d",
        field: |settings| Field::Duration(&mut settings.pull.expiry, 1000..=u64::MAX),
    },
    Flag {
        name: "pull.max-count",
        help: "The most mailboxes that the broker keeps.",
        default: "100000",
        field: |settings| Field::Count(&mut settings.pull.max_count, 1..=1_000_000_000),
    },
    Flag {
        name: "pull.mailbox-length",
        help: "The most events that wait in one mailbox. 0 is no limit.",
        default: "0",
        field: |settings| Field::Count(
            &mut settings.pull.mailbox_length,
            0..=1_000_000_000,
        ),
    },
    Flag {
        name: "pull.mailbox-size",
        help: "The most bytes that wait in one mailbox. 0 is half of the store.",
        default: "0",
        field: |settings| Field::Size(&mut settings.pull.mailbox_size, 0..=u64::MAX),
    },
    Flag {
        name: "qos.receive-maximum",
        help: "How many unacknowledged publishes an MQTT 5 client may have under way.",
        default: "4096",
        field: |settings| Field::Count(&mut settings.qos.receive_maximum, 1..=65_535),
    },
    Flag {
        name: "qos.max-in-flight",
        help: "How many unacknowledged deliveries may be under way to one subscriber.",
        default: "1024",
        field: |settings| Field::Count(&mut settings.qos.max_in_flight, 1..=65_535),
    },
    Flag {
        name: "qos.queue-length",
        help: "The most messages that wait in one subscriber's queue. 0 is no limit.",
        default: "0",
        field: |settings| Field::Count(&mut settings.qos.queue_length, 0..=1_000_000_000),
    },
    Flag {
        name: "qos.queue-size",
        help: "The most bytes that wait in one subscriber's queue. 0 is half of the store for a persistent session, and 128 MiB, or a quarter of `limits.memory` if that is less, for another.",
        default: "0",
        field: |settings| Field::Size(&mut settings.qos.queue_size, 0..=u64::MAX),
    },
    Flag {
        name: "qos.hold-timeout",
        help: "How long a subscriber whose queue is a quarter full may hold up a publisher's acknowledgement, or acknowledge nothing, before it is disconnected.",
        default: "10s",
        field: |settings| Field::Duration(&mut settings.qos.hold_timeout, 1..=u64::MAX),
    },
    Flag {
        name: "sessions.overflow",
        help: "Whether a persistent session's full queue drops its oldest message or refuses the publish.",
        default: "reject",
        field: |settings| Field::Choice(&mut settings.sessions.overflow),
    },
    Flag {
        name: "sessions.expiry",
        help: "How long an MQTT 3.1.1 session lasts without a connection. MQTT 5 clients state their own.",
        default: "30d",
        field: |settings| Field::Duration(&mut settings.sessions.expiry, 1000..=u64::MAX),
    },
    Flag {
        name: "sessions.max-count",
        help: "The most persistent sessions that the broker keeps.",
        default: "1000000",
        field: |settings| Field::Count(
            &mut settings.sessions.max_count,
            1..=1_000_000_000,
        ),
    },
    Flag {
        name: "disk.path",
        help: "The store's folder, which is made if there is none.",
        default: "data",
        field: |settings| Field::Text(&mut settings.disk.path),
    },
    Flag {
        name: "disk.sync",
        help: "How long a write may go unsynced. With `0s` nothing is acknowledged until it is; `5s` spares SD cards, and a crash may take that much.",
        default: "0ms",
        field: |settings| Field::Duration(&mut settings.disk.sync, 0..=u64::MAX),
    },
    Flag {
        name: "disk.cache-size",
        help: "The memory for the pages of the store's index.",
        default: "8MiB",
        field: |settings| Field::Size(
            &mut settings.disk.cache_size,
            256 * 1024..=u64::MAX,
        ),
    },
    Flag {
        name: "disk.backup-path",
        help: "The folder under which the command `store.backup` writes its copies. Without one, it is refused.",
        default: "",
        field: |settings| Field::Text(&mut settings.disk.backup_path),
    },
    Flag {
        name: "auth.password-file",
        help: "The file of users and their password hashes: `$6$`, `$7$` or Argon2id.",
        default: "",
        field: |settings| Field::Text(&mut settings.auth.password_file),
    },
    Flag {
        name: "auth.max-token-lifetime",
        help: "The longest `lifetime` that `auth.token` grants.",
        default: "1d",
        field: |settings| Field::Duration(
            &mut settings.auth.max_token_lifetime,
            1000..=31_536_000_000,
        ),
    },
    Flag {
        name: "acl.file",
        help: "The file of rights. Without one, each client may use every topic.",
        default: "",
        field: |settings| Field::Text(&mut settings.acl.file),
    },
];
