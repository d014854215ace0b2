//! Sorts directives by the listener that Mosquitto gives each to.

use std::collections::BTreeMap;

use super::conf::Directive;
use super::directives::{Carried, Reach};
use super::listener::{self, Listener, Section};
use super::plugins::Plugins;

/// The position of the listener that has no `listener` line.
const DEFAULT: usize = 0;

pub(super) struct Sections<'d> {
    /// What holds for all listeners.
    common: Section<'d>,
    listeners: Vec<Section<'d>>,
    /// For each file, the listeners that its next directive may be meant for.
    current: BTreeMap<usize, Vec<usize>>,
    is_security_per_listener: bool,
}

impl<'d> Sections<'d> {
    pub fn new() -> Self {
        Self {
            common: Section::default(),
            listeners: vec![Section::default()],
            current: BTreeMap::new(),
            is_security_per_listener: false,
        }
    }

    /// Takes `per_listener_settings`, which cannot be turned off again.
    pub fn set_per_listener(&mut self, directive: &Directive) -> Carried {
        self.is_security_per_listener |= directive.switch()?;
        Ok(())
    }

    /// Takes a directive about listeners or their security.
    pub fn take(&mut self, directive: &'d Directive, plugins: &mut Plugins<'d>) -> Carried {
        let current = self.current.entry(directive.file).or_insert_with(|| vec![DEFAULT]);
        match directive.name() {
            "listener" => {
                *current = vec![self.listeners.len()];
                self.listeners.push(Section::default());
            }
            // After these, Mosquitto 2.1 turns to the default listener and 2.0 does not.
            "port" | "bind_address" if !current.contains(&DEFAULT) => current.push(DEFAULT),
            _ => {}
        }
        let sections = self.sections_of(directive);
        let is_ambiguous = sections.len() > 1;
        for section in sections {
            section.directives.push(directive);
        }
        if is_ambiguous {
            return Err("Mosquitto 2.0 and 2.1 give it to different listeners".into());
        }
        if !matches!(directive.name(), "plugin" | "global_plugin" | "plugin_use") {
            return listener::check(directive);
        }
        let guard = plugins.guard(directive)?;
        self.sections_of(directive).into_iter().for_each(|it| it.plugins.extend(guard));
        Ok(())
    }

    /// Leaves out the listeners that a directive restricts, since it is not carried over.
    pub fn close(&mut self, directive: &'d Directive) {
        for section in self.sections_of(directive) {
            section.lost.get_or_insert(&directive.place);
        }
    }

    fn sections_of(&mut self, directive: &Directive) -> Vec<&mut Section<'d>> {
        let current = self.current.get(&directive.file).map_or(&[DEFAULT][..], Vec::as_slice);
        let positions = match Reach::of(directive) {
            Reach::Listener if matches!(directive.name(), "port" | "bind_address") => &[DEFAULT],
            Reach::Listener => current,
            Reach::Security if self.is_security_per_listener => current,
            _ => return vec![&mut self.common],
        };
        let all = self.listeners.iter_mut().enumerate();
        all.filter(|(position, _)| positions.contains(position)).map(|it| it.1).collect()
    }

    /// The listeners that Mosquitto opens.
    pub fn listeners(&self) -> Vec<Listener<'_>> {
        let is_alone = self.listeners.len() == 1;
        let all = self.listeners.iter().map(|own| Listener::new(own, &self.common, is_alone));
        all.filter(Listener::exists).collect()
    }
}
