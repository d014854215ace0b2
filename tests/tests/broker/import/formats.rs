//! Files that the installed Mosquitto would not write.

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Ack, Connect, Message, Packet, Process, products};

use super::writer::{self, AWAITS_PUBCOMP, AWAITS_PUBREC, Machine, QUEUED, Writer, from_now};
use super::{Site, assert_has, lasting, resume, summary_of};
use crate::support::{event, heard, publish};

#[test]
fn every_version_is_read_from_every_machine() {
    let machines = [Machine::X86_64, Machine::Arm32, Machine::I386, Machine::Mips];
    for (version, machine) in (3..=6).flat_map(|version| machines.map(|it| (version, it))) {
        println!("version {version} on {machine:?}");
        let site = Site::with(&writer::sample(version, machine));
        let counts = "1 retained messages 2 sessions 1 subscriptions 3 queued messages \
            1 QoS 2 deliveries that await PUBCOMP 1 QoS 2 publishes that await PUBREL";
        assert_has(&site.import(&[]), &[counts, "Nothing was skipped"]);

        let broker = site.start(&[]);
        let mut reader = resume(&broker, &Connect::new(V311, "reader").lasting());
        assert_eq!(reader.receive(), Packet::PubRel(Ack::ok(65534)));
        let expected = [
            Message::new("t/a", "first").qos(2).id(65535).duplicate(),
            Message::new("t/a", "second").qos(1).id(3).duplicate(),
            Message::new("t/a", "third").qos(2).id(4),
            Message::new("t/a", "unrouted").qos(2).id(5),
        ];
        assert_eq!([(); 4].map(|()| reader.message()), expected);
        reader.expect_silence();

        let retained = broker.subscriber(V5, "newcomer", "state", 2).take();
        assert_eq!((&*retained.text(), retained.qos, retained.retain), ("on", 2, true));
        let left = retained.properties.message_expiry_interval;
        assert_eq!(left.map(|it| (900..=1000).contains(&it)), (version >= 5).then_some(true));
    }
}

#[test]
fn the_wrong_lengths_of_two_releases_are_no_damage() {
    let mut file = Writer::new(4, Machine::Arm32);
    file.overstates = true;
    let messages = ["a", "b"].map(|topic| file.message(topic, "on", true));
    messages.into_iter().for_each(|message| file.retained(message));
    let site = Site::with(&file.bytes);
    site.import(&[]);
    assert_eq!(heard(&mut site.start(&[]).subscriber(V5, "c", "#", 0)), ["a on", "b on"]);
}

#[test]
fn a_queue_may_be_longer_than_there_are_packet_ids_and_queues_share_their_events() {
    let mut file = Writer::latest();
    let large = file.message("t", &"x".repeat(1 << 20), false);
    let messages = Vec::from_iter((0..70_000).map(|it| file.message("t", &it.to_string(), false)));
    file.client("long", "");
    for (message, id) in messages.into_iter().zip((1..=u16::MAX).cycle().skip(60_000)) {
        file.exchange("long", message, id, 1, QUEUED);
    }
    for client in (0..500).map(|number| number.to_string()) {
        file.client(&client, "");
        file.exchange(&client, large, 1, 1, QUEUED);
    }
    let site = Site::with(&file.bytes);
    assert_has(&site.import(&[]), &["501 sessions 0 subscriptions 70500 queued messages"]);
    assert!(site.store_size() < 100 << 20);

    let broker = site.start(&[]);
    let mut client = resume(&broker, &lasting("long"));
    (0..70_000).for_each(|number| assert_eq!(client.take().text(), number.to_string()));
    client.expect_silence();
    assert_eq!(resume(&broker, &lasting("499")).take().payload.len(), 1 << 20);
}

