//! Where bridges are set, and what is said of mistakes.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Process, products};

use super::{Site, event, heard, publish};
use crate::support::mqtt;

#[test]
fn flags_beat_variables_which_beat_the_file_for_each_key_of_each_bridge() {
    let (site, hub) = (Site::new(), mqtt());
    let table = |name| {
        let address = hub.address;
        format!(
            "[bridge.{name}]\naddress = '{address}'\nclient-id = '{name}'\nout = ['a', 'b']\nin = []\nremote-prefix = 'file/'\n"
        )
    };
    let file = site.write("config", &["one", "two-2", "three"].map(table).concat());
    let mut command = products::command("gateway");
    command.args([Broker::ANY_PORT, "--http.listen=127.0.0.1:0", "--websocket.listen=127.0.0.1:0"]);
    command.args([
        "--config",
        &file,
        "--bridge.three.remote-prefix=flag/",
        &site.flags("", &[]).pop().unwrap(),
    ]);
    command.envs(
        ["BROKER_BRIDGE_TWO_2_REMOTE_PREFIX", "BROKER_BRIDGE_THREE_REMOTE_PREFIX"]
            .map(|it| (it, "variable/")),
    );
    let (gateway, mut far) = (Broker::spawn(&mut command), hub.subscriber(V5, "far", "#", 1));
    publish(&gateway, [event("b", 1)]);
    let mut all: [_; 3] = heard(&mut far);
    all.sort();
    assert_eq!(all, ["file/b 1", "flag/b 1", "variable/b 1"]);
}

#[test]
fn check_names_each_mistake() {
    let site = Site::new();
    let two_lines = format!("password-file={}", site.write("secret", "a\nb\n"));
    for (keys, why) in [
        (&[][..], "no topic in `out`, `in` or `topics`"),
        (&["out=a/#/b"], "in `out`: expected a topic filter"),
        (&["in=$SYS/#"], "nothing comes in under `$SYS`"),
        (&["in=#", "local-prefix=$cmd/"], "nothing comes in under `$SYS`"),
        (&["topics=t", "topics=t up 1"], r#"in `topics`: "t up 1": expected `out`, `in` or"#),
        (&["topics=t", "remote-prefix=a/"], "apply to `out` and `in`"),
        (&["out=t", "fallbacks=tls://localhost:1"], "all or none"),
        (&["out=t", "fallbacks=a:b"], "in `fallbacks`: expected `HOST:PORT`"),
        (&["out=t", "client-id=a+b", "notifications=local"], "needs `notification-topic`"),
        (&["out=t", "notification-topic=$cmd/describe"], "in `notification-topic`"),
        (&["out=t", "where=a >"], "bridge \"hub\" cannot subscribe: in `where`"),
        (&["out=t", "address=user:secret@localhost:1"], "in `address`: expected `HOST:PORT`"),
        (&["out=t", "address="], "no `address`"),
        (&["out=t", "client-id="], "no `client-id`"),
        (&["out=t", "remote-prefix=site"], "end in `/`"),
        (&["out=t", "qos=3"], "at most 2"),
        (&["in=t", "where=a > 1"], "`where` applies to `out`"),
        (&["out=t", "ca=ca.pem"], "does not begin with `tls://`"),
        (&["out=t", "address=tls://localhost:1", "ca=missing.pem"], "cannot read missing.pem"),
        (&["out=t", "user=u", &two_lines], "on one line"),
        (&["out=t", "adress=x"], "no setting `bridge.hub.adress`"),
        (&["out=t", "--bridge.Other.out=t"], "a name has 1 to 64 lower-case letters"),
    ] {
        let outcome = Process::run(
            products::command("gateway").arg("--check").args(site.flags("127.0.0.1:1", keys)),
        );
        assert!(outcome.status != Some(0) && outcome.stderr.contains(why), "{why}: {outcome:?}");
        assert!(!outcome.stderr.contains("secret@"), "{outcome:?}");
    }
}

#[test]
fn a_where_that_cannot_be_served_stops_the_broker() {
    let site = Site::new();
    let mut gateway = site.start(crate::relay::Relay::new().address, &["out=t", "where=a >"]);
    let outcome = gateway.process.wait();
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.stderr.contains("bridge \"hub\" cannot subscribe"), "{outcome:?}");
}
