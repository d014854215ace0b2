//! What a product has, as traits of its marker.
//!
//! A method that needs a feature asks for one of these. [`Any`](super::Any) has them all, and the
//! marker in a generated crate has those of its product.

macro_rules! markers {
    ($($(#[$doc:meta])* $marker:ident: $message:literal, $note:literal;)*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented(message = $message, label = "this needs it", note = $note)]
        pub trait $marker {}

        impl $marker for super::Any {}
    )*};
}

markers! {
    /// The feature `qos`.
    Qos: "this product has no acknowledgements", "add the feature `qos` to its product file";
    /// The feature `retained`.
    Retained: "this product has no retained messages",
        "add the feature `retained` to its product file";
    /// The feature `sessions`.
    Sessions: "this product has no persistent sessions",
        "add the feature `sessions` to its product file";
    /// The feature `history`.
    History: "this product has no history", "add the feature `history` to its product file";
    /// The feature `shared`.
    Shared: "this product has no shared subscriptions",
        "add the feature `shared` to its product file";
    /// A core that takes wildcards, such as `topic` or `content`.
    Wildcards: "this product has no wildcards, by which a type's subtypes are found",
        "add the feature `topic` to its product file";
    /// Any subscription language.
    Languages: "this product has no subscription language",
        "add one, such as the feature `sql`, to its product file";
    /// The feature `sql`.
    Sql: "this product has no subscription language `sql`",
        "add the feature `sql` to its product file";
    /// The feature `tree`.
    Tree: "this product has no subscription language `tree`, in which a `filter!` is sent",
        "add the feature `tree` to its product file";
    /// The feature `json`.
    Json: "this product cannot read the fields of an event",
        "add the feature `json` to its product file";
    /// Any notification policy besides `push`.
    Policies: "this product has no notification policy to choose",
        "add one besides `push` to its product file";
}
