//! A derived operator as one of a product's [`Operators`].

use super::{Plugin, Recipe, Services};
use crate::plugin::Operator;
use crate::query::operator::{Arguments, Built, Operators};

/// A plug-in of which each call in a subscription makes one.
pub trait MakeOperator: Plugin {
    /// Makes the operator of `call`.
    fn make(settings: &Self::Settings, services: &Services, call: &mut Arguments<'_, '_>) -> Built;
}

/// The last step of making an operator whose struct is the operator itself.
pub fn use_as_operator<O: Operator + 'static>(operator: O, _: &mut Arguments<'_, '_>) -> Built {
    Ok(Box::new(operator))
}

/// Offers the operator `P`.
pub struct AsOperator<P: Plugin>(Recipe<P>);

impl<P: Plugin> AsOperator<P> {
    /// Each that it makes gets these settings and services.
    pub fn new(settings: &P::Settings, services: &Services) -> Self {
        Self(Recipe::new(settings, services))
    }
}

impl<P: Plugin> Default for AsOperator<P> {
    fn default() -> Self {
        Self(Recipe::default())
    }
}

impl<P: MakeOperator> Operators for AsOperator<P> {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.0.if_named(name).map(|recipe| P::make(&recipe.settings, &recipe.services, arguments))
    }
}
