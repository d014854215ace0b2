//! Reads a `mosquitto.conf`, and the files that it includes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::infer::needs::{Needs, Place};

pub(super) struct Directive {
    pub place: Place,
    pub value: String,
}

impl Directive {
    pub fn name(&self) -> &str {
        &self.place.directive
    }

    pub fn words(&self) -> Vec<&str> {
        self.value.split_whitespace().collect()
    }

    /// Mosquitto reads no further in a switch or a number, so a comment may follow.
    pub fn first_word(&self) -> &str {
        self.value.split_whitespace().next().unwrap_or_default()
    }

    pub fn switch(&self) -> Result<bool, &'static str> {
        match self.first_word() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err("its value is neither `true` nor `false`"),
        }
    }

    pub fn number(&self) -> Result<i64, &'static str> {
        self.first_word().parse().map_err(|_| "its value is no whole number")
    }
}

/// All directives, in the order in which Mosquitto reads them.
pub(super) fn read(file: &Path, needs: &mut Needs) -> Result<Vec<Directive>> {
    let mut all = Vec::new();
    for directive in directives_in(file)? {
        if directive.name() != "include_dir" {
            all.push(directive);
            continue;
        }
        match included(Path::new(&directive.value)) {
            Ok(included) => all.extend(included),
            Err(why) => needs.left_out.push((directive.place, format!("{why:#}"))),
        }
    }
    Ok(all)
}

fn included(folder: &Path) -> Result<Vec<Directive>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read `{}`", folder.display()))?;
    let mut files = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    files.retain(|file| file.extension().is_some_and(|it| it == "conf"));
    files.sort_by_key(|file| (file.to_string_lossy().to_lowercase(), file.clone()));
    let each: Result<Vec<_>> = files.iter().map(|file| directives_in(file)).collect();
    Ok(each?.into_iter().flatten().collect())
}

fn directives_in(file: &Path) -> Result<Vec<Directive>> {
    let text = crate::infer::read(file)?;
    let file = file.file_name().unwrap_or_default().to_string_lossy();
    let lines = (1..).zip(text.lines().map(str::trim));
    let directives = lines.filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
    let directives = directives.map(|(line, text)| {
        let (name, value) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        // In `remote_password=secret`, all would otherwise be the name.
        let (name, value) = name.split_once('=').unwrap_or((name, value));
        let place = Place { file: file.to_string(), line, directive: name.to_owned() };
        Directive { place, value: value.trim().to_owned() }
    });
    Ok(directives.collect())
}
