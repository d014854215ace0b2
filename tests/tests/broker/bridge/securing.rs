//! Certificates, passwords and rights, at both ends.

use brokersmith_tests::Version::V5;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Broker, Connect, code};

use super::{Site, await_link, event, heard, publish};
use crate::relay::Relay;
use crate::support::{PASSWORD, mqtt, password_file};

/// A gateway whose second listener has TLS, and that listener's address.
#[track_caller]
fn secure_hub(site: &Site, authority: &Authority, flags: &[&str]) -> (Broker, String) {
    let ([cert, key], store) = (authority.server_flags(), site.flags("", &[]).pop().unwrap());
    let own = [&*cert, &key, &store, "--mqtt.listen=tls://127.0.0.1:0", "--allow-anonymous"];
    let hub = Broker::start("gateway", &[&own, flags].concat());
    let address = format!("tls://localhost:{}", hub.listener(1).port());
    (hub, address)
}

#[test]
fn tls_verifies_the_other_broker_and_can_prove_the_bridge() {
    let (authority, stranger, there) = (Authority::new(), Authority::new(), Site::new());
    let (hub, address) = secure_hub(&there, &authority, &[&authority.client_ca_flag()]);
    for ca in [format!("ca={}", stranger.ca), "ca=".to_owned()] {
        let site = Site::new();
        site.start(&address, &["out=t", &ca]).log().wait_for(&["cannot connect", "certificate"]);
    }

    let (site, own) = (Site::new(), authority.client("site7"));
    let files = [("ca", &authority.ca), ("cert", &own.cert), ("key", &own.key)]
        .map(|(key, it)| format!("{key}={it}"));
    let gateway = site.linked(&address, &["out=t", &files[0], &files[1], &files[2]]);
    hub.log().wait_for(&["client \"site\" of user \"site7\""]);
    let (mut far, large) = (hub.subscriber(V5, "far", "t", 1), "x".repeat(5 << 20));
    publish(&gateway, [event("t", &large)]);
    assert!(far.take().text() == large);
}

#[test]
fn a_password_comes_from_its_file_and_sighup_reads_that_again() {
    let (there, site) = (Site::new(), Site::new());
    let users =
        format!("--auth.password-file={}", there.write("passwd", &password_file(&["site7"])));
    let (hub, _) = secure_hub(&there, &Authority::new(), &[&users]);
    let file = format!("password-file={}", site.write("secret", "hunter2\n"));
    let gateway = site.start(hub.address, &["out=t", "user=site7", &file]);
    gateway.log().wait_for(&["refuses the bridge"]);
    site.write("secret", &format!("\u{feff}{PASSWORD}\r\n"));
    gateway.reload();
    await_link(&gateway, 0);
    assert!(
        gateway.log().lines().iter().all(|it| !it.contains("hunter2") && !it.contains(PASSWORD))
    );
}

#[test]
fn a_bridge_has_the_rights_of_its_own_user() {
    let (site, hub) = (Site::new(), mqtt());
    let rights = "topic #\nuser $bridge/hub\ntopic read up/open\ntopic write down/open\n";
    let acl = format!("--acl.file={}", site.write("acl", rights));
    let gateway = site.linked(hub.address, &["out=up/#", "in=down/#", &acl]);
    for (from, to, way) in [(&gateway, &hub, "up"), (&hub, &gateway, "down")] {
        let mut sink = to.subscriber(V5, "sink", &format!("{way}/#"), 1);
        publish(from, ["shut", "open"].map(|it| event(&format!("{way}/{it}"), 1)));
        assert_eq!(heard(&mut sink), [format!("{way}/open 1")]);
    }
}

#[test]
fn no_client_can_take_a_bridges_session() {
    let site = Site::new();
    let gateway = site.start(Relay::new().address, &["out=t"]);
    assert_eq!(
        gateway.open(V5).connect(&Connect::new(V5, "$bridge/hub")).code,
        code::NOT_AUTHORIZED
    );
}
