//! What crosses a bridge between a site and a hub, before, during and after an outage.

use std::collections::BTreeMap;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Connect, Message, RawClient, Subscribe};

use super::Answers;
use super::site::{Kind, Running, Site};
use crate::relay::Relay;
use crate::support::PASSWORD;

/// Ends each bridge. Its events follow all others, and so show when those have crossed.
const MARKERS: &str = "restart_timeout 1 1\ntopic marker/out out 2\ntopic marker/in in 2";

/// The configurations of two brokers, and the topics on which each is probed.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    /// It ends in a `connection` to `HUB`. The probes use its first listener, as `root`.
    pub site: &'a str,
    /// What follows the line of the hub's listener for the bridge.
    pub hub: &'a str,
    pub topics: &'a [&'a str],
}

impl Link<'_> {
    /// The answers of Mosquitto and of the inferred broker, each at the site.
    #[track_caller]
    pub fn compare_sites(self, files: &Site) -> Answers {
        let [theirs, ours] = [Kind::Mosquitto, Kind::Configured].map(|site| {
            let (mut answers, hub) = self.probe(files, site, Kind::Mosquitto);
            // As in: New bridge connected from ADDRESS as ID (p2, c0, k60, u'USER').
            let log = hub.process.stderr.lines();
            let logins =
                log.iter().filter(|it| it.contains(" connected from ") && !it.contains("probe"));
            for line in logins {
                let (kind, login) =
                    (line.split(' ').nth(2).unwrap(), line.split_once(" as ").unwrap().1);
                answers.add(format!("the hub knows a {kind} {login}"));
            }
            answers
        });
        theirs.and_so_does(&ours)
    }

    /// The same, with each as the hub of a Mosquitto.
    #[track_caller]
    pub fn compare_hubs(self, files: &Site) -> Answers {
        let [theirs, ours] = [Kind::Mosquitto, Kind::Configured]
            .map(|hub| self.probe(files, Kind::Mosquitto, hub).0);
        theirs.and_so_does(&ours)
    }

    fn probe(self, files: &Site, site: Kind, hub: Kind) -> (Answers, Running) {
        let open = "listener PORT 127.0.0.1\nallow_anonymous true\nlistener PORT 127.0.0.1";
        let hub = files.start(hub, &format!("per_listener_settings true\n{open}\n{}", self.hub));
        // Mosquitto 2.0.11 may spin for ever when a bridge's TLS connection is cut.
        let has_outages = !hub.listeners[1].is_tls;
        let (relay, target) = (Relay::new(), hub.listeners[1].address);
        relay.lead_to((!has_outages).then_some(target));
        let conf = format!("{}\n{MARKERS}", self.site.replace("HUB", &relay.address.to_string()));
        let site = files.start(site, &conf);
        let mut ends = Ends { site: End::at("site", &site), hub: End::at("hub", &hub), markers: 0 };

        let rounds = [("before", "up"), ("outage", "again")];
        for (down, up) in rounds.into_iter().take(if has_outages { 2 } else { 1 }) {
            if has_outages {
                relay.lead_to(None);
                relay.wait_for_refusal();
                ends.publish(down, self.topics);
            }
            // A retained marker comes once the bridge has subscribed, whatever its session is.
            ends.hub.publisher.publish(Message::new("marker/in", up).qos(2).retained());
            if has_outages {
                relay.lead_to(Some(target));
            }
            ends.site.listen_until("marker/in", up);
            ends.settle();
            ends.publish(up, self.topics);
            ends.settle();
        }
        let mut answers = Answers::default();
        for (fact, count) in ends.site.heard.into_iter().chain(ends.hub.heard) {
            answers.add(format!("{fact} x{count}"));
        }
        (answers, hub)
    }
}

struct Ends {
    site: End,
    hub: End,
    markers: usize,
}

impl Ends {
    fn publish(&mut self, phase: &str, topics: &[&str]) {
        for end in [&mut self.site, &mut self.hub] {
            // A round trip, after which the broker has seen what became of the link.
            end.publisher.ping();
            for topic in topics {
                let event = |topic: &str, qos| {
                    Message::new(topic, format!("{phase} {} q{qos} {topic}", end.name)).qos(qos)
                };
                // Two retained events on one topic would race when the link comes up.
                let retained = event(&format!("{topic}/{}", end.name), 1).retained();
                let events = [event(topic, 0), event(topic, 2), retained];
                events.into_iter().for_each(|it| _ = end.publisher.try_publish(it));
            }
        }
    }

    /// Returns when all has crossed, and any echo of it has too.
    fn settle(&mut self) {
        for _ in 0..3 {
            self.markers += 1;
            let number = self.markers.to_string();
            self.site.publisher.publish(Message::new("marker/out", &*number).qos(2));
            self.hub.listen_until("marker/out", &number);
            self.hub.publisher.publish(Message::new("marker/in", &*number).qos(2));
            self.site.listen_until("marker/in", &number);
        }
    }
}

/// The clients at one broker.
struct End {
    name: &'static str,
    publisher: RawClient,
    subscriber: RawClient,
    /// How often each event has come.
    heard: BTreeMap<String, usize>,
}

impl End {
    fn at(name: &'static str, broker: &Running) -> Self {
        let [publisher, mut subscriber] = ["probe-out", "probe-in"].map(|id| {
            let mut client = RawClient::open(broker.listeners[0].address, V5);
            assert_eq!(client.connect(&Connect::new(V5, id).login("root", PASSWORD)).code, 0);
            client
        });
        for filter in ["#", "$aws/#", "$iothub/#", "$SYS/broker/connection/#"] {
            subscriber.subscribe_with(Subscribe::to(filter, 2).retain_as_published());
        }
        Self { name, publisher, subscriber, heard: BTreeMap::new() }
    }

    fn listen_until(&mut self, marker: &str, payload: &str) {
        loop {
            let event = self.subscriber.take();
            let Message { topic, qos, retain, .. } = &event;
            let text = event.text();
            if topic == marker && text == payload {
                return;
            } else if matches!(&*text, "0" | "1") && !topic.starts_with("marker/") {
                // How often a link is said to be down depends on how often it is tried.
                self.heard.insert(format!("the {} is told {text} on {topic}", self.name), 1);
            } else if !topic.starts_with("marker/") {
                let fact = format!("{text} -> {} q{qos} {topic}", self.name);
                if *retain {
                    // Mosquitto sends what is retained twice at each connection.
                    self.heard.insert(fact + " retained", 1);
                } else {
                    *self.heard.entry(fact).or_default() += 1;
                }
            }
        }
    }
}
