//! Splitting a PEM file into its sections.

#![no_main]

use brokersmith_runtime::wiring::certificates::split as split_pem;

/// It is in the seeds and the dictionary, and in no message.
const KEY: &str = "c2VjcmV0";

libfuzzer_sys::fuzz_target!(|file: &str| {
    let outcome = split_pem(file);
    assert_eq!(split_pem(&file.replace('\n', "\r\n")), outcome);
    match outcome {
        Err(bad) => {
            assert!((1..=file.lines().count()).contains(&bad.number));
            assert!(!bad.why.contains(KEY), "{bad:?} quotes the file");
        }
        Ok(sections) => {
            let begun = file.lines().filter(|line| line.contains("-----BEGIN ")).count();
            assert!(sections.len() == begun, "a section is passed over");
            for section in sections {
                assert!(file.lines().nth(section.line - 1).unwrap().contains(&section.label));
                assert!(section.text.ends_with(&format!("-----END {}-----\n", section.label)));
            }
        }
    }
});
