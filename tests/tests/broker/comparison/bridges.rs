//! Bridges. A fact reads `PHASE FROM QOS TOPIC -> TO QOS TOPIC`.

use super::link_probes::Link;
use super::site::Site;

const OPEN: &str = "listener PORT 127.0.0.1\nallow_anonymous true";
const OPEN_HUB: &str = "allow_anonymous true";

#[track_caller]
fn check(link: Link, has: &[&str], lacks: &[&str]) {
    if let Some(files) = Site::new() {
        link.compare_sites(&files).has(has).lacks(lacks);
    }
}

#[test]
fn a_bridge_needs_no_rights_and_has_the_hosts_name() {
    let site = "listener PORT 127.0.0.1
        password_file passwd
        acl_file devices.acl
        connection cloud
        address HUB
        topic plant/up/# out 1
        topic plant/down/# in 1";
    check(
        Link { site, hub: OPEN_HUB, topics: &["plant/up/a", "plant/down/a"] },
        &[
            "outage site q2 plant/up/a -> hub q1 plant/up/a x1",
            "outage hub q2 plant/down/a -> site q1 plant/down/a x1",
            "the hub is told 1 on $SYS/broker/connection/",
            "the site is told 0 on $SYS/broker/connection/",
            "the hub knows a bridge",
        ],
        &["up site q2 plant/down/a -> hub", "outage site q0 plant/up/a -> hub"],
    );
}

#[test]
fn a_clean_session_keeps_nothing_over_an_outage() {
    let site = &format!(
        "{OPEN}
        connection cloud
        address HUB
        cleansession true
        topic tele/# out 1
        topic cmd/# in 0"
    );
    check(
        Link { site, hub: OPEN_HUB, topics: &["tele/a", "cmd/a"] },
        &[
            "again hub q2 cmd/a -> site q0 cmd/a x1",
            "outage site q1 tele/a/site -> hub q1 tele/a/site retained",
        ],
        &["outage hub q2 cmd/a -> site", "outage site q2 tele/a -> hub"],
    );
}

#[test]
fn dollar_topics_cross_beside_others() {
    let site = &format!(
        "{OPEN}
        connection cloud
        address HUB
        topic shadow/# both 1 aws/ $aws/things/alpha/
        topic $iothub/twin/GET/# out 1
        topic tele/# out 1"
    );
    let topics =
        &["aws/shadow/get", "$aws/things/alpha/shadow/delta", "$iothub/twin/GET/1", "tele/a"];
    check(
        Link { site, hub: OPEN_HUB, topics },
        &[
            "up site q2 aws/shadow/get -> hub q1 $aws/things/alpha/shadow/get x1",
            "up hub q2 $aws/things/alpha/shadow/delta -> site q1 aws/shadow/delta x1",
            "up site q0 $iothub/twin/GET/1 -> hub q0",
        ],
        &["up hub q2 tele/a -> site"],
    );
}

#[test]
fn a_stock_bridge_finds_the_same_hub() {
    let Some(files) = Site::new() else { return };
    let site = &format!("{OPEN}\nconnection up\naddress HUB\ntopic plant/# both 1");
    Link { site, hub: OPEN_HUB, topics: &["plant/a", "other"] }
        .compare_hubs(&files)
        .has(&[
            "up site q2 plant/a -> site q2 plant/a x1",
            "up hub q1 plant/a/hub -> site q1 plant/a/hub retained",
            "the hub is told 0 on $SYS/broker/connection/",
        ])
        .lacks(&["up site q2 plant/a -> site q1", "up site q2 other -> hub"]);
}

#[test]
fn an_edge_device_reports_at_qos_2_and_watches_its_link() {
    let site = &format!(
        "per_listener_settings true
        message_size_limit 268435455
        {OPEN}
        require_certificate false
        connection edge_to_cloud
        address HUB
        remote_clientid alice
        local_clientid Cloud
        try_private false
        start_type automatic
        cleansession true
        local_cleansession false
        notifications true
        notifications_local_only true
        notification_topic health/bridge
        bridge_attempt_unsubscribe false
        topic up/# out 2 cloud/ \"\"
        topic down in 2 cloud/ \"\"
        topic errors in 0 cloud/ \"\""
    );
    check(
        Link { site, hub: OPEN_HUB, topics: &["cloud/up/a", "down", "errors"] },
        &[
            "outage site q2 cloud/up/a -> hub q2 up/a x1",
            "again hub q2 down -> site q2 cloud/down x1",
            "the site is told 0 on health/bridge",
            "the hub knows a client alice (p2, c1, k60)",
        ],
        &["outage hub q2 down -> site", "the hub is told"],
    );
}

