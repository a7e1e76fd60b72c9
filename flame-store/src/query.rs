//! Summing the windows of a time range: by their numbers within a shard, and only then by name.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Weak},
    thread,
};

use flame_profile::label;

use super::{
    Answer, Shard, Store, Window,
    dictionary::Dictionary,
    import,
    manifest::Manifest,
    part::Part,
    plan::Plan,
    reading::{Period, Stage},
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
        thread::scope(|scope| {
            let mut begun = VecDeque::new();
            loop {
                while begun.len() < plan.reads_at_once
                    && !query.is_abandoned()
                    && let Some(stage) = self.next_stage(&mut next, query, &plan)
                {
                    begun.push_back(stage.begin(scope, query, plan));
                }
                let Some(oldest) = begun.pop_front() else {
                    break;
                };
                for reading in oldest() {
                    reading.add_to(&mut answer);
                    if answer.keep_small(plan.economy) {
                        plan.prefer_rollups();
                    }
                }
            }
        });
        if let Some(window) = &self.open {
            let mut record = Dictionary::from(Tables::default()).record(window);
            let (mut tables, mut part) = (Tables::default(), Part::new(query, plan));
            tables.extend(&mut record).expect("a new record is sound");
            part.add(&tables, &record);
            part.thin(&tables);
            part.finish(&tables, &mut answer);
        }
        answer.drop_unneeded_variances();
        answer
    }

    /// The first in the range from shard `next` on, which then is the one after it.
    fn next_stage(&self, next: &mut u64, query: &Query, plan: &Plan) -> Option<Stage<'_>> {
        let is_in_range = |it: &Period| it.manifest.span.is_some_and(|it| it.overlaps(query.range));
        let (&first, _) = self.periods.range(*next..).find(|it| is_in_range(it.1))?;
        let (day, last) = self.day_from(first, plan).unzip();
        *next = last.unwrap_or(first) + 1;
        let periods = self.periods.range(first..*next).map(|it| it.1).collect();
        Some(Stage { day, periods })
    }

    /// The day that starts with shard `first`, if it can stand for its shards, and its last one.
    fn day_from(&self, first: u64, plan: &Plan) -> Option<(&Shard, u64)> {
        let day = super::numbered(&self.days, first)?;
        let manifest = day.manifest();
        manifest.span.filter(|&span| plan.takes_day(span))?;
        let mut summed = Manifest::default();
        let (&last, _) = self.periods.range(first..).find(|(_, period)| {
            summed = [summed, period.manifest].into_iter().sum();
            summed.windows >= manifest.windows
        })?;
        (summed == manifest).then_some((day, last))
    }
}
