//! The feature `console`.

use std::fs;

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Browser, Connect, Message};
use serde_json::json;
use tempfile::TempDir;

use super::MARKUP;
use crate::support::{PASSWORD, event, password_file};

const ACL: &str = "user root\ntopic #\ntopic read $SYS/#\ntopic write $cmd/#\n\n\
                   user bob\ntopic public/#\ntopic write $cmd/user.list\n";

pub fn full(has_users: bool) -> (Broker, TempDir) {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    fs::write(path("passwd"), password_file(&["root", "bob", "eve"])).unwrap();
    fs::write(path("acl"), ACL).unwrap();
    let mut flags = vec![format!("--disk.path={}", path("data"))];
    if has_users {
        flags.extend([
            format!("--auth.password-file={}", path("passwd")),
            format!("--acl.file={}", path("acl")),
            "--scopes.admins=bob".to_owned(),
        ]);
    }
    (Broker::start("full", &Vec::from_iter(flags.iter().map(String::as_str))), folder)
}

pub fn console_of(broker: &Broker) -> Option<Browser> {
    Browser::open(&format!("http://{}/console", broker.listener_of("http", 0)))
}

pub fn sign_in(page: &Browser, user: &str, password: &str) {
    page.enter("#user", user);
    page.enter("#password", password);
    page.click("#sign-in");
}

