//! The histories that the daemon keeps: CPU time, and on request waiting.

use std::num::NonZeroU32;

use anyhow::Result;
use flame_profile::{Metric, Profile};
use flame_sampler::{Mode, Options, Target};

use crate::{
    recorder::{Recorder, SharedRecorder},
    settings::Settings,
    store::{Limits, Store},
};

const OFFCPU_FOLDER: &str = "offcpu";

/// The history of waits takes this part of the size limit.
const PART_FOR_OFFCPU: u64 = 4;

/// Each has a sampler and a store of its own, so that neither crowds the other out.
#[derive(Clone)]
pub struct Histories {
    pub cpu: SharedRecorder,
    pub offcpu: Option<SharedRecorder>,
}

/// The stores of [`Histories`], open and not yet written to.
pub struct Stores {
    cpu: Store,
    offcpu: Option<(Store, NonZeroU32)>,
}

impl Stores {
    pub fn open(settings: &Settings) -> Result<Self> {
        let limits = |max_bytes| Limits {
            retention: settings.retention,
            max_bytes,
        };
        let offcpu_bytes =
            (settings.offcpu_budget).map_or(0, |_| settings.max_size / PART_FOR_OFFCPU);
        let mut cpu = Store::open(&settings.data_dir, limits(settings.max_size - offcpu_bytes))?;
        let folder = cpu.path().join(OFFCPU_FOLDER);
        if settings.offcpu_budget.is_none() && folder.exists() {
            match Store::open(&folder, limits(settings.max_size / PART_FOR_OFFCPU)) {
                Ok(waits) => cpu.keep_pruning(waits),
                Err(error) => tracing::warn!("the earlier history of waits is not pruned: {error}"),
            }
        }
        let offcpu = settings.offcpu_budget.map(|budget| {
            let store = Store::open(&folder, limits(offcpu_bytes));
            store.map(|store| (store, budget))
        });
        Ok(Self {
            offcpu: offcpu.transpose()?,
            cpu,
        })
    }

    pub fn start_recording(self, settings: &Settings) -> Result<Histories> {
        let target = settings.cgroup.clone().map_or(Target::All, Target::Cgroup);
        let mut options = Options::new(target, settings.hz);
        options.source_lines = settings.source_lines;
        options.jvm_attach = settings.jvm_attach;
        options.is_always_on = true;
        let cpu = Recorder::start(settings, options.clone(), self.cpu)?;
        let offcpu = self.offcpu.map(|(store, budget)| {
            (options.mode, options.walk_budget) = (Mode::OffCpu, Some(budget));
            Recorder::start(settings, options, store)
        });
        // Loading the programs has parsed all of the kernel's BTF.
        crate::usage::release_free_memory();
        Ok(Histories {
            cpu,
            offcpu: offcpu.transpose()?,
        })
    }
}

impl Histories {
    /// Returns only when a sampler fails.
    pub async fn keep_closing_windows(&self) -> Result<()> {
        match &self.offcpu {
            Some(offcpu) => tokio::try_join!(
                self.cpu.keep_closing_windows(),
                offcpu.keep_closing_windows()
            )
            .map(drop),
            None => self.cpu.keep_closing_windows().await,
        }
    }

    /// Ends sampling and stores each open window.
    pub async fn stop(&self) -> Result<()> {
        let mut stopped = Ok(());
        for recorder in [&self.cpu].into_iter().chain(&self.offcpu) {
            stopped = stopped.and(recorder.stop().await);
        }
        stopped
    }
}

/// Gives sampled waits the store's columns: a count, and nanoseconds.
pub fn waits_as_stored(profile: &mut Profile) {
    let metrics = [Metric::samples(), Metric::time()];
    profile.convert(metrics.into(), |values| {
        (values[0], values[1]) = (values[1].round(), (values[0] * 1e3).round());
    });
}

/// The reverse of [`waits_as_stored`].
pub fn waits_as_sampled(profile: &mut Profile) {
    profile.convert(Mode::OffCpu.metrics(), |values| {
        (values[0], values[1]) = ((values[1] / 1e3).round(), values[0]);
    });
}

#[cfg(test)]
mod tests {
    use flame_profile::{LabelsId, StackId};

    use super::*;

    #[test]
    fn waits_are_stored_as_a_count_and_nanoseconds() {
        let mut profile = Profile::new(Mode::OffCpu.metrics());
        profile.add(LabelsId::EMPTY, StackId::EMPTY, &[1500.0, 3.0]);
        waits_as_stored(&mut profile);
        assert_eq!(profile.rows().next().unwrap().values, [3.0, 1_500_000.0]);
        waits_as_sampled(&mut profile);
        assert_eq!(profile.rows().next().unwrap().values, [1500.0, 3.0]);
    }
}
