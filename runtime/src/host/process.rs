//! A broker's `main`.

use std::io::Write;
use std::process::ExitCode;

use super::command_line::{self, Failure, Invocation, Task};
use super::event_loop::Prepared;
use super::shutdown::Signals;
use super::{Program, log, systemd};
use crate::types::refusal::StartError;

const UNREACHABLE: &str = "this broker's only transport is `embedded`, so no client could reach \
    this process: start it from an application through its library, or add `mqtt` to its product file";

/// The `main` of a broker: reads its flags and variables, and serves until SIGTERM or SIGINT.
pub fn run<P: Program>() -> ExitCode {
    let (status, message, hint) = match perform::<P>() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Setting(message)) => (1, message, ""),
        Err(Failure::Usage(message)) => (2, message, "; `--help` lists the flags"),
    };
    _ = writeln!(std::io::stderr(), "error: {message}{hint}");
    ExitCode::from(status)
}

#[cold]
fn perform<P: Program>() -> Result<(), Failure> {
    let registry = P::REGISTRY;
    let Invocation { task, mut settings, configured, .. } = command_line::read::<P>()?;
    let options = P::options(&settings);
    let prepare = |settings| {
        let mut broker = Prepared::<P>::new(settings)?;
        broker.check_listeners("pass `--allow-anonymous`").map(|()| broker).map_err(StartError)
    };
    let text = match task {
        Task::Help => command_line::help::<P>(&mut settings),
        Task::Version => {
            let gap = if registry.product_version.is_empty() { "" } else { " " };
            let own = [registry.product, gap, registry.product_version].concat();
            format!("{own} (Brokersmith {})", registry.version)
        }
        Task::Describe => registry.describe(),
        Task::Tool(position, value) => (P::TOOLS[position].run)(&settings, &value)?,
        Task::Check => {
            let _log = log::start(&options.log);
            prepare(&settings)?.check_subscriptions()?;
            "the settings are valid".to_owned()
        }
        Task::Serve if !P::IS_REACHABLE => return Err(Failure::Setting(UNREACHABLE.to_owned())),
        Task::Serve => {
            let _log = log::start(&options.log);
            #[cfg(feature = "_reload")]
            let orders =
                || Ok((Signals::catch()?, super::reload::Reloader::<P>::catch(configured)?));
            #[cfg(not(feature = "_reload"))]
            let (orders, _) = (Signals::catch, configured);
            let broker = prepare(&settings)?;
            #[cfg(feature = "_durable")]
            let extender = super::start_timeout::Extender::start();
            return Ok(broker.serve(&settings, orders, |_, _| {
                #[cfg(feature = "_durable")]
                drop(extender);
                systemd::notify("READY=1");
            })?);
        }
    };
    // Whoever closed the pipe has read enough.
    _ = writeln!(std::io::stdout(), "{text}");
    Ok(())
}
