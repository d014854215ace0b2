//! A loaded operator in one subscription or rule.
//!
//! Its inputs, extractors and `PerKey` stay in the broker. So only its plain fields are lost when it
//! is made again, which happens after a failure and for a new version.

use std::rc::{Rc, Weak};

use super::bound::Bound;
use super::called::Called;
use super::instance::{Answers, Failure, Instance};
use super::plugin::Plugin;
use crate::query::filter::{Argument, Constant, Expr, Mistake};
use crate::query::operator::{Arguments, Built, Saved};
use crate::query::stream::{Operator, Results};
use crate::query::wasm::{Ask, Call, KnownEvents, Reader, Role, Writer, Written};
use crate::types::event::Event;
use crate::types::time::Time;

/// No operator binds more, beside one for each argument.
const MOST_LEFT_OUT: usize = 16;

/// The operator's number in its instance, or the number of a wrong argument and what is wrong.
type Made = Result<usize, (usize, String)>;

/// A call as the module sees it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Signature {
    arguments: Vec<u8>,
    /// The number and the role of each argument that it has bound, in order.
    bindings: Vec<(usize, u8)>,
}

fn make(
    plugin: &Plugin,
    instance: &Instance,
    arguments: &[u8],
    mut bind: impl FnMut(usize, Role) -> Option<usize>,
) -> Result<Made, Failure> {
    let answers: &mut Answers<'_> = &mut |ask, message, answer| {
        (ask == Ask::Bind).then_some(())?;
        answer.count(bind(message.count()?, Role::read(message)?)?);
        Some(())
    };
    plugin.call(
        instance,
        Call::Make,
        |out| out.raw(arguments),
        answers,
        |reply| {
            Some(if reply.truth()? {
                Ok(reply.count()?)
            } else {
                Err((reply.count()?, reply.line()?))
            })
        },
    )
}

fn discard(plugin: &Plugin, instance: &Instance, id: usize) {
    if !instance.is_broken() {
        _ = plugin.call(
            instance,
            Call::Drop,
            |out| out.count(id),
            &mut |_, _, _| None,
            |_| Some(()),
        );
    }
}

impl Signature {
    /// Makes the operator again, on the arguments that are bound already.
    fn remake(
        &self,
        plugin: &Plugin,
        instance: &Instance,
    ) -> Result<Result<usize, String>, Failure> {
        let mut bindings = Vec::new();
        let made = make(plugin, instance, &self.arguments, |argument, role| {
            bindings.push((argument, role as u8));
            Some(bindings.len() - 1)
        })?;
        Ok(match made {
            Ok(id) if bindings == self.bindings => Ok(id),
            Ok(id) => {
                discard(plugin, instance, id);
                Err("takes its arguments as other types".to_owned())
            }
            Err((_, why)) => Err(format!("refuses a call that is in use: {why}")),
        })
    }

    /// Says why `plugin` cannot serve this call.
    pub fn try_on(&self, plugin: &Plugin) -> Result<(), String> {
        let failed = |why| format!("fails on a call that is in use: {why}");
        let instance = plugin.instance().map_err(failed)?;
        self.remake(plugin, &instance).map_err(failed)?.map(|id| discard(plugin, &instance, id))
    }
}

pub(super) fn build(called: Rc<Called>, call: &mut Arguments<'_, '_>) -> Built {
    let (plugin, given) = (called.plugin(), call.take_all());
    let mut arguments = Writer::default();
    arguments.list(&given, write_argument);
    let places =
        Vec::from_iter([call.mistake("").at].into_iter().chain(given.iter().map(|it| it.at)));
    let mut unbound = Vec::from_iter(given.into_iter().map(Some));

    let (mut bound, mut bindings, mut mistake) = (Vec::new(), Vec::new(), None);
    let made = plugin.instance().and_then(|instance| {
        let made = make(&plugin, &instance, &arguments.0, |number, role| {
            let argument = match number.checked_sub(1) {
                Some(index) => Some(unbound.get_mut(index)?.take()?),
                None => (bindings.len() < places.len() + MOST_LEFT_OUT).then_some(None)?,
            };
            match Bound::new(argument, role, call)? {
                Ok(it) => bound.push(it),
                Err(found) => _ = mistake.get_or_insert(found),
            }
            bindings.push((number, role as u8));
            Some(bindings.len() - 1)
        })?;
        Ok((instance, made))
    });
    let (instance, made) =
        made.map_err(|_| call.mistake("has failed; the broker's log says why"))?;
    if let Some(mistake) = mistake {
        made.into_iter().for_each(|id| discard(&plugin, &instance, id));
        return Err(mistake);
    }
    let id = made.map_err(|(at, why)| Mistake::new(*places.get(at).unwrap_or(&places[0]), why))?;

    let signature = Rc::new(Signature { arguments: arguments.0, bindings });
    *called.calls.borrow_mut().entry(Rc::clone(&signature)).or_default() += 1;
    let made = (Rc::downgrade(&instance), id);
    let mut operator =
        Loaded { called, signature, bound, made, deadline: None, is_restored: false };
    operator.step(Call::Deadline, None, &mut Results::default());
    Ok(Box::new(operator))
}

