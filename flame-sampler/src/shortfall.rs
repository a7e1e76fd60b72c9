//! Counting what leaves samples in the profile but costs them names or callers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// For the whole process, whose samplers share its descriptors and its memory.
static TIMES: [AtomicU64; Shortfall::ALL.len()] = [const { AtomicU64::new(0) }; _];

/// A reason why some code could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortfall {
    /// The budget of open files was spent.
    OpenFiles,
    /// A file system, or a process's entry in `/proc`, took too long.
    SlowFiles,
    /// A file was not found for certain, had been overwritten, or made the parser fail.
    UnreadableFiles,
    /// A user's share of the parser's time was spent.
    ParserTime,
    /// The unwind tables in use did not fit their memory.
    UnwindTables,
    /// The memory for the names of generated code was spent.
    JitNames,
}

impl Shortfall {
    /// Every reason.
    pub const ALL: [Self; 6] = [
        Self::OpenFiles,
        Self::SlowFiles,
        Self::UnreadableFiles,
        Self::ParserTime,
        Self::UnwindTables,
        Self::JitNames,
    ];

    /// Its name in `flamectl status --json` and in the metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenFiles => "open_files",
            Self::SlowFiles => "slow_files",
            Self::UnreadableFiles => "unreadable_files",
            Self::ParserTime => "parser_time",
            Self::UnwindTables => "unwind_tables",
            Self::JitNames => "jit_names",
        }
    }

    /// How often any sampler of this process has met it.
    pub fn times(self) -> u64 {
        TIMES[self as usize].load(Relaxed)
    }

    /// Returns the new count.
    pub(crate) fn count(self) -> u64 {
        TIMES[self as usize].fetch_add(1, Relaxed) + 1
    }

    /// Counts it, and says that `budget` is spent each time that the count doubles.
    pub(crate) fn count_spent(self, budget: &str) {
        let times = self.count();
        if times.is_power_of_two() {
            tracing::warn!(
                "{budget} is spent, and has left code unread {times} times; its samples count, but \
                 may lack names or callers"
            );
        }
    }
}
