//! From format 1 to format 2.
//!
//! The windows and imports of format 1 are read as they are. It shortened large roll-ups where format 2 thins
//! them, and had overviews of them, which lack rare functions. Its days were such overviews. It
//! had no packs, and a field for each name and label.
//!
//! Days and overviews were only short cuts, and are deleted. A roll-up is made anew while its
//! windows last, and until then keeps its overview as a sign of that. Any other stays as it is.

use std::{fs, io};

use super::{OpenError, Shard, Store, in_service, numbered, rollup::File};

const OVERVIEWS: [&str; 2] = ["hours-overview", "overview"];

impl Store {
    /// The version changes last, so an upgrade that was interrupted is done again.
    pub(super) fn upgrade(&mut self) -> Result<(), OpenError> {
        let failed = |error| OpenError::Io(self.folder.path().into(), error);
        if self.folder.is_current().map_err(failed)? {
            return Ok(());
        }
        in_service(&self.days).for_each(|day| day.delete());
        self.days.retain(|day| !day.is_deleted());
        for rollup in in_service(&self.rollups) {
            if numbered(&self.shards, rollup.number()).is_none() {
                delete_overviews(rollup).map_err(failed)?;
            }
        }
        self.folder.mark_current().map_err(failed)
    }
}

pub fn is_of_format_1(rollup: &Shard) -> bool {
    (OVERVIEWS.iter()).any(|name| rollup.path().join(name).exists())
}

/// Each file is whole by itself, so a reader may meet an old one beside a new one.
pub fn replace_files(rollup: &Shard, files: Vec<File>) -> io::Result<()> {
    for (name, values) in files {
        rollup.replace_file(name, values)?;
    }
    delete_overviews(rollup)
}

fn delete_overviews(rollup: &Shard) -> io::Result<()> {
    for name in OVERVIEWS {
        match fs::remove_file(rollup.path().join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    rollup.measure();
    Ok(())
}
