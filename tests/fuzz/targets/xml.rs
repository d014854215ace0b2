//! The language `xml`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| brokersmith_fuzz::language::check("xml", input));
