//! Which plug-ins rules and scopes call, so that one in use is not unloaded.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::filter::Expr;

/// A rule or a scope. It is listed for as long as it is held.
pub struct Caller {
    label: Rc<str>,
    calls: Vec<Box<str>>,
}

/// Keeps a [`Caller`] on the list.
pub type Listed = Rc<Caller>;

/// All of them. Clones are one list.
#[derive(Clone, Default)]
pub struct Callers(Rc<RefCell<Vec<Weak<Caller>>>>);

impl Callers {
    /// Lists the rule or scope `label` as calling what its expressions do.
    pub fn add<'a>(&self, label: &Rc<str>, all: impl Iterator<Item = &'a Expr>) -> Listed {
        let calls = all.flat_map(calls_in).map(Box::from).collect();
        let caller = Rc::new(Caller { label: Rc::clone(label), calls });
        let mut listed = self.0.borrow_mut();
        if listed.len() == listed.capacity() {
            listed.retain(|it| it.strong_count() > 0);
        }
        listed.push(Rc::downgrade(&caller));
        caller
    }

    /// The labels of those that call `name`.
    pub fn of(&self, name: &str) -> Vec<String> {
        let listed = self.0.borrow();
        let calling =
            listed.iter().filter_map(Weak::upgrade).filter(|it| it.calls.contains(&name.into()));
        calling.map(|it| it.label.to_string()).collect()
    }
}

/// The names of the functions and operators that `expr` calls.
pub fn calls_in(expr: &Expr) -> impl Iterator<Item = &str> {
    expr.nodes().filter_map(|node| match node {
        Expr::Call(call) => Some(&*call.name),
        _ => None,
    })
}
