//! Summing the windows of a time range: by their numbers within a shard, and only then by name.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use flame_profile::label;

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
use crate::time::Span;
use flame_profile::select::LabelMatcher;

/// Which samples to sum.
pub struct Query {
    pub range: Span,
    pub filters: Vec<LabelMatcher>,
    /// About how many stretches of time to keep apart; 0 for none.
    pub slices: u32,
    /// Whether to read windows where roll-ups would be quicker.
    pub whole_stacks: bool,
    /// Whether slices need only their self weights, even with whole stacks.
    pub overview: bool,
    /// The keys of the labels to keep, or none for all.
    pub label_keys: Vec<String>,
    /// Alive while someone waits for the answer; `None` if someone always does.
    pub client: Option<Weak<()>>,
}

impl Query {
    /// Whether no one will read the answer, which may then be left unfinished.
    pub fn is_abandoned(&self) -> bool {
        (self.client.as_ref()).is_some_and(|client| client.strong_count() == 0)
    }

    pub(super) fn names_a_task(&self) -> bool {
        self.filters.iter().any(LabelMatcher::is_on_tasks)
    }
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
    fn shard_spans(&self) -> impl Iterator<Item = Span> {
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
        let imported = || {
            let mut answer = Answer::default();
            import::answer(&self.imports, query, &mut answer);
            answer.drop_unneeded_variances();
            answer
        };
        if query.filters.iter().any(|it| it.requires(label::IMPORT)) {
            return imported();
        }
        // An import can have a label that the host had before a restart, or gets after one.
        let mut own = self.sum_own_samples(query);
        if !query.filters.is_empty() && import::is_any_named(&self.imports, query) {
            if own.profile.is_empty() && !own.is_incomplete {
                return imported();
            }
            let advice = "choose one with --label import=NAME";
            own.warn(format!(
                "imports with the same label are left out; {advice}"
            ));
        }
        own
    }

    fn sum_own_samples(&self, query: &Query) -> Answer {
        let shards = self.shard_spans().filter(|it| it.overlaps(query.range));
        let mut plan = Plan::new(query, self.span(), &Vec::from_iter(shards));
        let (mut answer, mut next) = (Answer::default(), 0);
        for (&number, period) in &self.periods {
            if number < next || query.is_abandoned() {
                continue;
            }
            match self.add_day(number, &mut answer, query, &plan) {
                Some(last) => next = last + 1,
                None => period.add_to(&mut answer, query, &plan),
            }
            if answer.keep_small(plan.economy) {
                plan.prefer_rollups();
            }
        }
        if let Some(window) = &self.open {
            let mut record = Dictionary::from(Tables::default()).record(window);
            let (mut tables, mut part) = (Tables::default(), Part::new(query, &plan));
            tables.extend(&mut record).expect("a new record is sound");
            part.add(&tables, &record);
            part.finish(&tables, &mut answer);
        }
        answer.drop_unneeded_variances();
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
        part.finish(&tables.ok()?, answer);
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
                (Source::Rollup(level), _, Some(shard)) => {
                    (shard, level.read(shard, query.range, visit))
                }
                _ => continue,
            };
            match read {
                Ok(tables) => {
                    part.finish(&tables, answer);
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
