//! Changes to the graph: what an administrator asks for, and what the store keeps of it.
//!
//! The store has a record for each scope that has been changed, which stands in the place of the
//! product file's. So a rebuilt product brings its own changes to all the others.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::vec;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::definition::{self, Definition};
use super::graph::{Builder, Graph};
use super::json::{Key, Patch, Texts};
use super::scope::{Factory, Scope};
use crate::features::common::request::{Entries, convert, missing, read};
use crate::plugin::Context;
use crate::storage::{Change, Record, TableName, Written};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

/// By name: the definition as JSON, or nothing if the scope is deleted.
const SCOPES: TableName = TableName("scopes");

/// A graph of so many scopes and members is made at once, whatever the time.
const FEW: usize = 256;

const CHANGES: &str = "a list of objects with one member: `create`, `change`, `move` or `delete`";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Create,
    Change,
    Move,
    Delete,
}

/// What is to be done to one scope.
pub(super) struct Edit {
    verb: Verb,
    name: String,
    patch: Patch,
}

#[derive(Deserialize)]
struct Move {
    name: Option<String>,
    #[serde(default)]
    parents: Key<Texts>,
}

#[derive(Deserialize)]
struct Delete {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Apply<'a> {
    /// The verb and the request of each.
    #[serde(borrow, deserialize_with = "list_of_changes")]
    changes: Vec<(String, &'a RawValue)>,
}

fn list_of_changes<'a, D: Deserializer<'a>>(
    json: D,
) -> Result<Vec<(String, &'a RawValue)>, D::Error> {
    let only_member = |Entries(mut members)| members.pop().filter(|_| members.is_empty());
    convert(json, CHANGES, |all: Vec<Entries<_>>| all.into_iter().map(only_member).collect())
}

/// Reads the request of a command that changes the graph.
pub(super) fn read_edits(command: &str, request: &Object<'_>) -> Result<Vec<Edit>, Refusal> {
    if let Some(edit) = Edit::read(&command["scope.".len()..], request) {
        return Ok(vec![edit?]);
    }
    let Apply { changes } = read(command, request)?;
    let edits = changes.iter().map(|(verb, request)| {
        let edit = Object::parse(request.get()).ok().and_then(|it| Edit::read(verb, &it));
        edit.ok_or_else(|| Refusal::invalid(format!("`changes` must be {CHANGES}")))?
    });
    edits.collect()
}

impl Edit {
    /// Gives `None` if `verb` is none.
    fn read(verb: &str, request: &Object<'_>) -> Option<Result<Self, Refusal>> {
        let command = &format!("scope.{verb}");
        let moved = |Move { name, parents }| Patch { name, parents, ..Patch::default() };
        let deleted = |Delete { name }| Patch { name, ..Patch::default() };
        let (verb, patch) = match verb {
            "create" => (Verb::Create, read(command, request)),
            "change" => (Verb::Change, read(command, request)),
            "move" => (Verb::Move, read(command, request).map(moved)),
            "delete" => (Verb::Delete, read(command, request).map(deleted)),
            _ => return None,
        };
        Some(patch.and_then(|mut patch| {
            Ok(Self { verb, name: patch.name.take().ok_or_else(|| missing("name"))?, patch })
        }))
    }
}

/// The scopes as they would be, and those that differ from what is in force.
#[derive(Default)]
pub(super) struct Draft {
    scopes: BTreeMap<String, Rc<Scope>>,
    changed: BTreeSet<String>,
}

impl Draft {
    pub fn of(graph: &Graph) -> Self {
        let scopes = graph.scopes().map(|it| (it.definition.name.clone(), Rc::clone(it)));
        Self { scopes: scopes.collect(), changed: BTreeSet::new() }
    }

    pub fn graph(&self) -> Result<Graph, Refusal> {
        self.builder().map(Builder::finish)
    }

    fn builder(&self) -> Result<Builder, Refusal> {
        Builder::new(&self.scopes).map_err(Refusal::invalid)
    }

    pub fn changed(&self) -> impl Iterator<Item = &str> {
        self.changed.iter().map(String::as_str)
    }

