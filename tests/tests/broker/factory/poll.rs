//! `poll`.

use brokersmith_tests::Version::V5;
use brokersmith_tests::web_server::{Answer, WebServer};

use super::Site;

fn site(server: &WebServer, more: &str) -> Site {
    Site::new(&format!("[poll.p]\nurl = '{}/a/b'\ntopic = 'weather'\n{more}", server.url))
}

#[test]
fn on_demand_it_fetches_only_for_a_subscriber_and_follows_its_own_servers_redirects() {
    let server = WebServer::start(|request| match &*request.target {
        "/a/c?page=2" => Answer::ok(21.5),
        "/a/c" => Answer::Redirect("?page=2".into()),
        _ => Answer::Redirect("c".into()),
    });
    let site = site(&server, "on-demand = true\nevery = '100ms'");
    let broker = site.start();
    broker.subscriber(V5, "other", "news/#", 0).ping();
    assert!(server.requests_so_far().is_empty());
    let mut subscriber = broker.subscriber(V5, "s", "+", 1);
    let first = subscriber.take();
    assert_eq!(first.properties.content_type.as_deref(), Some("application/json"));
    assert_eq!([first.text(), subscriber.take().text()], ["21.5", "21.5"]);
}

#[test]
fn an_answer_that_is_late_large_failed_or_elsewhere_is_not_published() {
    let elsewhere = WebServer::start(|_| Answer::ok("secret"));
    for (answer, timeout, hint) in [
        (Answer::Silence, "100ms", "no answer within"),
        (Answer::ok("x".repeat(1025)), "20s", "more than 1024 bytes"),
        (Answer::Status(500, "oops".into()), "20s", "answers 500"),
        (Answer::Redirect(elsewhere.url.clone()), "20s", "another server"),
        (Answer::Redirect("/a/b".into()), "20s", "more than 5 times"),
    ] {
        let server = WebServer::start(move |_| answer.clone());
        let site =
            site(&server, &format!("retain = true\nmax-size = '1KiB'\ntimeout = '{timeout}'"));
        let broker = site.start();
        broker.log().wait_for(&["poll.p", hint]);
        broker.subscriber(V5, "s", "#", 0).expect_silence();
    }
    assert!(elsewhere.requests_so_far().is_empty());
}
