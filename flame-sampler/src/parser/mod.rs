//! Parsing ELF files in a helper process without privileges.
//!
//! The files belong to any user, and one that is truncated while it is mapped raises SIGBUS. So the
//! sampler opens them and hands over descriptors, checks the answers, and restarts the helper when
//! it dies or takes too long.

mod allocator;
mod build;
mod client;
mod confine;
mod helper;
mod kept;
mod retry;
mod wire;

pub(crate) use allocator::Allocator;
pub(crate) use client::Parser;
use flame_unwind::Identity;
use flame_unwind::names::Location;
use flame_unwind::walk::PythonLayout;
pub use helper::run_helper_if_requested;
pub(crate) use retry::{RETRY_AFTER, Retry};
use serde::{Deserialize, Serialize};

use crate::track::FileKey;

/// The helper's `argv[0]`, which is how it knows what it is.
const HELPER_NAME: &str = "flame-parser";

/// Each comes with the descriptor of the file that it is about.
#[derive(Serialize, Deserialize)]
enum Request {
    Table(FileKey),
    Identity,
    Build,
    /// Whether the second descriptor is its separate debug file.
    IsDescribed,
    Python,
    Allocator,
    /// A second descriptor is the separate debug file.
    Locate {
        file: FileKey,
        use_dwarf: bool,
        file_offsets: Vec<u64>,
    },
}

#[derive(Serialize, Deserialize)]
enum Response {
    Table(Vec<u32>),
    Identity(Identity),
    Build(Vec<u8>),
    IsDescribed(bool),
    /// The words of a `PythonLayout`, or a version that has none.
    Python(Option<Result<[u64; size_of::<PythonLayout>() / 8], String>>),
    Allocator(Allocator),
    Locations(Vec<Location>),
    Failed(String),
}
