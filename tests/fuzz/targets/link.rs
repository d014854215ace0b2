//! What a broker in a federation makes of a child's packets. It has no parent, and so dials nobody.

#![no_main]

use brokersmith_fuzz::neighbour::{Pipe, Site};
use brokersmith_fuzz::{linked, script, wire};
use brokersmith_runtime::wiring::federation::{Federation, Settings};
use brokersmith_runtime::wiring::named::Named;
use brokersmith_runtime::wiring::{Open, Plain, RecordWriter};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const SECRET: &str = include_str!("../link-secret");
const METHOD: &[u8] = b"brokersmith-federation-1";
const NONCE: [u8; 16] = [7; 16];
const PARENT: &str = "parent";
const CONNECT: u8 = 0x10;
const CONNACK: u8 = 0x20;
const AUTH: u8 = 0xf0;

type Parent = Site<<Federation as Open<Settings, Plain>>::Driver>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Only a broker that listens takes links. Nothing drives this runtime, so it accepts nobody.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let _inside = runtime.enter();
    let settings = Settings {
        listen: vec!["127.0.0.1:0".into()],
        name: PARENT.into(),
        secret_file: concat!(env!("CARGO_MANIFEST_DIR"), "/link-secret").into(),
        ..Settings::default()
    };
    let mut kernel = linked::start(&Named::new(<_>::default()), &settings);
    let driver = kernel.feature::<Federation>().open(&settings, &Plain).unwrap();

    let mut knows_secret = Vec::new();
    let outputs = Site::new(kernel, driver).play(&script::parse(input), |parent, first_bytes| {
        let (mut pipe, stream) = Pipe::pair();
        let (now, links) = (parent.broker.0.now(), parent.broker.0.feature::<Federation>());
        parent.driver.take_call(links, stream, ([127, 0, 0, 1], 1).into(), now);
        knows_secret.push(first_bytes.first() != Some(&CONNECT));
        if knows_secret.last() == Some(&true) {
            shake_hands(parent, &mut pipe);
        }
        Some(pipe)
    });
    for (output, knows_secret) in outputs.iter().zip(knows_secret) {
        let packets = Vec::from_iter(wire::split(output));
        let is_welcome = packets.iter().any(|it| it.first == CONNACK && it.body[1] == 0);
        let has_events = packets.iter().any(|it| it.first & 0xf0 == wire::PUBLISH);
        assert_eq!(is_welcome, knows_secret, "{packets:x?}");
        assert!(knows_secret || !has_events, "{packets:x?}");
    }
});

fn shake_hands(parent: &mut Parent, pipe: &mut Pipe) {
    let properties = |data: &[u8]| {
        wire::block(&[&[0x15][..], &wire::string(METHOD), &[0x16], &wire::string(data)].concat())
    };
    let head = [&wire::string(b"MQTT")[..], &[5, 0, 0, 0]].concat();
    pipe.send(&wire::packet(CONNECT, &[&head, &properties(&NONCE), &wire::string(b"child")]));
    parent.settle();
    pipe.read();

    let challenge = pipe.received.strip_suffix(PARENT.as_bytes()).expect("it ends with the name");
    let theirs: &[u8; 16] = challenge.last_chunk().expect("it has a nonce");
    let text = RecordWriter::default().bytes(METHOD).byte(1).bytes("child").bytes(PARENT);
    let key = Hmac::<Sha256>::new_from_slice(SECRET.trim_end().as_bytes()).unwrap();
    let signature = key.chain_update(text.rest(&NONCE).rest(theirs).finish()).finalize();
    pipe.send(&wire::packet(AUTH, &[&[0x18], &properties(&signature.into_bytes())]));
    parent.settle();
    pipe.read();
}
