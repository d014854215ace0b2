//! Extension crates, compiled to modules.

use std::fs;
use std::sync::LazyLock;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Message, Packet, Process, RawClient, products};
use serde_json::json;

use super::{Home, Site, passed};
use crate::support::{event, heard, names};

const TARGET: &str = "wasm32-unknown-unknown";

struct Built {
    module: Vec<u8>,
    stderr: String,
}

static GEO: LazyLock<Option<Built>> = LazyLock::new(|| build("products/geo"));
static ASSORTED: LazyLock<Option<Built>> = LazyLock::new(|| build("tests/products/assorted"));

fn build(path: &str) -> Option<Built> {
    let mut compiler = products::compiler();
    compiler.env("RUSTC", products::rustc_for(TARGET)?);
    compiler.env("CARGO_TARGET_DIR", products::scratch().join("wasm")).args(["build-plugin", path]);
    let outcome = Process::spawn(&mut compiler).wait_at_most(products::BUILD_PATIENCE).unwrap();
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    let module = fs::read(outcome.stdout.lines().last().unwrap()).unwrap();
    Some(Built { module, stderr: outcome.stderr })
}

fn with_assorted(home: &Home) -> Option<Site> {
    let (built, site) = (ASSORTED.as_ref()?, home.start(&[]));
    site.load(&built.module, json!({ "curfew.keeper": "root" }));
    Some(site)
}

#[test]
fn what_a_module_cannot_hold_is_named_and_left_out() {
    let Some((geo, assorted)) = GEO.as_ref().zip(ASSORTED.as_ref()) else { return };
    for (built, line) in [
        (geo, "`throttle` is left out: a module cannot hold the kind `policy`"),
        (geo, "`geo.distance` is left out"),
        (assorted, "`dependent` is left out: it requires `idle`"),
    ] {
        assert!(built.stderr.contains(line), "{}", built.stderr);
    }
}

#[test]
fn a_function_and_an_operator_give_the_same_results_compiled_and_loaded() {
    let Some(geo) = &*GEO else { return };
    let (home, native) = (Home::new(), Broker::start("geo", &["--near.default-km=30"]));
    fs::write(home.path("modules/geo.wasm"), &geo.module).unwrap();
    let site = home.start(&["--wasm.settings=near.default-km=30"]);

    let mut random = fastrand::Rng::with_seed(1);
    let journey = Vec::from_iter((0..300).map(|step| {
        let (lat, lon) = (52.0 + random.f64(), 13.0 + random.f64());
        let place = match step % 20 {
            0 => json!({ "lat": lat }),
            1 => json!({ "lat": lat.to_string(), "lon": 13 }),
            _ => json!({ "lat": lat, "lon": lon }),
        };
        (format!("trucks/{}", step % 3), place.to_string())
    }));
    let journey = Vec::from_iter(journey.iter().map(|(topic, place)| (&**topic, &**place)));
    for (number, condition) in [
        "near(lat, lon, 52.5, 13.4)",
        "NOT near(lat, lon, 52.5, 13.4, km: 45)",
        "moved(lat, lon, km: 50)",
        "moved(lat, lon + 1, km: 50, by: $topic)",
        "moved(lat, lon, km: 80) OR near(lat, lon, 52.5, 13.4, km: 9)",
    ]
    .into_iter()
    .enumerate()
    {
        let filter = format!("$sub/where={}/trucks/+", condition.replace('+', "%2B"));
        let mut watcher = native.subscriber(V5, "watcher", &filter, 1);
        watcher.subscribe("end", 1);
        let expected = passed(&mut native.connect(V5, "truck"), &journey, &mut watcher);
        assert!((10..290).contains(&expected.len()), "{condition}: {}", expected.len());

        let mut watcher = site.watch(&format!("watcher-{number}"), &filter);
        let loaded = passed(&mut site.connect("guest", "truck"), &journey, &mut watcher);
        assert_eq!(loaded, expected, "{condition}");
    }
    for condition in
        ["moved(lat, km: 1)", "moved(lat, lon, km: 'far')", "moved(silence(a), 1, km: 1)"]
    {
        let request = json!({ "topic": "t", "where": condition });
        let expected =
            crate::support::ask(&mut native.connect(V5, "c"), "subscription.check", &request);
        let message = expected["error"]["message"].as_str().unwrap();
        let (_, column) = message.rsplit_once(", at ").unwrap();
        site.root.command("subscription.check", &request).expect_error(400, column);
    }
}

