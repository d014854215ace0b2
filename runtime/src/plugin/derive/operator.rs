//! A derived operator as one of a product's [`Operators`].

use super::{Plugin, Recipe, Services};
use crate::plugin::{Env, Feature};
use crate::query::operator::{Arguments, Built, Operators};
use crate::query::stream::Operator;
use crate::types::refusal::StartError;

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

impl<P: Plugin> Feature<P::Settings> for AsOperator<P> {
    fn new(settings: &P::Settings, env: &mut Env) -> Result<Self, StartError> {
        Recipe::new(settings, env).map(Self)
    }
}

impl<P: MakeOperator> Operators for AsOperator<P> {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.0.if_named(name).map(|recipe| P::make(&recipe.settings, &recipe.services, arguments))
    }
}
