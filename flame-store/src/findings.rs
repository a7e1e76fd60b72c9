//! The file of the watcher's findings. What is in it is the daemon's matter.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::PathBuf,
};

use prost::Message;

use super::{Store, folder, value};

const FINDINGS: &str = "findings";

/// One value, which is replaced whole.
pub struct FindingsFile(PathBuf);

impl Store {
    pub fn findings_file(&self) -> FindingsFile {
        FindingsFile(self.path().join(FINDINGS))
    }

    /// The nanoseconds for which daemons have run on this store. History ages by them.
    pub fn running_time(&self) -> i64 {
        self.ages.running_time
    }
}

impl FindingsFile {
    /// A damaged file is set aside, and reads as an empty one.
    pub fn read<T: Message + Default>(&self) -> io::Result<T> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
            bytes => bytes?,
        };
        value::decode(&bytes).or_else(|error| {
            let name = format!("{FINDINGS}-{:08x}", crc32fast::hash(&bytes));
            let aside = self.0.with_file_name(folder::DAMAGED).join(name);
            fs::rename(&self.0, &aside)?;
            tracing::warn!("the findings were moved to {}: {error}", aside.display());
            Ok(T::default())
        })
    }

    /// Returns once it is on the disk. Until then the file has what it had.
    pub fn write(&self, findings: &impl Message) -> io::Result<()> {
        let draft = self.0.with_extension("new");
        let mut file = File::create(&draft)?;
        file.write_all(&value::encode(findings)?)?;
        file.sync_data()?;
        fs::rename(draft, &self.0)?;
        folder::sync(&self.0.with_file_name(""))
    }
}
