//! Telling the kernel which code each process has mapped.

use std::sync::{Mutex, MutexGuard, PoisonError};

use aya::maps::{HashMap, MapData};
use bytemuck::Zeroable;
use flame_ebpf::{Code, MAX_MAPPINGS, ProcessCode, Task};
use flame_unwind::walk::PythonLayout;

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
    pub fn insert(
        &self,
        task: &Task,
        generation: u64,
        code: &[Code],
        python: Option<PythonLayout>,
    ) {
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
            python: python.unwrap_or_else(Zeroable::zeroed),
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
