//! Topic filters with wildcards, as a tree of their levels.

use std::hash::{BuildHasher, Hasher};
use std::num::NonZeroU32;

use compact_str::CompactString;
use foldhash::fast::RandomState;
use slab::Slab;

use super::Table;
use crate::types::topics;

const ROOT: u32 = 0;

pub(super) struct Trie<V> {
    nodes: Slab<Node<V>>,
    /// The most that there have been since their memory was last given back.
    most_nodes: usize,
    /// The literal children of every node. One table for all costs a look-up one cache miss fewer
    /// than a table in each.
    edges: Table<Edge>,
    hasher: RandomState,
}

#[derive(Default)]
struct Node<V> {
    literal_children: u32,
    /// The children for `+` and `#`. The root is nobody's child, so they are not zero.
    one_level: Option<NonZeroU32>,
    all_levels: Option<NonZeroU32>,
    value: Option<V>,
}

struct Edge {
    parent: u32,
    child: u32,
    level: CompactString,
}

#[inline]
fn hash_edge(hasher: &RandomState, parent: u32, level: &str) -> u64 {
    let mut state = hasher.build_hasher();
    state.write_u32(parent);
    state.write(level.as_bytes());
    state.finish()
}

impl<V: Default> Default for Trie<V> {
    fn default() -> Self {
        let mut nodes = Slab::new();
        nodes.insert(Node::default());
        Self { nodes, most_nodes: 0, edges: Table::default(), hasher: RandomState::default() }
    }
}

impl<V: Default> Trie<V> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes.len() == 1
    }

    pub fn entry(&mut self, filter: &str) -> &mut V {
        let mut node = ROOT;
        for level in topics::levels(filter) {
            node = self.child(node, level).unwrap_or_else(|| self.add_child(node, level));
        }
        self.nodes[node as usize].value.get_or_insert_default()
    }

    pub fn remove(&mut self, filter: &str) {
        self.most_nodes = self.most_nodes.max(self.nodes.len());
        self.remove_below(ROOT, filter);
        // This passes over all the nodes that there have been, so it must be rare.
        if self.nodes.len() + 1024 < self.most_nodes / 64 {
            self.most_nodes = 0;
            self.nodes.shrink_to_fit();
        }
    }

    #[inline]
    pub fn visit(&self, topic: &str, visit: &mut impl FnMut(&V)) -> usize {
        if self.is_empty() {
            return 0;
        }
        if !topics::is_system(topic) {
            return self.walk(ROOT, Some(topic), visit);
        }
        let (level, rest) = topics::first_level(topic);
        self.literal_child(ROOT, level).map_or(0, |child| self.walk(child, rest, visit))
    }

    /// Recursion is as deep as the longest filter, which [`topics::MAX_LEVELS`] bounds.
    fn walk(&self, mut at: u32, mut topic: Option<&str>, visit: &mut impl FnMut(&V)) -> usize {
        let mut walked = 0;
        loop {
            walked += 1;
            let node = &self.nodes[at as usize];
            if let Some(child) = node.all_levels {
                self.nodes[child.get() as usize].value.iter().for_each(&mut *visit);
            }
            let Some((level, rest)) = topic.map(topics::first_level) else {
                node.value.iter().for_each(visit);
                return walked;
            };
            let literal =
                if node.literal_children > 0 { self.literal_child(at, level) } else { None };
            at = match (literal, node.one_level) {
                (Some(literal), Some(any)) => {
                    walked += self.walk(any.get(), rest, visit);
                    literal
                }
                (Some(literal), None) => literal,
                (None, Some(any)) => any.get(),
                (None, None) => return walked,
            };
            topic = rest;
        }
    }

    fn child(&self, parent: u32, level: &str) -> Option<u32> {
        match level {
            "+" => self.nodes[parent as usize].one_level.map(NonZeroU32::get),
            "#" => self.nodes[parent as usize].all_levels.map(NonZeroU32::get),
            _ => self.literal_child(parent, level),
        }
    }

    #[inline]
    fn literal_child(&self, parent: u32, level: &str) -> Option<u32> {
        let hash = hash_edge(&self.hasher, parent, level);
        let edge = self.edges.find(hash, |edge| edge.parent == parent && edge.level == level)?;
        Some(edge.child)
    }

    fn add_child(&mut self, parent: u32, level: &str) -> u32 {
        let child = self.nodes.insert(Node::default()) as u32;
        let node = &mut self.nodes[parent as usize];
        match level {
            "+" => node.one_level = NonZeroU32::new(child),
            "#" => node.all_levels = NonZeroU32::new(child),
            _ => {
                node.literal_children += 1;
                let edge = Edge { parent, child, level: level.into() };
                let hash = |edge: &Edge| hash_edge(&self.hasher, edge.parent, &edge.level);
                self.edges.find_or_insert(hash(&edge), |_| false, hash, || edge);
            }
        }
        child
    }

    /// Removes a filter's value, and then each node on its path that is left without a use.
    fn remove_below(&mut self, parent: u32, filter: &str) {
        let (level, rest) = topics::first_level(filter);
        let Some(child) = self.child(parent, level) else { return };
        match rest {
            Some(rest) => self.remove_below(child, rest),
            None => self.nodes[child as usize].value = None,
        }
        if let Node { literal_children: 0, one_level: None, all_levels: None, value: None } =
            self.nodes[child as usize]
        {
            self.remove_child(parent, child, level);
        }
    }

    fn remove_child(&mut self, parent: u32, child: u32, level: &str) {
        self.nodes.remove(child as usize);
        let node = &mut self.nodes[parent as usize];
        match level {
            "+" => node.one_level = None,
            "#" => node.all_levels = None,
            _ => {
                node.literal_children -= 1;
                let hash = hash_edge(&self.hasher, parent, level);
                self.edges.remove(hash, |edge| edge.child == child);
            }
        }
    }
}
