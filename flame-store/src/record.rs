//! One window or roll-up as it is stored. A field's number and meaning never change.

use flame_profile::SampleStats;
use flame_profile::thin::Row;
use flame_proto::v1::{Frame, LabelSet};
use prost::Message;

use super::varints::{self, pack, unpack};
use crate::time::Span;

/// Numbers are kept column by column, and as differences, because that compresses best. A column
/// is a packed repeated field, held here as [`varints`].
#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(int64, tag = "1")]
    pub start: i64,
    #[prost(int64, tag = "2")]
    pub length_ns: i64,
    /// How long sampling ran.
    #[prost(uint64, tag = "3")]
    pub sampled_ns: u64,
    /// The length that windows were set to have.
    #[prost(uint64, tag = "4")]
    pub resolution_ns: u64,
    #[prost(message, required, tag = "5")]
    pub stats: SampleStats,
    #[prost(message, required, tag = "6")]
    pub additions: Additions,
    #[prost(message, required, tag = "7")]
    pub rows: Rows,
    /// How many windows a roll-up sums; 0 in a window.
    #[prost(uint64, tag = "8")]
    pub summed_windows: u64,
    /// Set by format 1, in a roll-up whose rare stacks have `[shortened]` for some of their callers
    /// and whose minor threads have no `pid` or `thread`; and in what has summed such a one.
    #[prost(bool, tag = "9")]
    pub is_shortened: bool,
    /// The label set of the daemon's labels, where there is no row to have them. Not in format 1.
    #[prost(uint32, optional, tag = "20")]
    pub idle_labels: Option<u32>,
}

/// New entries of the shard's tables. Frames are numbered from 0; names, stacks and label sets from
/// 1, because their 0 is the empty one.
#[derive(Clone, PartialEq, Message)]
pub struct Additions {
    /// Format 1 has this in place of `text`.
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    pub frames: Vec<Frame>,
    /// Format 1 has this in place of `labels`.
    #[prost(message, repeated, tag = "3")]
    pub label_sets: Vec<LabelSet>,
    /// For each stack, its own number less that of its callers.
    #[prost(bytes = "vec", tag = "4")]
    pub stack_callers: Vec<u8>,
    /// For each stack, its innermost frame.
    #[prost(bytes = "vec", tag = "5")]
    pub stack_frames: Vec<u8>,
    /// The names, one after the other.
    #[prost(bytes = "vec", tag = "6")]
    pub text: Vec<u8>,
    #[prost(bytes = "vec", tag = "7")]
    pub name_lengths: Vec<u8>,
    /// For each label set its length, and then each key and value. Most values that are not old are
    /// pids, so one above all before it in this column is twice the difference plus one. Any other
    /// is twice its number.
    #[prost(bytes = "vec", tag = "8")]
    pub labels: Vec<u8>,
}

/// The weights of each (label set, stack), in order of stack.
#[derive(Clone, PartialEq, Message)]
pub struct Rows {
    /// Each row's stack less that of the row before.
    #[prost(bytes = "vec", tag = "1")]
    pub stack_steps: Vec<u8>,
    /// Each row's label set, or with `last_label_set` twice that, or twice its distance from the
    /// last plus one. Lasting processes have the first sets, and brief ones the last.
    #[prost(bytes = "vec", tag = "2")]
    pub label_sets: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub samples: Vec<u8>,
    /// The time that a sample stands for.
    #[prost(uint64, tag = "4")]
    pub period_ns: u64,
    /// Each row's time. Empty when all are their samples times the period.
    #[prost(bytes = "vec", tag = "5")]
    pub times_ns: Vec<u8>,
    /// Each row's variance from thinning, over its time, in periods. Empty when none has any.
    #[prost(bytes = "vec", tag = "6")]
    pub grains: Vec<u8>,
    /// Not in format 1.
    #[prost(uint32, optional, tag = "7")]
    pub last_label_set: Option<u32>,
}

