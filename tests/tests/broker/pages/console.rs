//! The feature `console`.

use std::fs;

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Browser, Connect, Message};
use serde_json::json;
use tempfile::TempDir;

use super::MARKUP;
use crate::support::{PASSWORD, event, password_file};

const ACL: &str =
    "user root\ntopic #\ntopic read $SYS/#\ntopic write $cmd/#\n\nuser bob\ntopic public/#\n";

fn full(has_users: bool) -> (Broker, TempDir) {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    fs::write(path("passwd"), password_file(&["root", "bob"])).unwrap();
    fs::write(path("acl"), ACL).unwrap();
    let mut flags = vec![format!("--disk.path={}", path("data"))];
    if has_users {
        flags.extend([
            format!("--auth.password-file={}", path("passwd")),
            format!("--acl.file={}", path("acl")),
        ]);
    }
    (Broker::start("full", &Vec::from_iter(flags.iter().map(String::as_str))), folder)
}

fn console_of(broker: &Broker) -> Option<Browser> {
    Browser::open(&format!("http://{}/console", broker.listener_of("http", 0)))
}

fn sign_in(page: &Browser, user: &str, password: &str) {
    page.enter("#user", user);
    page.enter("#password", password);
    page.click("#sign-in");
}

#[test]
fn it_shows_rates_clients_and_matches_and_all_text_as_text() {
    let (broker, _folder) = full(false);
    let Some(page) = console_of(&broker) else { return };
    let mut odd = broker.subscriber(V5, MARKUP, &format!("$sub/where=a = '{MARKUP}'/x/#"), 0);
    page.expect("#clients td", MARKUP);
    page.expect("#clients td", "where a = '<img");
    page.expect("#in", "0 in");
    (0..50).for_each(|_| odd.publish(event("y", "")));
    // Above the chart's floor, a line has left it.
    page.expect("polyline.in[points*=',4']", "");

    page.click("a[href='#subscribe']");
    page.enter("#where", "temp >");
    page.expect("#verdict .error", "in where");
    assert_eq!(page.texts("#dialect option"), ["sql", "cesql", "etcl", "xml", "tree"]);
    for call in page.texts(".offers button") {
        page.run("document.getElementById('verdict').replaceChildren()");
        page.click(&format!("[data-call={call}]"));
        page.expect("#verdict .good", "Valid");
    }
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
    root.publish("sources/wiki/specs", r#"{"lines": 140}"#);
    sign_in(&page, "root", PASSWORD);
    page.click("a[href='#sources']");
    page.click("[title='wiki/specs']");
    page.expect("#source summary", MARKUP);
    page.expect("#source td", r#"{"lines":140}"#);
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
    page.enter("#scope-members", "line1-*");
    page.enter("#scope-context", "line = 1");
    page.click("#apply");
    page.expect("[data-scope=line1][aria-current]", "line1-*");
    page.enter("#scope-export", "severity >= 3");
    page.click("#apply");
    page.expect("[data-scope=line1]", "severity >= 3");
    assert_eq!(page.texts(".graph path").len(), 5);
    page.screenshot("console-scopes");
    let listed = root.command("scope.list", &json!({})).json();
    let line =
        listed["scopes"].as_array().unwrap().iter().find(|it| it["name"] == "line1").unwrap();
    assert_eq!((&line["parents"], &line["context"]), (&json!(["plant"]), &json!({ "line": "1" })));

    page.click("[data-scope=plant]");
    page.enter("#scope-parents", "line1");
    page.click("#apply");
    page.expect("#outcome", "cycle");
    page.click("[data-scope=ovens]");
    page.click("#delete");
    page.confirm();
    page.expect_none("[data-scope=ovens]");
    page.expect_no_faults();
}

#[test]
fn a_user_sees_and_does_only_what_the_acl_allows() {
    let (broker, _folder) = full(true);
    let Some(page) = console_of(&broker) else { return };
    sign_in(&page, "bob", "guess");
    page.expect("form .error", "");
    sign_in(&page, "bob", PASSWORD);
    page.expect("#rates .error", "$SYS/#");
    page.expect("#clients .error", "$SYS/#");
    page.click("a[href='#scopes']");
    page.expect("#scopes .error", "topic write $cmd/scope.list in acl.file");
    page.expect("#scopes .error", "a name in scopes.admins");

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
    assert_eq!(page.texts("nav a"), ["Overview", "Subscribe"]);
    assert_eq!(page.texts(".tiles span"), ["Clients", "Subscriptions", "Dropped", "Refused"]);
    page.click("a[href='#subscribe']");
    page.expect("#topic", "#");
    page.expect_none("#where, #notify, .offers, #switch-user:not([hidden])");
    page.expect_no_faults();
}
