//! The built-in functions.

use super::casts::cast;
use crate::query::filter::Type::{Boolean, Integer, Text};
use crate::query::filter::{Builtin, Expr, Mistake, Type};
use crate::query::syntax::{Node, Parse};

pub(super) struct Function {
    name: &'static str,
    /// `None` for a function that is just the cast of its argument.
    builtin: Option<Builtin>,
    /// The last is also the type of any further arguments.
    parameters: &'static [Type],
    fewest: usize,
    most: usize,
}

const ANY: usize = usize::MAX;

const FUNCTIONS: &[Function] = &[
    Function::new("ABS", Some(Builtin::Abs), &[Integer]),
    Function::new("BOOL", None, &[Boolean]),
    Function::new("CONCAT", Some(Builtin::Concat), &[Text]).taking(0, ANY),
    Function::new("CONCAT_WS", Some(Builtin::ConcatWith), &[Text]).taking(1, ANY),
    Function::new("INT", None, &[Integer]),
    Function::new("LEFT", Some(Builtin::Left), &[Text, Integer]),
    Function::new("LENGTH", Some(Builtin::Length), &[Text]),
    Function::new("LOWER", Some(Builtin::Lower), &[Text]),
    Function::new("RIGHT", Some(Builtin::Right), &[Text, Integer]),
    Function::new("STRING", None, &[Text]),
    Function::new("SUBSTRING", Some(Builtin::Substring), &[Text, Integer]).taking(2, 3),
    Function::new("TRIM", Some(Builtin::Trim), &[Text]),
    Function::new("UPPER", Some(Builtin::Upper), &[Text]),
];

/// Whether the language has a function of this name, which no plug-in can then have.
pub fn is_function(name: &str) -> bool {
    Function::named(name).is_some()
}

impl Function {
    const fn new(
        name: &'static str,
        builtin: Option<Builtin>,
        parameters: &'static [Type],
    ) -> Self {
        Self { name, builtin, parameters, fewest: parameters.len(), most: parameters.len() }
    }

    const fn taking(self, fewest: usize, most: usize) -> Self {
        Self { fewest, most, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name.eq_ignore_ascii_case(name))
    }

    pub fn apply(&self, at: usize, arguments: Vec<Node>) -> Parse {
        let Self { name, builtin, parameters, fewest, most } = *self;
        if !(fewest..=most).contains(&arguments.len()) {
            let count = match most {
                ANY => format!("{fewest} or more arguments"),
                1 => "1 argument".into(),
                _ if most == fewest => format!("{most} arguments"),
                _ => format!("{fewest} or {most} arguments"),
            };
            return Err(Mistake::new(at, format!("`{name}` takes {count}")));
        }
        let types = parameters.iter().chain(parameters.last().into_iter().cycle());
        let arguments = arguments.into_iter().zip(types).map(|(node, &to)| cast(node, to));
        let mut arguments = arguments.collect::<Parse<Vec<_>>>()?;
        match builtin {
            Some(builtin) => Node::gather(at, arguments, |values| Expr::Builtin(builtin, values)),
            // A bare attribute may stand for a Boolean, but `STRING(attribute)` may not.
            None if matches!(arguments[0].expr, Expr::Required(_)) => {
                arguments.remove(0).placed(at).wrap(|attribute| Expr::Cast(Text, attribute))
            }
            None => Ok(arguments.remove(0).placed(at)),
        }
    }
}
