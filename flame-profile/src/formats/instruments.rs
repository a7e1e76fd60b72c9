//! A call tree that was copied out of Apple's Instruments with Deep Copy.

use super::call_tree::table::{self, Header, Row, Table};
use super::call_tree::{Path, add_weight, frames, number};
use super::{Format, ReadError, ReadOptions, symbol};
use crate::{Metric, Profile, Unit};

pub(super) const FORMAT: Format = Format {
    name: "instruments",
    detect: table::detect::<DeepCopy>,
    read: table::read::<DeepCopy>,
};

const SYMBOL: &[&str] = &["symbolname", "symbolnames"];
const TOTAL: &[&str] = &["weight", "runningtime", "bytesused", "cycles", "#samples"];
const OWN: &[&str] = &[
    "selfweight",
    "self(ms)",
    "selfbytes",
    "selfcycles",
    "self",
    "#self",
];

/// What the weights measure, as their unit tells.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Time,
    Memory,
    Cycles,
    Events,
}

impl Measure {
    const ALL: [Self; 4] = [Self::Events, Self::Time, Self::Memory, Self::Cycles];

    fn scale(self, unit: &str) -> Option<f64> {
        match (self, unit) {
            (Self::Time, "") => Some(1e6),
            (Self::Time, _) => number::nanoseconds_in(unit),
            (_, "") | (Self::Cycles, "cycle" | "cycles") => Some(1.0),
            (Self::Memory, _) => number::bytes_in(unit),
            (Self::Cycles, "Kc" | "kc") | (Self::Events, "K" | "k") => Some(1e3),
            (Self::Cycles, "Mc") | (Self::Events, "M") => Some(1e6),
            (Self::Cycles, "Gc") | (Self::Events, "G") => Some(1e9),
            (Self::Cycles, "Tc") | (Self::Events, "T") => Some(1e12),
            _ => None,
        }
    }

    fn parse(self, cell: &str) -> Option<f64> {
        let (amount, unit) = number::split_unit(cell);
        if matches!(amount, "" | "-") && unit.is_empty() {
            return Some(0.0);
        }
        // No unit has more than two decimals, so three digits are a group.
        let amount = number::count(amount).or_else(|| number::decimal(amount))?;
        Some((amount * self.scale(unit)?).round())
    }
}

struct DeepCopy {
    symbol: usize,
    total: usize,
    /// Without this column, a function's own weight is what its callees leave of its total.
    own: Option<usize>,
    allocations: Option<usize>,
    library: Option<usize>,
    source: Option<usize>,
    measure: Measure,
    /// A copy may start anywhere in the tree.
    root_indentation: usize,
    /// Each node with its own weight and allocations.
    path: Path<[f64; 2]>,
}

impl DeepCopy {
    fn leave(&mut self, depth: usize, profile: &mut Profile) {
        while let Some((stack, [weight, allocations])) = self.path.leave(depth) {
            let weight = weight.max(0.0);
            match self.measure {
                Measure::Time => add_weight(profile, stack, &[weight, weight / 1e6]),
                // Sizes are rounded and counts are not: without an allocation, the rest is rounding.
                _ if self.allocations.is_some() && allocations <= 0.0 => {}
                _ => add_weight(profile, stack, &[weight, allocations]),
            }
        }
    }
}

impl Table for DeepCopy {
    const ROW: &str = "a weight and a symbol";
    const ADVICE: &str = "select the top row of the call tree and choose Edit > Deep Copy";

    fn is_header(header: &Header) -> bool {
        header.find(SYMBOL).is_some() && header.find(TOTAL).or(header.find(OWN)).is_some()
    }

    fn new(header: &Header) -> Option<Self> {
        Some(Self {
            symbol: header.find(SYMBOL)?,
            total: header.find(TOTAL).or(header.find(OWN))?,
            own: header.find(OWN),
            allocations: header.find(&["count"]),
            library: header.find(&["library"]),
            source: header.find(&["sourcepath"]),
            measure: Measure::Events,
            root_indentation: usize::MAX,
            path: Path::new(Self::ADVICE),
        })
    }

    fn metrics(&mut self, first: &Row) -> Result<Vec<Metric>, ReadError> {
        self.measure = first.parse(self.total, "a time, a size or a count", |cell| {
            (Measure::ALL.into_iter()).find(|measure| measure.parse(cell).is_some())
        })?;
        self.allocations = self.allocations.filter(|_| self.measure == Measure::Memory);
        let metric = |name: &str, unit| Metric {
            name: name.into(),
            unit,
        };
        let mut metrics = match self.measure {
            Measure::Time => vec![Metric::time(), table::milliseconds()],
            Measure::Memory => vec![metric("bytes", Unit::Bytes)],
            Measure::Cycles => vec![metric("cycles", Unit::Count)],
            Measure::Events => vec![metric("events", Unit::Count)],
        };
        metrics.extend(self.allocations.map(|_| metric("allocations", Unit::Count)));
        Ok(metrics)
    }

    fn row(&mut self, row: &Row, profile: &mut Profile, _: &ReadOptions) -> Result<(), ReadError> {
        let column = self.own.unwrap_or(self.total);
        let weight = row.parse(column, "a weight", |cell| self.measure.parse(cell))?;
        let allocations = match self.allocations {
            Some(column) => row.parse(column, "a count", number::count)?,
            None => 0.0,
        };
        let name = row.parse(self.symbol, "a symbol", |name| {
            (!name.is_empty()).then(|| symbol::without_rust_escapes(name).into_owned())
        })?;
        let (library, source) = (row.optional(self.library), row.optional(self.source));
        let frame = frames::located(profile, &name, library, source);

        let indentation = row.indentation(self.symbol);
        self.root_indentation = self.root_indentation.min(indentation);
        let depth = indentation - self.root_indentation;
        self.leave(depth, profile);
        if let Some(caller) = self.path.innermost() {
            caller[0] -= if self.own.is_some() { 0.0 } else { weight };
            caller[1] -= allocations;
        }
        (self.path).enter(profile, row.number, depth, frame, [weight, allocations])?;
        Ok(())
    }

    fn end(&mut self, profile: &mut Profile) {
        self.leave(0, profile);
        self.root_indentation = usize::MAX;
    }

    fn folds_by_last_metric(&self) -> bool {
        self.measure == Measure::Time
    }
}
