//! Telling the kernel which code each process has mapped, and which runtime each program has.

use std::sync::{Mutex, MutexGuard, PoisonError};

use aya::maps::{HashMap, MapData};
use bytemuck::Zeroable;
use flame_ebpf::{Code, MAX_MAPPINGS, ProcessCode, ProgramRuntime, Task};
use flame_runtimes::Runtime;

type Entries = HashMap<MapData, u32, [u64; size_of::<ProcessCode>() / 8]>;

/// An entry that is missing, or that the kernel evicted, costs one walk in user space.
///
/// The default has no kernel program to tell.
#[derive(Default)]
pub(crate) struct ProcessMap(Option<Mutex<Entries>>);

impl ProcessMap {
    pub(super) fn new(entries: Entries) -> Self {
        Self(Some(Mutex::new(entries)))
    }

    /// `code` is ascending, and has at most [`MAX_MAPPINGS`] entries.
    pub fn insert(&self, task: &Task, generation: u64, code: &[Code], runtime: Option<Runtime>) {
        let unused = Code {
            start: i64::MAX as u64,
            end: i64::MAX as u64,
            ..Zeroable::zeroed()
        };
        let mut mappings = [unused; MAX_MAPPINGS];
        mappings[..code.len()].copy_from_slice(code);
        let entry = ProcessCode {
            start_time: task.start_time,
            exec_count: task.exec_count,
            generation,
            runtime: runtime.unwrap_or_else(Zeroable::zeroed),
            mappings,
        };
        if let Some(mut entries) = self.entries()
            && let Err(error) = entries.insert(task.pid, bytemuck::cast_ref(&entry), 0)
        {
            tracing::debug!(
                "cannot give the kernel the mappings of {}: {error}",
                task.pid
            );
        }
    }

    pub fn remove(&self, pid: u32) {
        // Most processes have no entry.
        let _ = self.entries().map(|mut entries| entries.remove(&pid));
    }

    fn entries(&self) -> Option<MutexGuard<'_, Entries>> {
        let entries = self.0.as_ref()?.lock();
        Some(entries.unwrap_or_else(PoisonError::into_inner))
    }
}

/// `None` has no kernel program to tell.
pub(crate) struct ProgramMap(
    pub(super) Option<HashMap<MapData, u64, [u64; size_of::<ProgramRuntime>() / 8]>>,
);

impl ProgramMap {
    /// An entry that is missing costs a process's first sample the frames of its runtime.
    pub fn insert(&mut self, program: u64, runtime: &ProgramRuntime) {
        let _ = (self.0.as_mut()).map(|it| it.insert(program, bytemuck::cast_ref(runtime), 0));
    }
}
