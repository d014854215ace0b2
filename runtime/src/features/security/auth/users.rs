//! The password file: `USER:HASH` on each line.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::hash::{self, Hash};
use super::{MAX_PASSWORD, is_possible_password};
use crate::host::files::{self, BadLine, Text};
use crate::types::refusal::StartError;

const MAX_NAME: usize = 256;

/// The users of a password file.
#[derive(Default)]
pub struct Users {
    /// The line and the hash of each.
    by_name: HashMap<Box<str>, (usize, Arc<Hash>)>,
    /// That of the last line. An unknown user's password is tried on it, to take as long.
    decoy: Option<Arc<Hash>>,
}

impl Users {
    pub(super) fn read(setting: &str, path: &str) -> Result<Self, StartError> {
        parse(&files::read(setting, path)?).map_err(|bad| bad.in_file(path))
    }

    /// As [`read`](Self::read). If the file has a mistake, the `known` users stay in force, but for
    /// those whose own line has changed: to spoil a hash is a common way to lock a user out.
    pub(super) fn read_anew(
        setting: &str,
        path: &str,
        known: Option<&mut Self>,
    ) -> Result<Self, StartError> {
        let text = files::read(setting, path)?;
        parse(&text).map_err(|bad| {
            if let Some(known) = known {
                known.remove_changed(&text);
            }
            bad.in_file(path)
        })
    }

    fn remove_changed(&mut self, text: &[u8]) {
        for (name, hash) in Text::decode(text).lines().filter_map(|line| split(line.ok()?.1)) {
            if self.hash_of(name).is_some_and(|old| Hash::parse(hash).as_ref() != Ok(old)) {
                log::warn!("auth: user {name:?} is locked out until the password file is mended");
                self.by_name.remove(name);
            }
        }
    }

    pub(super) fn hash_of(&self, user: &str) -> Option<&Arc<Hash>> {
        self.by_name.get(user).map(|(_, hash)| hash)
    }

    #[cfg(feature = "admin")]
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(|name| &**name)
    }

    pub(super) fn decoy(&self) -> Option<&Arc<Hash>> {
        self.decoy.as_ref()
    }
}

/// Reads a password file. No error quotes it, since a wrong line may be a password.
pub fn parse(text: &[u8]) -> Result<Users, BadLine> {
    let mut users = Users::default();
    for line in Text::decode(text).lines() {
        let (number, line) = line?;
        let (name, hash) =
            split(line).ok_or_else(|| BadLine::new(number, "expected `USER:HASH`"))?;
        let hash = Hash::parse(hash).map_err(|why| BadLine::new(number, why))?;
        let hash = Arc::clone(users.decoy.insert(Arc::new(hash)));
        if let Some((first, _)) = users.by_name.insert(name.into(), (number, hash)) {
            return Err(BadLine::new(number, format!("this user is on line {first} already")));
        }
    }
    Ok(users)
}

/// The user and the hash of a line.
fn split(line: &str) -> Option<(&str, &str)> {
    let (name, hash) = line.split_once(':').filter(|(name, _)| !name.is_empty())?;
    Some((name.trim_ascii(), hash.trim_ascii()))
}

/// Says whether a password file can hold this user, and the password could ever be accepted.
pub(super) fn check_new(user: &str, password: &str) -> Result<(), String> {
    let has_unfit = user.contains(|c: char| c == ':' || c == '\u{feff}' || c.is_control());
    if has_unfit || user.starts_with('#') || user.trim() != user {
        Err("a user name has no `:` or control character, no `#` first and no space at an end"
            .into())
    } else if !(1..=MAX_NAME).contains(&user.len()) {
        Err(format!("a user name has from 1 to {MAX_NAME} bytes"))
    } else if !is_possible_password(password.as_bytes()) {
        Err(format!("a password has from 1 to {MAX_PASSWORD} bytes"))
    } else {
        Ok(())
    }
}

/// Adds a user to the file at `path`, or gives one a new password. All other lines stay as they are.
pub(super) fn add(setting: &str, path: &str, user: &str, password: &str) -> Result<(), StartError> {
    check_new(user, password).map_err(StartError)?;
    let entry = format!("{user}:{}", hash::make(password.as_bytes()).map_err(StartError)?);
    rewrite(setting, path, user, Some(entry))
}

/// Puts `entry` in the place of the user's line, or without one takes that line out.
pub(super) fn rewrite(
    setting: &str,
    path: &str,
    user: &str,
    entry: Option<String>,
) -> Result<(), StartError> {
    let cannot = |error: io::Error| StartError(format!("cannot write {path}: {error}"));
    // A link to the file is to stay one.
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(cannot)?;
    // The file itself is replaced, so those who add at once take turns by its folder.
    let folder = File::open(target.parent().unwrap_or(&target)).map_err(cannot)?;
    folder.lock().map_err(cannot)?;

    let old = if target.exists() { files::read(setting, path)? } else { Vec::new() };
    let users = parse(&old).map_err(|bad| bad.in_file(path))?;
    // Bytes of UTF-8 are kept as they are, since a comment may hold any.
    let text = Text::decode(&old);
    let old = if text.encoding == encoding_rs::UTF_8 { &old } else { text.lossy.as_bytes() };
    let entry =
        entry.map(|it| it + if old.contains(&b'\r') { "\r\n" } else { "\n" }).unwrap_or_default();
    let mut lines: Vec<_> = old.split_inclusive(|byte| *byte == b'\n').collect();
    match users.by_name.get(user) {
        Some((line, _)) => lines[line - 1] = entry.as_bytes(),
        None if old.last().is_some_and(|last| *last != b'\n') => {
            lines.extend([b"\n", entry.as_bytes()])
        }
        None => lines.push(entry.as_bytes()),
    }
    replace(&target, &lines.concat()).and_then(|()| folder.sync_all()).map_err(cannot)
}

/// A crash leaves the old file or the new one. That has the old one's owner and permissions.
fn replace(target: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = target.as_os_str().to_owned();
    draft.push(".being-written");
    let draft = PathBuf::from(draft);
    match fs::remove_file(&draft) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let mut fill = || {
        if let Ok(old) = fs::metadata(target) {
            fchown(&file, Some(old.uid()), Some(old.gid()))?;
            file.set_permissions(old.permissions())?;
        }
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, target)
    };
    fill().inspect_err(|_| _ = fs::remove_file(&draft))
}
