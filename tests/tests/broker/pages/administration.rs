//! The console of a product with `admin`.

use brokersmith_tests::{Browser, Message};
use serde_json::json;

use super::MARKUP;
use super::console::{console_of, sign_in};
use crate::administration::Site;
use crate::support::{PASSWORD, event};

fn signed_in(site: &Site) -> Option<Browser> {
    console_of(&site.broker).inspect(|page| sign_in(page, "root", PASSWORD))
}

#[test]
fn topics_are_a_tree_with_values_a_plot_and_what_is_retained() {
    let site = Site::start(&["--history.topics=plant/#"]);
    let mut sensor = site.connect("sensor");
    let reading =
        |n: u32| event("plant/boiler/1", json!({ "temp": 70 + n * n % 17, "bar": 2 })).retained();
    (0..30).for_each(|n| sensor.publish(reading(n)));
    let Some(page) = signed_in(&site) else { return };
    page.click("a[href='#topics']");
    page.press("[data-topic=plant]", Browser::ENTER);
    page.click("[data-topic='plant/boiler']");
    page.click("[data-topic='plant/boiler/1']");
    page.expect("#retained-value", "Retained from sensor");
    page.click("#read-history");
    page.expect("#history-outcome", "30 stored events");
    page.click("#values .chip:last-child");
    page.expect("#values svg[aria-label='temp over time']", "");
    sensor.publish(event("plant/door", "open"));
    page.expect("[data-topic='plant/door']", "= open");
    page.screenshot("console-topics");
    sensor.publish(event("plant/Hall/door", "shut").retained());
    page.enter("#find-topic", "hall/DOOR");
    page.expect("#tree b", "plant/Hall/door");
    page.enter("#find-topic", "");

    page.click("#clear");
    page.expect("#retained-value", "Nothing is retained");
    page.expect_none("[data-topic^='plant/boiler']");
    page.expect("[data-topic=plant]", "2 topics");
    page.expect("#values td", "temp");
    (0..2).for_each(|_| sensor.publish(Message::new("plant/Hall/door", "").retained()));
    page.expect_none("[data-topic^='plant/Hall']");
    page.enter("#publish-payload", MARKUP);
    page.click("#retain");
    page.click("#publish");
    page.expect("#retained-value", MARKUP);
    page.expect("[data-topic='plant/boiler/1']", MARKUP);
    page.expect_none("img");
    page.click("a[href='#retained']");
    page.click("#retained td button");
    page.confirm();
    page.expect("#retained", "None.");
    page.expect_no_faults();
}

#[test]
fn a_refusal_leads_to_its_explanation_and_a_client_to_its_page() {
    let site = Site::start(&["--qos.queue-length=10"]);
    let (mut sensor, mut panel) = (site.connect("sensor"), site.connect("panel"));
    panel.subscribe("$sub/where=temp > 90 AND unit = 'C'/plant/#", 1);
    sensor.publish(Message::new("office/door", "open"));
    let Some(page) = signed_in(&site) else { return };
    page.click("nav a[href='#refusals']");
    page.expect("#refusals td", "office/door");
    page.screenshot("console-refusals");
    page.click("#refusals a[href^='#explain']");
    page.press("#explain-subscriber", &format!("panel{}", Browser::ENTER));
    page.expect("[data-stage=write-right][data-verdict=fail]", "");
    page.enter("#explain-topic", "plant/open/boiler");
    page.enter("#explain-data", r#"{"temp": 95, "unit": "F"}"#);
    page.click("#explain");
    page.expect("[data-stage=where][data-verdict=fail] .part", r#"unit is "F""#);
    page.screenshot("console-explain");

    page.click("nav a[href='#clients']");
    page.click("#clients a[href$=panel]");
    page.expect("#client", "MQTT 5");
    page.click("#disconnect");
    page.expect("#client", "away, persistent");
    (0..6).for_each(|_| sensor.publish(event("plant/open/a", json!({ "temp": 95, "unit": "C" }))));
    page.click("a[href='#overview']");
    page.expect("#queues", "60%");
    page.screenshot("console");
    page.click("#queues a");
    page.screenshot("console-client");
    page.click("#end-session");
    page.confirm();
    page.expect("#client", "has no session here");

    page.click("nav a[href='#clients']");
    page.expect("#clients td", "sensor");
    page.expect_to_fit_a_phone();
    page.screenshot("console-phone");
    page.expect_no_faults();
}

#[test]
fn a_rule_is_tried_on_the_history_before_it_is_saved() {
    let site = Site::start(&["--history.topics=plant/#"]);
    let mut sensor = site.connect("sensor");
    [80, 95, 96, 70]
        .into_iter()
        .for_each(|temp| sensor.publish(event("plant/kiln", json!({ "temp": temp }))));
    let Some(page) = signed_in(&site) else { return };
    page.click("a[href='#rules']");
    for (key, text) in [
        ("name", "hot"),
        ("topic", "plant/+"),
        ("where", "alarm(temp > 90)"),
        ("publish", "hot"),
        ("select", "on = active"),
    ] {
        page.enter(&format!("#rule-{key}"), text);
    }
    page.click("#try-rule");
    page.expect("#trial", "would have published 2 for the last 4 events");
    assert_eq!(page.texts("#trial pre"), [r#"{"on":false}"#, r#"{"on":true}"#]);
    assert_eq!(site.ask("rule.list", json!({}))["rules"], json!([]));
    page.click("#save-rule");
    page.expect("#rules td", "alarm(temp > 90)");
    page.screenshot("console-rules");

    page.click("a[href='#users']");
    page.enter("#new-user", "carol");
    page.press("#new-password", &format!("secret{}", Browser::ENTER));
    page.click("[data-user=carol]");
    page.confirm();
    page.expect_none("[data-user=carol]");
    page.expect_no_faults();
}

#[test]
fn a_bridge_and_a_sink_that_are_down_show_it() {
    let nobody = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags =
        [format!("--bridge.hub.address={nobody}"), format!("--webhook.erp.url=http://{nobody}/")];
    let site = Site::start(&[
        &flags[0],
        "--bridge.hub.client-id=site",
        "--bridge.hub.out=plant/#",
        &flags[1],
        "--webhook.erp.topics=plant/#",
    ]);
    site.connect("sensor").publish(event("plant/a", 1));
    let Some(page) = signed_in(&site) else { return };
    page.expect("#bridges .error", "down");
    page.expect("#sinks .error", "failing");
}
