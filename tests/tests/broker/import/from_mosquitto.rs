//! Clients that leave Mosquitto, and come back to a broker that has imported its database.

use std::net::TcpListener;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Ack, Broker, Connect, Message, Packet, StockClient, Subscribe, code};

use super::{Site, assert_has, lasting, resume, stop, subscribe_and_leave};
use crate::support::{PASSWORD, event, heard, password_file, publish};

fn with_properties(message: Message) -> Message {
    message.with(|it| {
        it.payload_format_indicator = Some(1);
        it.content_type = Some("text/plain".into());
        it.response_topic = Some("answers".into());
        it.correlation_data = Some(b"\0\xFF"[..].into());
        it.user_properties = vec![("b".into(), "1".into()), ("a".into(), "2".into())];
    })
}

#[test]
fn retained_messages_keep_all_that_they_had() {
    let site = Site::new();
    let Some(mosquitto) = site.mosquitto("") else { return };
    let rich = with_properties(Message::new("/häus//a", "21.5").qos(2).retained());
    let (binary, dollar) = (Message::new("b", [0, 0xFF]).retained(), event("$aws/x", 1).retained());
    let expiring = event("e", 1).retained().with(|it| it.message_expiry_interval = Some(1000));
    let cleared = [event("c", 1).retained(), event("c", "").retained()];
    publish(&mosquitto, [rich.clone(), binary.clone(), dollar.clone(), expiring]);
    publish(&mosquitto, cleared);
    stop(mosquitto);
    assert_has(&site.import(&[]), &["4 retained messages 0 sessions", "Nothing was skipped"]);

    let broker = site.start(&[]);
    let mut client = broker.subscriber(V5, "c", "#", 2);
    assert_eq!([client.take(), client.take()], [rich, binary]);
    assert!((900..=1000).contains(&client.take().properties.message_expiry_interval.unwrap()));
    client.expect_silence();
    let stock = StockClient::connect(broker.address, V311, "stock");
    stock.subscribe("$aws/#", 1);
    assert_eq!(stock.take().id(0), dollar);
}

#[test]
fn a_session_keeps_its_queue_and_the_options_of_its_subscriptions() {
    let site = Site::new();
    let Some(mosquitto) = site.mosquitto("queue_qos0_messages true") else { return };
    let mut client = mosquitto.connect_with(&lasting("c"));
    client
        .subscribe_with(Subscribe::to("own/#", 2).no_local().retain_as_published().identifier(300));
    client.subscribe("/plain/+", 1);
    client.subscribe("$SYS/broker/version", 1);
    client.take();
    client.disconnect();
    let rich = with_properties(Message::new("own/a", "1").qos(2).retained());
    let (low, high) = (Message::new("/plain/a", "2"), Message::new("/plain/a", "3").qos(2));
    publish(&mosquitto, [rich.clone(), low.clone(), high.clone()]);
    stop(mosquitto);
    assert_has(&site.import(&[]), &["1 sessions 3 subscriptions 3 queued messages"]);

    let broker = site.start(&[]);
    let mut client = resume(&broker, &lasting("c"));
    let identified = |it: Message| it.with(|it| it.subscription_identifiers = vec![300]);
    let taken = [(); 3].map(|()| client.take());
    assert_eq!(taken, [identified(rich), low, high.clone().qos(1)]);

    client.publish(event("own/a", "no echo"));
    publish(&broker, [event("own/a", 4).retained(), high.clone()]);
    let live = std::iter::repeat_with(|| client.take()).filter(|it| !it.topic.starts_with('$'));
    assert_eq!(
        Vec::from_iter(live.take(2)),
        [identified(event("own/a", 4).retained()), high.qos(1)]
    );
}

