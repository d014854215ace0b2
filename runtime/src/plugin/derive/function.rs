//! Functions that filters can call.

use std::rc::Rc;

use super::{Plugin, Recipe, Scalar, Services};
use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::{Env, Feature};
use crate::query::filter::{Callable, Fault, Value};
use crate::query::operator::{Arguments, Built, Operators};
use crate::query::stream::Parameter;
use crate::types::refusal::StartError;

/// A function that any filter can call: `near(lat, lon, 52.5, 13.4, km: 5)`.
///
/// The struct is one call's arguments, evaluated for one event. If one that is no `Option` is
/// missing or of another type, the function is not called and its value is unknown. It must give
/// the same value for the same arguments, since equal filters are evaluated once.
pub trait Function {
    /// What it gives.
    type Output: Scalar;

    /// Its value.
    fn call(self) -> Self::Output;
}

implemented_by!(Function);

/// A plug-in of which each evaluation makes one.
pub trait MakeFunction: Plugin {
    /// `values` has one for each parameter.
    fn make(settings: &Self::Settings, services: &Services, values: &[Value<'_>]) -> Option<Self>;
}

/// Offers the function `P`.
pub struct AsFunction<P: Plugin>(Rc<Recipe<P>>);

impl<P: Plugin> Feature<P::Settings> for AsFunction<P> {
    fn new(settings: &P::Settings, env: &mut Env) -> Result<Self, StartError> {
        Recipe::new(settings, env).map(Rc::new).map(Self)
    }
}

impl<P: MakeFunction + Function> Operators for AsFunction<P> {
    fn build(&self, _: &str, _: &mut Arguments<'_, '_>) -> Option<Built> {
        None
    }

    fn function(&self, name: &str) -> Option<Rc<dyn Callable>> {
        self.0.if_named(name).map(|_| Rc::clone(&self.0) as Rc<dyn Callable>)
    }
}

impl<P: MakeFunction + Function> Callable for Recipe<P> {
    fn parameter(&self, position: usize) -> Option<Parameter> {
        P::MANIFEST.parameters.get(position).copied()
    }

    fn call(&self, values: &[Value<'_>]) -> Result<Value<'static>, Fault> {
        let made = P::make(&self.settings, &self.services, values);
        Ok(made.map_or(Value::Null, |made| made.call().into_value()))
    }
}
