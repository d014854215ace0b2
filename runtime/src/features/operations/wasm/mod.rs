//! Plug-ins that are loaded while the broker runs, as WebAssembly modules.

mod bound;
mod called;
mod catalog;
mod commands;
mod constraints;
mod context;
mod failures;
mod folder;
mod format;
mod guards;
mod instance;
mod manifest;
mod module;
mod operator;
mod plugin;
mod stored;

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;
use std::time::Duration;

use self::catalog::{Catalog, Change};
use self::guards::Denial;
use self::instance::Limits;
use self::plugin::Plugin;
use crate::plugin::{Context, Env, Feature, Lifecycle, Reload, Service, Stop};
use crate::query::callers::Callers;
use crate::types::event::Event;
use crate::types::refusal::{Refusal, StartError};
use crate::types::registry::Registry;
pub use crate::types::settings::Wasm as Settings;
use crate::types::time::Time;

/// How often failures are logged.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// Stands for all loaded plug-ins in each role that they can fill. Clones are one feature.
#[derive(Clone)]
pub struct Wasm(Rc<Shared>);

struct Shared {
    catalog: RefCell<Catalog>,
    registry: &'static Registry,
    callers: Callers,
    /// The stored modules that are to be deleted at the start.
    forget: Vec<String>,
    limits: Limits,
    last_denial: Cell<Denial>,
    next_report: Cell<Time>,
}

impl Feature<Settings> for Wasm {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let wasm = Self(Rc::new(Shared {
            catalog: RefCell::default(),
            registry: env.registry,
            callers: env.dialects.callers.clone(),
            forget: settings.forget.clone(),
            limits: Limits { fuel: settings.fuel as u64, memory: settings.memory },
            last_denial: Cell::new(Denial { by: "wasm", has_failed: false }),
            next_report: Cell::default(),
        }));
        wasm.read_folder(settings, None)?;
        // The model does not list this role, or a product with `wasm` would seem to need no `json`.
        env.add_format("wasm", wasm.clone());
        env.note_configured("wasm", !settings.path.is_empty());
        Ok(wasm)
    }
}

impl Wasm {
    #[inline]
    fn catalog(&self) -> Ref<'_, Catalog> {
        self.0.catalog.borrow()
    }

    /// An event or a request begins, for which no plug-in has failed yet.
    #[inline]
    fn begin_afresh(&self) {
        self.catalog().plugins().for_each(|it| it.failures.begin_afresh());
    }

    fn read_folder(
        &self,
        settings: &Settings,
        cx: Option<&mut Context<'_>>,
    ) -> Result<(), StartError> {
        let (change, mut mistakes) =
            folder::compare(settings, self.0.limits, &self.catalog()).map_err(StartError)?;
        mistakes.extend(self.change(change, cx).err().map(|why| format!("`wasm.path`: {why}")));
        if mistakes.is_empty() { Ok(()) } else { Err(StartError(mistakes.join("; "))) }
    }

    /// There is no context before the broker has started, when nothing can be in use.
    fn change(&self, change: Change, mut cx: Option<&mut Context<'_>>) -> Result<(), String> {
        let users_of = |name: &str| {
            let subscriptions = cx.iter().flat_map(|cx| subscriptions_that_call(name, cx));
            self.0.callers.of(name).into_iter().chain(subscriptions).collect()
        };
        let checked = self.catalog().check(&change, self.0.registry, users_of)?;
        let gone = self.0.catalog.borrow_mut().apply(checked);
        for plugin in gone.iter().flat_map(|module| &module.plugins) {
            cx.iter_mut().for_each(|cx| plugin.stop(cx));
        }
        change.unload.iter().for_each(|name| log::info!("unloaded the module `{name}`"));
        for module in change.load {
            let names = Vec::from_iter(module.plugins.iter().map(|it| it.name)).join("`, `");
            log::info!("loaded the module `{}` {}, with `{names}`", module.name, module.version);
        }
        Ok(())
    }
}

/// Names each subscription whose `where` calls the function or operator `name`.
fn subscriptions_that_call(name: &str, cx: &Context<'_>) -> impl Iterator<Item = String> {
    let calling = cx.subscriptions.iter().map(|(_, it)| it).filter(move |it| it.calls(name));
    calling.map(|it| match it.session().and_then(|session| cx.sessions.get(session)) {
        Some(session) => format!("{:.100?} of client {:.100?}", it.name(), session.name()),
        None => format!("the group {:.100?}", it.name()),
    })
}

impl Reload<Settings> for Wasm {
    fn reload(&mut self, settings: &Settings, cx: &mut Context<'_>) -> Result<(), StartError> {
        self.read_folder(settings, Some(cx))
    }
}

impl Stop for Wasm {
    fn stop(&mut self, cx: &mut Context<'_>) {
        self.catalog().plugins().for_each(|plugin| plugin.stop(cx));
    }
}

impl Service for Wasm {
    fn store_opened(&mut self, cx: &mut Context<'_>) -> Result<(), Refusal> {
        self.load_stored(cx)
    }

    #[inline]
    fn published(&mut self, _: &Event<'_>, cx: &mut Context<'_>) {
        if self.catalog().plugins().any(|it| it.failures.are_recent()) {
            cx.spend_unknown();
        }
    }

    fn deadline(&self) -> Option<Time> {
        let due = |it: &Rc<Plugin>| match it.failures.are_recent() {
            true => Some(Time::default()),
            false => it.failures.need_report().then(|| self.0.next_report.get()),
        };
        self.catalog().plugins().filter_map(due).min()
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        if matches!(event, Lifecycle::Tick) && self.deadline().is_some() {
            self.begin_afresh();
            if self.0.next_report.get() <= cx.now() {
                self.0.next_report.set(cx.now() + REPORT_INTERVAL);
                self.catalog().plugins().for_each(|it| it.failures.report(it.name, cx));
            }
        }
    }
}
