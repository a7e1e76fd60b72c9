//! Where a cursor stands, and its file.

use std::{fs, io, path::Path};

use super::value;

/// The next window to be read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Place {
    pub shard: u64,
    pub window: u64,
    /// A shard is read from its windows or from its roll-up, so that nothing goes out in two forms.
    pub is_in_rollup: bool,
}

impl Place {
    /// `None` if the file is missing or damaged.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let fields = value::checked(&bytes).unwrap_or_default();
        let &[shard, window, is_in_rollup, ..] = fields.as_chunks().0 else {
            tracing::error!(
                "{} is damaged; an export skips the windows that it had yet to get, and the fleet \
                 is offered all again",
                path.display()
            );
            return Ok(None);
        };
        Ok(Some(Self {
            shard: u64::from_be_bytes(shard),
            window: u64::from_be_bytes(window),
            is_in_rollup: is_in_rollup != [0; 8],
        }))
    }

    pub fn write(self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.with_file_name(""))?;
        let fields = [self.shard, self.window, self.is_in_rollup.into()];
        value::write_in_place(path, fields.map(u64::to_be_bytes).as_flattened())
    }
}
