//! What happens to an event at one scope's boundary.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::definition::Interface;
use super::scope::{Passage, Scope};
use crate::plugin::Verdict;
use crate::plugin::derive::{Mapping, Timing};
use crate::types::event::{Event, PropertiesBuf, Property, SharedEvent};
use crate::types::refusal::Refusal;
use crate::types::time::Time;
use crate::types::topics;

const WARN_EVERY: Duration = Duration::from_secs(5);

/// How much of an event its way has depended on so far, and so for which others it is the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Basis {
    Nothing,
    Topic,
    #[default]
    Content,
}

/// What all crossings of one event share.
#[derive(Default)]
pub(super) struct BoundaryEvaluator {
    pub now: Time,
    pub basis: Basis,
    /// Events that a mapping has failed on, since the metrics were last measured.
    pub failures: u64,
}

impl BoundaryEvaluator {
    /// Whether `event` meets the export interface.
    pub fn may_leave(&mut self, scope: &Scope, event: &Event<'_>) -> bool {
        self.meets(&scope.definition.export, &scope.export, event)
    }

    /// When the publishing policies have it leave. The first to make it wait decides.
    pub fn timing(&mut self, scope: &Scope, event: &Event<'_>) -> Timing {
        scope.publishing.iter().fold(Timing::Now, |decided, policy| {
            let own = policy.borrow_mut().timing(event, self.now);
            if decided == Timing::Now { own } else { decided }
        })
    }

    pub fn publishes_to(&mut self, scope: &Scope, event: &Event<'_>, parent: &str) -> bool {
        scope.publishing.iter().all(|it| it.borrow_mut().publishes_to(event, parent, self.now))
    }

    /// What leaves in the place of an event that may: it is mapped, and gets the context.
    pub fn export(&mut self, scope: &Scope, event: &Event<'_>) -> Verdict {
        let context = &scope.definition.context;
        let mapped = self.map(scope, &scope.export.mappings, event);
        if context.is_empty() {
            return mapped;
        }
        self.basis = Basis::Content;
        let pairs = context.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        then(mapped, event, |it| {
            Verdict::Replace(with_properties(it, |name| is_in(context, name), pairs))
        })
    }

    /// What enters in the place of an event: it must agree with the context and meet the import
    /// interface, and is then stripped of the context and mapped.
    pub fn import(&mut self, scope: &Scope, event: &Event<'_>) -> Verdict {
        let context = &scope.definition.context;
        let mut has_context = false;
        for property in event.properties().take_while(|_| !context.is_empty()) {
            if let Property::Named(name, value) = property
                && let Some((_, own)) = context.iter().find(|(own, _)| own == name)
            {
                if own != value {
                    return Verdict::Drop;
                }
                has_context = true;
            }
        }
        if !self.meets(&scope.definition.import, &scope.import, event) {
            return Verdict::Drop;
        }
        let stripped = match has_context {
            true => Verdict::Replace(with_properties(event, |name| is_in(context, name), [])),
            false => Verdict::Pass,
        };
        then(stripped, event, |it| self.map(scope, &scope.import.mappings, it))
    }

    fn meets(&mut self, interface: &Interface, passage: &Passage, event: &Event<'_>) -> bool {
        let has_topic = interface.topics.as_ref().is_none_or(|filters| {
            self.basis = self.basis.max(Basis::Topic);
            filters.iter().any(|filter| topics::matches(filter, event.topic()))
        });
        has_topic
            && passage.filter.as_ref().is_none_or(|filter| {
                self.basis = Basis::Content;
                filter.borrow_mut().decide(event, self.now) == Some(true)
            })
    }

    fn map(
        &mut self,
        scope: &Scope,
        all: &[RefCell<Box<dyn Mapping>>],
        event: &Event<'_>,
    ) -> Verdict {
        all.iter().fold(Verdict::Pass, |so_far, mapping| {
            self.basis = Basis::Content;
            then(so_far, event, |event| {
                let mapped = mapping.borrow_mut().map(event, self.now);
                let checked = mapped.and_then(|verdict| check_mapped(event, verdict));
                checked.unwrap_or_else(|why| self.fail(scope, event, &why))
            })
        })
    }

    fn fail(&mut self, scope: &Scope, event: &Event<'_>, why: &Refusal) -> Verdict {
        self.failures += 1;
        if scope.next_warning.get() <= self.now {
            scope.next_warning.set(self.now + WARN_EVERY);
            let (name, topic) = (&scope.definition.name, event.topic());
            log::warn!("scope `{name}`: an event on `{topic:.200}` does not cross: {why}");
        }
        Verdict::Drop
    }
}

/// No mapping can put another's name to an event, or lead it into or out of the `$` topics.
fn check_mapped(before: &Event<'_>, verdict: Verdict) -> Result<Verdict, Refusal> {
    let Verdict::Replace(after) = &verdict else { return Ok(verdict) };
    if after.topic() != before.topic()
        && [after.topic(), before.topic()].into_iter().any(topics::is_system)
    {
        return Err(Refusal::invalid("no mapping may change a topic from or to one with `$`"));
    }
    if Rc::ptr_eq(after.view().publisher(), before.publisher()) {
        return Ok(verdict);
    }
    Ok(Verdict::Replace(after.view().attributed_to(before.publisher()).share()))
}

/// The verdict of a `next` step on what the `first` has left of `event`.
fn then(first: Verdict, event: &Event<'_>, next: impl FnOnce(&Event<'_>) -> Verdict) -> Verdict {
    match first {
        Verdict::Pass => next(event),
        Verdict::Replace(new) => next(&new.view()).after_replacing(new),
        Verdict::Drop => Verdict::Drop,
    }
}

fn is_in(context: &[(String, String)], name: &str) -> bool {
    context.iter().any(|(own, _)| own == name)
}

/// The event without the named properties that `is_removed`, and with those that are `added`, each
/// of which must be short enough for one.
pub(super) fn with_properties<'a>(
    event: &Event<'_>,
    is_removed: impl Fn(&str) -> bool,
    added: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> SharedEvent {
    let mut properties = PropertiesBuf::default();
    for property in event.properties() {
        if !matches!(property, Property::Named(name, _) if is_removed(name)) {
            properties.push(property);
        }
    }
    for (name, value) in added {
        properties.push(Property::Named(name, value));
    }
    let (topic, payload) = (event.topic(), event.payload());
    Event::new(topic, properties.view(), payload, event.publisher(), *event.envelope()).share()
}
