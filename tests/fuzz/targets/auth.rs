//! The password file.

#![no_main]

use brokersmith_fuzz::lines;
use brokersmith_runtime::wiring::auth;

/// It is in the seeds and the dictionary, and in no message.
const PASSWORD: &str = "hunter2";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    lines::check(input, |file| {
        let bad = auth::parse(file).err()?;
        assert!(!bad.why.contains(PASSWORD), "{bad:?} quotes the file");
        Some(bad.number)
    });
});
