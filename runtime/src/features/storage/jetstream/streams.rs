//! The streams, and their subjects. `docs/cluster.md` describes the format.

use std::time::Duration;

use serde_json::{Value, json};

use super::Settings;
use super::api::{Api, Outcome, damage, nanos};
use super::failure::{Code, Failure};
use super::history::Limits;
use crate::features::nats::connection::OWN;
use crate::features::nats::subject;
use crate::storage::StoreError;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::topics;

pub(super) const LOG: &str = "BROKERSMITH_LOG";
pub(super) const JOURNALS: &str = "BROKERSMITH_JOURNALS";
pub(super) const RETAINED: &str = "BROKERSMITH_SHELF";
pub(super) const HISTORY: &str = "BROKERSMITH_HISTORY";

const FORMAT: u64 = 1;
/// Marks a log that brokers trim. One without it still has the limits that dropped unread events.
const LOG_DESCRIPTION: &str = "Events that a session, a mailbox or a shared group has yet to read";
/// The age that such a log had, unless its operator chose another.
const UNTRIMMED_MAX_AGE: Duration = Duration::from_secs(30 * 86_400);
/// A server remembers message ids for no longer than it keeps messages.
const LEAST_MAX_AGE: Duration = Duration::from_secs(300);
/// For how long a server remembers message ids by default.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(120);
/// About what a server adds to a message, with the header that has its id.
const OVERHEAD: usize = 100;
/// Ends the subject of a topic, so that one subject matches all that `a/#` does.
const END: &str = "._";

/// The subject of a topic or a topic filter in the stream whose subjects begin with `part`.
fn subject_in(part: &str, topic: &str) -> String {
    let end = if topic.ends_with('#') { "" } else { END };
    format!("{OWN}.{part}.{}{end}", subject::of_topic(topic))
}

pub(super) fn in_log(topic: &str) -> String {
    subject_in("log", topic)
}

/// The same for a purge. nats-server 2.9 moves each consumer whose filter covers that of a purge
/// past its unread messages, and none covers this.
pub(super) fn to_purge_in_log(filter: &str) -> String {
    in_log(filter).replacen(OWN, "*", 1)
}

/// About what a message takes there.
pub(super) fn size_in_log(subject: &str, body: &[u8]) -> u64 {
    (subject.len() + body.len() + OVERHEAD) as u64
}

pub(super) fn topic_in_log(subject: &str) -> Option<String> {
    subject::to_topic(subject.strip_prefix(OWN)?.strip_prefix(".log.")?.strip_suffix(END)?)
}

pub(super) fn filter_in_log(subject: &str) -> Option<String> {
    let tokens = subject.strip_prefix(OWN)?.strip_prefix(".log.")?;
    Some(subject::to_filter(tokens.strip_suffix(END).unwrap_or(tokens)))
}

pub(super) fn in_history(topic: &str) -> String {
    subject_in("history", topic)
}

pub(super) fn in_retained(topic: &str) -> String {
    subject_in("shelf", topic)
}

pub(super) fn retained_topic(subject: &str) -> Option<String> {
    subject::to_topic(subject.strip_prefix(OWN)?.strip_prefix(".shelf.")?.strip_suffix(END)?)
}

pub(super) fn journal_of(journal_key: &str) -> String {
    format!("{OWN}.journal.{journal_key}")
}

/// The subject in [`JOURNALS`] that each broker writes on as it starts.
pub(super) fn starts() -> String {
    journal_of("starts.all")
}

/// One topic filter that matches all that these do, since a consumer has only one.
pub(super) fn enclosing<'f>(filters: impl Iterator<Item = &'f str>) -> Option<String> {
    let enclose = |a: Vec<&'f str>, b: Vec<&'f str>| {
        let pairs = a.iter().zip(&b).take_while(|(a, b)| **a != "#" && **b != "#");
        let mut levels = Vec::from_iter(pairs.map(|(a, b)| if a == b { *a } else { "+" }));
        levels.extend((levels.len() < a.len().max(b.len())).then_some("#"));
        levels
    };
    filters
        .map(|filter| Vec::from_iter(topics::levels(filter)))
        .reduce(enclose)
        .map(|it| it.join("/"))
}

/// Makes the streams that are not there, and gives the number of this start among all brokers'.
pub(super) async fn prepare(api: &Api, settings: &Settings, broker: u64) -> Outcome<u64> {
    if !settings.max_age.is_zero() && settings.max_age < LEAST_MAX_AGE {
        return Err(StoreError::Failed(
            "`jetstream.max-age` must be `0s`, or at least `5m`".into(),
        ));
    }
    let max_consumers = max_consumers(api).await?;
    let log = json!({
        "description": LOG_DESCRIPTION, "discard": "new", "max_age": nanos(settings.max_age),
        "max_consumers": max_consumers,
    });
    ensure(api, (JOURNALS, "journal"), json!({}), settings.replicas).await?;
    ensure(api, (RETAINED, "shelf"), json!({"max_msgs_per_subject": 1}), settings.replicas).await?;
    let log = ensure(api, (LOG, "log"), log, settings.replicas).await?;
    let subject = starts();
    loop {
        let last = api.last(JOURNALS, &subject).await?;
        let mut record = RecordReader(last.as_ref().map_or(&[], |last| &last.body));
        let (format, starts) = match &last {
            Some(_) => record.number().zip(record.number()).ok_or_else(damage)?,
            None => (FORMAT, 0),
        };
        if format != FORMAT {
            return Err(StoreError::Failed(format!("its format is {format}, of a later release")));
        }
        let body =
            RecordWriter::default().number(FORMAT).number(starts + 1).number(broker).finish();
        let after = last.map_or(0, |last| last.sequence);
        if let Some(sequence) = api.append(JOURNALS, &subject, after, body.into()).await {
            api.purge(JOURNALS, &subject, Some(sequence)).await?;
            return upgrade_log(api, log, settings, max_consumers).await.map(|()| starts + 1);
        }
    }
}

