//! Adding up records of one shard by their numbers, which is far cheaper than by name.

use std::time::Duration;

use flame_profile::SampleStats;
use flame_profile::thin::{self, Budget, Row, Thinning};
use flame_proto::v1::FrameKind;
use foldhash::HashMap;

use super::{record::Record, tables::Tables};
use crate::time::Span;

/// All of one or more records but their rows.
#[derive(Clone, Copy)]
pub struct Totals {
    pub span: Span,
    pub sampled: Duration,
    pub resolution: Duration,
    /// The most time that one sample stands for.
    pub period: Duration,
    pub windows: u64,
    /// Before any filter.
    pub stats: SampleStats,
    pub is_shortened: bool,
    pub idle_labels: Option<u32>,
}

impl Totals {
    pub fn of(record: &Record) -> Self {
        Self {
            span: record.span(),
            sampled: Duration::from_nanos(record.sampled_ns),
            resolution: Duration::from_nanos(record.resolution_ns),
            period: Duration::from_nanos(record.rows.longest_period_ns()),
            windows: record.summed_windows.max(1),
            stats: record.stats,
            is_shortened: record.is_shortened,
            idle_labels: record.idle_labels,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.span = self.span.hull(other.span);
        self.sampled += other.sampled;
        self.resolution = self.resolution.max(other.resolution);
        self.period = self.period.max(other.period);
        self.windows += other.windows;
        self.stats += other.stats;
        self.is_shortened |= other.is_shortened;
        self.idle_labels = self.idle_labels.and(other.idle_labels);
    }
}

/// One row for each (label set, stack), in order of first appearance.
#[derive(Default)]
pub struct Sum {
    rows: Vec<Row>,
    /// By stack, its first row's position plus one, or 0. Most stacks have no other row.
    first_rows: Vec<u32>,
    other_rows: HashMap<(u32, u32), u32>,
    /// Empty until it is thinned.
    heirs: Vec<u32>,
}

impl Sum {
    /// Returns the row's position.
    #[inline]
    pub fn add(&mut self, row: Row) -> usize {
        let (stack, new) = (row.stack as usize, self.rows.len());
        if stack >= self.first_rows.len() {
            self.first_rows.resize(stack + 1, 0);
        }
        let position = match (self.first_rows[stack] as usize).checked_sub(1) {
            Some(first) if self.rows[first].labels == row.labels => first,
            Some(_) => *self
                .other_rows
                .entry((row.labels, row.stack))
                .or_insert(new as u32) as usize,
            None => {
                self.first_rows[stack] = new as u32 + 1;
                new
            }
        };
        match self.rows.get_mut(position) {
            Some(sum) => {
                sum.samples += row.samples;
                sum.time += row.time;
                sum.variance += row.variance;
            }
            None => self.rows.push(row),
        }
        position
    }

    /// Thins a sum that is complete. `span` tells it from others with the same rows.
    pub fn thin(&mut self, tables: &Tables, budget: Budget, span: Span) -> Thinning {
        let kinds = tables.frames.iter().map(|frame| frame.kind());
        let table = thin::Table {
            stacks: &tables.stacks,
            is_kernel: kinds.map(|kind| kind == FrameKind::Kernel).collect(),
            labels: &|set| tables.labels(set as usize).collect(),
        };
        let outcome = thin::rows(&mut self.rows, &table, budget, span.start as u64);
        self.heirs = outcome.heirs;
        outcome.thinning
    }

    /// The position of the row that has this one's time.
    pub fn heir(&self, position: usize) -> usize {
        (self.heirs.get(position)).map_or(position, |&heir| heir as usize)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn row(&self, position: usize) -> Row {
        self.rows[position]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row> {
        self.rows.iter().copied()
    }
}

impl FromIterator<Row> for Sum {
    fn from_iter<Rows: IntoIterator<Item = Row>>(rows: Rows) -> Self {
        let mut sum = Self::default();
        for row in rows {
            sum.add(row);
        }
        sum
    }
}
