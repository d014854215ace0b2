//! Who gets in by each listener, and what they may do there.

use brokersmith_tests::certificates::Authority;
use brokersmith_tests::code::{NOT_AUTHORIZED, SUCCESS};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Subscribe, tunnel};
use serde_json::json;

use super::{Site, address, anonymous, enter, login, verdict};
use crate::support::{PASSWORD, ask, event, heard, password_file, publish};

#[test]
fn each_listener_has_its_own_users_or_else_the_global_ones() {
    let listeners = "own password-file=devices\nshared\nopen allow-anonymous";
    let site = Site::new();
    let broker = site.start(listeners, &["--auth.password-file=staff"]);
    let verdicts = |listener| {
        let connects = [login("1", "bob"), login("2", "pump"), anonymous("3")];
        connects.map(|it| verdict(address(&broker, listener), &it) == SUCCESS)
    };
    assert_eq!(verdicts("own"), [false, true, false]);
    assert_eq!(verdicts("shared"), [true, false, false]);
    assert_eq!(verdicts("open"), [true, false, true]);
    assert_eq!(verdict(broker.address, &login("2", "pump")), NOT_AUTHORIZED);
}

#[test]
fn users_on_one_listener_close_the_others_to_anonymous_clients() {
    let site = Site::new();
    let broker = site.start("own password-file=devices\nbare", &["--allow-anonymous=false"]);
    for address in [broker.address, address(&broker, "bare")] {
        assert_eq!(verdict(address, &anonymous("c")), NOT_AUTHORIZED);
        assert_eq!(verdict(address, &login("c", "pump")), NOT_AUTHORIZED);
    }
}

#[test]
fn rights_hold_on_their_listener_and_are_read_again() {
    let site = Site::new();
    let broker = site.start("public allow-anonymous acl-file=public.acl", &[]);
    let mut reader = enter(address(&broker, "public"), &anonymous("reader"));
    reader.subscribe("#", 1);
    publish(&broker, [event("secret", 1), event("public/a", 2)]);
    assert_eq!(heard(&mut reader), ["public/a 2"]);
    assert_eq!(reader.try_publish(event("public/a", 3)).code(), NOT_AUTHORIZED);
    broker.log().wait_for(&["`listener.public.acl-file` does not let"]);

    site.write("public.acl", "topic read secret");
    broker.reload();
    publish(&broker, [event("public/a", 4), event("secret", 5)]);
    assert_eq!(heard(&mut reader), ["secret 5"]);
}

#[test]
fn a_user_who_is_removed_from_one_file_stays_in_the_other() {
    let site = Site::new();
    let broker = site.start("a password-file=staff\nb password-file=devices", &[]);
    let [mut a, mut b] = ["a", "b"].map(|it| enter(address(&broker, it), &login(it, "ann")));
    site.write("staff", "a mistake");
    site.write("devices", &password_file(&["pump"]));
    assert!(broker.reload().contains("but for 1"));
    b.expect_closed(NOT_AUTHORIZED);
    a.ping();
}

#[test]
fn one_name_in_two_files_is_two_users() {
    let site = Site::new();
    let listeners = "own password-file=devices\nweb protocol=websocket password-file=devices";
    let broker = site.start(listeners, &["--auth.password-file=staff"]);
    let (own, connect) = (address(&broker, "own"), login("phone", "ann").lasting());
    let mut first = enter(own, &connect);
    first.subscribe("$sub/notify=pull(mailbox: 'box')/t", 1);
    first.disconnect();
    broker.log().wait_for(&["of user \"own:ann\" on the listener \"own\""]);

    assert_eq!(verdict(broker.address, &connect), NOT_AUTHORIZED);
    assert_eq!(verdict(broker.address, &login("phone", "ann")), NOT_AUTHORIZED);
    let fetch = json!({"mailbox": "box"});
    let refusal = ask(&mut enter(broker.address, &login("other", "ann")), "mailbox.poll", &fetch);
    assert!(refusal["error"].to_string().contains("another user's"), "{refusal}");

    let mut same = enter(tunnel::websocket(address(&broker, "web")), &connect);
    assert!(same.resumed());
    assert_eq!(ask(&mut same, "mailbox.poll", &fetch)["events"], json!([]));
}

