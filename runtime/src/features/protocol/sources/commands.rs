//! Serves the `sources.*` commands, in the order in which they come.

use std::collections::VecDeque;
use std::rc::Rc;

use serde::Serialize;

use super::browse::Browse;
use super::edit::Edit;
use super::removal::Removal;
use super::request::Request;
use super::search::{Scanned, Search};
use super::{Shared, path};
use crate::features::common::request::{connection_gone, to_json};
use crate::plugin::{Commands, Context, Gates, Lifecycle, Reply, Resume, Service, Ticket};
use crate::storage::{Batch, Page, QueueId, ReadId, StoreError, Written};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// The most that requests may take while they wait, unless a thirty-second of `limits.memory` is
/// less, and what each counts for beyond its text.
const MAX_WAITING_BYTES: usize = 64 << 20;
const CALL_OVERHEAD: usize = 512;
/// Each holds a page of the store and a reply. Further requests wait.
const MAX_READERS: usize = 32;

/// The commands that are under way.
pub(super) struct Calls {
    shared: Rc<Shared>,
    calls: VecDeque<Call>,
    waiting_bytes: usize,
    /// While there is one, calls wait, so that each finds the directory as those before left it.
    commit: Option<Commit>,
    readers: Vec<Reader>,
    /// Whether some calls have been left for the next turn.
    are_calls_paused: bool,
}

struct Call {
    name: Box<str>,
    work: Work,
    client: Rc<Identity>,
    /// Until its connection goes. A change is made even then.
    caller: Option<SessionId>,
    size: usize,
    ticket: Ticket,
}

/// One that has begun stays first in line, so the directory does not change under it.
enum Work {
    New(Request),
    Browse(Browse),
    Removal(Removal),
}

impl Work {
    fn is_change(&self) -> bool {
        match self {
            Self::New(request) => request.is_change(),
            Self::Browse(_) => false,
            Self::Removal(_) => true,
        }
    }
}

/// What has come of working on a call.
enum Step {
    Done(Next),
    /// It goes on in a later turn.
    Unfinished(Work),
}

#[derive(Serialize)]
struct Edited {
    changed: bool,
}

/// An edit on its way to the store.
struct Commit {
    edit: Edit,
    batch: Batch,
    reply: String,
    ticket: Ticket,
}

/// A search that waits for a page, or has one and waits for the gates.
struct Reader {
    search: Box<Search>,
    queue: QueueId,
    read: ReadId,
    page: Option<Result<Page, StoreError>>,
    /// Whether the rest of that is left for the next turn.
    is_paused: bool,
    ticket: Ticket,
}

/// What stands between a request and its reply.
enum Next {
    Reply(String),
    Commit(Edit, Batch, String),
    Read(Box<Search>, QueueId),
}

impl Calls {
    pub fn new(shared: Rc<Shared>) -> Self {
        Self {
            shared,
            calls: VecDeque::new(),
            waiting_bytes: 0,
            commit: None,
            readers: Vec::new(),
            are_calls_paused: false,
        }
    }

