//! What can go wrong with a store.

use std::{
    io::{self, ErrorKind},
    path::PathBuf,
};

use super::FORMAT_VERSION;

/// Why a store cannot be used at all.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another flamed is using the store in {0}; stop it, or choose another --data-dir")]
    Locked(PathBuf),
    #[error(
        "the store in {0} has format {1}, and this flamed reads up to {FORMAT_VERSION}; \
         upgrade flamed, or choose another --data-dir"
    )]
    Newer(PathBuf, u32),
    #[error("{0} is neither empty nor a flamed store; choose another --data-dir")]
    Foreign(PathBuf),
    #[error("cannot open the store in {0}: {1}; run flamed as root, with a writable --data-dir")]
    Io(PathBuf, io::Error),
}

/// Why a shard cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum ShardError {
    /// Its bytes are wrong, and will stay so.
    #[error("{0}")]
    Damaged(String),
    /// The machine is in the way, as with a full disk. The shard may be sound.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the shard was deleted or set aside")]
    Retired,
}

impl ShardError {
    pub(super) fn lacking(held: u64, required: u64) -> Self {
        Self::Damaged(format!("it holds {held} of its {required} windows"))
    }

    pub fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }
}

impl From<sled::Error> for ShardError {
    fn from(error: sled::Error) -> Self {
        use ErrorKind::{InvalidData, NotFound, UnexpectedEof};
        match error {
            sled::Error::Io(io) if !matches!(io.kind(), InvalidData | NotFound | UnexpectedEof) => {
                Self::Io(io)
            }
            other => Self::damaged(other),
        }
    }
}
