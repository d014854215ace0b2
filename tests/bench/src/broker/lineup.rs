//! Choosing the brokers of a run.

use std::env;
use std::path::{self, PathBuf};
use std::process::Command;

use super::library::LIBRARIES;
use super::{Broker, Kind, Library, product, scoped};
use crate::Result;
use crate::options::Options;
use crate::scenario::{ISOLATION, PLUGINS, TAILORING};

const DEFAULT_PRODUCTS: [&str; 5] = ["mqtt", "minimal", CONTENT_PRODUCT, "durable", scoped::NAME];
const ISOLATION_PRODUCTS: [&str; 2] = ["isolation", "cluster"];
const DURABILITY_PRODUCTS: [&str; 3] = ["mqtt", "durable", "gateway"];
const FLEET_PRODUCTS: [&str; 4] = ["mqtt", "one-thread", "workers", "gateway"];
const FORWARDER: &str = "bare";
const CONTENT_PRODUCT: &str = "content-router";
const PEERS: [(&str, Kind); 3] =
    [("flashmq", Kind::FlashMq), ("nats-server", Kind::Nats), ("mosquitto", Kind::Mosquitto)];

/// The brokers of a run, ours first.
pub struct Lineup {
    /// Those that will be measured.
    pub brokers: Vec<Broker>,
    /// The libraries of `quotes`, each with its program.
    pub libraries: Vec<(&'static Library, PathBuf)>,
    /// The peers that are missing, each with how to get it.
    pub skipped: Vec<String>,
}

/// Builds the products and libraries, and finds the peers, that the options ask for.
pub fn line_up(options: &Options) -> Result<Lineup> {
    let wanted = |name: &str| options.only.is_empty() || options.only.iter().any(|n| n == name);
    let is_reserved = |name: &str| {
        name == FORWARDER
            || PEERS.iter().any(|(peer, _)| *peer == name)
            || LIBRARIES.iter().any(|l| l.name == name)
    };
    let has_quotes = options.scenarios.iter().any(|scenario| scenario.name == "quotes");
    let has_durability = options.scenarios.iter().any(|scenario| scenario.is_of_durability());
    let has_fleet = options.scenarios.iter().any(|scenario| scenario.is_of_fleet());
    let with_peers = || {
        options
            .scenarios
            .iter()
            .filter(|it| !["quotes", PLUGINS].contains(&it.name) && !it.is_of_durability())
    };
    let has_others = with_peers().next().is_some();
    let mut brokers: Vec<Broker> = Vec::new();
    let is_listed = |brokers: &[Broker], name: &str| brokers.iter().any(|b| b.name == name);

    for (name, binary) in options.ready_brokers.iter().filter(|(name, _)| wanted(name)) {
        if is_reserved(name) || is_listed(&brokers, name) {
            return Err(format!("two brokers are named `{name}`").into());
        }
        brokers.push(product::inspect(name, path::absolute(binary)?, None)?);
    }
    let mut products: Vec<&str> = options.only.iter().map(String::as_str).collect();
    let shipped = product::shipped()?;
    let is_default = products.is_empty() && brokers.is_empty();
    let is_run = |name| options.scenarios.iter().any(|scenario| scenario.name == name);
    if is_default && is_run(TAILORING) {
        products.extend(shipped.iter().map(String::as_str));
    } else if is_default {
        if with_peers().any(|scenario| scenario.name != ISOLATION && !scenario.is_of_fleet()) {
            products.extend(DEFAULT_PRODUCTS);
        }
        products.extend(has_quotes.then_some(CONTENT_PRODUCT));
    }
    if is_default && is_run(ISOLATION) {
        products.extend(ISOLATION_PRODUCTS);
    }
    if is_default && is_run(PLUGINS) {
        products.extend(["geo", "loading"]);
    }
    if is_default && has_fleet {
        products.extend(FLEET_PRODUCTS);
    }
    if is_default && has_durability {
        products.extend(DURABILITY_PRODUCTS);
        products.extend(options.postgres.as_ref().map(|_| "factory"));
    }
    for name in products {
        if !is_reserved(name) && !is_listed(&brokers, name) {
            brokers.push(product::build(name)?);
        }
    }

    let mut libraries = Vec::new();
    for library in LIBRARIES.iter().filter(|library| has_quotes && wanted(library.name)) {
        libraries.push((library, library.build()?));
    }

    let mut skipped = Vec::new();
    for (name, kind) in PEERS.into_iter().filter(|(name, _)| has_others && wanted(name)) {
        let binary = match kind {
            Kind::FlashMq => options.flashmq.clone().ok_or("give its binary with `--flashmq`"),
            _ => installed(name).ok_or("install the package of that name"),
        };
        match binary {
            Ok(binary) => brokers.push(peer(name, kind, path::absolute(binary)?)?),
            Err(remedy) => skipped.push(format!("{name} ({remedy})")),
        }
    }
    if has_fleet && wanted(FORWARDER) {
        let (binary, version) = (env::current_exe()?, "forwarder".into());
        brokers.push(Broker { name: FORWARDER.into(), binary, version, kind: Kind::Bare });
    }
    if brokers.is_empty() && libraries.is_empty() {
        let reason = match skipped.is_empty() {
            true => "none of those named takes part in these scenarios".into(),
            false => skipped.join(", "),
        };
        return Err(format!("no broker to measure: {reason}").into());
    }
    Ok(Lineup { brokers, libraries, skipped })
}

/// The server that products with `nats` stand in front of.
pub fn nats_server() -> Result<Broker> {
    peer("nats-server", Kind::Nats, installed("nats-server").ok_or("nats-server is not installed")?)
}

fn installed(name: &str) -> Option<PathBuf> {
    // Debian puts both peers in /usr/sbin, which only root's PATH has.
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(["/usr/sbin".into(), "/usr/local/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

fn peer(name: &str, kind: Kind, binary: PathBuf) -> Result<Broker> {
    // Mosquitto states its version only in its help, and then exits with a failure.
    let flag = if kind == Kind::Mosquitto { "--help" } else { "--version" };
    let output = Command::new(&binary).arg(flag).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", binary.display()))?;
    let version = String::from_utf8_lossy(&output.stdout)
        .split_whitespace()
        .map(|word| word.trim_start_matches('v'))
        .find(|word| word.starts_with(|first: char| first.is_ascii_digit()))
        .unwrap_or("of unknown version")
        .to_owned();
    Ok(Broker { name: name.into(), binary, version, kind })
}
