//! All that is known of a range without reading its samples.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, ensure};
use flame_profile::SampleStats;
use flame_profile::{RARE_CALL, Slice};

use super::{
    MANY_ROWS,
    hosts::{self, Stint},
    scope::Scope,
};
use crate::fleet::{
    TooLarge,
    database::Database,
    sql,
    tables::{TICKS_AN_HOUR, WINDOWS, tick, within},
};
use flame_store::{Answer, Query, SECOND, Span, nanos};

/// Half of the longest window.
const REACH: i64 = 300 * SECOND;
/// A month of windows of 10 s has 260,000, which the hosts share.
const MOST_SPANS: usize = 1_000_000;
/// So many stores are few enough to be looked up in the index.
const FEW_STORES: usize = 4096;
const FEWEST_SLICES: i64 = 10;
const SLICE_SECONDS: [i64; 12] = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800];

pub struct Survey {
    /// Without samples, and without the time that was sampled.
    pub answer: Answer,
    pub hosts: u64,
    /// The pairs of a process and a stack in all windows.
    pub rows: u64,
    /// The condition for the windows that count.
    pub windows: String,
    /// The hour of them all, if they have one.
    pub only_hour: Option<u32>,
    /// Slices start at multiples of this.
    pub slice_length: Option<i64>,
    /// Those that have windows.
    pub ticks: BTreeSet<u32>,
}

/// Of the windows that have one span.
struct Sums {
    span: Span,
    period_ns: u64,
    shortened_ns: u64,
}

impl Survey {
    /// Also tells `scope` which labels the hosts have.
    pub fn take(database: &Database, query: &Query, scope: &mut Scope) -> Result<Self> {
        let passing = scope.passing_hosts();
        let [first, last] = [query.range.start, query.range.end.saturating_sub(1)]
            .map(|time| tick(time) / TICKS_AN_HOUR);
        let mut survey = Self {
            answer: Answer::default(),
            hosts: 0,
            rows: 0,
            windows: format!("{} AND {passing}", within(query.range)),
            only_hour: (first == last).then_some(first),
            slice_length: None,
            ticks: BTreeSet::new(),
        };
        let sums = survey.sum_spans(database, query.range, &passing)?;
        survey.cut(&sums, query.slices);

        let (table, windows) = (database.table(WINDOWS), &survey.windows);
        let names = format!(
            "store, host, min(start_ns), max(end_ns), sum(end_ns - start_ns), \
             groupUniqArrayArray(label_keys) FROM {table} WHERE {windows} GROUP BY store, host"
        );
        let mut stints = Vec::new();
        database
            .server
            .each(&names, &[], |(stint, keys): (_, Vec<String>)| {
                let (store, name, start, end, covered) = stint;
                scope.keys_of_hosts.extend(keys);
                stints.push(Stint {
                    store,
                    name,
                    span: Span { start, end },
                    covered,
                });
                Ok(())
            })?;
        let stores = BTreeSet::from_iter(stints.iter().map(|it| it.store));
        survey.hosts = hosts::count(stints);
        if !scope.of_hosts.is_empty() && (1..=FEW_STORES).contains(&stores.len()) {
            let stores = sql::set(stores);
            survey.windows += &format!(" AND store IN {stores}");
        }
        Ok(survey)
    }

    fn sum_spans(&mut self, database: &Database, range: Span, passing: &str) -> Result<Vec<Sums>> {
        let near = within(Span {
            start: range.start.saturating_sub(REACH),
            end: range.end.saturating_add(REACH),
        });
        let (table, Span { start, end }) = (database.table(WINDOWS), range);
        let grain = match database.is_current() {
            true => "max(grain_ns)",
            false => "materialize(toUInt64(0))",
        };
        let query = format!(
            "start_ns, end_ns, sum(summed), max(resolution_ns), sum(row_count), max(period_ns), \
             {grain}, sum(shortened_ns), sumForEach(stats) FROM {table} FINAL \
             WHERE {near} AND start_ns < {end} AND end_ns >= {start} AND {passing} \
             GROUP BY start_ns, end_ns"
        );
        type Row = ((i64, i64), (u64, u64, u64), (u64, u64, u64), Vec<u64>);
        let (answer, mut sums) = (&mut self.answer, Vec::new());
        database.server.each(&query, &[], |row: Row| {
            let ((start, end), (windows, resolution_ns, rows), times, stats) = row;
            let (span, (period_ns, grain_ns, shortened_ns)) = (Span { start, end }, times);
            ensure!(answer.covered.len() < MOST_SPANS, TooLarge);
            answer.covered.push(span);
            if range.holds_midpoint_of(span) {
                self.rows += rows;
                self.ticks.insert(tick(span.midpoint()));
                answer.thinning.grain = answer.thinning.grain.max(grain_ns as f64);
                answer.windows += windows;
                answer.resolved = Some(answer.resolved.map_or(span, |it| it.hull(span)));
                answer.resolution = answer.resolution.max(Duration::from_nanos(resolution_ns));
                answer.stats += sample_stats(&stats);
                answer.is_shortened |= shortened_ns > 0;
                sums.push(Sums {
                    span,
                    period_ns,
                    shortened_ns,
                });
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn cut(&mut self, sums: &[Sums], slices: u32) {
        let Some(resolved) = self.answer.resolved.filter(|_| slices > 0) else {
            return;
        };
        let whole = resolved.end - resolved.start;
        let mut least = (whole / i64::from(slices)).max(nanos(self.answer.resolution));
        // Each slice of a large fleet repeats most of the stacks.
        if self.rows > MANY_ROWS {
            least = least.max((whole / FEWEST_SLICES).min(60 * SECOND));
        }
        let hour = 3600 * SECOND;
        let mut lengths = SLICE_SECONDS.into_iter().map(|seconds| seconds * SECOND);
        let length = (lengths.find(|&it| it >= least)).unwrap_or(((least - 1) / hour + 1) * hour);
        self.slice_length = Some(length);
        for sums in sums {
            let number = sums.span.midpoint() / length;
            let (span, slice) =
                (self.answer.slices.entry(number)).or_insert((sums.span, Slice::default()));
            *span = span.hull(sums.span);
            slice.period = slice.period.max(Duration::from_nanos(sums.period_ns));
            slice.hidden_seconds += RARE_CALL * sums.shortened_ns as f64 / 1e9;
        }
    }
}

/// From the fleet's oldest window to its newest, to ten seconds.
pub fn history(database: &Database) -> Result<Option<Span>> {
    let query = format!(
        "count(), min(tick), max(tick) FROM {}",
        database.table(WINDOWS)
    );
    let ticks: Option<(u64, u32, u32)> = database.server.all(&query, &[])?.pop();
    Ok(ticks.filter(|it| it.0 > 0).map(|(_, first, last)| Span {
        start: i64::from(first) * 10 * SECOND,
        end: (i64::from(last) + 1) * 10 * SECOND,
    }))
}

fn sample_stats(counts: &[u64]) -> SampleStats {
    let count = |place: usize| counts.get(place).copied().unwrap_or(0);
    SampleStats {
        samples: count(0),
        whole_stacks: count(1),
        frames: count(2),
        named_frames: count(3),
        lost_samples: count(4),
        stacks_dropped: count(5),
        deferred_walks: count(6),
        lost_events: count(7),
    }
}
