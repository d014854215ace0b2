//! The `scope.*` commands.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::changes::{self, Edit, Revision};
use super::graph::Graph;
use super::scope::Factory;
use super::{Scopes, Settings};
use crate::features::common::request::{Entries, Items, Span, done, read, to_json};
use crate::plugin::{Commands, Context, Permission, Reply, Ticket};
use crate::storage::{Batch, StoreError, Written};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

const CHANGES: [&str; 5] =
    ["scope.create", "scope.change", "scope.move", "scope.delete", "scope.apply"];
/// A page of `scope.list` ends with the scope that takes it past this.
const MAX_PAGE_SIZE: usize = 256 << 10;
const MAX_WAITING_CHANGES: usize = 1000;

/// Changes to the graph. Each is in force only once it is stored, and they go one at a time.
pub(super) struct Administration {
    pub factory: Factory,
    /// The names of the product's own scopes.
    pub compiled: BTreeSet<String>,
    waiting: VecDeque<Waiting>,
    storing: Option<(Batch, Graph, Ticket)>,
}

impl Administration {
    pub fn new(factory: Factory) -> Self {
        Self { factory, compiled: BTreeSet::new(), waiting: VecDeque::new(), storing: None }
    }

    /// At once, while a change can go on.
    pub fn deadline(&self) -> Option<Time> {
        (self.storing.is_none() && !self.waiting.is_empty()).then(Time::default)
    }
}

/// A change that has yet to be judged, because it takes long or an earlier one is unfinished.
struct Waiting {
    command: Box<str>,
    edits: Vec<Edit>,
    /// It has the edits, once it has begun.
    revision: Option<Revision>,
    caller: Box<str>,
    ticket: Ticket,
}

#[derive(Deserialize)]
struct List {
    after: Option<String>,
}

#[derive(Serialize)]
struct Listing {
    scopes: Items,
    /// How many events wait to leave each scope that holds any.
    held: Entries<u64>,
    more: bool,
}

#[derive(Deserialize)]
struct Open {
    lifetime: Option<Span>,
}

/// The reply to `scope.open`, and the request of the other commands on session scopes.
#[derive(Deserialize, Serialize)]
struct SessionScope {
    scope: String,
}

impl Scopes {
    fn ask_for_change(
        &mut self,
        command: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        let waiting = &mut self.administration.waiting;
        if waiting.len() >= MAX_WAITING_CHANGES {
            return Err(Refusal::limit("too many changes to scopes are waiting for the store"));
        }
        let edits = changes::read_edits(command, request)?;
        let caller = cx.session(caller).identity();
        let caller = caller.user().unwrap_or(caller.client()).into();
        let (command, ticket) = (command.into(), cx.defer());
        waiting.push_back(Waiting { command, edits, revision: None, caller, ticket });
        // Earlier ones go on at a tick, or their writes would hold up this answer.
        if waiting.len() == 1 {
            self.next_change(cx);
        }
        Ok(done())
    }

    /// Works on the changes that wait, until one waits for the store or the time slice is over.
    pub(super) fn next_change(&mut self, cx: &mut Context<'_>) {
        while self.administration.storing.is_none()
            && let Some(mut change) = self.administration.waiting.pop_front()
        {
            match self.store(&mut change, cx) {
                Ok(None) => return self.administration.waiting.push_front(change),
                Ok(Some((Written::With(batch), graph))) => {
                    self.administration.storing = Some((batch, graph, change.ticket));
                }
                Ok(Some((Written::Now, graph))) => self.finish(Ok(graph), change.ticket, cx),
                Err(refusal) => {
                    let Waiting { command, caller, ticket, .. } = change;
                    log::warn!("{caller:?}: refused to run `{command}`: {refusal}");
                    self.finish(Err(refusal), ticket, cx);
                }
            }
            cx.spend_unknown();
            if cx.is_out_of_time() {
                return;
            }
        }
    }