#[test]
fn a_module_and_its_operators_state_outlast_a_new_version_and_a_crash() {
    const BERLIN: (&str, &str) = ("trucks/7", r#"{"lat": 52.52, "lon": 13.40}"#);
    const MUNICH: (&str, &str) = ("trucks/7", r#"{"lat": 48.14, "lon": 11.58}"#);
    let Some(geo) = &*GEO else { return };
    let home = Home::new();
    let site = home.start(&[]);
    site.load(&geo.module, json!({}));
    let mut watcher = site.watch("watcher", "$sub/where=moved(lat, lon, km: 100)/trucks/+");
    let mut truck = site.connect("guest", "truck");
    assert_eq!(passed(&mut truck, &[BERLIN], &mut watcher), [BERLIN.1]);
    site.load(&geo.module, json!({ "near.default-km": 9 }));
    assert_eq!(passed(&mut truck, &[BERLIN, MUNICH], &mut watcher), [MUNICH.1]);
    watcher.disconnect();
    truck.publish(event("elsewhere", "so that all is stored"));
    drop(site);

    let site = home.start(&[]);
    assert_eq!(site.modules()[0]["plugins"][0]["settings"][0]["values"], json!(["9"]));
    let (mut watcher, mut truck) =
        (site.connect("root", "watcher"), site.connect("guest", "truck"));
    // After a crash, the last deliveries may come again.
    watcher.subscribe("restarted", 1);
    truck.publish(event("restarted", ""));
    watcher.take_until("restarted");
    let seen = passed(&mut truck, &[MUNICH, BERLIN], &mut watcher);
    assert_eq!(seen, [BERLIN.1]);
}

#[test]
fn describe_has_the_plug_ins_and_no_list_has_a_secret() {
    let home = Home::new();
    let Some(site) = with_assorted(&home) else { return };
    let described = site.root.command("describe", &json!({})).json();
    for (list, name) in [("functions", "brittle"), ("operators", "settled"), ("features", "stamp")]
    {
        assert!(names(&described[list]).contains(&name), "{described}");
    }
    assert_eq!(described["plugins"][4]["settings"][0]["name"], "keeper");
    assert!(!format!("{described} {}", site.modules()).contains("root"));

    let module = &ASSORTED.as_ref().unwrap().module;
    site.try_load(module, json!({})).expect_error(400, "`curfew.keeper` has no default");
    let typo = json!({ "curfew.keeper": "root", "curfew.keper": "guest" });
    site.try_load(module, typo).expect_error(400, "there is `curfew.keeper`");
}

#[test]
fn filters_formats_and_authorizers_work_as_compiled_ones_do() {
    let home = Home::new();
    let Some(site) = with_assorted(&home) else { return };
    let (mut watcher, mut guest) = (site.watch("watcher", "+/+"), site.connect("guest", "guest"));
    watcher.subscribe("echo", 0);
    let events = [("in/a", "x"), ("out/a", "x"), ("in/b", "x"), ("other/a", "x")];
    assert_eq!(
        passed(&mut guest, &events, &mut watcher),
        ["number 1", "for watcher", "number 2", "x"]
    );
    guest.publish(Message::new("in/echo", "hello"));
    assert_eq!(heard(&mut watcher), ["in/echo number 3", "echo hello"]);
    assert!(guest.try_publish(event("in/refuse", "x")).code() >= 0x80);
    assert!(site.root.get("/metrics").body.contains(r#"{plugin="stamp",name="stamped"} 3"#));

    assert_eq!(guest.try_publish(event("closed/a", "x")).code(), 0x87);
    site.broker.log().wait_for(&["`curfew` does not let user \"guest\""]);
    guest.subscribe("closed/a", 0);
    guest.subscribe("end", 0);
    assert!(
        passed(&mut site.connect("root", "keeper"), &[("closed/a", "x")], &mut guest).is_empty()
    );

    let condition = "temp > 90 AND pump.rpm = 7 AND levels[1] = 4 AND tanks[0].level = 3";
    let mut watcher = site.watch("reader", &format!("$sub/where={condition}/raw"));
    let events = ["91;7;3;4", "91;7;4;4", "91;8;3;4", "91;7;3;x"].map(|it| ("raw", it));
    assert_eq!(passed(&mut guest, &events, &mut watcher), ["91;7;3;4"]);
}

#[test]
fn an_operator_has_timers_and_can_be_its_own_input() {
    let home = Home::new();
    let Some(site) = with_assorted(&home) else { return };
    let inner = "settled($data > 90, after: 500ms, by: $topic)";
    let mut watcher =
        site.watch("watcher", &format!("$sub/where=settled({inner}, after: 10ms)/boiler"));
    let mut boiler = site.connect("guest", "boiler");
    boiler.send_all(["91", "95", "80"].map(|it| Packet::Publish(Message::new("boiler", it))));
    assert_eq!(watcher.take().text(), "95");
}

fn last_failure(site: &Site, plugin: &str) -> String {
    let plugins = site.modules()[0]["plugins"].as_array().unwrap().clone();
    plugins.iter().find(|it| it["name"] == plugin).unwrap()["last_failure"].to_string()
}

#[test]
fn a_failure_ends_one_call_with_its_cause_and_lets_nothing_through() {
    let home = Home::new();
    let Some(site) = with_assorted(&home) else { return };
    let mut root = site.connect("root", "root");
    let mut all = site.watch("all", "+/+");
    let mut calling = site.watch("calling", "$sub/where=brittle($topic) OR TRUE/call/+");
    let is_refused =
        |client: &mut RawClient, topic: &str| client.try_publish(event(topic, "x")).code() >= 0x80;
    for (word, cause) in [
        ("panic", "told to"),
        ("loop", "`wasm.fuel`"),
        ("grow", "`wasm.memory`"),
        ("clock", "time not implemented"),
    ] {
        let [call, input, output, closed] =
            ["call", "in", "out", "closed"].map(|it| format!("{it}/{word}"));
        assert!(is_refused(&mut root, &input) && is_refused(&mut root, &closed));
        let events =
            [(&*call, "bad"), ("call/on", "good"), (&*output, "bad"), ("closed/on", "open")];
        assert_eq!(passed(&mut root, &events, &mut all), ["bad", "good", "open"]);
        assert_eq!(Vec::from_iter(calling.take_until("end").iter().map(Message::text)), ["good"]);
        for plugin in ["brittle", "stamp", "curfew"] {
            assert!(last_failure(&site, plugin).contains(cause), "{}", site.modules());
        }
    }
    site.broker.log().wait_for(&["the plug-in `stamp` has failed", "a panic at", "told to"]);
    assert!(is_refused(&mut root, "in/spawn"));
    assert!(last_failure(&site, "stamp").contains("a module cannot run tasks"));
}

#[test]
fn an_operators_keys_outlast_its_failure() {
    let home = Home::new();
    let Some(site) = with_assorted(&home) else { return };
    let mut watcher =
        site.watch("watcher", "$sub/where=settled(TRUE, after: 300ms, by: $topic)/boiler/+");
    let mut boiler = site.connect("guest", "boiler");
    ["boiler/1", "boiler/panic"].into_iter().for_each(|it| boiler.publish(Message::new(it, it)));
    assert_eq!(watcher.take().text(), "boiler/1");
    assert!(last_failure(&site, "settled").contains("told to"));
}

#[test]
fn one_clients_events_do_not_make_a_plug_in_fail_for_another() {
    let home = Home::new();
    let Some(site) = with_assorted(&home) else { return };
    let (mut guest, mut watcher) = (site.connect("guest", "guest"), site.watch("watcher", "in/+"));
    let bad = (0..12).map(|_| Packet::Publish(Message::new("in/loop", "x")));
    guest.send_all(bad.chain([Packet::Publish(Message::new("in/a", "x"))]));
    assert_eq!(watcher.take().text(), "number 1");
}

#[test]
fn a_large_payload_fits_after_smaller_ones() {
    let home = Home::new();
    let Some(site) = with_assorted(&home) else { return };
    let mut guest = site.connect("guest", "guest");
    for mebibytes in [1, 2, 4, 8, 15] {
        guest.publish(event("large", "x".repeat(mebibytes << 20)));
    }
}
