//! A PostgreSQL server for one test.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::certificates::Authority;
use crate::{PATIENCE, Process, skip};

/// That of the user `factory`.
pub const PASSWORD: &str = "hunter2";

/// A server on a free loopback port. Dropping it ends it.
pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
    settings: Vec<String>,
    process: Option<Process>,
}

impl Postgres {
    /// Starts one, unless PostgreSQL is not installed. With an `authority` it offers TLS.
    #[track_caller]
    pub fn start(authority: Option<&Authority>) -> Option<Self> {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let programs =
            versions.map(|it| it.path().join("bin")).filter(|it| it.join("initdb").exists());
        let Some(programs) = programs.max() else {
            skip("PostgreSQL is not installed; on Debian, `apt-get install postgresql` has it");
            return None;
        };
        let folder = TempDir::new().expect("a temporary folder");
        let settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"];
        let settings = settings.map(String::from).into();
        let mut server = Self { programs, folder, port: 0, settings, process: None };
        hand_over(server.folder.path());
        server.write("password", PASSWORD);
        let mut initdb = server.command("initdb");
        initdb.args(["-D", "data", "-U", "factory", "--pwfile=password", "-A", "scram-sha-256"]);
        let outcome = Process::run(initdb.args(["--no-sync", "--no-locale", "-E", "UTF8"]));
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        if let Some(Authority { server: credentials, .. }) = authority {
            server.write("data/server.crt", fs::read(&credentials.cert).expect("a certificate"));
            server.write("data/server.key", fs::read(&credentials.key).expect("a key"));
            server.settings.push("ssl=on".to_owned());
        }
        server.port =
            TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a port").port();
        server.start_again();
        Some(server)
    }

    /// How the user `factory` reaches it.
    pub fn url(&self) -> String {
        format!("postgres://factory:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// Ends it as a crash does, so that its next start recovers.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            let id = Pid::from_raw(process.id().cast_signed()).expect("it has an id");
            _ = kill_process(id, Signal::QUIT);
            process.wait_at_most(PATIENCE);
        }
    }

    /// Starts it on its port and its data.
    #[track_caller]
    pub fn start_again(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-p", &self.port.to_string()]);
        let process = Process::spawn(command.args(self.settings.iter().flat_map(|it| ["-c", it])));
        process.stderr.wait_for(&["ready to accept connections"]);
        self.process = Some(process);
    }

    /// What `psql` prints for `sql`: a line for each row, with `|` between its values.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        self.try_query(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Asks until the answer is `expected`, since a server tells nobody of new rows.
    #[track_caller]
    pub fn wait_until(&self, sql: &str, expected: &str) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let answer = self.try_query(sql);
            if answer.as_deref() == Ok(expected) {
                return;
            }
            assert!(Instant::now() < deadline, "{sql} gives {answer:?}, and not {expected:?}");
        }
    }

    fn try_query(&self, sql: &str) -> Result<String, String> {
        let outcome = Process::run(self.command("psql").args(["-XAtq", "-c", sql, &self.url()]));
        if outcome.status == Some(0) { Ok(outcome.stdout) } else { Err(outcome.stderr) }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        let owner = self.folder.path().metadata().expect("its folder").uid();
        command.current_dir(&self.folder).env_clear().uid(owner);
        command
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::write(&path, contents).expect("a temporary file");
        fs::set_permissions(&path, Permissions::from_mode(0o600)).expect("it is ours");
        hand_over(&path);
    }
}

/// The server refuses to run as root, so there its files go to `nobody`.
fn hand_over(path: &Path) {
    chown(path, geteuid().is_root().then_some(65534), None).expect("root may give files away");
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
