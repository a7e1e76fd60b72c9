//! Whether what a late walk has found can have taken the place of what was sampled.

use super::layout::Offsets;
use crate::layout::{Runtime, mix};
use crate::process::Process;
use crate::reader::Site;

/// A collection, and the loading of the next class, take longer.
const PROMPT_NANOSECONDS: u64 = 5_000_000;
/// Among the counters that `jstat` reads. Its value is at the next multiple of eight.
const COUNTER: &[u8] = b"java.cls.unloadedClasses\0";
const MAX_COUNTERS_BYTES: usize = 64 << 10;

pub(super) fn may_have_replaced(
    runtime: &Runtime,
    at: &Offsets,
    site: &Site,
    process: &mut Process<'_>,
) -> bool {
    if site.walked_at.saturating_sub(site.sampled_at) < PROMPT_NANOSECONDS {
        return false;
    }
    let Some(unloaded @ 1..) = unloaded_classes(runtime, at, process) else {
        return false;
    };
    let now = bytemuck::cast::<_, [u32; 2]>(site.walked_at);
    let first_seen = process.table(mix(1, unloaded), || Some(now.into()));
    let first_seen = first_seen.and_then(|it| <[u32; 2]>::try_from(&*it).ok());
    bytemuck::cast::<_, u64>(first_seen.unwrap_or(now)) > site.sampled_at
}

/// `None` under `-XX:-UsePerfData`.
fn unloaded_classes(runtime: &Runtime, at: &Offsets, process: &mut Process<'_>) -> Option<u64> {
    let memory = process.memory;
    let counters: u64 = memory.field(runtime.base, at.counters)?;
    let offset = process.table(mix(2, counters), || {
        let name =
            memchr::memmem::find(&memory.bytes_up_to(counters, MAX_COUNTERS_BYTES)?, COUNTER)?;
        Some(vec![(name + COUNTER.len()).next_multiple_of(8) as u32])
    });
    memory.field(counters, *offset?.first()?)
}
