//! The call tree of Visual Studio's profiler, as CSV.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::call_tree::table::{self, Header, Row, Table};
use super::call_tree::{Path, add_weight, frames, number};
use super::{Format, ReadError, ReadOptions};
use crate::{Metric, Profile, StackId, Unit};

pub(super) const FORMAT: Format = Format {
    name: "vsprof",
    detect: table::detect::<CallTree>,
    read: table::read::<CallTree>,
};

#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Samples,
    Calls,
    Milliseconds,
    Allocations,
    Bytes,
    Percent,
}

/// Each weight with the titles of its column, by preference.
const WEIGHTS: [(Weight, &[&str]); 6] = [
    (Weight::Samples, &["exclusivesamples"]),
    (Weight::Calls, &["numberofcalls"]),
    (
        Weight::Milliseconds,
        &["elapsedexclusivetime", "selfcpu(ms)", "selfcpu[unit,%]"],
    ),
    (Weight::Allocations, &["exclusiveallocations"]),
    (Weight::Bytes, &["exclusivebytes"]),
    (
        Weight::Percent,
        &["elapsedexclusivetime%", "exclusivesamples%"],
    ),
];

impl Weight {
    fn metric(self) -> Metric {
        let (name, unit) = match self {
            Self::Samples => return Metric::samples(),
            Self::Milliseconds => return Metric::time(),
            Self::Calls => ("calls", Unit::Count),
            Self::Allocations => ("allocations", Unit::Count),
            Self::Bytes => ("bytes", Unit::Bytes),
            Self::Percent => ("percent", Unit::Other("%".into())),
        };
        Metric {
            name: name.into(),
            unit,
        }
    }

    fn parse(self, cell: &str) -> Option<f64> {
        let (amount, _) = number::split_unit(cell);
        match self {
            Self::Percent => number::decimal(cell.trim_end_matches(['%', ' '])),
            // Fractions have two digits here, so three are a group.
            Self::Milliseconds => {
                let milliseconds = number::count(amount).or_else(|| number::decimal(amount))?;
                Some((milliseconds * 1e6).round())
            }
            _ => number::count(cell),
        }
    }
}

struct CallTree {
    level: usize,
    function: usize,
    module: Option<usize>,
    weights: Vec<(usize, Weight)>,
    path: Path<Node>,
    rows: IndexMap<StackId, Vec<f64>, RandomState>,
}

struct Node {
    values: Vec<f64>,
    /// What was left of the calls of the callee that ended last.
    last_callee_calls: Option<f64>,
}

impl CallTree {
    /// Ends the nodes at `depth` and deeper.
    ///
    /// Calls do not nest as time does, so the widths follow inferno's convention: a function loses
    /// the calls of its last callee and of those that have callees, where it has more than they,
    /// and has no width of its own where it has just as many as its last callee. Of two rows
    /// that read alike, the later one's calls count.
    fn leave(&mut self, depth: usize, has_sibling_next: bool) {
        let column = self.weights.iter().position(|it| it.1 == Weight::Calls);
        while let Some((stack, mut node)) = self.path.leave(depth) {
            if let Some(column) = column {
                let calls = node.values[column];
                if node.last_callee_calls == Some(calls) {
                    node.values[column] = 0.0;
                }
                if let Some(caller) = self.path.innermost() {
                    caller.last_callee_calls = Some(calls);
                    if !has_sibling_next && calls < caller.values[column] {
                        caller.values[column] -= calls;
                    }
                }
            }
            let sums = (self.rows.entry(stack)).or_insert_with(|| vec![0.0; node.values.len()]);
            for (index, (sum, value)) in sums.iter_mut().zip(node.values).enumerate() {
                let replaces = column == Some(index) && value > 0.0;
                *sum = if replaces { value } else { *sum + value };
            }
        }
    }
}

impl Table for CallTree {
    const ROW: &str = "`level,function,weight`";
    const ADVICE: &str = "export the report's Call Tree view as CSV again";

    fn is_header(header: &Header) -> bool {
        header.find(&["level"]).is_some() && header.find(&["functionname"]).is_some()
    }

    fn new(header: &Header) -> Option<Self> {
        let weights: Vec<_> = (WEIGHTS.into_iter())
            .filter_map(|(weight, titles)| Some((header.find(titles)?, weight)))
            .collect();
        weights.first()?;
        Some(Self {
            level: header.find(&["level"])?,
            function: header.find(&["functionname"])?,
            module: header.find(&["modulename", "module"]),
            weights,
            path: Path::new(Self::ADVICE),
            rows: IndexMap::default(),
        })
    }

    fn metrics(&mut self, _: &Row) -> Result<Vec<Metric>, ReadError> {
        Ok(self.weights.iter().map(|it| it.1.metric()).collect())
    }

    fn row(&mut self, row: &Row, profile: &mut Profile, _: &ReadOptions) -> Result<(), ReadError> {
        let level = row.parse(self.level, "a level", number::count)? as usize;
        let values = (self.weights.iter())
            .map(|&(column, weight)| row.parse(column, "a number", |cell| weight.parse(cell)))
            .collect::<Result<Vec<_>, _>>()?;
        let name = row.cell(self.function)?;
        let frame = frames::located(profile, name, row.optional(self.module), "");

        // Level 0 is the process, which is no caller.
        let Some(depth) = level.checked_sub(1) else {
            self.end(profile);
            let stack = profile.push(StackId::EMPTY, frame);
            add_weight(profile, stack, &values);
            return Ok(());
        };
        let follows_sibling = self.path.depth() == level;
        self.leave(depth, follows_sibling);
        let node = Node {
            values,
            last_callee_calls: None,
        };
        self.path.enter(profile, row.number, depth, frame, node)?;
        Ok(())
    }

    fn end(&mut self, profile: &mut Profile) {
        self.leave(0, false);
        for (stack, values) in std::mem::take(&mut self.rows) {
            add_weight(profile, stack, &values);
        }
    }
}
