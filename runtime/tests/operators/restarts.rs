//! Operators' state in a persistent store, over crashes.

use std::time::Duration;

use brokersmith_runtime::extension::{Extractor, PerKey, Plugin, Saved};
use brokersmith_runtime::wiring::rules::{Body, Piece, Rule};
use brokersmith_runtime::wiring::*;
use serde_json::json;

use crate::broker::{Broker, START};
use crate::packets::{self, client, lasting};
use crate::product::make;
use crate::store::SteeredStore;

/// `total(n, after: 1s, by: k)` gives a key's sum, so long after its first event.
#[derive(Plugin)]
#[plugin(operator)]
struct Total {
    #[plugin(argument)]
    value: Extractor,
    #[plugin(key)]
    after: Duration,
    #[plugin(key = "by")]
    sums: PerKey<(i64, Time)>,
}

impl Operator for Total {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let (item, now) = (Item::from(event.share()), out.now());
        if let Some((key, value)) = self.sums.key(&item, now).zip(self.value.get::<i64>(&item, now))
        {
            let (sum, due) = self.sums.get(&key).unwrap_or((0, now + self.after));
            self.sums.set_until(&key, (sum + value, due), due, out);
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.sums.deadline()
    }

    fn tick(&mut self, out: &mut Results) {
        for (_, (sum, _)) in self.sums.take_due(out) {
            out.emit(SharedEvent::new("total", sum.to_string()).unwrap());
        }
    }

    fn restore(&mut self, saved: Saved) {
        self.sums.restore(saved);
    }
}

/// A broker that can crash, and the persistent client that gets its results.
struct Site {
    store: SteeredStore,
    broker: Broker,
    /// The `where` and `publish` of each rule on the topic `in`.
    rules: Vec<(&'static str, &'static str)>,
    watcher: ConnectionId,
    has_total: bool,
}

impl Site {
    fn new(rules: &[(&'static str, &'static str)]) -> Self {
        let store = SteeredStore::default();
        let mut broker = Self::start(&store, START, rules, true);
        let watcher = broker.subscriber(lasting("watcher"), ["out/#"]);
        Self { store, broker, rules: rules.into(), watcher, has_total: true }
    }

    fn start(
        store: &SteeredStore,
        now: Time,
        rules: &[(&'static str, &'static str)],
        has_total: bool,
    ) -> Broker {
        let rule = |&(written, publish): &(&str, &str)| Rule {
            topic: "in".into(),
            condition: sql::parse(written).unwrap(),
            written: written.into(),
            publish: vec![Piece::Text(publish.into())],
            body: Body::Same,
            qos: None,
            retain: false,
        };
        let (store, rules) = (Some(store.clone()), rules.iter().map(rule).collect());
        match has_total {
            true => Broker::start(store, now, rules, |env| make::<_, AsOperator<Total>>(&(), env)),
            false => Broker::start(store, now, rules, |_| ()),
        }
    }

    fn subscribe(&mut self, filter: &str) {
        self.broker.send(self.watcher, packets::subscribe(filter, 1));
        assert_eq!(self.pass(0), ["suback"]);
    }

    /// Starts again after so many milliseconds, and returns what the watcher is sent at once.
    fn crash(&mut self, down_for: u64) -> Vec<String> {
        let now = self.broker.kernel.now() + Duration::from_millis(down_for);
        self.broker = Self::start(&self.store, now, &self.rules, self.has_total);
        self.watcher = mqtt::accept(&mut self.broker.kernel, None);
        self.broker.send(self.watcher, lasting("watcher"));
        let mut sent = self.pass(0);
        assert_eq!(sent.remove(0), "connack resumed");
        sent
    }

    fn publish(&mut self, payload: impl ToString) -> Vec<String> {
        self.broker.publish("in", payload);
        self.pass(0)
    }

    fn pass(&mut self, millis: u64) -> Vec<String> {
        self.broker.pass(millis);
        self.broker.take(self.watcher)
    }

    fn records(&self) -> usize {
        self.store.count("operators") + self.store.count("rule-operators")
    }
}

fn filter(condition: &str) -> String {
    format!("$sub/where={condition}/in")
}

