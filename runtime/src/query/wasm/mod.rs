//! The interface between a broker and a WebAssembly module, which both sides compile.
//!
//! The broker sends a [`Call`], and the module replies. In between, the module may [`Ask`] for what
//! only the broker has. `docs/wasm-interface.md` gives the fields of each message.

#[cfg(feature = "_guest")]
pub mod imports;
mod wire;

pub use self::wire::{KnownEvents, Reader, Writer};

/// The version of the interface. Any change to a message that exists needs a new one.
pub const VERSION: u32 = 1;

/// Declares an enum that travels as one byte.
macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant = $code),*
        }

        impl $name {
            #[inline]
            #[allow(dead_code, reason = "only the side that receives it reads it")]
            pub fn read(message: &mut Reader<'_>) -> Option<Self> {
                match message.byte()? {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    )*};
}

codes! {
    /// What the broker wants of a plug-in.
    Call {
        Start = 0, Stop = 1, Function = 2, Format = 3, Inbound = 4, Outbound = 5,
        Make = 10, Push = 11, Tick = 12, Deadline = 13, Drop = 14,
        MayPublish = 20, MayRead = 21, MayReadEvent = 22, MaySubscribe = 23, MayReadAny = 24,
        MayRun = 25, Grants = 26,
    }

    /// What a plug-in wants of the broker.
    Ask {
        Log = 0, Publish = 1, Count = 2, Disconnect = 3,
        GetRecord = 4, PutRecord = 5, RemoveRecord = 6, AllRecords = 7,
        Bind = 10, Evaluate = 11, Matches = 12, PushInput = 13, TickInput = 14, Deadline = 15,
        Key = 16, Get = 17, Set = 18, Remove = 19, TakeDue = 20,
    }

    /// How an operator's argument is written.
    Written { Expression = 0, Value = 1, Duration = 2 }

    /// What an operator takes an argument for.
    Role { Extractor = 0, Input = 1, PerKey = 2 }

    /// A filter's answer.
    Judgement { Pass = 0, Replace = 1, Drop = 2, Refuse = 3 }
}
