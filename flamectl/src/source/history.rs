//! Profiles of time ranges, from the daemon.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use flame_profile::select::LabelFilter;
use flame_profile::{Metric, Profile, label};
use flame_proto::v1::{self, LabelMatch};

use crate::daemon::{self, Address, Daemon};
use crate::terminal;
use crate::time::{Clock, Range, show_duration};

const MOST_GAPS_SHOWN: usize = 5;

/// What an answer rests on.
pub struct Coverage {
    /// From the start of the first window to the end of the last.
    pub resolved: Range,
    pub gaps: Vec<Range>,
    sampled: Duration,
    samples: u64,
    stats: v1::SampleStats,
    warnings: Vec<String>,
    owner: Option<u32>,
}

pub fn query(
    address: &Address,
    range: Range,
    filters: &[LabelFilter],
    clock: &Clock,
) -> Result<(Profile, Coverage)> {
    let request = v1::QueryRequest {
        range: Some(v1::TimeRange {
            start: Some(daemon::wire_timestamp(range.start)),
            end: Some(daemon::wire_timestamp(range.end)),
        }),
        filters: wire_filters(filters),
    };
    let (summary, profile) = Daemon::connect(address)?.query(request)?;
    let Some(resolved) = summary.resolved.and_then(from_wire) else {
        summary.warnings.iter().for_each(terminal::warn);
        let advice = advice_on_no_data(range, summary.available.and_then(from_wire), clock);
        bail!("no data for {}; {advice}", clock.show_range(range));
    };
    let coverage = Coverage {
        resolved,
        gaps: summary.gaps.into_iter().filter_map(from_wire).collect(),
        sampled: daemon::duration(summary.sampled),
        samples: summary.samples,
        stats: summary.stats.unwrap_or_default(),
        warnings: summary.warnings,
        owner: summary.owner,
    };
    Ok((profile, coverage))
}

impl Coverage {
    pub fn report(&self, role: &str, clock: &Clock) {
        terminal::note(format_args!(
            "{role}{}, {} in {}",
            clock.show_range(self.resolved),
            Metric::samples().describe(self.samples as f64),
            show_duration(self.sampled),
        ));
        if let Some(uid) = self.owner {
            terminal::note(format_args!("  {}", daemon::own_processes_only(uid)));
        }
        for &gap in self.gaps.iter().take(MOST_GAPS_SHOWN) {
            let length = show_duration(gap.end.duration_since(gap.start).unsigned_abs());
            terminal::note(format_args!("  gap: {} ({length})", clock.show_range(gap)));
        }
        if let more @ 1.. = self.gaps.len().saturating_sub(MOST_GAPS_SHOWN) {
            terminal::note(format_args!("  and {more} more gaps"));
        }
        let v1::SampleStats {
            lost_samples,
            stacks_dropped,
            ..
        } = self.stats;
        if lost_samples > 0 || stacks_dropped > 0 {
            terminal::note(format_args!(
                "  lost: {lost_samples} samples, and the stacks of {stacks_dropped} more"
            ));
        }
        self.warnings.iter().for_each(terminal::warn);
    }
}

fn advice_on_no_data(range: Range, available: Option<Range>, clock: &Clock) -> String {
    let Some(available) = available else {
        return "the store is still empty, so try again in a few seconds".into();
    };
    let advice = if range.start < available.end && available.start < range.end.min(clock.now()) {
        "but no window has its midpoint in that range, so widen it"
    } else {
        "so choose a range in there"
    };
    format!("the store holds {}, {advice}", clock.show_range(available))
}

fn from_wire(range: v1::TimeRange) -> Option<Range> {
    Some(Range {
        start: daemon::timestamp(range.start)?,
        end: daemon::timestamp(range.end)?,
    })
}

fn wire_filters(filters: &[LabelFilter]) -> Vec<v1::LabelFilter> {
    let mut by_key: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for filter in filters {
        by_key
            .entry(&filter.key)
            .or_default()
            .push(filter.stored_value().into());
    }
    let wire = by_key.into_iter().map(|(key, values)| {
        let matching = match key {
            label::CGROUP => LabelMatch::Subtree,
            label::CONTAINER => LabelMatch::Prefix,
            _ => LabelMatch::Equal,
        };
        v1::LabelFilter {
            key: key.into(),
            values,
            r#match: matching.into(),
        }
    });
    wire.collect()
}
