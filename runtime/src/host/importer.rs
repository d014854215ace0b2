//! Flags that fill the store from another broker's files.

use super::event_loop::Prepared;
use super::{Program, log};
use crate::kernel::{Has, Kernel};
use crate::types::refusal::StartError;

/// A feature with a flag that has the process import a file in place of serving. The product's other
/// features are made as for a start, so that they store what is theirs. No socket is opened.
pub trait Importer: Sized {
    /// The flag, without the dashes.
    const FLAG: &'static str;
    /// Its line in `--help`.
    const HELP: &'static str;

    /// Imports the file at `path` through a kernel that has not been started, and gives what to print.
    fn import<P: Has<Self>>(kernel: &mut Kernel<P>, path: &str) -> Result<String, StartError>;

    /// Makes the product, and imports the file at `path`.
    fn run<P: Program + Has<Self>>(
        settings: &P::Settings,
        path: &str,
    ) -> Result<String, StartError> {
        let _log = log::start(&P::options(settings).log);
        Prepared::<P>::new(settings)?.with_kernel(|kernel| Self::import(kernel, path))
    }
}
