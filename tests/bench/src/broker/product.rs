//! Building our own brokers, and asking them what they hold.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::{Broker, Kind, scoped};
use crate::Result;
use crate::system::{children_cpu_time, output_of};

/// The extension of the file, beside a crate, that has the CPU seconds of its build from nothing.
const TIMING: &str = "seconds";

/// Cargo, in the root of the workspace.
pub(super) fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace());
    command
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The names of the files in `products/`.
pub(super) fn shipped() -> Result<Vec<String>> {
    let files = fs::read_dir(workspace().join("products"))?.flatten().map(|it| it.file_name());
    Ok(files.filter_map(|it| Some(it.to_str()?.strip_suffix(".toml")?.to_owned())).collect())
}

impl Broker {
    /// The CPU seconds that its build took with all its dependencies, if it was built here.
    pub fn build_time(&self) -> Option<f64> {
        let Kind::Generated { source: Some(source), .. } = &self.kind else { return None };
        fs::read_to_string(source.with_extension(TIMING)).ok()?.parse().ok()
    }
}

/// Builds `products/NAME.toml`, of the repository or of this crate, as a user would, through the compiler's command line.
pub(super) fn build(name: &str) -> Result<Broker> {
    let source = env::current_exe()?.with_file_name("bench-products").join(name);
    let mut file = PathBuf::from(format!("products/{name}.toml"));
    if name == scoped::NAME {
        file = source.with_extension("toml");
        fs::create_dir_all(source.with_file_name(""))?;
        fs::write(
            &file,
            scoped::product(&fs::read_to_string(workspace().join("products/mqtt.toml"))?),
        )?;
    } else if workspace().join("tests/bench").join(&file).is_file() {
        file = Path::new("tests/bench").join(file);
    } else if !workspace().join(&file).is_file() {
        let file = file.display();
        return Err(format!("`{name}` is no peer and no --broker, and {file} is missing").into());
    }
    let compile = |verb: &str| {
        let mut command = cargo();
        command.args(["run", "--release", "-p", "brokersmith", "--", verb]);
        command.args([&file, Path::new("--out"), &source]).stderr(Stdio::inherit());
        // Each has a target folder of its own, so that its build time owes nothing to another.
        output_of(command.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_BUILD_TARGET_DIR"))
    };
    // Its version ends in a digest of all its files.
    let manifest = || fs::read(source.join("Cargo.toml")).ok();
    let (earlier, timing) = (manifest(), source.with_extension(TIMING));
    compile("generate")?;
    if manifest() != earlier || !timing.exists() {
        _ = (fs::remove_dir_all(source.join("target")), fs::remove_file(&timing));
    }
    let before = children_cpu_time()?;
    let stdout = compile("build")?;
    if !timing.exists() {
        fs::write(timing, (children_cpu_time()? - before).as_secs_f64().to_string())?;
    }
    let binary = stdout.lines().last().ok_or("the compiler named no binary")?;
    inspect(name, workspace().join(binary), Some(source))
}

/// Builds an extension crate as a WebAssembly module, which is alone in its folder.
pub fn build_module(path: &str) -> Result<PathBuf> {
    let target_dir = env::current_exe()?.with_file_name("bench-products").join("modules");
    let mut command = cargo();
    command.args(["run", "--release", "-p", "brokersmith", "--target-dir"]);
    command.arg(env::current_exe()?.ancestors().nth(3).ok_or("there is no target folder")?);
    command.args(["--", "build-plugin", path]).env("CARGO_TARGET_DIR", target_dir);
    let stdout = output_of(command.stderr(Stdio::inherit()))?;
    Ok(stdout.lines().last().ok_or("the compiler named no module")?.into())
}

/// Reads a generated broker's version and features from its `--describe`.
pub(super) fn inspect(name: &str, binary: PathBuf, source: Option<PathBuf>) -> Result<Broker> {
    let description = output_of(Command::new(&binary).arg("--describe"))?;
    let field = |key| {
        strings_of(&description, key)
            .ok_or_else(|| format!("{} --describe gives no `{key}`", binary.display()))
    };
    let version = field("version")?.concat();
    let kind = Kind::Generated { features: field("features")?, source };
    Ok(Broker { name: name.into(), binary, version, kind })
}

/// The string, or array of strings, under `key`. Names and versions hold no escapes or punctuation.
fn strings_of(json: &str, key: &str) -> Option<Vec<String>> {
    let value = json.split_once(&format!("\"{key}\":"))?.1.trim_start();
    let end = if value.starts_with('[') { value.find(']') } else { value.find([',', '}']) }?;
    Some(value[..end].split('"').skip(1).step_by(2).map(String::from).collect())
}
