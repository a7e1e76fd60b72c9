//! Not built yet.

use super::{Format, ReadError};

pub(super) const FORMAT: Format = Format {
    name: "dtrace",
    detect: |_| false,
    read: |_, _| Err(ReadError::Empty),
};