impl Record {
    /// In the order that a [`pack`](crate::pack) has them.
    pub fn columns(&mut self) -> [&mut Vec<u8>; 10] {
        let (additions, rows) = (&mut self.additions, &mut self.rows);
        [
            &mut additions.text,
            &mut additions.name_lengths,
            &mut additions.labels,
            &mut additions.stack_callers,
            &mut additions.stack_frames,
            &mut rows.stack_steps,
            &mut rows.label_sets,
            &mut rows.samples,
            &mut rows.times_ns,
            &mut rows.grains,
        ]
    }

    pub fn span(&self) -> Span {
        Span {
            start: self.start,
            end: self.start.saturating_add(self.length_ns),
        }
    }
}

impl Rows {
    pub fn new(mut rows: Vec<Row>) -> Self {
        rows.sort_unstable_by_key(|row| (row.stack, row.labels));
        let (samples, time) = (|row: &Row| row.samples as u64, |row: &Row| row.time as u64);
        let period = (rows.iter()).find_map(|row| time(row).checked_div(samples(row)));
        let period_ns = period.unwrap_or(0);
        let regular = |row: &Row| samples(row).checked_mul(period_ns) == Some(time(row));
        let grain = |row: &Row| {
            let periods = row.variance / row.time.max(1.0) / period_ns.max(1) as f64;
            // Rounded up, but not for the error of a division.
            (periods * (1.0 - 1e-9)).ceil() as u64
        };
        let column = |is_needed: bool, of: &dyn Fn(&Row) -> u64| match is_needed {
            true => pack(rows.iter().map(of)),
            false => Vec::new(),
        };
        let last = rows.iter().map(|row| row.labels).max().unwrap_or(0);
        let label_set = |row: &Row| (2 * row.labels).min(2 * (last - row.labels) + 1);
        let mut previous = 0;
        let step = |row: &Row| row.stack - std::mem::replace(&mut previous, row.stack);
        Self {
            stack_steps: pack(rows.iter().map(step)),
            label_sets: pack(rows.iter().map(label_set)),
            last_label_set: Some(last),
            samples: pack(rows.iter().map(samples)),
            period_ns,
            times_ns: column(!rows.iter().all(regular), &time),
            grains: column(rows.iter().any(|row| row.variance > 0.0), &grain),
        }
    }

    pub fn are_thinned(&self) -> bool {
        !self.grains.is_empty()
    }

    /// The most time that one sample stands for.
    pub fn longest_period_ns(&self) -> u64 {
        if self.times_ns.is_empty() {
            return self.period_ns;
        }
        let periods = self
            .iter()
            .filter_map(|row| (row.time as u64).checked_div(row.samples as u64));
        periods.max().unwrap_or(0)
    }

    /// Whether the columns are equally long and name only entries below these counts.
    pub fn fit(&self, stacks: usize, label_sets: usize) -> bool {
        let count = varints::count(&self.stack_steps);
        let last_stack = unpack(&self.stack_steps).fold(0, u64::saturating_add);
        [&self.label_sets, &self.samples].map(|column| varints::count(column)) == [count; 2]
            && [&self.times_ns, &self.grains]
                .iter()
                .all(|column| [0, count].contains(&varints::count(column)))
            && last_stack < stacks as u64
            && self.label_sets().all(|set| set < label_sets as u64)
    }

    fn label_sets(&self) -> impl Iterator<Item = u64> {
        unpack(&self.label_sets).map(|code| match self.last_label_set {
            None => code,
            Some(_) if code % 2 == 0 => code / 2,
            Some(last) => u64::from(last).wrapping_sub(code / 2),
        })
    }

    /// The rows, which must [`fit`](Self::fit).
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Row> {
        let (mut times, mut grains) = (unpack(&self.times_ns), unpack(&self.grains));
        let (mut stack, period) = (0, self.period_ns as f64);
        let columns = unpack(&self.stack_steps)
            .zip(self.label_sets())
            .zip(unpack(&self.samples));
        columns.map(move |((step, labels), samples)| {
            stack += step as u32;
            let samples = samples as f64;
            let time = times.next().map_or(samples * period, |time| time as f64);
            Row {
                stack,
                labels: labels as u32,
                samples,
                time,
                variance: (grains.next()).map_or(0.0, |it| it as f64 * period.max(1.0) * time),
            }
        })
    }
}
