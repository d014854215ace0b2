//! What the fuzz targets share.

#[macro_use]
#[path = "../../../runtime/tests/common/product.rs"]
mod assembly;

pub mod broker;
pub mod case;
pub mod language;
pub mod lines;
pub mod linked;
pub mod neighbour;
pub mod payload;
pub mod product;
pub mod script;
pub mod wire;
