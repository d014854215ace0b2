//! Binding the calls of functions.

use std::rc::Rc;

use crate::query::filter::{Argument, Binding, Call, Callable, Constant, Expr, Mistake};

/// Gives `call` its function, and one argument for each parameter, in their order.
pub(super) fn bind(call: &mut Call, function: Rc<dyn Callable>) -> Result<(), Mistake> {
    let mut given = std::mem::take(&mut call.arguments);
    for parameter in (0..).map_while(|position| function.parameter(position)) {
        let key = parameter.has_key.then_some(parameter.name);
        let mut argument = match given.iter().position(|argument| argument.key.as_deref() == key) {
            Some(position) => given.remove(position),
            None if parameter.is_optional => Argument {
                key: key.map(Box::from),
                value: Expr::Constant(Constant::Null),
                at: call.at,
            },
            None => {
                let colon = if parameter.has_key { ":" } else { "" };
                let message =
                    format!("`{}` needs its argument `{}{colon}`", call.name, parameter.name);
                return Err(Mistake::new(call.at, message));
            }
        };
        if let Expr::Constant(Constant::Duration(span)) = argument.value {
            argument.value = Expr::constant(span.as_millis() as i128);
        }
        call.arguments.push(argument);
    }
    if let Some(Argument { key, at, .. }) = given.first() {
        let extra = key
            .as_ref()
            .map_or("more arguments without a key".to_owned(), |key| format!("such `{key}:`"));
        return Err(Mistake::new(*at, format!("`{}` takes no {extra}", call.name)));
    }
    call.function = Binding(Some(function));
    Ok(())
}
