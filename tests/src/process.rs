//! Child processes that cannot outlive or hang their test.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::{Log, PATIENCE};

/// A running command. Dropping it kills it, and shows its stderr if the test is failing.
pub struct Process {
    child: Child,
    /// What it has written to stdout.
    pub stdout: Log,
    /// What it has written to stderr.
    pub stderr: Log,
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit status, or `None` if a signal ended it.
    pub status: Option<i32>,
    /// All of its stdout, without the last line break.
    pub stdout: String,
    /// All of its stderr, without the last line break.
    pub stderr: String,
}

impl Process {
    /// Starts `command`.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|e| panic!("cannot start {command:?}: {e}"));
        let stdout = Log::collect(child.stdout.take().expect("stdout is piped"));
        let stderr = Log::collect(child.stderr.take().expect("stderr is piped"));
        Self { child, stdout, stderr }
    }

    /// Runs `command` to its end.
    #[track_caller]
    pub fn run(command: &mut Command) -> Outcome {
        Self::spawn(command).wait()
    }

    /// Waits for it to exit.
    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        self.wait_at_most(PATIENCE).expect("the process should have exited")
    }

    /// Waits for it to exit, and gives `None` if it still runs after `patience`.
    pub fn wait_at_most(&mut self, patience: Duration) -> Option<Outcome> {
        // The standard library cannot wait for a child with a time-out, but it can for its pipes.
        (self.stderr.wait_for_end(patience) && self.stdout.wait_for_end(patience)).then(|| {
            Outcome {
                status: self.child.wait().expect("the child can be waited for").code(),
                stdout: self.stdout.lines().join("\n"),
                stderr: self.stderr.lines().join("\n"),
            }
        })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends it SIGTERM.
    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).expect("the child takes signals");
    }

    /// Sends it SIGHUP.
    pub fn hang_up(&self) {
        kill_process(Pid::from_child(&self.child), Signal::HUP).expect("the child takes signals");
    }

    /// Keeps it from running while `work` does.
    pub fn while_paused<T>(&self, work: impl FnOnce() -> T) -> T {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, Signal::STOP).expect("the child takes signals");
        // Its other threads go on until one of them has taken the signal.
        waitpid(Some(pid), WaitOptions::UNTRACED).expect("the child stops");
        let outcome = work();
        kill_process(pid, Signal::CONT).expect("the child takes signals");
        outcome
    }

    /// The most memory that it has had resident, in bytes.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        self.memory_figure("VmHWM:")
    }

    /// The memory that it has resident now, in bytes.
    #[cfg(target_os = "linux")]
    pub fn memory(&self) -> usize {
        self.memory_figure("VmRSS:")
    }

    #[cfg(target_os = "linux")]
    fn memory_figure(&self, label: &str) -> usize {
        let status = self.proc_file("status");
        let line = status.lines().find_map(|line| line.strip_prefix(label)).expect(label);
        line.trim_end_matches("kB").trim().parse::<usize>().expect("a size") * 1024
    }

    /// The processor time that it has used.
    #[cfg(target_os = "linux")]
    pub fn cpu_time(&self) -> Duration {
        let stat = self.proc_file("stat");
        let (_, fields) = stat.rsplit_once(')').expect("a command name");
        // User and system time, in the hundredths of a second that Linux shows to programs.
        let ticks = fields.split_whitespace().skip(11).take(2);
        Duration::from_millis(ticks.map(|n| n.parse::<u64>().expect("ticks") * 10).sum())
    }

    #[cfg(target_os = "linux")]
    fn proc_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.id())).expect("it runs")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only for a child that is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.stderr.wait_for_end(Duration::from_secs(1));
        let lines = self.stderr.lines();
        if thread::panicking() {
            let last = &lines[lines.len().saturating_sub(40)..];
            eprintln!("--- the end of the child's stderr ---\n{}", last.join("\n"));
        } else {
            assert!(!lines.iter().any(|line| line.contains("panicked at")), "{lines:#?}");
        }
    }
}

/// A program on the `PATH`, or else where Debian keeps its servers.
pub fn locate(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// Whether `program` can be [located](locate). If not, says that the test is skipped, or fails it when
/// `CI` is `true`.
#[track_caller]
pub fn installed(program: &str) -> bool {
    let package = match program {
        "mosquitto_pub" | "mosquitto_sub" => "mosquitto-clients",
        "mosquitto_passwd" => "mosquitto",
        "ip" => "iproute2",
        "unshare" | "nsenter" => "util-linux",
        "chromedriver" => "chromium-driver",
        "qemu-aarch64-static" => "qemu-user-static",
        "aarch64-linux-gnu-gcc" => "gcc-aarch64-linux-gnu",
        "systemd-analyze" => "systemd",
        "useradd" => "passwd",
        "node" => "nodejs",
        same => same,
    };
    let lack =
        format!("`{program}` is not installed; on Debian, `apt-get install {package}` has it");
    locate(program).is_some() || skip(&lack)
}

/// Says that the test is skipped and `why`, and gives `false`. When `CI` is `true` it fails it.
#[track_caller]
pub fn skip(why: &str) -> bool {
    assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{why}");
    // Not `eprintln!`, which the test runner hides for a test that passes.
    let test = thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(io::stderr(), "skipped {test}: {why}");
    false
}
