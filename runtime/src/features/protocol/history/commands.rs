//! Serves `history.read`. Requests take turns, a time slice each.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::search::{COMMAND, Progress, Search};
use super::stored::Stored;
use crate::features::common::request::connection_gone;
use crate::plugin::{Commands, Context, Gates, Lifecycle, Reply, Resume, Service, Ticket};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// The most requests under way. Each holds a page of the store and a reply.
const MAX_SEARCHES: usize = 256;
const MAX_SEARCHES_PER_CLIENT: usize = 16;

pub(super) struct Searches {
    stored: Rc<RefCell<Stored>>,
    all: VecDeque<(Search, Ticket)>,
    /// Whether the rest is left for the next turn.
    is_paused: bool,
}

impl Searches {
    pub fn new(stored: Rc<RefCell<Stored>>) -> Self {
        Self { stored, all: VecDeque::new(), is_paused: false }
    }

    fn begin(&mut self, request: &Object<'_>, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        let own = self.all.iter().filter(|(search, _)| search.caller == caller).count();
        if own >= MAX_SEARCHES_PER_CLIENT || self.all.len() >= MAX_SEARCHES {
            return Err(Refusal::limit(format!(
                "`{COMMAND}` serves {MAX_SEARCHES} requests at once, and \
                 {MAX_SEARCHES_PER_CLIENT} of one client"
            )));
        }
        cx.check_memory(0)?;
        let search = Search::new(request, caller, &self.stored.borrow(), cx)?;
        self.all.push_back((search, cx.defer()));
        cx.ask_for_gates();
        Ok(String::new())
    }

    fn take(&mut self, is_it: impl Fn(&Search) -> bool) -> Option<(Search, Ticket)> {
        self.all.remove(self.all.iter().position(|(search, _)| is_it(search))?)
    }
}

impl Commands for Searches {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == COMMAND).then(|| self.begin(request, caller, cx))
    }
}

impl Resume for Searches {
    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        while !self.is_paused
            && let Some((mut search, ticket)) = self.take(|it| it.cursor.read().is_none())
        {
            match search.go_on(&self.stored.borrow(), gates, cx) {
                Ok(Progress::Reply(reply)) => cx.reply(ticket, Ok(reply)),
                Ok(Progress::NeedsPage | Progress::OutOfTime) => {
                    self.all.push_back((search, ticket))
                }
                Err(why) => {
                    cx.log_refusal(search.caller, "run", COMMAND, &why);
                    cx.reply(ticket, Err(why));
                }
            }
            cx.spend_unknown();
            self.is_paused = !self.all.is_empty() && cx.is_out_of_time();
        }
    }
}

impl Service for Searches {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Read(id, page) => {
                let Some((mut search, ticket)) = self.take(|it| it.cursor.read() == Some(id))
                else {
                    return;
                };
                match page {
                    Ok(page) => {
                        search.cursor.take_page(page, &self.stored.borrow(), cx.now());
                        self.all.push_back((search, ticket));
                        cx.ask_for_gates();
                    }
                    Err(error) => {
                        cx.log_refusal(search.caller, "run", COMMAND, &error.into());
                        cx.reply(ticket, Err(error.into()));
                    }
                }
            }
            // The session's id may soon be another client's.
            Lifecycle::Disconnected(session, _) => {
                while let Some((_, ticket)) = self.take(|it| it.caller == session) {
                    cx.reply(ticket, Err(connection_gone()));
                }
            }
            Lifecycle::Tick if self.is_paused => {
                self.is_paused = false;
                cx.ask_for_gates();
            }
            Lifecycle::CountMemory => {
                for (search, _) in &self.all {
                    if let Some(on) = cx.session(search.caller).connection() {
                        cx.count_buffers(on, search.memory());
                    }
                }
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.is_paused.then(Time::default)
    }
}
