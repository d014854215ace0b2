//! Reads a `mosquitto.conf`, and the files that it includes.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use crate::infer::needs::Place;
use crate::input;

pub(super) struct Directive {
    pub place: Place,
    pub value: String,
    /// Which file has it: 0 is the main one. A `listener` or `connection` ends with its file.
    pub file: usize,
}

impl Directive {
    /// The usual one, if Mosquitto has several for it.
    pub fn name(&self) -> &str {
        match &*self.place.directive {
            "addresses" => "address",
            "auth_plugin" => "plugin",
            "clientid" => "remote_clientid",
            "maximum_qos" => "max_qos",
            "password" => "remote_password",
            "retained_persistence" => "persistence",
            "username" => "remote_username",
            name => name,
        }
    }

    /// The key of the plug-in's option that it sets.
    pub fn option(&self) -> Option<&str> {
        ["plugin_opt_", "auth_opt_"].into_iter().find_map(|it| self.name().strip_prefix(it))
    }

    /// All the rest of its line, as Mosquitto reads a path or a name.
    pub fn text(&self) -> Result<&str, &'static str> {
        if self.value.is_empty() { Err("it has no value") } else { Ok(&self.value) }
    }

    /// Its words, up to a comment.
    pub fn words(&self) -> Vec<&str> {
        self.value.split_ascii_whitespace().take_while(|it| !it.starts_with('#')).collect()
    }

    /// Mosquitto reads no further in a switch or a number, so a comment may follow.
    pub fn first_word(&self) -> &str {
        self.value.split_ascii_whitespace().next().unwrap_or_default()
    }

    pub fn switch(&self) -> Result<bool, &'static str> {
        match self.first_word() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err("its value is neither `true` nor `false`"),
        }
    }

    pub fn is_on(&self) -> bool {
        self.switch() == Ok(true)
    }

    pub fn number(&self) -> Result<i64, &'static str> {
        self.first_word().parse().map_err(|_| "its value is no whole number")
    }

    /// Mosquitto takes 0 or -1 for no limit.
    pub fn limit(&self) -> Result<Option<i64>, &'static str> {
        self.number().map(|number| (number > 0).then_some(number))
    }
}

/// All directives, in the order in which Mosquitto reads them. Any file could hold a restriction,
/// so one that cannot be read is an error.
pub(super) fn read(main: &Path) -> Result<Vec<Directive>> {
    let (mut all, mut count) = (Vec::new(), 0);
    for directive in directives_in(main, 0)? {
        if directive.name() != "include_dir" {
            all.push(directive);
            continue;
        }
        let files = included(Path::new(&directive.value)).with_context(|| {
            format!("cannot read `{}`, the {}", directive.value, directive.place)
        })?;
        for file in files {
            count += 1;
            all.extend(directives_in(&file, count)?);
        }
    }
    Ok(all)
}

fn included(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| entry.map(|it| it.path()));
    let mut files = entries.collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "conf"));
    // Mosquitto's order is A, a, B, b, and is settled letter by letter.
    files.sort_by_cached_key(|file| {
        let bytes = file.as_os_str().as_encoded_bytes().iter();
        Vec::from_iter(bytes.map(|byte| (byte.to_ascii_uppercase(), *byte)))
    });
    Ok(files)
}

fn directives_in(path: &Path, file: usize) -> Result<Vec<Directive>> {
    let source = input::commented(path)?;
    let file_name = path.file_name().unwrap_or_default().display().to_string();
    let mut directives = Vec::new();
    for (line, text) in (1..).zip(source.as_written().lines().map(str::trim_ascii)) {
        // An editor may show two lines where Mosquitto reads one.
        ensure!(
            !text.contains('\r'),
            "`{}`, line {line}: it has a carriage return without a line feed",
            path.display()
        );
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        let (name, value) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        // In `remote_password=secret`, all would otherwise be the name.
        let (name, value) = name.split_once('=').map_or((name, value), |(name, _)| (name, ""));
        let place = Place { file: file_name.clone(), line, directive: name.to_owned() };
        directives.push(Directive { place, value: value.trim_ascii().to_owned(), file });
    }
    Ok(directives)
}
