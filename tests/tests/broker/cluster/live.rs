//! Events between brokers, and to and from NATS's own clients.

use brokersmith_tests::Version::V5;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Broker, Connect, Message, Packet, Subscribe, code};

use crate::support::{event, heard, numbers, publish, publish_numbers};

fn two_engines() -> Option<(Server, [Broker; 2])> {
    let nats = Server::start(&[])?;
    let brokers = [(); 2].map(|()| nats.front("engine", &[]));
    Some((nats, brokers))
}

#[test]
fn each_event_arrives_once_in_order_and_as_it_was_published() {
    let Some((_nats, [a, b])) = two_engines() else { return };
    let mut readers = [&a, &b].map(|it| it.connect(V5, &format!("reader{}", it.address.port())));
    let overlapping = Subscribe::to("t/#", 2).and("t/0", 2).and("+/1", 2).and("#", 2);
    for reader in &mut readers {
        reader.subscribe_with(overlapping.clone().property("where", "$publisher = 'source'"));
    }
    let mut source = a.connect(V5, "source");
    for n in 0..3000 {
        source
            .send(Packet::Publish(Message::new(["t/0", "t/1", "t", "u/1"][n % 4], n.to_string())));
    }
    let odd = Message::new("/v1.2/a b//*/>/50%/é/", [0, 255]).qos(2).with(|it| {
        it.user_properties =
            vec![("z".into(), "line\r\nbreak".into()), ("a b".into(), String::new())];
        it.correlation_data = Some(vec![0, 1].into());
    });
    source.publish(odd.clone());
    for reader in &mut readers {
        assert_eq!((reader.take_texts(3000), reader.take()), (numbers(0..3000), odd.clone()));
    }
}

#[test]
fn native_clients_see_our_events_and_we_see_theirs_once() {
    let Some((nats, [a, _])) = two_engines() else { return };
    let mut native = nats.connect();
    native.subscribe("out.>");
    let mut reader = a.subscriber(V5, "reader", "in/#", 1);
    reader.subscribe("+/v1.2/km%2Fh", 1);

    let headers =
        [("unit", "C"), ("Nats-Rollup", "all")].map(|(name, value)| (name.into(), value.into()));
    publish(&a, [event("out/room 7", 21.5).with(|it| it.user_properties = headers.to_vec())]);
    let message = native.take();
    assert_eq!((&*message.subject, &*message.text), ("out.room%207", "21.5"));
    assert!(
        message.headers.contains(&"unit: C".into()) && !message.headers.concat().contains("Rollup")
    );

    native.send(
        "HPUB in.v1%2E2.km/h answers.1 22 24\r\nNATS/1.0\r\nunit: kmh\r\n\r\n88"
            .replace("22 24", "23 25")
            .as_str(),
    );
    let expected = Message::new("in/v1.2/km%2Fh", "88").with(|it| {
        (it.user_properties, it.response_topic) =
            (vec![("unit".into(), "kmh".into())], Some("answers/1".into()));
    });
    assert_eq!(reader.take(), expected);
    native.send(
        "HPUB in.forged 54 54\r\nNATS/1.0\r\nBrokersmith-Id: 1.1\r\nBrokersmith-Event: AA\r\n\r\n"
            .replace("54 54", "56 56")
            .as_str(),
    );
    a.log().wait_for(&["in.forged", "no event has"]);
    native.publish("in", "last");
    assert_eq!(heard(&mut reader), ["in last"]);
}

#[test]
fn a_broker_takes_only_the_subjects_that_its_clients_want() {
    let Some(nats) = Server::start(&["-V"]) else { return };
    let [a, b] = [(); 2].map(|()| nats.front("engine", &[]));
    let mut reader = b.subscriber(V5, "reader", "wanted/+", 1);
    reader.subscribe("given-up", 1);
    reader.unsubscribe(&["given-up"]);
    reader.subscribe("fence", 1);
    publish(&a, ["unwanted/1", "given-up", "wanted/1"].map(|topic| event(topic, "")));
    assert_eq!(reader.take().topic, "wanted/1");
    nats.process.stderr.wait_for(&["->> [HMSG wanted.1"]);
    let sent = Vec::from_iter(
        nats.process.stderr.lines().into_iter().filter(|it| it.contains("->> [HMSG")),
    );
    assert_eq!(sent.len(), 1, "{sent:#?}");
}

#[test]
fn a_shared_group_and_a_rule_act_once_among_all_brokers() {
    let Some((nats, [a, b])) = two_engines() else { return };
    let mut members =
        [(&a, "m1"), (&b, "m2")].map(|(it, id)| it.subscriber(V5, id, "$share/g/jobs", 1));
    let mut watcher = b.subscriber(V5, "watcher", "alerts/+", 1);
    publish_numbers(&mut a.connect(V5, "source"), "jobs", 1, 0..200);
    // It follows the jobs on the same connections to NATS.
    members
        .iter_mut()
        .zip(["$share/1/end", "$share/2/end"])
        .for_each(|(it, filter)| it.subscribe(filter, 1));
    publish(&a, [event("end", "")]);
    let shares = members.each_mut().map(|it| it.take_until("end"));
    let mut all =
        Vec::from_iter(shares.iter().flatten().map(|it| it.text().parse::<usize>().unwrap()));
    all.sort_unstable();
    assert!(all.into_iter().eq(0..200) && shares.iter().all(|it| !it.is_empty()));

    let mut native = nats.connect();
    for n in 0..10 {
        let (topic, hot) = (format!("boilers/{n}"), r#"{"temp":95}"#);
        match n % 3 {
            0 => native.publish(&topic.replace('/', "."), hot),
            other => publish([&a, &b][other - 1], [event(&topic, hot)]),
        }
        assert_eq!(watcher.take().topic, format!("alerts/{n}"));
    }
    watcher.expect_silence();
}

#[test]
fn a_client_id_has_one_connection_among_all_brokers() {
    let Some((_nats, [a, b])) = two_engines() else { return };
    let mut first = a.connect_with(&Connect::new(V5, "device"));
    let mut second = b.connect(V5, "device");
    first.expect_closed(code::SESSION_TAKEN_OVER);
    second.expect_silence();
}

#[test]
fn what_cannot_be_right_across_brokers_is_refused() {
    let Some((nats, [a, _])) = two_engines() else { return };
    let (mut client, mut native) = (a.connect(V5, "client"), nats.connect());
    native.subscribe("$JS.x");
    native.subscribe("last");
    let shared = Subscribe::to("$share/g/$sub/where=sequence(a = 1, a = 2, within: 1s)/t", 0);
    assert!(client.try_subscribe(shared).reason.contains("only its share"));
    assert!(client.try_publish(event("t", "x".repeat(1 << 20))).reason.contains("max_payload"));
    assert!(client.try_publish(event(&".".repeat(1100), "")).reason.contains("3072"));
    [event("$JS/x", ""), event("last", "")].into_iter().for_each(|it| client.publish(it));
    assert_eq!(native.take().subject, "last");
}
