//! `--config`, the defaults of an image and a unit, the log's formats, and what systemd is told.

use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Command;
use std::{fs, iter};

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, PATIENCE, Process, products};

use super::{Site, login, verdict};
use crate::support::{assert_names, parse};

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let site = Site::new();
    site.write(
        "broker.toml",
        "\u{feff}qos.receive-maximum = 11\r\n[mqtt]\r\nlisten = ['127.0.0.1:0', '127.0.0.1:0']\r\n\
         topic-aliases = 12\r\nmax-packet-size = '13KiB'\r\n\
         [settings]\r\nhttp.listen = '127.0.0.1:0'\r\nwebsocket.listen = '127.0.0.1:0'\r\n",
    );
    let mut command = products::command("gateway");
    command.envs([("BROKER_MQTT_TOPIC_ALIASES", "22"), ("BROKER_QOS_RECEIVE_MAXIMUM", "21")]);
    command.args([&site.flag("config", "broker.toml"), &site.flag("disk.path", "data")]);
    let broker = Broker::spawn(command.arg("--qos.receive-maximum=31"));
    assert_ne!(broker.listener(1), broker.address);
    let client = broker.connect(V5, "c");
    let offer = client.offer();
    let limits = (offer.receive_max, offer.topic_alias_max, offer.max_packet_size);
    assert_eq!(limits, (Some(31), Some(22), Some(13 << 10)));
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    let site = Site::new();
    for (line, hint) in [
        ("mqtt.lisen = 1", "no setting `mqtt.lisen`"),
        ("qos.queue-size = '1 truck'", "expected a size"),
        ("log.level = ['info', 'warn']", "one value"),
        ("http.origins = 'app.example'", "origins such as"),
        ("log.level = []", "one value"),
        ("disk.path = data", "quoted"),
    ] {
        site.write("broker.toml", &format!("# Ours\n{line}\n"));
        let mut command = products::command("gateway");
        let outcome =
            Process::run(command.env("BROKER_CONFIG", site.path("broker.toml")).arg("--check"));
        let is_clear =
            outcome.stderr.contains("broker.toml, line 2") && outcome.stderr.contains(hint);
        assert!(outcome.status == Some(1) && is_clear, "{line}: {outcome:?}");
    }
}

#[test]
fn a_product_without_the_feature_names_it() {
    for (flag, feature) in [
        ("--config=x", "config-file"),
        ("--add-user=x", "auth"),
        ("--mqtt.listen=tls://127.0.0.1:0", "tls"),
    ] {
        assert_names(&Process::run(products::command("minimal").arg(flag)).stderr, feature);
    }
}

#[test]
fn sighup_follows_the_file_to_other_users_but_never_to_none() {
    let site = Site::new();
    let users = |name| format!("auth.password-file = {:?}\n", site.path(name));
    site.write("broker.toml", &users("passwd"));
    let broker = site.start_open("gateway", &[&site.flag("config", "broker.toml")]);

    site.write("others", &format!("carol:{}", super::HASH));
    site.write("broker.toml", &(users("others") + "qos.queue-length = 5"));
    broker.reload();
    broker.log().wait_for(&["`qos.queue-length`", "restart"]);
    let verdicts =
        || [login("alice"), login("carol"), Connect::new(V5, "c")].map(|it| verdict(&broker, &it));
    assert_eq!(verdicts(), [0x87, 0, 0x87]);
    for text in ["", "not TOML"] {
        site.write("broker.toml", text);
        assert!(broker.reload().contains("WARN"));
        assert_eq!(verdicts(), [0x87, 0, 0x87]);
    }
}

#[test]
fn a_json_log_has_one_object_a_line_whatever_a_client_is_called() {
    let mut broker = Broker::start("minimal", &["--log.format=json"]);
    let forged = "a\"}\u{2028}{\"level\":\"ERROR";
    broker.connect(V5, forged).hang_up();
    broker.process.terminate();
    let log = broker.process.wait().stderr;
    let records: Vec<_> = log.lines().map(parse).collect();
    assert!(records.iter().all(|it| it["level"] == "INFO" && it["time"].is_string()), "{log}");
    let reason = "closed its connection without DISCONNECT";
    assert!(records.iter().any(|it| it["message"].as_str().unwrap().contains(reason)), "{log}");
}

/// The socket that `NOTIFY_SOCKET` names.
struct ServiceManager(UnixDatagram);

impl ServiceManager {
    fn at(path: &Path) -> Self {
        let socket = UnixDatagram::bind(path).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(socket)
    }

    fn hear(&self) -> String {
        let mut state = [0; 64];
        let size = self.0.recv(&mut state).unwrap();
        String::from_utf8_lossy(&state[..size]).into_owned()
    }
}

