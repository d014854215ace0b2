//! The values of settings: durations, sizes, counts, addresses and `channel-limits.topics`.

#![no_main]

use brokersmith_runtime::wiring::{Address, channel_limits};
use brokersmith_runtime::wiring::{parse_count, parse_duration, parse_size};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(text) = str::from_utf8(input) {
        text.lines().for_each(check_units);
        check_channels(text);
    }
});

/// Each value can be written in its smallest unit, and a count is a size.
fn check_units(text: &str) {
    if let Ok(span) = parse_duration(text) {
        assert_eq!(parse_duration(&format!("{}ms", span.as_millis())), Ok(span));
    }
    if let Ok(size) = parse_size(text) {
        assert_eq!(parse_size(&format!("{size}B")), Ok(size));
    }
    if let Ok(count) = parse_count(text) {
        assert_eq!(text.trim_ascii().replace('_', "").parse(), Ok(count));
        assert_eq!(parse_size(text), Ok(count));
    }
    if let Ok(address) = text.parse::<Address>() {
        assert_eq!(address.to_string().parse(), Ok(address));
    }
}

/// An entry means the same alone as among others.
fn check_channels(text: &str) {
    match channel_limits::parse(text) {
        Ok(channels) => {
            let alone: Result<Vec<_>, _> = text.split(';').map(channel_limits::parse).collect();
            assert_eq!(alone.map(|each| each.concat()), Ok(channels));
        }
        Err(why) => assert!(why.starts_with("expected "), "{why}"),
    }
}
