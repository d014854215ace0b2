//! Inside a module: serving the broker's calls with a derived plug-in.
//!
//! The broker makes an instance of the module for each plug-in, so this serves only one.

mod operator;
mod roles;

use std::cell::OnceCell;

use smallvec::SmallVec;

pub use self::operator::operator;
pub use self::roles::{Roles, with_roles};
use crate::plugin::derive::{Function, MakeFunction, Plugin, Scalar, Services};
use crate::query::filter::Value;
use crate::query::wasm::imports::{self, fail, tell, with_buffer};
use crate::query::wasm::{Ask, Call, Reader, Writer};

/// Reads the rest of a call, and writes the reply. It gives `None` for one that it does not know.
type Server = Box<dyn Fn(Call, &mut Reader<'_>, &mut Writer) -> Option<()>>;

/// The names and texts of a plug-in's settings.
type Given<'a> = [(&'a str, &'a str)];

/// A plug-in's name, and what starts it.
pub type Entry = (&'static str, fn(&Given<'_>) -> Result<Server, String>);

thread_local! {
    static SERVER: OnceCell<Server> = const { OnceCell::new() };
}

/// Serves the call that waits, and gives the reply's address and length in the high and low half.
///
/// # Safety
///
/// `length` is the argument of the module's export `brokersmith_call`.
#[allow(unsafe_code, reason = "the broker writes the call into the module's memory")]
#[inline]
pub unsafe fn serve(length: usize, plugins: &[Entry]) -> u64 {
    with_buffer(|buffer| {
        // SAFETY: the caller vouches for the length.
        let mut message = unsafe { imports::read(buffer, length) };
        with_buffer(|reply| {
            let served = Call::read(&mut message).and_then(|call| match call {
                Call::Start => start(plugins, &mut message, reply),
                _ => SERVER.with(|server| server.get()?(call, &mut message, reply)),
            });
            served.unwrap_or_else(|| fail("the broker's call is not of this interface"));
            (reply.0.as_ptr().expose_provenance() as u64) << 32 | reply.0.len() as u64
        })
    })
}

fn start(plugins: &[Entry], message: &mut Reader<'_>, reply: &mut Writer) -> Option<()> {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let (formatted, fixed) = (panic.payload().downcast_ref(), panic.payload().downcast_ref());
        let text = formatted.map(String::as_str).or(fixed.copied()).unwrap_or_default();
        fail(&format!("a panic at {place}: {text}"))
    }));
    _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Debug);

    let name = message.text()?;
    let (_, start) = plugins.iter().find(|(own, _)| *own == name)?;
    let started = start(&message.list(|it| it.text().zip(it.text()))?);
    let why = started.map(|server| SERVER.with(|place| _ = place.set(server))).err();
    reply.optional(why, Writer::bytes);
    Some(())
}

fn settings_of<P: Plugin>(given: &Given<'_>) -> Result<P::Settings, String> {
    let mut settings = P::Settings::default();
    for (name, text) in given {
        let field = P::setting(&mut settings, name).ok_or("its manifest is not its own")?;
        field.set(text, false).map_err(|why| format!("in `{}.{name}`: {why}", P::MANIFEST.name))?;
    }
    Ok(settings)
}

/// Starts the function `P`.
pub fn function<P: MakeFunction + Function>(given: &Given<'_>) -> Result<Server, String> {
    let (settings, services) = (settings_of::<P>(given)?, Services::default());
    Ok(Box::new(move |_, message, reply| {
        let mut values = SmallVec::<[_; 8]>::new();
        for _ in P::MANIFEST.parameters {
            values.push(message.value()?);
        }
        let made = P::make(&settings, &services, &values);
        reply.value(&made.map_or(Value::Null, |it| it.call().into_value()));
        Some(())
    }))
}

/// Hands the `log` crate's records to the broker.
struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        tell(Ask::Log, |out| out.byte(record.level() as u8).bytes(record.args().to_string()));
    }

    fn flush(&self) {}
}
