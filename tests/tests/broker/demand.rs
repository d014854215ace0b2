//! A publisher asks whether anyone wants an event.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, RawClient};
use serde_json::json;

use crate::support::{ask, parse};

#[track_caller]
pub fn is_wanted(client: &mut RawClient, request: &str) -> bool {
    let reply = ask(client, "demand.check", &parse(request));
    reply["wanted"].as_bool().unwrap_or_else(|| panic!("{reply}"))
}

#[test]
fn the_answer_follows_the_subscriptions_and_their_filters() {
    let broker = Broker::start("peer-bus", &[]);
    let mut asker = broker.connect(V5, "asker");
    let questions = [
        r#"{"topic":"boilers/1"}"#,
        r#"{"topic":"boilers/1","data":{"temp":95}}"#,
        r#"{"topic":"boilers/1","properties":{"temp":"95"}}"#,
        r#"{"topic":"boilers/1","data":{"temp":20}}"#,
        r#"{"topic":"pumps/1"}"#,
    ];
    assert_eq!(questions.map(|it| is_wanted(&mut asker, it)), [false; 5]);
    let mut reader = broker.subscriber(V5, "reader", "$sub/where=temp > 90/boilers/+", 0);
    assert_eq!(questions.map(|it| is_wanted(&mut asker, it)), [true, true, true, false, false]);
    reader.expect_silence();
    reader.disconnect();
    assert_eq!(questions.map(|it| is_wanted(&mut asker, it)), [false; 5]);

    let reply = ask(&mut asker, "demand.check", &json!({"topic": "boilers/+"}));
    assert_eq!(reply["error"]["code"], "invalid");
}
