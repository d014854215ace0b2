//! Payload formats.

use super::Fields;
use crate::plugin::derive::kinds::implemented_by;
use crate::types::event::Event;

/// Lets filters see the fields of one more kind of payload.
pub trait Format {
    /// Gives `fields` what the payload holds, or returns `false` if it is not wholly of this
    /// format; the next format is then tried. It is called only if a filter names a field.
    fn read(&self, event: &Event<'_>, fields: &mut Fields<'_, '_>) -> bool;
}

implemented_by!(Format);
