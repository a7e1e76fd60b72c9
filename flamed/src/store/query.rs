//! Summing the windows of a time range: by their numbers within a shard, and only then by name.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Answer, Shard, ShardError, Store, Window,
    dictionary::Dictionary,
    import,
    manifest::Manifest,
    part::Part,
    plan::{Plan, Source},
    record::Record,
    rollup::DAYS,
    tables::Tables,
};
use crate::{filter::Filter, time::Span};

/// Which samples to sum.
pub struct Query {
    pub range: Span,
    pub filters: Vec<Filter>,
    /// About how many stretches of time to keep apart; 0 for none.
    pub slices: u32,
    /// Whether to read windows where roll-ups would be quicker.
    pub whole_stacks: bool,
    /// Whether rare functions, pids and threads may be given up to make a large answer small.
    pub overview: bool,
    /// The keys of the labels to keep, or none for all.
    pub label_keys: Vec<String>,
}

/// The history that existed at one moment.
pub struct Snapshot {
    /// By shard number.
    periods: BTreeMap<u64, Period>,
    days: Vec<Arc<Shard>>,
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
            days: store.days.clone(),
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

    /// For a client who may not know of them.
    pub fn without_imports(self) -> Self {
        Self {
            imports: Vec::new(),
            ..self
        }
    }

    /// The hull of each shard, in order of writing.
    pub fn shard_spans(&self) -> impl Iterator<Item = Span> {
        self.periods
            .values()
            .filter_map(|period| period.manifest.span)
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
        let mut next = 0;
        for (&number, period) in &self.periods {
            plan.economize_if_full(answer.entries());
            if number < next {
                continue;
            }
            match self.add_day(number, &mut answer, query, &plan) {
                Some(last) => next = last + 1,
                None => period.add_to(&mut answer, query, &plan),
            }
        }
        if let Some(window) = &self.open {
            let mut record = Dictionary::from(Tables::default()).record(window);
            let (mut tables, mut part) = (Tables::default(), Part::new(query, &plan));
            tables.extend(&mut record).expect("a new record is sound");
            part.add(&tables, &record);
            part.finish(&tables, usize::MAX, &mut answer);
        }
        if query.needs_whole_stacks() && answer.is_shortened {
            let lacking = match plan.is_overview {
                true => "rare functions, the callers of rare stacks and all pids",
                false => "the callers of rare stacks and the pids of minor processes",
            };
            answer.warn(format!(
                "part of the range lacks {lacking}, so filters on those miss samples; choose a \
                 shorter or newer range"
            ));
        }
        answer
    }

    /// Adds the day that starts with shard `first`, if it can stand for its shards, and returns
    /// the number of its last.
    fn add_day(&self, first: u64, answer: &mut Answer, query: &Query, plan: &Plan) -> Option<u64> {
        let day = super::numbered(&self.days, first)?;
        let manifest = day.manifest();
        manifest.span.filter(|&span| plan.takes_day(span))?;
        let mut summed = Manifest::default();
        let (&last, _) = self.periods.range(first..).find(|(_, period)| {
            summed = [summed, period.manifest].into_iter().sum();
            summed.windows >= manifest.windows
        })?;
        if summed != manifest {
            return None;
        }
        let mut part = Part::new(query, plan);
        let tables = DAYS.read(day, query.range, |tables, record| part.add(tables, record));
        part.finish(&tables.ok()?, usize::MAX, answer);
        Some(last)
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
            let mut part = Part::new(query, plan);
            let visit = |tables: &Tables, record: &Record| part.add(tables, record);
            let (shard, read) = match (source, &self.windows, &self.rollup) {
                (Source::Windows, Some(shard), _) => {
                    (shard, shard.read(self.manifest, query.range, visit))
                }
                (Source::Rollup(level), _, Some(shard)) if level.is_in(shard) => {
                    (shard, level.read(shard, query.range, visit))
                }
                _ => continue,
            };
            match read {
                Ok(tables) => {
                    part.finish(&tables, plan.whole_rows(source), answer);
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
