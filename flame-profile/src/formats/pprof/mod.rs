//! pprof: the protocol buffer that Go, gperftools' converters and most profiling services write.
//!
//! The format has no place for a frame's kind, so we append a tag to the function's system name,
//! which pprof's own tools keep when they merge or filter a profile.

mod columns;
mod fields;
mod frames;
mod message;
mod read;
mod write;

pub use write::{Timing, write, write_plain};

use super::{Format, ReadError};
use crate::FrameKind;

pub(super) const FORMAT: Format = Format {
    name: "pprof",
    detect: |head| fields::look_like_pprof(head.bytes),
    read: read::read,
};

const KIND_TAGS: [(FrameKind, &str); 5] = [
    (FrameKind::Native, " [native]"),
    (FrameKind::Kernel, " [kernel]"),
    (FrameKind::Jit, " [jit]"),
    (FrameKind::Interpreted, " [interpreted]"),
    (FrameKind::Marker, " [marker]"),
];
/// Comes first, where a frame shows only the last part of its file's path.
const FOLDER_TAG: &str = " [folder]";
/// Comes before the kind, with eight hex digits.
const FINGERPRINT_TAG: &str = "#";
/// Follows the kind where an inlined function cannot share its caller's location.
const INLINED_TAG: &str = " [inlined]";

fn broken(cause: impl std::fmt::Display) -> ReadError {
    ReadError::Broken {
        cause: format!("not a valid pprof profile: {cause}"),
        advice: "copy or record it again, or check it with `go tool pprof -raw`",
    }
}
