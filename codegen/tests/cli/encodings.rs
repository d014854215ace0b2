//! Every command takes the same text files, and refuses the same ones.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::sandbox::{PLAIN, Sandbox};

/// Each command, and a text that it takes in `p.toml`.
const READERS: [(&str, &str); 5] = [
    ("check p.toml", PLAIN),
    ("infer -s a --from p.toml", PLAIN),
    ("infer p.toml", "# Ours\n$share/g/büro/+\n"),
    ("infer --mosquitto p.toml", "listener 1883\nallow_anonymous true\nacl_file büro\n"),
    ("model analyze p.toml", "features\n\t\"Büro\"\n"),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn with_marks(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), text.into()]
}

#[test]
fn a_byte_order_mark_names_the_encoding() {
    for (command, text) in READERS {
        let expected = Sandbox::with(text).run(command).succeeds().stdout;
        for file in with_marks(text) {
            assert_eq!(Sandbox::with(file).run(command).succeeds().stdout, expected, "{command}");
        }
    }
}

#[test]
fn no_encoding_is_guessed() {
    for (command, text) in READERS.into_iter().chain([("configure p.toml", PLAIN)]) {
        for file in [utf16(text, u16::to_le_bytes), [text.as_bytes(), b"b\xFCro"].concat()] {
            Sandbox::with(file).run(command).fails(1, "not UTF-8");
        }
    }
}

#[test]
fn configure_opens_what_check_takes() {
    for file in with_marks(PLAIN) {
        let sandbox = Sandbox::with(file);
        let mut configure = sandbox.brokersmith("configure p.toml");
        let mut server = configure.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(server.stdout.take().unwrap()).lines().next();
        let opened = address.unwrap().unwrap().split_once("/#").map(|(origin, key)| {
            let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
            let request = agent.post(format!("{origin}/api/open"));
            let reply = request.header("origin", origin).header("x-key", key).send("{}");
            reply.and_then(|it| it.into_body().read_to_string())
        });
        server.kill().unwrap();
        server.wait().unwrap();
        let opened: serde_json::Value = serde_json::from_str(&opened.unwrap().unwrap()).unwrap();
        assert_eq!(opened["file"]["text"], PLAIN);
    }
}
