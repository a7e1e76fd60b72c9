//! The thread that turns samples into a profile. It alone waits for the parser.

mod calls;
mod code_site;
mod debug_file;
mod debuginfod;
mod frames;
mod heap;
mod kernel_frames;
mod known;
mod labels;
mod late_names;
mod markers;
mod names;
mod pending;
mod profile_builder;
mod queue;
mod recent_reads;
mod runtimes;
mod stack;
mod survey;
mod tables;
mod unwinding;
mod waits;
mod walker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use flame_ebpf::{TimedEvent, activity, note};
use flame_unwind::walk::WalkEnd;
use heap::Heap;
use known::KnownStacks;
pub(crate) use known::Replacement;
use pending::{Charge, Pending};
use profile_builder::ProfileBuilder;
pub(crate) use queue::{Message, Messages, Queue, queue};
pub(crate) use stack::SampleInProcess;
use stack::Stack;
use survey::Findings;
use waits::Waits;
use walker::{MAX_PREPARED_FILES, Walker};

use crate::budget::TimeBudget;
use crate::generated::Namer;
use crate::kernel::TableMaps;
use crate::parser::Parser;
use crate::perf::Ticker;
use crate::remote::{Remote, Request};
use crate::sample::SlotKey;
use crate::{Batch, Mode, Options};
use flame_profile::SampleStats;

/// DWARF is slow to load, so a recording does that on the way instead of after its end.
const READ_AHEAD_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Resolver {
    mode: Mode,
    /// What each sample that the kernel only counts stands for.
    period: u64,
    collector: Remote,
    parser: Parser,
    walker: Walker,
    known: KnownStacks,
    waits: Waits,
    heap: Heap,
    survey: Option<Findings>,
    pending: Pending,
    builder: ProfileBuilder,
    /// `None` where names are looked up only when they are needed.
    next_read_ahead: Option<Instant>,
    stats: SampleStats,
}

impl Resolver {
    pub fn new(options: &Options, mut maps: TableMaps, namer: Namer, collector: Remote) -> Self {
        let builder = ProfileBuilder::new(options, maps.symbols.take());
        Self {
            mode: options.mode,
            period: Ticker::of(options).period.unwrap_or(0),
            collector,
            parser: Parser::start_within(TimeBudget::of_users(options.is_always_on)),
            walker: Walker::new(maps, namer),
            known: KnownStacks::default(),
            waits: Waits::new(options.walk_budget.is_some()),
            heap: match options.mode {
                Mode::Alloc { sample_bytes } => Heap::new(sample_bytes),
                _ => Heap::default(),
            },
            survey: options.survey().map(Findings::new),
            pending: Pending::new(options.keep_order),
            builder,
            next_read_ahead: (options.source_lines
                && options.mode == Mode::Cpu
                && !options.is_always_on)
                .then(|| Instant::now() + READ_AHEAD_INTERVAL),
            stats: SampleStats::default(),
        }
    }

    pub fn run(mut self, messages: &Messages) {
        while let Some(message) = messages.receive() {
            self.handle(message);
            if self.pending.is_due() {
                self.name_pending();
            } else if let Some(due) = self
                .next_read_ahead
                .as_mut()
                .filter(|due| **due <= Instant::now())
            {
                self.builder
                    .read_ahead(self.pending.take_new_stacks(), &mut self.parser);
                *due = Instant::now() + READ_AHEAD_INTERVAL;
            }
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Begin(time) => self.builder.start = time,
            Message::Samples(all) => all.into_iter().for_each(|it| self.add_sample(it)),
            Message::Notes(notes) => notes.iter().for_each(|note| self.add_note(note)),
            Message::StillWaiting { since, threads } => self.waits.keep_only(&threads, since),
            Message::WithoutStack {
                task,
                cgroup,
                service,
                samples,
            } => {
                self.stats.stacks_dropped += samples;
                let stack = Arc::new(Stack::without_frames(task, cgroup, service));
                self.add_ticks(&stack, None, samples, self.period);
            }
            Message::Replaced(by_pid) => self.known.doubt(&by_pid),
            Message::Repeats { table, repeats } => {
                for (slot, samples) in repeats {
                    self.add_repeats(slot, samples);
                }
                self.known.forget_table(table);
            }
            Message::Drain {
                is_last,
                until,
                lost_samples,
                survey_losses,
                lost_events,
                reply,
            } => {
                self.waits.charge_all(until, &mut self.pending);
                self.heap.settle(until, &mut self.pending);
                if is_last {
                    self.heap.close(&mut self.pending);
                    self.builder
                        .await_debug_files(self.pending.stacks(), &mut self.parser);
                }
                self.name_pending();
                let unread = &mut self.walker.runtimes.unread;
                let profile = self.builder.take_profile(until, &mut self.stats, unread);
                let found = (self.survey.as_mut()).map(|it| it.take(until, survey_losses));
                let surveyed = found
                    .into_iter()
                    .flatten()
                    .map(|(measure, charged, mut stats)| {
                        stats += self.builder.add(&charged, &mut self.parser);
                        (
                            measure,
                            self.builder.take_profile(until, &mut stats, unread),
                            stats,
                        )
                    });
                let surveyed = surveyed.collect();
                self.builder.start = until;
                let unread = unread.report();
                self.pending.begin_batch();
                let mut stats = std::mem::take(&mut self.stats);
                stats += SampleStats {
                    lost_samples,
                    lost_events,
                    ..SampleStats::default()
                };
                // The caller waits for this, unless its thread has panicked.
                let _ = reply.send(Batch {
                    profile,
                    stats,
                    unread,
                    surveyed,
                });
            }
            Message::Introduce(processes, _done) => {
                for (pid, space) in processes {
                    self.walker.introduce(pid, &space, &mut self.parser);
                }
            }
            Message::Prepare(files, reply) => {
                for file in files.iter().take(MAX_PREPARED_FILES) {
                    self.walker.prepare(file, self.mode, &mut self.parser);
                }
                let _ = reply.send(());
            }
        }
    }

