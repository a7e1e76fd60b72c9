//! Adding up records of one shard by their numbers, which is far cheaper than by name.

use std::time::Duration;

use flame_proto::v1::SampleStats;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::record::Record;
use crate::time::Span;

/// Samples and time.
pub type Weights = [u64; 2];

/// Weights by some key, in order of first appearance.
pub type Rows<Key> = IndexMap<Key, Weights, RandomState>;

pub fn add_to(sum: &mut Weights, weights: Weights) {
    *sum = [0, 1].map(|column| sum[column].saturating_add(weights[column]));
}

/// One or more records.
pub struct Sum {
    pub span: Span,
    pub sampled: Duration,
    pub resolution: Duration,
    pub windows: u64,
    /// Before any filter.
    pub stats: SampleStats,
    pub is_shortened: bool,
    /// By (label set, stack).
    pub rows: Rows<(u32, u32)>,
}

impl Sum {
    /// A sum to which a record of `span` is about to be added.
    pub fn new(span: Span) -> Self {
        Self {
            span,
            sampled: Duration::ZERO,
            resolution: Duration::ZERO,
            windows: 0,
            stats: SampleStats::default(),
            is_shortened: false,
            rows: Rows::default(),
        }
    }

    /// Adds the rows whose label sets pass.
    pub fn add(&mut self, record: &Record, passes: impl Fn(u32) -> bool) {
        self.span = self.span.hull(record.span());
        self.sampled += Duration::from_nanos(record.sampled_ns);
        self.resolution = (self.resolution).max(Duration::from_nanos(record.resolution_ns));
        self.windows += record.summed_windows.max(1);
        self.stats += record.stats;
        self.is_shortened |= record.is_shortened;
        for row in record.rows.iter().filter(|row| passes(row.labels)) {
            let sum = self.rows.entry((row.labels, row.stack)).or_default();
            add_to(sum, [row.samples, row.time_ns]);
        }
    }
}