#[test]
fn systemd_hears_when_the_broker_is_ready_and_when_it_stops() {
    let site = Site::new();
    let manager = ServiceManager::at(&site.path("notify"));
    let mut command = products::command("minimal");
    let broker =
        Broker::spawn(command.env("NOTIFY_SOCKET", site.path("notify")).arg(Broker::ANY_PORT));
    assert_eq!(manager.hear(), "READY=1");
    broker.process.terminate();
    assert_eq!(manager.hear(), "STOPPING=1");
}

#[test]
fn systemd_is_asked_for_more_time_for_as_long_as_the_store_takes_to_open() {
    let site = Site::new();
    let (data, format) = (site.flag("disk.path", "data"), site.path("data/format"));
    drop(Broker::start("gateway", &[&data]));
    // Whoever opens a file waits while another process has a lease on it, which is `fcntl` 1024.
    let script =
        "$SIG{IO} = 'IGNORE'; open F, '+<', shift; fcntl F, 1024, 1 or die; warn 'held'; sleep";
    let lease = Process::spawn(Command::new("perl").args(["-e", script]).arg(format));
    lease.stderr.wait_for(&["held"]);

    let manager = ServiceManager::at(&site.path("notify"));
    let mut command = products::command("gateway");
    command.args(["mqtt", "http", "websocket"].map(|it| format!("--{it}.listen=127.0.0.1:0")));
    let broker = Process::spawn(command.env("NOTIFY_SOCKET", site.path("notify")).arg(data));
    let more_time = "EXTEND_TIMEOUT_USEC=60000000";
    assert_eq!([manager.hear(), manager.hear()], [more_time; 2]);
    drop(lease);
    assert_eq!(iter::repeat_with(|| manager.hear()).find(|it| it != more_time).unwrap(), "READY=1");
    broker.terminate();
    assert_eq!(manager.hear(), "STOPPING=1");
}

/// `gateway` with the variables that are generated for a product like it.
fn deployed(site: &Site) -> Command {
    site.write(
        "p.toml",
        "name = 'p'\n[features]\ntransport = ['mqtt', 'http', 'websocket']\nstorage = 'disk'",
    );
    let mut generate = products::compiler();
    generate.arg("generate").arg(site.path("p.toml")).arg("--out").arg(site.path("out"));
    let generated = Process::spawn(&mut generate).wait_at_most(products::BUILD_PATIENCE).unwrap();
    assert_eq!(generated.status, Some(0), "{generated:?}");

    let mut command = products::command("gateway");
    for (file, keyword) in [("out/p.service", "Environment="), ("out/Dockerfile", "ENV ")] {
        let text = fs::read_to_string(site.path(file)).unwrap();
        for (name, value) in text.lines().filter_map(|it| it.strip_prefix(keyword)?.split_once('='))
        {
            // The test's own folder stands for the root.
            let is_path = name.ends_with("PATH");
            command.env(
                name,
                if is_path { site.path("volume").into_os_string() } else { value.into() },
            );
        }
    }
    command
}

/// Only ever with `--check`, which names the first listener beyond loopback and opens none.
#[test]
fn an_image_listens_on_all_interfaces_until_it_is_told_of_any_listener() {
    let site = Site::new();
    let mut command = deployed(&site);
    let by_default = Process::run(command.arg("--check"));
    assert!(by_default.stderr.contains("0.0.0.0:1883 is not a loopback"), "{by_default:?}");

    site.write("broker.toml", "mqtt.listen = 'tls://127.0.0.1:8883'");
    let with_tls = Process::run(command.env("BROKER_CONFIG", site.path("broker.toml")));
    assert!(with_tls.stderr.contains("tls://127.0.0.1:8883 needs `tls.cert`"), "{with_tls:?}");

    site.write("broker.toml", "http.listen = '127.0.0.1:8080'");
    let with_one = Process::run(&mut command);
    assert_eq!(with_one.status, Some(0), "{with_one:?}");
}

#[test]
fn the_store_is_in_the_volume_unless_the_file_names_a_folder() {
    let site = Site::new();
    let mut command = deployed(&site);
    command.args(["mqtt", "http", "websocket"].map(|it| format!("--{it}.listen=127.0.0.1:0")));
    site.write("broker.toml", &format!("disk.path = {:?}", site.path("own")));
    drop(Broker::spawn(command.env("BROKER_CONFIG", site.path("broker.toml"))));
    assert!(site.path("own").exists() && !site.path("volume").exists());

    site.write("broker.toml", "");
    drop(Broker::spawn(&mut command));
    assert!(site.path("volume").exists());
}