#[test]
fn it_shows_rates_clients_and_matches_and_all_text_as_text() {
    let (broker, _folder) = full(false);
    let Some(page) = console_of(&broker) else { return };
    let mut odd = broker.subscriber(V5, MARKUP, &format!("$sub/where=a = '{MARKUP}'/x/#"), 0);
    page.expect("#in", "0 in");
    (0..50).for_each(|_| odd.publish(event("y", "")));
    // Above the chart's floor, a line has left it.
    page.expect("polyline.in[points*=',4']", "");

    page.expect("#who", "no users");
    page.expect_none("#switch-user:not([hidden])");
    let tabs = ["Overview", "Topics", "Subscribe", "Clients", "Rules", "Sources"];
    assert_eq!(page.texts("nav a"), tabs);
    page.expect_none("a[href='#refusals']");

    page.click("nav a[href='#clients']");
    page.expect("#clients td", MARKUP);
    page.expect("#clients td", "where a = '<img");
    // What is selected stays so while the list changes.
    page.run("getSelection().selectAllChildren(document.querySelector('#clients td a'))");
    let _other = broker.connect(V5, "!first");
    page.expect("#clients td", "!first");
    assert_eq!(page.run("return getSelection().toString()"), MARKUP);
    page.click("#clients a[href$=first]");
    page.expect("#client", "MQTT 5");
    page.expect_none("#disconnect, #end-session, #client-refusals, a[href^='#explain']");

    page.click("a[href='#subscribe']");
    page.enter("#where", "temp >");
    page.expect("#verdict .error", "in where");
    assert_eq!(page.texts("#dialect option"), ["sql", "cesql", "etcl", "xml", "tree"]);
    for (dialect, has_calls) in [(5, false), (4, false), (3, true), (2, true), (1, true)] {
        page.click(&format!("#dialect option:nth-child({dialect})"));
        let calls = page.texts(".offers button");
        assert_eq!(calls.contains(&"sequence".to_owned()), has_calls);
        for call in calls.iter().filter(|_| has_calls) {
            page.run("document.getElementById('verdict').replaceChildren()");
            page.click(&format!("[data-call={call}]"));
            page.expect("#verdict .good", "Valid");
        }
        page.enter("#notify", "");
    }
    page.enter("#notify", "pull(mailbox: 'hidden')");
    page.click("#subscribe");
    page.expect("#verdict .error", "would go on filling");
    page.enter("#notify", "");
    page.enter("#where", "temp > 90");
    page.click("#subscribe");
    page.expect("#status", "0 so far");
    odd.publish(event("boilers/cold", json!({ "temp": 20 })));
    let property = (MARKUP.to_owned(), MARKUP.to_owned());
    let hot = event(MARKUP, json!({ "temp": 95, "note": MARKUP, "id": u64::MAX }));
    odd.publish(hot.with(|it| it.user_properties.push(property)));
    page.expect("#matches pre", &format!("{},\"note\":\"{MARKUP}\"", u64::MAX));
    page.enter("#publish-topic", "boilers/7");
    page.enter("#publish-payload", r#"{"temp": 99}"#);
    page.click("#publish");
    page.expect("#status", "2 so far");
    assert_eq!(page.texts("#matches b"), ["boilers/7", MARKUP]);
    page.expect_none("img");

    // An edit takes the place of what runs, and another tab loses neither.
    page.enter("#where", "temp < 30");
    page.expect("#status", "0 so far");
    page.click("a[href='#overview']");
    odd.publish(event("boilers/hot", json!({ "temp": 95 })));
    odd.publish(event("boilers/cold", json!({ "temp": 20 })));
    page.click("a[href='#subscribe']");
    page.expect("#matches b", "boilers/cold");
    page.expect("#where", "temp < 30");
    assert_eq!(page.texts("#matches b"), ["boilers/cold"]);
    page.expect_no_faults();
}

#[test]
fn it_says_when_the_broker_is_gone_and_goes_on_when_that_is_back() {
    let mut broker = Broker::start("watched", &[]);
    let Some(page) = console_of(&broker) else { return };
    page.click("a[href='#subscribe']");
    page.click("#subscribe");
    page.expect("#status", "0 so far");
    broker.process.while_paused(|| page.expect("#offline:not([hidden])", "does not answer"));
    page.expect("#offline[hidden]", "");

    let same_port = format!("--http.listen={}", broker.listener_of("http", 0));
    broker.process.terminate();
    broker.process.wait();
    page.expect("#status .warning", "trying again");
    let broker = Broker::start("watched", &[&same_port]);
    page.expect_none("#status .warning");
    broker.connect(V5, "sensor").publish(Message::new("back", "1"));
    page.expect("#matches b", "back");
    page.expect_none(".error");
    page.expect_no_faults();
}

#[test]
fn it_browses_sources_and_edits_the_graph_of_scopes() {
    let (broker, _folder) = full(true);
    let Some(page) = console_of(&broker) else { return };
    let root = HttpClient::of(&broker).basic("root", PASSWORD);
    let types = json!({ "edited": { "description": MARKUP, "schema": { "required": ["lines"] } } });
    root.command("sources.register", &json!({ "source": "wiki", "types": types }));
    root.command(
        "sources.register",
        &json!({ "source": "wiki/specs", "description": "Specifications" }),
    );
    root.command("sources.register", &json!({ "source": "wiki-old" }));
    (111..=170).for_each(|lines| {
        root.publish("sources/wiki/specs", json!({ "lines": lines }).to_string())
    });
    sign_in(&page, "root", PASSWORD);
    page.click("a[href='#sources']");
    page.click("[title='wiki/specs']");
    page.expect("#source summary", MARKUP);
    page.expect("#source tbody tr:first-child", r#"{"lines":170}"#);
    assert_eq!(page.texts("#sources b"), ["wiki", "specs", "wiki-old"]);
    root.publish(
        "sources/wiki/specs",
        json!({ "lines": u64::MAX, "text": "x".repeat(400) }).to_string(),
    );
    page.expect("#source tbody tr:first-child", &u64::MAX.to_string());
    page.expect("#source tbody tr:first-child .warning", "more characters");
    page.screenshot("console-sources");
    page.click("#source a");
    page.expect("#topic", "sources/wiki/specs/#");

    for scope in [
        json!({ "name": "plant", "members": ["office-*"] }),
        json!({ "name": "lab", "parents": ["plant"], "members": ["lab-*"], "publishing": "delay(5s)" }),
        json!({ "name": "line2", "parents": ["plant"], "members": ["line2-*"], "import": "kind = 'order'" }),
        json!({ "name": "ovens", "parents": ["line2", "lab"], "members": ["oven-*"] }),
    ] {
        assert_eq!(root.command("scope.create", &scope).status, 200);
    }
    page.click("a[href='#scopes']");
    page.click("[data-scope=plant]");
    page.click("#new-scope");
    page.enter("#scope-name", "line1");
    page.enter("#scope-members", "line1-*, bob");
    page.enter("#scope-context", "line = 1");
    page.click("#apply");
    page.expect("[data-scope=line1][aria-current]", "line1-*");
    page.enter("#scope-export", "severity >= 3");
    page.click("[data-scope=lab]");
    page.click("[data-scope=line1]");
    page.click("#apply");
    page.expect("[data-scope=line1]", "severity >= 3");
    assert_eq!(page.texts(".graph path").len(), 5);
    page.screenshot("console-scopes");
    let listed = root.command("scope.list", &json!({})).json();
    let line =
        listed["scopes"].as_array().unwrap().iter().find(|it| it["name"] == "line1").unwrap();
    assert_eq!((&line["parents"], &line["context"]), (&json!(["plant"]), &json!({ "line": "1" })));
    assert_eq!(line["members"], json!(["line1-*", "bob"]));
    root.command("scope.create", &json!({ "name": "elsewhere" }));
    page.expect("[data-scope=elsewhere]", "");

    page.click("[data-scope=plant]");
    page.enter("#scope-parents", "line1");
    page.click("#apply");
    page.expect("#outcome", "cycle");
    page.click("[data-scope=ovens]");
    page.click("#delete");
    page.confirm();
    page.expect_none("[data-scope=ovens]");
    page.click("a[href='#subscribe']");
    page.expect("#membership", "You are a member of no scope");
    page.expect_no_faults();
}

#[test]
fn a_user_sees_and_does_only_what_the_acl_allows() {
    let (broker, _folder) = full(true);
    let Some(page) = console_of(&broker) else { return };
    sign_in(&page, "bob", "guess");
    page.expect("form .error", "");
    sign_in(&page, "bob", PASSWORD);
    page.expect("nav [aria-current]", "Topics");
    assert_eq!(page.texts("nav a"), ["Topics", "Subscribe", "Users", "Sources", "Scopes"]);
    page.click("a[href='#users']");
    page.expect("#users td", "root");
    page.expect_none("[data-user], #add-user");
    page.click("a[href='#scopes']");
    page.expect("#apply", "Create");
    let refusal = HttpClient::of(&broker).basic("eve", PASSWORD).command("scope.list", &json!({}));
    for way in ["`scopes.admins`", "`topic write $cmd/scope.list` in `acl.file`", "`admin.users`"] {
        assert!(refusal.body.contains(way), "{}", refusal.body);
    }

    page.click("a[href='#subscribe']");
    page.click("#subscribe");
    page.expect("#status", "0 so far");
    let mut root = broker.connect_with(&Connect::new(V5, "root").login("root", PASSWORD));
    ["secret/plan", "public/menu"].into_iter().for_each(|it| root.publish(Message::new(it, "x")));
    page.expect("#matches", "public/menu");
    assert_eq!(page.texts("#matches b"), ["public/menu"]);
    page.enter("#publish-topic", "secret/plan");
    page.click("#publish");
    page.expect("#published .error", "");
    page.expect_no_faults();
}

#[test]
fn it_offers_only_what_the_product_has() {
    let web = Broker::start("web", &[]);
    HttpClient::of(&web).get("/console").expect_problem(404, "add the feature `console`");

    let broker = Broker::start("watched", &[]);
    let Some(page) = console_of(&broker) else { return };
    page.expect(".tiles", "Clients");
    assert_eq!(page.texts("nav a"), ["Overview", "Topics", "Subscribe", "Clients"]);
    assert_eq!(page.texts(".tiles span"), ["Clients", "Subscriptions", "Dropped", "Refused"]);
    page.click("a[href='#subscribe']");
    page.expect("#topic", "#");
    page.expect_none("#where, #notify, .offers, #switch-user:not([hidden])");
    page.expect_no_faults();
}
