//! Summing the windows of a time range: by their numbers within a shard, and only then by name.

use std::{sync::Arc, time::Duration};

use flame_profile::Profile;
use flame_proto::v1::SampleStats;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{
    Shard, ShardError, Window,
    dictionary::Dictionary,
    manifest::Manifest,
    record::Record,
    tables::{Exporter, Tables},
};
use crate::{filter::Filter, time::Span};

/// Which samples to sum.
pub struct Query {
    pub range: Span,
    pub filters: Vec<Filter>,
}

/// The sum of the windows whose midpoints are in a range.
pub struct Answer {
    pub profile: Profile,
    pub windows: u64,
    /// The hull of those windows.
    pub resolved: Option<Span>,
    pub resolution: Duration,
    /// Before the filters.
    pub stats: SampleStats,
    /// Every window that overlaps the range, summed or not.
    pub covered: Vec<Span>,
    pub warnings: Vec<String>,
}

/// The windows that existed at one moment.
pub struct Snapshot {
    shards: Vec<(Arc<Shard>, Manifest)>,
    open: Option<Window>,
}

impl Snapshot {
    pub(super) fn new(shards: &[Arc<Shard>]) -> Self {
        let shards = shards.iter().map(|shard| (shard.clone(), shard.manifest()));
        Self {
            shards: shards.collect(),
            open: None,
        }
    }

    /// Adds a window that is not stored yet.
    pub fn with_open_window(self, window: Window) -> Self {
        Self {
            open: Some(window),
            ..self
        }
    }

    /// The hull of all windows.
    pub fn span(&self) -> Option<Span> {
        let shards = self
            .shards
            .iter()
            .filter(|(shard, _)| shard.is_in_service());
        let stored = shards.filter_map(|(_, manifest)| manifest.span);
        let open = self.open.as_ref().map(|window| window.span);
        stored.chain(open).reduce(Span::hull)
    }

    /// A shard that cannot be read is left out whole, with a warning.
    pub fn answer(&self, query: &Query) -> Answer {
        let mut answer = Answer::new();
        for (shard, manifest) in &self.shards {
            if !manifest.span.is_some_and(|span| span.overlaps(query.range)) {
                continue;
            }
            let mut sum = ShardSum::new(query);
            match shard.read(manifest.windows, |tables, record| sum.add(tables, record)) {
                Ok(tables) => sum.finish(&tables, &mut answer),
                Err(error) => answer.warnings.extend(warning(shard, &error)),
            }
        }
        if let Some(window) = &self.open {
            let mut record = Dictionary::from(Tables::default()).record(window);
            let (mut tables, mut sum) = (Tables::default(), ShardSum::new(query));
            tables.extend(&mut record).expect("a new record is sound");
            sum.add(&tables, &record);
            sum.finish(&tables, &mut answer);
        }
        answer
    }
}

fn warning(shard: &Shard, error: &ShardError) -> Option<String> {
    if shard.is_set_aside() {
        let path = shard.path_if_damaged().display();
        return Some(format!(
            "damaged history is left out; it was moved to {path}"
        ));
    }
    let unreadable = || format!("history that cannot be read now is left out: {error}");
    shard.is_in_service().then(unreadable)
}

impl Answer {
    fn new() -> Self {
        let mut profile = Profile::cpu();
        profile.duration = Some(Duration::ZERO);
        Self {
            profile,
            windows: 0,
            resolved: None,
            resolution: Duration::ZERO,
            stats: SampleStats::default(),
            covered: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn count(&mut self, window: &Record) {
        let span = window.span();
        self.windows += 1;
        self.resolved = Some(self.resolved.map_or(span, |resolved| resolved.hull(span)));
        self.resolution = self
            .resolution
            .max(Duration::from_nanos(window.resolution_ns));
        self.stats += window.stats;
        *self.profile.duration.get_or_insert_default() += Duration::from_nanos(window.sampled_ns);
    }
}

/// One shard's part of an answer, kept apart until the whole shard has proved sound.
struct ShardSum<'a> {
    query: &'a Query,
    /// Whether each label set passes the filters.
    passes: Vec<bool>,
    /// (label set, stack) to samples and time.
    rows: IndexMap<(u32, u32), [f64; 2], RandomState>,
    /// The windows summed, without their rows.
    summed: Vec<Record>,
    covered: Vec<Span>,
}

impl<'a> ShardSum<'a> {
    fn new(query: &'a Query) -> Self {
        Self {
            query,
            passes: Vec::new(),
            rows: IndexMap::default(),
            summed: Vec::new(),
            covered: Vec::new(),
        }
    }

    fn add(&mut self, tables: &Tables, record: &Record) {
        if self.query.range.overlaps(record.span()) {
            self.covered.push(record.span());
        }
        if !self.query.range.holds_midpoint_of(record.span()) {
            return;
        }
        for set in self.passes.len()..tables.label_sets.len() {
            let mut filters = self.query.filters.iter();
            self.passes
                .push(filters.all(|filter| filter.passes(tables.labels(set))));
        }
        for row in record
            .rows
            .iter()
            .filter(|row| self.passes[row.labels as usize])
        {
            let [samples, time] = self.rows.entry((row.labels, row.stack)).or_default();
            *samples += row.samples as f64;
            *time += row.time_ns as f64;
        }
        self.summed.push(Record {
            additions: Default::default(),
            rows: Default::default(),
            ..*record
        });
    }

    fn finish(self, tables: &Tables, answer: &mut Answer) {
        answer.covered.extend(self.covered);
        for window in &self.summed {
            answer.count(window);
        }
        let mut exporter = Exporter::new(tables, &mut answer.profile);
        for ((labels, stack), values) in self.rows {
            exporter.add(labels, stack, &values);
        }
    }
}
