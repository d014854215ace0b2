//! The console and the configurator, in a real browser.

mod administration;
mod configure;
mod console;
mod deployments;

/// Would run, or at least make an element, if a page took it for markup.
const MARKUP: &str = "<img src=x onerror=document.title=1>";
