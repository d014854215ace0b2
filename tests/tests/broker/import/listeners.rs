//! Sessions that came by listeners with users, rights and mount points of their own.

use std::net::{SocketAddr, TcpListener};

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, RawClient, code};

use super::writer::{QUEUED, Writer};
use super::{Site, assert_has, lasting, stop};
use crate::support::{PASSWORD, event, heard, password_file, publish};

/// Gives the client, and the code of its CONNACK.
fn connect(address: SocketAddr, connect: &Connect) -> (RawClient, u8) {
    let mut client = RawClient::open(address, V5);
    let code = client.connect(connect).code;
    (client, code)
}

#[track_caller]
fn resume(address: SocketAddr, as_before: &Connect) -> RawClient {
    let (client, code) = connect(address, as_before);
    assert_eq!((code, client.resumed()), (code::SUCCESS, true), "{as_before:?}");
    client
}

/// The flags of the listener `out`, which has the user `ann` and lets her read `m/open`. The
/// other listeners are open to anybody.
fn outside(site: &Site, port: u16) -> Vec<String> {
    let users = site.write("passwd", password_file(&["ann"]));
    let acl = site.write("acl", "user ann\ntopic m/open\n");
    let keys = [
        format!("address=127.0.0.1:{port}"),
        format!("password-file={users}"),
        format!("acl-file={acl}"),
        "mount-point=m/".to_owned(),
    ];
    let flags = keys.map(|key| format!("--listener.out.{key}"));
    flags.into_iter().chain(["--allow-anonymous".to_owned()]).collect()
}

fn borrow(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}

/// Starts the broker with `out` on a free port, and gives that listener's address.
#[track_caller]
fn start(site: &Site) -> (Broker, SocketAddr) {
    let broker = site.start(&borrow(&outside(site, 0)));
    let line = broker.log().wait_for(&[r#"listening on "out" at "#]);
    (broker, line.rsplit(' ').next().unwrap().parse().unwrap())
}

#[test]
fn a_session_has_the_users_and_rights_of_the_listener_with_its_port() {
    let site = Site::new();
    let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
    let mut flags = outside(&site, address.port());
    let lines = format!(
        "listener {} 127.0.0.2\npassword_file {}\nacl_file {}\nmount_point m/",
        address.port(),
        site.path("passwd").display(),
        site.path("acl").display(),
    );
    let Some(mosquitto) = site.mosquitto_with("per_listener_settings true", &lines) else { return };
    // The first listener has no users, so Mosquitto takes any name there.
    let (ann, impostor) = (lasting("ann").login("ann", PASSWORD), lasting("x").login("ann", "no"));
    for (address, login) in [(address, &ann), (mosquitto.address, &impostor)] {
        let (mut client, _) = connect(address, login);
        client.subscribe("#", 1);
        client.disconnect();
    }
    publish(&mosquitto, [event("m/open", 1), event("m/closed", 1)]);
    flags.push(format!("--mqtt.listen={}", mosquitto.address));
    stop(mosquitto);
    let summary = site.import(&borrow(&flags));
    assert_has(
        &summary,
        &[
            r#"Changed: 1 sessions that have no user, since their listener verifies none "x" Nothing"#,
        ],
    );

    let (broker, address) = start(&site);
    publish(&broker, [event("m/closed", 2), event("m/open", 2)]);
    let (_, code) = connect(broker.address, &lasting("ann").login("ann", PASSWORD));
    assert_eq!(code, code::NOT_AUTHORIZED);
    let mut client = resume(address, &ann);
    assert_eq!(heard(&mut client), ["open 1", "open 2"]);
    client.expect_silence();
    let expected = ["m/open 1", "m/closed 1", "m/closed 2", "m/open 2"];
    assert_eq!(heard(&mut resume(broker.address, &impostor)), expected);
}

#[test]
fn a_session_of_an_unknown_listener_keeps_its_queue_and_gains_no_right() {
    let mut file = Writer::latest();
    let message = file.message("m/open", "1", false);
    file.client_with("ann", "ann", 0, (1000, 0));
    file.exchange("ann", message, 1, 1, QUEUED);
    file.subscription("ann", "#", 1);
    let site = Site::with(&file.bytes);
    let summary = site.import(&borrow(&outside(&site, 8883)));
    assert_has(&summary, &[r#"can be resumed on any "ann""#]);

    let (broker, address) = start(&site);
    publish(&broker, [event("m/closed", 2), event("elsewhere", 2), event("m/open", 2)]);
    let mut client = resume(address, &lasting("ann").login("ann", PASSWORD));
    assert_eq!(heard(&mut client), ["open 1", "open 2"]);
    client.expect_silence();
    assert_eq!(connect(broker.address, &lasting("ann")).1, code::NOT_AUTHORIZED);
}
