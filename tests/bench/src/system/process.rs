//! A pinned child process that cannot outlive the benchmark, and its use of CPU and memory.

use std::convert::Infallible;
use std::env::{self, ArgsOs};
use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;

use super::cores;
use crate::Result;

/// The first argument of the copy of this program that turns into a child.
const BECOME_CHILD: &str = "--become-child";

/// Call this first in `main`. In a copy started by [`Process::spawn`] it never returns.
///
/// Pinning and the signal on the parent's death must be set between `fork` and `exec`. Passing
/// through this program does that without `unsafe`.
pub fn become_child_if_asked() {
    let mut arguments = env::args_os();
    if arguments.nth(1).is_some_and(|first| first == BECOME_CHILD) {
        let Err(error) = become_child(arguments);
        eprintln!("{error}");
        process::exit(1);
    }
}

/// The command that has a copy of this program turn into `command` on `cpu`.
fn pinned(command: &Command, cpu: usize) -> Command {
    let mut copy = Command::new("/proc/self/exe");
    copy.args([BECOME_CHILD, &cpu.to_string()])
        .arg(command.get_program())
        .args(command.get_args())
        .env_clear()
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    copy
}

fn become_child(mut arguments: ArgsOs) -> Result<Infallible> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    cores::pin_to(arguments.next().ok_or("no CPU given")?.to_string_lossy().parse()?)?;
    Err(Command::new(arguments.next().ok_or("no program given")?).args(arguments).exec().into())
}

/// The CPU time that this process has used.
pub fn own_cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}

/// The resident memory of this process, as [`Process::resident_bytes`] counts it.
pub fn own_resident_bytes() -> Result<u64> {
    resident_bytes(process::id())
}

fn resident_bytes(process: u32) -> Result<u64> {
    size_in(&format!("/proc/{process}/smaps_rollup"), "Rss:")
}

fn size_in(file: &str, label: &str) -> Result<u64> {
    Ok(number_in(file, label)? * 1024)
}

fn number_in(file: &str, label: &str) -> Result<u64> {
    let text = fs::read_to_string(file)?;
    let line = text.lines().find_map(|line| line.strip_prefix(label));
    let line = line.ok_or_else(|| format!("{file} has no `{label}`"))?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

/// The bytes that all threads of a process have moved.
#[derive(Clone, Copy)]
pub struct Io {
    /// What it has read, be it from the system's cache: `rchar`.
    pub read: u64,
    /// What it has caused to be written to a disk, in whole pages: `write_bytes`.
    pub written: u64,
}

impl Io {
    fn of(process: u32) -> Result<Self> {
        let file = format!("/proc/{process}/io");
        Ok(Self { read: number_in(&file, "rchar:")?, written: number_in(&file, "write_bytes:")? })
    }
}

/// What this process has read and written.
pub fn own_io() -> Result<Io> {
    Io::of(process::id())
}

/// A child on one CPU. It is killed when dropped, and by the kernel if this process dies first.
pub struct Process {
    child: Child,
    cpus: Vec<usize>,
}

impl Process {
    /// Starts the command's program, with its arguments and no variables but its own.
    pub fn spawn(command: &Command, cpu: usize, log: File) -> Result<Self> {
        let mut command = pinned(command, cpu);
        let child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        Ok(Self { child, cpus: vec![cpu] })
    }

    /// Starts it likewise, with pipes to its input and from its output.
    pub fn spawn_piped(command: &Command, cpu: usize) -> Result<(Self, PipeWriter, PipeReader)> {
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        let child = pinned(command, cpu).stdin(stdin).stdout(stdout).spawn()?;
        Ok((Self { child, cpus: vec![cpu] }, input, output))
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// User and system time of all its threads, past and present, once it has gone to sleep.
    ///
    /// The clock counts nanoseconds, but lags by up to a tick for a thread running on another CPU.
    /// Waiting also charges the process for work that it had put off.
    pub fn cpu_time_at_rest(&self) -> Result<Duration> {
        const LONGER_THAN_A_TICK: Duration = Duration::from_millis(11);
        const MOST_READINGS: usize = 20;
        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(self.child.id().try_into()?))?;
        let mut latest = Duration::from(clock.now()?);
        for _ in 0..MOST_READINGS {
            sleep(LONGER_THAN_A_TICK);
            let earlier = std::mem::replace(&mut latest, clock.now()?.into());
            if latest - earlier < LONGER_THAN_A_TICK / 50 {
                break;
            }
        }
        Ok(latest)
    }

    /// The time that its first thread has run. In a generated broker that is the kernel's.
    pub fn main_thread_time(&self) -> Result<Duration> {
        let text =
            std::fs::read_to_string(format!("/proc/{0}/task/{0}/schedstat", self.child.id()))?;
        Ok(Duration::from_nanos(text.split(' ').next().unwrap_or_default().parse()?))
    }

    /// Its resident memory in bytes, counted from its page tables: `VmRSS` is only an estimate.
    pub fn resident_bytes(&self) -> Result<u64> {
        resident_bytes(self.child.id())
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_resident_bytes(&self) -> Result<u64> {
        size_in(&format!("/proc/{}/status", self.child.id()), "VmHWM:")
    }

    /// What it has read and written.
    pub fn io(&self) -> Result<Io> {
        Io::of(self.child.id())
    }

    /// Sends it SIGTERM, and fails unless it then exits with success.
    pub fn stop(&mut self) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(30);
        kill(Pid::from_raw(self.child.id().try_into()?), Signal::SIGTERM)?;
        let start = Instant::now();
        while self.exit_status().is_none() && start.elapsed() < PATIENCE {
            sleep(Duration::from_millis(2));
        }
        match self.exit_status() {
            Some(status) if status.success() => Ok(()),
            _ => Err("it did not stop cleanly".into()),
        }
    }

    /// Sends it SIGKILL, and waits until it has gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Lets its threads run on these CPUs.
    pub fn allow(&mut self, cpus: &[usize]) -> Result<()> {
        if self.cpus != cpus {
            self.cpus = cpus.into();
            self.threads()?.into_iter().try_for_each(|thread| cores::confine(thread, cpus))?;
        }
        Ok(())
    }

    /// Fails if one of its threads has left the CPUs that it was given.
    pub fn check_pinned(&self) -> Result<()> {
        if self.threads()?.into_iter().all(|thread| cores::is_pinned(thread, &self.cpus)) {
            return Ok(());
        }
        Err(format!("a thread of the broker left the CPUs {:?}", self.cpus).into())
    }

    fn threads(&self) -> Result<Vec<Pid>> {
        let entries = fs::read_dir(format!("/proc/{}/task", self.child.id()))?;
        entries.map(|it| Ok(Pid::from_raw(it?.file_name().to_string_lossy().parse()?))).collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
