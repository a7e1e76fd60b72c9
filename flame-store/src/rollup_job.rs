//! Which roll-ups are lacking, and making them.

use std::sync::Arc;

use super::{
    Folder, Manifest, Shard, ShardError, Shelf, Store, days,
    rollup::{Builder, File, HOURS, MINUTES},
    upgrade,
};
use crate::time::Span;

/// A roll-up to be made. That takes a while, and needs no access to the store.
pub struct RollupJob {
    folder: Folder,
    input: Input,
}

enum Input {
    Windows(Arc<Shard>),
    /// The same, and the roll-up of format 1 that the new one replaces.
    WindowsAgain(Arc<Shard>, Arc<Shard>),
    /// Windows that could not be packed when they were summed, and their roll-up.
    Unpacked(Arc<Shard>, Arc<Shard>),
    RollupsOfADay(Vec<Arc<Shard>>),
}

/// A roll-up that is on the disk, and that the store may not know of yet.
pub struct Rollup(Shelf, Arc<Shard>);

impl Store {
    /// The roll-ups and the packing that are lacking, oldest first. Run them one at a time.
    pub fn rollup_jobs(&self) -> Vec<RollupJob> {
        let filled = || (self.closed_shards()).filter(|shard| shard.manifest().windows > 0);
        let lacking = filled().filter_map(|shard| match self.rollup_of(shard) {
            None => Some(Input::Windows(shard.clone())),
            Some(rollup) => upgrade::is_of_format_1(rollup)
                .then(|| Input::WindowsAgain(shard.clone(), rollup.clone())),
        });
        let mut inputs: Vec<Input> = lacking.collect();
        if inputs.is_empty() {
            inputs.extend(self.unsummed_days().into_iter().map(Input::RollupsOfADay));
            inputs.extend(filled().filter(|it| !it.is_packed()).filter_map(|shard| {
                Some(Input::Unpacked(
                    shard.clone(),
                    self.rollup_of(shard)?.clone(),
                ))
            }));
        }
        let job = |input| RollupJob {
            folder: self.folder.clone(),
            input,
        };
        inputs.into_iter().map(job).collect()
    }

    pub fn add_rollup(&mut self, Rollup(shelf, rollup): Rollup) {
        let shards = match shelf {
            Shelf::Days => &mut self.days,
            _ => &mut self.rollups,
        };
        let place = shards.partition_point(|other| other.number() <= rollup.number());
        if !shards.iter().any(|other| Arc::ptr_eq(other, &rollup)) {
            shards.insert(place, rollup);
        }
    }

    pub(super) fn rollup_of(&self, shard: &Shard) -> Option<&Arc<Shard>> {
        super::numbered(&self.rollups, shard.number())
    }
}

impl RollupJob {
    pub fn run(self) -> Result<Rollup, ShardError> {
        self.folder.disk().check_room_to_write()?;
        let (shelf, number, manifest, files) = match &self.input {
            Input::Windows(shard) => {
                let manifest = shard.manifest();
                let files = sum_windows(shard, manifest)?;
                (Shelf::Rollups, shard.number(), manifest, files)
            }
            Input::WindowsAgain(shard, rollup) => {
                upgrade::replace_files(rollup, sum_windows(shard, shard.manifest())?)?;
                return Ok(Rollup(Shelf::Rollups, rollup.clone()));
            }
            Input::Unpacked(shard, rollup) => {
                shard.pack()?;
                return Ok(Rollup(Shelf::Rollups, rollup.clone()));
            }
            Input::RollupsOfADay(rollups) => {
                let manifest = rollups.iter().map(|rollup| rollup.manifest()).sum();
                (
                    Shelf::Days,
                    rollups[0].number(),
                    manifest,
                    vec![days::sum(rollups)?],
                )
            }
        };
        let rollup = self.folder.create_shard(shelf, number, manifest, files)?;
        Ok(Rollup(shelf, rollup))
    }
}

/// Also packs them, now that they have proved sound.
fn sum_windows(shard: &Shard, manifest: Manifest) -> Result<Vec<File>, ShardError> {
    let mut builders = [MINUTES, HOURS].map(Builder::new);
    let tables = shard.read(manifest, Span::ALL, |tables, record| {
        for builder in &mut builders {
            builder.add(tables, record);
        }
    })?;
    // The windows are as safe where they are, until a later job packs them.
    if let Err(error) = shard.pack() {
        tracing::warn!("cannot pack {}: {error}", shard.path().display());
    }
    let files = builders.into_iter().map(|builder| builder.finish(&tables));
    Ok(files.collect::<Result<_, _>>()?)
}
