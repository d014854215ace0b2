//! Several fleets, each played by a thread on a CPU of its own.

use std::thread;
use std::time::Duration;

use super::{Fleet, Generator, Timings};
use crate::Result;
use crate::system::pin_to;
use crate::wire::Endpoint;

/// Fleets that are connected to one broker.
pub struct Team<'a>(Vec<(Generator<'a>, usize)>);

impl<'a> Team<'a> {
    /// There must be a CPU for each fleet.
    pub fn connect(fleets: &'a [Fleet], cpus: &[usize], endpoint: Endpoint) -> Result<Self> {
        let connect = |(fleet, &cpu)| Ok((Generator::connect(fleet, endpoint)?, cpu));
        fleets.iter().zip(cpus).map(connect).collect::<Result<_>>().map(Self)
    }

    /// Has them send `rate` readings a second between them, for `time`.
    pub fn run(&mut self, rate: u32, time: Duration) -> Result<Timings> {
        let share = rate.div_ceil(self.0.len() as u32);
        thread::scope(|scope| {
            let threads = Vec::from_iter(self.0.iter_mut().map(|(generator, cpu)| {
                let mut play = || pin_to(*cpu).and_then(|()| generator.run(share, time));
                scope.spawn(move || play().map_err(|error| error.to_string()))
            }));
            let mut all = Timings::default();
            for thread in threads {
                let timings = thread.join().map_err(|_| "a thread of the load has failed")??;
                all.latencies.extend(timings.latencies);
                all.lateness.extend(timings.lateness);
            }
            Ok(all)
        })
    }
}
