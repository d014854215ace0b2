//! The metrics by name, as JSON and in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::plugin::{BridgeGauges, Counters, Filling, Metric, SinkGauges};

/// A name that ends in `_total` is a counter's, and any other a gauge's.
const METRICS: [(Metric, &str, &str); Metric::COUNT] = [
    (Metric::Connected, "clients_connected", "MQTT connections and HTTP streams."),
    (Metric::Away, "sessions_away", "Persistent sessions without a connection."),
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

/// All metrics at one moment. As JSON it is an object with a member for each.
pub(super) struct Report<'a>(Vec<Family<'a>>);

struct Family<'a> {
    name: &'static str,
    help: &'static str,
    values: Values<'a>,
}

type Counts = BTreeMap<&'static str, u64>;

#[derive(Serialize)]
#[serde(untagged)]
enum Values<'a> {
    One(u64),
    /// By the value of this label.
    #[serde(serialize_with = "without_label")]
    By(&'static str, BTreeMap<&'a str, u64>),
    Ratio(f64),
    Queues(Vec<Queue<'a>>),
    /// By plug-in, and then by name.
    OfPlugins(BTreeMap<&'static str, Counts>),
}

#[derive(Serialize)]
struct Queue<'a> {
    kind: &'a str,
    name: &'a str,
    to_end_it: &'a str,
    ratio: f64,
}

impl<'a> Report<'a> {
    /// Clients choose the names of queues, so those are listed only `with_names`.
    pub fn new(counters: &'a Counters, uptime: Duration, with_names: bool) -> Self {
        let mut of_plugins = BTreeMap::<_, Counts>::new();
        for (&(plugin, name), &count) in counters.of_plugins() {
            of_plugins.entry(plugin).or_default().insert(name, count);
        }
        let filling = counters.filling();
        let plain =
            METRICS.map(|(metric, name, help)| (name, help, Values::One(counters.get(metric))));
        let others = [
            (
                "dropped_events_total",
                "Events that a receiver did not get.",
                Values::By("reason", counters.drops().clone()),
            ),
            (
                "disconnects_total",
                "Connections and requests that ended.",
                Values::By("cause", counters.disconnects().clone()),
            ),
            (
                "fullest_queue_ratio",
                "How full the fullest queue or mailbox is, from a tenth on.",
                Values::Ratio(filling.first().map_or(0.0, ratio)),
            ),
            (
                "queue_fill_ratio",
                "Queues and mailboxes that are at least a tenth full.",
                Values::Queues(filling.iter().filter(|_| with_names).map(Queue::from).collect()),
            ),
            ("plugin_events_total", "What plug-ins have counted.", Values::OfPlugins(of_plugins)),
            ("uptime_seconds", "The time since the start.", Values::One(uptime.as_secs())),
        ];
        let of_bridges = |read: fn(&BridgeGauges) -> u64| {
            Values::By("bridge", counters.bridges.iter().map(|it| (&*it.name, read(it))).collect())
        };
        let bridges = [
            (
                "bridge_connected",
                "Whether a bridge's link is up.",
                of_bridges(|it| it.is_up.into()),
            ),
            (
                "bridge_backlog_events",
                "Events that a bridge's other broker has yet to acknowledge.",
                of_bridges(|it| it.backlog),
            ),
        ];
        let bridges = bridges.into_iter().filter(|_| !counters.bridges.is_empty());
        let of_sinks = |read: fn(&SinkGauges) -> u64| {
            Values::By("sink", counters.sinks.iter().map(|it| (it.name, read(it))).collect())
        };
        let sinks = [
            (
                "sink_up",
                "Whether a sink's last batch has not failed.",
                of_sinks(|it| it.is_up.into()),
            ),
            (
                "sink_backlog_events",
                "Events that a sink has yet to write.",
                of_sinks(|it| it.backlog),
            ),
            (
                "sink_set_aside_events",
                "Rejected events that are kept.",
                of_sinks(|it| it.set_aside),
            ),
        ];
        let sinks = sinks.into_iter().filter(|_| !counters.sinks.is_empty());
        let all = plain.into_iter().chain(others).chain(bridges).chain(sinks);
        Self(all.map(|(name, help, values)| Family { name, help, values }).collect())
    }

    pub fn to_prometheus(&self) -> String {
        let mut text = String::new();
        for Family { name, help, values } in &self.0 {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            _ = writeln!(text, "# HELP broker_{name} {help}\n# TYPE broker_{name} {kind}");
            let mut sample = |labels: &[(&str, &str)], value: &dyn Display| {
                let labels = labels.iter().map(|(label, it)| format!("{label}={}", escaped(it)));
                _ = match &*Vec::from_iter(labels).join(",") {
                    "" => writeln!(text, "broker_{name} {value}"),
                    labels => writeln!(text, "broker_{name}{{{labels}}} {value}"),
                };
            };
            match values {
                Values::One(value) => sample(&[], value),
                Values::By(label, counts) => {
                    counts.iter().for_each(|(key, count)| sample(&[(label, key)], count));
                }
                Values::Ratio(ratio) => sample(&[], &format_args!("{ratio:.2}")),
                Values::Queues(queues) => {
                    for &Queue { kind, name, to_end_it, ratio } in queues {
                        let labels = [("kind", kind), ("name", name), ("to_end_it", to_end_it)];
                        sample(&labels, &format_args!("{ratio:.2}"));
                    }
                }
                Values::OfPlugins(plugins) => {
                    for (plugin, counts) in plugins {
                        for (name, count) in counts {
                            sample(&[("plugin", plugin), ("name", name)], count);
                        }
                    }
                }
            }
        }
        text
    }
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.collect_map(self.0.iter().map(|family| (family.name, &family.values)))
    }
}

impl<'a> From<&'a Filling> for Queue<'a> {
    fn from(it: &'a Filling) -> Self {
        Self { kind: it.kind, name: &it.name, to_end_it: it.way_to_end, ratio: ratio(it) }
    }
}

fn without_label<S: Serializer>(
    _: &str,
    values: &impl Serialize,
    json: S,
) -> Result<S::Ok, S::Error> {
    values.serialize(json)
}

fn ratio(queue: &Filling) -> f64 {
    queue.percent as f64 / 100.0
}

/// A label's value. Prometheus knows only these three escapes, and rejects the page for any other.
fn escaped(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::common::request::to_json;

    #[test]
    fn labelled_counts_are_in_both_formats() {
        let mut counters = Counters::default();
        counters.count_own("geo", "hits", 3);
        counters.count_drops("full", 2);
        let report = Report::new(&counters, Duration::ZERO, true);
        let (json, text) = (to_json(&report), report.to_prometheus());
        assert!(json.contains(r#""plugin_events_total":{"geo":{"hits":3}}"#), "{json}");
        assert!(json.contains(r#""dropped_events_total":{"full":2}"#), "{json}");
        assert!(text.contains(r#"broker_plugin_events_total{plugin="geo",name="hits"} 3"#));
        assert!(text.contains("\nbroker_fullest_queue_ratio 0.00\n"), "{text}");
    }
}
