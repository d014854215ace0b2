//! Sessions, mailboxes and retained events, from any broker.

use std::collections::BTreeSet;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Ack, Broker, Connect, Packet, RawClient, Subscribe, code};
use serde_json::{Value, json};

use crate::support::{
    PASSWORD, ask, event, heard, numbers, password_file, publish, publish_numbers,
};

pub fn two(flags: &[&str]) -> Option<(Server, [Broker; 2])> {
    let nats = Server::start(&[])?;
    let brokers = [(); 2].map(|()| nats.front("cluster", flags));
    Some((nats, brokers))
}

#[test]
fn a_session_moves_with_its_filters_its_backlog_and_what_was_under_way() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    let device = Connect::new(V311, "device").lasting();
    publish(&a, [event("t/1", "before its time")]);
    let mut client = a.connect_with(&device);
    client.subscribe("t/+", 1);
    client.subscribe("$sub/where=$data > 5/u", 1);
    publish(&b, [event("t/1", "unacknowledged")]);
    assert_eq!(client.message().text(), "unacknowledged");
    client.hang_up();
    publish_numbers(&mut b.connect(V5, "source"), "t/2", 1, 0..1000);
    publish(&a, [event("u", 1), event("u", 9)]);

    let mut client = b.connect_with(&device);
    assert!(client.resumed());
    assert_eq!(client.take(), event("t/1", "unacknowledged").duplicate());
    assert_eq!(client.take_texts(1001), [numbers(0..1000), numbers(9..10)].concat());
    client.ping();

    // And back, while it is still connected there.
    let mut back = a.connect_with(&device);
    client.skip_to_end();
    publish(&b, [event("t/3", "once"), event("t/4", "live").qos(0)]);
    let mut rest = heard::<2>(&mut back);
    rest.sort();
    assert_eq!(rest, ["t/3 once", "t/4 live"]);
    back.expect_silence();
}

#[test]
fn exactly_once_holds_over_a_move_of_either_side() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    let [reader, writer] = ["reader", "writer"].map(|id| Connect::new(V5, id).lasting());
    let (mut subscriber, mut publisher) = (a.connect_with(&reader), a.connect_with(&writer));
    subscriber.subscribe("t", 2);
    let first = event("t", "first").qos(2).id(7);
    publisher.send(Packet::Publish(first.clone()));
    assert!(matches!(publisher.receive(), Packet::PubRec(_)));
    let id = subscriber.message().id;
    subscriber.send(Packet::PubRec(Ack::ok(id)));
    assert!(matches!(subscriber.receive(), Packet::PubRel(_)));

    let (mut subscriber, mut publisher) = (b.connect_with(&reader), b.connect_with(&writer));
    publisher.send(Packet::Publish(first.duplicate()));
    assert!(matches!(publisher.receive(), Packet::PubRec(_)));
    publisher.publish(event("t", "second").qos(2));
    assert_eq!(subscriber.receive(), Packet::PubRel(Ack::ok(id)));
    subscriber.send(Packet::PubComp(Ack::ok(id)));
    assert_eq!(subscriber.take().text(), "second");
}

#[test]
fn a_clean_start_anywhere_ends_the_session_and_leaves_nothing_in_the_store() {
    let Some((nats, [a, b])) = two(&[]) else { return };
    let device = Connect::new(V5, "device").lasting();
    let mut client = a.connect_with(&device);
    client.subscribe("t", 1);
    b.connect(V5, "device").disconnect();
    client.expect_closed(code::SESSION_TAKEN_OVER);
    publish(&b, [event("t", "")]);
    assert_eq!(nats.connect().stream("BROKERSMITH_JOURNALS")["state"]["num_subjects"], 1);
    assert!(!a.connect_with(&device).resumed());
}

/// Enough subscriptions that their end takes many slices.
fn subscribe_to_many(client: &mut RawClient) {
    let filters = (0..20_000).map(|number| format!("t/{number}"));
    client.subscribe_with(filters.fold(Subscribe::default(), |all, it| all.and(&it, 1)));
}

