//! The log: one line for each record, on standard error.
//!
//! A thread of its own does the writing, so that a pipe which nobody reads cannot stop the broker.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{mem, thread};

use log::{LevelFilter, Log, Metadata, Record};

use crate::types::json_text;
use crate::types::settings::{Format, Level, Log as Settings};
use crate::types::sync::lock;

/// Lines are dropped, and counted, while this many bytes wait to be written.
const MAX_UNWRITTEN: usize = 1 << 20;
/// A longer line is cut. Clients choose much of what is logged.
const MAX_LINE: usize = 2048;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static LOGGER: Logger = Logger {
    state: Mutex::new(State {
        format: Format::Text,
        lines: String::new(),
        dropped: 0,
        is_writing: false,
    }),
    changed: Condvar::new(),
};

struct Logger {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    format: Format,
    lines: String,
    dropped: u64,
    is_writing: bool,
}

/// Writes what is left of the log when it is dropped.
pub(super) struct Running;

pub(super) fn start(settings: &Settings) -> Running {
    lock(&LOGGER.state).format = settings.format;
    let writer = thread::Builder::new().stack_size(64 << 10).spawn(|| LOGGER.write_for_ever());
    if let Err(error) = writer {
        _ = writeln!(io::stderr(), "there will be no log, since its thread cannot start: {error}");
    } else if log::set_logger(&LOGGER).is_ok() {
        set_level(settings.level);
    }
    Running
}

pub(super) fn set_level(level: Level) {
    log::set_max_level(match level {
        Level::Error => LevelFilter::Error,
        Level::Warn => LevelFilter::Warn,
        Level::Info => LevelFilter::Info,
        Level::Debug => LevelFilter::Debug,
    });
}

impl Drop for Running {
    fn drop(&mut self) {
        LOGGER.flush();
    }
}

impl Logger {
    fn write_for_ever(&self) {
        let mut lines = String::new();
        loop {
            let mut state = lock(&self.state);
            state.is_writing = false;
            self.changed.notify_all();
            let waited = self.changed.wait_while(state, |state| state.lines.is_empty());
            let mut state = waited.unwrap_or_else(PoisonError::into_inner);
            state.is_writing = true;
            mem::swap(&mut lines, &mut state.lines);
            let (dropped, format) = (mem::take(&mut state.dropped), state.format);
            drop(state);
            if dropped > 0 {
                let message = format_args!("dropped {dropped} lines: the log is read too slowly");
                append_line(&mut lines, format, log::Level::Warn, &message);
            }
            _ = io::stderr().write_all(lines.as_bytes());
            lines.clear();
        }
    }
}

impl Log for Logger {
    /// Leaves out the libraries that quote what clients send, which may hold a password.
    fn enabled(&self, record: &Metadata<'_>) -> bool {
        !record.target().starts_with("tungstenite") && !record.target().starts_with("rustls")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let mut state = lock(&self.state);
        let format = state.format;
        if state.lines.len() < MAX_UNWRITTEN {
            append_line(&mut state.lines, format, record.level(), record.args());
        } else {
            state.dropped += 1;
        }
        drop(state);
        self.changed.notify_all();
    }

    fn flush(&self) {
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        drop(self.changed.wait_timeout_while(lock(&self.state), FLUSH_TIMEOUT, is_busy));
    }
}

fn append_line(out: &mut String, format: Format, level: log::Level, message: &fmt::Arguments<'_>) {
    let time = Timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let level = level.as_str();
    _ = match format {
        Format::Text => write!(out, "{time} {level} "),
        Format::Json => write!(out, r#"{{"time":"{time}","level":"{level}","message":"#),
    };
    let start = out.len();
    if write!(OneLine { end: start + MAX_LINE, out }, "{message}").is_err() {
        out.push('…');
    }
    if format == Format::Json {
        let message = out.split_off(start);
        json_text::write_string(out, &message);
        out.push('}');
    }
    out.push('\n');
}

/// Escapes whatever could end a line or steer a terminal, and fails when the line is full.
struct OneLine<'a> {
    out: &'a mut String,
    end: usize,
}

impl fmt::Write for OneLine<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            match c {
                _ if self.out.len() >= self.end => return Err(fmt::Error),
                '\u{2028}'..='\u{202e}' => self.out.extend(c.escape_default()),
                _ if c.is_control() => self.out.extend(c.escape_default()),
                _ => self.out.push(c),
            }
        }
        Ok(())
    }
}

/// A time since the epoch, shown as RFC 3339 has it.
struct Timestamp(Duration);

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut days, seconds) = (self.0.as_secs() / 86_400, self.0.as_secs() % 86_400);
        let leap_day = |year: u64| {
            u64::from(
                year.is_multiple_of(400) || year.is_multiple_of(4) && !year.is_multiple_of(100),
            )
        };
        let (mut year, mut month) = (1970, 1);
        while let Some(rest) = days.checked_sub(365 + leap_day(year)) {
            (days, year) = (rest, year + 1);
        }
        let months = [31, 28 + leap_day(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        while let Some(rest) = days.checked_sub(months[month - 1]) {
            (days, month) = (rest, month + 1);
        }
        let (day, hour, minute, second) =
            (days + 1, seconds / 3600, seconds / 60 % 60, seconds % 60);
        let millis = self.0.subsec_millis();
        write!(f, "{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{millis:03}Z")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_know_leap_years() {
        let show = |millis| Timestamp(Duration::from_millis(millis)).to_string();
        assert_eq!(show(0), "1970-01-01T00:00:00.000Z");
        assert_eq!(show(951_868_799_999), "2000-02-29T23:59:59.999Z");
        assert_eq!(show(1_735_689_599_001), "2024-12-31T23:59:59.001Z");
        assert_eq!(show(4_107_542_400_000), "2100-03-01T00:00:00.000Z");
    }

    #[test]
    fn a_record_is_one_line_of_bounded_length() {
        let mut out = String::new();
        let forged = format!("a\nERROR forged\x1b[2J{}", "x".repeat(10_000));
        append_line(&mut out, Format::Text, log::Level::Info, &format_args!("{forged}"));
        assert!(out.contains(r"INFO a\nERROR forged\u{1b}[2Jxxx") && out.ends_with("x…\n"));
        assert!(out.lines().count() == 1 && out.len() < MAX_LINE + 50);
    }
}
