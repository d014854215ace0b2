//! Shared subscriptions (section 4.8.2), which our broker offers to MQTT 3.1.1 clients too.

use brokersmith_tests::Version::{self, V5};
use brokersmith_tests::{Broker, Connect, Message, RawClient, in_both_versions};

use crate::support::{mqtt, numbers, parse, publish_numbers};

in_both_versions!(
    each_message_goes_to_one_member_and_every_member_gets_some,
    each_group_and_each_plain_subscription_gets_its_own_copy,
    one_name_with_two_filters_is_two_groups,
    joining_a_group_replays_no_retained_message,
    members_that_left_get_nothing,
    unacknowledged_qos_1_goes_to_another_member_when_the_session_ends,
    qos_2_under_way_never_goes_to_another_member,
    qos_2_under_way_is_completed_with_the_same_member,
    a_group_whose_only_member_is_away_keeps_its_messages,
);

fn member(broker: &Broker, version: Version, id: &str, qos: u8) -> RawClient {
    broker.subscriber(version, id, "$share/workers/jobs/+", qos)
}

fn each_message_goes_to_one_member_and_every_member_gets_some(version: Version) {
    for qos in 0..=2 {
        let broker = mqtt();
        let mut members = ["a", "b", "c"].map(|id| member(&broker, version, id, qos));
        members.iter_mut().for_each(|member| member.subscribe("end", qos));
        let mut publisher = broker.connect(version, "publisher");
        publish_numbers(&mut publisher, "jobs/x", qos, 10..100);
        publisher.publish(Message::new("end", "").qos(qos));

        let mut all = Vec::new();
        for member in &mut members {
            let share = member.take_until("end");
            assert!(!share.is_empty());
            assert!(share.iter().all(|m| (&*m.topic, m.qos) == ("jobs/x", qos)), "{share:?}");
            assert!(share.is_sorted_by_key(Message::text), "{share:?}");
            all.extend(share.iter().map(Message::text));
        }
        all.sort_unstable();
        assert_eq!(all, numbers(10..100));
    }
}

fn each_group_and_each_plain_subscription_gets_its_own_copy(version: Version) {
    let broker = mqtt();
    let mut both = member(&broker, version, "both", 1);
    both.subscribe("jobs/+", 1);
    let mut auditor = broker.subscriber(version, "auditor", "$share/auditors/jobs/+", 1);
    broker.connect(version, "publisher").publish(Message::new("jobs/x", "job").qos(1));
    assert_eq!(both.take_texts(2), ["job", "job"]);
    assert_eq!(auditor.take().text(), "job");
    both.expect_silence();
}

fn one_name_with_two_filters_is_two_groups(version: Version) {
    let broker = mqtt();
    let mut wide = member(&broker, version, "wide", 0);
    let mut narrow = broker.subscriber(version, "narrow", "$share/workers/jobs/x", 0);
    publish_numbers(&mut broker.connect(version, "publisher"), "jobs/x", 0, 0..4);
    assert_eq!(wide.take_texts(4), numbers(0..4));
    assert_eq!(narrow.take_texts(4), numbers(0..4));
}

fn joining_a_group_replays_no_retained_message(version: Version) {
    let broker = mqtt();
    let mut publisher = broker.connect(version, "publisher");
    publisher.publish(Message::new("jobs/x", "retained").qos(1).retained());
    let mut member = member(&broker, version, "member", 1);
    publisher.publish(Message::new("jobs/x", "live").qos(1));
    assert_eq!(member.take().text(), "live");
    member.expect_silence();
}

fn members_that_left_get_nothing(version: Version) {
    let broker = mqtt();
    let [mut unsubscribed, gone, mut last] =
        ["a", "b", "c"].map(|id| member(&broker, version, id, 1));
    unsubscribed.unsubscribe(&["$share/workers/jobs/+"]);
    gone.hang_up();
    publish_numbers(&mut broker.connect(version, "publisher"), "jobs/x", 1, 0..6);
    assert_eq!(last.take_texts(6), numbers(0..6));
    unsubscribed.expect_silence();
}

fn unacknowledged_qos_1_goes_to_another_member_when_the_session_ends(version: Version) {
    // One message is in flight and the others still wait in the member's queue.
    let broker = Broker::start("mqtt", &["--qos.max-in-flight=1"]);
    let mut first = member(&broker, version, "first", 1);
    publish_numbers(&mut broker.connect(version, "publisher"), "jobs/x", 1, 0..3);
    first.message();
    let mut second = member(&broker, version, "second", 1);
    first.hang_up();
    assert_eq!(second.take_texts(3), numbers(0..3));
    second.expect_silence();
}

/// [MQTT-4.8.2-5].
fn qos_2_under_way_never_goes_to_another_member(version: Version) {
    let broker = mqtt();
    let mut first = member(&broker, version, "first", 2);
    let mut publisher = broker.connect(version, "publisher");
    publisher.publish(Message::new("jobs/x", "taken").qos(2));
    first.message();
    let mut second = member(&broker, version, "second", 2);
    first.hang_up();
    publisher.publish(Message::new("jobs/x", "marker").qos(2));
    assert_eq!(second.take().text(), "marker");
    second.expect_silence();
}

/// [MQTT-4.8.2-4].
fn qos_2_under_way_is_completed_with_the_same_member(version: Version) {
    let broker = mqtt();
    let connect = Connect::new(version, "first").lasting();
    let mut first = broker.connect_with(&connect);
    first.subscribe("$share/workers/jobs/+", 2);
    broker.connect(version, "publisher").publish(Message::new("jobs/x", "job").qos(2));
    let message = first.message();
    let mut second = member(&broker, version, "second", 2);
    first.hang_up();
    assert_eq!(broker.connect_with(&connect).message(), message.duplicate());
    second.expect_silence();
}

fn a_group_whose_only_member_is_away_keeps_its_messages(version: Version) {
    let broker = mqtt();
    let connect = Connect::new(version, "member").lasting();
    let mut member = broker.connect_with(&connect);
    member.subscribe("$share/workers/jobs/+", 1);
    member.disconnect();
    publish_numbers(&mut broker.connect(version, "publisher"), "jobs/x", 1, 0..3);
    assert_eq!(broker.connect_with(&connect).take_texts(3), numbers(0..3));
}

#[test]
fn a_shared_wildcard_does_not_match_dollar_topics() {
    let broker = mqtt();
    let mut member = broker.subscriber(V5, "member", "$share/workers/#", 0);
    member.publish(Message::new("$x/y", "hidden"));
    member.publish(Message::new("x/y", "seen"));
    assert_eq!(member.take().text(), "seen");
}

#[test]
fn what_a_members_policy_holds_goes_to_another_when_it_leaves() {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::start("full", &[&format!("--disk.path={}", folder.path().display())]);
    let filter = "$share/g/$sub/notify=batch(size: 4, every: 1h)/t";
    let [leaving, mut staying] = ["a", "b"].map(|id| broker.subscriber(V5, id, filter, 1));
    publish_numbers(&mut broker.connect(V5, "publisher"), "t", 1, 0..4);
    leaving.disconnect();
    let batch = parse(&staying.take().text())["events"].take();
    let mut data =
        Vec::from_iter(batch.as_array().unwrap().iter().map(|it| it["data"].to_string()));
    data.sort();
    assert_eq!(data, numbers(0..4));
}
