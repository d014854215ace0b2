//! Reports what the kernel counts: on `$SYS` topics, and to the command `metrics.read`.

mod report;
mod sys;

use std::mem;

pub use self::sys::Metrics;
use crate::features::common::request::Members;
use crate::plugin::{Context, Lifecycle, Reply, Ticket};
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, write_string};
use crate::types::refusal::Refusal;
pub use crate::types::settings::Metrics as Settings;
use crate::types::time::Time;

/// Whoever may read this topic may have the report, which tells what the `$SYS` topics do.
const RIGHT: &str = "$SYS/broker/metrics";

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
    fn read(&mut self, request: Members<'_>, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        if !cx.may_read(caller, RIGHT) {
            return Err(Refusal::not_authorized("metrics need the right to read `$SYS/#`"));
        }
        let format = match request.text("format")?.as_deref() {
            None | Some("json") => Format::Json,
            Some("prometheus") => Format::Prometheus,
            Some(_) => return Err(Refusal::invalid("`format` is `json` or `prometheus`")),
        };
        self.waiting.push((cx.defer(), format, cx.may_see_clients(caller)));
        cx.ask_to_measure();
        Ok(String::new())
    }
}

impl Service for Desk {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match event {
            Lifecycle::Started => self.started = cx.now(),
            Lifecycle::Measured => {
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

impl Commands for Desk {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let members = (name == "metrics.read").then(|| Members::of(name, &["format"], request))?;
        Some(members.and_then(|members| self.read(members, caller, cx)))
    }
}
