//! Sorts directives by the `connection` that Mosquitto gives each to.

use super::bridge::{self, Bridge};
use super::conf::Directive;
use super::directives::{Carried, Reach};
use super::secrets::Secrets;
use super::settings::free_name;
use crate::infer::needs::{Needs, Place};

#[derive(Default)]
pub(super) struct Bridges<'d>(Vec<Bridge<'d>>);

impl<'d> Bridges<'d> {
    /// Takes a directive about a bridge.
    pub fn take(&mut self, directive: &'d Directive) -> Carried {
        if directive.name() == "connection" {
            self.0.push(Bridge { head: directive, directives: Vec::new(), lost: None });
        } else {
            let bridge = self.of(directive).ok_or("it follows no `connection` in its file")?;
            bridge.directives.push(directive);
        }
        bridge::check(directive)
    }

    /// Leaves out the bridge that a directive restricts, and says whether it is about one.
    pub fn close(&mut self, directive: &'d Directive) -> bool {
        self.of(directive).map(|bridge| bridge.lost.get_or_insert(&directive.place)).is_some()
    }

    fn of(&mut self, directive: &Directive) -> Option<&mut Bridge<'d>> {
        let bridge = self.0.iter_mut().rfind(|it| it.head.file == directive.file);
        bridge.filter(|_| Reach::of(directive) == Reach::Bridge)
    }

    pub fn has_any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Sets up each bridge, or says why it is left out.
    pub fn finish(self, secrets: &mut Secrets, needs: &mut Needs) {
        let mut names = Vec::new();
        for bridge in self.0 {
            let name = free_name("bridge", bridge.head.first_word(), &names);
            if let Err(why) = bridge.carry_over(&name, secrets, needs) {
                let Place { file, line, .. } = &bridge.head.place;
                needs.left_out.push(format!("the bridge at {file}:{line}: {why}"));
            }
            names.push(name);
        }
    }
}
