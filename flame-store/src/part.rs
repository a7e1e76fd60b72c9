//! One shard's part of an answer, kept apart until the shard has proved sound.

use std::collections::BTreeMap;

use flame_profile::{
    RARE_CALL,
    thin::{Exact, Row, Thinning},
};
use foldhash::HashMap;

use super::{
    Answer, Query,
    export::Exporter,
    plan::Plan,
    record::Record,
    sum::{Sum, Totals},
    tables::Tables,
};
use crate::time::{SECOND, Span};
use flame_profile::select::LabelMatcher;

pub struct Part<'a> {
    query: &'a Query,
    plan: Plan,
    /// By label set, for those that a summed row has.
    matches: Vec<Option<Match>>,
    /// By name, whether labels with that key are kept, for those that have been met.
    kept_keys: HashMap<u32, bool>,
    by_kept_labels: HashMap<Vec<(u32, u32)>, u32>,
    /// Kept for its allocation.
    kept_labels: Vec<(u32, u32)>,
    sum: Sum,
    slices: BTreeMap<Option<i64>, Slice>,
    covered: Vec<Span>,
    /// As the rows were stored.
    thinning: Thinning,
    /// What [`Part::thin`] has added to that.
    own_thinning: Thinning,
    lacks_tasks: bool,
}

/// What the filters make of a label set.
#[derive(Clone, Copy)]
struct Match {
    /// If it passes them, the first set that does and has the same kept labels.
    stand_in: Option<u32>,
    /// Whether it passes all but those on pids and threads, so that its rows may have taken the
    /// weight of some that are asked for.
    is_akin: bool,
    /// Whether it is akin, and lacks the pid or thread that is asked for.
    lacks_task: bool,
}

struct Slice {
    totals: Totals,
    shares: Vec<Share>,
    /// The time of its shortened records, before any filter.
    shortened_ns: f64,
}

/// What one record has added to a row of the sum.
struct Share {
    position: u32,
    samples: u32,
    time: f64,
}

impl<'a> Part<'a> {
    pub fn new(query: &'a Query, plan: Plan) -> Self {
        Self {
            query,
            plan,
            matches: Vec::new(),
            kept_keys: HashMap::default(),
            by_kept_labels: HashMap::default(),
            kept_labels: Vec::new(),
            sum: Sum::default(),
            slices: BTreeMap::new(),
            covered: Vec::new(),
            thinning: Thinning::default(),
            own_thinning: Thinning::default(),
            lacks_tasks: false,
        }
    }

    pub fn add(&mut self, tables: &Tables, record: &Record) {
        let span = record.span();
        if self.query.range.overlaps(span) {
            self.covered.push(span);
        }
        if !self.query.range.holds_midpoint_of(span) {
            return;
        }
        self.matches.resize(tables.set_count(), None);
        let (number, totals) = (self.plan.slice_of(span), Totals::of(record));
        let mut slice = match self.slices.remove(&number) {
            Some(mut slice) => {
                slice.totals.add(totals);
                slice
            }
            None => Slice {
                totals,
                shares: Vec::new(),
                shortened_ns: 0.0,
            },
        };
        for row in record.rows.iter() {
            let set = row.labels as usize;
            let found = self.matches[set].unwrap_or_else(|| self.match_of(tables, set));
            if record.is_shortened {
                slice.shortened_ns += row.time;
                self.lacks_tasks |= found.lacks_task;
            }
            if found.is_akin && row.variance > self.thinning.grain * row.time {
                self.thinning.grain = row.variance / row.time;
            }
            let Some(labels) = found.stand_in else {
                continue;
            };
            let position = self.sum.add(Row { labels, ..row }) as u32;
            let (samples, time) = (row.samples as u32, row.time);
            match slice.shares.last_mut() {
                _ if number.is_none() => {}
                Some(last) if last.position == position => {
                    last.samples = last.samples.saturating_add(samples);
                    last.time += time;
                }
                _ => slice.shares.push(Share {
                    position,
                    samples,
                    time,
                }),
            }
        }
        self.slices.insert(number, slice);
    }

    /// Thins a complete part as a whole, if the plan says so.
    pub fn thin(&mut self, tables: &Tables) {
        let span = (self.slices.values().map(|it| it.totals.span)).reduce(Span::hull);
        let budget = span.and_then(|span| self.plan.budget_of_shard(span));
        if let Some((budget, first)) = budget.zip(self.slices.values().next()) {
            self.own_thinning = self.sum.thin(tables, budget, first.totals.span);
        }
    }

