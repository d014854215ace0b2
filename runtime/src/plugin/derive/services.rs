//! The registry through which plug-ins find services.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

/// A product's services by their type. Clones are the same registry.
#[derive(Clone, Default)]
pub struct Services {
    pub(super) places: Rc<RefCell<Vec<Rc<dyn Any>>>>,
    /// Lets policies read payload fields, as in `by: symbol`.
    #[cfg(feature = "_calls")]
    pub(super) format: Option<Rc<dyn crate::query::filter::Format>>,
}
