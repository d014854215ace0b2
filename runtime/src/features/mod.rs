//! A folder for each dimension of the model, and in it a module for each feature, behind the Cargo
//! feature of the same name.

pub(crate) mod common;
mod event;
mod notification;
mod operations;
mod protocol;
mod routing;
mod security;
mod storage;
mod subscription;
mod transport;

pub use self::{
    event::*, notification::*, operations::*, protocol::*, routing::*, security::*, storage::*,
    subscription::*, transport::*,
};
