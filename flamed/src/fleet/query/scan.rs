//! Summing a range's samples in ClickHouse, by slice, labels and stack.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use flame_profile::{LabelsId, Profile, label};
use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;

use super::{scope, survey::Survey};
use crate::{
    fleet::{
        TooLarge,
        database::Database,
        sql,
        tables::{PROCESS_LABELS, SAMPLED_TIME, TICKS_AN_HOUR, WINDOWS},
    },
    store::Query,
};

/// A *cell* holds a group's hash and, in these low bits, its slice. The server sums quickest by one
/// number, so it gets the XOR of cell and stack, which are both hashes.
const SLICE_BITS: u32 = 9;
/// Those of all slices together are at most so many times the rows of a sum.
const ROWS_IN_SLICES: usize = 4;
/// A window is thousands of bytes, and a block of them should fit the CPU's cache.
const BLOCK_SIZE: (&str, &str) = ("max_block_size", "256");

/// Stands for the stacks of which nothing is kept.
pub const GIVEN_UP: u64 = 1;

/// What is kept of each stack.
pub enum Detail {
    Whole,
    Outlines,
    /// These outlines, and of other stacks the innermost frame.
    Leaves(BTreeSet<u64>),
    /// These outlines, and nothing of other stacks.
    Only(BTreeSet<u64>),
}

#[derive(Default)]
pub struct Sum {
    /// By group and stack: the samples, and an hour under which the stack is filed.
    pub rows: IndexMap<(u64, u64), (u64, u32), RandomState>,
    /// Without slices, all is in number 0.
    pub slices: BTreeMap<i64, SliceSum>,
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
    /// Those of the labels that are kept.
    keys: BTreeSet<String>,
    /// The columns to take apart into groups.
    joined: String,
    passing: String,
}

impl<'a> Scan<'a> {
    pub fn new(database: &'a Database, survey: &'a Survey, query: &Query) -> Result<Self> {
        let mut keys = BTreeSet::from_iter(query.label_keys.iter().cloned());
        if keys.is_empty() {
            let (table, windows) = (database.table(WINDOWS), &survey.windows);
            let own = format!("arrayJoin(label_keys) AS k FROM {table} WHERE {windows} GROUP BY k");
            keys.extend(database.server.all::<String>(&own, &[])?);
            keys.extend(
                PROCESS_LABELS
                    .into_iter()
                    .chain([label::HOST])
                    .map(Into::into),
            );
        }
        let filters = (query.filters.iter()).filter(|it| scope::is_of_processes(&it.key));
        let is_used = |key: &&str| keys.contains(*key) || filters.clone().any(|it| it.key == *key);
        let joined = PROCESS_LABELS.into_iter().filter(is_used).chain(["period"]);
        Ok(Self {
            database,
            survey,
            joined: Vec::from_iter(joined).join(", "),
            passing: scope::passing(filters),
            keys,
        })
    }

    /// Fails with [`TooLarge`] past `most_rows`.
    pub fn sum(&self, detail: &Detail, most_rows: usize) -> Result<Sum> {
        let slices = &self.survey.answer.slices;
        let first_slice = slices.keys().next().copied().unwrap_or(0);
        // A window that has arrived since the survey may lie outside its slices.
        let slice = self.survey.slice_length.map_or("0".into(), |length| {
            let last = (1 << SLICE_BITS) - 1;
            let number = format!("intDiv(middle_ns, {length}) - {first_slice}");
            format!("toUInt64(if({number} < 0, {last}, least({number}, {last})))")
        });
        let among = |ids: &BTreeSet<u64>| sql::set(ids.iter().copied());
        let (columns, stack): (&[_], _) = match detail {
            Detail::Whole => (&["samples", "stacks"], "item.2".into()),
            Detail::Outlines => (&["samples", "outlines"], "item.2".into()),
            Detail::Leaves(kept) => (
                &["samples", "outlines", "leaves"],
                format!("if(item.2 IN {}, item.2, item.3)", among(kept)),
            ),
            Detail::Only(kept) => (
                &["samples", "outlines"],
                format!("if(item.2 IN {}, item.2, {GIVEN_UP})", among(kept)),
            ),
        };
        let query = format!(
            "bitXor(bitOr(bitShiftLeft({}, {SLICE_BITS}), {slice}) AS cell, {stack}) AS key, \
             any(cell), sum(({}).1), {} {} GROUP BY key",
            self.group(),
            items(columns),
            self.hour(),
            self.from("FINAL", columns),
        );
        let most_cells = most_rows * slices.len().clamp(1, ROWS_IN_SLICES);
        let limit = most_cells.to_string();
        let settings = [
            BLOCK_SIZE,
            ("max_rows_to_group_by", &*limit),
            ("group_by_overflow_mode", "throw"),
        ];
        let (mut sum, mut cells) = (Sum::default(), 0);
        let add = |(key, cell, samples, hour): (u64, u64, u64, u32)| {
            let stack = key ^ cell;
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
            *row = (row.0 + samples, row.1.max(hour));
            Ok(())
        };
        self.database.server.each(&query, &settings, add)?;
        Ok(sum)
    }

    /// About the `count` outlines with the most samples.
    pub fn heaviest_outlines(&self, count: usize) -> Result<BTreeSet<u64>> {
        let columns = ["samples", "outlines"];
        let query = format!(
            "({}).2 AS stack {} GROUP BY stack ORDER BY sum(item.1) DESC LIMIT {count}",
            items(&columns),
            self.from("", &columns),
        );
        let settings = [
            BLOCK_SIZE,
            ("max_rows_to_group_by", "4000000"),
            ("group_by_overflow_mode", "any"),
        ];
        let heaviest = self.database.server.all::<u64>(&query, &settings)?;
        Ok(heaviest.into_iter().chain([SAMPLED_TIME]).collect())
    }

    /// The labels of each group, and the nanoseconds of one of its samples.
    pub fn groups(&self, profile: &mut Profile) -> Result<HashMap<u64, (LabelsId, u64)>> {
        let values = self
            .keys
            .iter()
            .map(|it| format!("any({})", scope::label(it)));
        let query = format!(
            "bitShiftRight(bitShiftLeft({}, {SLICE_BITS}), {SLICE_BITS}) AS kind, any(period), \
             [{}] {} GROUP BY kind",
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
        let hashes = (self.keys.iter()).map(|key| format!("sipHash64({})", scope::label(key)));
        format!("cityHash64(period, {})", Vec::from_iter(hashes).join(", "))
    }

    /// A constant saves a tenth of the time.
    fn hour(&self) -> String {
        match self.survey.only_hour {
            Some(hour) => format!("materialize(toUInt32({hour}))"),
            None => format!("max(intDiv(tick, {TICKS_AN_HOUR}))"),
        }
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
    let names = ["a", "b", "c"][..columns.len()].join(", ");
    let columns = columns.join(", ");
    format!("arrayJoin(arrayMap(({names}) -> ({names}), {columns})) AS item")
}
