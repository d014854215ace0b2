//! Flags beat variables, which beat the file of `--config`, which beats the defaults: first those
//! of `BROKER_DEFAULT_…` variables, and then the product's.

use std::env;
use std::ffi::OsString;
use std::fmt::Write;

use lexopt::Arg;

use super::Program;
use crate::types::flag::Flag;
use crate::types::refusal::StartError;
use crate::types::registry::Registry;

const CONFIG: &str = "config";
const IMPORT: &str = "import-mosquitto";
/// Flags that are no settings, and the feature that has each.
const OF_FEATURES: [(&str, &str); 3] =
    [(CONFIG, "config-file"), ("add-user", "auth"), (IMPORT, IMPORT)];

/// Reads the file that `--config` names.
pub type ReadConfig = fn(&str) -> Result<Vec<Assignment>, StartError>;

/// A setting in such a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// Its whole name.
    pub name: String,
    /// As a flag would give each. Only a list has several.
    pub values: Vec<String>,
    /// The line on which it stands, counted from 1.
    pub line: usize,
}

/// A `Tool` of a product whose settings are `S`.
pub struct ToolEntry<S> {
    /// Its flag, without the dashes.
    pub name: &'static str,
    /// Its line in `--help`.
    pub help: &'static str,
    /// Takes the flag's value, and gives what to print.
    pub run: fn(&S, &str) -> Result<String, StartError>,
}

/// What the user wants of the process.
pub(super) enum Task {
    Serve,
    Check,
    Describe,
    Help,
    Version,
    /// The position of a [`ToolEntry`], and its value.
    Tool(usize, String),
}

pub(super) struct Invocation<S> {
    pub task: Task,
    pub settings: S,
    /// The file that `--config` names.
    pub config: Option<String>,
    /// What that holds.
    pub configured: Vec<Assignment>,
}

pub(super) enum Failure {
    /// The command line is not one of this program's.
    Usage(String),
    /// A setting's value is wrong, or cannot be acted on.
    Setting(String),
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        Self::Setting(error.0)
    }
}

impl From<lexopt::Error> for Failure {
    fn from(error: lexopt::Error) -> Self {
        use lexopt::Error::{MissingValue, UnexpectedOption, UnexpectedValue};
        Self::Usage(match error {
            MissingValue { option: Some(flag) } => format!("`{flag}` needs a value"),
            UnexpectedOption(flag) => format!("there is no flag `{flag}`"),
            UnexpectedValue { option, .. } => format!("`{option}` takes no value"),
            _ => "an argument belongs to no flag, and is not shown since it may be a secret".into(),
        })
    }
}

/// Reads this process's flags and variables, and its configuration file.
pub(super) fn read<P: Program>() -> Result<Invocation<P::Settings>, Failure> {
    let (mut task, mut settings) = (Task::Serve, P::Settings::default());
    let mut given = Vec::new();
    let mut config = None;
    let mut arguments = lexopt::Parser::from_env();
    while !matches!(task, Task::Help | Task::Version)
        && let Some(argument) = arguments.next()?
    {
        match argument {
            Arg::Short('h') | Arg::Long("help") => task = Task::Help,
            Arg::Short('V') | Arg::Long("version") => task = Task::Version,
            Arg::Long("describe") => task = Task::Describe,
            Arg::Long("check") => task = Task::Check,
            Arg::Long(CONFIG) if P::CONFIG.is_some() => {
                config = Some(text("--config", arguments.value()?)?)
            }
            Arg::Long(name) => {
                let source = ["--", name].concat();
                if let Some(position) = P::TOOLS.iter().position(|tool| tool.name == name) {
                    task = Task::Tool(position, text(&source, arguments.value()?)?);
                    continue;
                }
                let flag =
                    P::find_flag(&mut settings, name).ok_or_else(|| unknown_flag::<P>(name))?;
                let name = name.to_owned();
                let value = match (flag.field)(&mut settings).placeholder() {
                    Some(_) => arguments.value()?,
                    None => arguments.optional_value().unwrap_or_else(|| "true".into()),
                };
                set(flag, &mut settings, &source, &text(&source, value)?, !given.contains(&name))?;
                given.push(name);
            }
            other => return Err(other.unexpected().into()),
        }
    }
    let mut invocation = Invocation { task, settings, config, configured: Vec::new() };
    if matches!(invocation.task, Task::Help | Task::Version) {
        return Ok(invocation);
    }
    for name in P::FLAGS.iter().map(|flag| flag.name.to_owned()).chain(P::more_variables()) {
        if !given.contains(&name)
            && set_from::<P>(&variable_of(&name), &name, &mut invocation.settings)?
        {
            given.push(name);
        }
    }
    #[cfg(feature = "config-file")]
    super::config::apply::<P>(&mut invocation, &mut given)?;
    set_defaults::<P>(&mut invocation.settings, &given)?;
    Ok(invocation)
}

