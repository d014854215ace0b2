//! Runs the `console` blocks of a page of the manual against a broker.
//!
//! - A line that begins with `$ ` is a command for `bash`, and a trailing backslash continues it.
//!   The lines after it are its whole output, stderr included, where `…` is any text within a line.
//! - A command that ends in ` &` keeps running. If it subscribes, with `mosquitto_sub` or
//!   `curl -N`, the next one starts once the broker has granted that.
//! - `$ wait` shows the output of all those, in the order in which they were started.
//! - `export NAME=…` and `name() { … }` hold for the rest of the page.
//! - The default ports lead to the broker's own, so the page shows what a user would type. A page
//!   that does more to its machine is run on a [`Host`] of its test's.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::{Broker, PATIENCE, Process, installed, products};

const PROGRAMS: [&str; 6] =
    ["mosquitto_pub", "mosquitto_sub", "mosquitto_rr", "curl", "jq", "stdbuf"];
const DEFAULT_HTTP_ADDRESS: &str = "localhost:8080";

/// Comes before each command. Descriptor 3 tells the runner of subscriptions, which
/// `mosquitto_sub` reports only among its debugging lines.
const PRELUDE: &str = r#"
exec 3>&2 2>&1
mosquitto_pub() { command mosquitto_pub -h 127.0.0.1 -p "$MQTT_PORT" "$@"; }
mosquitto_rr() { command mosquitto_rr -h 127.0.0.1 -p "$MQTT_PORT" -W "$PATIENCE" "$@"; }
mosquitto_sub() {
    stdbuf -oL mosquitto_sub -h 127.0.0.1 -p "$MQTT_PORT" -W "$PATIENCE" -d "$@" |
        while IFS= read -r line || [ -n "$line" ]; do
            case $line in
                'Subscribed (mid: '*) echo "$line" >&3 ;;
                'Client '*' sending '* | 'Client '*' received '*) ;;
                *) printf '%s\n' "$line" ;;
            esac
        done
}
curl() { command curl -q --noproxy '*' --max-time "$PATIENCE" --dump-header /dev/fd/3 "$@"; }
"#;

/// What stands for the machine on which a page's commands are typed.
pub trait Host {
    /// The port to which Mosquitto's clients go.
    fn mqtt_port(&self) -> u16;

    /// What to run in place of `command`. It may carry a command out itself, and give `true`.
    fn adapt(&mut self, command: &str) -> String;

    /// How long a command may take. A client that gives up sooner says so, and that shows better
    /// what is wrong than a time-out.
    fn patience(&self) -> Duration {
        PATIENCE * 2
    }
}

impl Host for &Broker {
    fn mqtt_port(&self) -> u16 {
        self.address.port()
    }

    fn adapt(&mut self, command: &str) -> String {
        // Only a product with `http` has the listener to ask for.
        if !command.contains(DEFAULT_HTTP_ADDRESS) {
            return command.to_owned();
        }
        command.replace(DEFAULT_HTTP_ADDRESS, &self.listener_of("http", 0).to_string())
    }
}

/// A command, and what the page says that it prints.
struct Step {
    line: usize,
    command: String,
    output: Vec<String>,
}

struct Shell<'a, H> {
    host: H,
    folder: &'a Path,
    definitions: String,
    jobs: Vec<Process>,
}

/// Runs `page`, a path from the repository's root, in `folder`. Panics where it is not true.
#[track_caller]
pub fn run(page: &str, host: impl Host, folder: &Path) {
    if !(installed("bash") && PROGRAMS.into_iter().all(installed)) {
        return;
    }
    let text = fs::read_to_string(products::workspace().join(page)).expect("the page should exist");
    let steps = steps_of(&text);
    assert!(!steps.is_empty(), "{page} has no commands");
    let mut shell = Shell { host, folder, definitions: String::new(), jobs: Vec::new() };
    for Step { line, command, output: expected } in steps {
        let output = shell.run(&command);
        let agrees = output.len() == expected.len()
            && expected.iter().zip(&output).all(|(pattern, line)| fits(pattern, line));
        let (expected, output) = (expected.join("\n"), output.join("\n"));
        assert!(agrees, "{page}:{line}: $ {command}\n--- the page\n{expected}\n--- got\n{output}");
    }
    assert!(shell.jobs.is_empty(), "{page} lacks a last `wait`");
}

#[track_caller]
fn steps_of(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let mut in_console = false;
    for (text, line) in page.lines().zip(1..) {
        if text.starts_with("```") {
            in_console = text == "```console";
        } else if in_console {
            match (steps.last_mut(), text.strip_prefix("$ ")) {
                (Some(step), _) if step.command.ends_with('\\') => {
                    step.command.extend(["\n", text]);
                }
                (_, Some(command)) => {
                    steps.push(Step { line, command: command.to_owned(), output: Vec::new() });
                }
                (Some(step), None) => step.output.push(text.to_owned()),
                (None, None) => panic!("line {line} is the output of no command"),
            }
        }
    }
    steps
}

impl<H: Host> Shell<'_, H> {
    /// Gives the lines that a user would see before the next prompt.
    #[track_caller]
    fn run(&mut self, command: &str) -> Vec<String> {
        let (command, patience) = (self.host.adapt(command), self.host.patience());
        if command == "wait" {
            return self.jobs.drain(..).flat_map(|job| output_of(job, patience)).collect();
        }
        if let Some(command) = command.strip_suffix(" &") {
            let job = self.spawn(command);
            if command.contains("mosquitto_sub") {
                job.stderr.wait_for(&["Subscribed"]);
            } else if command.contains("curl -N") || command.contains("curl -sN") {
                job.stderr.wait_for(&["HTTP/"]);
            }
            self.jobs.push(job);
            return Vec::new();
        }
        let first_word = command.split(' ').next().unwrap_or_default();
        if first_word == "export" || first_word.ends_with("()") {
            self.definitions.extend([&command, "\n"]);
            return Vec::new();
        }
        output_of(self.spawn(&command), patience)
    }

    #[track_caller]
    fn spawn(&self, command: &str) -> Process {
        let mut bash = Command::new("bash");
        bash.arg("-c").arg([PRELUDE, &self.definitions, command].concat()).current_dir(self.folder);
        bash.env("MQTT_PORT", self.host.mqtt_port().to_string());
        bash.env("PATIENCE", PATIENCE.as_secs().to_string());
        // Mosquitto's clients take default options from a file there.
        Process::spawn(bash.env("XDG_CONFIG_HOME", self.folder))
    }
}

#[track_caller]
fn output_of(mut process: Process, patience: Duration) -> Vec<String> {
    process.wait_at_most(patience).expect("the command should have ended");
    process.stdout.lines()
}

/// Whether `line` is `pattern`, with any text for each `…`.
fn fits(pattern: &str, line: &str) -> bool {
    let Some((head, pattern)) = pattern.split_once('…') else { return pattern == line };
    line.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|tail| fits(pattern, tail))
    })
}
