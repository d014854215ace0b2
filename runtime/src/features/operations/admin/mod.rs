//! Commands for whoever runs the broker: to find out why a message did not arrive, and to mend it.
//!
//! `user.list` and `user.delete` are served by `auth`, which has the password file.

mod conditions;
mod explain;
mod retained;

use std::mem;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use self::explain::Question;
use self::retained::Searches;
use crate::features::common::request::{Count, Serial, done, read, to_json};
use crate::plugin::context::incidents::Incident;
use crate::plugin::{
    Commands, Context, Env, Feature, Gates, Lifecycle, Permission, Reply, Resume, Resuming,
    Service, Ticket,
};
use crate::query::filter::Format;
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Admin as Settings;

const COMMANDS: [&str; 7] = [
    "client.disconnect",
    "retained.list",
    "retained.delete",
    "user.list",
    "user.delete",
    "refusals.list",
    "delivery.explain",
];

/// Answers the commands of administration.
pub type Admin = Resuming<Administration>;

/// The commands that are under way.
pub struct Administration {
    format: Rc<dyn Format>,
    questions: Vec<(Question, Ticket)>,
    searches: Searches,
}

impl Feature<Settings> for Administration {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.note_configured("admin", !settings.users.is_empty());
        env.administrators = Some(settings.users.clone());
        Ok(Self {
            format: env.dialects.format(),
            questions: Vec::new(),
            searches: Searches::default(),
        })
    }
}

#[derive(Deserialize)]
struct Client {
    client: String,
}

fn disconnect(Client { client }: Client, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    if !cx.disconnect(&client, Refusal::not_authorized("an administrator has disconnected it")) {
        return Err(Refusal::invalid("no client with that id is connected to this broker"));
    }
    cx.log_act(caller, format_args!("disconnects the client {client:?}"));
    Ok(done())
}

#[derive(Deserialize)]
struct IncidentsWanted {
    containing: Option<String>,
    max: Option<Count<1000>>,
    cursor: Option<Serial>,
}

#[derive(Serialize)]
struct IncidentsFound<'a> {
    refusals: &'a [&'a Incident],
    cursor: Option<Serial>,
}

fn list_refusals(wanted: IncidentsWanted, cx: &Context<'_>) -> String {
    let (part, most) = (wanted.containing.unwrap_or_default(), wanted.max.map_or(100, |it| it.0));
    let mut all = cx.incidents.newest_first();
    all.retain(|it| {
        let texts = [Some(&it.client), it.user.as_ref(), it.topic.as_ref(), Some(&it.cause)];
        wanted.cursor.as_ref().is_none_or(|first| it.number <= first.0)
            && texts.into_iter().flatten().any(|text| text.contains(&*part))
    });
    let (refusals, rest) = all.split_at(most.min(all.len()));
    to_json(&IncidentsFound { refusals, cursor: rest.first().map(|it| Serial(it.number)) })
}

impl Commands for Administration {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        Some(match name {
            "client.disconnect" => read(name, request).and_then(|it| disconnect(it, caller, cx)),
            "refusals.list" => read(name, request).map(|it| list_refusals(it, cx)),
            "retained.list" => {
                read(name, request).and_then(|it| self.searches.list(it, caller, cx))
            }
            "retained.delete" => {
                read(name, request).and_then(|it| self.searches.delete(it, caller, cx))
            }
            "delivery.explain" => {
                read(name, request).and_then(|it| Question::new(it, caller, cx)).map(|it| {
                    self.questions.push((it, cx.defer()));
                    cx.ask_for_gates();
                    String::new()
                })
            }
            _ => return None,
        })
    }

    fn permission(&self, name: &str, _: &Identity) -> Permission {
        if COMMANDS.contains(&name) { Permission::NeedsGrant(None) } else { Permission::Open }
    }
}

impl Resume for Administration {
    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        for (question, ticket) in mem::take(&mut self.questions) {
            let answer = question.answer(&*self.format, gates, cx);
            cx.reply(ticket, Ok(answer));
        }
        self.searches.resume(gates, cx);
    }
}

impl Service for Administration {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.searches.lifecycle(event, cx);
    }
}
