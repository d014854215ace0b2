//! The macros of `brokersmith-runtime`, which exports and documents them.

#[cfg(feature = "_carry")]
mod carried;
#[cfg(feature = "events")]
mod event;
#[cfg(feature = "all-kinds")]
mod export;
#[cfg(feature = "events")]
mod filter;
mod plugin;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Declares a plug-in. `brokersmith_runtime::extension` has the attributes.
#[proc_macro_derive(Plugin, attributes(plugin))]
pub fn derive_plugin(input: TokenStream) -> TokenStream {
    plugin::derive(&parse_macro_input!(input as DeriveInput)).into()
}

/// This crate's files, as a `Package` of the runtime.
#[cfg(feature = "_carry")]
#[doc(hidden)]
#[proc_macro]
pub fn carried(_: TokenStream) -> TokenStream {
    carried::package().into()
}

/// The `pub use` items of `export!`.
#[cfg(feature = "all-kinds")]
#[doc(hidden)]
#[proc_macro]
pub fn reexport(input: TokenStream) -> TokenStream {
    export::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares an event type, beside `Serialize`, `Deserialize` and `JsonSchema`. It implements
/// `events::TypedEvent`, and gives the type the constant `TOPIC`.
///
/// Its name and those of its fields are serde's. To extend another type, give it one field of that
/// type with `#[event(parent)]` and `#[serde(flatten)]`; it then dereferences to its parent.
///
/// Its topic is its parent's and then its name, unless `#[event(topic = "fleet/{id}/position")]`
/// gives another. There, a level in braces is the value of that field.
#[cfg(feature = "events")]
#[proc_macro_derive(Event, attributes(event, serde))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    event::derive(&parse_macro_input!(input as DeriveInput)).into()
}

/// Makes an `events::Filter` of a closure: `filter!(|q: StockQuote| q.price < limit)`.
///
/// The closure borrows the event, and takes the values that it captures, as with `move`. The broker
/// runs the parts that it can, and the subscriber runs the whole.
#[cfg(feature = "events")]
#[proc_macro]
pub fn filter(input: TokenStream) -> TokenStream {
    filter::expand(input.into(), filter::Mode::Lenient).into()
}

/// As [`filter!`], but it does not compile unless the broker can run every part of the closure.
///
/// What only the running program can tell, such as that a captured number is NaN, makes the
/// subscription fail instead.
#[cfg(feature = "events")]
#[proc_macro]
pub fn strict_filter(input: TokenStream) -> TokenStream {
    filter::expand(input.into(), filter::Mode::Strict).into()
}
