//! Whole generated brokers on a simulated network, disk and clock, with random clients and faults.
//! A seed decides all of a run, and every delivery is held to a reference model.
//!
//! `SEED=7` replays that run with a trace, and `SEEDS=100..200` makes others than the usual ones.

mod broker;
mod cases;
mod client;
mod disk;
#[rustfmt::skip]
mod generated;
mod journal;
mod memory;
mod model;
mod network;
mod profile;
mod world;

use std::env;
use std::ops::Range;

use self::broker::Generated;
use self::generated::{mqtt, rich};
use self::journal::{Coverage, Feat};
use self::world::World;

const USUAL_SEEDS: Range<u64> = 0..24;

/// The seeds that the environment asks for.
fn chosen_seeds() -> Option<Range<u64>> {
    let number = |text: &str| text.parse::<u64>().expect("a seed is a number");
    if let Ok(seed) = env::var("SEED") {
        return Some(number(&seed)..number(&seed) + 1);
    }
    let range = env::var("SEEDS").ok()?;
    let (first, end) = range.split_once("..").expect("SEEDS is a range, such as 100..200");
    Some(number(first)..number(end))
}

/// Makes the runs. The usual ones must between them do all the `feats`, or they would prove little.
fn simulate<P: Generated>(feats: &[Feat]) {
    let mut coverage = Coverage::default();
    for seed in chosen_seeds().unwrap_or(USUAL_SEEDS) {
        coverage += World::<P>::run(seed).coverage;
    }
    println!("{}: {coverage:?}", P::REGISTRY.product);
    for feat in feats.iter().filter(|_| chosen_seeds().is_none()) {
        assert!(coverage.has(*feat), "no run has reached {feat:?}");
    }
}

const COMMON_FEATS: [Feat; 8] = [
    Feat::OwedDelivery,
    Feat::OwedReplay,
    Feat::OwedToGroup,
    Feat::Will,
    Feat::Takeover,
    Feat::Crash,
    Feat::SliceEnded,
    Feat::LargestHolderClosed,
];

#[test]
fn mqtt_follows_the_model() {
    simulate::<mqtt::broker::Broker>(&COMMON_FEATS);
}

#[test]
fn rich_follows_the_model() {
    let own = [Feat::OwedToMailbox, Feat::RightsChanged, Feat::BatchFailed, Feat::PagedOut];
    simulate::<rich::broker::Broker>(&[&COMMON_FEATS[..], &own].concat());
}

/// Each run keys its hash maps anew, so this fails if their order shows.
#[test]
fn a_seed_gives_the_same_bytes_each_time() {
    fn check<P: Generated>(seed: u64) {
        let [first, second] = [seed; 2].map(|seed| World::<P>::run(seed).digest);
        assert_eq!(first, second, "`{}` with seed {seed}", P::REGISTRY.product);
    }
    for seed in chosen_seeds().unwrap_or(0..3) {
        check::<mqtt::broker::Broker>(seed);
        check::<rich::broker::Broker>(seed);
    }
}
