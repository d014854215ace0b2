//! `--import-mosquitto FILE`: reads a `mosquitto.db` into an empty store.
//!
//! The whole file is read and checked first. Its contents then go through the kernel, and the store
//! commits what that has written in one frame.

mod bridges;
mod chunks;
mod database;
mod expiry;
#[cfg_attr(not(feature = "listeners"), path = "no_listeners.rs")]
mod listeners;
mod logins;
mod summary;
mod transfer;

use std::fs::File;
use std::io::{self, Read};
use std::mem;

use self::bridges::Bridges;
use self::database::Database;
use self::logins::Logins;
use crate::features::storage::disk::{DiskStore, Owner};
use crate::host::{Importer, Options};
use crate::kernel::{Has, Kernel, Product};
use crate::plugin::{Env, Feature};
use crate::types::refusal::StartError;
pub use crate::types::settings::ImportMosquitto as Settings;

/// Imports what Mosquitto has stored.
pub struct ImportMosquitto {
    bridges: Bridges,
}

impl Feature<Settings> for ImportMosquitto {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self { bridges: Bridges::new(&settings.bridges)? })
    }
}

impl Importer for ImportMosquitto {
    const FLAG: &str = "import-mosquitto";
    const HELP: &str =
        "--import-mosquitto=FILE  Read a `mosquitto.db` into the empty store, and exit";

    fn import<P: Has<Self>>(
        kernel: &mut Kernel<P>,
        options: &Options,
        path: &str,
    ) -> Result<String, StartError> {
        import(kernel, options, path)
            .map_err(|why| StartError(format!("nothing was imported from `{path}`: {why}")))
    }
}

type Failure = Box<dyn std::error::Error>;

fn import<P: Has<ImportMosquitto>>(
    kernel: &mut Kernel<P>,
    options: &Options,
    path: &str,
) -> Result<String, Failure> {
    let bridges = mem::take(&mut kernel.feature().bridges);
    bridges.check()?;
    let file = read(path)?;
    let database = Database::read(&file)?;
    let owner = open_store(kernel)?;
    let logins = Logins::new(listeners::Listeners::new(kernel, &options.listeners));
    let summary = transfer::transfer(&database, &bridges, logins, kernel);
    drop(database);
    drop(file);

    kernel.end_turn();
    let disk = disk(kernel)?;
    let committed = disk.commit_import();
    let given = owner.iter().try_for_each(Owner::take_files);
    committed?;
    given?;
    let ownership = match owner.map(|owner| owner.user) {
        None => String::new(),
        Some(0) => "\nThe store belongs to root. If another user runs the broker, give it to that \
                    user with `chown -R`."
            .to_owned(),
        Some(user) => format!("\nThe store belongs to the user {user}, like its folder."),
    };
    let store = disk.path().display();
    Ok(format!("Imported `{path}` into the store at `{store}`:{summary}{ownership}"))
}

/// Reads no more than the first bytes of a file that is no database.
fn read(path: &str) -> Result<Vec<u8>, Failure> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(chunks::HEADER_LENGTH as u64).read_to_end(&mut bytes)?;
    chunks::version(&bytes)?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Starts the kernel on an empty store, and says whose that is if root runs the import.
fn open_store(kernel: &mut Kernel<impl Product>) -> Result<Option<Owner>, Failure> {
    let disk = disk(kernel)?;
    disk.begin_import();
    let folder = disk.path().to_owned();
    let explain = |error: io::Error| format!("cannot use `{}`: {error}", folder.display());
    let owner = Owner::prepare(&folder).map_err(explain)?;
    let started = kernel.start_import();
    // Even a start that fails may have made files.
    let given = owner.iter().try_for_each(Owner::take_files);
    started?;
    given.map_err(explain)?;
    Ok(owner)
}

fn disk(kernel: &mut Kernel<impl Product>) -> Result<&mut DiskStore, &'static str> {
    kernel.store().ok_or("this broker's store is not `disk`")
}