#[test]
fn a_new_event_never_gets_an_id_that_the_client_still_holds() {
    let mut file = Writer::latest();
    let (had, expired) = (file.message("t", "had", false), file.expiring(b"t", "x", false, 1000));
    file.client("c", "");
    file.exchange("c", had, 1, 2, AWAITS_PUBCOMP);
    file.exchange("c", expired, 2, 2, AWAITS_PUBREC);
    file.subscription("c", "t", 2);
    let site = Site::with(&file.bytes);
    assert_has(&site.import(&[]), &[r#"1 queued messages: it has expired "t" of "c""#]);

    let broker = site.start(&[]);
    publish(&broker, [Message::new("t", "new").qos(2)]);
    let mut client = resume(&broker, &lasting("c"));
    assert_eq!([client.receive(), client.receive()], [1, 2].map(|id| Packet::PubRel(Ack::ok(id))));
    assert_eq!(client.message(), Message::new("t", "new").qos(2).id(3));
}

#[test]
fn sessions_expire_when_they_would_have() {
    let mut file = Writer::new(6, Machine::Arm32);
    let overflowed = i64::from((from_now(0) + 1_000_000_000) as i32);
    for (id, port, expiry) in [
        ("soon", 1883, (1000, from_now(4))),
        ("later", 1883, (1000, from_now(500))),
        ("was-connected", 1883, (1000, 0)),
        ("past-2038", 1883, (1_000_000_000, overflowed)),
        ("wrapped", 1883, (u32::MAX - 1, from_now(-2))),
        ("upgraded", 0, (0, 0)),
        ("expired", 1883, (1000, from_now(-5))),
        ("wanted-none", 1883, (0, 0)),
    ] {
        file.client_with(id, "", port, expiry);
    }
    let site = Site::with(&file.bytes);
    let summary = site.import(&[]);
    assert_has(&summary, &[r#"return "upgraded" Skipped"#, r#""expired", "wanted-none""#]);

    let broker = site.start(&[]);
    broker.let_time_pass(4);
    for id in ["later", "was-connected", "past-2038", "wrapped", "upgraded"] {
        resume(&broker, &lasting(id));
    }
    for id in ["soon", "expired", "wanted-none"] {
        assert!(!broker.connect_with(&lasting(id)).resumed(), "{id}");
    }
}

#[test]
fn a_shared_subscription_joins_its_group() {
    let mut file = Writer::latest();
    file.client("member", "");
    file.subscription("member", "$share/g/jobs", 1);
    let site = Site::with(&file.bytes);
    site.import(&[]);

    let broker = site.start(&[]);
    publish(&broker, [event("jobs", 1)]);
    assert_eq!(heard(&mut resume(&broker, &lasting("member"))), ["jobs 1"]);
}

#[test]
fn what_cannot_be_here_is_counted_and_named() {
    let mut file = Writer::new(3, Machine::Arm32);
    let topics: [&[u8]; 5] = [b"bell\x07", b"\xFF", b"$cmd/x", b"$SYS/broker/uptime", b"$aws/ok"];
    let messages = topics.map(|topic| file.message(topic, "x", true));
    let queued = file.message("t", "x", false);
    file.message("passing", "x", false);
    for client in ["$bridge/hub", "local.pi.gone", "c"] {
        file.client(client, "");
        file.exchange(client, queued, 1, 1, QUEUED);
    }
    file.exchange("c", [9; 8], 2, 1, QUEUED);
    for (client, filter) in [("$bridge/hub", "#"), ("c", "a/#/b"), ("c", "$sub/where=a/t")] {
        file.subscription(client, filter, 1);
    }
    messages.into_iter().for_each(|message| file.retained(message));
    assert_has(
        &Site::with(&file.bytes).import(&[]),
        &[
            "1 retained messages 1 sessions 0 subscriptions 1 queued messages",
            r#"or a control character "bell\u{7}""#,
            "1 retained messages: its topic is not text \"\u{fffd}\"",
            r#"1 retained messages: only the broker publishes there "$cmd/x""#,
            r#"1 retained messages: Mosquitto's `$SYS` topics are left out "$SYS/broker/uptime""#,
            r#"1 sessions: no client can have its id here "$bridge/hub""#,
            r#"see `import-mosquitto.bridges` "local.pi.gone""#,
            r#"2 queued messages: its session is not imported "t" of "$bridge/hub", "t" of "local"#,
            "1 queued messages: the file lacks the message",
            r#"must end a topic filter "a/#/b" of "c""#,
            r#"a meaning of its own here "$sub/where=a/t" of "c""#,
            r#"persistent session "passing""#,
        ],
    );
}

#[test]
fn a_feature_that_the_product_lacks_is_named() {
    let site = Site::with(&writer::sample(6, Machine::X86_64));
    let summary =
        summary_of(Process::run(products::command("bare-import").args(site.import_flags())));
    let counts = "0 retained messages 2 sessions 0 subscriptions 0 queued messages";
    assert_has(&summary, &[counts, "`retained`", "`topic`", "`qos`", "3 queued messages:"]);
    assert_has(&summary, &[r#""state""#, r#""t/#" of "reader""#, r#""t/a" of "writer""#]);
}
