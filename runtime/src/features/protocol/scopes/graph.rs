//! All scopes, joined. A change makes a new graph, which then takes this one's place in one step.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::members::MemberIndex;
use super::scope::Scope;
use super::shape::{self, MAX_SCOPES};
use crate::types::topics;

/// A scope's place in one graph. Ids are in the order of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ScopeId(u32);

pub(super) type ScopeIds = SmallVec<[ScopeId; 4]>;

impl ScopeId {
    /// That of the clients which are in no other. Its name is empty.
    pub const OUTSIDE: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct Node {
    pub scope: Rc<Scope>,
    /// In the order of their names.
    pub parents: ScopeIds,
    pub depth: usize,
}

impl Node {
    pub fn name(&self) -> &str {
        &self.scope.definition.name
    }
}

pub(super) struct Graph {
    nodes: Vec<Node>,
    members: MemberIndex,
    /// Those whose import has a mapping.
    pub mapping_imports: Vec<ScopeId>,
    /// Those with a delivery policy.
    pub choosers: Vec<ScopeId>,
    /// By the name and then the value of a property, the scopes whose context it is in.
    pub contexts: HashMap<Box<str>, HashMap<Box<str>, Vec<ScopeId>>>,
    /// Whether an event can differ by the way that it takes.
    pub changes_events: bool,
    pub has_topic_interfaces: bool,
    /// For each mapping of topics, the topic filters of what it takes and gives.
    rewrites: Vec<(Box<str>, Box<str>)>,
}

impl Default for Graph {
    fn default() -> Self {
        Builder::of(vec![outside()]).finish()
    }
}

fn outside() -> Node {
    Node { scope: Rc::default(), parents: ScopeIds::new(), depth: 1 }
}

/// A graph whose scopes are joined, and are entered into its indexes one by one.
pub(super) struct Builder {
    graph: Graph,
    entered: usize,
}

impl Builder {
    pub fn new(scopes: &BTreeMap<String, Rc<Scope>>) -> Result<Self, String> {
        if scopes.len() > MAX_SCOPES {
            return Err(format!("a broker has at most {MAX_SCOPES} scopes"));
        }
        let shape = scopes.iter().map(|(name, it)| (name.as_str(), &it.definition.parents[..]));
        let shape = Vec::from_iter(shape);
        let depths = shape::depths(&shape).map_err(|mut flaws| flaws.swap_remove(0).why)?;
        let id_of =
            |name: &String| ScopeId(1 + shape.partition_point(|it| it.0 < name.as_str()) as u32);
        let mut nodes = vec![outside()];
        nodes.extend(scopes.values().zip(depths).map(|(scope, depth)| {
            let mut parents: ScopeIds = scope.definition.parents.iter().map(id_of).collect();
            parents.sort_unstable();
            Node { scope: Rc::clone(scope), parents, depth }
        }));
        Ok(Self::of(nodes))
    }

    fn of(nodes: Vec<Node>) -> Self {
        let graph = Graph {
            nodes,
            members: MemberIndex::default(),
            mapping_imports: Vec::new(),
            choosers: Vec::new(),
            contexts: HashMap::default(),
            changes_events: false,
            has_topic_interfaces: false,
            rewrites: Vec::new(),
        };
        Self { graph, entered: 0 }
    }

    /// Enters the next scope, if there is one, and says how many members and contexts it has.
    pub fn enter_next(&mut self) -> Option<usize> {
        let scope = Rc::clone(&self.graph.nodes.get(self.entered)?.scope);
        self.graph.enter(&scope, ScopeId(self.entered as u32));
        self.entered += 1;
        Some(scope.definition.members.len() + scope.definition.context.len())
    }

    pub fn finish(mut self) -> Graph {
        while self.enter_next().is_some() {}
        self.graph.rewrites.sort_unstable();
        self.graph.rewrites.dedup();
        self.graph
    }
}

impl Graph {
    fn enter(&mut self, scope: &Scope, id: ScopeId) {
        scope.definition.members.iter().for_each(|pattern| self.members.add(pattern, id));
        for (name, value) in &scope.definition.context {
            let values = self.contexts.entry(name.as_str().into()).or_default();
            values.entry(value.as_str().into()).or_default().push(id);
            self.changes_events = true;
        }
        for mapping in scope.export.mappings.iter().chain(&scope.import.mappings) {
            let mapping = mapping.borrow();
            let (from, to) = mapping.rewrites().unwrap_or(("#", "#"));
            self.rewrites.extend((!mapping.keeps_topics()).then(|| (from.into(), to.into())));
            self.changes_events = true;
        }
        self.mapping_imports.extend((!scope.import.mappings.is_empty()).then_some(id));
        self.choosers.extend(scope.delivery.is_some().then_some(id));
        self.has_topic_interfaces |=
            scope.definition.import.topics.is_some() || scope.definition.export.topics.is_some();
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Those with a name, by it.
    pub fn scopes(&self) -> impl Iterator<Item = &Rc<Scope>> {
        self.nodes[1..].iter().map(|node| &node.scope)
    }

    pub fn find(&self, name: &str) -> Option<ScopeId> {
        self.nodes.binary_search_by_key(&name, Node::name).ok().map(|at| ScopeId(at as u32))
    }

    /// The scopes of a client that has this name, or none. There is at least one.
    pub fn scopes_of(&self, name: Option<&str>) -> ScopeIds {
        let scopes = name.map(|name| self.members.scopes_of(name));
        scopes.filter(|scopes| !scopes.is_empty()).unwrap_or(smallvec![ScopeId::OUTSIDE])
    }

    /// A filter that matches each topic which mappings may turn into one that `filter` matches.
    pub fn widen<'f>(&self, filter: &'f str) -> Cow<'f, str> {
        let (mut wider, mut is_settled) = (Cow::from(filter), false);
        while !is_settled {
            is_settled = true;
            for (from, to) in &self.rewrites {
                if topics::overlap(to, &wider) {
                    let both = covering(&wider, from);
                    is_settled &= both == wider;
                    wider = both.into();
                }
            }
        }
        wider
    }
}

impl std::ops::Index<ScopeId> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, id: ScopeId) -> &Node {
        &self.nodes[id.index()]
    }
}

/// A topic filter that matches all that either of two does.
fn covering(first: &str, second: &str) -> String {
    let (mut first, mut second) = (topics::levels(first), topics::levels(second));
    let mut levels = Vec::new();
    while levels.last() != Some(&"#") {
        levels.push(match (first.next(), second.next()) {
            (None, None) => break,
            (Some("#") | None, _) | (_, Some("#") | None) => "#",
            (Some(a), Some(b)) if a == b => a,
            _ => "+",
        });
    }
    levels.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::topics::tests::{random_filter, random_topic};

    #[test]
    fn a_covering_filter_misses_nothing() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let (first, second, topic) =
                (random_filter(&mut rng), random_filter(&mut rng), random_topic(&mut rng));
            if topics::matches(&first, &topic) && !topics::is_system(&topic) {
                for both in [covering(&first, &second), covering(&second, &first)] {
                    assert!(topics::matches(&both, &topic), "{first} and {second} on {topic}");
                }
            }
        }
        assert_eq!(covering("a/b/c", "a/x/c"), "a/+/c");
    }
}
