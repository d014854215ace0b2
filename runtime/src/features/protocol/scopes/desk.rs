//! The `scope.*` commands, and the start, at which the graph is put together.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::changes::{self, Draft};
use super::definition::Definition;
use super::graph::Graph;
use super::scope::Factory;
use super::{Naming, Scopes, Settings, members};
use crate::features::common::request::Members;
use crate::plugin::{Context, Lifecycle, Reply, Service, Ticket};
use crate::storage::{Batch, StoreError, Written};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

const DONE: &str = "{}";
const CHANGES: [&str; 5] =
    ["scope.create", "scope.change", "scope.move", "scope.delete", "scope.apply"];
/// A page of `scope.list` ends with the scope that takes it past this.
const MAX_PAGE_SIZE: usize = 256 << 10;
const MAX_WAITING_CHANGES: usize = 1000;

/// Gives the right to change the graph to those in `scopes.admins`.
pub struct Admins {
    patterns: Vec<String>,
    naming: Naming,
}

impl Admins {
    /// They are named as members are.
    pub fn new(settings: &Settings, naming: Naming) -> Self {
        let patterns = settings.admins.split(',').map(str::trim).filter(|it| !it.is_empty());
        Self { patterns: patterns.map(String::from).collect(), naming }
    }
}

impl Service for Admins {
    fn grants(&self, client: &Identity, command: &str) -> bool {
        let is_listed = |name| self.patterns.iter().any(|pattern| members::fits(name, pattern));
        administers(command) && self.naming.name_of(client).is_some_and(is_listed)
    }

    fn ways_to_grant(&self, command: &str) -> Vec<String> {
        Vec::from_iter(administers(command).then(|| "a name in `scopes.admins`".to_owned()))
    }
}

fn administers(command: &str) -> bool {
    command == "scope.list" || CHANGES.contains(&command)
}

/// A change that has yet to be judged, because an earlier one is on its way to the store.
struct Waiting {
    command: Box<str>,
    request: String,
    caller: Box<str>,
    ticket: Ticket,
}

/// Answers the commands. A change is in force only once it is stored, and they go one at a time.
pub struct Desk {
    scopes: Scopes,
    factory: Factory,
    /// The product's own scopes, until the start.
    first: Result<Draft, Refusal>,
    /// Their names.
    compiled: BTreeSet<String>,
    waiting: VecDeque<Waiting>,
    storing: Option<(Batch, Graph, Ticket)>,
}

impl Desk {
    /// The broker starts with these `definitions`, and what its store says has changed since.
    pub fn new(scopes: Scopes, definitions: &[fn() -> Definition], factory: Factory) -> Self {
        let (mut draft, mut compiled) = (Draft::default(), BTreeSet::new());
        let built = definitions.iter().map(|define| define()).try_for_each(|definition| {
            compiled.insert(definition.name.clone());
            draft.put(definition, &factory)
        });
        let first = built.map(|()| draft);
        Self { scopes, factory, first, compiled, waiting: VecDeque::new(), storing: None }
    }

    fn next_change(&mut self, cx: &mut Context<'_>) {
        while self.storing.is_none()
            && let Some(change) = self.waiting.pop_front()
        {
            match self.store(&change, cx) {
                Ok((Written::With(batch), graph)) => {
                    self.storing = Some((batch, graph, change.ticket))
                }
                Ok((Written::Now, graph)) => self.finish(Ok(graph), change.ticket, cx),
                Err(refusal) => {
                    log::warn!(
                        "{:?}: refused to run `{}`: {refusal}",
                        change.caller,
                        change.command
                    );
                    self.finish(Err(refusal), change.ticket, cx);
                }
            }
        }
    }

    fn store(&self, change: &Waiting, cx: &mut Context<'_>) -> Result<(Written, Graph), Refusal> {
        let request = Object::parse(&change.request).unwrap_or_default();
        let mut draft = Draft::of(&self.scopes.enter().graph);
        let verb = &change.command["scope.".len()..];
        let applied = draft.apply(verb, &request, &self.factory);
        applied.unwrap_or_else(|| draft.apply_all(&request, &self.factory))?;
        let graph = draft.graph()?;
        cx.check_store_health()?;
        let names = Vec::from_iter(draft.changed()).join(", ");
        log::info!("{:?} runs `{}` on {names}", change.caller, change.command);
        Ok((draft.store(&self.compiled, cx), graph))
    }

    fn finish(&mut self, graph: Result<Graph, Refusal>, ticket: Ticket, cx: &mut Context<'_>) {
        let result = graph.map(|graph| self.scopes.enter().replace_graph(graph, cx));
        cx.complete(ticket, result);
    }

