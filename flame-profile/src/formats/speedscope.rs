//! Not built yet.

use super::{Format, ReadError};

pub(super) const FORMAT: Format = Format {
    name: "speedscope",
    detect: |_| false,
    read: |_, _| Err(ReadError::Empty),
};

/// Writes `profile`.
pub fn write(_: &crate::Profile, _: &crate::View, _: impl std::io::Write) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
