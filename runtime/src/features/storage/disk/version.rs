//! The file that says which format a folder has.

use std::io::{self, ErrorKind};

use super::failure::{Failure, Result};
use super::segments::Segment;
use super::volume::Volume;
use super::{index, migrate};

const FILE: &str = "format";
/// Stands in the place of [`FILE`] until the store has been made.
const UNFINISHED: &str = "format.new";
const HEADING: &str = "brokersmith store ";
/// The version that this release writes.
const CURRENT: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    /// There is no store, or one whose making was cut short.
    None,
    One,
    Two,
}

pub(super) fn read(volume: &dyn Volume) -> Result<Version> {
    let file = match volume.open(FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => return without_file(volume),
        opened => opened?,
    };
    let mut text = vec![0; file.size()?.min(256) as usize];
    file.read(0, &mut text)?;
    let text = str::from_utf8(&text).ok();
    match text.and_then(|text| text.trim().strip_prefix(HEADING)?.parse().ok()) {
        Some(1) => Ok(Version::One),
        Some(CURRENT) => Ok(Version::Two),
        Some(newer @ CURRENT..) => Err(Failure::Refused(format!(
            "it has format version {newer}, from a newer Brokersmith; this broker reads up to \
             version {CURRENT}. Run that release, or put back a copy of the folder"
        ))),
        _ => Err(Failure::Damage(format!("the file `{FILE}` names no version"))),
    }
}

fn without_file(volume: &dyn Volume) -> Result<Version> {
    let files = volume.list()?;
    let has = |wanted: &dyn Fn(&str) -> bool| files.iter().any(|(name, _)| wanted(name));
    let is_data = |name: &str| {
        [index::FILE, migrate::OLD_DATABASE].contains(&name) || Segment::parse(name).is_some()
    };
    if has(&is_data) && !has(&|name| name == UNFINISHED) {
        return Err(Failure::Damage(format!("the file `{FILE}` is missing")));
    }
    Ok(Version::None)
}

/// Says that files of the current format are being made. Until [`finish`], they count for nothing.
pub(super) fn begin(volume: &dyn Volume) -> io::Result<()> {
    let file = volume.create(UNFINISHED)?;
    file.write(0, format!("{HEADING}{CURRENT}\n").as_bytes())?;
    file.sync()?;
    volume.sync()?;
    remove_current_files(volume)
}

/// Says that they are whole.
pub(super) fn finish(volume: &dyn Volume) -> io::Result<()> {
    volume.sync()?;
    volume.rename(UNFINISHED, FILE)?;
    volume.sync()
}

/// Removes them again.
pub(super) fn abandon(volume: &dyn Volume) -> io::Result<()> {
    remove_current_files(volume)?;
    volume.sync()?;
    volume.remove(UNFINISHED)
}

fn remove_current_files(volume: &dyn Volume) -> io::Result<()> {
    let files = volume.list()?.into_iter().map(|(name, _)| name);
    let mut own = files.filter(|name| name == index::FILE || Segment::parse(name).is_some());
    own.try_for_each(|name| volume.remove(&name))
}
