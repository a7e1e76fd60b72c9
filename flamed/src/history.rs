//! The histories that the daemon keeps: CPU time, and on request waiting.

use std::num::NonZeroU32;

use anyhow::Result;
use flame_profile::Measure;
use flame_sampler::{Mode, Options, Target};

use crate::{
    recorder::{Recorder, SharedRecorder},
    settings::Settings,
};
use flame_store::{Limits, Store};

const OFFCPU_FOLDER: &str = "offcpu";

/// The history of waits takes this part of the size limit.
const PART_FOR_OFFCPU: u64 = 4;

/// Each has a sampler and a store of its own, so that neither crowds the other out.
#[derive(Clone)]
pub struct Histories {
    pub cpu: SharedRecorder,
    pub waits: Option<SharedRecorder>,
}

/// The stores of [`Histories`], open and not yet written to.
pub struct Stores {
    cpu: Store,
    waits: Option<(Store, NonZeroU32)>,
}

impl Stores {
    pub fn open(settings: &Settings) -> Result<Self> {
        let limits = |max_bytes| Limits {
            retention: settings.retention,
            max_bytes,
        };
        let bytes_for_waits =
            (settings.offcpu_budget).map_or(0, |_| settings.max_size / PART_FOR_OFFCPU);
        let mut cpu = Store::open(
            &settings.data_dir,
            limits(settings.max_size - bytes_for_waits),
        )?;
        let folder = cpu.path().join(OFFCPU_FOLDER);
        if settings.offcpu_budget.is_none() && folder.exists() {
            match Store::open(&folder, limits(settings.max_size / PART_FOR_OFFCPU)) {
                Ok(waits) => cpu.keep_pruning(waits),
                Err(error) => tracing::warn!("the earlier history of waits is not pruned: {error}"),
            }
        }
        let waits = settings.offcpu_budget.map(|budget| {
            let store = Store::open(&folder, limits(bytes_for_waits));
            store.map(|store| (store, budget))
        });
        Ok(Self {
            waits: waits.transpose()?,
            cpu,
        })
    }

    pub fn start_recording(self, settings: &Settings) -> Result<Histories> {
        let target = settings.cgroup.clone().map_or(Target::All, Target::Cgroup);
        let mut options = Options::new(target, settings.hz);
        options.source_lines = settings.source_lines;
        options.jvm_attach = settings.jvm_attach;
        options.is_always_on = true;
        let cpu = Recorder::start(
            settings.window,
            settings.labels(),
            options.clone(),
            self.cpu,
        )?;
        let waits = self.waits.map(|(store, budget)| {
            (options.mode, options.walk_budget) = (Mode::OffCpu, Some(budget));
            Recorder::start(settings.window, settings.labels(), options, store)
        });
        // Loading the programs has parsed all of the kernel's BTF.
        flame_store::release_free_memory();
        Ok(Histories {
            cpu,
            waits: waits.transpose()?,
        })
    }
}

impl Histories {
    pub fn of(&self, measure: Measure) -> Option<&SharedRecorder> {
        match measure {
            Measure::Cpu => Some(&self.cpu),
            Measure::Waits => self.waits.as_ref(),
            Measure::Memory => None,
        }
    }

    /// Returns only when a sampler fails.
    pub async fn keep_closing_windows(&self) -> Result<()> {
        match &self.waits {
            Some(waits) => tokio::try_join!(
                self.cpu.keep_closing_windows(),
                waits.keep_closing_windows()
            )
            .map(drop),
            None => self.cpu.keep_closing_windows().await,
        }
    }

    /// Ends sampling and stores each open window.
    pub async fn stop(&self) -> Result<()> {
        let mut stopped = Ok(());
        for recorder in [&self.cpu].into_iter().chain(&self.waits) {
            stopped = stopped.and(recorder.stop().await);
        }
        stopped
    }
}
