//! `--import-mosquitto FILE`: reads a `mosquitto.db` into an empty store.

use crate::plugin::features_by_default;

/// Imports what Mosquitto has stored.
#[derive(Default)]
pub struct ImportMosquitto;

features_by_default!(ImportMosquitto);