    pub fn put(&mut self, definition: Definition, factory: &Factory) -> Result<(), Refusal> {
        let name = definition.name.clone();
        let wrong = |why| Refusal::invalid(format!("scope `{name}`: {why}"));
        let scope = factory.build(definition).map_err(wrong)?;
        self.scopes.insert(name, Rc::new(scope));
        Ok(())
    }

    pub fn apply(&mut self, edit: Edit, factory: &Factory) -> Result<(), Refusal> {
        let Edit { verb, name, patch } = edit;
        definition::check_name(&name).map_err(Refusal::invalid)?;
        let mut definition = match (verb, self.scopes.get(&name)) {
            (Verb::Create, None) => Definition { name: name.clone(), ..Definition::default() },
            (Verb::Create, Some(_)) => {
                return Err(Refusal::invalid(format!("there is a scope `{name}` already")));
            }
            (_, None) => return Err(Refusal::invalid(format!("there is no scope `{name}`"))),
            (Verb::Move, _) if patch.parents.is_absent() => return Err(missing("parents")),
            (_, Some(scope)) => scope.definition.clone(),
        };
        self.changed.insert(name.clone());
        if verb == Verb::Delete {
            self.scopes.remove(&name);
            return Ok(());
        }
        definition.patch(patch)?;
        self.put(definition, factory)
    }

    /// Writes the changes. They are one batch, so all of them are kept or none is. A scope that the
    /// product file lacks needs no record of its deletion.
    pub fn store(&self, compiled: &BTreeSet<String>, cx: &mut Context<'_>) -> Written {
        let mut written = Written::Now;
        for name in self.changed.iter().filter(|_| cx.store_is_persistent()).collect::<Vec<_>>() {
            let key = name.clone().into_bytes();
            written = cx.write(match self.scopes.get(name).map(|it| it.definition.to_json()) {
                None if !compiled.contains(name) => Change::Strike(SCOPES, key),
                json => Change::Note(Record {
                    table: SCOPES,
                    key,
                    value: json.map(|json| json.get().into()).unwrap_or_default(),
                }),
            });
        }
        written
    }

    /// Lays the stored changes over the product's scopes.
    pub fn recover(&mut self, factory: &Factory, cx: &mut Context<'_>) -> Result<(), Refusal> {
        for record in cx.recover(SCOPES) {
            let damage = || Refusal::from(&record.damage());
            let name = str::from_utf8(&record.key).map_err(|_| damage())?;
            if self.scopes.remove(name).is_some() {
                log::info!("scope `{name}`: a stored change stands in the place of the product's");
            }
            if !record.value.is_empty() {
                let json = str::from_utf8(&record.value).ok().and_then(|it| Object::parse(it).ok());
                let edit = Edit::read("create", &json.ok_or_else(damage)?).ok_or_else(damage)??;
                self.apply(edit, factory)?;
            }
        }
        Ok(())
    }
}

/// The making of a graph from some edits, which may take several turns.
pub(super) struct Revision {
    edits: vec::IntoIter<Edit>,
    pub draft: Draft,
    builder: Option<Builder>,
}

impl Revision {
    pub fn new(graph: &Graph, edits: Vec<Edit>) -> Self {
        Self { edits: edits.into_iter(), draft: Draft::of(graph), builder: None }
    }

    /// Gives the new graph, unless it runs out of time.
    pub fn go_on(&mut self, factory: &Factory, cx: &Context<'_>) -> Result<Option<Graph>, Refusal> {
        while let Some(edit) = self.edits.next() {
            self.draft.apply(edit, factory)?;
            cx.spend_unknown();
            if self.edits.len() > 0 && cx.is_out_of_time() {
                return Ok(None);
            }
        }
        let mut builder = self.builder.take().map_or_else(|| self.draft.builder(), Ok)?;
        let mut steps = 0;
        while let Some(items) = builder.enter_next() {
            cx.spend(items);
            steps += 1 + items;
            if steps > FEW && cx.is_out_of_time() {
                self.builder = Some(builder);
                return Ok(None);
            }
        }
        Ok(Some(builder.finish()))
    }
}

/// Removes all stored changes.
pub(super) fn forget_all(cx: &mut Context<'_>) {
    let count = cx.recover(SCOPES).len();
    if count > 0 {
        log::warn!("`scopes.reset`: forgot the stored changes to {count} scopes");
        cx.write(Change::DeleteAll(SCOPES, Vec::new()));
    }
}
