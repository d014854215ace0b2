//! From a parsed `where` to the filter and the tree of operators that run for it.

mod arguments;
mod budget;
#[cfg_attr(feature = "_guest", path = "guest_extractor.rs")]
mod extractor;
#[cfg(feature = "scopes")]
mod fail_closed;
mod functions;
mod input;
#[cfg(feature = "_operators")]
pub mod json;
#[cfg(all(feature = "_builtins", feature = "_operators"))]
pub mod json_source;
mod key;
mod keyed;
#[cfg(feature = "_operators")]
mod result;
#[cfg(feature = "_saved")]
mod stored;

use std::rc::Rc;

pub use self::arguments::{Arguments, FromArgument, Placed};
pub use self::budget::{Budget, Charge};
pub use self::extractor::Extractor;
use self::input::Union;
pub use self::input::{Input, Items};
pub use self::key::{By, Key};
pub use self::keyed::{Keyed, State};
#[cfg(feature = "_operators")]
pub use self::result::{Draft, MAX_RESULT};
#[cfg(feature = "_saved")]
pub use self::stored::*;
use crate::query::filter::{Call, Callable, Expr, Format, MAX_DEPTH, Mistake};
use crate::query::stream::{Operator, Selection};
use crate::types::registry::{Kind, Registry};

/// The operators and functions that a feature provides, or a pair of features.
pub trait Operators {
    /// Builds the operator that `arguments` belong to, or returns `None` if `name` is not its own.
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built>;

    /// The function `name`, if that is its own.
    fn function(&self, _name: &str) -> Option<Rc<dyn Callable>> {
        None
    }

    /// Why `name` is refused on its own, if it is only a part of one of its operators.
    fn explain_part(&self, _name: &str) -> Option<&'static str> {
        None
    }
}

/// An operator, or what is wrong with its call.
pub type Built = Result<Box<dyn Operator>, Mistake>;

impl Operators for () {
    fn build(&self, _: &str, _: &mut Arguments<'_, '_>) -> Option<Built> {
        None
    }
}

impl<A: Operators, B: Operators> Operators for (A, B) {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.0.build(name, arguments).or_else(|| self.1.build(name, arguments))
    }

    fn function(&self, name: &str) -> Option<Rc<dyn Callable>> {
        self.0.function(name).or_else(|| self.1.function(name))
    }

    fn explain_part(&self, name: &str) -> Option<&'static str> {
        self.0.explain_part(name).or_else(|| self.1.explain_part(name))
    }
}

/// What operators are built with.
#[derive(Clone, Copy)]
pub struct BuildContext<'a> {
    /// The product's operators.
    pub operators: &'a dyn Operators,
    /// Its payload formats.
    pub format: &'a Rc<dyn Format>,
    /// Names the feature that has an operator which it lacks.
    pub registry: &'a Registry,
    /// What the state of these operators counts against.
    pub budget: &'a Budget,
}