#[test]
fn a_large_session_that_moves_away_and_straight_back_is_whole() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    let device = Connect::new(V5, "device").lasting();
    let mut client = a.connect_with(&device);
    subscribe_to_many(&mut client);
    assert!(b.connect_with(&device).resumed());
    let mut client = a.connect_with(&device);
    assert!(client.resumed());
    publish(&b, [event("t/0", "a"), event("t/19999", "b")]);
    assert_eq!(heard(&mut client), ["t/0 a", "t/19999 b"]);
}

#[test]
fn no_broker_resumes_a_large_session_that_has_begun_to_end() {
    let Some((_nats, [a, b])) = two(&["--sessions.expiry=1s"]) else { return };
    let device = Connect::new(V311, "device").lasting();
    let mut client = a.connect_with(&device);
    subscribe_to_many(&mut client);
    client.disconnect();
    a.log().wait_for(&["\"device\": its session expired"]);
    let mut client = b.connect_with(&device);
    assert!(!client.resumed());

    // The end of the old one leaves the new one alone.
    client.subscribe("new", 1);
    let mut client = a.connect_with(&device);
    assert!(client.resumed());
    publish(&b, [event("t/0", "old"), event("new", "kept")]);
    assert_eq!(client.take().text(), "kept");
}

#[test]
fn a_session_stays_its_users_on_every_broker() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("users");
    std::fs::write(&path, password_file(&["ann", "bob"])).unwrap();
    let Some((_nats, [a, b])) = two(&[&format!("--auth.password-file={}", path.display())]) else {
        return;
    };
    let of = |user| Connect::new(V5, "device").lasting().login(user, PASSWORD);
    let mut ann = a.connect_with(&of("ann"));
    assert_eq!(b.open(V5).connect(&of("bob")).code, code::NOT_AUTHORIZED);
    ann.expect_silence();
    assert!(b.connect_with(&of("ann")).resumed());
}

#[test]
fn retained_events_are_the_same_on_every_broker() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    publish(&a, (0..300).map(|n| event(&format!("state/{n:03}"), n).retained()));
    publish(
        &b,
        [
            event("state/000", "").retained(),
            event("state", 0).retained(),
            event("$own", "b").retained(),
        ],
    );
    for broker in [&a, &b] {
        assert_eq!(broker.subscriber(V5, "reader", "state/#", 1).take_texts(300), numbers(0..300));
    }
    assert_eq!(heard(&mut b.subscriber(V5, "reader", "$own", 1)), ["$own b"]);
    a.subscriber(V5, "reader", "$own", 1).expect_silence();
}

fn data_of(reply: &Value) -> Vec<String> {
    let events = reply["events"].as_array().unwrap_or_else(|| panic!("{reply}"));
    events.iter().map(|it| it["data"].to_string()).collect()
}

#[test]
fn a_mailbox_is_polled_and_changed_on_any_broker() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    let (mut here, mut there) = (b.connect(V5, "here"), a.connect(V5, "there"));
    let [first, second] =
        ["t", "u"].map(|topic| format!("$sub/notify=pull(mailbox: 'alice')/{topic}"));
    here.subscribe(&first, 1);
    publish_numbers(&mut there, "t", 1, 0..5);
    let poll = json!({"mailbox": "alice", "wait": "20s"});
    let reply = ask(&mut there, "mailbox.poll", &poll);
    assert_eq!(data_of(&reply)[0], "0");
    let done = data_of(&reply).len();
    let acknowledgement = json!({"mailbox": "alice", "cursor": reply["cursor"]});
    assert_eq!(HttpClient::of(&b).command("mailbox.ack", &acknowledgement).json(), json!({}));

    // The filter in the middle must wait for the mailbox, and is still answered in its place.
    let suback = there.try_subscribe(Subscribe::to("x", 0).and(&second, 1).and("y", 2));
    assert_eq!(suback.codes, [0, 1, 2]);
    assert_eq!(here.unsubscribe(&[&first]).codes, [0]);
    publish(&a, [event("t", 98), event("u", 99)]);
    drop((here, b));
    let mut got = Vec::new();
    while got.last().is_none_or(|last| last != "99") {
        got = data_of(&ask(&mut there, "mailbox.poll", &poll));
    }
    assert_eq!(got, [numbers(done..5), numbers(99..100)].concat());
    let reply = ask(&mut there, "mailbox.poll", &json!({"mailbox": "nobody"}));
    assert!(reply["error"]["message"].as_str().unwrap().contains("no mailbox"));
}