/// The members `name` of some results.
fn members(results: Vec<String>, name: &str) -> Vec<serde_json::Value> {
    let payload =
        |text: &str| text[text.find('{').unwrap()..].parse::<serde_json::Value>().unwrap();
    results.iter().map(|result| payload(result)[name].take()).collect()
}

const PAIRS: &str = "window(TRUE, count: 2, sum: $data)";

#[test]
fn restarts_change_no_result() {
    const CONDITIONS: [&str; 17] = [
        "silence(kind <> 'C', for: 40ms, by: k)",
        "sequence(kind = 'A', kind = 'B', kind = 'C', within: 150ms, by: k)",
        "sequence(kind = 'A', absent(kind = 'B'), within: 50ms, by: k)",
        "sequence(kind = 'A', absent(kind = 'C' AND n = $1.n), kind = 'B' AND n > $1.n, within: 200ms)",
        "sequence(TRUE, n = $1.n AND k = $1.k, n < $2.n AND kind = $1.kind, within: 900ms)",
        "window(TRUE, size: 70ms, by: k, sum: n, min: n, max: n, avg: n)",
        "window(kind <> 'A', size: 100ms, slide: 30ms, by: k, sum: n, max: n)",
        "window(TRUE, count: 3, by: k, avg: n)",
        "window(TRUE, count: 7, slide: 2, min: n, sum: n)",
        "sequence(window(TRUE, count: 2, by: k, sum: n, having: sum > 6), silence(TRUE, for: 30ms, by: k), within: 200ms, by: k)",
        "window(silence(TRUE, for: 20ms, by: k), size: 90ms, slide: 45ms)",
        "silence(kind = 'A', for: 25ms) OR silence(kind = 'B', for: 25ms)",
        "total(n, after: 60ms, by: k)",
        "changed(kind, by: k)",
        "changed(n, delta: 3)",
        "alarm(n > 3, until: n < 2, for: 25ms, by: k)",
        "window(TRUE, size: 70ms, low: min(n), twice: sum(2 * n))",
    ];
    let run = |condition: &'static str, seed: u64, crashes: bool| {
        let mut site = Site::new(&[(condition, "out/rule")]);
        for filter in [filter(condition), format!("$share/g/{}", filter(condition))] {
            assert!(site.broker.try_subscribe(site.watcher, &filter));
        }
        let (mut random, mut results) = (fastrand::Rng::with_seed(seed), Vec::new());
        for _ in 0..150 {
            let kind = ["A", "B", "C"][random.usize(..3)];
            let key = [json!("x"), json!(1), json!(2.5)][random.usize(..3)].clone();
            let mut step = site.publish(json!({"kind": kind, "k": key, "n": random.u8(..8)}));
            for _ in 0..2 {
                if random.u8(..8) == 0 && crashes {
                    step.extend(site.crash(0));
                }
                step.extend(site.pass(random.u64(..12)));
            }
            // Each subscription's results are in order, but not those of different ones.
            step.sort_by_key(|result| result.split(['/', ' ']).next().map(str::to_owned));
            results.extend(step);
        }
        site.pass(1000);
        (results, site.records())
    };
    for condition in CONDITIONS {
        for seed in 0..6 {
            let (expected, records) = run(condition, seed, false);
            assert!(expected.len() >= 3, "{condition} gives nothing");
            assert!(
                records == 0
                    || ["count:", "changed", "alarm"].iter().any(|it| condition.contains(it)),
                "{condition} leaves records"
            );
            let (results, _) = run(condition, seed, true);
            assert!(results == expected, "seed {seed} of {condition}:\n{results:?}\n{expected:?}");
        }
    }
}

#[test]
fn a_key_that_could_not_be_heard_gets_its_time_again() {
    let mut site = Site::new(&[("silence(TRUE, for: 10s, by: $data)", "out/quiet")]);
    site.publish(1);
    site.pass(6000);
    site.publish(2);
    assert!(site.crash(5000).is_empty());
    assert!(site.pass(4999).is_empty());
    assert_eq!(members(site.pass(1), "key"), [2]);
    // Its new deadline stands in turn.
    site.crash(1000);
    assert!(site.pass(3999).is_empty());
    assert_eq!(members(site.pass(1), "key"), [1]);
    assert_eq!(site.records(), 0);
}

