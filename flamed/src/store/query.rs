//! Summing the windows of a time range: by their numbers within a shard, and only then by name.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Answer, Shard, ShardError, Store, Window,
    dictionary::Dictionary,
    export::Exporter,
    import,
    manifest::Manifest,
    plan::{Plan, Source},
    record::Record,
    sum::Sum,
    tables::Tables,
};
use crate::{filter::Filter, time::Span};

/// Bounds the daemon's memory: an answer with more rows goes on with shortened stacks.
const MOST_WHOLE_ROWS: usize = 250_000;

/// Which samples to sum.
pub struct Query {
    pub range: Span,
    pub filters: Vec<Filter>,
    /// About how many stretches of time to keep apart; 0 for none.
    pub slices: u32,
    /// Whether to read windows where roll-ups would be quicker.
    pub whole_stacks: bool,
}

/// The history that existed at one moment.
pub struct Snapshot {
    /// By shard number.
    periods: BTreeMap<u64, Period>,
    imports: Vec<Arc<Shard>>,
    open: Option<Window>,
}

/// A shard, its roll-up or both. They hold the same samples, so only one is ever summed.
struct Period {
    manifest: Manifest,
    windows: Option<Arc<Shard>>,
    rollup: Option<Arc<Shard>>,
}

impl Snapshot {
    pub(super) fn new(store: &Store) -> Self {
        let mut periods = BTreeMap::new();
        let windows = store.shards.iter().map(|shard| (shard, true));
        for (shard, is_windows) in windows.chain(store.rollups.iter().map(|it| (it, false))) {
            let manifest = shard.manifest();
            if manifest.windows == 0 {
                continue;
            }
            let period = periods.entry(shard.number()).or_insert(Period {
                manifest,
                windows: None,
                rollup: None,
            });
            let place = if is_windows {
                &mut period.windows
            } else {
                &mut period.rollup
            };
            *place = Some(shard.clone());
        }
        Self {
            periods,
            imports: store.imports.clone(),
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
        let readable = self.periods.values().filter(|period| {
            (period.windows.iter().chain(&period.rollup)).any(|shard| shard.is_in_service())
        });
        let stored = readable.filter_map(|period| period.manifest.span);
        let open = self.open.as_ref().map(|window| window.span);
        stored.chain(open).reduce(Span::hull)
    }

    /// A shard that cannot be read is left out whole, with a warning.
    pub fn answer(&self, query: &Query) -> Answer {
        let mut answer = Answer::new();
        if import::answer(&self.imports, query, &mut answer) {
            return answer;
        }
        let mut plan = Plan::new(query, self.span());
        let wants_whole_stacks = plan.wants_whole_stacks;
        for period in self.periods.values() {
            if answer.profile.rows().len() > MOST_WHOLE_ROWS {
                plan.economize();
            }
            period.add_to(&mut answer, query, &plan);
        }
        if let Some(window) = &self.open {
            let mut record = Dictionary::from(Tables::default()).record(window);
            let (mut tables, mut sum) = (Tables::default(), ShardSum::new(query, &plan));
            tables.extend(&mut record).expect("a new record is sound");
            sum.add(&tables, &record);
            sum.finish(&tables, usize::MAX, &mut answer);
        }
        if wants_whole_stacks && answer.is_shortened {
            answer.warn(
                "part of the range lacks the callers of rare stacks and the pids of minor \
                 processes, so filters on those miss samples; choose a shorter or newer range"
                    .into(),
            );
        }
        answer
    }
}

impl Period {
    fn add_to(&self, answer: &mut Answer, query: &Query, plan: &Plan) {
        let Some(span) = self.manifest.span.filter(|span| span.overlaps(query.range)) else {
            return;
        };
        let mut failures: Vec<(Source, &Shard, ShardError)> = Vec::new();
        let mut is_read = false;
        for source in plan.sources(span) {
            let mut sum = ShardSum::new(query, plan);
            let visit = |tables: &Tables, record: &Record| sum.add(tables, record);
            let (shard, read) = match (source, &self.windows, &self.rollup) {
                (Source::Windows, Some(shard), _) => {
                    (shard, shard.read(self.manifest.windows, visit))
                }
                (Source::Rollup(level), _, Some(shard)) => (shard, level.read(shard, visit)),
                _ => continue,
            };
            match read {
                Ok(tables) => {
                    sum.finish(&tables, plan.detail(source), answer);
                    is_read = true;
                    break;
                }
                Err(error) => failures.push((source, shard, error)),
            }
        }
        for (source, shard, error) in failures {
            // Windows that stand in for their roll-up lose nothing.
            if !is_read || source == Source::Windows {
                answer.report(shard, &error, is_read);
            }
        }
    }
}

/// One shard's part of an answer, kept apart until the whole shard has proved sound.
struct ShardSum<'a> {
    query: &'a Query,
    plan: &'a Plan,
    /// Whether each label set passes the filters.
    passes: Vec<bool>,
    slices: BTreeMap<Option<i64>, Sum>,
    covered: Vec<Span>,
}

impl<'a> ShardSum<'a> {
    fn new(query: &'a Query, plan: &'a Plan) -> Self {
        Self {
            query,
            plan,
            passes: Vec::new(),
            slices: BTreeMap::new(),
            covered: Vec::new(),
        }
    }

    fn add(&mut self, tables: &Tables, record: &Record) {
        let span = record.span();
        if self.query.range.overlaps(span) {
            self.covered.push(span);
        }
        if !self.query.range.holds_midpoint_of(span) {
            return;
        }
        for set in self.passes.len()..tables.label_sets.len() {
            let mut filters = self.query.filters.iter();
            self.passes
                .push(filters.all(|filter| filter.passes(tables.labels(set))));
        }
        let slice = self.slices.entry(self.plan.slice_of(span));
        (slice.or_insert_with(|| Sum::new(span))).add(record, |set| self.passes[set as usize]);
    }

    fn finish(self, tables: &Tables, detail: usize, answer: &mut Answer) {
        answer.covered.extend(self.covered);
        for (&slice, sum) in &self.slices {
            answer.count(sum, slice);
        }
        let mut exporter = Exporter::new(tables, &mut answer.profile);
        for (slice, sum) in self.slices {
            answer.is_shortened |= exporter.add(&sum.rows, detail, slice);
        }
    }
}
