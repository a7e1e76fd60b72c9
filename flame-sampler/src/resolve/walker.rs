//! Finishing the walks that the kernel could not, and giving it what it lacked.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flame_ebpf::{Code, MAX_MAPPINGS};
use flame_unwind::walk::{self, PythonLayout, WalkEnd};
use foldhash::HashMap;

use super::python::Interpreters;
use super::tables::Tables;
use crate::kernel::{ProcessMap, TableMaps};
use crate::parser::{Parser, RETRY_AFTER};
use crate::sample::{Sample, UnwalkedStack};
use crate::track::{AddressSpace, MappedFile, Mapping};

/// Code that replaced other code may soon be replaced in turn, which the kernel learns too late. So
/// for this long its walks finish here, where each sample meets the mappings of its own moment.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// JITs keep their code in many small mappings between guard pages, which the kernel gets as one.
const MAX_JIT_GAP_BYTES: u64 = 64 << 10;

pub(super) struct Walker {
    tables: Tables,
    interpreters: Interpreters,
    processes: Arc<ProcessMap>,
    /// Processes with a file that the parser failed on, and since when.
    to_retry: HashMap<u32, Instant>,
}

impl Walker {
    pub fn new(maps: TableMaps) -> Self {
        Self {
            tables: Tables::new(maps.arena),
            interpreters: Interpreters::default(),
            processes: maps.processes,
            to_retry: HashMap::default(),
        }
    }

    pub fn prepare(&mut self, file: &MappedFile, parser: &mut Parser) {
        self.interpreters.prepare(file, parser);
        self.tables.get(file, parser);
    }

    /// Returns whether the stack lacks frames that the kernel could find if it tried again.
    pub fn finish(
        &mut self,
        sample: &mut Sample,
        rest: &UnwalkedStack,
        space: &AddressSpace,
        parser: &mut Parser,
    ) -> bool {
        let python = self.interpreters.find(space, parser);
        let lacks_python = python.is_some() && sample.python.entries.is_empty();
        if lacks_python {
            // Python frames cannot be read later, so the kernel must not wait for the tables.
            self.tell_kernel(sample, space, python);
        }
        sample.end = rest.walk(&mut sample.user_frames, space, |file, offset| {
            walk::find_rule(self.tables.get(file, parser)?, offset)
        });
        self.tell_kernel(sample, space, python);

        let has_failed = |file: &Arc<MappedFile>| {
            self.interpreters.has_failed_on(file)
                || self.tables.peek(file).is_some_and(|it| it.slot.is_err())
        };
        if space.files().any(has_failed) {
            self.to_retry
                .entry(sample.task.pid)
                .or_insert_with(Instant::now);
        }
        lacks_python || sample.end == WalkEnd::Unreadable
    }

    /// Sends the next walk of some processes here, since only that tries a failed file again.
    pub fn retry_failed_files(&mut self) {
        for (pid, _) in self
            .to_retry
            .extract_if(|_, since| since.elapsed() >= RETRY_AFTER)
        {
            self.processes.remove(pid);
        }
    }

    /// Keeps the tables that the kernel uses from being evicted.
    pub fn note_use<'a>(&mut self, frames: impl Iterator<Item = (&'a Arc<MappedFile>, u64)>) {
        let now = Instant::now();
        frames.for_each(|(file, _)| self.tables.note_use(file, now));
    }

    fn tell_kernel(&self, sample: &Sample, space: &AddressSpace, python: Option<PythonLayout>) {
        let code = self.code_for_kernel(space, sample.time);
        self.processes
            .insert(&sample.task, space.generation, &code, python);
    }

    /// The mappings that are ready to walk, or the most recently used if there are too many.
    fn code_for_kernel(&self, space: &AddressSpace, time: u64) -> Vec<Code> {
        let has_settled = |mapping: &&Mapping| {
            let age = Duration::from_nanos(time.saturating_sub(mapping.replaced_at));
            mapping.replaced_at == 0 || age > SETTLING_TIME
        };
        let now = Instant::now();
        let mut ready: Vec<(Code, Instant)> = Vec::new();
        for run in space.mappings().chunk_by(is_same_jit_region) {
            if !run.iter().all(|mapping| has_settled(&mapping)) {
                continue;
            }
            let (slot, last_used) = match run[0].file().map(|file| self.tables.peek(file)) {
                None => (None, now),
                Some(Some(entry)) => (entry.slot.ok(), entry.last_used),
                Some(None) => continue,
            };
            let code = Code {
                start: run[0].addresses.start,
                end: run[run.len() - 1].addresses.end,
                bias: run[0].bias,
                table: slot.map_or(0, |slot| slot.position),
                serial: slot.map_or(0, |slot| slot.serial),
            };
            ready.push((code, last_used));
        }
        if ready.len() > MAX_MAPPINGS {
            ready.sort_by_key(|(_, last_used)| Reverse(*last_used));
            ready.truncate(MAX_MAPPINGS);
            ready.sort_by_key(|(code, _)| code.start);
        }
        ready.into_iter().map(|(code, _)| code).collect()
    }
}

fn is_same_jit_region(low: &Mapping, high: &Mapping) -> bool {
    low.file().or(high.file()).is_none()
        && high.addresses.start - low.addresses.end <= MAX_JIT_GAP_BYTES
}
