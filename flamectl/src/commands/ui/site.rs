//! What the page's questions are answered from.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use flame_profile::Profile;

use super::flags::Flags;
use crate::daemon::Address;
use crate::source_code::Roots;

pub struct Site {
    pub address: Address,
    /// As it was typed.
    pub source: String,
    /// Absent where the daemon is asked.
    pub file: Option<Profile>,
    pub flags: Flags,
    /// Those that were typed, and those that the user has agreed to on the page.
    pub roots: Mutex<Roots>,
}

impl Site {
    pub fn roots(&self) -> Roots {
        self.roots
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn add_root(&self, folder: &Path) -> Result<()> {
        self.roots
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .add(folder)
    }
}
