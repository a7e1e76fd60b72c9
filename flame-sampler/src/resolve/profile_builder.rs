//! Putting walked stacks into a profile under their names.

use std::sync::Arc;

use flame_ebpf::Task;
use flame_profile::{Frame, FrameId, FrameKind, LabelsId, Profile, StackId, TRUNCATED};
use flame_unwind::names::Location;
use foldhash::HashMap;

use super::labels;
use super::names::Names;
use super::pending::Stack;
use super::place::{self, Place};
use crate::parser::Parser;
use crate::track::MappedFile;
use crate::{Options, Stats};

pub(super) struct ProfileBuilder {
    profile: Profile,
    names: Names,
    period_nanoseconds: f64,
    keep_offsets: bool,
}

/// The frames that one instruction stands for, outermost first.
struct Expansion {
    frames: Vec<FrameId>,
    is_named: bool,
}

impl ProfileBuilder {
    pub fn new(options: &Options) -> Self {
        Self {
            profile: Profile::cpu(),
            names: Names::new(options.source_lines),
            period_nanoseconds: options.period().as_nanos() as f64,
            keep_offsets: options.offsets,
        }
    }

    pub fn take_profile(&mut self) -> Profile {
        std::mem::replace(&mut self.profile, Profile::cpu())
    }

    pub fn add(&mut self, stacks: &[(Arc<Stack>, u64)], parser: &mut Parser) -> Stats {
        self.names.learn(stacks, parser);
        let mut stats = Stats::default();
        let mut expansions: HashMap<Place<'_>, Expansion> = HashMap::default();
        let mut label_sets: HashMap<Task, LabelsId> = HashMap::default();
        for (stack, samples) in stacks {
            let mut id = StackId::EMPTY;
            if !stack.is_whole {
                let marker = self.plain_frame(TRUNCATED, "", FrameKind::Marker, None);
                id = self.profile.push(id, marker);
            }
            for place in place::from_root(stack) {
                let expansion =
                    (expansions.entry(place)).or_insert_with_key(|place| self.expand(place));
                id = expansion
                    .frames
                    .iter()
                    .fold(id, |id, frame| self.profile.push(id, *frame));
                stats.frames += samples;
                stats.named_frames += samples * u64::from(expansion.is_named);
            }
            let labels = *label_sets.entry(stack.task).or_insert_with(|| {
                labels::intern(&mut self.profile, &stack.task, stack.cgroup.as_deref())
            });
            let count = *samples as f64;
            self.profile
                .add(labels, id, &[count, count * self.period_nanoseconds]);
            stats.samples += samples;
            stats.whole_stacks += samples * u64::from(stack.is_whole);
        }
        stats
    }

    fn expand(&mut self, place: &Place<'_>) -> Expansion {
        let (name, kind) = match place {
            Place::File(file, offset) => return self.expand_in_file(file, *offset),
            Place::Python(Some(name)) => {
                let frame = self.plain_frame(name, "", FrameKind::Interpreted, None);
                return Expansion {
                    frames: vec![frame],
                    is_named: true,
                };
            }
            Place::Python(None) => ("[python]", FrameKind::Interpreted),
            Place::Kernel(address) => match self.names.in_kernel(*address).cloned() {
                Some((name, offset)) => {
                    let frame = self.plain_frame(&name, "kernel", FrameKind::Kernel, Some(offset));
                    return Expansion {
                        frames: vec![frame],
                        is_named: true,
                    };
                }
                None => ("[kernel]", FrameKind::Kernel),
            },
            Place::Anonymous => ("[anonymous]", FrameKind::Jit),
            Place::Unmapped => ("[unknown]", FrameKind::Native),
        };
        Expansion {
            frames: vec![self.plain_frame(name, "", kind, None)],
            is_named: false,
        }
    }

    fn expand_in_file(&mut self, file: &MappedFile, file_offset: u64) -> Expansion {
        let module = &file.module;
        let location = self.names.in_file(file, file_offset).cloned();
        let Location {
            function_start,
            functions,
            ..
        } = location.unwrap_or_else(|| Location::unknown(file_offset));
        let offset = function_start
            .and_then(|start| u32::try_from(file_offset.checked_sub(start.file_offset)?).ok());
        if functions.is_empty() {
            let name = match function_start {
                Some(start) => format!("[{module}+{:#x}]", start.address),
                None => format!("[{module}]"),
            };
            let frame = self.plain_frame(&name, module, FrameKind::Native, offset);
            return Expansion {
                frames: vec![frame],
                is_named: false,
            };
        }
        let frames = functions.iter().enumerate().map(|(depth, function)| {
            let frame = Frame {
                module: self.profile.intern_name(module),
                file: self.profile.intern_name(&function.file),
                line: function.line,
                offset: offset.filter(|_| self.keep_offsets && depth == 0),
                inlined: depth > 0,
                ..Frame::new(self.profile.intern_name(&function.name), FrameKind::Native)
            };
            self.profile.intern_frame(frame)
        });
        Expansion {
            frames: frames.collect(),
            is_named: true,
        }
    }

    fn plain_frame(
        &mut self,
        name: &str,
        module: &str,
        kind: FrameKind,
        offset: Option<u32>,
    ) -> FrameId {
        let frame = Frame {
            module: self.profile.intern_name(module),
            offset: offset.filter(|_| self.keep_offsets),
            ..Frame::new(self.profile.intern_name(name), kind)
        };
        self.profile.intern_frame(frame)
    }
}