    /// Makes the graph of a change and writes it, unless it runs out of time.
    fn store(
        &self,
        Waiting { command, edits, revision, caller, .. }: &mut Waiting,
        cx: &mut Context<'_>,
    ) -> Result<Option<(Written, Graph)>, Refusal> {
        let Administration { factory, compiled, .. } = &self.administration;
        let revision = revision.get_or_insert_with(|| Revision::new(&self.graph, mem::take(edits)));
        let Some(graph) = revision.go_on(factory, cx)? else { return Ok(None) };
        cx.check_store_health()?;
        let draft = &revision.draft;
        log::info!("{caller:?} runs `{command}` on {}", Vec::from_iter(draft.changed()).join(", "));
        Ok(Some((draft.store(compiled, cx), graph)))
    }

    pub(super) fn finish_storing(
        &mut self,
        batch: Batch,
        result: &Result<(), StoreError>,
        cx: &mut Context<'_>,
    ) {
        if let Some((_, graph, ticket)) = self.administration.storing.take_if(|it| it.0 <= batch) {
            self.finish(result.as_ref().map(|()| graph).map_err(Refusal::from), ticket, cx);
            self.next_change(cx);
        }
    }

    fn finish(&mut self, graph: Result<Graph, Refusal>, ticket: Ticket, cx: &mut Context<'_>) {
        let result = graph.map(|graph| self.replace_graph(graph, cx));
        cx.complete(ticket, result);
    }

    fn list(&self, List { after }: List) -> String {
        let after = after.unwrap_or_default();
        let mut rest = self.graph.scopes().map(|it| &it.definition).filter(|it| it.name > after);
        let (mut scopes, mut held) = (Items::default(), Vec::new());
        while scopes.size() < MAX_PAGE_SIZE
            && let Some(definition) = rest.next()
        {
            scopes.push(definition.to_json());
            let count = self.held.count(&definition.name) as u64;
            held.extend((count > 0).then(|| (definition.name.clone(), count)));
        }
        to_json(&Listing { scopes, held: Entries(held), more: rest.next().is_some() })
    }

    fn call_on_session_scope(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        let client = cx.session(caller).identity().clone();
        // All such requests are one client, so one of them would take along everybody's events.
        if cx.session(caller).is_per_request() && client.user().is_none() {
            return Err(Refusal::not_authorized("a request needs a user to be in a session scope"));
        }
        let Settings { max_session_members: most, session_lifetime: longest, .. } = self.settings;
        self.forget_traversal();
        if name == "scope.open" {
            let Open { lifetime } = read(name, request)?;
            let range = Duration::from_millis(1)..=longest;
            let lifetime = lifetime.map_or(Ok(longest), |it| it.within("lifetime", range))?;
            let scope = self.sessions.open(&client, cx.now() + lifetime, most, cx)?;
            return Ok(to_json(&SessionScope { scope: scope.to_string() }));
        }
        let SessionScope { scope } = read(name, request)?;
        match name {
            "scope.join" => self.sessions.join(&scope, &client, most, cx)?,
            "scope.leave" => self.sessions.leave(&scope, &client, cx)?,
            _ => self.sessions.close(&scope, &client, cx)?,
        }
        Ok(done())
    }
}

impl Commands for Scopes {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        Some(match name {
            "scope.list" => read(name, request).map(|request| self.list(request)),
            "scope.open" | "scope.join" | "scope.leave" | "scope.close" => {
                self.call_on_session_scope(name, request, caller, cx)
            }
            _ if CHANGES.contains(&name) => self.ask_for_change(name, request, caller, cx),
            _ => return None,
        })
    }

    fn permission(&self, name: &str, caller: &Identity) -> Permission {
        if (name == "scope.list" || CHANGES.contains(&name))
            && !self.naming.is_admin(caller, &self.settings.admins)
        {
            return Permission::NeedsGrant(Some("a name in `scopes.admins`"));
        }
        Permission::Open
    }
}
