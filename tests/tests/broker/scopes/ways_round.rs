//! Each way by which an event can reach a client respects the boundaries.

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Connect, Message, RawClient, Subscribe, code};
use serde_json::{Value, json};

use super::{END, Site, heard, login, numbered, numbers_heard};
use crate::support::{PASSWORD, ask, parse};

/// Publishes 1, which stays in its scope, and 2, which may cross.
#[track_caller]
fn publish_both(client: &mut RawClient, topic: &str) {
    [numbered(topic, 1, false), numbered(topic, 2, true)]
        .into_iter()
        .for_each(|it| client.publish(it));
}

/// Sends a command on a connection that hears nothing else.
#[track_caller]
fn run(site: &Site, user: &str, command: &str, request: Value) -> Value {
    let connect = Connect::new(V5, &format!("{user}-commands")).login(user, PASSWORD);
    ask(&mut site.broker.connect_with(&connect), command, &request)
}

fn data_in(reply: &Value) -> Value {
    let events = reply["events"].as_array().unwrap_or_else(|| panic!("{reply}"));
    events.iter().map(|event| event["data"]["n"].clone()).collect()
}

#[test]
fn no_spelling_of_a_subscription_reaches_further() {
    let site = Site::start(&[]);
    let [mut source, mut boss, mut stranger] = ["in1", "boss", "stranger"].map(|it| site.user(it));
    stranger.subscribe("+", 1);
    for filter in ["t", "+", "$share/g/t", "$sub/where=n > 0/t", "$share/g/$sub/where=TRUE/t"] {
        boss.subscribe(filter, 1);
        publish_both(&mut source, "t");
        assert_eq!(numbers_heard(&mut boss), [2], "{filter}");
        boss.unsubscribe(&[filter]);
    }
    assert_eq!(numbers_heard(&mut stranger), [0; 0]);
}

#[test]
fn members_go_by_their_user_names_over_http_too() {
    let site = Site::start(&[]);
    let http = |user| HttpClient::of(&site.broker).basic(user, PASSWORD);
    let mut stream = http("boss").subscribe(&[("topic", "t")]);
    let impostor = Connect::new(V5, "in1").login("stranger", PASSWORD);
    let mut impostor = site.broker.connect_with(&impostor);
    [END, "t"].into_iter().for_each(|filter| impostor.subscribe(filter, 1));
    for payload in [r#"{"n":1}"#, r#"{"n":2,"open":true}"#] {
        http("in2").publish("t", payload);
    }
    assert_eq!(stream.take()["data"]["n"], 2);
    assert_eq!(numbers_heard(&mut impostor), [0; 0]);
}

#[test]
fn each_scope_has_its_own_retained_message() {
    let site = Site::start(&[]);
    let [mut inner, mut boss, mut stranger] = ["in1", "boss", "stranger"].map(|it| site.user(it));
    // A replay goes by the order of topics.
    let stored = |client: &mut RawClient| {
        client.publish(Message::new("z", "last").qos(1).retained());
        client.subscribe("+", 1);
        let stored = client.take_until("z");
        client.unsubscribe(&["+"]);
        client.publish(Message::new("z", "").qos(1).retained());
        Vec::from_iter(stored.iter().map(|it| parse(&it.text())["n"].as_u64().unwrap()))
    };
    inner.publish(numbered("t", 1, false).retained());
    boss.publish(numbered("t", 2, true).retained());
    stranger.publish(numbered("t", 3, true).retained());
    assert_eq!([&mut inner, &mut boss, &mut stranger].map(stored), [&[1, 2][..], &[2], &[3]]);
    boss.publish(Message::new("t", "").qos(1).retained());
    assert_eq!([&mut inner, &mut boss, &mut stranger].map(stored), [&[1][..], &[], &[3]]);
}

