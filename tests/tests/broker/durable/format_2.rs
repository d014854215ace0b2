//! Format 2. Its fixture is one of format 1 that has been migrated, so that the index has each kind
//! of row. Then each kind of change was added to its log, with the records that format 1 lacked.

use brokersmith_tests::{Broker, Connect, Message, Subscribe, Version::V5};

use super::format::{SESSIONS, expect_sessions, pack, unpack};
use super::{Store, publish, resume, stop};
use crate::support::event;

const FIXTURE: &str = "store-v2.tar.gz";
const OPERATORS: [&str; 2] =
    ["window(TRUE, count: 3, sum: $data)", "sequence($data = 1, $data = 4, within: 36500d)"];

/// The history has room for five of these.
fn kept(number: u8) -> Message {
    event("kept/n", format!("{number:<190}"))
}

fn start(store: &Store) -> Broker {
    let history =
        ["--history.topics=kept/#", "--history.max-age=36500d", "--history.max-size=1KiB"];
    Broker::start("gateway", &[&[&*store.flag()], &history[..]].concat())
}

#[test]
#[ignore = "it shows how the fixture was made, and writes only to the target folder"]
fn make_the_store_of_version_2() {
    let store = unpack(SESSIONS);
    let broker = start(&store);
    let leave = |id: &str, subscribe: Subscribe| {
        let connect = Connect::new(V5, id).lasting();
        let mut client =
            broker.connect_with(&connect.with(|p| p.session_expiry_interval = Some(u32::MAX)));
        client.subscribe_with(subscribe);
        client.disconnect();
    };
    for operator in OPERATORS {
        leave(operator, Subscribe::to("meter", 1).property("where", operator));
    }
    leave("ended", Subscribe::to("meter", 1));
    (1..=2).for_each(|reading| publish(&broker, event("meter", reading)));
    broker.connect(V5, "ended").disconnect();
    publish(&broker, event("cleared", "x").retained());
    publish(&broker, event("cleared", "").retained());

    (0..7).for_each(|number| publish(&broker, kept(number)));
    leave("replaying", Subscribe::to("kept/#", 0).property("since", "0s"));
    publish(&broker, kept(7));
    stop(broker);
    pack(&store, FIXTURE);
}

#[test]
fn a_store_of_version_2_opens_whole() {
    let store = unpack(FIXTURE);
    let broker = start(&store);
    expect_sessions(&broker);

    let mut reader = broker.subscriber(V5, "historian", "$sub/since=0/kept/#", 1);
    (3..8).for_each(|number| assert_eq!(reader.take().payload, kept(number).payload));
    assert_eq!(resume(&broker, "replaying").take().payload, kept(7).payload);
    publish(&broker, Message::new("meter", "4").qos(1));
    let [window, sequence] = OPERATORS.map(|id| resume(&broker, id).take().text());
    assert!(window.contains(r#""sum":7"#), "{window}");
    assert!(sequence.contains(r#""data":1"#) && sequence.contains(r#""data":4"#), "{sequence}");
    assert!(!super::lasting(&broker, "ended").resumed());
}
