//! One shard's part of an answer, kept apart until the shard has proved sound.

use std::collections::BTreeMap;

use flame_profile::RARE_CALL;
use foldhash::HashMap;

use super::{
    Answer, Query,
    export::{Detail, export},
    plan::Plan,
    record::{Record, Row},
    sum::{Sum, Totals},
    tables::Tables,
};
use crate::time::{SECOND, Span};

pub struct Part<'a> {
    query: &'a Query,
    plan: &'a Plan,
    /// For each label set that passes the filters, the first that has the same kept labels.
    stand_ins: Vec<Option<u32>>,
    by_kept_labels: HashMap<Vec<(u32, u32)>, u32>,
    sum: Sum,
    slices: BTreeMap<Option<i64>, Slice>,
    covered: Vec<Span>,
}

struct Slice {
    totals: Totals,
    /// Positions in the sum, which may repeat, with their CPU seconds.
    rows: Vec<(u32, f32)>,
    /// The time of its shortened records, before any filter.
    shortened_ns: u64,
}

impl<'a> Part<'a> {
    pub fn new(query: &'a Query, plan: &'a Plan) -> Self {
        Self {
            query,
            plan,
            stand_ins: Vec::new(),
            by_kept_labels: HashMap::default(),
            sum: Sum::default(),
            slices: BTreeMap::new(),
            covered: Vec::new(),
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
        for set in self.stand_ins.len()..tables.label_sets.len() {
            let stand_in = self.stand_in(tables, set);
            self.stand_ins.push(stand_in);
        }
        let (number, totals) = (self.plan.slice_of(span), Totals::of(record));
        let slice = (self.slices.entry(number))
            .and_modify(|slice| slice.totals.add(totals))
            .or_insert(Slice {
                totals,
                rows: Vec::new(),
                shortened_ns: 0,
            });
        for row in record.rows.iter() {
            if record.is_shortened {
                slice.shortened_ns = slice.shortened_ns.saturating_add(row.time_ns);
            }
            if let Some(labels) = self.stand_ins[row.labels as usize] {
                let position = self.sum.add(Row { labels, ..row });
                let seconds = row.time_ns as i64 as f32 * (1.0 / SECOND as f32);
                match slice.rows.last_mut() {
                    _ if number.is_none() => {}
                    Some((last, sum)) if *last == position as u32 => *sum += seconds,
                    _ => slice.rows.push((position as u32, seconds)),
                }
            }
        }
    }

    /// More than `rows` are shortened.
    pub fn finish(self, tables: &Tables, rows: usize, answer: &mut Answer) {
        let sampled = self.slices.values().map(|slice| slice.totals.sampled).sum();
        let detail = Detail {
            rows,
            overview_of: self.plan.is_overview.then_some(sampled),
            is_of_the_host: self.query.filters.is_empty(),
            label_keys: &self.query.label_keys,
        };
        let exported = export(tables, &self.sum, detail, &mut answer.profile);
        answer.is_shortened |= exported.is_shortened;
        answer.covered.extend(self.covered);
        let mut seconds = vec![0.0; answer.profile.rows().len()];
        for (
            number,
            Slice {
                totals,
                rows,
                shortened_ns,
            },
        ) in self.slices
        {
            let Some(slice) = answer.count(totals, number) else {
                continue;
            };
            let mut shortened = shortened_ns as f64 / SECOND as f64;
            if exported.is_shortened {
                shortened += rows
                    .iter()
                    .map(|&(_, seconds)| f64::from(seconds))
                    .sum::<f64>();
            }
            slice.hidden_seconds += RARE_CALL * shortened;
            let first = slice.rows.len();
            for (position, added) in rows.into_iter().filter(|&(_, added)| added > 0.0) {
                let row = exported.rows[position as usize];
                if seconds[row as usize] == 0.0 {
                    slice.rows.push((row, 0.0));
                }
                seconds[row as usize] += added;
            }
            for (row, sum) in &mut slice.rows[first..] {
                *sum = std::mem::take(&mut seconds[*row as usize]);
            }
        }
    }

    fn stand_in(&mut self, tables: &Tables, set: usize) -> Option<u32> {
        let passes = (self.query.filters.iter()).all(|filter| filter.passes(tables.labels(set)));
        let detail = Detail {
            label_keys: &self.query.label_keys,
            ..Detail::WHOLE
        };
        let kept = (tables.label_sets[set].iter())
            .filter(|label| detail.keeps(tables.name(label.key)))
            .map(|label| (label.key, label.value));
        passes.then(|| {
            *self
                .by_kept_labels
                .entry(kept.collect())
                .or_insert(set as u32)
        })
    }
}