impl BuildContext<'_> {
    /// Binds the calls in `expr`. If it is an operator, the filter that comes with it lets through
    /// every event that the operator could have a use for.
    pub fn compile(self, mut expr: Expr) -> Result<Selection, Mistake> {
        if expr.is_deeper_than(MAX_DEPTH) {
            return Err(Mistake::new(0, format!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.bind_functions(&mut expr)?;
        let written = is_operator(&expr).then(|| Rc::new(expr.clone()));
        let mut builder = Builder::new(self);
        let (filter, operator) = if is_operator(&expr) {
            let operator = builder.operator(expr)?;
            let needs_all = builder.leaves.contains(&Expr::TRUE);
            (if needs_all { Expr::TRUE } else { Expr::Or(builder.leaves) }, Some(operator))
        } else {
            (builder.plain(expr, 0, 0)?, None)
        };
        let filter = (filter != Expr::TRUE).then(|| Rc::new(filter));
        Ok(Selection {
            filter,
            written,
            operator,
            #[cfg(feature = "_durable")]
            tree: builder.tree,
            ..Selection::default()
        })
    }

    /// Has `read` take all the arguments of a call that is no operator's.
    pub fn read<T>(
        self,
        mut call: Call,
        read: impl FnOnce(&mut Arguments<'_, '_>) -> Result<T, Mistake>,
    ) -> Result<T, Mistake> {
        call.arguments.iter_mut().try_for_each(|it| self.bind_functions(&mut it.value))?;
        let mut builder = Builder::new(self);
        let mut arguments = Arguments::new(call, self.budget.clone(), &mut builder)?;
        let made = read(&mut arguments)?;
        arguments.finish().map(|()| made)
    }

    fn bind_functions(self, expr: &mut Expr) -> Result<(), Mistake> {
        if let Expr::Call(call) = expr
            && let Some(function) = self.operators.function(&call.name)
        {
            functions::bind(call, function)?;
        }
        expr.children_mut().try_for_each(|child| self.bind_functions(child))
    }
}

/// Whether `expr` gives a stream of results, as opposed to judging one event.
pub(crate) fn is_operator(expr: &Expr) -> bool {
    match expr {
        Expr::Call(call) => call.is_operator(),
        Expr::Or(choices) => choices.iter().any(is_operator),
        _ => false,
    }
}

/// What an event must meet for `condition` to hold, whatever the earlier steps of a sequence were.
pub(crate) fn without_earlier_steps(condition: &Expr) -> Expr {
    let parts = match condition {
        Expr::And(parts) => parts,
        whole => std::slice::from_ref(whole),
    };
    let counts = |part: &&Expr| **part != Expr::TRUE && part.fields().all(|f| f.of_step == 0);
    let necessary: Vec<_> = parts.iter().filter(counts).cloned().collect();
    if necessary.is_empty() { Expr::TRUE } else { Expr::And(necessary) }
}

struct Builder<'a> {
    build_cx: BuildContext<'a>,
    /// For each condition that an operator tests, what an event must meet for it to hold.
    leaves: Vec<Expr>,
    #[cfg(feature = "_durable")]
    tree: Option<Box<Tree>>,
}

impl<'a> Builder<'a> {
    fn new(build_cx: BuildContext<'a>) -> Self {
        Self {
            build_cx,
            leaves: Vec::new(),
            #[cfg(feature = "_durable")]
            tree: None,
        }
    }

    fn operator(&mut self, expr: Expr) -> Built {
        let call = match expr {
            Expr::Call(call) => *call,
            Expr::Or(choices) => {
                let inputs = choices.into_iter().map(|choice| self.input(choice, 0));
                return Ok(Box::new(Union(inputs.collect::<Result<_, _>>()?)));
            }
            condition => return Ok(Box::new(Union(vec![self.input(condition, 0)?]))),
        };
        let (name, at, operators) = (call.name.clone(), call.at, self.build_cx.operators);
        let leaves_before = self.leaves.len();
        let budget = self.build_cx.budget;
        #[cfg(feature = "_durable")]
        let budget = &self.tree.get_or_insert_default().begin_call(budget);
        let mut arguments = Arguments::new(call, budget.clone(), self)?;
        let Some(built) = operators.build(&name, &mut arguments) else {
            return Err(self.unknown(&name, at));
        };
        let operator = built.and_then(|operator| arguments.finish().map(|()| operator))?;
        #[cfg(feature = "_durable")]
        let operator = self.tree.get_or_insert_default().end_call(budget, operator);
        if self.leaves.len() == leaves_before {
            // One without inputs judges every event for itself.
            self.leaves.push(Expr::TRUE);
        }
        Ok(operator)
    }

    /// Binds a condition that an operator will test, and has the events that could meet it routed.
    fn condition(&mut self, expr: Expr, at: usize, earlier_steps: u8) -> Result<Expr, Mistake> {
        let condition = self.plain(expr, at, earlier_steps)?;
        let leaf = without_earlier_steps(&condition);
        // One condition's fault must not hide an event from the others.
        self.leaves.push(if leaf == Expr::TRUE { leaf } else { Expr::IsTrue(Box::new(leaf)) });
        Ok(condition)
    }

    /// Checks an expression in which no operator may stand.
    fn plain(&self, expr: Expr, at: usize, earlier_steps: u8) -> Result<Expr, Mistake> {
        for node in expr.nodes() {
            match node {
                Expr::Call(call) if call.is_operator() => return Err(self.misplaced(call)),
                Expr::Field(field) | Expr::Required(field) if field.of_step > earlier_steps => {
                    let step = field.of_step;
                    let message =
                        format!("`${step}` can only be read by a later step of a sequence");
                    return Err(Mistake::new(at, message));
                }
                _ => {}
            }
        }
        Ok(expr)
    }

    fn misplaced(&self, call: &Call) -> Mistake {
        if !self.build_cx.registry.provides(Kind::Operator, &call.name) {
            return self.unknown(&call.name, call.at);
        }
        let message =
            format!("`{}` is an operator, and cannot stand inside a condition", call.name);
        Mistake::new(call.at, message)
    }

    fn unknown(&self, name: &str, at: usize) -> Mistake {
        match self.build_cx.operators.explain_part(name) {
            Some(message) => Mistake::new(at, message),
            None => {
                let registry = self.build_cx.registry;
                let mut message = registry.unknown(Kind::Operator, name).message().to_owned();
                let functions: Vec<_> = registry.names(Kind::Function).collect();
                if !functions.is_empty() {
                    message += &format!("; its functions are {}", functions.join(", "));
                }
                Mistake::new(at, message)
            }
        }
    }
}
