//! Loads that are within the limits, and cost much memory.

use std::thread::{self, sleep};
use std::time::Duration;

use super::Trial;
use super::client::Client;
use super::fate::{self, Fate, Setback};
use super::watch::{Findings, Scene, Watch};
use crate::Result;
use crate::broker::Limits;
use crate::wire::Session;
use crate::wire::mqtt5::{self, Packet};

pub(super) const LIMITS: Limits = Limits { memory: Some(256 << 20), ..Limits::DEFAULT };
/// How long a load stays once it is built up, so that the bystanders meet a broker that is full.
const STAY: Duration = Duration::from_secs(1);
const EVENT: &[u8] = &[b'x'; 64 << 10];
/// Events in one write. It is within every broker's Receive Maximum.
const BATCH: usize = 16;
const DEEP_CLIENT: &str = "deep";

/// So many megabytes of topic filters, each of 256 levels.
pub(super) fn deep_filters<const MEGABYTES: usize>(scene: &Scene) -> Fate {
    subscribe_deep(scene, Session::Clean, MEGABYTES)
}

fn subscribe_deep(scene: &Scene, session: Session, megabytes: usize) -> Fate {
    // Only wildcards need a tree, and filters that differ in their first level share no node.
    let filter = |number: usize| format!("{number:05}{}/+", "/a".repeat(254));
    let filters = Vec::from_iter((0..megabytes * 1_000_000 / filter(0).len()).map(filter));
    let mut client = scene.request(DEEP_CLIENT, session, None)?.admitted()?;
    scene.tally("filters", filters.chunks(1000).flat_map(|it| client.subscribe(it, false)));
    sleep(STAY);
    Ok(())
}

/// A start on a store that has a session with such filters, which is then ended.
pub(super) fn deep_restart(trial: &Trial) -> Result<Findings> {
    let mut broker = trial.start_within(LIMITS, &[])?;
    let before =
        Watch::default().run(&mut broker, |scene| subscribe_deep(scene, Session::Lasting, 16))?;
    if before.resident_after.is_none() {
        return Ok(before);
    }
    let restart = broker.process.stop().and_then(|()| broker.start_again());
    restart.map_err(|error| broker.explain(&error.to_string()))?;
    Watch::default().run(&mut broker, |scene| {
        before.remarks.into_iter().for_each(|remark| scene.remark(remark));
        sleep(STAY);
        scene.tally("a clean start", [scene.connect(DEEP_CLIENT).map(drop)]);
        Ok(())
    })
}

/// 20 MiB, published once, for 100 subscribers at QoS 0 that read nothing.
pub(super) fn stuck_subscribers(scene: &Scene) -> Fate {
    overwhelm(scene, "stuck", 1, 100, false)
}

/// 20 MiB for each of 20 subscribers at QoS 1 that read nothing, and share no event.
pub(super) fn flood(scene: &Scene) -> Fate {
    overwhelm(scene, "flooded", 20, 1, true)
}

/// Publishes 20 MiB on each of so many topics, each with so many subscribers that read nothing.
fn overwhelm(scene: &Scene, name: &str, topics: usize, each: usize, qos1: bool) -> Fate {
    let topic = |number: usize| format!("{name}/{}", number % topics);
    let subscriber = |number| {
        let mut client = scene.connect(&format!("{name}-{number}"))?;
        client.subscribe_to(&topic(number), qos1).map(|()| client)
    };
    let subscribers = Vec::from_iter((0..topics * each).map(subscriber));
    let mut publisher = scene.connect(&format!("{name}-publisher"))?;
    let batches = 0..topics * (20 << 20) / (BATCH * EVENT.len());
    let events = batches.flat_map(|it| publisher.publish(&topic(it), &[EVENT; BATCH]));
    scene.tally(&format!("events for the {name}"), events);
    sleep(STAY);
    scene.tally(&format!("the {name}"), subscribers.into_iter().map(|it| it?.ping()));
    Ok(())
}

/// 1,000 CONNECTs of 600 KiB, each without its last byte.
pub(super) fn unfinished_connects(scene: &Scene) -> Fate {
    let packet = mqtt5::unfinished_connect(600 << 10);
    let open = |_| {
        let mut client = Client::dial(scene.address, &scene.deadline)?;
        client.send(&packet).map(|()| client)
    };
    let clients = Vec::from_iter((0..1000).map(open));
    sleep(STAY);
    let fates = clients.into_iter().map(|client| match client?.poll()? {
        Some(Packet::Connack { code, .. }) => Err(Setback::Refused(Some(code))),
        _ => Ok(()),
    });
    scene.remark(format!("sockets: {}", fate::tally("left open", fates)));
    Ok(())
}

/// Four of these at once.
pub(super) fn mix(scene: &Scene) -> Fate {
    let loads = [deep_filters::<16>, stuck_subscribers, unfinished_connects, flood];
    thread::scope(|scope| {
        let threads = loads.map(|load| scope.spawn(move || load(scene)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("a load does not panic"))
    })
}
