//! Not built yet.

use super::{Format, ReadError};

pub(super) const FORMAT: Format = Format {
    name: "xctrace",
    detect: |_| false,
    read: |_, _| Err(ReadError::Empty),
};
