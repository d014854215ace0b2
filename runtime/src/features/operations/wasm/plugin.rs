//! One loaded plug-in. It has an instance of its own, which is replaced after a failure.

use std::cell::RefCell;
use std::rc::Rc;

use super::failures::Failures;
use super::instance::{Answers, FUEL_PER_START, Failure, Instance, Limits};
use super::manifest::Declared;
use super::module::intern;
use crate::query::wasm::{Ask, Call, Reader, Writer};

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
        let note = |why: &_| self.failures.note(why, self.limits.fuel.max(FUEL_PER_START));
        running.map_or_else(|| self.instantiate().inspect_err(note), Ok)
    }

    #[cold]
    fn instantiate(&self) -> Result<Rc<Instance>, Failure> {
        if self.failures.are_too_costly(self.limits.fuel.max(FUEL_PER_START)) {
            return Err(Failure::Skipped);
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

    /// Makes a [`query`](Self::query) whose answer is yes or no.
    #[inline]
    pub fn ask(
        &self,
        call: Call,
        write: impl FnOnce(&mut Writer) -> &mut Writer,
    ) -> Result<bool, Failure> {
        self.query(call, write, |reply| reply.truth())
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
                self.failures.note(why, instance.cost_of_failure());
            }
        })
    }

    fn log(&self, message: &mut Reader<'_>) -> Option<()> {
        let level = log::Level::iter().nth(usize::from(message.byte()?).checked_sub(1)?)?;
        let text = message.line()?;
        if log::log_enabled!(level) && self.failures.may_log() {
            log::log!(level, "the plug-in `{}` says: {text}", self.name);
        }
        Some(())
    }

    /// The bytes of its instance's memory.
    pub fn size(&self) -> u64 {
        self.instance.borrow().as_ref().map_or(0, |it| it.size())
    }
}
