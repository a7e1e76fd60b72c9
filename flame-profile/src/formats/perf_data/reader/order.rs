//! Putting records in time order. perf empties one CPU's buffer after another, so a record can be
//! older than those of the round before it, but not than those of the round before that.

use super::records::Record;

/// Where a recording has no rounds, or huge ones, we make our own of this size.
const MAX_ROUND_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct TimeSorter {
    waiting: Vec<(u64, Record)>,
    round_bytes: usize,
    latest_of_last_round: u64,
}

impl TimeSorter {
    pub fn push(&mut self, time: u64, record: Record) {
        self.round_bytes += size_of::<(u64, Record)>() + record.body.len();
        self.waiting.push((time, record));
    }

    pub fn is_full(&self) -> bool {
        self.round_bytes > MAX_ROUND_BYTES
    }

    /// The records that no later one can precede, with their times.
    pub fn finish_round(&mut self) -> impl Iterator<Item = (u64, Record)> {
        self.waiting.sort_by_key(|(time, _)| *time);
        let count = (self.waiting).partition_point(|(time, _)| *time <= self.latest_of_last_round);
        self.latest_of_last_round = self.waiting.last().map_or(0, |(time, _)| *time);
        self.round_bytes = 0;
        self.waiting.drain(..count)
    }

    pub fn finish(&mut self) -> impl Iterator<Item = (u64, Record)> {
        self.latest_of_last_round = u64::MAX;
        self.finish_round()
    }
}
