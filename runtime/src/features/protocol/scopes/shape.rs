//! Whether scopes and their parents make a graph that the broker can use.

use foldhash::{HashMap, HashSet};

/// The most scopes of one broker.
pub const MAX_SCOPES: usize = 10_000;
/// The most scopes in a chain of parents.
pub const MAX_DEPTH: usize = 32;

/// What is wrong with one of a scope's `parents`.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    /// The position of the scope.
    pub scope: usize,
    /// The position of the parent in its list.
    pub parent: usize,
    /// What is wrong.
    pub why: String,
}

#[derive(Clone, Copy)]
enum Mark {
    Unvisited,
    OnTheWay,
    Depth(usize),
}

/// Each scope's depth, which is above that of all its parents; or else the flaws. Each scope is its
/// name and its parents.
pub fn depths(scopes: &[(&str, &[String])]) -> Result<Vec<usize>, Vec<Flaw>> {
    let positions: HashMap<_, _> = scopes.iter().enumerate().map(|(at, it)| (it.0, at)).collect();
    let (mut marks, mut flaws) = (vec![Mark::Unvisited; scopes.len()], Vec::new());
    // The first place at which a scope names a parent again.
    let repeats = Vec::from_iter(scopes.iter().map(|(_, parents)| {
        let mut named = HashSet::default();
        parents.iter().position(|name| !named.insert(name)).unwrap_or(usize::MAX)
    }));
    for start in 0..scopes.len() {
        // Each scope on the way up, how many of its parents are done, and its depth so far.
        let mut way =
            Vec::from_iter(matches!(marks[start], Mark::Unvisited).then_some((start, 0, 1)));
        while let Some(&(scope, parent, depth)) = way.last() {
            marks[scope] = Mark::OnTheWay;
            let (own, parents) = scopes[scope];
            let Some(name) = parents.get(parent) else {
                marks[scope] = Mark::Depth(depth);
                way.pop();
                continue;
            };
            let found = match positions.get(name.as_str()).map(|&at| (at, marks[at])) {
                Some((at, Mark::Unvisited)) => {
                    way.push((at, 0, 1));
                    continue;
                }
                _ if parent >= repeats[scope] && parents[..parent].contains(name) => {
                    Err(format!("`{name}` is named twice"))
                }
                Some((_, Mark::Depth(MAX_DEPTH))) => {
                    Err(format!("`{own}` would be more than {MAX_DEPTH} scopes deep"))
                }
                Some((_, Mark::Depth(above))) => Ok(depth.max(above + 1)),
                Some((at, Mark::OnTheWay)) => {
                    let round = way.iter().skip_while(|step| step.0 != at).map(|it| scopes[it.0].0);
                    let round = Vec::from_iter([own].into_iter().chain(round));
                    Err(format!("the parents make a cycle: {}", round.join(" -> ")))
                }
                None => Err(format!("there is no scope `{name}` for `{own}` to be in")),
            };
            let depth =
                found.map_err(|why| flaws.push(Flaw { scope, parent, why })).unwrap_or(depth);
            way.pop();
            way.push((scope, parent + 1, depth));
        }
    }
    let depth = |mark| if let Mark::Depth(depth) = mark { depth } else { 0 };
    if flaws.is_empty() { Ok(marks.into_iter().map(depth).collect()) } else { Err(flaws) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depths_of(scopes: &[(&str, &str)]) -> Result<Vec<usize>, Vec<String>> {
        let parents = Vec::from_iter(
            scopes.iter().map(|it| it.1.split_whitespace().map(String::from).collect::<Vec<_>>()),
        );
        let scopes =
            Vec::from_iter(scopes.iter().zip(&parents).map(|(it, parents)| (it.0, &parents[..])));
        depths(&scopes).map_err(|flaws| flaws.into_iter().map(|flaw| flaw.why).collect())
    }

    #[test]
    fn a_scope_is_deeper_than_each_of_its_parents() {
        assert_eq!(
            depths_of(&[("d", "a c"), ("c", "b"), ("b", "a"), ("a", "")]),
            Ok(vec![4, 3, 2, 1])
        );
    }

    #[test]
    fn each_flaw_is_reported_once() {
        let flaws = depths_of(&[("a", "b"), ("b", "c"), ("c", "a x"), ("s", "s"), ("t", "a a")]);
        let expected = [
            "the parents make a cycle: c -> a -> b -> c",
            "there is no scope `x` for `c` to be in",
            "the parents make a cycle: s -> s",
            "`a` is named twice",
        ];
        assert_eq!(flaws.unwrap_err(), expected);
    }

    #[test]
    fn a_long_chain_is_refused_and_needs_no_stack() {
        let names = Vec::from_iter((0..MAX_SCOPES).map(|number| number.to_string()));
        let chain = Vec::from_iter(
            names
                .iter()
                .zip(names[1..].iter().map(String::as_str).chain([""]))
                .map(|(a, b)| (&**a, b)),
        );
        assert!(depths_of(&chain).unwrap_err()[0].contains("32 scopes deep"));
        assert!(depths_of(&chain[MAX_SCOPES - MAX_DEPTH..]).is_ok());
    }
}
