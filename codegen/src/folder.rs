//! Puts generated files into a folder without harming what is the user's.
//!
//! A ledger in the folder lists each file that was written, with a digest. Only a file that still
//! matches its entry is ever replaced or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use fs4::FileExt;

use crate::digest::digest;
use crate::emit::Files;
use crate::{lock, terminal};

const LEDGER: &str = ".brokersmith";
const HEADING: &str =
    "# The files that Brokersmith wrote here, and may replace while they are unchanged.";

/// What stands at a path, compared with the ledger and with what is to be written there.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    Wanted,
    Ours,
    Edited,
    Foreign,
}

/// Makes `out` hold `files`, or fails before it changes anything. Files that are already right are
/// not touched, so that Cargo does not rebuild them.
pub(crate) fn write(files: &Files, out: &Path) -> Result<()> {
    let ledger = read_ledger(out)?;
    let inspect = |name: &str| inspect(&out.join(name), files.get(name), ledger.get(name));

    let (mut to_write, mut obstacles) = (Vec::new(), String::new());
    for (name, text) in files {
        match inspect(name)? {
            Found::Wanted => {}
            Found::Nothing | Found::Ours => to_write.push((name, text)),
            // Its pins have been carried over into the new one.
            _ if name == lock::FILE => to_write.push((name, text)),
            Found::Edited => obstacles += &format!("\n  {name} was edited after it was generated"),
            Found::Foreign => obstacles += &format!("\n  {name} was not written by Brokersmith"),
        }
    }
    ensure!(
        obstacles.is_empty(),
        "will not overwrite files in `{}`:{obstacles}\nmove them away, or choose another folder",
        out.display()
    );

    for name in ledger.keys().filter(|name| !files.contains_key(*name)) {
        match inspect(name)? {
            Found::Nothing => {}
            Found::Ours => remove(out, name)?,
            _ => terminal::warning(format_args!(
                "`{name}` is no longer generated; your edited copy stays"
            )),
        }
    }
    for (name, text) in to_write {
        replace(&out.join(name), text)?;
    }
    write_ledger(files, out)
}

/// What keeps a folder from being what [`write()`] would make of it: a line for each file.
pub(crate) struct Differences {
    /// The user's files, which it will not overwrite.
    pub obstacles: Vec<String>,
    /// Those that it would write or remove.
    pub stale: Vec<String>,
}

pub(crate) fn differences(files: &Files, out: &Path) -> Result<Differences> {
    let ledger = read_ledger(out)?;
    let (mut obstacles, mut stale) = (Vec::new(), Vec::new());
    for name in BTreeSet::from_iter(files.keys().chain(ledger.keys())) {
        let wanted = files.get(name);
        let (lines, state) = match (inspect(&out.join(name), wanted, ledger.get(name))?, wanted) {
            (Found::Ours, None) => (&mut stale, "is no longer generated"),
            (_, None) | (Found::Wanted, _) => continue,
            (Found::Nothing, _) => (&mut stale, "is missing"),
            (Found::Edited, _) => (&mut obstacles, "was edited after it was generated"),
            (Found::Foreign, _) if name != lock::FILE => {
                (&mut obstacles, "was not written by Brokersmith")
            }
            (Found::Ours | Found::Foreign, _) => (&mut stale, "is out of date"),
        };
        lines.push(format!("{name} {state}"));
    }
    Ok(Differences { obstacles, stale })
}

/// Keeps other builds out of a target folder for as long as the file is open. Cargo's own lock
/// ends before we have set the binary aside.
pub(crate) fn wait_for_turn(target_dir: &Path) -> Result<File> {
    let path = target_dir.join(".brokersmith-lock");
    let lock = || -> io::Result<File> {
        fs::create_dir_all(target_dir)?;
        let file = File::create(&path)?;
        if FileExt::try_lock(&file).is_err() {
            terminal::status("Waiting", format_args!("for a build in {}", target_dir.display()));
            FileExt::lock(&file)?;
        }
        Ok(file)
    };
    lock().with_context(|| format!("cannot lock `{}`", path.display()))
}

fn inspect(path: &Path, wanted: Option<&Vec<u8>>, recorded: Option<&String>) -> Result<Found> {
    let unreadable = || format!("cannot read `{}`", path.display());
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
        Err(error) => return Err(error).with_context(unreadable),
        Ok(metadata) if !metadata.is_file() => return Ok(Found::Foreign),
        Ok(_) => {}
    }
    let found = fs::read(path).with_context(unreadable)?;
    Ok(match recorded {
        _ if wanted.is_some_and(|wanted| is_same(wanted, &found)) => Found::Wanted,
        Some(recorded) if *recorded == fingerprint(&found) => Found::Ours,
        Some(_) => Found::Edited,
        None => Found::Foreign,
    })
}

/// Text may differ in its line ends, which Git may change in a crate that was committed.
fn is_same(wanted: &[u8], found: &[u8]) -> bool {
    let as_text = |bytes| {
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.map(|text| text.replace("\r\n", "\n"))
    };
    wanted == found || as_text(wanted).is_some_and(|text| Some(text) == as_text(found))
}

/// Ignores carriage returns, which Git may add to a crate that was committed.
fn fingerprint(bytes: &[u8]) -> String {
    digest([bytes.iter().copied().filter(|&byte| byte != b'\r').collect::<Vec<_>>()])
}

/// Digests by path.
fn read_ledger(out: &Path) -> Result<BTreeMap<String, String>> {
    let path = out.join(LEDGER);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeMap::new()),
        Err(error) if error.kind() == ErrorKind::NotADirectory => {
            anyhow::bail!("`{}` is not a folder", out.display())
        }
        read => read.with_context(|| format!("cannot read `{}`", path.display()))?,
    };
    ensure!(text.starts_with(HEADING), "`{}` was not written by Brokersmith", path.display());
    let is_inside =
        |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    let entries = text.lines().skip(1).filter_map(|line| line.split_once(' '));
    let entries = entries.filter(|(_, name)| !name.is_empty() && is_inside(name));
    Ok(entries.map(|(digest, name)| (name.to_owned(), digest.to_owned())).collect())
}

fn write_ledger(files: &Files, out: &Path) -> Result<()> {
    let mut ledger = format!("{HEADING}\n");
    for (name, text) in files.iter().filter(|(name, _)| *name != lock::FILE) {
        ledger += &format!("{} {name}\n", fingerprint(text));
    }
    let path = out.join(LEDGER);
    if fs::read_to_string(&path).is_ok_and(|found| found == ledger) {
        return Ok(());
    }
    replace(&path, &ledger)
}

/// Writes a file in one step. Half a file would later be taken for the user's edit.
pub(crate) fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let partial = folder.join(format!("{LEDGER}-{}", std::process::id()));
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&partial, contents))
        .and_then(|()| fs::rename(&partial, path))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
        .with_context(|| format!("cannot write `{}`", path.display()))
}

/// Removes a file, and the folders that this leaves empty.
fn remove(out: &Path, name: &str) -> Result<()> {
    let path = out.join(name);
    fs::remove_file(&path).with_context(|| format!("cannot remove `{}`", path.display()))?;
    for folder in path.ancestors().skip(1).take_while(|folder| *folder != out) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}