#[test]
fn a_shared_group_collects_while_its_members_are_away() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    let worker = Connect::new(V5, "worker").lasting();
    let mut member = a.connect_with(&worker);
    member.subscribe("$share/g/jobs", 1);
    member.disconnect();
    publish_numbers(&mut a.connect(V5, "source"), "jobs", 1, 0..100);
    let mut member = b.connect_with(&worker);
    let mut jobs =
        Vec::from_iter(member.take_texts(100).iter().map(|it| it.parse::<usize>().unwrap()));
    jobs.sort_unstable();
    assert!(jobs.into_iter().eq(0..100));
}

#[test]
fn the_sessions_of_a_broker_that_is_gone_are_taken_over_and_expire() {
    let Some((_nats, [a, b])) = two(&["--jetstream.dead-after=1s", "--sessions.expiry=1s"]) else {
        return;
    };
    let mut client = a.connect_with(&Connect::new(V311, "device").lasting());
    client.subscribe("t", 1);
    drop(a);
    b.log().wait_for(&["\"device\": its session expired"]);
}

#[test]
fn what_a_groups_last_member_on_a_broker_has_not_acknowledged_goes_to_another_broker() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    let mut idle = a.subscriber(V5, "idle", "$share/g/jobs", 1);
    publish_numbers(&mut b.connect(V5, "source"), "jobs", 1, 0..100);
    assert_eq!(idle.take_texts(10), numbers(0..10));
    // The answer shows that the broker has read the acknowledgements.
    idle.send(Packet::PingReq);
    while idle.receive() != Packet::PingResp {}
    let mut survivor = b.subscriber(V5, "survivor", "$share/g/jobs", 1);
    idle.hang_up();
    let mut jobs = survivor.take_texts(90);
    jobs.sort_unstable();
    assert_eq!(jobs, numbers(10..100));
}

#[test]
fn a_group_gets_again_what_a_broker_has_queued_for_a_member_that_it_has_lost() {
    let Some((nats, [a, b])) = two(&[]) else { return };
    let worker = Connect::new(V5, "worker").lasting();
    let mut member = a.connect_with(&worker.clone().with(|it| it.receive_maximum = Some(1)));
    member.subscribe("$share/g/jobs", 1);

    // The empty entry with which a broker takes a journal whose holder has not answered.
    let mut native = nats.connect();
    let journals = native.stream("BROKERSMITH_JOURNALS");
    let mut subjects = journals["state"]["subjects"].as_object().unwrap().keys();
    let journal = subjects.find(|it| !it.ends_with(".all")).unwrap();
    native.subscribe("stored");
    native.publish(&format!("{journal} stored"), [[3].as_slice(), &[0; 16]].concat());
    native.take();
    let mut missing = BTreeSet::from_iter(numbers(0..100));
    publish_numbers(&mut b.connect(V5, "source"), "jobs", 1, 0..100);
    while let Some(Packet::Publish(job)) = member.try_receive() {
        member.try_send(Packet::PubAck(Ack::ok(job.id)));
        missing.remove(&job.text());
    }
    let mut member = b.connect_with(&worker);
    while !missing.is_empty() {
        missing.remove(&member.take().text());
    }
}

#[test]
fn a_lasting_session_gets_one_copy_of_an_event_on_any_topic() {
    let Some((_nats, [a, b])) = two(&[]) else { return };
    let mut client = a.connect_with(&Connect::new(V5, "device").lasting());
    client.subscribe("t/#", 0);
    client.subscribe("t/+", 1);
    for broker in [&a, &b] {
        publish(broker, [event("t/a\u{a0}b", 1), event("t/会議室\u{3000}A", 2)]);
        assert_eq!(heard(&mut client), ["t/a\u{a0}b 1", "t/会議室\u{3000}A 2"]);
    }
    client.expect_silence();
}
