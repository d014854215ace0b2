//! How a plug-in reaches a service.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use super::{Plugin, Services};

impl Services {
    /// The place of the service `S`. It may be asked for before it is filled, so plug-ins can be
    /// made in any order.
    pub(crate) fn place<S: 'static>(&self) -> Rc<RefCell<Option<S>>> {
        let mut places = self.places.borrow_mut();
        let known = places.iter().find_map(|place| Rc::clone(place).downcast().ok());
        known.unwrap_or_else(|| {
            let place = Rc::new(RefCell::new(None));
            places.push(Rc::clone(&place) as Rc<dyn Any>);
            place
        })
    }
}

/// A plug-in's way to the service `S`: the type of a field marked `#[plugin(service)]`.
///
/// Such a field makes the plug-in require that service, so a product always has it.
pub struct Uses<S>(pub(crate) Rc<RefCell<Option<S>>>);

impl<S> Clone for Uses<S> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<S: Plugin> Uses<S> {
    /// Lends the service to `work`.
    ///
    /// # Panics
    ///
    /// If the service is in use further up the stack, as when two services call each other.
    #[inline]
    pub fn with<T>(&self, work: impl FnOnce(&mut S) -> T) -> T {
        let name = S::MANIFEST.name;
        match self.0.try_borrow_mut().as_deref_mut() {
            Ok(Some(service)) => work(service),
            Ok(None) => panic!("the service `{name}` is not in this product"),
            Err(_) => panic!("the service `{name}` was called from within itself"),
        }
    }
}

/// A type that a field marked `#[plugin(service)]` may have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not lead to a service",
    note = "a field marked `service` has the type `Uses<S>`, where `S` is a plug-in of the kind `service`"
)]
pub trait Found {
    /// The feature that the service is.
    const NAME: &'static str;

    /// Looks it up.
    fn find(services: &Services) -> Self;
}

impl<S: Plugin + crate::plugin::Service> Found for Uses<S> {
    const NAME: &'static str = S::MANIFEST.name;

    fn find(services: &Services) -> Self {
        Self(services.place())
    }
}
