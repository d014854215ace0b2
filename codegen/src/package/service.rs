//! A broker as a service of the system: its user, its folders, its unit and its configuration file.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Result, ensure};
use brokersmith_model::{Product, Value};

use super::template;
use crate::emit::deployment::{self, State};
use crate::terminal;

/// Folders in `/run` that many programs share, and that no unit may take for its own.
const SHARED_IN_RUN: [&str; 3] = ["lock", "shm", "user"];

/// A name that `useradd` takes, and that needs no quotes anywhere.
#[derive(Clone, Debug)]
pub(super) struct User(String);

impl User {
    const LONGEST: usize = 31;

    /// The underscore keeps it apart from people and from other packages' users.
    fn of(product: &Product) -> Self {
        let name = format!("_{}", product.name().to_lowercase());
        Self(name.chars().take(Self::LONGEST).collect())
    }
}

impl FromStr for User {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_fit = name.len() <= Self::LONGEST
            && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        is_fit.then(|| Self(name.to_owned())).ok_or_else(|| {
            format!(
                "a user's name has up to {} ASCII letters, digits, `-` and `_`, \
                 and begins with a letter or `_`",
                Self::LONGEST
            )
        })
    }
}

impl Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(super) struct Service<'p> {
    pub product: &'p Product<'p>,
    pub user: User,
    store: Option<Store<'p>>,
}

struct Store<'p> {
    state: State<'p>,
    folder: String,
}

impl Store<'_> {
    /// Whether the folder is the package's choice, of which the broker must be told.
    fn is_ours(&self) -> bool {
        self.folder != self.state.folder
    }
}

impl<'p> Service<'p> {
    /// Warns of what the product names and the service may not be able to use.
    pub fn new(product: &'p Product<'p>, user: Option<&User>) -> Result<Self> {
        let store = deployment::state(product).map(|state| {
            let is_absolute = state.folder.starts_with('/');
            let own = || format!("/var/lib/{}", product.name());
            Store { folder: if is_absolute { state.folder.to_owned() } else { own() }, state }
        });
        if let Some(Store { state, folder }) = &store {
            ensure!(
                !folder.contains(char::is_control),
                "`{}` has a control character, which a unit cannot hold",
                state.setting
            );
        }
        let service =
            Self { product, user: user.cloned().unwrap_or_else(|| User::of(product)), store };
        if user.is_none() {
            service.warn_of_files();
        }
        service.warn_of_sockets();
        Ok(service)
    }

    pub fn name(&self) -> &str {
        self.product.name()
    }

    /// Where the store is, if the product has one on disk.
    pub fn store(&self) -> Option<&str> {
        self.store.as_ref().map(|it| &*it.folder)
    }

    /// Where it runs, so that relative paths lead to the operator's files.
    pub fn folder(&self) -> String {
        format!("/etc/{}", self.name())
    }

    pub fn reads_config(&self) -> bool {
        !self.product.in_role("config-source").is_empty()
    }

    /// The path of the file for the operator's settings.
    pub fn config_path(&self) -> String {
        let name = self.name();
        match self.reads_config() {
            true => format!("/etc/{name}/{name}.toml"),
            false => format!("/etc/default/{name}"),
        }
    }

    /// That file. It lists no defaults, so that dpkg has nothing to ask when they change.
    pub fn config(&self) -> String {
        let (name, folder) = (self.name(), self.folder());
        let store = self.store.as_ref().filter(|it| it.is_ours());
        let (form, example, store) = if self.reads_config() {
            let store = store.map(|it| format!("{} = \"{}\"\n", it.state.setting, it.folder));
            ("as in a product file's [settings]", "log.level = \"debug\"", store)
        } else {
            let variable = |it: &Store| deployment::variable(it.state.setting);
            let store = store.map(|it| format!("{}={}\n", variable(it), it.folder));
            ("as variables", "BROKER_LOG_LEVEL=debug", store)
        };
        format!(
            "# Settings, written {form}. `{name} --help` lists them.\n\
             # For the service, a relative path counts from {folder}.\n\n\
             # {example}\n{}",
            store.unwrap_or_default()
        )
    }

