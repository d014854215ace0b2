//! Inside a module: a plug-in of the kinds that combine.

use std::cell::{LazyCell, RefCell};

use super::{Given, Server, settings_of};
use crate::extension::plugged::Make;
use crate::extension::{Fields, Format};
use crate::plugin::context::Action;
use crate::plugin::derive::{Services, kinds};
use crate::plugin::{Authorizer, Context, Env, InputFilter, OutputFilter, Verdict};
use crate::query::wasm::imports::{deny, tell};
use crate::query::wasm::{Ask, Call, Judgement, Reader, Writer};
use crate::types::event::Identity;
use crate::types::refusal::Refusal;
use crate::types::registry::Registry;
use crate::types::time::Time;

/// A plug-in, and the context that it is lent.
pub struct Running<P> {
    plugin: P,
    cx: LazyCell<Context<'static>>,
}

impl<P> Running<P> {
    /// Runs `work` at the broker's time, and hands over what it has published.
    fn act<T>(&mut self, now: Time, work: impl FnOnce(&mut P, &mut Context<'_>) -> T) -> T {
        let cx = &mut *self.cx;
        cx.now = now;
        let outcome = work(&mut self.plugin, cx);
        while let Some(action) = cx.actions.pop_front() {
            match action {
                Action::Publish(event, _) => tell(Ask::Publish, |out| out.event(&event.view())),
                _ => deny("act on sessions"),
            }
        }
        outcome
    }
}

/// The kinds of a plug-in that a module can hold, beside functions and operators.
pub trait Roles<P> {
    /// Serves a call for one of these kinds.
    fn serve(it: &mut Running<P>, _: Call, _: &mut Reader<'_>, _: &mut Writer) -> Option<()>;
}

/// Starts `P`, which is a filter, a format or an authorizer, or several of those.
pub fn with_roles<P: Make<Kinds: Roles<P>>>(given: &Given<'_>) -> Result<Server, String> {
    let mut plugin = P::make(&settings_of::<P>(given)?, &Services::default());
    plugin.start().map_err(|why| why.to_string())?;
    let running = RefCell::new(Running { plugin, cx: LazyCell::new(context) });
    Ok(Box::new(move |call, message, reply| {
        P::Kinds::serve(&mut running.borrow_mut(), call, message, reply)
    }))
}

fn context() -> Context<'static> {
    let mut env = Env::new(&Registry::EMPTY);
    env.add_authorizer("", UnknownRights);
    Context::new(env, Time::default())
}

/// Without it, a module's context would take everything to be allowed.
struct UnknownRights;

impl Authorizer for UnknownRights {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        false
    }

    fn may_read(&self, _: &Identity, _: &str) -> bool {
        false
    }

    fn is_in_force(&self) -> bool {
        deny("ask about rights");
        true
    }
}

impl<P: Make> Roles<P> for () {
    fn serve(
        it: &mut Running<P>,
        call: Call,
        message: &mut Reader<'_>,
        _: &mut Writer,
    ) -> Option<()> {
        (call == Call::Stop).then_some(())?;
        it.act(message.clock()?, P::stop);
        Some(())
    }
}

/// Gives a kind the calls that it serves. Others go on to the rest of the plug-in's kinds.
macro_rules! roles {
    ($($kind:ident: $calls:pat => |$it:ident, $call:ident, $message:ident, $reply:ident| $serve:expr;)*) => {$(
        impl<P: $kind, Rest: Roles<P>> Roles<P> for (kinds::$kind, Rest) {
            fn serve(
                $it: &mut Running<P>,
                $call: Call,
                $message: &mut Reader<'_>,
                $reply: &mut Writer,
            ) -> Option<()> {
                match $call {
                    $calls => $serve,
                    _ => Rest::serve($it, $call, $message, $reply),
                }
            }
        }
    )*};
}

roles! {
    InputFilter: Call::Inbound => |it, call, message, reply| {
        let now = message.clock()?;
        message.with_event(|event, _| {
            write_verdict(reply, it.act(now, |plugin, cx| plugin.inbound(event, cx)))
        })
    };
    OutputFilter: Call::Outbound => |it, call, message, reply| {
        let (now, receiver) = (message.clock()?, message.identity()?);
        message.with_event(|event, _| {
            write_verdict(reply, Ok(it.act(now, |plugin, cx| plugin.outbound(event, &receiver, cx))))
        })
    };
    Format: Call::Format => |it, call, message, reply| {
        let is_read = message.with_event(|event, _| {
            Some(it.plugin.read(event, &mut Fields::at(0, reply.byte(true))))
        })?;
        reply.0[0] = is_read.into();
        Some(())
    };
    Authorizer: Call::MayPublish | Call::MayRead | Call::MayReadEvent | Call::MaySubscribe
        | Call::MayReadAny | Call::MayRun | Call::Grants => |it, call, message, reply| {
        reply.byte(authorize(&it.plugin, call, message)?);
        Some(())
    };
}

fn write_verdict(reply: &mut Writer, verdict: Result<Verdict, Refusal>) -> Option<()> {
    match verdict {
        Ok(Verdict::Pass) => reply.byte(Judgement::Pass as u8),
        Ok(Verdict::Replace(event)) => reply.byte(Judgement::Replace as u8).event(&event.view()),
        Ok(Verdict::Drop) => reply.byte(Judgement::Drop as u8),
        Err(refusal) => reply.byte(Judgement::Refuse as u8).refusal(&refusal),
    };
    Some(())
}

fn authorize(it: &impl Authorizer, call: Call, message: &mut Reader<'_>) -> Option<bool> {
    if !it.is_in_force() {
        return Some(call != Call::Grants);
    }
    let client = &message.identity()?;
    Some(match call {
        Call::MayPublish => it.may_publish(client, message.text()?),
        Call::MayRead => it.may_read(client, message.text()?),
        Call::MaySubscribe => it.may_subscribe(client, message.text()?),
        Call::MayReadAny => it.may_read_any(client, message.text()?),
        Call::MayRun => it.may_run(client, message.text()?),
        Call::Grants => it.grants(client, message.text()?),
        _ => message.with_event(|event, _| Some(it.may_read_event(client, event)))?,
    })
}
