//! What a few MQTT clients do, as lines of text. Any bytes are a script.
//!
//! A line is a client (`0` to `3`), an action, and its argument:
//!
//! | Action | The client |
//! |---|---|
//! | `>` | sends the argument, on a new connection if it has none |
//! | `<` | reads that many bytes, or all |
//! | `+` | waits that many seconds |
//! | `!` | hangs up |
//!
//! In what is sent, `%0a` is that byte, `` `text` `` is an MQTT string, and `^…;` is a block with
//! its variable length in front. So a mutation can change a packet without breaking its lengths.

use std::time::Duration;

use crate::wire;

/// How many clients a script has.
pub const CLIENTS: usize = 4;

/// What a client does.
#[derive(Debug)]
pub enum Action {
    /// Sends these bytes.
    Send(Vec<u8>),
    /// Reads at most so many.
    Read(usize),
    /// Lets time pass.
    Wait(Duration),
    /// Closes its connection.
    HangUp,
}

/// Each action, with its client. Lines that make no sense are left out.
pub fn parse(script: &[u8]) -> Vec<(usize, Action)> {
    script.split(|byte| *byte == b'\n').filter_map(line).collect()
}

fn line(line: &[u8]) -> Option<(usize, Action)> {
    let (&[client, action], mut argument) = line.split_first_chunk()?;
    let number = || str::from_utf8(argument).ok()?.parse::<u16>().ok();
    let action = match action {
        b'>' => Action::Send(bytes_until(None, &mut argument)),
        b'<' => Action::Read(number().map_or(usize::MAX, usize::from)),
        b'+' => Action::Wait(Duration::from_secs(number()?.into())),
        b'!' => Action::HangUp,
        _ => return None,
    };
    Some((usize::from(client) % CLIENTS, action))
}

fn bytes_until(end: Option<u8>, text: &mut &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(&byte) = text.split_off_first().filter(|byte| Some(**byte) != end) {
        match byte {
            b'`' => bytes.extend(wire::string(&bytes_until(Some(b'`'), text))),
            b'^' => bytes.extend(wire::block(&bytes_until(Some(b';'), text))),
            b'%' => bytes.push(take_hex(text).unwrap_or(byte)),
            _ => bytes.push(byte),
        }
    }
    bytes
}

fn take_hex(text: &mut &[u8]) -> Option<u8> {
    let (digits, rest) = text.split_at_checked(2)?;
    let byte = u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    *text = rest;
    Some(byte)
}
