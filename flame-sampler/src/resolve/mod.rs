//! The thread that turns samples into a profile. It alone waits for the parser.

mod debug_file;
mod debuginfod;
mod frames;
mod labels;
mod late_names;
mod names;
mod pending;
mod place;
mod profile_builder;
mod python;
mod queue;
mod tables;
mod walker;

use std::sync::Arc;

use flame_unwind::walk::WalkEnd;
use foldhash::HashMap;
use pending::{Pending, Stack};
use profile_builder::ProfileBuilder;
pub(crate) use queue::{Message, Messages, Placed, Queue, queue};
use walker::Walker;

use crate::kernel::TableMaps;
use crate::parser::Parser;
use crate::sample::SlotKey;
use crate::{Batch, Options, Stats};

pub(crate) struct Resolver {
    parser: Parser,
    walker: Walker,
    /// The stacks whose repeats the kernel is counting.
    counted: HashMap<SlotKey, Arc<Stack>>,
    pending: Pending,
    builder: ProfileBuilder,
    stats: Stats,
}

impl Resolver {
    pub fn new(options: &Options, maps: TableMaps) -> Self {
        Self {
            parser: Parser::start(),
            walker: Walker::new(maps),
            counted: HashMap::default(),
            pending: Pending::default(),
            builder: ProfileBuilder::new(options),
            stats: Stats::default(),
        }
    }

    pub fn run(mut self, messages: &Messages) {
        while let Some(message) = messages.receive() {
            self.handle(message);
            if self.pending.is_due() {
                self.name_pending();
            }
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Sample(placed) => self.add_sample(placed),
            Message::WithoutStack {
                task,
                cgroup,
                samples,
            } => {
                self.stats.stacks_dropped += samples;
                self.pending
                    .add(Arc::new(Stack::without_frames(task, cgroup)), samples);
            }
            Message::Repeats { table, repeats } => {
                for (slot, samples) in repeats {
                    match self.counted.remove(&slot) {
                        Some(stack) => self.pending.add(stack, samples),
                        None => self.stats.lost_samples += samples,
                    }
                }
                self.counted
                    .retain(|(_, slot_table, _), _| *slot_table != table);
            }
            Message::Drain {
                is_last,
                duration,
                lost_samples,
                lost_events,
                reply,
            } => {
                if is_last {
                    self.builder
                        .await_debug_files(self.pending.stacks(), &mut self.parser);
                }
                self.name_pending();
                let mut profile = self.builder.take_profile(&mut self.stats);
                profile.duration = Some(duration);
                let mut stats = std::mem::take(&mut self.stats);
                stats += Stats {
                    lost_samples,
                    lost_events,
                    ..Stats::default()
                };
                // The caller waits for this, unless its thread has panicked.
                let _ = reply.send(Batch { profile, stats });
            }
            Message::Ping(reply) => drop(reply.send(())),
        }
    }

    fn add_sample(&mut self, mut placed: Placed) {
        let Placed { sample, space, .. } = &mut placed;
        if let Some(rest) = sample.rest.take() {
            self.walker.finish(sample, &rest, space, &mut self.parser);
            self.stats.deferred_walks += 1;
            self.stats.stacks_dropped += u64::from(sample.end == WalkEnd::Unreadable);
        }
        let slot = sample.slot;
        let stack = Arc::new(Stack::new(placed));
        self.counted
            .extend(slot.map(|slot| (slot, Arc::clone(&stack))));
        self.pending.add(stack, 1);
    }

    fn name_pending(&mut self) {
        self.walker.retry_failed_files();
        let stacks = self.pending.take();
        self.walker
            .note_use(stacks.iter().flat_map(|(stack, _)| stack.file_offsets()));
        self.stats += self.builder.add(&stacks, &mut self.parser);
    }
}
