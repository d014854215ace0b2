//! What the benchmark asks of Linux: cores, child processes and their accounts.

mod cores;
mod process;
mod scratch;

use std::fs;
use std::process::Command;

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::time::TimeValLike;

pub use cores::{Cores, pin_to};
pub use process::{Io, Process, become_child_if_asked, own_cpu_time, own_io, own_resident_bytes};
pub use scratch::Scratch;

use crate::Result;

/// Lets this process, and the children that it starts later, open as many sockets as allowed.
pub fn raise_descriptor_limit() -> Result<()> {
    let hard = descriptor_limit()?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

/// The hard limit on a process's open descriptors.
pub fn descriptor_limit() -> Result<u64> {
    Ok(getrlimit(Resource::RLIMIT_NOFILE)?.1)
}

/// The CPU time of all the commands that have ended, and of theirs.
pub fn children_cpu_time() -> Result<std::time::Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    Ok(std::time::Duration::from_micros(micros.try_into()?))
}

/// Runs a command to its end and gives its stdout.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{program} failed ({}) {}", output.status, stderr.trim()).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The processor, kernel and present load, in one line.
pub fn describe_machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let processors = read("/proc/cpuinfo");
    let model = processors
        .lines()
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()))
        .unwrap_or(std::env::consts::ARCH);
    format!(
        "{model}, {} CPUs{}, Linux {}, load average {} at the start",
        processors.lines().filter(|line| line.starts_with("processor")).count(),
        if processors.contains(" hypervisor") { " (virtual)" } else { "" },
        read("/proc/sys/kernel/osrelease").trim(),
        read("/proc/loadavg").split(' ').next().unwrap_or_default(),
    )
}
