//! Reports what the kernel counts: on `$SYS` topics, and to the command `metrics.read`.

mod report;
mod sys;

use std::mem;

use serde::{Deserialize, Serialize};

use self::report::Report;
use self::sys::SysTopics;
use crate::features::common::request::{read, to_json};
use crate::plugin::{Commands, Context, Env, Feature, Lifecycle, Replay, Reply, Service, Ticket};
use crate::types::event::SharedEvent;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Metrics as Settings;
use crate::types::time::Time;

/// Whoever may read this topic may have the report, which tells what the `$SYS` topics do.
const RIGHT: &str = "$SYS/broker/metrics";

#[derive(Deserialize)]
struct Request {
    format: Option<Format>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Prometheus,
}

#[derive(Serialize)]
struct TextReply {
    text: String,
}

/// Publishes the `$SYS` topics, and answers `metrics.read`.
pub struct Metrics {
    sys: SysTopics,
    /// Requests that wait for the gauges, and whether each may learn the names of queues.
    waiting: Vec<(Ticket, Format, bool)>,
}

impl Feature<Settings> for Metrics {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self { sys: SysTopics::new(settings.interval), waiting: Vec::new() })
    }
}

/// Whether `caller` may have the report.
pub(crate) fn may_read(caller: SessionId, cx: &Context<'_>) -> bool {
    cx.may_read(caller, RIGHT) || cx.is_administrator(cx.session(caller).identity())
}

impl Metrics {
    fn ask(&mut self, request: Request, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        if !may_read(caller, cx) {
            return Err(Refusal::not_authorized("metrics need the right to read `$SYS/#`"));
        }
        let format = request.format.unwrap_or(Format::Json);
        self.waiting.push((cx.defer(), format, cx.may_see_clients(caller)));
        cx.ask_to_measure();
        Ok(String::new())
    }

    fn answer(&mut self, cx: &mut Context<'_>) {
        for (ticket, format, with_names) in mem::take(&mut self.waiting) {
            let report = Report::new(&cx.counters, self.sys.uptime(cx.now()), with_names);
            let reply = match format {
                Format::Json => to_json(&report),
                Format::Prometheus => to_json(&TextReply { text: report.to_prometheus() }),
            };
            cx.reply(ticket, Ok(reply));
        }
    }
}

impl Service for Metrics {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.sys.lifecycle(event, cx);
        if let Lifecycle::Measured = event {
            self.answer(cx);
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.sys.deadline()
    }
}

impl Replay for Metrics {
    #[inline]
    fn replay(
        &mut self,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)> {
        self.sys.replay(to, cx)
    }
}

impl Commands for Metrics {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == "metrics.read").then(|| self.ask(read(name, request)?, caller, cx))
    }
}
