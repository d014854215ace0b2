//! What a broker's record of use shows to be needed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;

use super::needs::Needs;

const PATIENCE: Duration = Duration::from_secs(30);
/// These keep something in a store.
const STORING: [&str; 6] = ["pull", "sessions", "retained", "scopes", "sources", "space"];
/// These read the fields of payloads.
const READING: [&str; 7] = ["sql", "etcl", "xml", "tree", "conflate", "priority", "space"];

/// The reply to `usage.read`, from a broker or from a file.
pub(super) fn fetch(place: &str) -> Result<Json> {
    ensure!(
        !place.starts_with("https://"),
        "this takes no TLS: pipe `curl -X POST https://…/v1/commands/usage.read` into `--usage -`"
    );
    let text = if place.starts_with("http://") {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = agent.max_redirects(0).timeout_global(Some(PATIENCE)).build().new_agent();
        let url = format!("{}/v1/commands/usage.read", place.trim_end_matches('/'));
        let reply = agent.post(url).send_empty().and_then(|it| it.into_body().read_to_string());
        // What is before an `@` is a password.
        let host = place.rsplit('@').next().unwrap_or_default();
        reply.with_context(|| format!("cannot ask `{host}`"))?
    } else {
        super::read(Path::new(place))?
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

/// `has_base` says whether the broker's own product file is at hand.
pub(super) fn from_record(record: &Json, has_base: bool, needs: &mut Needs) -> Result<()> {
    let list = |member: &str| {
        Vec::from_iter(record[member].as_array().into_iter().flatten().filter_map(Json::as_str))
    };
    let (had, events) = (list("features"), list("events"));
    let model = needs.model;
    let keep = |needs: &mut Needs, name: &str, reason: &str| {
        if had.contains(&name) && model.feature(name).is_ok() {
            needs.feature(name, reason);
        }
    };
    for (names, reason) in [
        (list("configured"), "the broker's settings put it to work"),
        (list("transports"), "clients came this way"),
    ] {
        names.into_iter().for_each(|name| keep(needs, name, reason));
    }
    for (member, kind) in [
        ("capabilities", "capability"),
        ("languages", "language"),
        ("operators", "operator"),
        ("policies", "policy"),
        ("commands", "command"),
    ] {
        for name in list(member) {
            let what =
                if kind == "capability" { name.into() } else { format!("the {kind} `{name}`") };
            // Those that no feature provides are in every product, or else come with an extension.
            _ = needs.provider(kind, name, format!("clients used {what}"));
        }
    }
    let reads_fields = READING.iter().any(|it| needs.has(it));
    for name in events {
        match name {
            "json" | "cbor" if !reads_fields => {}
            "json" | "cbor" => keep(needs, name, "filters read fields, and such payloads came"),
            _ => keep(needs, name, "clients published or asked for its events"),
        }
    }
    if reads_fields && !needs.has("cbor") {
        keep(needs, "json", "filters read fields");
    }
    if needs.has("pull") {
        keep(needs, "qos", "it makes a publisher's answer wait until a mailbox has the event");
    }
    if ["bridge", "federation", "peers"].iter().any(|it| needs.has(it)) {
        keep(needs, "tls", "links to other brokers may use it");
    }
    if needs.has("bridge") {
        keep(needs, "topic", "the topic filters of a bridge may have wildcards");
    }
    if needs.has("bridge") || STORING.iter().any(|it| needs.has(it)) {
        for store in ["disk", "jetstream"] {
            keep(needs, store, "what is stored has outlived restarts so far");
        }
    }

    let (name, seconds) = (record["name"].as_str().unwrap_or_default(), &record["seconds"]);
    needs.note(format!("It has what clients used of `{name:.64}` in {seconds} seconds."));
    if had.contains(&"rate-limit") {
        needs.note(
            "`rate-limit` guards a broker and no client uses it: keep it if you want its limits.",
        );
    }
    if !has_base {
        needs.note("The record has no settings, rules or scopes: `--from FILE` keeps those.");
    }
    Ok(())
}
