//! Flags that make the process do something else than serve.

use crate::types::refusal::StartError;

/// A feature, with the settings `S`, that has a flag to make the process do something else than
/// serve.
pub trait Tool<S> {
    /// The flag, without the dashes.
    const FLAG: &'static str;
    /// Its line in `--help`.
    const HELP: &'static str;

    /// Takes the flag's value, and gives what to print.
    fn run(settings: &S, value: &str) -> Result<String, StartError>;
}
