//! The streams, and their subjects. `docs/cluster.md` describes the format.

use serde_json::{Value, json};

use super::Settings;
use super::api::{Api, Failure, Outcome, damage};
use crate::features::nats::connection::OWN;
use crate::features::nats::subject;
use crate::plugin::StoreError;
use crate::record::{RecordReader, RecordWriter};
use crate::topics;

pub(super) const LOG: &str = "BROKERSMITH_LOG";
pub(super) const JOURNALS: &str = "BROKERSMITH_JOURNALS";
pub(super) const SHELF: &str = "BROKERSMITH_SHELF";

const FORMAT: u64 = 1;
const NO_STREAM: u64 = 10_059;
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

pub(super) fn on_shelf(topic: &str) -> String {
    subject_in("shelf", topic)
}

pub(super) fn topic_on_shelf(subject: &str) -> Option<String> {
    subject::to_topic(subject.strip_prefix(OWN)?.strip_prefix(".shelf.")?.strip_suffix(END)?)
}

pub(super) fn journal_of(tenant: &str) -> String {
    format!("{OWN}.journal.{tenant}")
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
    let replicas = match (settings.replicas, api.0.server_info().cluster) {
        (0, Some(_)) => 3,
        (replicas, _) => replicas.max(1),
    };
    let nanos = |span: std::time::Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
    for (name, part, mut config) in [
        (JOURNALS, "journal", json!({})),
        (SHELF, "shelf", json!({"max_msgs_per_subject": 1})),
        (LOG, "log", json!({"max_age": nanos(settings.max_age), "max_bytes": settings.max_size})),
    ] {
        let common = json!({"name": name, "subjects": [format!("{OWN}.{part}.>")], "num_replicas": replicas});
        common
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| config[key] = value.clone());
        ensure(api, name, config).await?;
    }
    let subject = journal_of("starts.all");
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
            return api.purge(JOURNALS, &subject, Some(sequence)).await.map(|()| starts + 1);
        }
    }
}

/// One that is there stays as it is, so that an operator may change its limits.
async fn ensure(api: &Api, name: &str, config: Value) -> Outcome<()> {
    let exists = async || api.call(&format!("STREAM.INFO.{name}"), json!({})).await;
    match exists().await {
        Err(Failure::Refused(NO_STREAM, _)) => {}
        found => return Ok(found.map(drop)?),
    }
    match api.call(&format!("STREAM.CREATE.{name}"), config).await {
        // Another broker may have been first.
        Err(failure) if exists().await.is_err() => Err(failure.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::enclosing;
    use crate::topics::matches;
    use crate::topics::tests::{random_filter, random_topic};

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
