//! Which variables to settle first: those that cut the clauses into independent parts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use foldhash::HashSet;

use super::simplify::Reduced;

/// A longer clause counts as a chain, since all its pairs would be too many.
const LONGEST_CLIQUE: usize = 512;

/// For each variable, its depth in a balanced tree of separators. Settling those above a part leaves
/// it independent of the rest.
pub(super) fn depths(problem: &Reduced, deadline: Option<Instant>) -> Option<Vec<u32>> {
    let mut neighbours = vec![HashSet::<usize>::default(); problem.bound];
    for clause in &problem.clauses {
        for group in clause.windows(if clause.len() > LONGEST_CLIQUE { 2 } else { clause.len() }) {
            for a in group.iter().map(|it| it.variable()) {
                neighbours[a].extend(group.iter().map(|it| it.variable()).filter(|b| *b != a));
            }
        }
    }
    // Eliminating the variable of least degree each time gives a tree decomposition. A variable's
    // bag is itself and the neighbours that it has then.
    let mut queue = BinaryHeap::from_iter(
        problem.variables.iter().map(|&it| Reverse((neighbours[it].len(), it))),
    );
    let (mut positions, mut count) = (vec![usize::MAX; problem.bound], 0);
    while let Some(Reverse((degree, variable))) = queue.pop() {
        if positions[variable] != usize::MAX || degree != neighbours[variable].len() {
            continue;
        } else if deadline.is_some_and(|end| Instant::now() > end) {
            return None;
        }
        (positions[variable], count) = (count, count + 1);
        let bag = Vec::from_iter(neighbours[variable].iter().copied());
        for &other in &bag {
            neighbours[other].remove(&variable);
            neighbours[other].extend(bag.iter().filter(|it| **it != other));
            queue.push(Reverse((neighbours[other].len(), other)));
        }
    }
    let mut tree = vec![Vec::new(); problem.bound];
    for &variable in &problem.variables {
        if let Some(&parent) = neighbours[variable].iter().min_by_key(|it| positions[**it]) {
            tree[parent].push(variable);
            tree[variable].push(parent);
        }
    }
    let mut depths = vec![u32::MAX; problem.bound];
    cut_at_centres(&tree, &problem.variables, |centre, depth| {
        neighbours[centre]
            .iter()
            .chain([&centre])
            .for_each(|it| depths[*it] = depths[*it].min(depth));
    });
    Some(depths)
}

/// Visits the centre of each tree of a forest, then those of the parts that it leaves, and so on.
fn cut_at_centres(tree: &[Vec<usize>], nodes: &[usize], mut visit: impl FnMut(usize, u32)) {
    let (mut is_cut, mut sizes) = (vec![false; tree.len()], vec![0; tree.len()]);
    let mut parts = Vec::from_iter(nodes.iter().map(|&node| (node, 0)));
    while let Some((start, depth)) = parts.pop() {
        if is_cut[start] {
            continue;
        }
        // Each node with its parent, breadth first.
        let mut part = vec![(start, start)];
        for next in 0.. {
            let Some(&(node, parent)) = part.get(next) else { break };
            sizes[node] = 1;
            part.extend(
                tree[node]
                    .iter()
                    .filter(|it| **it != parent && !is_cut[**it])
                    .map(|&it| (it, node)),
            );
        }
        let mut centre = start;
        for &(node, parent) in part.iter().rev() {
            if 2 * sizes[node] > part.len() {
                centre = node;
                break;
            }
            sizes[parent] += sizes[node];
        }
        is_cut[centre] = true;
        visit(centre, depth);
        parts.extend(tree[centre].iter().map(|&node| (node, depth + 1)));
    }
}
