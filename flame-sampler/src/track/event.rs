//! What the kernel reports of processes.

use super::map_entry::MapEntry;

pub(crate) struct Event {
    /// Monotonic nanoseconds.
    pub time: u64,
    pub pid: u32,
    pub change: Change,
}

pub(crate) enum Change {
    Fork {
        parent: u32,
    },
    Exec {
        /// The start of the name of the file that was executed, ending at the first zero byte.
        name: [u8; 16],
    },
    Map {
        thread: u32,
        entry: MapEntry,
    },
    /// Other threads may go on.
    MainThreadExit,
    /// The kernel dropped this many events, of any processes.
    Lost(u64),
}
