//! Rules, and what the caller's [`Parsers`](crate::Parsers) find in their texts.

use std::collections::VecDeque;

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
    /// `qos`
    Qos,
    /// `retain`
    Retain,
}

impl RuleKey {
    pub(crate) const ALL: [Self; 5] =
        [Self::Topic, Self::Where, Self::Publish, Self::Qos, Self::Retain];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Where => "where",
            Self::Publish => "publish",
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

#[cfg(test)]
mod tests {
    use super::cycles;

    #[test]
    fn finds_each_cycle_once_and_none_in_a_diamond() {
        assert!(cycles(&[vec![1, 2], vec![3], vec![3], vec![]]).is_empty());
        let feeds = [vec![1], vec![2], vec![3, 4], vec![1], vec![4]];
        assert_eq!(cycles(&feeds), [vec![1, 2, 3], vec![4]]);
    }
}
