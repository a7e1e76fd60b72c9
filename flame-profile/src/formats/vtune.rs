//! The top-down report of Intel VTune, as CSV.

use super::call_tree::table::{self, Header, Row, Table};
use super::call_tree::{Path, add_weight, frames, number};
use super::{Format, ReadError, ReadOptions};
use crate::{Metric, Profile, Unit};

pub(super) const FORMAT: Format = Format {
    name: "vtune",
    detect: table::detect::<TopDown>,
    read: table::read::<TopDown>,
};

const FUNCTION: &[&str] = &["functionstack", "sourcefunctionstack"];

/// The columns that add up, by preference, each with its metric. Others are ratios or totals.
const WEIGHTS: [(&str, &str, Unit); 8] = [
    ("cputime:self", Metric::TIME, Unit::Nanoseconds),
    ("cputime:effectivetime:self", "effective", Unit::Nanoseconds),
    ("waittime:self", "waiting", Unit::Nanoseconds),
    ("allocations:self", "allocations", Unit::Count),
    ("allocationsize:self", "bytes", Unit::Bytes),
    ("deallocationsize:self", "freed", Unit::Bytes),
    ("clockticks:self", "cycles", Unit::Count),
    ("instructionsretired:self", "instructions", Unit::Count),
];
const MOST_EVENTS: usize = 64;

struct TopDown {
    function: usize,
    module: Option<usize>,
    source: Option<usize>,
    weights: Vec<(usize, Metric)>,
    path: Path<()>,
}

impl Table for TopDown {
    const ROW: &str = "`function,time,module`";
    const ADVICE: &str = "save it again with `vtune -report top-down -format csv \
        -column='CPU Time:Self,Module'`";

    fn is_header(header: &Header) -> bool {
        header.find(FUNCTION).is_some()
    }

    fn new(header: &Header) -> Option<Self> {
        let metric = |name: &str, unit| Metric {
            name: name.into(),
            unit,
        };
        let known = (WEIGHTS.into_iter())
            .filter_map(|(title, name, unit)| Some((header.find(&[title])?, metric(name, unit))));
        let events = header.names().enumerate().filter_map(|(column, title)| {
            let event = title.strip_prefix("hardwareeventcount:")?;
            Some((column, metric(event.strip_suffix(":self")?, Unit::Count)))
        });
        let weights: Vec<_> = known.chain(events.take(MOST_EVENTS)).collect();
        weights.first()?;
        Some(Self {
            function: header.find(FUNCTION)?,
            module: header.find(&["module"]),
            source: header.find(&["sourcefile"]),
            weights,
            path: Path::new(Self::ADVICE),
        })
    }

    fn metrics(&mut self, _: &Row) -> Result<Vec<Metric>, ReadError> {
        let metrics = self.weights.iter().map(|(_, metric)| metric.clone());
        let rounded = self.folds_by_last_metric().then(table::milliseconds);
        Ok(metrics.chain(rounded).collect())
    }

    fn row(
        &mut self,
        row: &Row,
        profile: &mut Profile,
        options: &ReadOptions,
    ) -> Result<(), ReadError> {
        let mut values = (self.weights.iter())
            .map(|(column, metric)| row.parse(*column, "a number", |it| weight(it, &metric.unit)))
            .collect::<Result<Vec<_>, _>>()?;
        if self.folds_by_last_metric() {
            values.push((values[0] / 1e6).round());
        }
        let module = row.optional(self.module);
        let name = frames::qualified(module, row.cell(self.function)?, options);
        let source = Some(row.optional(self.source)).filter(|&file| file != "[Unknown]");
        let frame = frames::located(profile, &name, module, source.unwrap_or_default());
        let depth = row.indentation(self.function);
        let stack = self.path.enter(profile, row.number, depth, frame, ())?;
        add_weight(profile, stack, &values);
        Ok(())
    }

    fn folds_by_last_metric(&self) -> bool {
        self.weights[0].1.unit == Unit::Nanoseconds
    }
}

/// The command line prints plain seconds and bytes; the window's export adds units.
fn weight(cell: &str, unit: &Unit) -> Option<f64> {
    if cell.is_empty() {
        return Some(0.0);
    }
    let (amount, suffix) = number::split_unit(cell);
    let scale = match (unit, suffix) {
        (Unit::Nanoseconds, "") => 1e9,
        (Unit::Nanoseconds, _) => number::nanoseconds_in(suffix)?,
        (_, "") => return number::count(amount),
        (Unit::Bytes, _) => number::bytes_in(suffix)?,
        _ => return None,
    };
    Some((number::decimal(amount)? * scale).round())
}
