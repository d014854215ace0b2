//! Taking settings from the file that `--config` names.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Program;
use super::command_line::{Assignment, Failure, Invocation, no_setting, set, variable};
use crate::types::flag::Field;
use crate::types::refusal::StartError;

/// A feature that reads the file which `--config` names.
pub trait ConfigSource {
    /// The settings in the file at `path`.
    fn read(path: &str) -> Result<Vec<Assignment>, StartError>;
}

static IS_REFUSED: AtomicBool = AtomicBool::new(false);

/// Whether the file had a mistake when it was last read. None of it may then take effect.
#[cfg(feature = "live-rules")]
pub(crate) fn is_config_refused() -> bool {
    IS_REFUSED.load(Ordering::Relaxed)
}

/// Sets what the file has and `given` lacks, and adds the file's names to `given`.
pub(super) fn apply<P: Program>(
    invocation: &mut Invocation<P::Settings>,
    given: &mut Vec<String>,
) -> Result<(), Failure> {
    let outcome = read_into::<P>(invocation, given);
    IS_REFUSED.store(outcome.is_err(), Ordering::Relaxed);
    outcome
}

fn read_into<P: Program>(
    invocation: &mut Invocation<P::Settings>,
    given: &mut Vec<String>,
) -> Result<(), Failure> {
    let Invocation { settings, config, configured, .. } = invocation;
    let Some(read) = P::CONFIG else { return Ok(()) };
    if config.is_none() {
        *config = variable("BROKER_CONFIG")?;
    }
    let Some(path) = config else { return Ok(()) };
    *configured = read(path)?;
    configure::<P>(settings, path, configured, given)?;
    given.extend(configured.iter().map(|it| it.name.clone()));
    Ok(())
}

/// A value that is overridden is still checked, or it would fail only when it is needed.
fn configure<P: Program>(
    settings: &mut P::Settings,
    path: &str,
    assignments: &[Assignment],
    given: &[String],
) -> Result<(), Failure> {
    let mut overridden = P::Settings::default();
    for Assignment { name, values, line } in assignments {
        let refuse = |why: &str| Failure::Setting(format!("{path}, line {line}: {why}"));
        let target = if given.contains(name) { &mut overridden } else { &mut *settings };
        let flag = P::find_flag(target, name).ok_or_else(|| refuse(&no_setting::<P>(name)))?;
        let values = match (flag.field)(target) {
            Field::Texts(_) if values.is_empty() => &[String::new()],
            #[cfg(feature = "listeners")]
            list if values.is_empty() && list.is_listener() => &[String::new()],
            _ => &values[..],
        };
        if values.is_empty() || (values.len() > 1 && !(flag.field)(target).is_list()) {
            return Err(refuse(&format!("`{name}` needs one value")));
        }
        for (position, value) in values.iter().enumerate() {
            set(flag, target, &format!("{path}, line {line}: `{name}`"), value, position == 0)?;
        }
    }
    Ok(())
}