fn write_argument<'w>(out: &'w mut Writer, argument: &Argument) -> &'w mut Writer {
    out.optional(argument.key.as_deref(), Writer::bytes);
    match &argument.value {
        Expr::Constant(Constant::Duration(span)) => {
            out.byte(Written::Duration as u8).number(span.as_millis() as u64)
        }
        Expr::Constant(constant) => out.byte(Written::Value as u8).value(&constant.value()),
        _ => out.byte(Written::Expression as u8),
    }
}

struct Loaded {
    called: Rc<Called>,
    signature: Rc<Signature>,
    bound: Vec<Bound>,
    /// The instance in which it was last made, and its number there.
    made: (Weak<Instance>, usize),
    deadline: Option<Time>,
    /// Whether its arguments have stored state, whose deadlines it has yet to see.
    is_restored: bool,
}

impl Loaded {
    /// After a failure it gives nothing. A deadline that has come is then tried a second later, so
    /// that its inputs and keys still get their ticks.
    fn step(&mut self, call: Call, event: Option<&Event<'_>>, out: &mut Results) {
        self.is_restored = false;
        if self.try_step(call, event, out).is_err() {
            let retry = out.now() + std::time::Duration::from_secs(1);
            self.deadline =
                self.bound.iter().filter_map(Bound::deadline).min().map(|it| it.max(retry));
        }
    }

    fn try_step(
        &mut self,
        call: Call,
        event: Option<&Event<'_>>,
        out: &mut Results,
    ) -> Result<(), Failure> {
        let plugin = self.called.plugin();
        let instance = plugin.instance()?;
        if self.made.0.as_ptr() != Rc::as_ptr(&instance) {
            let made = self.signature.remake(&plugin, &instance)?.map_err(Failure::Trap);
            self.made =
                (Rc::downgrade(&instance), made.inspect_err(|why| plugin.failures.note(why, 0))?);
        }
        let (known, id, now) = (&KnownEvents::default(), self.made.1, out.now());
        let (deadline, evictions, items) = plugin.call(
            &instance,
            call,
            |out| {
                event
                    .iter()
                    .fold(out.count(id).clock(now), |out, it| out.shared(&it.share(), known))
            },
            &mut |ask, message, answer| {
                self.bound.get_mut(message.count()?)?.answer(ask, (message, answer), known, out)
            },
            |reply| {
                let (deadline, evictions) = (reply.optional(Reader::time)?, reply.count()?);
                Some((deadline, evictions, reply.list(|it| it.item(known))?))
            },
        )?;
        self.deadline = deadline;
        (0..evictions.min(u16::MAX.into())).for_each(|_| out.count_eviction());
        items.into_iter().for_each(|item| out.emit(item));
        Ok(())
    }
}

impl Operator for Loaded {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        self.step(Call::Push, Some(event), out);
    }

    fn deadline(&self) -> Option<Time> {
        let unseen = self.bound.iter().filter(|_| self.is_restored).filter_map(Bound::deadline);
        unseen.chain(self.deadline).min()
    }

    fn tick(&mut self, out: &mut Results) {
        self.step(Call::Tick, None, out);
    }

    fn restore(&mut self, saved: Saved) {
        Bound::restore(&mut self.bound, saved);
        self.is_restored = true;
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(instance) = self.made.0.upgrade() {
            discard(&self.called.plugin(), &instance, self.made.1);
        }
        let mut calls = self.called.calls.borrow_mut();
        if let Some((signature, count @ 2..)) = calls.remove_entry(&self.signature) {
            calls.insert(signature, count - 1);
        }
    }
}
