//! Summing a range's samples in ClickHouse, by slice, labels and stack.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Result, ensure};
use flame_profile::{LabelsId, Profile, label};
use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;

use super::{
    pools::{self, ByLeaf, Pools, Sighting},
    scope::Scope,
    survey::Survey,
};
use crate::fleet::{
    TooLarge,
    database::Database,
    sql,
    tables::{ADDED_LABELS, PROCESS_LABELS, SAMPLED_TIME, TICKS_AN_HOUR, WINDOWS},
};
use flame_store::Query;

/// A *cell* holds a group's hash and, in these low bits, its slice. The server sums quickest by one
/// number, so it gets the XOR of cell and stack, which are both hashes.
const SLICE_BITS: u32 = 9;
/// Those of all slices together are at most so many times the rows of a sum.
const ROWS_IN_SLICES: usize = 4;
/// A window is thousands of bytes, and a block of them should fit the CPU's cache.
const BLOCK_SIZE: (&str, &str) = ("max_block_size", "256");

/// So many rows are looked at to find the heavy stacks, in at most so many ticks.
const ROWS_TO_SIGHT: u64 = 300_000;
const MOST_SIGHTED_TICKS: usize = 1024;

#[derive(Default)]
pub struct Sum {
    /// By group and stack.
    pub rows: IndexMap<(u64, u64), RowSum, RandomState>,
    /// Without slices, all is in number 0.
    pub slices: BTreeMap<i64, SliceSum>,
    pub pooled: ByLeaf,
}

#[derive(Default)]
pub struct RowSum {
    pub samples: u64,
    /// From thinning, in square samples.
    pub variance: f64,
    /// The most samples that it took from one pool.
    pub grain: u64,
    /// One under which the stack is filed.
    pub hour: u32,
}

#[derive(Default)]
pub struct SliceSum {
    pub sampled_micros: u64,
    /// Positions among the rows, with their samples.
    pub rows: Vec<(u32, f32)>,
}

pub struct Scan<'a> {
    database: &'a Database,
    survey: &'a Survey,
    pub scope: &'a Scope<'a>,
    /// Those of the labels that are kept.
    keys: BTreeSet<String>,
    /// The columns to take apart into groups.
    joined: String,
    passing: String,
}

impl<'a> Scan<'a> {
    pub fn new(
        database: &'a Database,
        survey: &'a Survey,
        query: &Query,
        scope: &'a Scope,
    ) -> Self {
        let mut keys = BTreeSet::from_iter(query.label_keys.iter().cloned());
        if keys.is_empty() {
            keys.clone_from(&scope.keys_of_hosts);
            keys.extend(
                PROCESS_LABELS
                    .into_iter()
                    .chain(ADDED_LABELS)
                    .chain([label::HOST])
                    .map(Into::into),
            );
        }
        let filtered = scope.of_processes.iter().flat_map(|it| it.keys());
        let used = BTreeSet::from_iter(keys.iter().map(String::as_str).chain(filtered));
        let joined = used.into_iter().filter_map(|key| scope.joined(key));
        let joined = joined.chain(["period".into()]);
        Self {
            database,
            survey,
            joined: Vec::from_iter(joined).join(", "),
            scope,
            passing: scope.passing_groups(&scope.of_processes),
            keys,
        }
    }

