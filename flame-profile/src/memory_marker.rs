//! The last frames of the rows of a memory history that are no stack's resident memory.

/// Private memory whose first touch was not sampled.
pub const ORIGIN_UNKNOWN: &str = "[origin unknown]";
/// What the process shares with others. Of a service's processes, only the one with most has it.
pub const SHARED: &str = "[files and shared memory]";
/// Only in the store: bytes that the stack touched for the first time, whether they stayed or not.
pub const TOUCHED: &str = "[touched]";
/// Only in the store: the processes that the kernel killed for lack of memory.
pub const KILLED: &str = "[killed]";
/// What each of those weighs.
pub const WEIGHT_OF_A_KILL: f64 = (1 << 20) as f64;
