//! Flight Recorder's files, as the JDK and async-profiler write them, and the text of `jfr print`.
//!
//! A file is a row of chunks. Each holds events, a description of their types, and pools of the
//! constants that they refer to. The crate `jfrs` is not used, as it allocates whatever a damaged
//! file asks for.

mod chunk;
mod constants;
mod cursor;
mod events;
mod samples;
mod text;
mod types;

use super::{Format, ReadError};

pub(super) const FORMAT: Format = Format {
    name: "jfr",
    detect: |head| head.bytes.starts_with(chunk::MAGIC),
    read: events::read,
};

pub(super) const TEXT_FORMAT: Format = Format {
    name: "jfr-print",
    detect: text::detect,
    read: text::read,
};

fn broken(cause: impl std::fmt::Display) -> ReadError {
    ReadError::Broken {
        cause: format!("not a valid Flight Recorder (JFR) file: {cause}"),
        advice: "copy or dump it again, or check it with `jfr summary`",
    }
}
