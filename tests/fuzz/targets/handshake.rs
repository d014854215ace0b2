//! The request that opens a WebSocket. The first byte says how large the reads are.

#![no_main]

use std::rc::Rc;

use brokersmith_runtime::wiring::Origins;
use brokersmith_runtime::wiring::websocket::Handshake;

const ALLOWED: &str = "https://app.example";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&cut, wire)) = input.split_first() else { return };
    let granted = upgrade(wire, wire.len().max(1));
    assert_eq!(upgrade(wire, usize::from(cut).max(1)), granted);

    let Some((size, _)) = granted else { return };
    let request = String::from_utf8_lossy(&wire[..size]).to_ascii_lowercase();
    let values = |name| request.lines().filter_map(move |line| line.strip_prefix(name));
    for origin in values("origin:").map(str::trim_ascii) {
        let is_own =
            values("host:").any(|host| origin.ends_with(&["://", host.trim_ascii()].concat()));
        assert!(origin == ALLOWED || is_own, "another origin is let in");
    }
});

/// The size of the request and its answer, if it is granted.
fn upgrade(wire: &[u8], cut: usize) -> Option<(usize, Vec<u8>)> {
    let mut handshake = Handshake::new(Rc::new(Origins::parse(ALLOWED).unwrap()));
    for (earlier, read) in (0..).step_by(cut).zip(wire.chunks(cut)) {
        match handshake.take(read, false) {
            Ok(None) => {}
            Ok(Some(upgrade)) => return Some((earlier + upgrade.taken, upgrade.response)),
            Err(rejection) => {
                let response = String::from_utf8(rejection.response()).expect("it is text");
                let (_, body) = response.split_once("\r\n\r\n").expect("it has a body");
                assert_eq!(body.lines().count(), 1, "the client's text begins a line");
                return None;
            }
        }
    }
    None
}
