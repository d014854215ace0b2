//! One loaded plug-in. It has an instance of its own, which is replaced after a failure.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::instance::{Answers, Failure, Instance, Limits};
use super::manifest::Declared;
use super::module::intern;
use crate::plugin::Context;
use crate::query::wasm::{Ask, Call, Reader, Writer};

/// Between two reports, a plug-in's failures may take as long as so many calls that use up their fuel.
const FAILURES_PER_REPORT: u64 = 10;
/// Starting an instance takes about as long as so much fuel.
const FUEL_PER_START: u64 = 100_000;

pub(super) struct Plugin {
    pub name: &'static str,
    pub declared: Declared,
    /// The names and texts of its settings.
    pub settings: Vec<(String, String)>,
    pub limits: Limits,
    pub failures: Failures,
    pub holdings: super::context::Holdings,
    code: wasmi::Module,
    instance: RefCell<Option<Rc<Instance>>>,
}

#[derive(Default)]
pub(super) struct Failures {
    pub total: Cell<u64>,
    /// The cause of the last that was not a pause.
    pub last: RefCell<Option<Failure>>,
    unreported: Cell<u64>,
    /// The fuel that those have cost.
    wasted: Cell<u64>,
}

impl Plugin {
    pub fn start(
        declared: Declared,
        code: wasmi::Module,
        settings: Vec<(String, String)>,
        limits: Limits,
    ) -> Result<Self, String> {
        let (failures, holdings, instance) = Default::default();
        let name = intern(&declared.name);
        let plugin = Self { name, declared, settings, limits, failures, holdings, code, instance };
        plugin.instance().map_err(|why| format!("the plug-in `{name}` cannot start: {why}"))?;
        Ok(plugin)
    }

    /// Its instance, which is new if the last has failed.
    #[inline]
    pub fn instance(&self) -> Result<Rc<Instance>, Failure> {
        let running = self.instance.borrow().clone();
        running.map_or_else(|| self.instantiate().inspect_err(|why| self.note(why)), Ok)
    }

    #[cold]
    fn instantiate(&self) -> Result<Rc<Instance>, Failure> {
        let allowed = FAILURES_PER_REPORT * self.limits.fuel.max(FUEL_PER_START);
        if self.failures.wasted.get() >= allowed {
            return Err(Failure::Paused);
        }
        let instance = Rc::new(Instance::new(&self.code, self.limits)?);
        let refusal = instance.call(
            Call::Start,
            |out| {
                out.bytes(self.name).list(&self.settings, |out, it| out.bytes(&it.0).bytes(&it.1))
            },
            &mut |ask, message, _| (ask == Ask::Log).then(|| self.log(message))?,
            |reply| reply.optional(Reader::line),
        )?;
        refusal.map_or(Ok(()), |why| Err(Failure::Trap(why)))?;
        self.instance.replace(Some(Rc::clone(&instance)));
        Ok(instance)
    }

    /// Makes a call in which the plug-in can only log.
    #[inline]
    pub fn query<T>(
        &self,
        call: Call,
        write: impl FnOnce(&mut Writer) -> &mut Writer,
        read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
    ) -> Result<T, Failure> {
        self.call(&*self.instance()?, call, write, &mut |_, _, _| None, read)
    }

    /// Makes a call of one of its instances, as [`Instance::call`] does.
    #[inline]
    pub fn call<T>(
        &self,
        instance: &Instance,
        call: Call,
        write: impl FnOnce(&mut Writer) -> &mut Writer,
        answers: &mut Answers<'_>,
        read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
    ) -> Result<T, Failure> {
        let answers: &mut Answers<'_> = &mut |ask, message, answer| match ask {
            Ask::Log => self.log(message),
            _ => answers(ask, message, answer),
        };
        instance.call(call, write, answers, read).inspect_err(|why| {
            // If its input has failed in the same instance, that is noted, and is the cause.
            if self.instance.borrow_mut().take_if(|it| it.is_broken()).is_some() {
                self.note(why);
            }
        })
    }

    fn log(&self, message: &mut Reader<'_>) -> Option<()> {
        let level = log::Level::iter().nth(usize::from(message.byte()?).checked_sub(1)?)?;
        let text = message.line()?;
        log::log!(level, "the plug-in `{}` says: {text}", self.name);
        Some(())
    }

    #[cold]
    pub fn note(&self, failure: &Failure) {
        let Failures { total, last, unreported, wasted } = &self.failures;
        total.set(total.get() + 1);
        unreported.set(unreported.get() + 1);
        let cost = match failure {
            Failure::Paused => return,
            Failure::OutOfFuel => self.limits.fuel.max(FUEL_PER_START),
            _ => FUEL_PER_START,
        };
        wasted.set(wasted.get() + cost);
        last.replace(Some(failure.clone()));
    }

    pub fn has_failures_to_report(&self) -> bool {
        self.failures.unreported.get() > 0
    }

    /// Logs and counts the failures since the last report, and ends a pause.
    pub fn report_failures(&self, cx: &mut Context<'_>) {
        let Failures { last, unreported, wasted, .. } = &self.failures;
        wasted.set(0);
        let (count @ 1.., Some(cause)) = (unreported.take(), &*last.borrow()) else { return };
        let times = if count > 1 { format!(" {count} times") } else { String::new() };
        log::error!("the plug-in `{}` has failed{times}: {cause}", self.name);
        cx.counters.count_own(self.name, "failures", count);
    }

    /// The bytes of its instance's memory.
    pub fn size(&self) -> u64 {
        self.instance.borrow().as_ref().map_or(0, |it| it.size())
    }
}
