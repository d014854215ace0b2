//! A closure, and the part of it that a broker can run.

use std::fmt;
use std::sync::Arc;

/// A condition on events of the type `E`, made by [`filter!`](crate::query::filter!). Clones share it.
pub struct Filter<E> {
    tree: Option<Arc<str>>,
    closure: Arc<dyn Fn(&E) -> bool + Send + Sync>,
}

impl<E> Filter<E> {
    pub(super) fn new(
        tree: Option<String>,
        closure: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { tree: tree.map(Arc::from), closure: Arc::new(closure) }
    }

    /// What the broker can check, in the dialect `tree`, or `None` if it can check nothing.
    ///
    /// It lets through every event that [`matches`](Self::matches), and perhaps others.
    pub fn tree(&self) -> Option<&str> {
        self.tree.as_deref()
    }

    /// Runs the whole closure.
    pub fn matches(&self, event: &E) -> bool {
        (self.closure)(event)
    }
}

impl<E> Clone for Filter<E> {
    fn clone(&self) -> Self {
        Self { tree: self.tree.clone(), closure: Arc::clone(&self.closure) }
    }
}

impl<E> fmt::Debug for Filter<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").field("tree", &self.tree).finish_non_exhaustive()
    }
}
