//! With the `_carry` feature, lists this crate's files for `src/carried.rs` to embed.

use std::error::Error;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE__CARRY").is_none() {
        return Ok(());
    }
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);

    println!("cargo::rerun-if-changed=src");
    let mut sources = Vec::new();
    collect(&root, "src", &mut sources)?;
    sources.sort();
    let mut table = String::from("&[\n");
    for source in sources {
        let path = format!("/{source}");
        writeln!(
            table,
            "({source:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),"
        )?;
    }
    fs::write(out.join("sources.rs"), table + "]")?;

    // A packaged crate has a lock file of its own; in the repository the workspace has it.
    let lock = (["Cargo.lock", "../Cargo.lock"].into_iter())
        .find(|lock| root.join(lock).is_file())
        .ok_or("found no Cargo.lock to pin the dependencies of generated brokers")?;
    println!("cargo::rerun-if-changed={lock}");
    fs::write(out.join("Cargo.lock"), fs::read(root.join(lock))?)?;
    Ok(())
}

fn collect(root: &Path, folder: &str, sources: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(['.', '#']) || name.ends_with('~') {
            continue; // An editor's leavings.
        }
        let path = format!("{folder}/{name}");
        if entry.path().is_dir() {
            collect(root, &path, sources)?;
        } else {
            sources.push(path);
        }
    }
    Ok(())
}
