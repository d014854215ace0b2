//! `postgres`.

use brokersmith_tests::Message;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::postgres::{PASSWORD, Postgres};
use serde_json::json;

use super::{Site, publish_through, wait_for_metric};
use crate::support::{event, publish};

fn site(url: &str, more: &str) -> Site {
    let site = Site::new(&format!("[postgres.db]\nurl-file = 'url'\n{more}"));
    site.write("url", format!("{url}\n"));
    site
}

#[test]
fn any_payload_becomes_a_row_of_a_table_that_is_made_for_it() {
    let authority = Authority::new();
    let Some(server) = Postgres::start(Some(&authority)) else { return };
    let site = site(&server.url(), &format!("table = 'odd\"; name'\nca = '{}'", authority.ca));
    let broker = site.start();
    let payloads: [&[u8]; 6] = [
        br#"{"t": 18446744073709551615}"#,
        b"'); DROP TABLE x; --",
        b"",
        b"\xff",
        b"a\0b",
        b"21.5",
    ];
    publish(&broker, payloads.map(|payload| Message::new("a/'", payload).qos(1)));
    let rows = [
        r#"{"t": 18446744073709551615}"#,
        r#""'); DROP TABLE x; --""#,
        r#""""#,
        r#"{"data_base64": "/w=="}"#,
        r#"{"data_base64": "YQBi"}"#,
        "21.5",
    ];
    let query = r#"SELECT data FROM "odd""; name" WHERE topic = 'a/''' ORDER BY id"#;
    server.wait_until(query, &rows.join("\n"));
    let of_broker = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) \
        WHERE application_name = 'brokersmith'";
    assert_eq!(server.query(of_broker), "t");
}

#[test]
fn a_row_that_does_not_fit_is_set_aside_until_the_table_takes_it() {
    let Some(server) = Postgres::start(None) else { return };
    let columns = r#"columns = { device = '$topic[1]', "Temp C" = 'ROUND((f - 32) / 1.8, 1)' }"#;
    let site = site(&server.url(), columns);
    let broker = site.start();
    publish(&broker, [212, 9000, 50].map(|f| event("a/7", json!({ "f": f }))));
    broker.log().wait_for(&["there is no table", "id uuid PRIMARY KEY"]);
    server.query(
        r#"CREATE TABLE events (id uuid PRIMARY KEY, device int,
            "Temp C" real CONSTRAINT sane CHECK ("Temp C" < 500))"#,
    );
    let all = r#"SELECT device, "Temp C" FROM events ORDER BY id"#;
    server.wait_until(all, "7|100\n7|10");
    wait_for_metric(&broker, r#"broker_sink_set_aside_events{sink="postgres.db"} 1"#);

    server.query("ALTER TABLE events DROP CONSTRAINT sane");
    let retried = HttpClient::of(&broker).command("postgres.retry", &json!({ "name": "db" }));
    assert_eq!(retried.status, 200);
    server.wait_until(all, "7|100\n7|4982.2\n7|10");
    assert!(!broker.log().lines().concat().contains(PASSWORD));
}

#[test]
fn values_as_devices_write_them_fit_a_table_that_has_the_name_of_a_type() {
    let Some(server) = Postgres::start(None) else { return };
    server.query("CREATE TABLE line (id uuid, n int, code char(2), time timestamptz, tags text[])");
    let site = site(
        &server.url(),
        "table = 'line'\ncolumns = { n = 'n', code = 'code', time = 'at', tags = 'tags' }",
    );
    let broker = site.start();
    let times =
        [json!(1_735_718_400), json!(1_735_718_400_000_u64), json!("2025-01-01T09:00:00+01:00")];
    publish(
        &broker,
        times.map(|at| event("a", json!({ "n": 3.0, "code": "ab", "at": at, "tags": ["x"] }))),
    );
    broker.log().wait_for(&[r#"ALTER TABLE "line" ADD UNIQUE (id)"#]);
    server.query(r#"ALTER TABLE "line" ADD UNIQUE (id)"#);
    server.wait_until(
        "SELECT n, code, extract(epoch FROM time)::int, tags FROM line",
        &["3|ab|1735718400|{x}"; 3].join("\n"),
    );
}

#[test]
fn every_acknowledged_event_is_one_row_whichever_side_is_killed() {
    let Some(mut server) = Postgres::start(None) else { return };
    let site = site(&server.url(), "batch-size = 10");
    let (mut broker, mut acknowledged) = (site.start(), Vec::new());
    for first in (0..6000).step_by(1000) {
        let numbers;
        (broker, numbers) = publish_through(broker, first, |broker| {
            let has_begun =
                format!("SELECT count(*) > 0 FROM events WHERE (data->'n')::int > {first}");
            server.wait_until(&has_begun, "t");
            if first % 2000 == 0 {
                drop(broker);
                return site.start();
            }
            server.crash();
            server.start_again();
            broker
        });
        acknowledged.extend(numbers);
    }
    wait_for_metric(&broker, r#"broker_sink_backlog_events{sink="postgres.db"} 0"#);
    let rows = server.query("SELECT data->'n' FROM events ORDER BY 1");
    let rows = Vec::from_iter(rows.lines().map(|it| it.parse::<u64>().unwrap()));
    assert!(rows.is_sorted_by(|a, b| a < b), "an event is there twice");
    assert!(acknowledged.iter().all(|number| rows.binary_search(number).is_ok()));
}

#[test]
fn a_mistake_in_the_settings_is_named_and_the_url_is_not_quoted() {
    for (url, more, hint) in [
        ("mysql://u:hunter2@localhost/d", "", "expected postgres://"),
        ("postgres://u:hunter2@localhost/d", "columns = { id = '1' }", "writes `id` itself"),
        ("postgres://u:hunter2@localhost/d", "columns = { a = '1 +' }", "column 4"),
    ] {
        let refusal = site(url, more).refusal();
        assert!(refusal.contains(hint) && !refusal.contains("hunter2"), "{refusal}");
    }
}