#[test]
fn nothing_collected_on_one_listener_crosses_to_one_with_other_rights() {
    let site = Site::new();
    let broker = site.start("public allow-anonymous acl-file=public.acl", &[]);
    let (public, connect) = (address(&broker, "public"), anonymous("c").lasting());
    let mut collector = enter(broker.address, &connect);
    collector.subscribe("#", 1);
    collector.subscribe("$sub/notify=pull(mailbox: 'box')/secret", 1);
    collector.disconnect();
    publish(&broker, [event("secret", 1), event("public/a", 2)]);

    let mut back = enter(public, &connect);
    assert!(!back.resumed());
    broker.log().wait_for(&["\"c\" gets a new session"]);
    let refusal = ask(&mut back, "mailbox.poll", &json!({"mailbox": "box"}));
    assert!(refusal["error"].is_object(), "{refusal}");
    assert_eq!(
        back.try_subscribe(Subscribe::to("$sub/notify=pull(mailbox: 'box')/#", 1)).code(),
        NOT_AUTHORIZED
    );
}

#[test]
fn a_token_holds_only_where_users_rights_and_mount_point_are_the_same() {
    let listeners = "a protocol=http\nsame protocol=http\nusers protocol=http password-file=devices
        rights protocol=http acl-file=public.acl\nmounted protocol=http mount-point=m/";
    let site = Site::new();
    let broker = site.start(listeners, &["--auth.password-file=staff"]);
    let names = ["a", "same", "users", "rights", "mounted"];
    let clients = names.map(|it| HttpClient::at(address(&broker, it)));
    for (issuer, expected) in [(0, [200, 200, 401, 401, 401]), (4, [401, 401, 401, 401, 200])] {
        let reply = clients[issuer].basic("ann", PASSWORD).command("auth.token", &json!({})).json();
        let token = reply["token"].as_str().unwrap();
        let statuses =
            clients.each_ref().map(|it| it.bearer(token).command("describe", &json!({})).status);
        assert_eq!(statuses, expected);
    }
}

#[test]
fn the_rights_of_one_listener_do_not_show_the_clients_to_another() {
    let listeners = "web protocol=http\npublic acl-file=public.acl";
    let site = Site::new();
    let broker = site.start(listeners, &["--auth.password-file=staff"]);
    let bob = HttpClient::at(address(&broker, "web")).basic("bob", PASSWORD);
    assert_eq!(bob.command("console.clients", &json!({})).status, 403);
}

#[test]
fn a_certificate_may_only_open_the_door() {
    let (site, authority) = (Site::new(), Authority::new());
    let own = format!(
        "address=tls://127.0.0.1:0 password-file=staff cert={} key={} client-ca={} require-client-cert",
        authority.server.cert, authority.server.key, authority.ca
    );
    let listeners = format!(
        "both {own} cert-is-user=false\nweb {own} cert-is-user=false protocol=http\ncert {own}"
    );
    let broker = site.start(&listeners, &[]);
    let through = |listener| tunnel::tls(address(&broker, listener), &authority, Some("ann"));
    assert_eq!(verdict(through("both"), &anonymous("1")), NOT_AUTHORIZED);
    enter(through("both"), &login("2", "bob"));
    broker.log().wait_for(&["\"2\" of user \"both:bob\"", "connected"]);
    enter(through("cert"), &login("3", "bob"));
    broker.log().wait_for(&["\"3\" of user \"both:ann\"", "connected"]);

    let web = HttpClient::at(through("web"));
    assert_eq!(web.post("/v1/events/t", "1").status, 401);
    web.basic("bob", PASSWORD).publish("t", "1");
}

#[test]
fn no_global_user_can_have_the_name_of_a_listeners_own() {
    let (site, authority) = (Site::new(), Authority::new());
    let [cert, key] = authority.server_flags();
    let flags = ["--mqtt.listen=tls://127.0.0.1:0", &cert, &key, &authority.client_ca_flag()];
    let broker = site.start("own password-file=devices", &flags);
    let as_user = |name| tunnel::tls(broker.listener(1), &authority, Some(name));
    assert_eq!(verdict(as_user("own:ann"), &anonymous("c")), NOT_AUTHORIZED);
    assert_eq!(verdict(as_user("other:ann"), &anonymous("c")), SUCCESS);
}

#[test]
fn an_administrator_from_a_listeners_own_file_cannot_delete_their_own_user() {
    let site = Site::new();
    let broker = site.start("own password-file=devices", &["--admin.users=own:ann"]);
    let mut ann = enter(address(&broker, "own"), &login("1", "ann"));
    let refusal = ask(&mut ann, "user.delete", &json!({ "user": "ann" })).to_string();
    assert!(refusal.contains("your own user"), "{refusal}");
}
