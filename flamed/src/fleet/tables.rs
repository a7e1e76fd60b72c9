//! The tables, at version 2.
//!
//! A row of `windows` is a whole window, so it arrives whole or not at all. One that is sent twice
//! has the same key and goes to the same shard, and queries read with `FINAL`.
//!
//! Its samples are in *groups*, one for each process's labels and period. A column such as `comm`
//! has an item for each group, and one such as `stacks` an array for each. The first group has the
//! period 0, the stack 0 and, for samples, the microseconds that were sampled. So one scan gives
//! both sides of a rate, though windows keep arriving.
//!
//! An id is the first 8 bytes of a SHA-256: of a frame's columns, or of the ids of a stack's frames.
//! `stacks` and `frames` have all that an hour's windows use under that hour. So a look-up reads
//! little of them, and a day can be dropped from all tables at once.
//!
//! `leaves` has for each stack a number that only those share which end in the same frame.
//!
//! Version 2 adds the columns of [`THINNING`] and leaves those of [`OUTLINES`] empty. In all else a
//! row of version 1 is one of version 2, so daemons of both can write side by side. Where
//! `shortened_ns` is set, a roll-up of store format 1 has `[shortened]` for some callers.

use flame_profile::label;

use crate::time::{SECOND, Span, WallTime};

pub const VERSION: u32 = 2;
/// What `versions` says. A daemon stops at tables that say more than it knows.
pub const OLDEST_WRITER: u32 = 1;

pub const TICKS_AN_HOUR: u32 = 360;
pub const TICKS_A_DAY: u32 = 24 * TICKS_AN_HOUR;

/// The stack of the group that tells how long a window sampled.
pub const SAMPLED_TIME: u64 = 0;

/// Each has a column of its name. Any other label is the same all through a window.
pub const PROCESS_LABELS: [&str; 9] = [
    label::PID,
    label::COMM,
    label::THREAD,
    label::UID,
    label::OWNER,
    label::CGROUP,
    label::UNIT,
    label::CONTAINER,
    label::POD,
];

/// The tens of seconds since 1970.
pub fn tick(time: WallTime) -> u32 {
    (time.max(0) / (10 * SECOND)) as u32
}

/// The condition for the windows whose midpoints are in `range`.
pub fn within(range: Span) -> String {
    let (first, last) = (tick(range.start), tick(range.end.saturating_sub(1)));
    let Span { start, end } = range;
    format!("tick >= {first} AND tick <= {last} AND middle_ns >= {start} AND middle_ns < {end}")
}

#[derive(Clone, Copy)]
pub struct Table {
    pub name: &'static str,
    /// As `name Type`, between commas.
    pub columns: &'static str,
    /// The days since 1970.
    pub day: &'static str,
    pub key: &'static str,
    /// Rows for each entry of the index.
    pub granule: u32,
}

pub const WINDOWS: Table = Table {
    name: "windows",
    columns: "tick UInt32, store UInt64, id UInt64, \
        start_ns Int64, middle_ns Int64, end_ns Int64, summed UInt64, resolution_ns UInt64, \
        period_ns UInt64, shortened_ns UInt64, row_count UInt64, \
        stats Array(UInt64), host String, label_keys Array(String), label_values Array(String), \
        pid Array(String), comm Array(String), thread Array(String), uid Array(String), \
        owner Array(String), cgroup Array(String), unit Array(String), container Array(String), \
        pod Array(String), period Array(UInt64), stacks Array(Array(UInt64)), \
        leaves Array(Array(UInt64)), samples Array(Array(UInt32))",
    day: "intDiv(tick, 8640)",
    key: "tick, store, id",
    granule: 128,
};

/// Further columns of `windows`, for thinned minutes. A stack's variance is its samples times its
/// grain, and `grain_ns` is the time of the largest grain.
pub const THINNING: &str = "grain_ns UInt64, grains Array(Array(UInt32))";
/// Further columns of `windows` that version 1 writes, and nothing reads.
pub const OUTLINES: &str = "outlined_ns UInt64, outlines Array(Array(UInt64))";

/// A stack is the one in `base`, unless that is 0, and then `frames`. Most are `rare`, and a base
/// never is. `store` only chooses the shard.
pub const STACKS: Table = Table {
    name: "stacks",
    columns: "hour UInt32, store UInt64, id UInt64, rare UInt8, base UInt64, frames Array(UInt64)",
    day: "intDiv(hour, 24)",
    key: "hour, rare, id",
    granule: 256,
};

/// `kind` is a `flame.v1.FrameKind`, and `code_offset` is -1 where it is not known.
pub const FRAMES: Table = Table {
    name: "frames",
    columns: "hour UInt32, store UInt64, id UInt64, name String, module String, file String, \
        line UInt32, code_offset Int64, kind UInt8, inlined UInt8",
    day: "intDiv(hour, 24)",
    key: "hour, id",
    granule: 256,
};

/// Each refers only to those after it.
pub const TABLES: [Table; 3] = [WINDOWS, STACKS, FRAMES];

/// The statement that rows with these lists of columns follow, for the table of this full name.
pub fn insert_into(table: &str, columns: &[&str]) -> String {
    let columns = columns.iter().flat_map(|it| it.split(", "));
    let names = Vec::from_iter(columns.filter_map(|column| column.split(' ').next()));
    format!("INSERT INTO {table} ({}) FORMAT RowBinary", names.join(","))
}