    fn add_sample(&mut self, mut placed: SampleInProcess) {
        let SampleInProcess {
            sample, space, jit, ..
        } = &mut placed;
        let was_copied_or_cut = sample.rest.is_some() || sample.user_frames.is_empty();
        let is_counted = sample.surveyed.is_none();
        let from_kernel = sample.generated_frames.len();
        self.parser.user = sample.task.uid;
        if let Some(rest) = sample.rest.take() {
            let can_improve = self.walker.finish(sample, &rest, space, &mut self.parser);
            if can_improve && is_counted && sample.activity != activity::RUNNING {
                self.collector.tell(Request::SleeperScan);
            }
            let is_unwound = self.walker.runtimes.unwinds(space, sample.task.uid);
            let is_known = (self.walker.runtimes).names_generated_code(space, sample.task.uid);
            jit.iter().for_each(|it| it.note_known(is_known));
            // The next walk of generated code must not wait for DWARF.
            self.next_read_ahead.take_if(|_| is_unwound);
            self.stats.deferred_walks += u64::from(is_counted);
        }
        self.stats.stacks_dropped +=
            u64::from(is_counted && was_copied_or_cut && sample.end == WalkEnd::Unreadable);
        let (time, slot, amount) = (sample.time, sample.slot, sample.amount);
        let runtimes = &mut self.walker.runtimes;
        let calls = match (sample.runtime_frames.len(), sample.generated_frames.len()) {
            (0, 0) => Vec::new(),
            (_, 0) => calls::interpreted(sample, space, runtimes),
            _ => calls::generated(sample, from_kernel, space, runtimes, &mut self.parser),
        };
        if let Some((survey, surveyed)) = self.survey.as_mut().zip(sample.surveyed) {
            return survey.add(Stack::new(placed, calls), time, surveyed);
        }
        let mut stack = Arc::new(Stack::new(placed, calls));
        if self.mode.is_alloc() {
            stack = self.heap.intern(stack);
        }
        if let Some(amount) = amount {
            self.add_ticks(&stack, Some(time), 1, amount);
        }
        if let Some(slot) = slot {
            self.known.insert(slot, stack);
        }
    }

    fn add_repeats(&mut self, slot: SlotKey, repeats: u64) {
        let (mode, period) = (self.mode, self.period);
        let at_most_in = move |nanoseconds: u64| match mode {
            Mode::Event(_) => u64::MAX,
            // Ticks come at random.
            _ => 2 * nanoseconds.div_ceil(period.max(1)),
        };
        let Some(shares) = self.known.take(slot, repeats, at_most_in) else {
            return self.stats.lost_samples += repeats;
        };
        for (stack, samples) in shares.into_iter().flatten() {
            self.add_ticks(&stack, None, samples, period);
        }
    }

    fn add_note(&mut self, note: &TimedEvent) {
        if self.survey.as_mut().is_some_and(|it| it.add_note(note)) {
            return;
        }
        let key = (note.hash != 0).then_some((note.lane, note.table, note.hash));
        let stack = key.and_then(|key| self.known.at(key, note.time));
        let pending = &mut self.pending;
        match (note.what, stack) {
            (note::TICK, Some(stack)) => self.add_ticks(&stack, Some(note.time), 1, note.amount),
            (note::SLEEP, Some(stack)) => self.waits.sleep(note, stack),
            (note::ASLEEP, Some(stack)) => self.waits.found_asleep(note, stack, pending),
            (note::WAKE, _) => self.waits.wake(note, pending),
            (note::ALLOCATE, Some(stack)) => self.heap.call(note, &stack),
            (note::ALLOCATED, _) => self.heap.returned(note, pending, &mut self.stats),
            (note::JUMPED, _) => self.heap.jumped(note),
            (note::FREE, _) => self.heap.freed(note),
            (note::HEAP_GONE, _) => self.heap.process_ended(note.pid),
            _ => self.stats.lost_samples += 1,
        }
    }

    /// Each of the `samples` stands for `amount` nanoseconds or events.
    fn add_ticks(&mut self, stack: &Arc<Stack>, at: Option<u64>, samples: u64, amount: u64) {
        let (count, total) = (samples as f64, samples as f64 * amount as f64);
        let values = match self.mode {
            Mode::Wall => [(total / 1e3).round(), count, 0.0, 0.0],
            Mode::Event(_) => [total, count, 0.0, 0.0],
            _ => [count, total, 0.0, 0.0],
        };
        self.pending.add(
            stack,
            Charge {
                at,
                samples,
                values,
            },
        );
    }

    fn name_pending(&mut self) {
        self.walker.retry_failed_files();
        let charged = self.pending.take();
        self.walker.note_use(
            charged
                .stacks
                .iter()
                .flat_map(|(stack, _)| stack.file_offsets()),
        );
        self.stats += self.builder.add(&charged, &mut self.parser);
    }
}
