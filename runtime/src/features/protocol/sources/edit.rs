//! Changes to the directory. Each is worked out, then written, and takes effect once it is safe.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::directory::{Directory, Entry, EventType, card};
use super::records::{self, SOURCES};
use super::removal::Removal;
use super::request::{Declaration, Registration};
use super::schema::Schema;
use super::{Shared, path};
use crate::features::common::SESSION_SCOPE;
use crate::plugin::{Context, Gates};
use crate::storage::{Change, QueueId, Written};
use crate::types::event::{Event, Identity, PropertiesBuf, Property, SharedEvent};
use crate::types::refusal::Refusal;

/// The limits of one entry, which also bound the work of one request.
const MAX_TYPES: usize = 100;
const MAX_TEXT: usize = 256 << 10;
const MAX_PATTERNS: usize = 128;

/// It is empty if all is as asked already.
#[derive(Default)]
pub(super) struct Edit {
    put: Vec<Entry>,
    removal: Option<Removal>,
}

impl Edit {
    /// Registers a source, and those above it that are missing.
    pub fn register(
        Registration { source, description, types }: Registration,
        client: &Rc<Identity>,
        shared: &Shared,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Self, Refusal> {
        let registrar = admit_registrar(&source, client, shared, gates, cx)?;
        let directory = shared.directory.borrow();
        directory.check_owner(&source, client)?;
        let known = path::lineage(&source).filter_map(|path| directory.get(path));
        let mut put = Vec::from_iter(known.filter_map(|entry| follow(entry, &registrar)));
        let has_moved = !put.is_empty();
        for path in path::lineage(&source).filter(|path| directory.get(path).is_none()) {
            cx.authorize_publish(client, &path::topic(path))?;
            put.push(Entry {
                card: card(path, &registrar),
                history: (path::levels(path) == 1).then(|| QueueId(cx.new_serial())),
                description: Box::default(),
                types: BTreeMap::new(),
            });
        }
        let old = directory.get(&source);
        if put.last().is_none_or(|last| last.path() != &*source) {
            put.extend(old.cloned());
        }
        if let Some(entry) = put.last_mut() {
            if let Some(description) = description {
                entry.description = description;
            }
            declare(types, entry)?;
            let is_same =
                |old: &Entry| old.description == entry.description && old.types == entry.types;
            if !has_moved && old.is_some_and(is_same) {
                return Ok(Self::default());
            }
        }
        directory.check_room(&put, cx)?;
        Ok(Self { put, removal: None })
    }

    /// Unregisters one of a source's types.
    pub fn remove_type(source: &str, name: &str, directory: &Directory) -> Self {
        let mut entry = directory.get(source).cloned();
        let put = Vec::from_iter(entry.take_if(|entry| entry.types.remove(name).is_some()));
        Self { put, removal: None }
    }

    /// Unregisters a source and all below it, once that is prepared.
    pub fn remove_branch(removal: Removal) -> Self {
        Self { put: Vec::new(), removal: Some(removal).filter(|it| it.usage.entries > 0) }
    }

    pub fn is_empty(&self) -> bool {
        self.put.is_empty() && self.removal.is_none()
    }

    /// All that is written in one turn is one batch, so the edit succeeds or fails as a whole.
    pub fn write(&mut self, cx: &mut Context<'_>) -> Result<Written, Refusal> {
        if self.is_empty() || !cx.store_is_persistent() {
            return Ok(Written::Now);
        }
        cx.check_store_health()?;
        let notes = self.put.iter().map(records::encode).map(Change::Note);
        let removals = self.removal.iter_mut().flat_map(Removal::take_changes);
        Ok(notes.chain(removals).fold(Written::Now, |_, it| cx.write(it)))
    }

    pub fn apply(self, shared: &Shared, cx: &mut Context<'_>) {
        let mut directory = shared.directory.borrow_mut();
        let mut histories = shared.histories.borrow_mut();
        if let Some(Removal { top, history, usage, .. }) = self.removal {
            if let Some(queue) = history {
                histories.close(queue);
                records::delete_history(queue, cx);
            }
            directory.remove_branch(&top, usage);
        }
        for entry in self.put {
            if let Some(queue) = entry.history {
                histories.open(queue, &super::history::owner(entry.path()), cx);
            }
            directory.put(entry);
        }
    }

    /// A batch whose sync has failed may have reached the disk even so. It is reversed there.
    pub fn revert(self, directory: &Directory, cx: &mut Context<'_>) {
        let removed = self.removal.iter().flat_map(|it| directory.branch(Some(&it.top), ""));
        for path in self.put.iter().chain(removed).map(Entry::path) {
            cx.write(match directory.get(path) {
                Some(old) => Change::Put(records::encode(old)),
                None => Change::Delete(SOURCES, path.into()),
            });
        }
    }
}

/// The publisher that an event of `client` on the source's topic has, once it is through the gates.
fn admit_registrar(
    source: &str,
    client: &Rc<Identity>,
    shared: &Shared,
    gates: &mut dyn Gates,
    cx: &mut Context<'_>,
) -> Result<Rc<Identity>, Refusal> {
    let card = card(source, client);
    let card = if cx.partition.is_some() { outside_session_scopes(&card.view()) } else { card };
    shared.is_admitting_card.set(true);
    let admitted = gates.admit(card, cx);
    shared.is_admitting_card.set(false);
    let dropped = || Refusal::invalid("an input filter drops events on the source's topic");
    Ok(Rc::clone(admitted?.ok_or_else(dropped)?.view().publisher()))
}

/// A source outlasts the activity during which it was registered.
fn outside_session_scopes(card: &Event<'_>) -> SharedEvent {
    let mut properties = PropertiesBuf::default();
    properties.push(Property::Named(SESSION_SCOPE, ""));
    let (topic, payload) = (card.topic(), card.payload());
    Event::new(topic, properties.view(), payload, card.publisher(), *card.envelope()).share()
}

/// The entry with a new card, if it is `registrar`'s own and that is in other scopes by now.
fn follow(entry: &Entry, registrar: &Rc<Identity>) -> Option<Entry> {
    let old = entry.card.view();
    let old = old.publisher();
    let is_own = old.client() == registrar.client() && old.user() == registrar.user();
    (is_own && old.origin_scopes != registrar.origin_scopes)
        .then(|| Entry { card: card(entry.path(), registrar), ..entry.clone() })
}

fn declare(types: Vec<Declaration>, entry: &mut Entry) -> Result<(), Refusal> {
    let too_much = || {
        Refusal::limit(format!(
            "one source has at most {MAX_TYPES} types, {} KiB of text and {MAX_PATTERNS} patterns",
            MAX_TEXT >> 10
        ))
    };
    if types.len() > MAX_TYPES {
        return Err(too_much());
    }
    let mut compiled_patterns = 0;
    for Declaration { name, description, schema } in types {
        let schema = Schema::compile(&schema)
            .map_err(|why| Refusal::invalid(format!("in the schema of `{name}`: {why}")))?;
        compiled_patterns += schema.patterns();
        if compiled_patterns > MAX_PATTERNS {
            return Err(too_much());
        }
        entry.types.insert(name, Rc::new(EventType { description, schema }));
    }
    let usage = entry.usage();
    if entry.types.len() > MAX_TYPES || usage.text > MAX_TEXT || usage.patterns > MAX_PATTERNS {
        return Err(too_much());
    }
    Ok(())
}
