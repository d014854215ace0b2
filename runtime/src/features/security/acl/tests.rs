use super::Access::{Read, Write};
use super::*;
use crate::types::topics::tests::{random_filter, random_topic};

const FILE: &str = "\u{feff}# Everybody\r
topic read public/#\r
\r
user alice\r
topic plant/#\r
topic deny plant/safe/+\r
topic\tread\t$SYS/#\r
user Bob B\r
  topic write with space/+  \r
pattern readwrite home/%u/#\r
pattern write dev-%c/100%\r
pattern deny plant/%u\r
user alice\r
topic write $cmd/auth.add-user\r
";

fn access(rights: &Rights, (client, user): (&str, Option<&str>), topic: &str) -> &'static str {
    let client = Identity::new(client, user);
    match [Read, Write].map(|access| rights.allow(&client, access, topic)) {
        [true, true] => "rw",
        [true, false] => "r",
        [false, true] => "w",
        [false, false] => "",
    }
}

#[test]
fn each_client_has_what_its_lines_and_the_patterns_give() {
    let rights = parse(FILE.as_bytes()).unwrap();
    let (nobody, alice, bob) = (("n", None), ("a", Some("alice")), ("b", Some("Bob B")));
    for (client, topic, expected) in [
        (nobody, "public/news", "r"),
        (nobody, "home//x", ""),
        (nobody, "dev-n/100%", "w"),
        (alice, "public/news", ""),
        (alice, "plant", "rw"),
        (alice, "plant/safe/code", ""),
        (alice, "plant/alice", ""),
        (alice, "$SYS/broker/uptime", "r"),
        (alice, "$cmd/auth.add-user", "w"),
        (alice, "home/alice/lamp", "rw"),
        (bob, "home/alice/lamp", ""),
        (bob, "home/Bob B", "rw"),
        (bob, "with space/x", "w"),
    ] {
        assert_eq!(access(&rights, client, topic), expected, "{client:?} on {topic}");
    }
}

#[test]
fn no_name_widens_a_pattern() {
    let rights = parse(b"pattern %c/#\npattern home/%u/#\nuser root\ntopic #").unwrap();
    for name in ["#", "+", "a/b", "$cmd", "$SYS"] {
        for topic in ["a/b/c", "$cmd/auth.add-user", "$SYS/x", "home/alice/x"] {
            assert_eq!(access(&rights, (name, Some("+")), topic), "", "{name} on {topic}");
        }
    }
    assert_eq!(access(&rights, ("c", Some("root")), "$cmd/auth.add-user"), "");
}

#[test]
fn no_name_escapes_a_pattern_that_denies() {
    let file =
        b"pattern a/#\npattern deny a/%c\npattern $x/#\npattern deny %c/b\nuser +\ntopic own";
    let rights = parse(file).unwrap();
    assert_eq!(access(&rights, ("c", Some("u")), "a/b"), "rw");
    for client in [("+", None), ("c#", Some("u")), ("c", Some("u+v")), ("c", Some("+"))] {
        assert_eq!(access(&rights, client, "a/b"), "", "{client:?}");
    }
    assert_eq!(access(&rights, ("#", Some("+")), "own"), "rw");
    assert_eq!(["$x/a", "$x/b"].map(|topic| access(&rights, ("$x", None), topic)), ["rw", ""]);
}

#[test]
fn a_mistake_has_its_line() {
    for (line, hint) in [
        (&b"user"[..], "a name"),
        (b"topic", "empty"),
        (b"topic reed a", "reed"),
        ("topic deny\u{a0}a/#".as_bytes(), "no-break"),
        (b"pattern read a/#/b", "must end"),
        (b"alice:secret", "expected `user`"),
        (b"topic caf\xe9", "UTF-8"),
        (b"topic a\rtopic deny b", "carriage return"),
        (b"# Safes\rtopic deny b", "carriage return"),
    ] {
        let bad = parse(&[b"# caf\xe9\n\n", line].concat()).unwrap_err();
        assert!(
            bad.number == 3 && bad.why.contains(hint) && !bad.why.contains("secret"),
            "{bad:?}"
        );
    }
}

#[test]
fn a_filter_is_never_called_idle_if_a_topic_under_it_is_readable() {
    let (mut rng, client) = (fastrand::Rng::with_seed(6), Identity::new("c", None));
    for _ in 0..5000 {
        let (own, filter) = (random_filter(&mut rng), random_filter(&mut rng));
        let rights = parse(format!("topic read {own}").as_bytes()).unwrap();
        let topic = random_topic(&mut rng);
        if rights.allow(&client, Read, &topic) && crate::types::topics::matches(&filter, &topic) {
            assert!(rights.allow_reading_within(&client, &filter), "{own} {filter} {topic}");
        }
    }
    let rights = parse(b"topic read a/+/c\ntopic write b/#").unwrap();
    assert!(!["b/#", "a/+", "$SYS/#"].iter().any(|it| rights.allow_reading_within(&client, it)));
}
