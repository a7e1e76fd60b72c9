//! Putting walked stacks into a profile under their names.
#![expect(
    clippy::mutable_key_type,
    reason = "a JIT process is hashed by its address"
)]

use std::sync::Arc;
use std::time::Duration;

use flame_profile::{FrameId, Profile, StackId, TRUNCATED, WAITING_FRAME, label};
use flame_unwind::walk::CodeAddress;
use foldhash::{HashMap, HashSet};

use super::code_site::{self, CodeSite};
use super::frames::{Expansion, Frames};
use super::kernel_frames;
use super::labels;
use super::late_names::{self, LateNames};
use super::markers;
use super::names::Names;
use super::pending::Charged;
use super::stack::Stack;
use crate::budget::TimeBudget;
use crate::jit::JitNames;
use crate::kernel::KernelSymbols;
use crate::parser::Parser;
use crate::track::procfs;
use crate::unread::UnreadRuntimes;
use crate::{Mode, Options};
use flame_profile::SampleStats;

const MISSED: &str = "ran generated code before its runtime could be read, so that has no names; record \
                      it for longer, or give `record` the runtime's own command";

pub(super) struct ProfileBuilder {
    frames: Frames,
    mode: Mode,
    /// Whether each wait ends in what it is for, as in a history.
    marks_reasons: bool,
    /// The start of the batch, in monotonic nanoseconds.
    pub start: u64,
}

impl ProfileBuilder {
    pub fn new(options: &Options, kernel_symbols: Option<KernelSymbols>) -> Self {
        Self {
            frames: Frames {
                profile: empty_profile(options.mode, options.keep_order),
                names: Names::new(options.source_lines, kernel_symbols),
                jit_names: JitNames::new(
                    options.jvm_attach,
                    TimeBudget::of_users(options.is_always_on),
                ),
                late_names: LateNames::default(),
                keep_offsets: options.offsets,
            },
            mode: options.mode,
            marks_reasons: options.is_always_on,
            start: 0,
        }
    }

    pub fn add(
        &mut self,
        Charged {
            stacks,
            sums,
            steps,
        }: &Charged,
        parser: &mut Parser,
    ) -> SampleStats {
        self.frames.names.learn(stacks, parser);
        let mut updated = HashSet::default();
        for (stack, _) in stacks.iter().rev() {
            if let Some(process) = &stack.jit
                && updated.insert(process)
            {
                self.frames
                    .jit_names
                    .update(process, stack.task.uid, &stack.space);
            }
        }

        let mut stats = SampleStats::default();
        let mut expansions = HashMap::default();
        let mut label_sets = HashMap::default();
        let mut rows = Vec::with_capacity(stacks.len());
        for (stack, samples) in stacks {
            let id = self.intern_stack(stack, *samples, &mut expansions, &mut stats);
            let state = match stack.is_waiting() {
                true => Some(label::WAITING),
                false => self.mode.has_waits().then_some(label::RUNNING),
            };
            let labels = *label_sets
                .entry((stack.task, &stack.service, state))
                .or_insert_with(|| {
                    labels::intern(&mut self.frames.profile, &self.frames.names, stack, state)
                });
            rows.push((labels, id));
            stats.samples += samples;
            stats.whole_stacks += samples * u64::from(stack.is_whole);
        }

        let profile = &mut self.frames.profile;
        let width = profile.metrics().len();
        for (time, position, values) in steps {
            let at = Duration::from_nanos(time.saturating_sub(self.start));
            let (labels, stack) = rows[*position];
            profile.add_at(Some(at), labels, stack, &values[..width]);
        }
        for ((labels, stack), sum) in rows.into_iter().zip(sums) {
            (sum.iter()).for_each(|values| profile.add(labels, stack, &values[..width]));
        }
        stats
    }

    pub fn read_ahead(&mut self, stacks: &[(Arc<Stack>, u64)], parser: &mut Parser) {
        self.frames.names.learn_files(stacks, parser);
    }

    pub fn await_debug_files(&mut self, stacks: &[(Arc<Stack>, u64)], parser: &mut Parser) {
        self.frames.names.await_debug_files(stacks, parser);
    }

