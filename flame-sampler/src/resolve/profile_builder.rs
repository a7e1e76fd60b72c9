//! Putting walked stacks into a profile under their names.

use std::sync::Arc;

use flame_ebpf::Task;
use flame_profile::{FrameId, LabelsId, Profile, StackId};
use foldhash::{HashMap, HashSet};

use super::frames::{Expansion, Frames};
use super::labels;
use super::late_names::{self, LateNames};
use super::names::Names;
use super::pending::Stack;
use super::place::{self, Place};
use crate::jit::JitNames;
use crate::parser::Parser;
use crate::{Options, Stats};

pub(super) struct ProfileBuilder {
    frames: Frames,
    period_nanoseconds: f64,
}

impl ProfileBuilder {
    pub fn new(options: &Options) -> Self {
        Self {
            frames: Frames {
                profile: Profile::cpu(),
                names: Names::new(options.source_lines),
                jit_names: JitNames::new(options.jvm_attach),
                late_names: LateNames::default(),
                keep_offsets: options.offsets,
            },
            period_nanoseconds: options.period().as_nanos() as f64,
        }
    }

    pub fn add(&mut self, stacks: &[(Arc<Stack>, u64)], parser: &mut Parser) -> Stats {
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

        let mut stats = Stats::default();
        let mut expansions = HashMap::default();
        let mut label_sets: HashMap<Task, LabelsId> = HashMap::default();
        for (stack, samples) in stacks {
            let id = self.intern_stack(stack, *samples, &mut expansions, &mut stats);
            let profile = &mut self.frames.profile;
            let labels = *label_sets
                .entry(stack.task)
                .or_insert_with(|| labels::intern(profile, &stack.task, stack.cgroup.as_deref()));
            let count = *samples as f64;
            profile.add(labels, id, &[count, count * self.period_nanoseconds]);
            stats.samples += samples;
            stats.whole_stacks += samples * u64::from(stack.is_whole);
        }
        stats
    }

    pub fn await_debug_files(&mut self, stacks: &[(Arc<Stack>, u64)], parser: &mut Parser) {
        self.frames.names.await_debug_files(stacks, parser);
    }

    /// The profile so far. JIT frames that only now get a name are added to `stats`.
    pub fn take_profile(&mut self, stats: &mut Stats) -> Profile {
        let waiting = std::mem::take(&mut self.frames.late_names).into_waiting();
        for process in HashSet::from_iter(waiting.values().map(|late| &late.process)) {
            self.frames.jit_names.insist(process);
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
        let profile = std::mem::replace(&mut self.frames.profile, Profile::cpu());
        if swaps.is_empty() {
            profile
        } else {
            late_names::substitute(&profile, &swaps)
        }
    }

    fn intern_stack<'a>(
        &mut self,
        stack: &'a Stack,
        samples: u64,
        expansions: &mut HashMap<Place<'a>, Expansion>,
        stats: &mut Stats,
    ) -> StackId {
        let frames = &mut self.frames;
        let mut from_root = Vec::from_iter((!stack.is_whole).then(|| frames.truncated()));
        // Python calls follow the evaluator itself, ahead of what it has inlined to run them.
        let mut inlined = Vec::new();
        for place in place::from_root(stack) {
            if !matches!(place, Place::Python(_)) {
                from_root.append(&mut inlined);
            }
            let expansion = expansions
                .entry(place)
                .or_insert_with_key(|it| frames.expand(it));
            from_root.push(expansion.frame);
            inlined.extend(&expansion.inlined);
            stats.frames += samples;
            if expansion.is_named {
                stats.named_frames += samples;
            } else {
                frames.late_names.count(expansion.frame, samples);
            }
        }
        let all = from_root.into_iter().chain(inlined);
        all.fold(StackId::EMPTY, |callers, frame| {
            frames.profile.push(callers, frame)
        })
    }
}
