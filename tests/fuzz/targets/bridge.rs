//! What a bridge makes of the other broker's packets.

#![no_main]

use std::cell::Cell;
use std::rc::Rc;

use brokersmith_fuzz::neighbour::{Pipe, Site};
use brokersmith_fuzz::script::{self, Action};
use brokersmith_fuzz::{linked, wire};
use brokersmith_runtime::wiring::bridge::{Bridge, Protocol, Settings};
use brokersmith_runtime::wiring::named::Named;
use brokersmith_runtime::wiring::{Open, Plain};

const CONNECT: u8 = 0x10;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let script = script::parse(input);
    for protocol in [Protocol::Mqtt5, Protocol::Mqtt311] {
        for output in play(&script, protocol) {
            for (position, packet) in wire::split(&output).enumerate() {
                assert_eq!(packet.first == CONNECT, position == 0, "{packet:x?}");
            }
        }
    }
});

fn play(script: &[(usize, Action)], protocol: Protocol) -> Vec<Vec<u8>> {
    let bridges = Named::new(Settings::default()).with("far", |it| {
        (it.address, it.client_id, it.protocol) = ("127.0.0.1:1".into(), "near".into(), protocol);
        (it.r#in, it.out) = (vec!["in/#".into(), "t".into()], vec!["out/#".into(), "t".into()]);
        it.max_packet_size = 2 << 10;
    });
    let mut kernel = linked::start(&bridges, &<_>::default());
    let dialled = Rc::new(Cell::new(None));
    let (bridge, latest) = (kernel.feature::<Bridge>(), Rc::clone(&dialled));
    bridge.dial_with(move || {
        let (pipe, stream) = Pipe::pair();
        latest.set(Some(pipe));
        stream
    });
    let driver = bridge.open(&bridges, &Plain).expect("the settings are valid");
    Site::new(kernel, driver).play(script, |_, _| dialled.take())
}
