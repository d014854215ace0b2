//! The least that durability can cost: an append to a file, and its sync.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use crate::Result;
use crate::report::quantile;
use crate::system::{Scratch, own_io};

const APPENDS: usize = 2000;
/// About what a store keeps of an event with a payload of 100 bytes.
const RECORD: [u8; 170] = [b'x'; 170];

/// The cost of one append and its `fdatasync`.
pub(super) struct BareSync {
    /// Seconds.
    pub median: f64,
    /// Seconds, at the 99th percentile.
    pub tail: f64,
    /// Bytes.
    pub written: f64,
}

impl BareSync {
    /// Measures it on the file system that has the brokers' stores.
    pub fn measure() -> Result<Self> {
        let scratch = Scratch::new()?;
        let mut file = File::create(scratch.join("log"))?;
        file.sync_all()?;
        let before = own_io()?.written;
        let mut times = Vec::with_capacity(APPENDS);
        for _ in 0..APPENDS {
            let start = Instant::now();
            file.write_all(&RECORD)?;
            file.sync_data()?;
            times.push(start.elapsed().as_secs_f64());
        }
        let written = (own_io()?.written - before) as f64 / APPENDS as f64;
        let at = |fraction| quantile(times.iter().copied(), fraction).unwrap_or(f64::NAN);
        Ok(Self { median: at(0.5), tail: at(0.99), written })
    }
}
