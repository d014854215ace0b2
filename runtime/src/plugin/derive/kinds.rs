//! The kinds of plug-in, as types and as values.

macro_rules! kinds {
    ($($kind:ident),*) => {
        /// A kind as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each is the trait of its name")]
        pub enum Kind {
            $($kind),*
        }

        $(
            #[doc = concat!("The kind of a plug-in that implements `", stringify!($kind), "`.")]
            pub enum $kind {}
        )*
    };
}

kinds! {
    Function, Operator, Policy, Command, Mapping, DeliveryPolicy, PublishingPolicy, Transport,
    InputFilter, OutputFilter, Service, Core, Language, Format, Authenticator, Authorizer, Limiter, Sink
}

/// Gives a kind the function with which the derive asks for the trait of the same name, so that a
/// missing `impl` is reported at the plug-in and not in a generated crate.
#[allow(unused_macros, reason = "a product need not have a derived plug-in")]
macro_rules! implemented_by {
    ($($kind:ident),*) => {$(
        impl $crate::plugin::derive::kinds::$kind {
            /// Compiles only if `P` implements this kind's trait.
            pub const fn is_implemented_by<P: $kind>() {}
        }
    )*};
}

pub(crate) use implemented_by;
