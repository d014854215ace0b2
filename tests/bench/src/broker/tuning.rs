//! How each broker is configured. `docs/performance.md` lists the same settings.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use super::running::free_address;
use super::{Broker, Kind, forwarder, logins};
use crate::Result;
use crate::system::{Scratch, descriptor_limit};
use crate::wire::{Endpoint, Protocol};

/// Far more than the load ever has in flight, so that no peer has cause to drop or stall.
const BUFFER_BYTES: usize = 64 << 20;

/// The limits that a broker runs with.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Whether a peer's queues and buffers are larger than by default.
    pub are_raised: bool,
    /// Bytes of memory, for a broker that has such a setting.
    pub memory: Option<u64>,
    /// Open descriptors, in place of as many as the system allows.
    pub descriptors: Option<u64>,
    /// The cores that it is told to use.
    pub threads: usize,
}

impl Limits {
    /// Each broker's own, by which it defends itself.
    pub const DEFAULT: Self =
        Self { are_raised: false, memory: None, descriptors: None, threads: 1 };
    /// Those for throughput.
    pub const RAISED: Self = Self { are_raised: true, ..Self::DEFAULT };
}

/// The paths of a certificate and its key, and of a password file and an ACL file.
struct Files {
    tls: Option<[String; 2]>,
    logins: Option<[String; 2]>,
}

/// The command that has `broker` serve at an endpoint, with its files in `scratch`.
pub(super) fn command(
    broker: &Broker,
    Endpoint { address, protocol, is_tls, has_logins }: Endpoint,
    limits: Limits,
    scratch: &Scratch,
) -> Result<Command> {
    let mut command = Command::new(&broker.binary);
    if let Some(count) = limits.descriptors {
        command = Command::new("/bin/sh");
        command
            .arg("-c")
            .arg(format!(r#"ulimit -n {count} && exec "$0" "$@""#))
            .arg(&broker.binary);
    }
    let files = Files {
        tls: is_tls.then(|| logins::certificate(scratch)).transpose()?,
        logins: has_logins.then(|| logins::users_and_rights(scratch)).transpose()?,
    };
    let settings = match broker.kind {
        Kind::Bare => {
            command.arg(forwarder::FLAG).arg(address.to_string());
            return Ok(command);
        }
        Kind::Generated { .. } => {
            let scheme = if is_tls { "tls://" } else { "" };
            command.arg(format!("--mqtt.listen={scheme}{address}")).arg("--log.level=warn");
            if let Some([cert, key]) = &files.tls {
                command.args([format!("--tls.cert={cert}"), format!("--tls.key={key}")]);
            }
            if let Some([users, acl]) = &files.logins {
                command
                    .args([format!("--auth.password-file={users}"), format!("--acl.file={acl}")]);
            }
            if broker.has("threads") && limits.threads > 1 {
                command.arg(format!("--threads.count={}", limits.threads - 1));
            }
            let others = ["http", "websocket"].into_iter().filter(|it| broker.has(it));
            command.args(others.map(|transport| format!("--{transport}.listen=127.0.0.1:0")));
            if broker.has("rate-limit") {
                let rates = [
                    "client-requests",
                    "client-bytes",
                    "address-requests",
                    "address-bytes",
                    "address-connects",
                    "address-clients",
                ];
                command.args(rates.map(|rate| format!("--rate-limit.{rate}=0")));
            }
            if broker.has("peers") {
                fs::write(scratch.join("bus"), "a secret of the benchmark")?;
                command.arg(format!("--peers.secret-file={}", scratch.join("bus").display()));
            }
            if broker.has("disk") {
                command.arg(format!("--disk.path={}", scratch.join("store").display()));
            }
            command.args(limits.memory.map(|bytes| format!("--limits.memory={}MiB", bytes >> 20)));
            return Ok(command);
        }
        Kind::Mosquitto => mosquitto(address, limits, &files),
        Kind::FlashMq => flashmq(address, limits, &files)?,
        Kind::Nats => {
            command.env("GOMAXPROCS", limits.threads.to_string());
            nats(protocol, address, scratch)?
        }
    };
    let file = scratch.join("broker.conf");
    fs::write(&file, settings)?;
    command.arg("-c").arg(file);
    Ok(command)
}

/// `user root` only stops a change of user, which would cancel the signal on the parent's death.
fn mosquitto(address: SocketAddr, limits: Limits, files: &Files) -> String {
    let (host, port) = (address.ip(), address.port());
    let mut settings = format!(
        "listener {port} {host}
user root
persistence false
set_tcp_nodelay true
sys_interval 0
connection_messages false
log_type error
"
    );
    if limits.are_raised {
        settings += "max_inflight_messages 65535\nmax_queued_messages 1000000\n";
    }
    settings
        .extend(files.tls.iter().map(|[cert, key]| format!("certfile {cert}\nkeyfile {key}\n")));
    settings += &match &files.logins {
        Some([users, acl]) => format!("password_file {users}\nacl_file {acl}\n"),
        None => "allow_anonymous true\n".to_owned(),
    };
    settings.extend(limits.memory.map(|bytes| format!("memory_limit {bytes}\n")));
    settings
}

fn flashmq(address: SocketAddr, limits: Limits, files: &Files) -> Result<String> {
    let (host, port) = (address.ip(), address.port());
    let descriptors = limits.descriptors.map_or_else(descriptor_limit, Ok)?;
    let tls = files.tls.as_ref().map(|[cert, key]| format!("fullchain {cert}\nprivkey {key}"));
    let logins = match &files.logins {
        Some([users, acl]) => format!("mosquitto_password_file {users}\nmosquitto_acl_file {acl}"),
        None => "allow_anonymous true".to_owned(),
    };
    let (threads, tls) = (limits.threads, tls.unwrap_or_default());
    let mut settings = format!(
        "thread_count {threads}
{logins}
log_level error
rlimit_nofile {descriptors}
listen {{
  protocol mqtt
  inet_protocol ip4
  inet4_bind_address {host}
  port {port}
  tcp_nodelay true
  {tls}
}}
"
    );
    if limits.are_raised {
        settings += &format!(
            "client_max_write_buffer_size {BUFFER_BYTES}
max_qos_msg_pending_per_client 65535
max_qos_bytes_pending_per_client {BUFFER_BYTES}
"
        );
    }
    Ok(settings)
}

fn nats(protocol: Protocol, address: SocketAddr, scratch: &Scratch) -> Result<String> {
    let limits = format!("max_payload: 2MB\nmax_pending: {BUFFER_BYTES}\n");
    if protocol == Protocol::Nats {
        return Ok(format!("listen: \"{address}\"\n{limits}"));
    }
    let native = std::iter::repeat_with(free_address)
        .take(10)
        .find(|other| !other.as_ref().is_ok_and(|other| *other == address))
        .ok_or("no second port is free")??;
    let store = scratch.join("jetstream");
    Ok(format!(
        "listen: \"{native}\"
server_name: bench
{limits}
jetstream {{ store_dir: {store:?} }}
mqtt {{ listen: \"{address}\", max_ack_pending: 65535 }}
"
    ))
}
