//! One window or roll-up as it is stored. A field's number and meaning never change.

use flame_proto::v1::{Frame, LabelSet, SampleStats};
use prost::Message;

use crate::time::Span;

/// Numbers are kept column by column, and as differences, because that compresses best.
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
    /// Whether rare stacks were shortened.
    #[prost(bool, tag = "9")]
    pub is_shortened: bool,
}

/// New entries of the shard's tables. Frames are numbered from 0; names, stacks and label sets from
/// 1, because their 0 is the empty one.
#[derive(Clone, PartialEq, Message)]
pub struct Additions {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    pub frames: Vec<Frame>,
    #[prost(message, repeated, tag = "3")]
    pub label_sets: Vec<LabelSet>,
    /// For each stack, its own number less that of its callers.
    #[prost(uint32, repeated, tag = "4")]
    pub stack_callers: Vec<u32>,
    /// For each stack, its innermost frame.
    #[prost(uint32, repeated, tag = "5")]
    pub stack_frames: Vec<u32>,
}

/// The weights of each (label set, stack), in order of stack.
#[derive(Clone, PartialEq, Message)]
pub struct Rows {
    /// Each row's stack less that of the row before.
    #[prost(uint32, repeated, tag = "1")]
    pub stack_steps: Vec<u32>,
    #[prost(uint32, repeated, tag = "2")]
    pub label_sets: Vec<u32>,
    #[prost(uint64, repeated, tag = "3")]
    pub samples: Vec<u64>,
    /// The time that a sample stands for.
    #[prost(uint64, tag = "4")]
    pub period_ns: u64,
    /// Each row's time. Empty when all are their samples times the period.
    #[prost(uint64, repeated, tag = "5")]
    pub times_ns: Vec<u64>,
}

/// One of [`Rows`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub stack: u32,
    pub labels: u32,
    pub samples: u64,
    pub time_ns: u64,
}

impl Record {
    pub fn span(&self) -> Span {
        Span {
            start: self.start,
            end: self.start.saturating_add(self.length_ns),
        }
    }
}

impl Rows {
    pub fn new(mut rows: Vec<Row>) -> Self {
        rows.sort_unstable();
        let period = rows
            .iter()
            .find_map(|row| row.time_ns.checked_div(row.samples));
        let period_ns = period.unwrap_or(0);
        let regular = |row: &Row| row.samples.checked_mul(period_ns) == Some(row.time_ns);
        let mut previous = 0;
        let step = |row: &Row| row.stack - std::mem::replace(&mut previous, row.stack);
        Self {
            stack_steps: rows.iter().map(step).collect(),
            label_sets: rows.iter().map(|row| row.labels).collect(),
            samples: rows.iter().map(|row| row.samples).collect(),
            period_ns,
            times_ns: if rows.iter().all(regular) {
                Vec::new()
            } else {
                rows.iter().map(|row| row.time_ns).collect()
            },
        }
    }

    /// Whether the columns are equally long and name only entries below these counts.
    pub fn fit(&self, stacks: usize, label_sets: usize) -> bool {
        let count = self.stack_steps.len();
        let last_stack: u64 = self.stack_steps.iter().copied().map(u64::from).sum();
        [self.label_sets.len(), self.samples.len()] == [count; 2]
            && [0, count].contains(&self.times_ns.len())
            && last_stack < stacks as u64
            && self.label_sets.iter().all(|&id| (id as usize) < label_sets)
    }

    /// The rows, which must [`fit`](Self::fit).
    pub fn iter(&self) -> impl Iterator<Item = Row> {
        let mut stack = 0;
        self.stack_steps
            .iter()
            .enumerate()
            .map(move |(index, step)| {
                stack += step;
                let samples = self.samples[index];
                let time_ns = self.times_ns.get(index).copied();
                Row {
                    stack,
                    labels: self.label_sets[index],
                    samples,
                    time_ns: time_ns.unwrap_or(samples.saturating_mul(self.period_ns)),
                }
            })
    }
}
