//! Adding up the samples of the chosen event, and counting all that is left out.

use std::rc::Rc;
use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::header::Event;
use super::sample::Sample;
use crate::formats::{ReadError, ReadOptions, Warning, perf};
use crate::{Metric, Profile, StackId, Unit, label, printable};

#[derive(PartialEq, Eq, Hash)]
struct Thread {
    pid: i32,
    tid: i32,
    name: Rc<str>,
}

/// A position in the threads, and a stack.
type Row = (u32, StackId);

pub(super) struct Tally<'a> {
    options: &'a ReadOptions,
    chosen: Option<usize>,
    /// Samples of the other events.
    left_out: IndexMap<usize, u64, RandomState>,
    threads: IndexSet<Thread, RandomState>,
    /// The samples and their periods.
    rows: IndexMap<Row, [f64; 2], RandomState>,
    /// In place of the rows where the order is kept: each sample with its time and period.
    steps: Vec<(Row, Option<u64>, u64)>,
    /// The thread of the sample before.
    thread: usize,
    /// The first and the last time of any record.
    span: Option<(u64, u64)>,
}

impl<'a> Tally<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self {
            options,
            chosen: None,
            left_out: IndexMap::default(),
            threads: IndexSet::default(),
            rows: IndexMap::default(),
            steps: Vec::new(),
            thread: 0,
            span: None,
        }
    }

    pub fn note_time(&mut self, time: u64) {
        let (first, last) = self.span.unwrap_or((time, time));
        self.span = Some((first.min(time), last.max(time)));
    }

    /// Whether to add a sample of this event. If not, it counts as left out.
    pub fn wants(&mut self, position: usize, event: &Event) -> bool {
        let is_asked_for = |wanted: &str| perf::is_called(&event.name, wanted);
        if self.chosen.is_none() && self.options.event.as_deref().is_none_or(is_asked_for) {
            self.chosen = Some(position);
        }
        if self.chosen != Some(position) {
            *self.left_out.entry(position).or_default() += 1;
        }
        self.chosen == Some(position)
    }

    pub fn add(&mut self, sample: &Sample, name: Rc<str>, stack: StackId) {
        let (pid, tid) = (sample.pid, sample.tid);
        let thread = Thread { pid, tid, name };
        if self.threads.get_index(self.thread) != Some(&thread) {
            self.thread = self.threads.insert_full(thread).0;
        }
        let row = (self.thread as u32, stack);
        if self.options.keep_order {
            return self.steps.push((row, sample.time, sample.period));
        }
        let [samples, period] = self.rows.entry(row).or_default();
        *samples += 1.0;
        *period += sample.period as f64;
    }

    /// A profile with no rows yet, and what to say about the other events.
    pub fn begin(&self, events: &[Event]) -> Result<(Profile, Option<Warning>), ReadError> {
        let name = |position: usize| printable(&events[position].name);
        let others = self
            .left_out
            .iter()
            .map(|(event, count)| format!("{count} of {}", name(*event)));
        let others = Vec::from_iter(others).join(", ");
        let chosen = match (self.chosen, &self.options.event) {
            (Some(chosen), _) if !self.threads.is_empty() => chosen,
            (None, Some(wanted)) if !others.is_empty() => {
                return Err(ReadError::Broken {
                    cause: format!("it has no samples of {}, but {others}", printable(wanted)),
                    advice: "name one of those with --event-filter",
                });
            }
            _ => return Err(ReadError::Empty),
        };
        let period = match &events[chosen] {
            event if event.is_clock() => Metric::time(),
            event => Metric {
                name: printable(without_modifiers(&event.name)).into(),
                unit: Unit::Count,
            },
        };
        let mut profile = self.options.profile(vec![Metric::samples(), period]);
        let span = self.span.filter(|(first, last)| first < last);
        profile.duration = span.map(|(first, last)| Duration::from_nanos(last - first));
        let warning = (!others.is_empty()).then(|| {
            let kept = name(chosen);
            format!("kept the samples of {kept}, and left out {others}; choose with --event-filter")
        });
        Ok((profile, warning.map(Warning::Incomplete)))
    }

    /// `stacks` has the profile's id for each of our stacks.
    pub fn fill(&self, profile: &mut Profile, stacks: &[StackId]) {
        let intern = |Thread { pid, tid, name }: &Thread| {
            profile.intern_labels([
                (label::COMM, &**name),
                (label::THREAD, name),
                (label::PID, &pid.to_string()),
                (label::TID, &tid.to_string()),
            ])
        };
        let labels = Vec::from_iter(self.threads.iter().map(intern));
        let start = self.span.map_or(0, |(first, _)| first);
        let rows = self.rows.iter().map(|(&row, &values)| (row, None, values));
        let steps =
            (self.steps.iter()).map(|&(row, time, period)| (row, time, [1.0, period as f64]));
        for ((thread, stack), time, values) in rows.chain(steps) {
            let at = time.and_then(|time| time.checked_sub(start));
            let (labels, stack) = (labels[thread as usize], stacks[stack.index()]);
            profile.add_at(at.map(Duration::from_nanos), labels, stack, &values);
        }
    }
}

/// `cycles:ppp` becomes `cycles`, and `sched:sched_switch` stays.
fn without_modifiers(event: &str) -> &str {
    let is_modifiers = |text: &str| text.bytes().all(|byte| b"ukhIGHpPSDWeb".contains(&byte));
    let parts = event
        .rsplit_once(':')
        .filter(|(_, last)| is_modifiers(last));
    parts.map_or(event, |(name, _)| name)
}
