//! The arguments of a call, taken one by one as the types that a plug-in wants.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::rc::Rc;
use std::time::Duration;

use super::{Budget, Builder, Input};
use crate::query::filter::{Argument, Call, Constant, Expr, Format, Mistake};

/// What is left of a call's arguments. Any that a plug-in does not take is a mistake.
pub struct Arguments<'a, 'w> {
    name: Box<str>,
    at: usize,
    left: VecDeque<Argument>,
    /// The keys that have been asked for.
    keys: Vec<&'static str>,
    budget: Budget,
    builder: &'a mut Builder<'w>,
}

/// A type that an argument can be read as.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of an operator or a policy",
    note = "one is a `Duration`, `usize`, `i64`, `f64`, `bool`, `String`, `Extractor`, `By` or `Input`, or an `Option` or `Vec` of one"
)]
pub trait FromArgument: Sized {
    /// Reads `argument`, which is one of `call`'s.
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake>;

    /// What stands for the argument if it is left out. `None` makes that a mistake.
    fn if_missing() -> Option<Self> {
        None
    }

    /// The same, for a type that needs something of the call.
    fn if_missing_from(_call: &Arguments<'_, '_>) -> Option<Self> {
        Self::if_missing()
    }
}

impl<'a, 'w> Arguments<'a, 'w> {
    pub(super) fn new(
        call: Call,
        budget: Budget,
        builder: &'a mut Builder<'w>,
    ) -> Result<Self, Mistake> {
        let mut keys = foldhash::HashSet::default();
        for Argument { key, at, .. } in &call.arguments {
            if let Some(key) = key.as_ref().filter(|key| !keys.insert(*key)) {
                return Err(Mistake::new(*at, format!("`{key}` is given twice")));
            }
        }
        let Call { name, arguments, at, .. } = call;
        Ok(Self { name, at, left: arguments.into(), keys: Vec::new(), budget, builder })
    }

    /// Takes the next argument without a key. `what` names it if it is missing: "a filter".
    pub fn positional<T: FromArgument>(&mut self, what: &str) -> Result<T, Mistake> {
        self.take(None, what)
    }

    /// Takes the argument `key: value`.
    pub fn named<T: FromArgument>(&mut self, key: &'static str) -> Result<T, Mistake> {
        self.keys.push(key);
        self.take(Some(key), &format!("`{key}:`"))
    }

    /// Takes the arguments with a key that are `wanted`, whatever those keys are.
    pub fn all_named(&mut self, wanted: impl Fn(&Argument) -> bool) -> Vec<Argument> {
        let is_taken = |argument: &Argument| argument.key.is_some() && wanted(argument);
        let (taken, left): (Vec<_>, _) = self.left.drain(..).partition(is_taken);
        self.left = left.into();
        taken
    }

    /// Takes all that are left, as they were written.
    #[cfg(feature = "wasm")]
    pub(crate) fn take_all(&mut self) -> Vec<Argument> {
        std::mem::take(&mut self.left).into()
    }

    fn take<T: FromArgument>(&mut self, key: Option<&str>, what: &str) -> Result<T, Mistake> {
        let position = self.left.iter().position(|argument| argument.key.as_deref() == key);
        match position.and_then(|position| self.left.remove(position)) {
            Some(argument) => T::read(argument, self),
            None => {
                T::if_missing_from(self).ok_or_else(|| self.mistake(format_args!("needs {what}")))
            }
        }
    }

    /// Binds a condition that the operator tests by itself, and which may read so many
    /// `earlier_steps` as `$1.field`.
    #[cfg(feature = "sequence")]
    pub(crate) fn condition(
        &mut self,
        argument: Argument,
        earlier_steps: u8,
    ) -> Result<Expr, Mistake> {
        self.builder.condition(argument.value, argument.at, earlier_steps)
    }

    /// The product's payload formats.
    pub fn format(&self) -> &Rc<dyn Format> {
        self.builder.build_cx.format
    }

    /// What the operator's state counts against.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// A mistake in the call as a whole. The message continues the plug-in's name: "needs …".
    pub fn mistake(&self, message: impl std::fmt::Display) -> Mistake {
        Mistake::new(self.at, format!("`{}` {message}", self.name))
    }

    pub(super) fn finish(self) -> Result<(), Mistake> {
        let Some(Argument { key, at, .. }) = self.left.front() else { return Ok(()) };
        let name = &self.name;
        Err(Mistake::new(
            *at,
            match key {
                None => format!("`{name}` takes no more arguments without a key"),
                Some(key) if self.keys.is_empty() => format!("`{name}` takes no `{key}:`"),
                Some(key) => {
                    format!("`{name}` takes no `{key}:`; it takes {}:", self.keys.join(":, "))
                }
            },
        ))
    }
}

impl<T: FromArgument> FromArgument for Option<T> {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        T::read(argument, call).map(Some)
    }

    fn if_missing() -> Option<Self> {
        Some(None)
    }
}

/// All the arguments without a key that are left.
impl<T: FromArgument> FromArgument for Vec<T> {
    fn read(first: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        let first = T::read(first, call);
        std::iter::once(first)
            .chain(std::iter::from_fn(|| call.positional("").transpose()))
            .collect()
    }

    fn if_missing() -> Option<Self> {
        Some(Self::new())
    }
}

/// An argument with its place, for a mistake that shows only beside the other arguments.
#[derive(Clone, Copy, Debug)]
pub struct Placed<T> {
    /// What it was read as.
    pub value: T,
    /// Its byte offset in the source.
    pub at: usize,
}

impl<T: FromArgument> FromArgument for Placed<T> {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        Ok(Self { at: argument.at, value: T::read(argument, call)? })
    }
}

/// An expression without calls, which the plug-in evaluates on values of its own.
impl FromArgument for Expr {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        call.builder.plain(argument.value, argument.at, 0)
    }
}

/// As it was written, for a plug-in that looks into it.
impl FromArgument for Argument {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        Ok(argument)
    }
}

impl FromArgument for Input {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        call.builder.input(argument.value, argument.at)
    }
}

impl FromArgument for String {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        let text = match &argument.value {
            Expr::Constant(constant) => constant.value().as_str().map(str::to_owned),
            _ => None,
        };
        text.ok_or_else(|| Mistake::new(argument.at, "expected text in quotes"))
    }
}

impl FromArgument for Duration {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        match argument.value {
            Expr::Constant(Constant::Duration(span)) if span.as_millis() > 0 => Ok(span),
            _ => Err(Mistake::new(argument.at, "expected a duration above zero, such as `5s`")),
        }
    }
}

impl FromArgument for usize {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        let count = match argument.value {
            Expr::Constant(Constant::Int(int)) => Self::try_from(int).ok(),
            _ => None,
        };
        count.ok_or_else(|| Mistake::new(argument.at, "expected a whole number"))
    }
}

impl FromArgument for NonZeroU64 {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        let count = match argument.value {
            Expr::Constant(Constant::Int(int)) => u64::try_from(int).ok().and_then(Self::new),
            _ => None,
        };
        count.ok_or_else(|| Mistake::new(argument.at, "expected a whole number above zero"))
    }
}
