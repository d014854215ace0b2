//! What differs between versions and set-ups of nats-server.

use brokersmith_tests::Version::V5;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Broker, Connect, Packet, Subscribe};

use crate::support::{event, numbers, publish, publish_numbers};

/// Sends many pages of events to a session and to a group.
fn assert_delivers_in_order(broker: &Broker) {
    let mut session = broker.connect_with(&Connect::new(V5, "session").lasting());
    session.subscribe("t", 1);
    let mut member = broker.subscriber(V5, "member", "$share/g/t", 1);
    publish_numbers(&mut broker.connect(V5, "source"), "t", 1, 0..600);
    assert_eq!(session.take_texts(600), numbers(0..600));
    assert_eq!(member.take_texts(600), numbers(0..600));
}

#[test]
fn a_pull_that_is_filled_does_not_end_its_consumer() {
    let Some(nats) = Server::start(&[]) else { return };
    let broker = nats.front("cluster", &["--log.level=debug"]);
    assert_delivers_in_order(&broker);
    let lines = broker.log().lines();
    assert_eq!(lines.iter().find(|line| line.contains("reading the log")), None);
}

#[test]
fn the_limits_of_a_server_and_an_account_are_kept() {
    let config = "
        jetstream { limits { max_request_batch: 10, max_ack_pending: 100 } }
        accounts { A { jetstream { max_consumers: 5 }, users: [{user: a, password: a}] } }
        no_auth_user: a";
    let Some(nats) = Server::configured(config) else { return };
    assert_delivers_in_order(&nats.front("cluster", &[]));
}

#[test]
fn more_than_a_thousand_sessions_are_fed() {
    let Some(nats) = Server::start(&[]) else { return };
    let broker = nats.front("cluster", &[]);
    let login = |number: usize| Connect::new(V5, &number.to_string()).lasting();
    for number in 0..=1000 {
        let mut client = broker.connect_with(&login(number));
        client.subscribe(&format!("t/{number}"), 1);
        client.disconnect();
    }
    publish(&broker, [event("t/1000", "last")]);
    assert_eq!(broker.connect_with(&login(1000)).take().text(), "last");
}

#[test]
fn a_single_leaf_node_is_no_cluster() {
    let Some(hub) = Server::configured("leafnodes { listen: \"127.0.0.1:-1\" }") else { return };
    let line = hub.process.stderr.wait_for(&["Listening for leafnode connections on "]);
    let remote = format!("{{url: \"nats://{}\"}}", line.rsplit(' ').next().unwrap());
    let config = format!(
        "server_name: leaf\njetstream {{ domain: leaf }}\nleafnodes {{ remotes: [{remote}] }}"
    );
    let leaf = Server::configured(&config).unwrap();
    assert_delivers_in_order(&leaf.front("cluster", &[]));
}

#[test]
fn an_event_that_waits_for_slow_followers_is_accepted_and_arrives_once() {
    let Some(mut servers) = Server::cluster() else { return };
    drop(servers[0].front("cluster", &[]));
    let log = servers[0].connect().stream("BROKERSMITH_LOG");
    assert_eq!(log["config"]["num_replicas"], 3);
    let leader = servers.remove(log["cluster"]["leader"].as_str().unwrap()[1..].parse().unwrap());
    let broker = leader.front("cluster", &[]);
    let mut reader = broker.connect_with(&Connect::new(V5, "reader").lasting());
    reader.subscribe("t", 2);
    let (mut source, mut spy) = (broker.connect(V5, "source"), leader.connect());
    spy.subscribe("$BROKERSMITH.log.>");
    servers[0].while_paused(|| {
        servers[1].while_paused(|| {
            source.send(Packet::Publish(event("t", "first").qos(2).id(100)));
            // The broker has had no answer, and has sent it again.
            _ = (spy.take(), spy.take());
        })
    });
    assert!(matches!(source.receive(), Packet::PubRec(ack) if ack.code() == 0));
    source.publish(event("t", "second").qos(2));
    assert_eq!(reader.take_texts(2), ["first", "second"]);
}

#[test]
fn a_takeover_misses_no_write_that_is_still_being_replicated() {
    let Some(mut servers) = Server::cluster() else { return };
    drop(servers[0].front("cluster", &[]));
    let journals = servers[0].connect().stream("BROKERSMITH_JOURNALS");
    let leader = journals["cluster"]["leader"].as_str().unwrap()[1..].parse().unwrap();
    let leader = servers.remove(leader);
    let [doomed, heir] = [(); 2].map(|()| leader.front("cluster", &[]));
    let login = Connect::new(V5, "device").lasting();
    let (mut before, mut after) = (doomed.connect_with(&login), heir.open(V5));
    let (mut source, mut spy) = (heir.connect(V5, "source"), leader.connect());
    spy.subscribe("$BROKERSMITH.journal.*");
    let mut next_writer = || spy.take().bytes[1..9].to_vec();
    servers[0].while_paused(|| {
        servers[1].while_paused(|| {
            before.send(Packet::Subscribe(1, Subscribe::to("t", 0)));
            let first = next_writer();
            drop(doomed);
            after.send_bytes(&login.encode());
            while next_writer() == first {}
        })
    });
    assert!(matches!(after.receive(), Packet::ConnAck(it) if it.session_present));
    after.subscribe("end", 0);
    source.publish(event("t", "subscribed").qos(0));
    source.publish(event("end", "not subscribed").qos(0));
    assert_eq!(after.take().text(), "subscribed");
}

#[test]
fn the_log_says_when_the_servers_sync_if_they_tell() {
    let Some(silent) = Server::start(&[]) else { return };
    let telling = |jetstream: &str| {
        let question = "\"$SYS.REQ.SERVER.PING.JSZ\"";
        Server::configured(&format!(
            "jetstream {{ {jetstream} }}
            accounts {{
                SYS {{ exports: [{{service: {question}, response_type: stream}}] }}
                A {{
                    jetstream: enabled, users: [{{user: a, password: a}}]
                    imports: [{{service: {{account: SYS, subject: {question}}}}}]
                }}
            }}
            system_account: SYS
            no_auth_user: a"
        ))
    };
    let always = (silent.version() >= (2, 10)).then(|| telling("sync_interval: always")).flatten();
    let servers = [Some(silent), telling(""), always];
    let hints = ["does not tell", "acknowledge before they sync", "syncs each write"];
    let brokers = Vec::from_iter(servers.iter().flatten().map(|it| it.front("cluster", &[])));
    brokers.iter().zip(hints).for_each(|(broker, hint)| _ = broker.log().wait_for(&[hint]));
}