#[test]
fn deliveries_in_flight_go_on_under_their_packet_ids() {
    let site = Site::new();
    let Some(mosquitto) = site.mosquitto("") else { return };
    let connect = Connect::new(V311, "c").lasting();
    let mut client = mosquitto.connect_with(&connect);
    client.subscribe("t", 2);
    publish(&mosquitto, [2, 1, 2, 2].map(|qos| Message::new("t", [b'0' + qos]).qos(qos)));
    let [done, unacknowledged, released, unanswered] = [(); 4].map(|()| client.message());
    client.acknowledge(&done);
    client.send(Packet::PubRec(Ack::ok(released.id)));
    assert_eq!(client.receive(), Packet::PubRel(Ack::ok(released.id)));
    client.hang_up();
    publish(&mosquitto, [event("t", "queued")]);
    stop(mosquitto);
    site.import(&[]);

    // The second round follows a crash.
    for is_last in [false, true] {
        let broker = site.start(&[]);
        let mut client = resume(&broker, &connect);
        assert_eq!(client.receive(), Packet::PubRel(Ack::ok(released.id)));
        let again = [(); 3].map(|()| client.message());
        assert_eq!(again[..2], [&unacknowledged, &unanswered].map(|it| it.clone().duplicate()));
        assert_eq!((&*again[2].text(), again[2].dup), ("queued", is_last));
        if is_last {
            client.send(Packet::PubComp(Ack::ok(released.id)));
            again.iter().for_each(|message| client.acknowledge(message));
            client.disconnect();
            stop(broker);
        }
    }
    resume(&site.start(&[]), &connect).expect_silence();
}

#[test]
fn a_publish_that_was_not_released_comes_exactly_once() {
    let site = Site::new();
    let Some(mosquitto) = site.mosquitto("") else { return };
    subscribe_and_leave(&mosquitto, &lasting("reader"), "t");
    publish(&mosquitto, [event("t", "before")]);
    let mut writer = mosquitto.connect_with(&lasting("writer"));
    let [one, two] = [7, 8].map(|id| Message::new("t", id.to_string()).qos(2).id(id).retained());
    for message in [&one, &two] {
        writer.send(Packet::Publish(message.clone()));
        assert!(matches!(writer.receive(), Packet::PubRec(_)));
    }
    writer.hang_up();
    stop(mosquitto);
    assert_has(&site.import(&[]), &["2 QoS 2 publishes that await PUBREL"]);

    let broker = site.start(&[]);
    let mut writer = resume(&broker, &lasting("writer"));
    // As if the second PUBREC had been lost.
    writer.send(Packet::Publish(two.duplicate()));
    assert_eq!(writer.receive(), Packet::PubRec(Ack::ok(8)));
    for id in [7, 8] {
        writer.send(Packet::PubRel(Ack::ok(id)));
        assert_eq!(writer.receive(), Packet::PubComp(Ack::ok(id)));
    }
    let mut reader = resume(&broker, &lasting("reader"));
    assert_eq!(heard(&mut reader), ["t before", "t 7", "t 8"]);
    reader.expect_silence();
    assert_eq!(heard(&mut broker.subscriber(V5, "newcomer", "t", 0)), ["t 8"]);
}

#[test]
fn a_session_stays_its_users_and_an_anonymous_one_gets_no_user() {
    let site = Site::new();
    let users = site.write("passwd", password_file(&["alice", "bob"]));
    let acl = site.write("acl", "topic open\nuser alice\ntopic #\n");
    let Some(mosquitto) = site.mosquitto(&format!("password_file {users}\nacl_file {acl}")) else {
        return;
    };
    // Some releases write alice's name for each of the anonymous sessions that follow hers.
    let (alice, anonymous) = (lasting("a").login("alice", PASSWORD), ["1", "2", "3"].map(lasting));
    std::iter::once(&alice)
        .chain(&anonymous)
        .for_each(|it| subscribe_and_leave(&mosquitto, it, "#"));
    publish(&mosquitto, [event("open", 1)]);
    stop(mosquitto);
    let flags = [format!("--auth.password-file={users}"), format!("--acl.file={acl}")];
    let flags = [&flags[0], &flags[1], "--allow-anonymous"];
    assert_has(&site.import(&flags), &["4 sessions 4 subscriptions 4 queued messages"]);

    let broker = site.start(&flags);
    broker
        .connect_with(&Connect::new(V5, "p").login("alice", PASSWORD))
        .publish(event("secret", 2));
    for other in [lasting("a"), lasting("a").login("bob", PASSWORD)] {
        assert_eq!(broker.open(V5).connect(&other).code, code::NOT_AUTHORIZED);
    }
    assert_eq!(heard(&mut resume(&broker, &alice)), ["open 1", "secret 2"]);
    for connect in &anonymous {
        let mut client = resume(&broker, connect);
        assert_eq!(heard(&mut client), ["open 1"]);
        client.expect_silence();
    }
}

