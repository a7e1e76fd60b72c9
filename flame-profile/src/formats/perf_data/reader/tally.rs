//! Adding up the samples of the chosen event, and counting all that is left out.

use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::header::Event;
use crate::formats::perf_events::{Choice, EventId, Events, Group};
use crate::formats::{ReadError, ReadOptions};
use crate::{Metric, Profile, StackId, label};
use flame_symbols::perf::Sample;

#[derive(PartialEq, Eq, Hash)]
struct Thread {
    pid: i32,
    tid: i32,
    name: Rc<str>,
}

/// With a position in the threads.
type Row = (Group, u32, StackId);

pub(super) struct Tally<'a> {
    options: &'a ReadOptions,
    events: Events,
    /// By position in the header.
    event_ids: HashMap<usize, EventId>,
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
            events: Events::new(options.event.clone()),
            event_ids: HashMap::default(),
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

    /// Counts a sample of the event at `position`, and gives its group unless it is left out.
    pub fn admit(&mut self, position: usize, event: &Event, period: u64) -> Option<Group> {
        let id =
            (self.event_ids.entry(position)).or_insert_with(|| self.events.id(event.name.clone()));
        self.events.admit(*id, 1, period > 0)
    }

    pub fn add(
        &mut self,
        group: Group,
        (sample, period): (&Sample, u64),
        name: Rc<str>,
        stack: StackId,
    ) {
        let (pid, tid) = (sample.pid, sample.tid);
        let thread = Thread { pid, tid, name };
        if self.threads.get_index(self.thread) != Some(&thread) {
            self.thread = self.threads.insert_full(thread).0;
        }
        let row = (group, self.thread as u32, stack);
        if self.options.keep_order {
            return self.steps.push((row, sample.time, period));
        }
        let [samples, periods] = self.rows.entry(row).or_default();
        *samples += 1.0;
        *periods += period as f64;
    }

    /// A profile with no rows yet, and the events whose rows it is to get.
    pub fn begin(&self) -> Result<(Profile, Choice), ReadError> {
        let choice = self.events.choose()?;
        let mut profile = (self.options).profile(vec![Metric::samples(), choice.period.clone()]);
        let span = self.span.filter(|(first, last)| first < last);
        profile.duration = span.map(|(first, last)| Duration::from_nanos(last - first));
        Ok((profile, choice))
    }

    /// `stacks` has the profile's id for each of our stacks.
    pub fn fill(&self, kept: Group, profile: &mut Profile, stacks: &[StackId]) {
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
        let kept = rows.chain(steps).filter(|((group, ..), ..)| *group == kept);
        for ((_, thread, stack), time, values) in kept {
            let at = time.and_then(|time| time.checked_sub(start));
            let (labels, stack) = (labels[thread as usize], stacks[stack.index()]);
            profile.add_at(at.map(Duration::from_nanos), labels, stack, &values);
        }
    }
}
