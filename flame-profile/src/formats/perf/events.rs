//! Keeping the samples of one event, and saying which were left out.

use indexmap::IndexMap;

use crate::formats::{ReadError, Warning};
use crate::{Metric, Unit, printable};

/// What may follow an event's name after a colon, as in `cycles:uppp`.
const MODIFIERS: &str = "ukhIGHpPSDWebRX";
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];
const MOST_LISTED: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct EventId(usize);

pub(super) struct Events {
    /// As the user gave it.
    filter: Option<String>,
    /// The first that was kept, without modifiers.
    first: Option<String>,
    /// By name as printed, which is empty in a file without events.
    all: IndexMap<String, Tally>,
}

#[derive(Default)]
struct Tally {
    samples: u64,
    is_kept: bool,
}

impl Events {
    pub fn new(filter: Option<String>) -> Self {
        Self {
            filter,
            first: None,
            all: IndexMap::new(),
        }
    }

    pub fn id(&mut self, name: String) -> EventId {
        let entry = self.all.entry(name);
        let id = EventId(entry.index());
        entry.or_default();
        id
    }

    /// Counts a sample, and says whether it is kept.
    pub fn admit(&mut self, EventId(index): EventId) -> bool {
        let (name, tally) = self.all.get_index_mut(index).expect("ids are positions");
        if tally.samples == 0 {
            let plain = without_modifiers(name);
            let is_kept = match &self.filter {
                Some(filter) => is_called(name, filter),
                None => self.first.as_ref().is_none_or(|first| first == plain),
            };
            if is_kept {
                self.first.get_or_insert_with(|| plain.into());
            }
            tally.is_kept = is_kept;
        }
        tally.samples += 1;
        tally.is_kept
    }

    /// What the periods of the kept samples count.
    pub fn metric(&self) -> Metric {
        let name = match short_name(self.first.as_deref().unwrap_or_default()) {
            clock if CLOCKS.contains(&clock) => return Metric::time(),
            "" | Metric::SAMPLES | Metric::TIME => "period",
            name => name,
        };
        Metric {
            name: name.into(),
            unit: Unit::Count,
        }
    }

    /// Fails if all samples were left out.
    pub fn warning(&self) -> Result<Option<Warning>, ReadError> {
        let left_out = (self.all.iter()).filter(|(_, it)| !it.is_kept && it.samples > 0);
        let mut list: Vec<String> = left_out
            .map(|(name, tally)| {
                let name = if name.is_empty() {
                    "an unnamed event"
                } else {
                    name
                };
                let samples = Metric::samples().describe(tally.samples as f64);
                format!("{samples} of {}", printable(name))
            })
            .collect();
        if list.is_empty() {
            return Ok(None);
        }
        if list.len() > MOST_LISTED {
            let more = list.drain(MOST_LISTED..).count();
            list.push(format!("those of {more} more events"));
        }
        let list = list.join(", ");
        let Some(first) = &self.first else {
            let wanted = printable(self.filter.as_deref().unwrap_or_default());
            return Err(ReadError::Broken {
                cause: format!("it has no samples of {wanted}, only {list}"),
                advice: "correct --event-filter, or leave it out",
            });
        };
        let kept = printable(self.filter.as_ref().unwrap_or(first));
        Ok(Some(Warning::Incomplete(format!(
            "kept the event {kept} and left out {list}; choose another with --event-filter"
        ))))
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
pub fn is_called(name: &str, wanted: &str) -> bool {
    let plain = without_modifiers(name);
    [name, plain, short_name(plain)].contains(&wanted) || plain.split(':').any(|it| it == wanted)
}
