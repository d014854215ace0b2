//! The modules that are loaded, and changing them between two events.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::called::Called;
use super::constraints;
use super::manifest::Kind;
use super::module::Module;
use super::plugin::Plugin;
use crate::types::registry::Registry;

const MOST_PLUGINS: usize = 256;
const MOST_USERS_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Catalog {
    pub modules: BTreeMap<String, Rc<Module>>,
    /// The stored modules whose place a file or compiled plug-ins have taken.
    pub superseded: BTreeSet<String>,
    /// The functions and operators, by name.
    pub called: BTreeMap<&'static str, Rc<Called>>,
    /// Each in the order in which they run.
    input_filters: Vec<Rc<Plugin>>,
    output_filters: Vec<Rc<Plugin>>,
    formats: Vec<Rc<Plugin>>,
    authorizers: Vec<Rc<Plugin>>,
}

/// Modules that are to go and to come, all or none. One that comes replaces any of its name.
#[derive(Default)]
pub(super) struct Change {
    pub unload: Vec<String>,
    pub load: Vec<Rc<Module>>,
}

/// What is loaded after a [`Change`] that is allowed.
pub(super) struct Checked {
    modules: BTreeMap<String, Rc<Module>>,
    in_order: Vec<Rc<Plugin>>,
}

impl Catalog {
    pub fn plugins(&self) -> impl Iterator<Item = &Rc<Plugin>> {
        self.modules.values().flat_map(|module| &module.plugins)
    }

    pub fn input_filters(&self) -> impl Iterator<Item = &Plugin> {
        self.input_filters.iter().map(Rc::as_ref)
    }

    pub fn output_filters(&self) -> impl Iterator<Item = &Plugin> {
        self.output_filters.iter().map(Rc::as_ref)
    }

    pub fn formats(&self) -> impl Iterator<Item = &Plugin> {
        self.formats.iter().map(Rc::as_ref)
    }

    pub fn authorizers(&self) -> impl Iterator<Item = &Plugin> {
        self.authorizers.iter().map(Rc::as_ref)
    }

    /// Says why `change` cannot be made. `users_of` names what calls a function or an operator.
    pub fn check(
        &self,
        Change { unload, load }: &Change,
        registry: &Registry,
        users_of: impl Fn(&str) -> Vec<String>,
    ) -> Result<Checked, String> {
        let mut modules = self.modules.clone();
        modules.retain(|name, _| !unload.contains(name));
        modules.extend(load.iter().map(|it| (it.name.clone(), Rc::clone(it))));
        let plugins = Vec::from_iter(modules.values().flat_map(|it| &it.plugins).cloned());
        if plugins.len() > MOST_PLUGINS {
            return Err(format!("a broker has at most {MOST_PLUGINS} loaded plug-ins"));
        }
        let in_order = constraints::check(plugins, registry)?;
        let mut obstacles = Vec::new();
        for (name, called) in &self.called {
            let problem = match in_order.iter().find(|it| it.name == *name) {
                Some(same) if Rc::ptr_eq(same, &called.plugin()) => continue,
                Some(new) => match called.check_successor(new) {
                    Ok(()) => continue,
                    Err(why) => format!("the new `{name}` {why}, and the old"),
                },
                None => format!("`{name}`"),
            };
            let mut users = users_of(name);
            if users.is_empty() && Rc::strong_count(called) > 1 {
                users.push("a request that is being served".to_owned());
            }
            if users.len() > MOST_USERS_NAMED {
                let more = users.drain(MOST_USERS_NAMED..).count();
                users.push(format!("and {more} more"));
            }
            if !users.is_empty() {
                obstacles.push(format!("{problem} is in use by {}", users.join(", ")));
            }
        }
        if obstacles.is_empty() {
            Ok(Checked { modules, in_order })
        } else {
            Err(obstacles.join("; "))
        }
    }

    /// Makes a change, and gives the modules that have gone.
    pub fn apply(&mut self, Checked { modules, in_order }: Checked) -> Vec<Rc<Module>> {
        let of_kind = |kind| in_order.iter().filter(|it| it.declared.is(kind)).cloned().collect();
        self.input_filters = of_kind(Kind::InputFilter);
        self.output_filters = of_kind(Kind::OutputFilter);
        self.formats = of_kind(Kind::Format);
        self.authorizers = of_kind(Kind::Authorizer);

        let mut earlier = std::mem::take(&mut self.called);
        for plugin in in_order.into_iter().filter(|it| it.declared.is_called()) {
            let called = earlier.remove(plugin.name).inspect(|it| it.replace(Rc::clone(&plugin)));
            self.called.insert(plugin.name, called.unwrap_or_else(|| Rc::new(Called::new(plugin))));
        }
        let mut gone = std::mem::replace(&mut self.modules, modules);
        gone.retain(|name, old| self.modules.get(name).is_none_or(|new| !Rc::ptr_eq(old, new)));
        gone.into_values().collect()
    }
}