#[test]
fn what_ended_meanwhile_fires_once() {
    let mut site = Site::new(&[]);
    site.subscribe(&filter("window(TRUE, size: 1s)"));
    site.subscribe(&filter("sequence($data = 1, absent($data = 2), within: 5s)"));
    let device = site.broker.connect(client("device"));
    site.broker.send(device, packets::message("in", 1).qos(1, 1));
    assert!(site.broker.take(device).is_empty(), "it is acknowledged before it is stored");
    site.pass(0);
    assert_eq!(site.broker.take(device), ["puback 1"]);
    assert_eq!(members(site.crash(60_000), "count"), [json!(1), json!(null)]);
    (1..=2).for_each(|id| site.broker.send(site.watcher, packets::puback(id)));
    site.pass(0);
    assert!(site.crash(1000).is_empty());
    assert_eq!(site.records(), 0);
}

#[test]
fn a_rule_keeps_its_state_until_its_where_changes() {
    let other = "window(TRUE, count: 2, max: $data)";
    let mut site = Site::new(&[(PAIRS, "out/a"), (other, "out/b"), (PAIRS, "out/c")]);
    site.publish(1);
    site.rules = vec![("window(TRUE, count: 2)", "out/b"), (PAIRS, "out/d"), (PAIRS, "out/e")];
    site.crash(0);
    assert_eq!(site.records(), 4);
    assert_eq!(members(site.publish(2), "sum"), [3, 3]);
}

#[test]
fn state_goes_with_its_subscription_or_session() {
    let mut site = Site::new(&[]);
    site.subscribe(&filter(PAIRS));
    site.broker.subscriber(client("passing"), [filter(PAIRS)]);
    site.broker.subscriber(lasting("leaving"), [filter(PAIRS)]);
    site.broker.subscriber(client("member"), [format!("$share/g/{}", filter(PAIRS))]);
    site.publish(1);
    assert_eq!(site.records(), 6);
    site.crash(0);
    assert_eq!(site.records(), 4, "the group has no member left");
    site.broker.connect(client("leaving"));
    assert_eq!(site.records(), 2);

    site.subscribe(&filter(PAIRS));
    assert_eq!(members(site.publish(2), "sum"), [3]);
    site.publish(4);
    site.broker.send(site.watcher, packets::unsubscribe(&filter(PAIRS)));
    site.pass(0);
    assert_eq!(site.records(), 0);
}

#[test]
fn a_mailbox_keeps_its_state() {
    let mut site = Site::new(&[]);
    site.subscribe(&format!("$sub/where={PAIRS}&notify=pull(mailbox: 'm')/in"));
    site.publish(1);
    site.crash(0);
    assert_eq!(site.records(), 2);
    site.publish(2);
    assert_eq!(site.records(), 0, "the second event has not filled the window");
}

#[test]
fn a_broker_that_lacks_an_operator_leaves_its_state() {
    let mut site = Site::new(&[]);
    let total = filter("total($data, after: 1s)");
    site.subscribe(&total);
    site.subscribe(&format!("$share/g/{total}"));
    site.publish(5);
    for has_total in [false, true] {
        site.has_total = has_total;
        site.crash(0);
    }
    let sums = site.pass(1000);
    assert!(sums.len() == 2 && sums.iter().all(|sum| sum.ends_with("total 5")), "{sums:?}");
}

#[test]
fn a_damaged_part_is_deleted() {
    let mut site = Site::new(&[
        (PAIRS, "out/a"),
        ("sequence(TRUE, n > $1.n, within: 1h)", "out/b"),
        ("silence(TRUE, for: 1h)", "out/c"),
    ]);
    for cut in 0..40 {
        site.publish(1);
        assert_eq!(site.records(), 5);
        for mut record in site.store.recover(TableName("rule-operators")) {
            record.value.truncate(record.value.len() * cut / 40);
            site.store.write(Change::Put(record));
        }
        site.store.sync();
        site.crash(0);
        assert_eq!(site.records(), 0);
    }
}

#[test]
fn evicted_state_is_deleted() {
    let mut site = Site::new(&[]);
    site.subscribe(&filter("silence(TRUE, for: 1h, by: k)"));
    let limit = content::Settings::default().operator_memory as usize;
    for key in 0..20 {
        site.publish(json!({"k": key, "padding": "x".repeat(limit / 10)}));
    }
    assert_eq!(site.records(), 9);
}
