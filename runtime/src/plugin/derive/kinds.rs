//! The kinds of plug-in, as types.

macro_rules! kinds {
    ($($kind:ident),*) => {$(
        #[doc = concat!("The kind of a plug-in that implements `", stringify!($kind), "`.")]
        pub enum $kind {}
    )*};
}

kinds!(Function, Operator, Policy, Command, Mapping, DeliveryPolicy, PublishingPolicy, Transport);
kinds!(InputFilter, OutputFilter, Service, Core, Language, Format);
kinds!(Authenticator, Authorizer, Limiter, Sink);

/// Gives a kind the function with which the derive asks for the trait of the same name, so that a
/// missing `impl` is reported at the plug-in and not in a generated crate.
macro_rules! implemented_by {
    ($($kind:ident),*) => {$(
        impl $crate::plugin::derive::kinds::$kind {
            /// Compiles only if `P` implements this kind's trait.
            pub const fn is_implemented_by<P: $kind>() {}
        }
    )*};
}

pub(crate) use implemented_by;