    /// Adds the part to the answer, with each slice thinned if the plan says so.
    pub fn finish(mut self, tables: &Tables, answer: &mut Answer) {
        if self.thinning.is_thinned() && self.query.names_a_task() {
            self.thinning.exact = Exact::Nothing;
        }
        answer.thinning.include(self.thinning);
        answer.lacks_tasks |= self.lacks_tasks;
        answer.covered.append(&mut self.covered);

        let (economy, mut thinning) = (self.plan.economy, self.own_thinning);
        let mut exporter = Exporter::new(tables, &mut answer.profile, &self.query.label_keys);
        let mut seconds = Vec::new();
        let slice_rows: Vec<_> = match economy.of_slices(self.sum.len(), self.slices.len()) {
            Some(budget) => (self.slices.values())
                .map(|slice| {
                    let mut sum = slice.sum(&self.sum);
                    thinning.include(sum.thin(tables, budget, slice.totals.span));
                    let times = sum.rows().map(|row| row.time);
                    seconds_by_row(exporter.add(&sum).into_iter().zip(times), &mut seconds)
                })
                .collect(),
            None => {
                let rows = exporter.add(&self.sum);
                let placed = |share: &Share| (rows[share.position as usize], share.time);
                (self.slices.values())
                    .map(|slice| seconds_by_row(slice.shares.iter().map(placed), &mut seconds))
                    .collect()
            }
        };
        answer.count_thinning(thinning);
        for ((number, part), mut rows) in self.slices.into_iter().zip(slice_rows) {
            if let Some(slice) = answer.count(part.totals, number) {
                slice.hidden_seconds += RARE_CALL * part.shortened_ns / SECOND as f64;
                slice.rows.append(&mut rows);
            }
        }
    }

    #[cold]
    fn match_of(&mut self, tables: &Tables, set: usize) -> Match {
        let passes = |filter: &LabelMatcher| filter.passes(tables.labels(set));
        let filters = || self.query.filters.iter();
        let is_akin = filters().all(|it| it.is_on_tasks() || passes(it));
        let is_missing = |it: &LabelMatcher| !tables.labels(set).any(|(key, _)| key == it.key);
        let kept = &mut self.kept_labels;
        kept.clear();
        for label in tables.label_set(set) {
            let keeps = || super::export::keeps(&self.query.label_keys, tables.name(label.key));
            if *self.kept_keys.entry(label.key).or_insert_with(keeps) {
                kept.push((label.key, label.value));
            }
        }
        let found = Match {
            is_akin,
            lacks_task: is_akin && filters().any(|it| it.is_on_tasks() && is_missing(it)),
            stand_in: (is_akin && filters().filter(|it| it.is_on_tasks()).all(passes)).then(|| {
                let known = self.by_kept_labels.get(kept).copied();
                known.unwrap_or_else(|| {
                    *self
                        .by_kept_labels
                        .entry(kept.clone())
                        .or_insert(set as u32)
                })
            }),
        };
        *self.matches[set].insert(found)
    }
}

impl Slice {
    /// Its own part of the sum of all slices.
    fn sum(&self, whole: &Sum) -> Sum {
        let rows = self.shares.iter().map(|share| {
            let row = whole.row(share.position as usize);
            Row {
                samples: share.samples.into(),
                time: share.time,
                variance: row.variance * share.time / row.time.max(1.0),
                ..row
            }
        });
        rows.collect()
    }
}

/// Adds up the times of each row. `seconds` is all zeros, before and after.
fn seconds_by_row(
    times: impl Iterator<Item = (u32, f64)>,
    seconds: &mut Vec<f32>,
) -> Vec<(u32, f32)> {
    let mut rows = Vec::new();
    for (row, time) in times.filter(|&(_, time)| time > 0.0) {
        if row as usize >= seconds.len() {
            seconds.resize(row as usize + 1, 0.0);
        }
        if seconds[row as usize] == 0.0 {
            rows.push((row, 0.0));
        }
        seconds[row as usize] += (time * (1.0 / SECOND as f64)) as f32;
    }
    for (row, sum) in &mut rows {
        *sum = std::mem::take(&mut seconds[*row as usize]);
    }
    rows
}