/// Makes the history's stream, or gives the one that is there these limits.
pub(super) async fn prepare_history(api: &Api, limits: Limits, replicas: usize) -> Outcome<()> {
    let wanted = [
        ("max_age", nanos(limits.max_age)),
        ("max_bytes", i64::try_from(limits.max_size).unwrap_or(i64::MAX)),
        // A server refuses a window that is longer than the age.
        ("duplicate_window", nanos(limits.max_age.min(DUPLICATE_WINDOW))),
    ];
    let limited = |mut config: Value| {
        wanted.iter().for_each(|&(key, value)| config[key] = value.into());
        config
    };
    let cannot = |why: StoreError| {
        StoreError::Failed(format!(
            "{why}; the servers must be able to reserve `history.max-size`, which is {} bytes",
            limits.max_size
        ))
    };
    let new = limited(json!({"discard": "old", "max_consumers": max_consumers(api).await?}));
    let found = ensure(api, (HISTORY, "history"), new, replicas).await.map_err(cannot)?;
    let config = limited(found.clone());
    if config != found {
        let updated = api.call(&format!("STREAM.UPDATE.{HISTORY}"), config).await;
        updated.map_err(|failure| cannot(failure.into()))?;
        log::info!("jetstream: the history has a new `history.max-age` or `history.max-size`");
    }
    Ok(())
}

/// As many as the account may have. From 2.15 on, a stream that states no number gets 1,000.
async fn max_consumers(api: &Api) -> Outcome<i64> {
    let account = api.call("INFO", json!({})).await?;
    let tiers = account["tiers"].as_object().into_iter().flat_map(|tiers| tiers.values());
    let limits = tiers.chain([&account]).filter_map(|it| it["limits"]["max_consumers"].as_i64());
    Ok(limits.filter(|most| *most > 0).fold(i32::MAX.into(), i64::min))
}

/// Gives the configuration of a stream. One that is there stays as its operator has it.
async fn ensure(
    api: &Api,
    (name, part): (&str, &str),
    mut config: Value,
    replicas: usize,
) -> Outcome<Value> {
    let find = async || api.call(&format!("STREAM.INFO.{name}"), json!({})).await;
    match find().await {
        Err(Failure::Refused(Code::NO_STREAM, _)) => {}
        found => return Ok(found?["config"].take()),
    }
    config["name"] = name.into();
    config["subjects"] = json!([format!("{OWN}.{part}.>")]);
    let mut create = async |replicas: usize| {
        config["num_replicas"] = replicas.into();
        api.call(&format!("STREAM.CREATE.{name}"), config.clone()).await
    };
    // Only JetStream knows whether it is a cluster: a leaf node names one even when it is alone.
    let made = match create(if replicas == 0 { 3 } else { replicas }).await {
        Err(Failure::Refused(Code::NOT_CLUSTERED, _)) if replicas == 0 => create(1).await,
        made => made,
    };
    let mut made = match made {
        Ok(made) => made,
        // Another broker may have been first.
        Err(failure) => find().await.map_err(|_| {
            let (replicas, why) = (&config["num_replicas"], failure.into_reason());
            StoreError::Failed(format!(
                "cannot make the stream {name} with `jetstream.replicas` at {replicas}: {why}"
            ))
        })?,
    };
    Ok(made["config"].take())
}

/// Lifts the limits that a log was made with before brokers trimmed it. Its messages stay.
async fn upgrade_log(
    api: &Api,
    mut config: Value,
    settings: &Settings,
    max_consumers: i64,
) -> Outcome<()> {
    let update = async |config| api.call(&format!("STREAM.UPDATE.{LOG}"), config).await;
    if config["description"] != LOG_DESCRIPTION {
        log::warn!(
            "jetstream: the log no longer drops its oldest events at {} bytes; publishes are \
             refused at `jetstream.max-size`, which is {}",
            config["max_bytes"],
            settings.max_size
        );
        config["description"] = LOG_DESCRIPTION.into();
        config["discard"] = "new".into();
        config["max_bytes"] = (-1).into();
        if config["max_age"] == nanos(UNTRIMMED_MAX_AGE) {
            config["max_age"] = nanos(settings.max_age).into();
        }
        update(config.clone()).await?;
    }
    if config["max_consumers"].as_i64() <= Some(0) {
        config["max_consumers"] = max_consumers.into();
        // A server that cannot change this has no limit of its own either.
        _ = update(config).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::enclosing;
    use crate::types::topics::matches;
    use crate::types::topics::tests::{random_filter, random_topic};

    #[test]
    fn the_enclosing_filter_matches_all_that_its_parts_do_and_little_more() {
        assert_eq!(enclosing(["a/b/c", "a/d/c"].into_iter()).unwrap(), "a/+/c");
        assert_eq!(enclosing(["a/b", "a/b/#", "a/b/c"].into_iter()).unwrap(), "a/b/#");
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let (parts, topic) =
                ([(); 2].map(|()| random_filter(&mut rng)), random_topic(&mut rng));
            let whole = enclosing(parts.iter().map(String::as_str)).unwrap();
            let is_wanted =
                parts.iter().any(|part| matches(part, &topic)) && !topic.starts_with('$');
            assert!(!is_wanted || matches(&whole, &topic), "{whole} of {parts:?} on {topic}");
        }
    }
}
