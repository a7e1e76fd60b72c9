//! Where a cursor stands, and its file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::value;

/// The next window to be read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub shard: u64,
    pub window: u64,
    /// A shard is read from its windows or from its roll-up, so that nothing goes out in two forms.
    pub is_in_rollup: bool,
}

/// What a cursor's file says.
pub enum Saved {
    At(Position),
    Missing,
    /// And so is its copy.
    Damaged,
}

impl Position {
    pub fn read(path: &Path) -> io::Result<Saved> {
        Ok(match Self::read_one(path)? {
            Saved::Damaged => match Self::read_one(&copy_of(path))? {
                Saved::Missing => Saved::Damaged,
                copy => copy,
            },
            saved => saved,
        })
    }

    fn read_one(path: &Path) -> io::Result<Saved> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Saved::Missing),
            bytes => bytes?,
        };
        let fields = value::checked(&bytes).unwrap_or_default();
        let &[shard, window, is_in_rollup, ..] = fields.as_chunks().0 else {
            tracing::warn!("{} is damaged", path.display());
            return Ok(Saved::Damaged);
        };
        Ok(Saved::At(Self {
            shard: u64::from_be_bytes(shard),
            window: u64::from_be_bytes(window),
            is_in_rollup: is_in_rollup != [0; 8],
        }))
    }

    pub fn write(self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.with_file_name(""))?;
        let fields = [self.shard, self.window, self.is_in_rollup.into()].map(u64::to_be_bytes);
        value::write_in_place(path, fields.as_flattened())?;
        value::write_in_place(&copy_of(path), fields.as_flattened())
    }
}

fn copy_of(path: &Path) -> PathBuf {
    path.with_extension("copy")
}
