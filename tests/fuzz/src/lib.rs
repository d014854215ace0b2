//! What the fuzz targets share.

pub mod broker;
pub mod case;
pub mod language;
pub mod lines;
pub mod payload;
pub mod product;
pub mod script;
pub mod wire;
