//! Rules, and what the caller's [`Parsers`](crate::Parsers) find in their texts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A `[[rule]]`: it publishes again what matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// The topic filter of the events that it takes.
    pub topic: String,
    /// Its `where`.
    pub condition: Option<String>,
    /// The template of the topic on which it publishes.
    pub publish: String,
    /// Its `select`: the names and expressions of the JSON object that it publishes.
    pub select: Option<Vec<(String, String)>>,
    /// Its `payload`: the template of the text that it publishes.
    pub payload: Option<String>,
    /// The QoS at which it publishes, if not at each event's own.
    pub qos: Option<u8>,
    /// Whether what it publishes is retained.
    pub retain: bool,
}

/// A key of a [`Rule`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleKey {
    /// `topic`
    Topic,
    /// `where`
    Where,
    /// `publish`
    Publish,
    /// `select`
    Select,
    /// The member of `select` at this position.
    Member(usize),
    /// `payload`
    Payload,
    /// `qos`
    Qos,
    /// `retain`
    Retain,
}

impl RuleKey {
    pub(crate) const ALL: [Self; 7] = [
        Self::Topic,
        Self::Where,
        Self::Publish,
        Self::Select,
        Self::Payload,
        Self::Qos,
        Self::Retain,
    ];

    /// The key as a product file has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Where => "where",
            Self::Publish => "publish",
            Self::Select | Self::Member(_) => "select",
            Self::Payload => "payload",
            Self::Qos => "qos",
            Self::Retain => "retain",
        }
    }
}

/// Something about the value of one key of a rule.
#[derive(Debug)]
pub struct Finding {
    /// The key.
    pub key: RuleKey,
    /// A byte offset into its text, unless the finding is about all of it.
    pub at: Option<usize>,
    /// What was found.
    pub verdict: Verdict,
}

/// What a [`Finding`] says.
#[derive(Debug)]
pub enum Verdict {
    /// The value is wrong, for this reason.
    Mistake(String),
    /// The value is valid, and for this reason probably not what was meant.
    Warning(String),
    /// The rule or the scope needs a feature.
    Needs {
        /// The feature, or a role in which any feature will do.
        of: String,
        /// It continues "rule 1 needs `json`: ".
        reason: String,
    },
}

/// Cycles in a graph that lists what each rule feeds: one for each rule that is in any, unless an
/// earlier cycle shows it already.
pub(crate) fn cycles(feeds: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut cycles: Vec<Vec<usize>> = Vec::new();
    for rule in 0..feeds.len() {
        if !cycles.iter().any(|cycle| cycle.contains(&rule)) {
            cycles.extend(shortest_cycle(feeds, rule));
        }
    }
    cycles
}

fn shortest_cycle(feeds: &[Vec<usize>], start: usize) -> Option<Vec<usize>> {
    let mut fed_by = vec![None; feeds.len()];
    let mut pending = VecDeque::from([start]);
    while let Some(rule) = pending.pop_front() {
        for &next in &feeds[rule] {
            if next == start {
                let mut cycle: Vec<_> = std::iter::successors(Some(rule), |&r| fed_by[r]).collect();
                cycle.reverse();
                return Some(cycle);
            }
            if fed_by[next].is_none() {
                fed_by[next] = Some(rule);
                pending.push_back(next);
            }
        }
    }
    None
}

/// The event that makes rules publish the most.
pub(crate) struct Fanout {
    /// How many events they publish.
    pub events: u64,
    /// The rules that take it.
    pub first: Vec<usize>,
    /// Those, and all that they feed.
    pub involved: BTreeSet<usize>,
}

/// Finds the largest [`Fanout`] of the rules that `act`, in a graph without cycles.
pub(crate) fn largest_fanout(
    rules: &[Rule],
    feeds: &[Vec<usize>],
    act: impl Fn(&Rule) -> bool,
) -> Fanout {
    let acting = |all: &[usize]| Vec::from_iter(all.iter().copied().filter(|it| act(&rules[*it])));
    let feeds: Vec<_> = feeds.iter().map(|fed| acting(fed)).collect();
    let mut graph = Graph { rules, feeds: &feeds, events: vec![None; rules.len()] };
    let (events, first) = graph.largest_group(&acting(&Vec::from_iter(0..rules.len())));
    let (mut involved, mut pending) = (BTreeSet::new(), first.clone());
    while let Some(rule) = pending.pop() {
        if involved.insert(rule) {
            pending.extend(&feeds[rule]);
        }
    }
    Fanout { events, first, involved }
}

struct Graph<'a> {
    rules: &'a [Rule],
    feeds: &'a [Vec<usize>],
    /// What one event of each rule comes to, itself included, once that is known.
    events: Vec<Option<u64>>,
}

impl Graph<'_> {
    /// Of rules with different topic filters, an unknown topic may reach just one group.
    fn largest_group(&mut self, takers: &[usize]) -> (u64, Vec<usize>) {
        let (rules, mut groups) = (self.rules, BTreeMap::<_, Vec<_>>::new());
        takers.iter().for_each(|&rule| groups.entry(&rules[rule].topic).or_default().push(rule));
        groups.into_values().map(|group| (self.sum(&group), group)).max().unwrap_or_default()
    }

    fn sum(&mut self, takers: &[usize]) -> u64 {
        takers.iter().fold(0, |sum, &rule| sum.saturating_add(self.events_of(rule)))
    }

    fn events_of(&mut self, rule: usize) -> u64 {
        if let Some(known) = self.events[rule] {
            return known;
        }
        let (fed, has_field) = (&self.feeds[rule], self.rules[rule].publish.contains('{'));
        let further = if has_field { self.largest_group(fed).0 } else { self.sum(fed) };
        *self.events[rule].insert(further.saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::{Rule, cycles, largest_fanout};

    #[test]
    fn rules_that_exclude_one_another_do_not_add_up() {
        let fanout = |publish: &str| {
            let rule = |topic: &str| Rule {
                topic: topic.into(),
                publish: publish.into(),
                ..<_>::default()
            };
            let rules = ["in", "in", "a/+", "+/b", "+/b"].map(rule);
            let feeds = [vec![2, 3, 4], vec![2], vec![], vec![], vec![]];
            largest_fanout(&rules, &feeds, |_| true).events
        };
        assert_eq!((fanout("a/b"), fanout("{x}/{y}")), (6, 5));
    }

    #[test]
    fn finds_each_cycle_once_and_none_in_a_diamond() {
        assert!(cycles(&[vec![1, 2], vec![3], vec![3], vec![]]).is_empty());
        let feeds = [vec![1], vec![2], vec![3, 4], vec![1], vec![4]];
        assert_eq!(cycles(&feeds), [vec![1, 2, 3], vec![4]]);
    }
}
