//! Inside a module: the operators that subscriptions have made of one plug-in.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use slab::Slab;

use super::{Given, Server, settings_of};
use crate::plugin::derive::{MakeOperator, Services};
use crate::query::filter::{self, Argument, Binding, Constant, Expr, Format};
use crate::query::operator::{Budget, BuildContext};
use crate::query::stream::{Operator, Results};
use crate::query::wasm::imports::KNOWN;
use crate::query::wasm::{Call, KnownEvents, Reader, Writer, Written};
use crate::types::registry::Registry;

/// What the `Keyed` tables of one plug-in may hold together. A `PerKey` is held by the broker.
const KEYED_MEMORY: u64 = 8 << 20;

/// Starts the operator `P`.
pub fn operator<P: MakeOperator>(given: &Given<'_>) -> Result<Server, String> {
    let (settings, services) = (settings_of::<P>(given)?, Services::default());
    let (format, budget) = (Rc::new(()) as Rc<dyn Format>, Budget::new(KEYED_MEMORY));
    // One operator may be the input of another, so the table is not borrowed while any runs.
    let all = RefCell::new(Slab::<Rc<RefCell<Box<dyn Operator>>>>::new());
    Ok(Box::new(move |call, message, reply| {
        match call {
            Call::Make => {
                let (format, budget, registry) = (&format, &budget, &Registry::EMPTY);
                let build_cx = BuildContext { operators: &(), format, registry, budget };
                let call = read_call(P::MANIFEST.name, message)?;
                match build_cx.read(call, |arguments| P::make(&settings, &services, arguments)) {
                    Ok(made) => {
                        reply.byte(true).count(all.borrow_mut().insert(Rc::new(made.into())))
                    }
                    Err(mistake) => reply.byte(false).count(mistake.at).bytes(mistake.message),
                };
            }
            Call::Drop => drop(all.borrow_mut().try_remove(message.count()?)?),
            _ => {
                let operator = Rc::clone(all.borrow().get(message.count()?)?);
                let outer = KNOWN.replace(KnownEvents::default());
                step(&mut **operator.borrow_mut(), call, message, reply)?;
                KNOWN.set(outer);
            }
        }
        Some(())
    }))
}

/// An argument's place is its number, counted from 1, by which the broker knows it.
fn read_call(name: &str, message: &mut Reader<'_>) -> Option<filter::Call> {
    let mut numbers = 1..;
    let arguments = message.list(|message| {
        let key = message.optional(Reader::text)?.map(Box::from);
        let value = match Written::read(message)? {
            Written::Expression => Expr::And(Vec::new()),
            Written::Value => Expr::Constant(message.value()?.to_constant()),
            Written::Duration => {
                Expr::Constant(Constant::Duration(Duration::from_millis(message.number()?)))
            }
        };
        Some(Argument { key, value, at: numbers.next()? })
    })?;
    Some(filter::Call { name: name.into(), arguments, at: 0, function: Binding::default() })
}

fn step(
    operator: &mut dyn Operator,
    call: Call,
    message: &mut Reader<'_>,
    reply: &mut Writer,
) -> Option<()> {
    let mut results = Results::at(message.clock()?);
    let items = match call {
        Call::Push => {
            let event = KNOWN.with_borrow(|known| message.shared(known))?;
            results.intercept(|out| operator.push(&event.view(), out))
        }
        Call::Tick => results.intercept(|out| operator.tick(out)),
        Call::Deadline => Vec::new(),
        _ => return None,
    };
    reply.optional(operator.deadline(), Writer::time).count(results.finish().1 as usize);
    KNOWN.with_borrow(|known| _ = reply.list(&items, |out, item| out.item(item, known)));
    Some(())
}
