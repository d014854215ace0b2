//! What a broker's record of use shows to be needed.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;

use super::needs::Needs;
use crate::draft::Draft;
use crate::input;

const TIMEOUT: Duration = Duration::from_secs(30);
const FORMATS: [&str; 2] = ["json", "cbor"];
/// These keep something in a store.
const STORING: [&str; 10] = [
    "pull",
    "sessions",
    "retained",
    "scopes",
    "history",
    "sources",
    "space",
    "webhook",
    "postgres",
    "live-rules",
];
/// These read the fields of payloads.
const READING: [&str; 8] =
    ["sql", "etcl", "xml", "tree", "conflate", "priority", "scopes", "space"];

/// The reply to `usage.read`, from a broker or from a file.
pub(super) fn fetch(source: &OsStr) -> Result<Json> {
    let place = source.to_str().unwrap_or_default();
    ensure!(
        !place.starts_with("https://"),
        "this takes no TLS: pipe `curl -X POST https://…/v1/commands/usage.read` into `--usage -`"
    );
    let text = if place.starts_with("http://") {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = agent.max_redirects(0).timeout_global(Some(TIMEOUT)).build().new_agent();
        let url = format!("{}/v1/commands/usage.read", place.trim_end_matches('/'));
        let reply = agent.post(url).send_empty().and_then(|it| it.into_body().read_to_string());
        // What is before an `@` is a password.
        let host = place.rsplit('@').next().unwrap_or_default();
        reply.with_context(|| format!("cannot ask `{host}`"))?
    } else {
        input::commented(Path::new(source))?.text().to_owned()
    };
    let record: Json = serde_json::from_str(&text).context("the record of use is not JSON")?;
    if let Some(why) = record["error"]["message"].as_str().or(record["detail"].as_str()) {
        bail!("the broker has refused `usage.read`: {}", why.escape_debug());
    }
    ensure!(
        record["seconds"].is_u64() && record["features"].is_array(),
        "this is no reply to `usage.read`"
    );
    Ok(record)
}

/// `base` is the brokers' own product file, if that is at hand.
pub(super) fn from_records(records: &[Json], base: Option<&Draft>, needs: &mut Needs) {
    // What one broker's clients used may decide what another's need, so that comes first.
    for record in records {
        Record(record).keep_what_was_used(needs);
    }
    let base_reads_fields =
        !records.is_empty() && base.is_some_and(|base| keep_what_rules_need(base, needs));
    for record in records {
        Record(record).keep_what_follows(base_reads_fields, needs);
        let (name, seconds) = (record["name"].as_str().unwrap_or_default(), &record["seconds"]);
        needs.note(format!("It has what clients used of `{name:.64}` in {seconds} seconds."));
        if base.is_none() {
            needs.note("The record has no settings, rules or scopes: `--from FILE` keeps those.");
        }
    }
}

/// Rules and extensions act with no client's request. Says whether they may read payloads' fields.
fn keep_what_rules_need(base: &Draft, needs: &mut Needs) -> bool {
    let Some(product) = needs.model.check(&base.source()).product else { return false };
    if product.rules().iter().any(|rule| rule.retain) {
        needs.feature("retained", "a rule retains what it publishes");
    }
    if product.rules().iter().any(|rule| rule.topic.starts_with("$SYS/"))
        && product.features().any(|it| it.name == "presence")
    {
        needs.feature("presence", "a rule may take its events");
    }
    if !product.scopes().is_empty() {
        needs.feature("scopes", "the product has scopes");
    }
    !product.rules().is_empty() || product.features().any(|it| it.origin.is_some())
}

/// A reply to `usage.read`.
#[derive(Clone, Copy)]
struct Record<'r>(&'r Json);

impl<'r> Record<'r> {
    fn list(self, member: &str) -> impl Iterator<Item = &'r str> + use<'r> {
        self.0[member].as_array().into_iter().flatten().filter_map(Json::as_str)
    }

    /// Needs a feature, if the broker had it.
    fn keep(self, needs: &mut Needs, name: &str, reason: &str) {
        if self.list("features").any(|it| it == name) && needs.model.feature(name).is_ok() {
            needs.feature(name, reason);
        }
    }

    fn keep_what_was_used(self, needs: &mut Needs) {
        self.keep(needs, "threads", "its workers served every connection");
        self.keep(needs, "rate-limit", "its limits held for every client");
        if self.list("configured").chain(self.list("stored")).any(|it| it == "live-rules") {
            self.keep(needs, "presence", "a live rule may take its events");
        }
        for (member, reason) in [
            ("configured", "the broker's settings put it to work"),
            ("transports", "clients came this way"),
            ("stored", "the store holds its data"),
        ] {
            self.list(member).for_each(|name| self.keep(needs, name, reason));
        }
        for name in self.list("events").filter(|it| !FORMATS.contains(it)) {
            self.keep(needs, name, "clients published or asked for its events");
        }
        for (member, kind) in [
            ("capabilities", "capability"),
            ("languages", "language"),
            ("operators", "operator"),
            ("policies", "policy"),
            ("commands", "command"),
        ] {
            for name in self.list(member) {
                let what =
                    if kind == "capability" { name.into() } else { format!("the {kind} `{name}`") };
                // Those that no feature provides are in every product, or come with an extension.
                _ = needs.provider(kind, name, format!("clients used {what}"));
            }
        }
    }

    /// Keeps what the features that were used depend on to work as they did.
    fn keep_what_follows(self, base_reads_fields: bool, needs: &mut Needs) {
        let has_any = |needs: &Needs, names: &[&str]| names.iter().any(|it| needs.has(it));
        if base_reads_fields || has_any(needs, &READING) {
            for name in self.list("events").filter(|it| FORMATS.contains(it)) {
                self.keep(needs, name, "filters read fields, and such payloads came");
            }
        }
        if has_any(needs, &READING) && !needs.has("cbor") {
            self.keep(needs, "json", "filters read fields");
        }
        if needs.has("pull") {
            let reason = "it makes a publisher's answer wait until a mailbox has the event";
            self.keep(needs, "qos", reason);
        }
        if has_any(needs, &["bridge", "federation", "peers", "nats"]) {
            self.keep(needs, "tls", "links to other brokers may use it");
        }
        if has_any(needs, &["webhook", "postgres", "poll", "jwt", "http-auth"]) {
            self.keep(needs, "tls", "the servers that it calls may use it");
        }
        if needs.has("live-rules") {
            for name in ["sequence", "window", "changed", "alarm", "retained"] {
                self.keep(needs, name, "live rules may use it");
            }
        }
        if has_any(needs, &["federation", "peers"]) {
            for name in ["qos", "sessions"] {
                self.keep(needs, name, "it keeps a neighbour's events while its link is down");
            }
        }
        if needs.has("bridge") {
            self.keep(needs, "topic", "the topic filters of a bridge may have wildcards");
        }
        if needs.has("bridge") || has_any(needs, &STORING) {
            self.keep(needs, "disk", "what is stored has outlived restarts so far");
        }
        self.keep(needs, "jetstream", "without it, events go at most once between brokers");
    }
}
