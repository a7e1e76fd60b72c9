//! Choosing one of the events that perf recorded, and saying which were left out.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};

use crate::formats::{ReadError, Warning};
use crate::{Metric, Unit, printable};

/// What may follow an event's name after a colon, as in `cycles:uppp`.
const MODIFIERS: &str = "ukhIGHpPSDWebRX";
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];
const CYCLES: [&str; 2] = ["cycles", "cpu-cycles"];
const MOST_LISTED: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct EventId(usize);

/// The events that are kept or left out together: those that differ only in their modifiers or
/// their kind of core, or all that pass a filter. Groups are numbered from 0 as they get samples.
pub(super) type Group = usize;

pub(super) struct Events {
    /// As the user gave it.
    filter: Option<String>,
    /// By name as printed, which is empty in a file without events.
    all: IndexMap<String, Tally>,
    groups: IndexSet<String>,
}

#[derive(Default)]
struct Tally {
    is_seen: bool,
    samples: u64,
    has_weight: bool,
    /// `None` if the filter leaves it out.
    group: Option<Group>,
}

/// The group to keep.
pub(super) struct Choice {
    pub group: Group,
    /// What the periods of its samples count.
    pub period: Metric,
    pub warning: Option<Warning>,
}

impl Events {
    pub fn new(filter: Option<String>) -> Self {
        Self {
            filter,
            all: IndexMap::new(),
            groups: IndexSet::new(),
        }
    }

    pub fn id(&mut self, name: String) -> EventId {
        let entry = self.all.entry(name);
        let id = EventId(entry.index());
        entry.or_default();
        id
    }

    /// Counts samples, and gives their group unless the filter leaves them out.
    #[inline]
    pub fn admit(
        &mut self,
        EventId(index): EventId,
        samples: u64,
        has_weight: bool,
    ) -> Option<Group> {
        let (name, tally) = self.all.get_index_mut(index).expect("ids are positions");
        if !std::mem::replace(&mut tally.is_seen, true) {
            let group = match &self.filter {
                Some(filter) => is_called(name, filter).then(|| filter.clone()),
                None => Some(on_any_core(name)),
            };
            tally.group = group.map(|name| self.groups.insert_full(name).0);
        }
        tally.samples = tally.samples.saturating_add(samples);
        tally.has_weight |= has_weight;
        tally.group
    }

    /// The group with the most samples, whatever their order. Fails if the filter left out all.
    pub fn choose(&self) -> Result<Choice, ReadError> {
        let mut sums = vec![(false, 0_u64); self.groups.len()];
        for tally in self.all.values() {
            if let Some((has_weight, samples)) = tally.group.map(|group| &mut sums[group]) {
                *has_weight |= tally.has_weight;
                *samples = samples.saturating_add(tally.samples);
            }
        }
        let best = self.groups.iter().enumerate().max_by_key(|&(group, name)| {
            let is_time = [CLOCKS, CYCLES].concat().contains(&short_name(name));
            (sums[group], is_time, Reverse(name))
        });
        let left_out = self.others_than(best.map(|(group, _)| group));
        let (group, kept) = match (best, &left_out) {
            (Some((group, name)), _) => (group, printable(name)),
            (None, None) => (0, "".into()),
            (None, Some(list)) => {
                let wanted = printable(self.filter.as_deref().unwrap_or_default());
                return Err(ReadError::Broken {
                    cause: format!("it has no samples of {wanted}, only {list}"),
                    advice: "correct --event-filter, or leave it out",
                });
            }
        };
        let members = self.all.iter().filter(|(_, it)| it.group == Some(group));
        let name = members.map(|(name, _)| name.as_str()).min();
        Ok(Choice {
            group,
            period: period_metric(name.unwrap_or_default()),
            warning: left_out.map(|list| {
                Warning::Incomplete(format!(
                    "kept the event {kept} and left out {list}; choose another with --event-filter"
                ))
            }),
        })
    }

    fn others_than(&self, kept: Option<Group>) -> Option<String> {
        let is_left_out = |it: &Tally| it.is_seen && (kept.is_none() || it.group != kept);
        let others = self.all.iter().filter(|(_, tally)| is_left_out(tally));
        let mut list = Vec::from_iter(others.map(|(name, tally)| {
            let name = if name.is_empty() {
                "an unnamed event"
            } else {
                name
            };
            let samples = Metric::samples().describe(tally.samples as f64);
            format!("{samples} of {}", printable(name))
        }));
        if list.len() > MOST_LISTED {
            let more = list.drain(MOST_LISTED..).count();
            list.push(format!("those of {more} more events"));
        }
        (!list.is_empty()).then(|| list.join(", "))
    }
}

/// What the periods of an event count.
pub(super) fn period_metric(event: &str) -> Metric {
    let name = match short_name(without_modifiers(event)) {
        clock if CLOCKS.contains(&clock) => return Metric::time(),
        "" | Metric::SAMPLES | Metric::TIME => "period",
        name => name,
    };
    Metric {
        name: printable(name).into(),
        unit: Unit::Count,
    }
}

/// On a hybrid CPU, perf opens an event once for each kind of core: `cpu_atom/cycles/` and
/// `cpu_core/cycles/`, or `armv8_cortex_a53/event=0x11/` and its like.
fn on_any_core(name: &str) -> String {
    let plain = without_modifiers(name);
    let is_core = |unit: &str| {
        ["cpu_", "armv", "apple_"]
            .iter()
            .any(|it| unit.starts_with(it))
    };
    match plain.split_once('/') {
        Some((unit, terms)) if is_core(unit) && short_name(plain) == unit => format!("cpu/{terms}"),
        Some((unit, _)) if is_core(unit) => short_name(plain).into(),
        _ => plain.into(),
    }
}

fn without_modifiers(name: &str) -> &str {
    match name.rfind([':', '/']) {
        Some(at) if name[at + 1..].chars().all(|it| MODIFIERS.contains(it)) => {
            &name[..at + usize::from(name[at..].starts_with('/'))]
        }
        _ => name,
    }
}

/// `cycles` for `cpu_core/cycles/` and for `cycles/period=1000/`.
fn short_name(plain: &str) -> &str {
    let Some((before, terms)) = plain.split_once('/') else {
        return plain;
    };
    match terms.split(['/', ',', ':']).next() {
        Some(term) if !term.is_empty() && !term.contains('=') => term,
        _ => before,
    }
}

/// A tracepoint also goes by either part of its name.
fn is_called(name: &str, wanted: &str) -> bool {
    let plain = without_modifiers(name);
    [name, plain, short_name(plain)].contains(&wanted) || plain.split(':').any(|it| it == wanted)
}
