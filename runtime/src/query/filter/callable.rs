//! Functions that plug-ins add to filters.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::{Fault, Value};
use crate::query::stream::Parameter;

/// A function that a filter can call.
pub trait Callable {
    /// One of its parameters.
    fn parameter(&self, position: usize) -> Option<Parameter>;

    /// Its value, given one for each parameter.
    fn call(&self, values: &[Value<'_>]) -> Result<Value<'static>, Fault>;
}

/// The function that a [`Call`](super::Call) has been found to name, if any. It follows from the
/// name, so it takes no part in comparing trees.
#[derive(Clone, Default)]
pub struct Binding(pub Option<Rc<dyn Callable>>);

impl PartialEq for Binding {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Binding {}

impl Hash for Binding {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "bound" } else { "unbound" })
    }
}
