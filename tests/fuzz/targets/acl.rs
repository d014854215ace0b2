//! The ACL file, and the rights that it gives. Its first line is a question too:
//! `#CLIENT,USER,TOPIC,FILTER`.

#![no_main]

use brokersmith_fuzz::lines;
use brokersmith_runtime::wiring::acl::{self, Access};
use brokersmith_runtime::wiring::{Identity, topics};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    lines::check(input, |file| acl::parse(file).err().map(|bad| bad.number));
    let Ok(file) = str::from_utf8(input) else { return };
    let question = file.lines().next().and_then(|line| line.strip_prefix('#')).unwrap_or_default();
    if let [client, user, topic, filter] = question.split(',').collect::<Vec<_>>()[..]
        && topics::is_name(topic)
    {
        for user in [Some(user), None] {
            check_rights(file, &Identity::new(client, user), topic, filter);
        }
    }
});

fn check_rights(file: &str, client: &Identity, topic: &str, filter: &str) {
    let Ok(rights) = acl::parse(file.as_bytes()) else { return };
    let [reads, writes] = [Access::Read, Access::Write].map(|it| rights.allow(client, it, topic));
    if reads && topics::check_filter(filter).is_ok() && topics::matches(filter, topic) {
        assert!(rights.allow_reading_within(client, filter), "a useful filter is refused");
    }
    if !reads && !writes {
        return;
    }
    assert!(!rights.deny(client, topic), "a denied topic is allowed");
    let names_system_topics = file.lines().skip(1).any(|line| line.contains('$'));
    assert!(names_system_topics || !topics::is_system(topic), "a `$` topic is reached unnamed");

    let first_level = topics::first_level(topic).0;
    if !first_level.contains(|c: char| c == '%' || c.is_whitespace()) {
        let stricter = format!("{file}\npattern deny {first_level}/#");
        let stricter = acl::parse(stricter.as_bytes()).expect("the added line is valid");
        let allows = |access| stricter.allow(client, access, topic);
        assert!(!allows(Access::Read) && !allows(Access::Write), "a grant beats a denial");
    }
}