/// Takes the defaults of an image or a service file, for the settings that are not `given`.
///
/// Whoever says where one listener is gets no other opened wider, or a broker that is given only a
/// TLS address would still serve its other protocols in plain text.
fn set_defaults<P: Program>(settings: &mut P::Settings, given: &[String]) -> Result<(), Failure> {
    let is_given = |flag: &Flag<_>| given.iter().any(|name| name == flag.name);
    let has_listener = P::FLAGS.iter().any(|it| is_given(it) && (it.field)(settings).is_listener());
    #[cfg(feature = "listeners")]
    let has_listener = has_listener || given.iter().any(|name| name.starts_with("listener."));
    for flag in P::FLAGS {
        let is_settled = is_given(flag) || has_listener && (flag.field)(settings).is_listener();
        if !is_settled {
            set_from::<P>(&variable_of(&["default.", flag.name].concat()), flag.name, settings)?;
        }
    }
    Ok(())
}

/// Gives a setting the value of the variable `source`, and says whether that has one.
fn set_from<P: Program>(
    source: &str,
    name: &str,
    settings: &mut P::Settings,
) -> Result<bool, Failure> {
    let Some(value) = variable(source)? else { return Ok(false) };
    match P::find_flag(settings, name) {
        Some(flag) => set(flag, settings, source, &value, true).map(|()| true),
        #[cfg(feature = "_named")]
        None if !name.contains(super::named::PLACEHOLDER) => {
            Err(Failure::Setting(no_setting::<P>(name)))
        }
        None => Ok(false),
    }
}

fn unknown_flag<P: Program>(name: &str) -> Failure {
    Failure::Usage(match OF_FEATURES.iter().find(|(flag, _)| *flag == name) {
        Some((_, feature)) => format!("`--{name}` needs the feature `{feature}`"),
        None if name.contains('.') => no_setting::<P>(name),
        None => format!("there is no flag `--{name}`"),
    })
}

/// Explains the name of a setting that the product lacks.
pub(crate) fn no_setting<P: Program>(name: &str) -> String {
    #[cfg(feature = "_named")]
    if let Some(why) = super::named::explain(P::FLAGS, name) {
        return why;
    }
    let text = format!("this broker has no setting `{name}`");
    let Some((feature, _)) = name.split_once('.') else { return text };
    // So that `http-login.url` finds the settings of `http_login`.
    let is_meant = |(owner, _)| variable_of(owner) == variable_of(feature);
    let names = P::FLAGS.iter().map(|flag| flag.name);
    let own = Vec::from_iter(names.filter(|it| it.split_once('.').is_some_and(is_meant)));
    if !own.is_empty() {
        format!("{text}: it has `{}`", own.join("`, `"))
    } else if P::REGISTRY.features.contains(&feature) {
        format!("{text}: `{feature}` has none")
    } else {
        format!("{text}: it is misspelt, or its product file lacks the feature `{feature}`")
    }
}

pub(super) fn set<S>(
    flag: &Flag<S>,
    settings: &mut S,
    source: &str,
    value: &str,
    first: bool,
) -> Result<(), Failure> {
    let set = (flag.field)(settings).set(value, first);
    set.map_err(|expected| Failure::Setting(format!("{source} is {value:?}: {expected}")))
}

/// An empty variable is how service files and containers leave one unset.
pub(super) fn variable(name: &str) -> Result<Option<String>, Failure> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| text(name, value)).transpose()
}

/// Settings are text. To replace the bytes that are not would name another file or user.
fn text(source: &str, value: OsString) -> Result<String, Failure> {
    value.into_string().map_err(|_| Failure::Setting([source, " is not UTF-8 text"].concat()))
}

fn variable_of(setting: &str) -> String {
    let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    "BROKER_".chars().chain(setting.chars().map(letter)).collect()
}

pub(super) fn help<P: Program>(settings: &mut P::Settings) -> String {
    let Registry { product: name, features, .. } = P::REGISTRY;
    let config =
        P::CONFIG.map(|_| "--config=FILE  Take settings from a TOML file [env: BROKER_CONFIG]");
    let others = config.into_iter().chain(P::TOOLS.iter().map(|tool| tool.help));
    let others: String = others.flat_map(|line| ["  ", line, "\n"]).collect();
    let features = features.join(", ");
    let mut text = format!(
        "{name}: a message broker with {features}\n\n\
         Usage: {name} [OPTIONS] [SETTINGS]\n\n\
         Options:\n  \
           --check     Validate the settings, and exit\n  \
           --describe  Print the features as JSON, and exit\n  \
           --version   Print the version, and exit\n  \
           --help      Print this, and exit\n{others}\n\
         Settings (a flag beats its variable):"
    );
    for flag in P::FLAGS {
        let value = (flag.field)(settings).placeholder().map(|value| format!("={value}"));
        let Flag { name, help, default, .. } = flag;
        let (value, variable) = (value.unwrap_or_default(), variable_of(name));
        _ = write!(
            text,
            "\n  --{name}{value}\n      {help}\n      [default: {default}] [env: {variable}]"
        );
    }
    text
}
