//! The plug-ins that come with Mosquitto, and `mosquitto-go-auth`. No other can be carried over.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::Path;

use super::conf::Directive;
use super::directives::{Carried, harmless};
use super::dynamic_security::Directory;
use super::go_auth;

/// A source of users or rights, as the directive that names its file.
#[derive(Clone, Copy)]
pub(super) enum Guard<'d> {
    Passwords(&'d Directive),
    Acl(&'d Directive),
    /// It has both users and rights.
    DynamicSecurity(&'d Directive),
    /// So has this, whose directive lists its back ends.
    GoAuth(&'d Directive),
}

impl<'d> Guard<'d> {
    pub fn file(self) -> &'d Directive {
        let (Self::Passwords(file)
        | Self::Acl(file)
        | Self::DynamicSecurity(file)
        | Self::GoAuth(file)) = self;
        file
    }

    /// Whether both read the same file for the same purpose.
    pub fn is_like(self, other: Guard) -> bool {
        match (self, other) {
            (Self::GoAuth(own), Guard::GoAuth(other)) => std::ptr::eq(own, other),
            _ => {
                discriminant(&self) == discriminant(&other)
                    && self.file().value == other.file().value
            }
        }
    }
}

/// A line that loads a plug-in, and the options that follow it.
pub(super) struct Plugin<'d> {
    head: &'d Directive,
    options: Vec<&'d Directive>,
}

impl<'d> Plugin<'d> {
    /// The name of its library, without folder and ending.
    fn library(&self) -> &'d str {
        let path = match self.head.name() {
            "plugin_load" => self.head.value[self.head.first_word().len()..].trim_ascii(),
            _ => &self.head.value,
        };
        Path::new(path).file_stem().and_then(|it| it.to_str()).unwrap_or_default()
    }

    pub fn option(&self, key: &str) -> Result<&'d Directive, String> {
        let is_it = |it: &&Directive| it.option() == Some(key) && !it.value.is_empty();
        self.options.iter().copied().rfind(is_it).ok_or(format!("it has no `plugin_opt_{key}`"))
    }

    /// Whether an option has this value.
    pub fn has(&self, key: &str, value: &str) -> bool {
        self.option(key).is_ok_and(|it| it.value == value)
    }

    fn is_store(&self) -> bool {
        self.library() == "mosquitto_persist_sqlite"
    }

    fn guard(&self) -> Result<Option<Guard<'d>>, String> {
        Ok(Some(match self.library() {
            "mosquitto_password_file" => Guard::Passwords(self.option("password_file")?),
            "mosquitto_acl_file" => Guard::Acl(self.option("acl_file")?),
            "mosquitto_dynamic_security" => Guard::DynamicSecurity(self.option("config_file")?),
            "go-auth" => Guard::GoAuth(go_auth::backends(self)?),
            _ if self.is_store() => return Ok(None),
            _ => {
                return Err("this plug-in does not load here: put a `password_file` and an \
                            `acl_file` in its place, or write an extension"
                    .to_owned());
            }
        }))
    }
}

pub(super) struct Plugins<'d> {
    all: Vec<Plugin<'d>>,
    /// Each `dynamic-security.json` that has been read, by its path.
    pub directories: BTreeMap<&'d str, Directory>,
}

impl<'d> Plugins<'d> {
    pub fn new(directives: &'d [Directive]) -> Self {
        let mut all = Vec::<Plugin>::new();
        for directive in directives {
            if matches!(directive.name(), "plugin" | "global_plugin" | "plugin_load") {
                all.push(Plugin { head: directive, options: Vec::new() });
            } else if directive.option().is_some() {
                let plugin = all.iter_mut().rfind(|it| it.head.file == directive.file);
                plugin.into_iter().for_each(|it| it.options.push(directive));
            }
        }
        Self { all, directories: BTreeMap::new() }
    }

    /// The line that loads the plug-in which stores sessions and retained messages.
    pub fn store(&self) -> Option<&'d Directive> {
        self.all.iter().find(|it| it.is_store()).map(|it| it.head)
    }

    /// What a `plugin`, `global_plugin` or `plugin_use` puts in force, if anything.
    pub fn guard(&mut self, directive: &Directive) -> Result<Option<Guard<'d>>, String> {
        let plugin = self.all.iter().find(|it| match directive.name() {
            "plugin_use" => {
                it.head.name() == "plugin_load" && it.head.first_word() == directive.value
            }
            _ => std::ptr::eq(it.head, directive),
        });
        let guard = plugin.ok_or("no `plugin_load` has that name")?.guard()?;
        if let Some(Guard::DynamicSecurity(Directive { value: path, .. })) = guard
            && !self.directories.contains_key(path.as_str())
        {
            let directory = Directory::read(Path::new(path));
            self.directories
                .insert(path, directory.map_err(|why| format!("in `{path}`: {why:#}"))?);
        }
        Ok(guard)
    }

    /// The plug-in that an option follows.
    pub fn owner_of(&self, option: &Directive) -> Option<&Plugin<'d>> {
        self.all.iter().find(|it| it.options.iter().any(|it| std::ptr::eq(*it, option)))
    }

    /// Judges a `plugin_opt_*` or `auth_opt_*`.
    pub fn take_option(&self, option: &Directive) -> Carried {
        match self.owner_of(option).ok_or("it follows no plug-in in its file")?.guard() {
            Ok(Some(guard)) if std::ptr::eq(guard.file(), option) => Ok(()),
            Ok(Some(Guard::GoAuth(_))) if go_auth::reads(option) => Ok(()),
            Ok(_) => harmless("there is no such setting here"),
            Err(_) => harmless("its plug-in is not carried over"),
        }
    }
}
