//! Why the store's files could not be read or written.

use std::fmt;
use std::io::{self, ErrorKind};

use crate::storage::StoreError;

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

const REMEDY: &str = "Put back a copy of the folder, or copy what can be read with `--salvage=DIR`";

#[derive(Debug)]
pub(super) enum Failure {
    Io(io::Error),
    /// The files are not as they were written.
    Damage(String),
    /// They are whole, and cannot be used.
    Refused(String),
    /// The indexer has failed so, and has yet to succeed.
    Indexer(StoreError),
}

impl Failure {
    pub fn is_full(&self) -> bool {
        const FULL: [ErrorKind; 3] =
            [ErrorKind::StorageFull, ErrorKind::QuotaExceeded, ErrorKind::FileTooLarge];
        matches!(self, Self::Io(error) if FULL.contains(&error.kind()))
    }
}

impl<E: Into<redb::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        const MISREAD: [ErrorKind; 2] = [ErrorKind::InvalidData, ErrorKind::UnexpectedEof];
        match error.into() {
            redb::Error::Io(error) if MISREAD.contains(&error.kind()) => {
                Self::Damage(error.to_string())
            }
            redb::Error::Io(error) => Self::Io(error),
            error @ (redb::Error::PreviousIo | redb::Error::DatabaseClosed) => {
                Self::Io(io::Error::other(error))
            }
            other => Self::Damage(other.to_string()),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Damage(what) => write!(f, "it is damaged: {what}. {REMEDY}"),
            Self::Refused(why) => f.write_str(why),
            Self::Indexer(error) => error.fmt(f),
        }
    }
}

/// For a store that is open.
impl From<&Failure> for StoreError {
    fn from(failure: &Failure) -> Self {
        match failure {
            _ if failure.is_full() => Self::Full(format!("the disk is full: {failure}")),
            Failure::Io(_) => Self::Failed(format!("the disk failed: {failure}")),
            Failure::Damage(_) => Self::Failed(format!("the store cannot be read: {failure}")),
            Failure::Refused(why) => Self::Failed(why.clone()),
            Failure::Indexer(error) => error.clone(),
        }
    }
}
