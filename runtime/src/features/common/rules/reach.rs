//! Which rules can take what another publishes. It may see a way that no event takes, but misses
//! none, since the runtime keeps each value of an event within one level of the topic.

use std::collections::HashSet;

use super::written::check_topic;
use super::{Piece, Rule};
use crate::query::filter::{Source, Step};
use crate::types::topics;

/// A part of a pattern that stands for a set of topics.
#[derive(Clone, Copy, PartialEq)]
enum Glob {
    Char(char),
    /// Any text without a `/`.
    InLevel,
    /// Any text.
    Any,
}

/// The topics that a rule takes, and those on which it publishes.
#[derive(Clone)]
pub struct Route {
    taken: Vec<Vec<Glob>>,
    published: Option<Vec<Glob>>,
}

impl Rule {
    /// Its topics.
    pub fn route(&self) -> Route {
        Route::new(&self.topic, Some(&self.publish))
    }
}

impl Route {
    /// That of a rule with this `topic` and `publish`. A mistake in either leads nowhere.
    pub fn new(topic: &str, publish: Option<&[Piece]>) -> Self {
        Self { taken: taken(topic), published: publish.map(|it| published(topic, it)) }
    }

    /// Whether the rule of `other` may take what this one publishes.
    pub fn feeds(&self, other: &Self) -> bool {
        self.published.iter().any(|own| other.taken.iter().any(|taken| overlap(own, taken)))
    }

    /// The positions of some routes of which each feeds the next, and the last the first.
    pub fn find_cycle(routes: &[Self]) -> Option<Vec<usize>> {
        let mut is_clear = vec![false; routes.len()];
        for start in 0..routes.len() {
            // Each with the next route that it has yet to be held against.
            let mut path = vec![(start, 0)];
            while let Some(&(last, from)) = path.last() {
                let is_fed = |it: &usize| !is_clear[*it] && routes[last].feeds(&routes[*it]);
                let next = (from..routes.len()).find(is_fed);
                path.pop();
                let Some(next) = next else {
                    is_clear[last] = true;
                    continue;
                };
                path.push((last, next + 1));
                if let Some(first) = path.iter().position(|(route, _)| *route == next) {
                    return Some(path[first..].iter().map(|(route, _)| *route).collect());
                }
                path.push((next, 0));
            }
        }
        None
    }
}

/// The topics that a filter takes from rules, none of which publishes under `$`.
fn taken(filter: &str) -> Vec<Vec<Glob>> {
    if check_topic(filter).is_err() || topics::is_system(filter) {
        return Vec::new();
    }
    let patterns = [Some(filter), filter.strip_suffix("/#")].into_iter().flatten();
    patterns.map(|pattern| pattern.chars().map(of_filter).collect()).collect()
}

fn of_filter(c: char) -> Glob {
    match c {
        '+' => Glob::InLevel,
        '#' => Glob::Any,
        _ => Glob::Char(c),
    }
}

fn published(topic: &str, pieces: &[Piece]) -> Vec<Glob> {
    // A `$` of the event's topic is escaped if it would begin the new one.
    let copied = |c| if c == '$' { Glob::InLevel } else { of_filter(c) };
    let mut pattern = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => pattern.extend(text.chars().map(Glob::Char)),
            Piece::Field(field) => match (field.source, &*field.path) {
                (Source::Topic, []) => {
                    pattern.extend(topic.replace("/#", "#").chars().map(copied));
                }
                (Source::Topic, &[Step::Index(level)]) => {
                    let level = topics::levels(topic).nth(level as usize);
                    pattern
                        .extend(level.filter(|it| *it != "#").unwrap_or("+").chars().map(copied));
                }
                _ => pattern.push(Glob::InLevel),
            },
        }
    }
    pattern
}

/// Whether some text fits both patterns.
fn overlap(a: &[Glob], b: &[Glob]) -> bool {
    let is_open = |glob: Option<Glob>| matches!(glob, Some(Glob::InLevel | Glob::Any));
    let absorbs = |open: Option<Glob>, other: Option<Glob>| match (open, other) {
        (Some(Glob::InLevel), Some(Glob::Char(c))) => c != '/',
        (Some(Glob::Any), Some(Glob::Char(_))) => true,
        _ => false,
    };
    // Most differ in their first characters.
    let mut fixed = a.iter().zip(b).take_while(|(x, y)| !is_open(Some(**x)) && !is_open(Some(**y)));
    if fixed.any(|(x, y)| x != y) {
        return false;
    }
    let (mut pending, mut seen) = (vec![(0, 0)], HashSet::new());
    while let Some((i, j)) = pending.pop() {
        let (x, y) = (a.get(i).copied(), b.get(j).copied());
        if x.is_none() && y.is_none() {
            return true;
        }
        if !is_open(x) && x == y {
            pending.push((i + 1, j + 1));
        } else if (is_open(x) || is_open(y)) && seen.insert((i, j)) {
            pending.extend((is_open(x) || absorbs(y, x)).then_some((i + 1, j)));
            pending.extend((is_open(y) || absorbs(x, y)).then_some((i, j + 1)));
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_feeds_those_whose_filter_its_template_can_fit() {
        for (topic, publish, filter, expected) in [
            ("in", "a/b", "a/+", true),
            ("in", "a", "a/#", true),
            ("in", "ab", "a/#", false),
            ("in", "a/{x}", "a/b", true),
            ("in", "a/{x}", "a/b/c", false),
            ("in", "a/{x}", "a/+/#", true),
            ("in", "a/hot-{x}", "a/cold-1", false),
            ("in", "a/{x}-{y}", "a/1-2-3", true),
            ("in", "{x}/a", "$SYS/#", false),
            ("in/+", "{$topic[0]}/a", "out/a", false),
            ("in/+", "{$topic[1]}/a", "out/a", true),
            ("in/#", "{$topic[1]}", "+/+", false),
            ("in/+", "out/{$topic}", "out/+", false),
            ("in/#", "out/{$topic}", "out/+", true),
            ("in/#", "out/{$topic}/z", "out/in/a/b/z", true),
            ("in/#", "{$topic}/z", "out/#", false),
            ("$x/a", "{$topic}", "%24x/a", true),
        ] {
            let pieces = super::super::read_topic(publish, topic).unwrap();
            let feeds = Route::new(topic, Some(&pieces)).feeds(&Route::new(filter, None));
            assert_eq!(feeds, expected, "{topic}, {publish}, {filter}");
        }
    }
}