    fn serve(
        &self,
        work: Work,
        client: &Rc<Identity>,
        caller: Option<SessionId>,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Step, Refusal> {
        let directory = || self.shared.directory.borrow();
        let mut edit = match work {
            Work::New(Request::Register(it)) => {
                Edit::register(it, client, &self.shared, gates, cx)?
            }
            Work::New(Request::Unregister { source, type_name }) => {
                cx.authorize_publish(client, &path::topic(&source))?;
                directory().check_owner(&source, client)?;
                let Some(name) = type_name else {
                    let removal = Removal::new(source, &directory());
                    return self.serve(Work::Removal(removal), client, caller, gates, cx);
                };
                Edit::remove_type(&source, &name, &directory())
            }
            Work::Removal(mut removal) => {
                if !removal.prepare(client, &directory(), cx)? {
                    return Ok(Step::Unfinished(Work::Removal(removal)));
                }
                Edit::remove_branch(removal)
            }
            Work::New(Request::Browse(listing)) => {
                return self.serve(Work::Browse(Browse::new(listing)), client, caller, gates, cx);
            }
            Work::Browse(mut browse) => {
                let caller = caller.ok_or_else(connection_gone)?;
                return Ok(match browse.go_on(&directory(), caller, gates, cx) {
                    Some(reply) => Step::Done(Next::Reply(reply)),
                    None => Step::Unfinished(Work::Browse(browse)),
                });
            }
            Work::New(Request::History(inquiry)) => {
                let queue = directory().history_of(&inquiry.source);
                let search = Search::new(inquiry, caller.ok_or_else(connection_gone)?, gates, cx)?;
                return Ok(Step::Done(match queue {
                    Some(queue) => Next::Read(Box::new(search), queue),
                    // The same as for an account of which the client may see nothing.
                    None => Next::Reply(search.last_reply()),
                }));
            }
        };
        let reply = to_json(&Edited { changed: !edit.is_empty() });
        match edit.write(cx)? {
            Written::With(batch) => return Ok(Step::Done(Next::Commit(edit, batch, reply))),
            Written::Now => edit.apply(&self.shared, cx),
        }
        Ok(Step::Done(Next::Reply(reply)))
    }

    fn proceed(&mut self, next: Next, ticket: Ticket, cx: &mut Context<'_>) {
        match next {
            Next::Reply(reply) => cx.reply(ticket, Ok(reply)),
            Next::Commit(edit, batch, reply) => {
                self.commit = Some(Commit { edit, batch, reply, ticket });
            }
            Next::Read(search, queue) => {
                let read = search.read(queue, cx);
                self.readers.push(Reader {
                    search,
                    queue,
                    read,
                    page: None,
                    is_paused: false,
                    ticket,
                });
            }
        }
    }

    fn finish_commit(
        &mut self,
        batch: Batch,
        result: &Result<(), StoreError>,
        cx: &mut Context<'_>,
    ) {
        let Some(Commit { edit, reply, ticket, .. }) = self.commit.take_if(|it| it.batch <= batch)
        else {
            return;
        };
        match result {
            Ok(()) => edit.apply(&self.shared, cx),
            Err(_) => edit.revert(&self.shared.directory.borrow(), cx),
        }
        cx.reply(ticket, result.as_ref().map(|()| reply).map_err(Refusal::from));
        cx.ask_for_gates();
    }

    fn scan_pages(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        while let Some(index) =
            self.readers.iter().position(|it| it.page.is_some() && !it.is_paused)
            && let mut reader = self.readers.remove(index)
            && let Some(page) = reader.page.take()
        {
            match page.as_ref().map(|page| reader.search.scan(page, gates, cx)) {
                Ok(Scanned::Reply(reply)) => cx.reply(reader.ticket, Ok(reply)),
                Ok(Scanned::NeedsPage) => {
                    self.proceed(Next::Read(reader.search, reader.queue), reader.ticket, cx);
                }
                Ok(Scanned::OutOfTime) => {
                    self.readers.push(Reader { page: Some(page), is_paused: true, ..reader });
                }
                Err(error) => cx.reply(reader.ticket, Err(error.into())),
            }
            if cx.is_out_of_time() {
                self.readers.iter_mut().for_each(|reader| reader.is_paused = reader.page.is_some());
            }
        }
    }

    /// Says whether all that has been unregistered is freed. Until then, calls wait.
    fn free_removed(&mut self, cx: &Context<'_>) -> bool {
        self.are_calls_paused = !self.shared.directory.borrow_mut().free(cx);
        !self.are_calls_paused
    }

    /// The session's id may soon be another client's.
    fn forget(&mut self, session: SessionId, cx: &mut Context<'_>) {
        for call in &mut self.calls {
            call.caller.take_if(|caller| *caller == session);
        }
        for reader in self.readers.extract_if(.., |reader| reader.search.caller == session) {
            cx.reply(reader.ticket, Err(connection_gone()));
            cx.ask_for_gates();
        }
    }
}

impl Service for Calls {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Written(batch, result) => self.finish_commit(batch, result, cx),
            Lifecycle::Read(id, page) => {
                if let Some(reader) = self.readers.iter_mut().find(|reader| reader.read == id) {
                    reader.page = Some(page.clone());
                    cx.ask_for_gates();
                }
            }
            Lifecycle::Disconnected(session, _) => self.forget(session, cx),
            Lifecycle::Tick if self.deadline().is_some() => {
                self.are_calls_paused = false;
                self.readers.iter_mut().for_each(|reader| reader.is_paused = false);
                cx.ask_for_gates();
            }
            Lifecycle::CountMemory => cx.count_state(self.waiting_bytes as u64),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        (self.are_calls_paused || self.readers.iter().any(|it| it.is_paused)).then(Time::default)
    }
}

impl Commands for Calls {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let parsed = Request::parse(name, request, cx.now())?;
        let size = CALL_OVERHEAD + request.members().map(|(_, json)| json.len()).sum::<usize>();
        let most = (cx.memory_limit() / 32).min(MAX_WAITING_BYTES as u64) as usize;
        if self.waiting_bytes > 0 && self.waiting_bytes + size > most {
            let most = most >> 20;
            return Some(Err(Refusal::limit(format!("{most} MiB of requests are waiting"))));
        }
        Some(parsed.map(|request| {
            let (client, caller) = (Rc::clone(cx.session(caller).identity()), Some(caller));
            let (name, work, ticket) = (name.into(), Work::New(request), cx.defer());
            self.calls.push_back(Call { name, work, client, caller, size, ticket });
            self.waiting_bytes += size;
            cx.ask_for_gates();
            String::new()
        }))
    }
}

impl Resume for Calls {
    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        self.scan_pages(gates, cx);
        while self.commit.is_none()
            && !self.are_calls_paused
            && self.free_removed(cx)
            && self.readers.len() < MAX_READERS
            && let Some(Call { name, work, client, caller, size, ticket }) = self.calls.pop_front()
        {
            self.waiting_bytes -= size;
            let is_change = work.is_change();
            match self.serve(work, &client, caller, gates, cx) {
                Ok(Step::Done(next)) => self.proceed(next, ticket, cx),
                Ok(Step::Unfinished(work)) => {
                    self.waiting_bytes += size;
                    self.calls.push_front(Call { name, work, client, caller, size, ticket });
                }
                Err(why) => {
                    if let Some(caller) = caller {
                        cx.log_refusal(caller, "run", &name, &why);
                    } else if is_change {
                        log::warn!("client {:?}: refused to run {name:?}: {why}", client.client());
                    }
                    cx.reply(ticket, Err(why));
                }
            }
            cx.spend_unknown();
            self.are_calls_paused = !self.calls.is_empty() && cx.is_out_of_time();
        }
    }
}
