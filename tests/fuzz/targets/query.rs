//! The query of a URL, and its percent-escapes.

#![no_main]

use brokersmith_runtime::wiring::http::Query;

const KNOWN: [&str; 3] = ["topic", "where", "token"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(query) = Query::parse(Some(text), &KNOWN) {
        let values: Vec<_> = KNOWN.iter().flat_map(|name| query.all(name)).collect();
        let given = text.split('&').filter(|pair| !pair.is_empty()).count();
        assert_eq!(values.len(), given, "a parameter is passed over");
        assert!(query.all("where").count() <= 1, "one filter hides another");
        assert!(!values.concat().contains('\0'), "MQTT could not carry it");
    }

    let escaped: String = text.bytes().map(|byte| format!("%{byte:02x}")).collect();
    for name in KNOWN {
        let query = Query::parse(Some(&format!("{name}={escaped}")), &KNOWN).ok();
        let expected = Some(text).filter(|text| !text.contains('\0'));
        assert_eq!(query.as_ref().and_then(|query| query.get(name)), expected);
    }
});
