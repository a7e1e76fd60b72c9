//! The sentence about a runtime that cannot be read.

use std::fmt;

use crate::v1::UnreadRuntime;

impl fmt::Display for UnreadRuntime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self {
                pid: 0,
                name,
                reason,
            } => write!(formatter, "{name:?} {reason}"),
            Self { pid, name, reason } => write!(formatter, "{name:?} (pid {pid}) {reason}"),
        }
    }
}
