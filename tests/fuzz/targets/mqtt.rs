//! The MQTT state machine, and all that a client reaches through it.

#![no_main]

use std::time::Duration;

use brokersmith_fuzz::broker::{Broker, Client};
use brokersmith_fuzz::script::{self, Action, CLIENTS};
use brokersmith_fuzz::wire;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let script = script::parse(input);
    let piece = 1 + input.len() % 7;
    assert_eq!(play(&script, usize::MAX), play(&script, piece), "cut into pieces of {piece}");
});

/// Plays a script with reads of at most `piece` bytes, and gives the outline of each connection.
fn play(script: &[(usize, Action)], piece: usize) -> Vec<Outline> {
    let mut broker = Broker::start();
    let mut clients = [const { None::<Client> }; CLIENTS];
    let mut outputs = Vec::new();
    for (client, action) in script {
        let slot = &mut clients[*client];
        let dismissed = slot.take_if(|client| broker.has_dismissed(client));
        outputs.extend(dismissed.map(|client| broker.hang_up(client)));
        match action {
            Action::Send(bytes) => {
                let client = slot.get_or_insert_with(|| broker.accept());
                bytes.chunks(piece).for_each(|bytes| broker.send(client, bytes));
            }
            Action::Read(most) => _ = slot.as_mut().map(|client| broker.read(client, *most)),
            Action::Wait(span) => broker.pass(*span),
            Action::HangUp => outputs.extend(slot.take().map(|client| broker.hang_up(client))),
        }
        broker.pass(Duration::ZERO);
    }
    outputs.extend(clients.into_iter().flatten().map(|client| broker.hang_up(client)));
    broker.pass(Duration::from_secs(3600));
    broker.assert_still_serves();
    outputs.iter().map(|output| outline(output)).collect()
}

/// The first byte and the length of each packet that a connection was sent.
type Outline = Vec<(u8, usize)>;

/// Names that the broker makes up, and the order of one event's copies, differ from run to run.
fn outline(output: &[u8]) -> Outline {
    let packets = wire::packets(output);
    let mut outline: Outline = packets.iter().map(|it| (it.first, it.body.len())).collect();
    outline.sort_unstable();
    outline
}
