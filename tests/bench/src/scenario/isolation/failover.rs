//! The clients of a dead broker all move to the bystanders' one.

use std::net::SocketAddr;
use std::thread::sleep;
use std::time::Duration;

use super::Trial;
use super::client::Client;
use super::fate::{self, Fate};
use super::watch::{Findings, Scene, Watch};
use crate::Result;
use crate::broker::{Running, nats_server};
use crate::system::Scratch;
use crate::wire::{Protocol, Session, mqtt5};

const SESSIONS: usize = 5000;
/// Sessions that are made at a time, before the failure.
const BATCH: usize = 100;
/// The target for the last of them to be back.
const ALL_BACK_WITHIN: Duration = Duration::from_secs(20);
/// How often answers are looked for, and clients that were turned away try again.
const RETRY_EVERY: Duration = Duration::from_millis(100);

pub(super) fn run(trial: &Trial) -> Result<Findings> {
    let scratch = Scratch::new()?;
    let store = ["-js".to_owned(), format!("-sd={}", scratch.join("streams").display())];
    let cpu = trial.bench.cores.load;
    let nats = Running::start_with(&nats_server()?, Protocol::Nats, cpu, &store)?;
    let flags = [format!("--nats.url={}", nats.endpoint.address)];
    let (mut doomed, mut survivor) = (trial.start(&flags)?, trial.start(&flags)?);

    let watch = Watch { time_limit: 2 * ALL_BACK_WITHIN, ..Watch::default() };
    watch.run(&mut survivor, |scene| {
        let clients = make_sessions(scene, doomed.endpoint.address).inspect_err(|_| {
            scene.fault("the sessions could not be made".into());
        })?;
        doomed.process.kill();
        drop(clients);
        scene.begin();
        reconnect(scene);
        Ok(())
    })
}

fn name(number: usize) -> String {
    format!("device-{number}")
}

/// Connects persistent sessions, each with a subscription at QoS 1 to a topic of its own.
fn make_sessions(scene: &Scene, address: SocketAddr) -> Fate<Vec<Client<'_>>> {
    let mut clients = Vec::new();
    for first in (0..SESSIONS).step_by(BATCH) {
        let request =
            |it| Client::request(address, &scene.deadline, &name(it), Session::Lasting, None);
        let requests = Vec::from_iter((first..first + BATCH).map(request));
        for (request, number) in requests.into_iter().zip(first..) {
            let mut client = request?.admitted()?;
            client.send(&mqtt5::subscribe(&[format!("devices/{number}")], true))?;
            clients.push(client);
        }
        for client in &mut clients[first..] {
            client.await_suback()?.into_iter().try_for_each(fate::of_code)?;
        }
    }
    Ok(clients)
}

/// Has all connect at once, and try again until they are admitted.
fn reconnect(scene: &Scene) {
    let request = |number| (number, scene.request(&name(number), Session::Lasting, None));
    let mut waiting = Vec::from_iter((0..SESSIONS).map(request));
    let (mut back, mut lost, mut retries) = (Vec::new(), 0, 0);
    while !waiting.is_empty() && scene.deadline.check().is_ok() {
        sleep(RETRY_EVERY);
        for (number, mut client) in std::mem::take(&mut waiting) {
            match client.as_mut().map_or_else(|it| Some(Err(*it)), Client::poll_admission) {
                Some(Ok(session_present)) => {
                    lost += usize::from(!session_present);
                    back.push(client);
                }
                Some(Err(_)) if scene.deadline.check().is_ok() => {
                    retries += 1;
                    waiting.push(request(number));
                }
                _ => waiting.push((number, client)),
            }
        }
    }
    scene.remark(format!("{} of {SESSIONS} back, with {retries} retries", back.len()));
    if scene.elapsed() > ALL_BACK_WITHIN {
        scene.fault(format!("not all were back within {ALL_BACK_WITHIN:?}"));
    }
    if lost > 0 {
        scene.fault(format!("{lost} had lost their session"));
    }
}
