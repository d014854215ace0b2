//! The paths into a payload that somebody names, as a tree.

use foldhash::HashMap;
use slab::Slab;

use super::members::Members;
use super::{FieldId, Targets};
use crate::query::filter::Step;

/// A place in the payload that is named, or lies on the way to one that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(u32);

impl Place {
    /// The whole payload.
    pub const ROOT: Self = Self(0);
}

#[derive(Default)]
pub(super) struct Node {
    pub targets: Targets,
    pub members: Members,
    pub elements: HashMap<u32, Place>,
    /// The last reading in which a format came here.
    pub entered_in: u64,
    /// Where it went on from here in that reading.
    pub entered: Vec<Place>,
}

impl Node {
    #[cfg(feature = "content")]
    fn is_unused(&self) -> bool {
        self.targets.is_empty() && self.members.is_empty() && self.elements.is_empty()
    }

    fn child(&self, step: &Step) -> Option<Place> {
        match step {
            Step::Name(name) => self.members.get(name.as_bytes()),
            Step::Index(index) => self.elements.get(index).copied(),
        }
    }
}

#[derive(Default)]
pub(super) struct Paths {
    /// None at all, or the root and its descendants.
    nodes: Slab<Node>,
    pub readings: u64,
}

impl Paths {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    #[inline]
    pub fn node(&self, place: Place) -> &Node {
        &self.nodes[place.0 as usize]
    }

    #[inline]
    pub fn node_mut(&mut self, place: Place) -> &mut Node {
        &mut self.nodes[place.0 as usize]
    }

    pub fn add(&mut self, path: &[Step], field: FieldId) {
        if self.is_empty() {
            self.nodes.insert(Node::default());
        }
        let mut place = Place::ROOT;
        for step in path {
            place = self.node(place).child(step).unwrap_or_else(|| {
                let child = Place(self.nodes.insert(Node::default()) as u32);
                match step {
                    Step::Name(name) => self.node_mut(place).members.insert(name.as_bytes(), child),
                    Step::Index(index) => self.node_mut(place).elements.insert(*index, child),
                };
                child
            });
        }
        self.node_mut(place).targets.push(field);
    }

    #[cfg(feature = "content")]
    pub fn remove(&mut self, path: &[Step], field: FieldId) {
        let mut way = vec![Place::ROOT];
        for (depth, step) in path.iter().enumerate() {
            let Some(child) = self.node(way[depth]).child(step) else { return };
            way.push(child);
        }
        self.node_mut(way[path.len()]).targets.retain(|target| *target != field);
        for (depth, step) in path.iter().enumerate().rev() {
            if !self.node(way[depth + 1]).is_unused() {
                return;
            }
            self.nodes.remove(way[depth + 1].0 as usize);
            match step {
                Step::Name(name) => self.node_mut(way[depth]).members.remove(name.as_bytes()),
                Step::Index(index) => self.node_mut(way[depth]).elements.remove(index),
            };
        }
        if self.node(Place::ROOT).is_unused() {
            self.nodes.clear();
        }
    }
}