    /// The command that runs the `binary` on the operator's settings.
    pub fn command(&self, binary: &str) -> String {
        match self.reads_config() {
            true => format!("{binary} --config={}", self.config_path()),
            false => binary.to_owned(),
        }
    }

    /// The unit. It has a lasting user, unlike the crate's, so that files can be given to that.
    pub fn unit(&self, binary: &str) -> String {
        let mut folders = String::new();
        if let Some(store @ Store { state, folder }) = &self.store {
            folders += &match plain_below(&["/var/lib/"], folder) {
                Some(name) => format!("StateDirectory={name}\nStateDirectoryMode=0700\n"),
                None => format!("ReadWritePaths={}\n", unit_word(folder)),
            };
            if store.is_ours() {
                let variable = deployment::default_variable(state.setting);
                folders += &format!("Environment={variable}={folder}\n");
            }
        }
        let sockets = deployment::socket_folders(self.product).filter_map(runtime_directory);
        let in_run = BTreeSet::from_iter(sockets.chain([self.name()]));
        template(&format!(
            include_str!("../../templates/package/broker.service"),
            name = self.name(),
            user = self.user,
            command = self.command(binary),
            reload = deployment::reload_line(self.product),
            folder = self.folder(),
            folders = folders,
            in_run = Vec::from_iter(in_run).join(" "),
        ))
    }

    fn warn_of_files(&self) {
        let own = self.folder() + "/";
        let named = self.product.named_settings().map(|(_, _, value)| value);
        let mut values = self.product.settings().map(|(_, value)| value).chain(named);
        let file = values.find_map(|value| match value {
            Value::Text(path) if path.starts_with("/etc/") && !path.starts_with(&own) => Some(path),
            _ => None,
        });
        if let Some(file) = file {
            terminal::warning(format_args!(
                "the service runs as the new user `{}`, who may not be able to read {file:?}; \
                 `--user` names another, such as that file's owner",
                self.user
            ));
        }
    }

    fn warn_of_sockets(&self) {
        for folder in deployment::socket_folders(self.product) {
            let is_writable = runtime_directory(folder).is_some()
                || ["/tmp", "/var/tmp"].contains(&folder)
                || self.store() == Some(folder);
            if !is_writable {
                terminal::warning(format_args!(
                    "the user `{}` must be able to make a socket in {folder:?}; \
                     the unit sees to that only for a folder such as /run/{}",
                    self.user,
                    self.name()
                ));
            }
        }
    }
}

/// The `RuntimeDirectory` by which systemd makes `folder`, if it can.
fn runtime_directory(folder: &str) -> Option<&str> {
    let is_shared =
        |name: &str| name.split('/').next().is_some_and(|it| SHARED_IN_RUN.contains(&it));
    plain_below(&["/run/", "/var/run/"], folder).filter(|name| !is_shared(name))
}

/// The rest of `path` below one of the `parents`, if a unit can have it without quotes.
fn plain_below<'a>(parents: &[&str], path: &'a str) -> Option<&'a str> {
    let rest = parents.iter().find_map(|parent| path.strip_prefix(parent))?.trim_end_matches('/');
    deployment::is_plain(rest).then_some(rest)
}

/// `text` as one word of a unit, in which nothing is expanded.
fn unit_word(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

/// `text` as one word of a shell script, in which nothing is expanded.
pub(super) fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn systemd_makes_only_a_folder_in_run_that_is_the_brokers_own() {
        assert_eq!(runtime_directory("/run/mosquitto"), Some("mosquitto"));
        assert_eq!(runtime_directory("/var/run/a/b"), Some("a/b"));
        for folder in
            ["/run", "/run/", "/run/lock", "/run/user/0", "/run/../etc", "/run/%h", "/tmp"]
        {
            assert_eq!(runtime_directory(folder), None, "{folder}");
        }
    }
}
