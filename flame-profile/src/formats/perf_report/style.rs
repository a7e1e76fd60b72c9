//! Working out the options that a report was made with.

use super::report::{Entry, Report};
use crate::formats::ReadError;

/// How far a printed percentage may be from the truth.
pub const ROUNDING: f64 = 0.005;

/// Functions that are only ever at the root of a stack or right above it.
const ROOTS: [&str; 14] = [
    "_start",
    "__libc_start_main",
    "__libc_start_call_main",
    "main",
    "start_thread",
    "clone",
    "clone3",
    "__clone",
    "__clone3",
    "runtime.goexit",
    "ret_from_fork",
    "ret_from_fork_asm",
    "secondary_startup_64_no_verify",
    "entry_SYSCALL_64_after_hwframe",
];

/// What the numbers in the chains are.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    PercentOfAll,
    /// `-g fractal`.
    PercentOfParent,
    Samples,
    Periods,
}

pub struct Style {
    pub values: Values,
    /// The whole report's weight, in the unit of the values.
    pub whole: f64,
    /// `-g caller`.
    pub starts_at_root: bool,
    /// `--children`.
    pub has_children: bool,
    /// `--sort symbol` leaves an entry's function out of its graph.
    pub omits_symbol: bool,
}

pub fn infer(report: &Report) -> Result<Style, ReadError> {
    let entries = &report.entries;
    let has_children = entries.iter().any(|it| it.percent > it.own_percent);
    let has_symbols = entries.iter().any(|entry| entry.symbol.is_some());
    if !has_symbols && (has_children || report.nodes.is_empty()) {
        return Err(ReadError::Broken {
            cause: "the report does not tell which functions its samples are in".into(),
            advice: "run `perf report --stdio --no-children` with its default sort keys",
        });
    }
    let by_symbols = has_symbols.then(|| ends_in_symbols(report)).flatten();
    let starts_at_root = (by_symbols.or_else(|| starts_with_roots(report))).unwrap_or(has_children);
    let (values, whole) = values(report);
    let is_sorted_by_symbol = (report.columns.as_ref()).is_some_and(|it| it.starts_with_symbol());
    Ok(Style {
        values,
        whole,
        starts_at_root,
        has_children,
        omits_symbol: is_sorted_by_symbol
            && !starts_at_root
            && entries.iter().any(|it| !starts_with_symbol(report, it)),
    })
}

/// Whether each chain starts with the entry's function, or with what was inlined into it.
pub fn starts_with_symbol(report: &Report, entry: &Entry) -> bool {
    let symbol = entry.symbol.map(|frame| report.function(frame));
    report.tops(entry).all(|top| {
        symbol == Some(report.function(top.frame)) || report.names.frame(top.frame).inlined
    })
}

/// Whether most of the weight has its function at the end of its chains, if that can be told.
fn ends_in_symbols(report: &Report) -> Option<bool> {
    let mut balance = 0.0;
    for entry in report.entries.iter().filter(|it| !it.nodes.is_empty()) {
        let found = report.is_in_symbol(entry);
        let is_leaf = |node: usize| {
            let next = report.nodes.get(node + 1);
            next.is_none_or(|next| next.parent != Some(node))
        };
        let ends = (entry.nodes.clone().zip(found)).any(|(node, found)| found && is_leaf(node));
        match (starts_with_symbol(report, entry), ends) {
            (true, true) => {}
            (false, true) => balance += entry.own_percent,
            (_, false) => balance -= entry.own_percent,
        }
    }
    (balance != 0.0).then_some(balance > 0.0)
}

/// Whether the well-known roots are nearer to the start of the chains than to their end.
fn starts_with_roots(report: &Report) -> Option<bool> {
    let mut balance = 0_i64;
    for (index, node) in report.nodes.iter().enumerate() {
        if ROOTS.contains(&report.name(node.frame)) {
            let next = report.nodes.get(index + 1);
            balance += i64::from(node.parent.is_none());
            balance -= i64::from(next.is_none_or(|next| next.parent != Some(index)));
        }
    }
    (balance != 0).then_some(balance > 0)
}

fn values(report: &Report) -> (Values, f64) {
    // The sum of the branches under each node and entry, with their number.
    let mut under_nodes = vec![(0.0, 0.0); report.nodes.len()];
    let mut above = vec![None; report.nodes.len()];
    let (mut first_branches, mut their_percent) = (0.0, 0.0);
    let mut outweighs_parent = false;
    for entry in &report.entries {
        let mut under_entry = (0.0, 0.0);
        for index in entry.nodes.clone() {
            let node = &report.nodes[index];
            let valued = node.parent.and_then(|parent| above[parent]);
            above[index] = node.value.map(|value| (index, value)).or(valued);
            let Some(value) = node.value else { continue };
            let (sum, limit) = match valued {
                Some((parent, limit)) => (&mut under_nodes[parent], limit),
                None => (&mut under_entry, entry.percent),
            };
            *sum = (sum.0 + value, sum.1 + 1.0);
            outweighs_parent |= sum.0 > limit + (sum.1 + 2.0) * ROUNDING;
        }
        if under_entry.0 > 0.0 {
            first_branches += under_entry.0;
            their_percent += entry.percent;
        }
    }
    if report.has_percentages {
        let values = match outweighs_parent {
            true => Values::PercentOfParent,
            false => Values::PercentOfAll,
        };
        return (values, 100.0);
    }

    let estimate = first_branches * 100.0 / f64::max(their_percent, ROUNDING);
    if let Some((events, samples)) = report.event_count.zip(report.samples)
        && events > 2.0 * samples
        && estimate > (events * samples).sqrt()
    {
        return (Values::Periods, events);
    }
    let exact = report.samples.filter(|_| report.has_exact_samples);
    let listed: Option<f64> = report.entries.iter().map(|entry| entry.samples).sum();
    (Values::Samples, exact.or(listed).unwrap_or(estimate))
}
