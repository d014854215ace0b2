//! `docs/factory.md`, word for word, on a clock that runs five times as fast.

use std::fs;

use brokersmith_tests::postgres::Postgres;
use brokersmith_tests::walkthrough::{self, Host};
use brokersmith_tests::web_server::{Answer, WebServer};
use brokersmith_tests::{Broker, installed, products};
use serde_json::json;

use super::Site;
use crate::support::faketime_library;

const PAGE: &str = "docs/factory.md";

struct Machine<'a> {
    site: &'a Site,
    database: Postgres,
    library: String,
    broker: Option<Broker>,
}

impl Host for Machine<'_> {
    fn mqtt_port(&self) -> u16 {
        self.broker.as_ref().map_or(0, |it| it.address.port())
    }

    fn adapt(&mut self, command: &str) -> String {
        if command.starts_with("factory ") {
            let mut command = self.site.command();
            command.env("LD_PRELOAD", &self.library).env("FAKETIME", "+0 x5");
            self.broker = Some(Broker::spawn(&mut command));
            return "true".to_owned();
        } else if command.contains("SELECT") {
            self.database.wait_until("SELECT count(*) FROM averages", "1");
        }
        let compiler = products::compiler().get_program().display().to_string();
        let command =
            command.replace("postgres://factory:PASSWORD@localhost/factory", &self.database.url());
        command.replace("brokersmith ", &format!("{compiler} "))
    }
}

#[test]
fn the_guide_is_true() {
    let (Some(database), Some(library)) = (Postgres::start(None), faketime_library()) else {
        return;
    };
    if !(installed("openssl") && installed("psql")) {
        return;
    }
    let server = WebServer::start(|_| Answer::ok(""));
    let page = fs::read_to_string(products::workspace().join(PAGE)).unwrap();
    let config = page.split("```toml\n").nth(1).and_then(|it| it.split("```").next()).unwrap();
    let site = Site::new(&config.replace("https://pager.example", &server.url));
    walkthrough::run(PAGE, Machine { site: &site, database, library, broker: None }, site.0.path());
    let alarm = &server.next_request().json()["events"][0];
    assert_eq!(alarm["data"], json!({ "machine": "press", "active": true, "temp": 95 }));
}
