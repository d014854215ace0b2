//! SIGHUP: reading the operator's files again, while clients stay connected.

use std::collections::BTreeSet;
use std::io;
use std::task::{Context, Poll};

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Program;
use super::command_line::{self, Assignment, Failure, Invocation};
use super::shutdown::{Orders, Signals};
use crate::kernel::Kernel;

pub(super) struct Reloader<P: Program> {
    /// A product that reads no files leaves SIGHUP alone.
    hangups: Option<Signal>,
    /// What `--config` said at the start.
    configured: Vec<Assignment>,
    /// The last settings that could be read.
    settings: Option<P::Settings>,
}

impl<P: Program> Reloader<P> {
    const READS_FILES: bool = P::CONFIG.is_some() || P::RELOADED.is_some();

    pub fn catch(configured: Vec<Assignment>) -> io::Result<Self> {
        let (mut hangups, mut settings) = (None, None);
        if Self::READS_FILES {
            hangups = Some(signal(SignalKind::hangup())?);
            settings = command_line::read::<P>().ok().map(|invocation| invocation.settings);
        }
        Ok(Self { hangups, configured, settings })
    }

    /// Each file stands alone, so that a mistake in one does not hold up a revocation in another.
    fn reload(&mut self, kernel: &mut Kernel<P>) {
        let mut mistakes = Vec::from_iter(self.read_settings().err());
        if let Some(settings) = &self.settings {
            super::log::set_level(P::options(settings).log.level);
            let loaded = kernel.with_product(|product, cx| product.reload(settings, cx));
            mistakes.extend(loaded.into_iter().filter_map(Result::err).map(|error| error.0));
        }
        for mistake in &mistakes {
            log::error!("{mistake}; what was read before stays in force");
        }
        match mistakes.len() {
            0 => log::info!("reloaded"),
            count => log::warn!("reloaded, but for {count} of the files"),
        }
    }

    fn read_settings(&mut self) -> Result<(), String> {
        let Invocation { settings, configured, .. } = command_line::read::<P>()
            .map_err(|(Failure::Usage(why) | Failure::Setting(why))| why)?;
        let values = |all: &[Assignment], name: &str| {
            all.iter().find(|it| it.name == name).map(|it| it.values.clone())
        };
        let names = configured.iter().chain(&self.configured).map(|it| it.name.as_str());
        for name in BTreeSet::from_iter(names) {
            if values(&configured, name) != values(&self.configured, name)
                && name != "log.level"
                && !P::RELOADED.unwrap_or_default().iter().any(|it| is_setting(it, name))
            {
                log::warn!("`{name}` has changed, which takes a restart");
            }
        }
        self.settings = Some(settings);
        Ok(())
    }
}

/// Whether `name` is the model's `setting`, in which `NAME` stands for any name.
fn is_setting(setting: &str, name: &str) -> bool {
    let fits = |(before, after)| name.starts_with(before) && name.ends_with(after);
    setting.split_once("NAME").map_or(setting == name, fits)
}

/// All that the process is told by signals.
impl<P: Program> Orders<P> for (Signals, Reloader<P>) {
    fn must_stop(&mut self, task: &mut Context<'_>) -> bool {
        Orders::<P>::must_stop(&mut self.0, task)
    }

    fn reload_if_told(&mut self, kernel: &mut Kernel<P>, task: &mut Context<'_>) {
        let mut is_told = false;
        if let Some(hangups) = self.1.hangups.as_mut().filter(|_| Reloader::<P>::READS_FILES) {
            while let Poll::Ready(Some(())) = hangups.poll_recv(task) {
                is_told = true;
            }
        }
        if is_told {
            self.1.reload(kernel);
        }
    }
}