    /// Without `pools` it is exact. Fails with [`TooLarge`] past `most_rows`.
    pub fn sum(&self, pools: Option<&Pools>, most_rows: usize) -> Result<Sum> {
        let slices = &self.survey.answer.slices;
        let first_slice = slices.keys().next().copied().unwrap_or(0);
        // A window that has arrived since the survey may lie outside its slices.
        let slice = self.survey.slice_length.map_or("0".into(), |length| {
            let last = (1 << SLICE_BITS) - 1;
            let number = format!("intDiv(middle_ns, {length}) - {first_slice}");
            format!("toUInt64(if({number} < 0, {last}, least({number}, {last})))")
        });
        let (mut columns, mut joined) = (vec!["samples", "stacks"], vec!["samples", "stacks"]);
        let hour = format!("intDiv(tick, {TICKS_AN_HOUR})");
        let (mut id, mut stack) = ("item.2".to_owned(), "bitXor(key, any(cell))".to_owned());
        let mut filed = format!("max({hour})");
        if let Some(pools) = pools {
            columns.push("leaves");
            joined.extend(["leaves", "arrayEnumerate(period) AS place"]);
            let chance = "intHash64(bitXor(cityHash64(store, id, place), item.2))";
            id = pools.id("item.2", "item.3", chance);
            [stack, filed] = ["item.2", &hour].map(|it| pools::drawn(it, "item.1", chance));
        }
        // A constant saves a tenth of the time.
        if let Some(hour) = self.survey.only_hour {
            filed = format!("materialize(toUInt32({hour}))");
        }
        let mut variance = "materialize(toUInt64(0))".to_owned();
        if self.survey.answer.thinning.is_thinned() {
            // They are empty in a window that was not thinned.
            columns.push("arrayResize(own_grains, length(samples))");
            joined.push("arrayResize(grains, length(period)) AS own_grains");
            variance = format!("sum(toUInt64(item.1) * item.{})", columns.len());
        }
        let query = format!(
            "bitXor(bitOr(bitShiftLeft({}, {SLICE_BITS}), {slice}) AS cell, {id}) AS key, \
             any(cell), {stack}, sum(({}).1), {variance}, {filed} {} GROUP BY key",
            self.group(),
            items(&columns),
            self.from("FINAL", &joined),
        );
        let most_cells = most_rows * slices.len().clamp(1, ROWS_IN_SLICES);
        let limit = most_cells.to_string();
        let settings = [
            BLOCK_SIZE,
            ("max_rows_to_group_by", &*limit),
            ("group_by_overflow_mode", "throw"),
        ];
        let (mut sum, mut cells) = (Sum::default(), 0);
        type Row = ((u64, u64, u64), u64, u64, u32);
        let add = |((key, cell, stack), samples, variance, hour): Row| {
            cells += 1;
            ensure!(cells <= most_cells && sum.rows.len() <= most_rows, TooLarge);
            let number = first_slice + (cell % (1 << SLICE_BITS)) as i64;
            if !slices.is_empty() && !slices.contains_key(&number) {
                return Ok(());
            }
            let slice = sum.slices.entry(number).or_default();
            if stack == SAMPLED_TIME {
                slice.sampled_micros += samples;
                return Ok(());
            }
            let row = sum.rows.entry((cell >> SLICE_BITS, stack));
            if !slices.is_empty() {
                slice.rows.push((row.index() as u32, samples as f32));
            }
            let row = row.or_default();
            row.samples += samples;
            row.variance += variance as f64;
            row.hour = row.hour.max(hour);
            if key ^ cell != stack {
                *sum.pooled.entry(pools::leaf_of(key ^ cell)).or_default() += samples;
                // The row that was drawn had at least one sample.
                row.variance += samples as f64 * (samples as f64 - 1.0);
                row.grain = row.grain.max(samples);
            }
            Ok(())
        };
        self.database.server.each(&query, &settings, add)?;
        Ok(sum)
    }

