//! A temporary folder to run the command in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// A product that draws no warning.
pub const PLAIN: &str = "name = 'plain'\n[features]\nprotocol = ['qos']\n";

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox with a product in `p.toml`.
    pub fn with(product: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write("p.toml", product);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// All files under a folder, by their path from it.
    pub fn tree(&self, name: &str) -> BTreeMap<PathBuf, String> {
        let root = self.path(name);
        let (mut files, mut pending) = (BTreeMap::new(), vec![root.clone()]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
                files.insert(path.strip_prefix(&root).unwrap().to_owned(), text);
            }
        }
        files
    }

    /// `program` with arguments that spaces separate. All builds share one target folder.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("CARGO_TARGET_DIR", shared_target()).env("NO_COLOR", "1");
        // These tests are about what gets built, and optimizing would take most of their time.
        command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_PROFILE_RELEASE_LTO", "off");
        command
    }

    pub fn brokersmith(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_brokersmith"), arguments)
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.brokersmith(arguments))
    }

    pub fn cargo(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(env!("CARGO"), arguments))
    }
}

pub fn shared_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("brokers")
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code();
        Self { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, status: i32, complaint: &str) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(self.stderr.contains(complaint), "no {complaint:?} in:\n{}", self.stderr);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
