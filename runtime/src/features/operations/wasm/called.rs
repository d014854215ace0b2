//! The functions and operators that filters call by name.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Wasm;
use super::manifest::Kind;
use super::module::intern;
use super::operator::{self, Signature};
use super::plugin::Plugin;
use crate::query::filter::{Callable, Fault, Value};
use crate::query::operator::{Arguments, Built, Operators};
use crate::query::stream::Parameter;
use crate::query::wasm::Call;

/// What filters hold of a plug-in. It stays the same when a new version is loaded.
pub(super) struct Called {
    current: RefCell<Rc<Plugin>>,
    /// For an operator, how it is called, and by how many.
    pub calls: RefCell<BTreeMap<Rc<Signature>, usize>>,
}

impl Called {
    pub fn new(plugin: Rc<Plugin>) -> Self {
        Self { current: RefCell::new(plugin), calls: RefCell::default() }
    }

    /// The version that is loaded.
    pub fn plugin(&self) -> Rc<Plugin> {
        Rc::clone(&self.current.borrow())
    }

    pub fn replace(&self, plugin: Rc<Plugin>) {
        self.current.replace(plugin);
    }

    /// Says why the filters that call this version could not call `new`.
    pub fn check_successor(&self, new: &Plugin) -> Result<(), String> {
        let old = &self.plugin().declared;
        if old.kinds != new.declared.kinds {
            return Err("is of another kind".to_owned());
        } else if old.is(Kind::Function) && old.parameters != new.declared.parameters {
            return Err("has other parameters".to_owned());
        }
        self.calls.borrow().keys().try_for_each(|signature| signature.try_on(new))
    }
}

impl Callable for Called {
    fn parameter(&self, position: usize) -> Option<Parameter> {
        let plugin = self.plugin();
        let declared = plugin.declared.parameters.get(position)?;
        let (has_key, is_optional) = (declared.has_key, declared.is_optional);
        Some(Parameter { name: intern(&declared.name), has_key, is_optional })
    }

    fn call(&self, values: &[Value<'_>]) -> Result<Value<'static>, Fault> {
        let value = self.current.borrow().query(
            Call::Function,
            |out| values.iter().fold(out, |out, value| out.value(value)),
            |reply| reply.value().map(owned),
        );
        value.map_err(|_| Fault::Function)
    }
}

fn owned(value: Value<'_>) -> Value<'static> {
    match value {
        Value::Bool(truth) => Value::Bool(truth),
        Value::Int(int) => Value::Int(int),
        Value::Float(real) => Value::Float(real),
        other => other.as_str().map_or(Value::Null, |text| Value::Text(text.to_owned().into())),
    }
}

impl Wasm {
    fn called(&self, name: &str, kind: Kind) -> Option<Rc<Called>> {
        self.catalog().called.get(name).filter(|it| it.plugin().declared.is(kind)).cloned()
    }
}

impl Operators for Wasm {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.called(name, Kind::Operator).map(|called| operator::build(called, arguments))
    }

    fn function(&self, name: &str) -> Option<Rc<dyn Callable>> {
        self.called(name, Kind::Function).map(|called| called as _)
    }

    fn explain_part(&self, name: &str) -> Option<&'static str> {
        let why = "this is an operator, and cannot stand inside a condition";
        self.called(name, Kind::Operator).map(|_| why)
    }
}
