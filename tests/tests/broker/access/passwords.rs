//! Passwords that have changed, and those that are none.

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, RawClient, tunnel};
use serde_json::json;

use super::{HASH, OTHER_HASH, PASSWORD, Site, login, user, verdict};
use crate::support::ask;

const NOT_AUTHORIZED: u8 = 0x87;
/// That of the empty password.
const EMPTY_HASH: &str = "$7$101$EQ+3mLgkEIHdMgC/$CCjL3W1Ty3uYJrAq9Zx5F/AKv8p0Bivu6O6ZE8nB9aXXhQATKT6ezwapUHYSPTBfCLQeT1s/v/9ZkswAsbhbGw==";

/// Lets Alice in by each way, has `change` give her the password `builder`, and finds all closed.
fn assert_a_change_closes_all(change: impl FnOnce(&Site, &Broker)) {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let (mut over_tcp, mut bob) = (user(&broker, "alice"), user(&broker, "bob"));
    let mut older = broker.connect_with(&Connect::new(V311, "old").login("alice", PASSWORD));
    let mut in_page = RawClient::open(tunnel::websocket(broker.listener_of("websocket", 0)), V5);
    assert_eq!(in_page.connect(&Connect::new(V5, "page").login("alice", PASSWORD)).code, 0);
    over_tcp.subscribe("$sub/notify=pull(mailbox: 'hers')/plant/#", 1);
    let open = HttpClient::of(&broker);
    let basic = open.basic("alice", PASSWORD);
    let token = basic.command("auth.token", &json!({})).json()["token"].clone();
    let token = token.as_str().unwrap();
    let streams = [
        basic.subscribe(&[("topic", "plant/#")]),
        basic.subscribe(&[("mailbox", "hers")]),
        open.bearer(token).subscribe(&[("topic", "plant/#")]),
        open.subscribe(&[("topic", "plant/#"), ("token", token)]),
    ];

    change(&site, &broker);
    for client in [&mut over_tcp, &mut in_page] {
        assert!(client.expect_closed(NOT_AUTHORIZED).contains("password has changed"));
    }
    older.expect_closed(NOT_AUTHORIZED);
    for mut stream in streams {
        let rest = String::from_iter(std::iter::from_fn(|| stream.line()));
        assert!(rest.contains("password has changed"), "{rest}");
    }
    let clients = [basic, open.bearer(token), open.basic("alice", "builder")];
    assert_eq!(clients.map(|it| it.command("describe", &json!({})).status), [401, 401, 200]);
    bob.expect_silence();
}

#[test]
fn a_new_password_in_the_file_ends_all_that_came_by_the_old_one() {
    assert_a_change_closes_all(|site, broker| {
        site.write("passwd", &format!("alice:{OTHER_HASH}\nbob:{HASH}\n"));
        broker.reload();
    });
}

#[test]
fn a_new_password_by_command_ends_all_that_came_by_the_old_one() {
    assert_a_change_closes_all(|_, broker| {
        let request = json!({"user": "alice", "password": "builder"});
        assert_eq!(ask(&mut user(broker, "root"), "auth.add-user", &request), json!({}));
    });
}

#[test]
fn who_changes_their_own_password_gets_the_reply_first() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let mut root = user(&broker, "root");
    let request = |password| json!({"user": "root", "password": password});
    assert_eq!(ask(&mut root, "auth.add-user", &request("second")), json!({}));
    root.expect_closed(NOT_AUTHORIZED);
    let root = HttpClient::of(&broker).basic("root", "second");
    assert_eq!(
        [(); 2].map(|()| root.command("auth.add-user", &request("third")).status),
        [200, 401]
    );
}

#[test]
fn a_spoilt_hash_locks_its_user_out_and_a_mistake_keeps_no_old_password() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let [mut root, alice, bob] = ["root", "alice", "bob"].map(|name| user(&broker, name));
    site.write("passwd", &format!("root:{HASH}\nalice:!{HASH}\nbob:{OTHER_HASH}\n"));
    assert!(broker.reload().contains("WARN"));
    for (name, mut client) in [("alice", alice), ("bob", bob)] {
        broker.log().wait_for(&["WARN", name, "locked out"]);
        client.expect_closed(NOT_AUTHORIZED);
        assert_eq!(verdict(&broker, &login(name)), NOT_AUTHORIZED);
    }
    root.expect_silence();
    site.set_users(&["alice"]);
    broker.reload();
    assert_eq!(verdict(&broker, &login("alice")), 0);
}

#[test]
fn an_entry_for_the_empty_password_lets_nobody_in() {
    let site = Site::new();
    site.write("passwd", &format!("guest:{EMPTY_HASH}\n"));
    let broker = site.start("gateway", &["--allow-anonymous"]);
    for password in ["", "\0"] {
        // The harness would leave out what is empty.
        let field = |text: &str| [&[0, text.len() as u8], text.as_bytes()].concat();
        let body =
            [field("MQTT"), vec![4, 0xc2, 0, 0], field("c"), field("guest"), field(password)];
        let mut client = broker.open(V311);
        client.send_bytes(&[vec![0x10, body.concat().len() as u8], body.concat()].concat());
        assert_eq!(client.bytes_to_end(), [0x20, 2, 0, 5], "{password:?}");
        let client = HttpClient::of(&broker).basic("guest", password);
        assert_eq!(client.command("describe", &json!({})).status, 401, "{password:?}");
    }
}
