//! A closure, and the part of it that a broker can run.

use std::fmt;
use std::sync::Arc;

use super::support::Condition;

/// A condition on events of the type `E`, made by [`filter!`](crate::filter!). Clones share it.
pub struct Filter<E> {
    tree: Option<Arc<str>>,
    gap: Option<&'static str>,
    is_strict: bool,
    closure: Arc<dyn Fn(&E) -> bool + Send + Sync>,
}

impl<E> Filter<E> {
    pub(super) fn new(
        condition: Condition,
        is_strict: bool,
        closure: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (tree, gap) = condition.into_document();
        Self { tree: tree.map(Arc::from), gap, is_strict, closure: Arc::new(closure) }
    }

    /// What the broker can check, in the dialect `tree`, or `None` if it can check nothing.
    ///
    /// It lets through every event that [`matches`](Self::matches), and perhaps others.
    pub fn tree(&self) -> Option<&str> {
        self.tree.as_deref()
    }

    /// Why the [`tree`](Self::tree) lacks a part of the closure, or `None` if it has all of them.
    pub fn gap(&self) -> Option<&'static str> {
        self.gap
    }

    /// Whether [`strict_filter!`](crate::strict_filter!) has made it. A subscription with such a
    /// filter fails if it has a [`gap`](Self::gap).
    pub fn is_strict(&self) -> bool {
        self.is_strict
    }

    /// Runs the whole closure.
    pub fn matches(&self, event: &E) -> bool {
        (self.closure)(event)
    }
}

impl<E> Clone for Filter<E> {
    fn clone(&self) -> Self {
        Self { tree: self.tree.clone(), closure: Arc::clone(&self.closure), ..*self }
    }
}

impl<E> fmt::Debug for Filter<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter")
            .field("tree", &self.tree)
            .field("gap", &self.gap)
            .finish_non_exhaustive()
    }
}