#[test]
fn an_anonymous_session_to_which_a_restart_of_mosquitto_gave_a_user_is_still_its_clients() {
    let site = Site::new();
    let users = site.write("passwd", password_file(&["alice"]));
    let acl = site.write("acl", "topic open\nuser alice\ntopic #\n");
    let lines = format!("password_file {users}\nacl_file {acl}");
    let Some(mosquitto) = site.mosquitto(&lines) else { return };
    let (alice, anonymous) = (lasting("a").login("alice", PASSWORD), lasting("1"));
    [&alice, &anonymous].into_iter().for_each(|it| subscribe_and_leave(&mosquitto, it, "#"));
    publish(&mosquitto, [event("open", 1)]);
    stop(mosquitto);
    stop(site.mosquitto(&lines).unwrap());
    let flags = [format!("--auth.password-file={users}"), format!("--acl.file={acl}")];
    let flags = [&flags[0], &flags[1], "--allow-anonymous"];
    site.import(&flags);

    let broker = site.start(&flags);
    let mut publisher = broker.connect_with(&Connect::new(V5, "p").login("alice", PASSWORD));
    publisher.publish(event("secret", 2));
    publisher.publish(event("open", 3));
    assert_eq!(broker.open(V5).connect(&lasting("a")).code, code::NOT_AUTHORIZED);
    assert_eq!(heard(&mut resume(&broker, &anonymous)), ["open 1", "open 3"]);
}

#[test]
fn the_queue_of_a_bridge_goes_to_our_bridge_of_that_name() {
    let site = Site::new();
    // It takes connections, and never answers them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let bridges = [("a", ""), ("b", "remote_clientid site-b"), ("c", "local_clientid Cloud")];
    let lines = bridges.map(|(name, more)| {
        format!("connection {name}\naddress {address}\ntopic {name}/# out 1\nnotifications false\n{more}\n")
    });
    let Some(mosquitto) = site.mosquitto(&lines.concat()) else { return };
    publish(&mosquitto, ["a/1", "a/2", "b/1", "c/1"].map(|topic| event(topic, "x")));
    stop(mosquitto);

    let hub = Broker::mosquitto("").unwrap();
    let mut watchers = ["a", "b", "c"].map(|it| hub.subscriber(V5, it, &format!("{it}/#"), 1));
    let keys = |name| {
        [
            format!("address={}", hub.address),
            format!("client-id=site-{name}"),
            format!("out={name}/#"),
        ]
        .map(|key| format!("--bridge.{name}.{key}"))
    };
    let flags = ["a", "b", "c"].map(keys).concat();
    let flags = Vec::from_iter(flags.iter().map(String::as_str));
    let summary = site.import(&[&flags[..], &["--import-mosquitto.bridges=c=Cloud"]].concat());
    assert_has(
        &summary,
        &["4 queued messages", "3 sessions that now belong to this broker's bridges"],
    );

    let broker = site.start(&flags);
    publish(&broker, [event("a/3", "x")]);
    assert_eq!(heard(&mut watchers[0]), ["a/1 x", "a/2 x", "a/3 x"]);
    assert_eq!([heard(&mut watchers[1]), heard(&mut watchers[2])], [["b/1 x"], ["c/1 x"]]);
}