    /// The profile up to `until`. JIT frames that only now get a name are added to `stats`.
    pub fn take_profile(
        &mut self,
        until: u64,
        stats: &mut SampleStats,
        unread: &mut UnreadRuntimes,
    ) -> Profile {
        let waiting = std::mem::take(&mut self.frames.late_names).into_waiting();
        let mut hidden = HashMap::<_, u64>::default();
        (waiting.values()).for_each(|it| *hidden.entry(&it.process).or_default() += it.frames);
        for (process, frames) in hidden {
            let has_ended = || procfs::has_ended(process.task.pid);
            let is_missed = process.is_known() && frames > stats.frames / 20 && has_ended();
            if let Some(reason) = self
                .frames
                .jit_names
                .insist(process)
                .or(is_missed.then_some(MISSED))
            {
                unread.note(&process.task, reason);
            }
        }
        let mut swaps: HashMap<FrameId, FrameId> = HashMap::default();
        for (placeholder, late) in waiting {
            let named = self.frames.of_jit(&late.process, late.address);
            stats.named_frames += named.map_or(0, |_| late.frames);
            swaps.insert(
                placeholder,
                named.unwrap_or_else(|| self.frames.anonymous()),
            );
        }
        self.frames.jit_names.forget_ended();
        let next = empty_profile(self.mode, self.frames.profile.keeps_order());
        let mut profile = std::mem::replace(&mut self.frames.profile, next);
        if !swaps.is_empty() {
            profile = late_names::substitute(&profile, &swaps);
        }
        profile.duration = Some(Duration::from_nanos(until - self.start));
        profile
    }

    fn intern_stack<'a>(
        &mut self,
        stack: &'a Stack,
        samples: u64,
        expansions: &mut HashMap<CodeSite<'a>, Expansion>,
        stats: &mut SampleStats,
    ) -> StackId {
        let in_kernel = self.shown_kernel_frames(stack);
        let frames = &mut self.frames;
        let (mut named, mut first_unnamed_generated) = (0, None);
        let mut from_root = Vec::from_iter((!stack.is_whole).then(|| frames.marker(TRUNCATED)));
        // A runtime's calls follow the evaluator itself, ahead of what it has inlined to run them.
        let mut inlined = Vec::new();
        for place in code_site::from_root(stack, in_kernel) {
            if !matches!(place, CodeSite::Runtime(_)) {
                from_root.append(&mut inlined);
            }
            let is_generated = matches!(place, CodeSite::Runtime(_) | CodeSite::Jit(..));
            let expansion = expansions
                .entry(place)
                .or_insert_with_key(|it| frames.expand(it));
            from_root.push(expansion.frame);
            inlined.extend(&expansion.inlined);
            stats.frames += samples;
            if expansion.is_named || is_generated {
                named += samples;
            }
            if is_generated && !expansion.is_named {
                first_unnamed_generated.get_or_insert(expansion.frame);
            }
        }
        // The runtime's own frames say nothing of the program that it runs.
        match first_unnamed_generated {
            Some(frame) => frames.late_names.count(frame, named),
            None => stats.named_frames += named,
        }
        from_root.append(&mut inlined);
        from_root.extend(markers::of(stack.activity).map(|it| frames.marker(it)));
        let id = (from_root.into_iter()).fold(StackId::EMPTY, |callers, it| {
            frames.profile.push(callers, it)
        });
        let last = match self.mode {
            _ if !stack.is_waiting() => return id,
            Mode::Wall => WAITING_FRAME,
            _ if !self.marks_reasons => return id,
            _ => markers::reason(stack.activity, frames.profile.wait_evidence(id)).marker(),
        };
        let last = frames.marker(last);
        frames.profile.push(id, last)
    }

    fn shown_kernel_frames(&self, stack: &Stack) -> Vec<CodeAddress> {
        let (frames, name) = (&stack.kernel_frames, |it| self.frames.names.in_kernel(it));
        if stack.is_waiting() {
            kernel_frames::without_tracing(frames, name)
        } else if kernel_frames::has_link(stack.activity) {
            kernel_frames::without_idle_link(frames, name)
        } else {
            frames.clone()
        }
    }
}

fn empty_profile(mode: Mode, keeps_order: bool) -> Profile {
    let mut profile = Profile::new(mode.metrics());
    if keeps_order {
        profile.keep_order();
    }
    profile
}
