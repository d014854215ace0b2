//! The meters by name, as JSON and in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use crate::plugin::{Counters, Filling, Metric};
use crate::types::json_text::quoted;

/// A name that ends in `_total` is a counter's, and any other a gauge's.
const METERS: [(Metric, &str, &str); Metric::COUNT] = [
    (Metric::Connected, "clients_connected", "MQTT connections and HTTP streams."),
    (Metric::Away, "sessions_away", "Lasting sessions without a connection."),
    (Metric::Subscriptions, "subscriptions", "Subscriptions of sessions and mailboxes."),
    (Metric::Queued, "queued_events", "Events that subscribers have yet to acknowledge."),
    (Metric::LongestQueue, "longest_queue_events", "Those of the subscriber that has most."),
    (Metric::Mailboxes, "mailboxes", "Mailboxes."),
    (Metric::MailboxEvents, "mailbox_events", "Events in mailboxes."),
    (Metric::Tuples, "tuples", "Tuples in the space."),
    (Metric::Connects, "connects_total", "MQTT connections and HTTP requests that were let in."),
    (Metric::RefusedConnects, "refused_connects_total", "Those that were turned away."),
    (Metric::Received, "received_events_total", "Events from clients."),
    (Metric::ReceivedBytes, "received_bytes_total", "The bytes of their payloads."),
    (Metric::Sent, "sent_events_total", "Events to clients."),
    (Metric::SentBytes, "sent_bytes_total", "The bytes of their payloads."),
    (Metric::Commands, "commands_total", "Commands."),
    (Metric::Refusals, "refused_requests_total", "Refused publishes, subscriptions and commands."),
    (
        Metric::Pauses,
        "rate_limit_pauses_total",
        "Times that a connection was too fast, and paused.",
    ),
    (Metric::Evictions, "evictions_total", "State that operators gave up for want of memory."),
    (Metric::Unreadable, "unreadable_payloads_total", "Payloads that a filter could not read."),
];

pub(super) struct Family<'a> {
    name: &'static str,
    help: &'static str,
    values: Values<'a>,
}

enum Values<'a> {
    One(u64),
    /// By the value of this label.
    By(&'static str, &'a BTreeMap<&'static str, u64>),
    Percent(u64),
    Queues(&'a [Filling]),
}

/// Only `with_names` is any client's text among them.
pub(super) fn families(counters: &Counters, uptime: Duration, with_names: bool) -> Vec<Family<'_>> {
    let filling = counters.filling();
    let plain = METERS.map(|(meter, name, help)| (name, help, Values::One(counters.get(meter))));
    let others = [
        (
            "dropped_events_total",
            "Events that a receiver did not get.",
            Values::By("reason", counters.drops()),
        ),
        (
            "disconnects_total",
            "Connections and requests that ended.",
            Values::By("cause", counters.disconnects()),
        ),
        (
            "fullest_queue_ratio",
            "How full the fullest queue or mailbox is, from a tenth on.",
            Values::Percent(filling.first().map_or(0, |queue| queue.percent)),
        ),
        (
            "queue_fill_ratio",
            "Queues and mailboxes that are at least a tenth full.",
            Values::Queues(if with_names { filling } else { &[] }),
        ),
        ("uptime_seconds", "The time since the start.", Values::One(uptime.as_secs())),
    ];
    let all = plain.into_iter().chain(others);
    all.map(|(name, help, values)| Family { name, help, values }).collect()
}

pub(super) fn prometheus(families: &[Family<'_>]) -> String {
    let mut text = String::new();
    for Family { name, help, values } in families {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        _ = writeln!(text, "# HELP broker_{name} {help}\n# TYPE broker_{name} {kind}");
        match values {
            Values::One(value) => _ = writeln!(text, "broker_{name} {value}"),
            Values::By(label, values) => {
                for (key, value) in *values {
                    _ = writeln!(text, "broker_{name}{{{label}={}}} {value}", quoted(key));
                }
            }
            Values::Percent(percent) => _ = writeln!(text, "broker_{name} {}", ratio(*percent)),
            Values::Queues(queues) => {
                for queue in *queues {
                    let labels =
                        labels(queue).map(|(label, it)| format!("{label}={}", escaped(it)));
                    _ = writeln!(
                        text,
                        "broker_{name}{{{}}} {}",
                        labels.join(","),
                        ratio(queue.percent)
                    );
                }
            }
        }
    }
    text
}

pub(super) fn json(families: &[Family<'_>]) -> String {
    object(families.iter().map(|Family { name, values, .. }| match values {
        Values::One(value) => (*name, value.to_string()),
        Values::By(_, all) => (*name, object(all.iter().map(|(key, n)| (*key, n.to_string())))),
        Values::Percent(percent) => (*name, ratio(*percent)),
        Values::Queues(queues) => {
            let each = queues.iter().map(|queue| {
                let labels = labels(queue).map(|(label, it)| (label, quoted(it)));
                object(labels.into_iter().chain([("ratio", ratio(queue.percent))]))
            });
            (*name, format!("[{}]", Vec::from_iter(each).join(",")))
        }
    }))
}

fn labels(queue: &Filling) -> [(&str, &str); 3] {
    [("kind", queue.kind), ("name", &queue.name), ("to_end_it", queue.way_to_end)]
}

fn ratio(percent: u64) -> String {
    format!("{}.{:02}", percent / 100, percent % 100)
}

/// A label's value. Prometheus knows only these three escapes, and rejects the page for any other.
fn escaped(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn object<'a>(members: impl Iterator<Item = (&'a str, String)>) -> String {
    let members = members.map(|(name, json)| format!("{}:{json}", quoted(name)));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
