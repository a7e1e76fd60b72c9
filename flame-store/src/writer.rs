//! Appending windows to a shard.

use std::sync::Arc;

use super::{Shard, ShardError, Window, database::Database, dictionary::Dictionary, value};

/// Bounds the daemon's memory on a host where most stacks are new.
const MAX_DICTIONARY_BYTES: usize = 16 << 20;

pub struct Writer {
    shard: Arc<Shard>,
    database: Arc<Database>,
    dictionary: Dictionary,
}

impl Writer {
    /// Goes on after the last window that the shard holds.
    pub fn open(shard: Arc<Shard>) -> Result<Self, ShardError> {
        let (database, tables) = (shard.open_to_write()?, shard.recover()?);
        Ok(Self {
            shard,
            database,
            dictionary: tables.into(),
        })
    }

    pub fn shard(&self) -> &Shard {
        &self.shard
    }

    pub fn is_full(&self) -> bool {
        self.dictionary.bytes() > MAX_DICTIONARY_BYTES
    }

    /// After an error this writer must not be used again.
    pub fn append(&mut self, window: &Window) -> Result<(), ShardError> {
        let mut manifest = self.shard.manifest();
        let value = value::encode(&self.dictionary.record(window))?;
        self.database.put(manifest.windows, &value)?;
        manifest.add(window.span);
        Ok(self.shard.commit(manifest)?)
    }
}
