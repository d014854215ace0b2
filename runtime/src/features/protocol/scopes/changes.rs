//! Changes to the graph: what an administrator asks for, and what the store keeps of it.
//!
//! The store has a record for each scope that has been changed, which stands in the place of the
//! product file's. So a rebuilt product brings its own changes to all the others.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::definition::{self, Definition};
use super::graph::Graph;
use super::json::KEYS;
use super::scope::{Factory, Scope};
use crate::features::common::request::{Members, missing};
use crate::plugin::Context;
use crate::storage::{Change, Record, TableName, Written};
use crate::types::json_text::{Object, read_elements};
use crate::types::refusal::Refusal;

/// By name: the definition as JSON, or nothing if the scope is deleted.
const SCOPES: TableName = TableName("scopes");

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
        Graph::new(&self.scopes).map_err(Refusal::invalid)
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

    /// Carries out `scope.apply`, whose `changes` are each `{VERB: REQUEST}`.
    pub fn apply_all(&mut self, request: &Object<'_>, factory: &Factory) -> Result<(), Refusal> {
        let wrong = || {
            Refusal::invalid(
                "`changes` is a list of objects with one member: `create`, `change`, `move` or `delete`",
            )
        };
        let changes = Members::of("scope.apply", &["changes"], request)?.get("changes");
        for change in read_elements(changes.ok_or_else(|| missing("changes"))?).ok_or_else(wrong)? {
            let change = Object::parse(change).map_err(|_| wrong())?;
            let [(verb, request)] = change.members().collect::<Vec<_>>()[..] else {
                return Err(wrong());
            };
            self.apply(verb, &Object::parse(request).map_err(|_| wrong())?, factory)
                .ok_or_else(wrong)??;
        }
        Ok(())
    }

    /// Carries out one change, unless `verb` is none.
    pub fn apply(
        &mut self,
        verb: &str,
        request: &Object<'_>,
        factory: &Factory,
    ) -> Option<Result<(), Refusal>> {
        let known = match verb {
            "create" | "change" => KEYS,
            "move" => &["name", "parents"],
            "delete" => &["name"],
            _ => return None,
        };
        let request = Members::of(&format!("scope.{verb}"), known, request);
        Some(request.and_then(|request| self.change(verb, request, factory)))
    }

    fn change(
        &mut self,
        verb: &str,
        request: Members<'_>,
        factory: &Factory,
    ) -> Result<(), Refusal> {
        let name = request.required_text("name")?.into_owned();
        definition::check_name(&name).map_err(Refusal::invalid)?;
        let mut definition = match (verb, self.scopes.get(&name)) {
            ("create", None) => Definition { name: name.clone(), ..Definition::default() },
            ("create", Some(_)) => {
                return Err(Refusal::invalid(format!("there is a scope `{name}` already")));
            }
            (_, None) => return Err(Refusal::invalid(format!("there is no scope `{name}`"))),
            ("move", _) if request.raw("parents").is_none() => return Err(missing("parents")),
            (_, Some(scope)) => scope.definition.clone(),
        };
        self.changed.insert(name.clone());
        if verb == "delete" {
            self.scopes.remove(&name);
            return Ok(());
        }
        definition.patch(request)?;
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
                    value: json.unwrap_or_default().into(),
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
                self.apply("create", &json.ok_or_else(damage)?, factory).ok_or_else(damage)??;
            }
        }
        Ok(())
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
