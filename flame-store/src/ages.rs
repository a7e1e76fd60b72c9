//! How old each shard is, by the time that the daemon has run. The wall clock can be wrong by
//! years, and nothing tells that from a long downtime, so it has no say.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use prost::Message;

use super::value::{checked, with_checksum, write_in_place};
use crate::time::nanos;

const RUNNING_TIME: &str = "running-time";
const BIRTHS: &str = "births";
const BIRTHS_DRAFT: &str = "births.new";

/// By number, the running time at which each took its last data.
#[derive(Clone, PartialEq, Message)]
pub struct Births {
    /// A roll-up shares that of its windows.
    #[prost(btree_map = "uint64, sint64", tag = "1")]
    pub shards: BTreeMap<u64, i64>,
    #[prost(btree_map = "uint64, sint64", tag = "2")]
    pub imports: BTreeMap<u64, i64>,
}

pub struct Ages {
    folder: PathBuf,
    /// Over all runs on this store, in nanoseconds.
    pub running_time: i64,
    pub births: Births,
    saved: Births,
}

impl Ages {
    /// Without its running time, everything in the store is as if new.
    pub fn load(folder: &Path) -> Self {
        let read = |name| Some(checked(&fs::read(folder.join(name)).ok()?)?.to_vec());
        let running_time = read(RUNNING_TIME).and_then(|bytes| bytes.try_into().ok());
        let births = read(BIRTHS).and_then(|bytes| Births::decode(&*bytes).ok());
        let births = births.unwrap_or_default();
        Self {
            folder: folder.into(),
            running_time: running_time.map_or(0, i64::from_be_bytes),
            saved: births.clone(),
            births,
        }
    }

    /// Whatever was born later than the new running time is born at it.
    pub fn advance(&mut self, passed: Duration) {
        self.running_time = self.running_time.saturating_add(nanos(passed));
        let Births { shards, imports } = &mut self.births;
        for birth in shards.values_mut().chain(imports.values_mut()) {
            *birth = self.running_time.min(*birth);
        }
    }

    /// What is not saved now is at the next call. If it is lost, history only stays longer.
    pub fn save(&mut self) {
        if let Err(error) = self.write() {
            tracing::debug!("cannot store the ages of shards now: {error}");
        }
    }

    fn write(&mut self) -> io::Result<()> {
        write_in_place(
            &self.folder.join(RUNNING_TIME),
            &self.running_time.to_be_bytes(),
        )?;
        if self.births != self.saved {
            let draft = self.folder.join(BIRTHS_DRAFT);
            let mut file = File::create(&draft)?;
            file.write_all(&with_checksum(&self.births.encode_to_vec()))?;
            file.sync_data()?;
            fs::rename(draft, self.folder.join(BIRTHS))?;
            self.saved = self.births.clone();
        }
        Ok(())
    }
}