#[test]
fn a_thing_logs_in_to_its_cloud_with_a_certificate() {
    let site = &format!(
        "{OPEN}
        connection cloud
        address HUB
        bridge_cafile ca.pem
        bridge_certfile alice.pem
        bridge_keyfile alice.key
        cleansession true
        clientid thing
        start_type automatic
        notifications false
        topic sensor/# both 1"
    );
    let hub = "certfile server.pem
        keyfile server.key
        cafile ca.pem
        require_certificate true
        use_identity_as_username true";
    check(
        Link { site, hub, topics: &["sensor/a", "other"] },
        &[
            "up site q2 sensor/a -> hub q1 sensor/a x1",
            "up hub q1 sensor/a/hub -> site q1 sensor/a/hub retained",
            "the hub knows a bridge thing (p2, c1, k60, u'alice')",
        ],
        &["up site q2 other -> hub", "up site q2 sensor/a -> site q1"],
    );
}

#[test]
fn a_device_logs_in_to_its_cloud_with_a_password() {
    let site = &format!(
        "{OPEN}
        connection iothub
        address HUB
        bridge_cafile ca.pem
        bridge_insecure false
        bridge_tls_version tlsv1.2
        bridge_protocol_version mqttv311
        bridge_outgoing_retain false
        clientid device7
        remote_username bob
        remote_password {}
        keepalive_interval 90
        try_private false
        cleansession true
        notifications false
        topic events/# out 1 az/ devices/device7/
        topic \"\" out 0 az/state devices/device7/state",
        crate::support::PASSWORD
    );
    let hub = "certfile server.pem\nkeyfile server.key\npassword_file passwd";
    check(
        Link { site, hub, topics: &["az/events/a", "az/state"] },
        &[
            "up site q1 az/events/a/site -> hub q1 devices/device7/events/a/site x",
            "up site q2 az/state -> hub q0 devices/device7/state x1",
            "the hub knows a client device7 (p2, c1, k90, u'bob')",
        ],
        &[
            "up site q1 az/events/a/site -> hub q1 devices/device7/events/a/site retained",
            "the site is told",
        ],
    );
}

#[test]
fn a_logger_speaks_mqtt_5_under_its_own_prefix() {
    let site = &format!(
        "{OPEN}
        connection node7-bridge
        address HUB
        topic d/# in 1 \"\" a/node7/
        topic u/# out 1 \"\" a/node7/ # readings
        bridge_protocol_version mqttv50
        cleansession false
        remote_clientid node7
        notification_topic a/node7/state"
    );
    check(
        Link { site, hub: OPEN_HUB, topics: &["u/a", "a/node7/d/a"] },
        &[
            "outage site q2 u/a -> hub q1 a/node7/u/a x1",
            "again hub q2 a/node7/d/a -> site q1 d/a x1",
            "the hub is told 0 on a/node7/state",
        ],
        &["up hub q2 u/a -> site"],
    );
}

#[test]
fn two_brokers_of_one_box_mirror_each_other() {
    let site = &format!(
        "{OPEN}
        connection bridge-01
        address HUB
        topic box/set/# both 2
        topic box/+/get/# out 2"
    );
    check(
        Link { site, hub: OPEN_HUB, topics: &["box/set/a", "box/1/get/a"] },
        &[
            "outage hub q2 box/set/a -> site q2 box/set/a x1",
            "up site q2 box/set/a -> site q2 box/set/a x1",
        ],
        &["up hub q2 box/1/get/a -> site"],
    );
}

#[test]
fn an_old_bridge_falls_back_to_its_second_address() {
    let dead = crate::relay::Relay::new();
    let site = &format!(
        "{OPEN}
        connection old
        addresses {} HUB
        round_robin true
        bridge_protocol_version mqttv31
        clientid old
        notifications false
        topic tele/#",
        dead.address
    );
    check(
        Link { site, hub: OPEN_HUB, topics: &["tele/a"] },
        &["again site q2 tele/a -> hub q0 tele/a x1", "the hub knows a bridge old (p1,"],
        &["outage site q2 tele/a -> hub"],
    );
}
