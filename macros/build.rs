//! With the `_carry` feature, lists this crate's files for `src/carried.rs` to embed.

use std::error::Error;
use std::fmt::Write as _;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE__CARRY").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-changed=src");
    let (mut sources, mut folders) = (Vec::new(), vec!["src".to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let path = format!("{folder}/{}", entry.file_name().display());
            let kind = entry.file_type()?;
            if kind.is_dir() {
                folders.push(path);
            } else if kind.is_file() && path.ends_with(".rs") {
                sources.push(path);
            }
        }
    }
    sources.sort();
    let mut table = String::from("&[\n");
    for path in sources {
        writeln!(table, "({path:?}, {:?}),", fs::read_to_string(&path)?)?;
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("sources.rs"), table + "]")?;
    Ok(())
}
