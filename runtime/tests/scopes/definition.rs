//! Holds delivery on random graphs to the definition: an event reaches a client along any path that
//! goes up and then down and whose interfaces all let it through, and comes by the shortest.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rumqttc::v5::mqttbytes::v5::Packet;
use serde_json::{Value, json};

use crate::rig::Rig;

const CLIENTS: [&str; 5] = ["p", "q", "r", "s", "u"];
const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[derive(Clone, Debug, PartialEq)]
struct Event {
    topic: String,
    n: u8,
    properties: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
struct Interface {
    topic: Option<&'static str>,
    least: Option<u8>,
    /// A mapping moves the topic `x` to `y`.
    moves: bool,
    /// A mapping adds one to `n`.
    counts: bool,
}

#[derive(Debug)]
struct Scope {
    name: &'static str,
    parents: Vec<usize>,
    members: Vec<&'static str>,
    export: Interface,
    import: Interface,
    context: Option<(&'static str, &'static str)>,
}

fn sometimes<T>(rng: &mut Rng, one_in: u8, options: &[T]) -> Option<T>
where
    T: Copy,
{
    rng.choice(options).copied().filter(|_| rng.u8(..one_in) == 0)
}

impl Interface {
    fn random(rng: &mut Rng, has_mappings: bool) -> Self {
        Self {
            topic: sometimes(rng, 5, &["x", "y"]),
            least: sometimes(rng, 4, &[1, 2, 3]),
            moves: has_mappings && rng.u8(..6) == 0,
            counts: has_mappings && rng.u8(..4) == 0,
        }
    }

    fn admits(&self, event: &Event) -> bool {
        self.topic.is_none_or(|it| it == event.topic) && self.least.is_none_or(|it| event.n >= it)
    }

    fn map(&self, event: &mut Event) {
        event.n += u8::from(self.counts);
        if self.moves {
            event.topic = "y".into();
        }
    }

    fn describe(&self, key: &str, scope: &mut Value) {
        let mappings = [(self.moves, "topic('x', 'y')"), (self.counts, "convert(n, n + 1)")];
        scope[key] = json!(self.least.map(|least| format!("n >= {least}")));
        scope[format!("{key}-topics")] = json!(self.topic);
        scope[format!("{key}-map")] = mappings.iter().filter(|it| it.0).map(|it| it.1).collect();
    }
}

impl Scope {
    fn leave(&self, mut event: Event) -> Option<Event> {
        self.export.admits(&event).then_some(())?;
        self.export.map(&mut event);
        event.properties.extend(self.context.map(|(name, value)| (name.into(), value.into())));
        Some(event)
    }