    fn ask_for_change(
        &mut self,
        command: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        if self.waiting.len() >= MAX_WAITING_CHANGES {
            return Err(Refusal::limit("too many changes to scopes are waiting for the store"));
        }
        let request =
            super::json::object(request.members().map(|(name, it)| (name.into(), it.into())));
        let caller = cx.session(caller).identity();
        let caller = caller.user().unwrap_or(caller.client()).into();
        self.waiting.push_back(Waiting {
            command: command.into(),
            request,
            caller,
            ticket: cx.defer(),
        });
        self.next_change(cx);
        Ok(DONE.to_owned())
    }

    fn list(&self, request: &Object<'_>) -> Reply {
        let after =
            Members::of("scope.list", &["after"], request)?.text("after")?.unwrap_or_default();
        let state = self.scopes.enter();
        let mut rest = state.graph.scopes().map(|it| &it.definition).filter(|it| *it.name > *after);
        let (mut scopes, mut held, mut size) = (Vec::new(), Vec::new(), 0);
        while size < MAX_PAGE_SIZE
            && let Some(definition) = rest.next()
        {
            let (json, count) = (definition.to_json(), state.rooms.count(&definition.name));
            size += json.len();
            scopes.push(json);
            held.extend((count > 0).then(|| (definition.name.clone(), count.to_string())));
        }
        let (scopes, held, more) =
            (scopes.join(","), super::json::object(held), rest.next().is_some());
        Ok(format!(r#"{{"scopes":[{scopes}],"held":{held},"more":{more}}}"#))
    }

    fn in_session(
        &self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        let (state, client) = (&mut *self.scopes.enter(), cx.session(caller).identity().clone());
        // All such requests are one client, so one of them would take along everybody's events.
        if cx.session(caller).is_per_request() && client.user().is_none() {
            return Err(Refusal::not_authorized("a request needs a user to be in a session scope"));
        }
        let Settings { max_session_members: most, session_lifetime, .. } = state.settings;
        state.forget_traversal();
        if name == "scope.open" {
            let lifetimes = Duration::from_millis(1)..=session_lifetime;
            let lifetime =
                Members::of(name, &["lifetime"], request)?.duration_in("lifetime", lifetimes)?;
            let scope = state.sessions.open(
                &client,
                cx.now() + lifetime.unwrap_or(session_lifetime),
                most,
                cx,
            )?;
            return Ok(format!(r#"{{"scope":"{scope}"}}"#));
        }
        let scope = Members::of(name, &["scope"], request)?.required_text("scope")?;
        match name {
            "scope.join" => state.sessions.join(&scope, &client, most, cx)?,
            "scope.leave" => state.sessions.leave(&scope, &client, cx)?,
            _ => state.sessions.close(&scope, &client, cx)?,
        }
        Ok(DONE.to_owned())
    }
}

impl Service for Desk {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        if let Lifecycle::Written(batch, result) = *event
            && let Some((_, graph, ticket)) = self.storing.take_if(|(own, ..)| *own <= batch)
        {
            self.finish(result.as_ref().map(|()| graph).map_err(Refusal::from), ticket, cx);
            self.next_change(cx);
        }
    }
}

impl Commands for Desk {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        Some(match name {
            "scope.list" => self.list(request),
            "scope.open" | "scope.join" | "scope.leave" | "scope.close" => {
                self.in_session(name, request, caller, cx)
            }
            _ if CHANGES.contains(&name) => self.ask_for_change(name, request, caller, cx),
            _ => return None,
        })
    }

    fn administers(&self, name: &str) -> bool {
        administers(name)
    }

    fn check_start(&self) -> Result<(), Refusal> {
        self.first.as_ref().map_err(Refusal::clone)?.graph().map(drop)
    }

    /// To start without a change that cannot be served might let events out, so that is an error.
    fn recover(&mut self, cx: &mut Context<'_>) -> Result<(), StoreError> {
        let state = &mut *self.scopes.enter();
        if state.settings.reset {
            changes::forget_all(cx);
        }
        let graph =
            std::mem::replace(&mut self.first, Ok(Draft::default())).and_then(|mut draft| {
                draft.recover(&self.factory, cx)?;
                draft.graph()
            });
        let graph = graph.map_err(|why| {
            StoreError::Failed(format!(
                "the stored changes to scopes do not fit this product: {why}; `--scopes.reset` forgets them"
            ))
        })?;
        state.rooms.recover(cx)?;
        state.replace_graph(graph, cx);
        state.sessions.recover(cx)
    }
}