#[test]
fn what_is_stored_is_mapped_as_what_is_live() {
    let site = Site::start(&[]);
    let secret = json!({"n": 1, "secret": 7});
    site.user("masked").publish(Message::new("own/t", secret.to_string()).qos(1).retained());
    run(&site, "masked", "space.write", json!({"topic": "own/u", "data": secret}));
    let mut boss = site.user("boss");
    for filter in ["own/#", "$sub/where=secret = 7/#", "masked/t"] {
        boss.subscribe(filter, 1);
    }
    assert_eq!(boss.take(), Message::new("masked/t", r#"{"n":1}"#).qos(1).retained());
    let read = |request| run(&site, "boss", "space.read", request)["event"].take();
    assert_eq!(read(json!({"topic": "own/u"})), Value::Null);
    assert_eq!(read(json!({"topic": "#", "where": "secret = 7"})), Value::Null);
    assert_eq!(read(json!({"topic": "masked/u"}))["data"], json!({"n": 1}));
}

#[test]
fn a_will_goes_as_far_as_its_client_could_have_published() {
    let site = Site::start(&[]);
    let [mut boss, mut inner] = ["boss", "in2"].map(|it| site.user(it));
    [&mut boss, &mut inner].into_iter().for_each(|client| client.subscribe("will", 1));
    for (n, open) in [(1, false), (2, true)] {
        site.broker.connect_with(&login("in1").will(numbered("will", n, open))).hang_up();
        assert_eq!(parse(&inner.take().text())["n"], n);
    }
    assert_eq!(numbers_heard(&mut boss), [2]);
}

#[test]
fn a_group_chooses_among_those_whom_the_event_reaches() {
    let site = Site::start(&[]);
    let [mut source, mut inner, mut boss] = ["in1", "in2", "boss"].map(|it| site.user(it));
    [&mut boss, &mut inner].into_iter().for_each(|client| client.subscribe("$share/g/+", 1));
    (1..=4).for_each(|n| source.publish(numbered("t", n, false)));
    [&mut boss, &mut inner]
        .into_iter()
        .for_each(|client| drop(client.unsubscribe(&["$share/g/+"])));
    assert_eq!([&mut inner, &mut boss].map(numbers_heard), [&[1, 2, 3, 4][..], &[]]);
}

#[test]
fn a_group_gets_an_event_once_though_its_members_see_it_in_two_forms() {
    let site = Site::start(&[]);
    let [mut masked, mut boss] = ["masked", "boss"].map(|it| site.user(it));
    [&mut boss, &mut masked].into_iter().for_each(|client| client.subscribe("$share/g/t", 1));
    (0..4).for_each(|_| masked.publish(Message::new("t", r#"{"secret":7}"#).qos(1)));
    let [inside, outside] = [&mut masked, &mut boss].map(heard);
    assert_eq!(inside.len() + outside.len(), 4);
    assert!(outside.iter().all(|it| it == "{}"), "{outside:?}");
}

#[test]
fn operators_and_batches_are_made_only_of_what_has_crossed() {
    let site = Site::start(&[]);
    let [mut source, mut inner, mut boss] = ["in1", "in2", "boss"].map(|it| site.user(it));
    let sum = "$sub/where=window(TRUE, count: 2, sum: n)/t";
    for filter in [sum, &format!("$share/g/{sum}")] {
        [&mut boss, &mut inner].into_iter().for_each(|client| client.subscribe(filter, 1));
        (0..2).for_each(|_| publish_both(&mut source, "t"));
        let sums =
            |client| Value::from_iter(heard(client).iter().map(|it| parse(it)["sum"].take()));
        assert_eq!([&mut inner, &mut boss].map(sums), [json!([3, 3]), json!([4])], "{filter}");
        [&mut boss, &mut inner].into_iter().for_each(|client| drop(client.unsubscribe(&[filter])));
    }
    boss.subscribe("$sub/notify=batch(size: 2, every: 1h)/t", 1);
    (0..2).for_each(|_| publish_both(&mut source, "t"));
    assert_eq!(data_in(&parse(&heard(&mut boss)[0])), json!([2, 2]));
}

#[test]
fn a_rule_acts_within_the_scopes_of_the_publisher() {
    let site = Site::start(&[]);
    let mut clients = ["in1", "boss", "stranger"].map(|it| site.user(it));
    for client in &mut clients {
        ["copy", "sum"].into_iter().for_each(|filter| client.subscribe(filter, 1));
    }
    publish_both(&mut clients[0], "raw");
    assert_eq!(clients.each_mut().map(numbers_heard), [&[1, 2][..], &[2], &[]]);

    for (publisher, n) in [(0, 1), (1, 10), (0, 2), (1, 20)] {
        clients[publisher].publish(numbered("counted", n, false));
    }
    let sums = |client| Value::from_iter(heard(client).iter().map(|it| parse(it)["sum"].take()));
    assert_eq!(clients.each_mut().map(sums), [json!([3]), json!([30]), json!([])]);
}

#[test]
fn a_mailbox_collects_what_reaches_its_maker_and_stays_on_that_side() {
    let site = Site::start(&[]);
    for user in ["boss", "in2"] {
        let notify = format!("pull(mailbox: '{user}')");
        site.user(user).subscribe_with(Subscribe::to("t", 1).property("notify", &notify));
    }
    publish_both(&mut site.user("in1"), "t");
    let poll = |user| run(&site, user, "mailbox.poll", json!({"mailbox": user}));
    assert_eq!(["boss", "in2"].map(|user| data_in(&poll(user))), [json!([2]), json!([1, 2])]);
}

#[test]
fn a_tuple_is_read_and_taken_only_where_it_reaches() {
    let site = Site::start(&[]);
    for (n, open) in [(1, false), (2, true)] {
        run(&site, "in1", "space.write", json!({"topic": "t", "data": {"n": n, "open": open}}));
    }
    let contents = |user| data_in(&run(&site, user, "space.contents", json!({"topic": "#"})));
    assert_eq!(["in2", "boss", "stranger"].map(contents), [json!([1, 2]), json!([2]), json!([])]);
    let take =
        |user| run(&site, user, "space.take", json!({"topic": "t"}))["event"]["data"]["n"].take();
    assert_eq!(
        ["stranger", "boss", "boss", "in2"].map(take),
        [json!(null), json!(2), json!(null), json!(1)]
    );
}

#[test]
fn a_waiting_take_is_not_woken_from_behind_a_boundary() {
    let site = Site::start(&[]);
    let mut boss = site.user("boss");
    boss.subscribe("$reply/space.take", 0);
    boss.publish(Message::new("$cmd/space.take", r#"{"topic": "t", "wait": "1m"}"#));
    boss.ping();
    for (n, open) in [(1, false), (2, true)] {
        run(&site, "in1", "space.write", json!({"topic": "t", "data": {"n": n, "open": open}}));
    }
    assert_eq!(parse(&boss.take().text())["event"]["data"]["n"], 2);
}

#[test]
fn the_acl_gives_the_right_to_change_scopes() {
    let site = Site::start(&[]);
    let open = json!({"name": "inner", "export": null});
    assert_eq!(run(&site, "in1", "scope.change", open.clone())["error"]["code"], "not-authorized");
    assert_eq!(run(&site, "boss", "scope.change", open), json!({}));
    let [mut source, mut boss] = ["in1", "boss"].map(|it| site.user(it));
    boss.subscribe("t", 1);
    assert_eq!(source.try_publish(numbered("t", 1, false)).code(), code::SUCCESS);
    assert_eq!(numbers_heard(&mut boss), [1]);
}

#[test]
fn a_tuple_does_not_slip_past_a_boundary_that_is_full() {
    let site = Site::start(&["--scopes.max-held=1"]);
    run(&site, "boss", "scope.change", json!({"name": "inner", "publishing": "delay(1h)"}));
    let write = || run(&site, "in1", "space.write", json!({"topic": "t", "data": {"open": true}}));
    assert_eq!(write(), json!({}));
    assert_eq!(write()["error"]["code"], "limit");
    assert_eq!(run(&site, "boss", "space.read", json!({"topic": "t"}))["event"], Value::Null);
}

#[test]
fn what_a_shared_operator_cannot_take_is_logged() {
    let site = Site::start(&[]);
    let member = |id| site.broker.connect_with(&Connect::new(V5, id).login("port1", PASSWORD));
    let mut members = ["first", "second"].map(member);
    members
        .iter_mut()
        .for_each(|it| it.subscribe("$share/g/$sub/where=window(TRUE, count: 1)/jobs", 1));
    site.user("boss").publish(numbered("jobs", 1, true));
    site.broker.log().wait_for(&["does not reach all who share the operator"]);
}

#[test]
fn an_anonymous_request_opens_no_session_scope() {
    let site = Site::start(&["--allow-anonymous"]);
    let refusal = HttpClient::of(&site.broker).command("scope.open", &json!({})).json();
    assert_eq!(refusal["error"]["code"], "not-authorized");
}