    fn enter(&self, mut event: Event) -> Option<Event> {
        self.import.admits(&event).then_some(())?;
        if let Some((name, value)) = self.context {
            event.properties.remove(name).is_none_or(|other| other == value).then_some(())?;
        }
        self.import.map(&mut event);
        Some(event)
    }
}

/// Parents come first, and names are shuffled so that their order is not that of the graph.
fn random_graph(rng: &mut Rng) -> Vec<Scope> {
    let (mut names, has_mappings, has_contexts) = (NAMES, rng.bool(), rng.bool());
    rng.shuffle(&mut names);
    let count = rng.usize(1..=names.len());
    let scope = |position| Scope {
        name: names[position],
        parents: (0..position).filter(|_| rng.u8(..5) < 2).collect(),
        members: CLIENTS.into_iter().filter(|_| rng.u8(..4) == 0).collect(),
        export: Interface::random(rng, has_mappings),
        import: Interface::random(rng, has_mappings),
        context: sometimes(rng, 2, &[("k", "1"), ("k", "2"), ("l", "1")]).filter(|_| has_contexts),
    };
    (0..count).map(scope).collect()
}

fn request(graph: &[Scope]) -> Value {
    let describe = |scope: &Scope| {
        let parents = Vec::from_iter(scope.parents.iter().map(|parent| graph[*parent].name));
        let context = BTreeMap::from_iter(scope.context);
        let mut json = json!({"name": scope.name, "parents": parents, "members": scope.members, "context": context});
        scope.export.describe("export", &mut json);
        scope.import.describe("import", &mut json);
        json
    };
    graph.iter().map(describe).collect()
}

/// Adds every path that continues `path`, with the event as it is at its end.
fn walk(
    graph: &[Scope],
    path: &[usize],
    may_rise: bool,
    event: Event,
    all: &mut Vec<(Vec<usize>, Event)>,
) {
    let here = path[path.len() - 1];
    for next in (0..graph.len()).filter(|next| !path.contains(next)) {
        let is_up = may_rise && graph[here].parents.contains(&next);
        let crossed = match is_up {
            true => graph[here].leave(event.clone()),
            false if graph[next].parents.contains(&here) => graph[next].enter(event.clone()),
            false => None,
        };
        crossed
            .into_iter()
            .for_each(|event| walk(graph, &[path, &[next]].concat(), is_up, event, all));
    }
    all.push((path.to_vec(), event));
}

fn expected(graph: &[Scope], from: &str, to: &str, event: &Event) -> Option<Event> {
    let origins =
        |client| Vec::from_iter((0..graph.len()).filter(|it| graph[*it].members.contains(&client)));
    if origins(from).is_empty() && origins(to).is_empty() {
        return Some(event.clone());
    }
    let mut paths = Vec::new();
    origins(from)
        .into_iter()
        .for_each(|origin_scopes| walk(graph, &[origin_scopes], true, event.clone(), &mut paths));
    paths.retain(|(path, _)| origins(to).contains(&path[path.len() - 1]));
    let rank = |path: &[usize]| (path.len(), Vec::from_iter(path.iter().map(|it| graph[*it].name)));
    paths.into_iter().min_by_key(|(path, _)| rank(path)).map(|(_, event)| event)
}

fn events_of(packets: Vec<Packet>) -> Vec<Event> {
    let events = packets.into_iter().filter_map(|packet| {
        let Packet::Publish(publish) = packet else { return None };
        let payload: Value = serde_json::from_slice(&publish.payload).unwrap();
        Some(Event {
            topic: String::from_utf8(publish.topic.to_vec()).unwrap(),
            n: payload["n"].as_f64().unwrap() as u8,
            properties: publish.properties.into_iter().flat_map(|it| it.user_properties).collect(),
        })
    });
    events.collect()
}

#[test]
fn delivery_on_random_graphs_is_as_defined() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let graph = random_graph(&mut rng);
        let mut rig = Rig::new(request(&graph));
        let filters = CLIENTS.map(|_| rng.choice(["#", "#", "x", "y"]).unwrap());
        CLIENTS.iter().zip(filters).for_each(|(client, filter)| rig.subscribe(&[client], filter));
        let mut from = CLIENTS[0];
        for _ in 0..30 {
            // Runs of one publisher show what is wrongly remembered from one event to the next.
            from = sometimes(&mut rng, 3, &CLIENTS).unwrap_or(from);
            let property = sometimes(&mut rng, 4, &[("k", "1"), ("k", "2"), ("m", "1")]);
            let event = Event {
                topic: rng.choice(["x", "y"]).unwrap().into(),
                n: rng.u8(..4),
                properties: property.iter().map(|&(name, it)| (name.into(), it.into())).collect(),
            };
            rig.send_event(
                from,
                (&event.topic, &json!({"n": event.n}).to_string()),
                property.as_slice(),
            );
            for (to, filter) in CLIENTS.into_iter().zip(filters) {
                let due = expected(&graph, from, to, &event);
                outcomes.insert(due.as_ref().map(|due| *due == event));
                let due = Vec::from_iter(due.filter(|it| filter == "#" || filter == it.topic));
                assert_eq!(
                    events_of(rig.read(to)),
                    due,
                    "seed {seed}: {from} to {to}: {event:?}\n{graph:#?}"
                );
            }
        }
    }
    assert_eq!(outcomes.len(), 3, "events are stopped, changed and passed as they are");
}
