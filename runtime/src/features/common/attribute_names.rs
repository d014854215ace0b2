//! The attributes of a CloudEvent, which are its properties.

/// An event with this property is a CloudEvent.
pub const SPEC_VERSION: &str = "specversion";
pub const DATA_CONTENT_TYPE: &str = "datacontenttype";
pub const REQUIRED: [&str; 4] = [SPEC_VERSION, "id", "source", "type"];
pub const OPTIONAL: [&str; 4] = [DATA_CONTENT_TYPE, "dataschema", "subject", "time"];

/// Whether the specification defines it, in which case it is text.
pub fn is_standard(name: &str) -> bool {
    REQUIRED.contains(&name) || OPTIONAL.contains(&name)
}
