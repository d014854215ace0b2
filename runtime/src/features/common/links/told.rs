//! The wants that one neighbour has been told of. Of those that it could serve, these are only the
//! *roots*, which no other covers.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use foldhash::HashMap;

use super::notes::Note;
use super::wants::Want;
use crate::query::index::TopicIndex;
use crate::types::topics;

/// A new want is compared with so many roots at most, each way. Past that it may be sent in vain.
const MAX_COMPARISONS: usize = 1024;

type Name = Rc<str>;

#[derive(Default)]
pub(super) struct Told {
    /// By topic filter and name, each with the wants that it stands for.
    roots: BTreeMap<(Name, Name), Root>,
    /// Those of their topic filters that have a wildcard.
    wild: TopicIndex<Name>,
    /// The key of each want's root, which may be its own.
    root_of: HashMap<Name, (Name, Name)>,
    /// What has yet to be written. A want always comes before the end of what it replaces.
    pub unsent: VecDeque<Note>,
    /// How many wants have been put into `unsent` in all.
    pub count: u64,
}

struct Root {
    want: Rc<Want>,
    covered: HashMap<Name, Rc<Want>>,
}

fn key_of(want: &Want) -> (Name, Name) {
    (Rc::clone(&want.topic), Rc::clone(&want.name))
}

impl Told {
    /// Adds `want` to what the neighbour is to serve, or removes it.
    pub fn set(&mut self, want: &Rc<Want>, is_wanted: bool) {
        match (self.root_of.contains_key(&want.name), is_wanted) {
            (false, true) => self.insert(Rc::clone(want)),
            (true, false) => self.remove(want),
            _ => {}
        }
    }

    /// The roots whose topic filter begins so, those of just that filter first.
    fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Root> {
        let from = self.roots.range((prefix.into(), "".into())..).map(|(_, root)| root);
        from.take_while(move |root| root.want.topic.starts_with(prefix))
    }

    fn on<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a Root> {
        self.under(topic).take_while(move |root| *root.want.topic == *topic)
    }

    fn insert(&mut self, want: Rc<Want>) {
        // A filter that covers another matches it as a topic, or is the same.
        let mut wider = vec![Rc::clone(&want.topic)];
        self.wild.visit(&want.topic, |it| wider.extend((*it != want.topic).then(|| it.clone())));
        let candidates = wider.iter().flat_map(|topic| self.on(topic));
        let cover = candidates.take(MAX_COMPARISONS).find(|root| root.want.covers(&want));
        if let Some(key) = cover.map(|root| key_of(&root.want)) {
            self.root_of.insert(Rc::clone(&want.name), key.clone());
            let root = self.roots.get_mut(&key).expect("it has just been found");
            root.covered.insert(Rc::clone(&want.name), want);
            return;
        }
        self.unsent.push_back(Note::Want(Rc::clone(&want.name)));
        self.count += 1;

        let literal = want.topic.split(['+', '#']).take(1).collect::<String>();
        let candidates = self.under(literal.trim_end_matches('/')).take(MAX_COMPARISONS);
        let replaced = candidates.filter(|root| want.covers(&root.want));
        let replaced = Vec::from_iter(replaced.map(|root| key_of(&root.want)));
        let (key, mut covered) = (key_of(&want), HashMap::default());
        for old in replaced {
            let root = self.remove_root(&old);
            self.unsent.push_back(Note::Unwant(Rc::clone(&old.1)));
            covered.extend(root.covered.into_iter().chain([(old.1, root.want)]));
        }
        self.root_of.extend(covered.keys().chain([&want.name]).map(|it| (it.clone(), key.clone())));
        if topics::has_wildcards(&want.topic) {
            *self.wild.entry(&want.topic) = Rc::clone(&want.topic);
        }
        self.roots.insert(key, Root { want, covered });
    }

    fn remove(&mut self, want: &Want) {
        let Some(key) = self.root_of.remove(&want.name) else { return };
        if key.1 != want.name {
            self.roots.entry(key).and_modify(|root| _ = root.covered.remove(&want.name));
            return;
        }
        self.remove_root(&key).covered.into_values().for_each(|it| self.insert(it));
        self.unsent.push_back(Note::Unwant(key.1));
    }

    fn remove_root(&mut self, key: &(Name, Name)) -> Root {
        let root = self.roots.remove(key).expect("only roots are uprooted");
        if topics::has_wildcards(&key.0) && self.on(&key.0).next().is_none() {
            self.wild.remove(&key.0);
        }
        root
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::features::sql::parse;

    /// The neighbour must never lack a want that stands, not even between two notes.
    #[test]
    fn the_neighbour_has_the_roots_of_what_is_wanted_and_no_more() {
        let mut all = Vec::new();
        for topic in ["#", "a/#", "a/+", "a/1", "a", "b/1", "+/1"] {
            all.push(Rc::new(Want::new(topic, None)));
            for filter in ["x < 9", "x < 5", "x < 5 AND y = 1", "y = 1", "y IN (1, 2)"] {
                all.push(Rc::new(Want::new(topic, Some(&parse(filter).unwrap()))));
            }
        }
        let named = |name: &Name| all.iter().find(|want| want.name == *name).unwrap();
        let (mut rng, mut told) = (fastrand::Rng::with_seed(3), Told::default());
        let (mut wanted, mut known) = (BTreeSet::<Name>::new(), BTreeSet::<Name>::new());
        for _ in 0..2000 {
            let (want, is_wanted) = (rng.choice(&all).unwrap(), rng.u8(..4) == 0);
            _ = if is_wanted {
                wanted.insert(want.name.clone())
            } else {
                wanted.remove(&want.name)
            };
            told.set(want, is_wanted);
            for note in told.unsent.drain(..) {
                match note {
                    Note::Want(name) => assert!(known.insert(name)),
                    Note::Unwant(name) => assert!(known.remove(&name)),
                    _ => unreachable!(),
                }
                let is_served = |it| known.iter().any(|root| named(root).covers(named(it)));
                assert!(wanted.iter().all(is_served));
            }
            assert!(known.is_subset(&wanted));
            for (a, b) in known.iter().flat_map(|a| known.iter().map(move |b| (a, b))) {
                assert!(a == b || !named(a).covers(named(b)), "{a} covers {b}");
            }
        }
    }
}