    /// The stacks of a few windows from all over the range, the heaviest first.
    pub fn sightings(&self) -> Result<Vec<Sighting>> {
        let (ticks, rows) = (&self.survey.ticks, self.survey.rows);
        let one_in = rows.div_ceil(ROWS_TO_SIGHT).max(1) as usize;
        let step = (one_in.max(ticks.len() / MOST_SIGHTED_TICKS)).min(ticks.len());
        let ticks = sql::set(ticks.iter().copied().skip(step / 2).step_by(step));
        let columns = ["samples", "stacks", "leaves"];
        let query = format!(
            "({}).2 AS stack, max(item.3), sum(item.1) {} AND tick IN {ticks} \
             AND cityHash64(store, tick) % {} = 0 AND stack != {SAMPLED_TIME} GROUP BY stack",
            items(&columns),
            self.from("FINAL", &columns),
            (one_in / step).max(1),
        );
        let limit = (2 * ROWS_TO_SIGHT).to_string();
        let settings = [
            BLOCK_SIZE,
            ("max_rows_to_group_by", &limit),
            ("group_by_overflow_mode", "any"),
        ];
        let seen = self.database.server.all(&query, &settings)?.into_iter();
        let mut seen = Vec::from_iter(seen.map(|(stack, leaf, samples)| Sighting {
            stack,
            leaf,
            samples,
        }));
        seen.sort_unstable_by_key(|it| (Reverse(it.samples), it.stack));
        Ok(seen)
    }

    /// Whether a roll-up of store format 1 has left out pids or threads that a filter asks for.
    pub fn lacks_tasks(&self) -> Result<bool> {
        let filters = self.scope.of_processes.iter().copied();
        let (on_tasks, others): (Vec<_>, Vec<_>) = filters.partition(|it| it.is_on_tasks());
        if on_tasks.is_empty() || !self.survey.answer.is_shortened {
            return Ok(false);
        }
        let missing = (on_tasks.iter()).map(|it| format!("{} = ''", self.scope.label(&it.key)));
        let query = format!(
            "period FROM {} ARRAY JOIN {} WHERE {} AND shortened_ns > 0 AND period > 0 \
             AND {} AND ({}) LIMIT 1",
            self.database.table(WINDOWS),
            self.joined,
            self.survey.windows,
            self.scope.passing_groups(&others),
            Vec::from_iter(missing).join(" OR "),
        );
        Ok(!self.database.server.all::<u64>(&query, &[])?.is_empty())
    }

    /// The labels of each group, and the nanoseconds of one of its samples.
    pub fn groups(&self, profile: &mut Profile) -> Result<HashMap<u64, (LabelsId, u64)>> {
        let values = self
            .keys
            .iter()
            .map(|it| format!("any({})", self.scope.label(it)));
        let query = format!(
            "bitShiftRight(bitShiftLeft({}, {SLICE_BITS}), {SLICE_BITS}) AS kind, any(period), \
             [{}] {} GROUP BY kind ORDER BY kind",
            self.group(),
            Vec::from_iter(values).join(", "),
            self.from("", &[]),
        );
        let mut groups = HashMap::default();
        let add = |(group, period, values): (u64, u64, Vec<String>)| {
            let labels = self.keys.iter().zip(&values).filter(|it| !it.1.is_empty());
            let labels = profile.intern_labels(labels.map(|(key, value)| (&**key, &**value)));
            groups.insert(group, (labels, period));
            Ok(())
        };
        let settings = [("max_block_size", "2048")];
        self.database.server.each(&query, &settings, add)?;
        Ok(groups)
    }

    /// Any user can choose a process's name, so it gets a hash that is hard to aim.
    fn group(&self) -> String {
        let hashes = (self.keys.iter()).map(|key| format!("sipHash64({})", self.scope.label(key)));
        format!("cityHash64(period, {})", Vec::from_iter(hashes).join(", "))
    }

    fn from(&self, modifier: &str, columns: &[&str]) -> String {
        let (table, windows) = (self.database.table(WINDOWS), &self.survey.windows);
        let (joined, passing) = (
            [&[&*self.joined], columns].concat().join(", "),
            &self.passing,
        );
        format!(
            "FROM {table} {modifier} ARRAY JOIN {joined} \
             WHERE {windows} AND (period = 0 OR ({passing}))"
        )
    }
}

/// Takes a group apart into tuples, each called `item`, of the values in `columns`.
fn items(columns: &[&str]) -> String {
    let names = ["a", "b", "c", "d"][..columns.len()].join(", ");
    let columns = columns.join(", ");
    format!("arrayJoin(arrayMap(({names}) -> ({names}), {columns})) AS item")
}
