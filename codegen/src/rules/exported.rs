//! Stand-ins for the functions and operators of extensions, whose code the compiler does not hold.
//! Of a call, it can check what the manifest says: the keys, and how many arguments a function has.

use brokersmith_model::{Kind, Model, Origin};
use brokersmith_runtime::wiring::filter::{Call, Expr, Mistake};
use brokersmith_runtime::wiring::operator::{Arguments, Built, Input, Operators};
use brokersmith_runtime::wiring::{Event, Operator, Results};

#[derive(Clone, Copy)]
pub(crate) struct Exported<'m>(pub &'m Model);

impl<'m> Exported<'m> {
    fn find(self, name: &str, kind: Kind) -> Option<&'m Origin> {
        let feature = self.0.features().iter().find(|it| it.name.eq_ignore_ascii_case(name))?;
        feature.origin.as_ref().filter(|origin| origin.kinds.contains(&kind))
    }

    pub fn is_function(self, call: &Call) -> bool {
        self.find(&call.name, Kind::Function).is_some()
    }

    /// Whether `expr` is the call of one's mapping or policy for scopes, which it then checks.
    pub fn check_for_scope(self, expr: &Expr, kind: Kind) -> Result<bool, Mistake> {
        let Expr::Call(call) = expr else { return Ok(false) };
        let others = [Kind::Mapping, Kind::DeliveryPolicy, Kind::PublishingPolicy];
        match self.find(&call.name, kind) {
            Some(it) => check_arguments(call, it).map(|()| true),
            None if others.iter().any(|other| self.find(&call.name, *other).is_some()) => {
                Err(Mistake::new(call.at, format!("`{}` is a plug-in for another key", call.name)))
            }
            None => Ok(false),
        }
    }

    /// Checks their calls in `expr`. A function's becomes a condition over its arguments, and an
    /// operator's loses its keys, so that what stands inside them is checked as usual.
    pub fn stand_in(self, expr: &mut Expr) -> Result<(), Mistake> {
        expr.children_mut().try_for_each(|child| self.stand_in(child))?;
        let Expr::Call(call) = expr else { return Ok(()) };
        if let Some(function) = self.find(&call.name, Kind::Function) {
            check_arguments(call, function)?;
            *expr = Expr::And(call.arguments.drain(..).map(|it| it.value).collect());
        } else if let Some(operator) = self.find(&call.name, Kind::Operator) {
            check_arguments(call, operator)?;
            call.arguments.iter_mut().for_each(|argument| argument.key = None);
        }
        Ok(())
    }
}

fn check_arguments(call: &Call, callee: &Origin) -> Result<(), Mistake> {
    let mut left: Vec<_> = callee.parameters.iter().collect();
    for argument in &call.arguments {
        let key = argument.key.as_deref();
        let mut keys = left.iter().map(|it| it.has_key.then_some(it.name.as_str()));
        let Some(position) = keys.position(|own| own == key) else {
            let extra = match key {
                None => "no more arguments without a key".to_owned(),
                Some(key) if callee.parameters.iter().any(|it| it.has_key && it.name == key) => {
                    format!("`{key}:` only once")
                }
                Some(key) => format!("no `{key}:`"),
            };
            return Err(Mistake::new(argument.at, format!("`{}` takes {extra}", call.name)));
        };
        // A parameter of an operator may take any number of arguments without a key.
        if key.is_some() || callee.kinds == [Kind::Function] {
            left.remove(position);
        }
    }
    Ok(())
}

impl Operators for Exported<'_> {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.find(name, Kind::Operator)?;
        Some(arguments.positional::<Vec<Input>>("").map(|_| Box::new(NeverRun) as _))
    }

    fn explain_part(&self, name: &str) -> Option<&'static str> {
        self.find(name, Kind::Operator).map(|_| "an operator cannot stand inside a condition")
    }
}

struct NeverRun;

impl Operator for NeverRun {
    fn push(&mut self, _: &Event<'_>, _: &mut Results) {}
}
