//! Reports what the kernel counts: on `$SYS` topics, and to the command `metrics.read`.

mod report;
mod sys;

use std::mem;

pub use self::sys::Metrics;
use crate::features::common::request::Members;
use crate::kernel::{Context, SessionId, Ticket};
use crate::plugin::{Command, Lifecycle, Notice, Reply};
use crate::types::json_text::{Object, write_string};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// Whoever may read this topic may have the report, which tells what the `$SYS` topics do.
const RIGHT: &str = "$SYS/broker/metrics";

/// The `metrics.*` settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How often the `$SYS` topics are brought up to date.
    pub interval: std::time::Duration,
}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Prometheus,
}

/// Answers `metrics.read`.
#[derive(Default)]
pub struct Desk {
    started: Time,
    /// Requests that wait for the census, and whether each may learn the names of queues.
    waiting: Vec<(Ticket, Format, bool)>,
}

impl Desk {
    fn read(&mut self, request: Members<'_>, caller: SessionId, cx: &mut Context) -> Reply {
        if !cx.may_read(caller, RIGHT) {
            return Err(Refusal::not_authorized("metrics need the right to read `$SYS/#`"));
        }
        let format = match request.text("format")?.as_deref() {
            None | Some("json") => Format::Json,
            Some("prometheus") => Format::Prometheus,
            Some(_) => return Err(Refusal::invalid("`format` is `json` or `prometheus`")),
        };
        self.waiting.push((cx.defer(), format, cx.may_see_clients(caller)));
        cx.ask_for_census();
        Ok(String::new())
    }
}

impl Lifecycle for Desk {
    fn notice(&mut self, notice: &Notice<'_>, cx: &mut Context) {
        match notice {
            Notice::Started => self.started = cx.now(),
            Notice::Counted => {
                for (ticket, format, with_names) in mem::take(&mut self.waiting) {
                    let families =
                        report::families(&cx.counters, self.started.until(cx.now()), with_names);
                    let reply = match format {
                        Format::Json => report::json(&families),
                        Format::Prometheus => {
                            let mut json = String::from(r#"{"text":"#);
                            write_string(&mut json, &report::prometheus(&families));
                            json + "}"
                        }
                    };
                    cx.reply(ticket, Ok(reply));
                }
            }
            _ => {}
        }
    }
}

impl Command for Desk {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context,
    ) -> Option<Reply> {
        let members = (name == "metrics.read").then(|| Members::of(name, &["format"], request))?;
        Some(members.and_then(|members| self.read(members, caller, cx)))
    }
}
