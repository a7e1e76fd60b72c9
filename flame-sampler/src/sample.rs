//! A sample on its way from the kernel to the profile.

use std::borrow::Cow;
use std::sync::Arc;

use flame_ebpf::{PAGE_BYTES, Task, UserFrame};
use flame_unwind::perf::without_popped_registers;
use flame_unwind::walk::{self, MAX_FRAMES, Memory, Registers, Rule, WalkEnd};

use crate::track::{AddressSpace, MappedFile};

/// Names a count slot: the lane, its table and the hash.
pub(crate) type SlotKey = (u32, u32, u64);

pub(crate) struct Sample {
    /// Monotonic nanoseconds.
    pub time: u64,
    pub task: Task,
    /// The nanoseconds or events that it stands for; `None` if it only defines a stack for notes.
    pub amount: Option<u64>,
    /// One of [`flame_ebpf::activity`].
    pub activity: u32,
    /// What later repeats and notes call this stack, if any can.
    pub slot: Option<SlotKey>,
    /// The generation of the mappings that the kernel walked with.
    pub generation: u64,
    /// Innermost first, each inside its instruction.
    pub kernel_frames: Vec<u64>,
    /// Innermost first.
    pub user_frames: Vec<UserFrame>,
    pub python: PythonStack,
    pub end: WalkEnd,
    /// What it takes to go on with a walk that met unknown code.
    pub rest: Option<Box<UnwalkedStack>>,
}

/// The text of a [`Task`]'s process or thread name.
pub(crate) fn task_name(name: &[u8; 16]) -> Cow<'_, str> {
    String::from_utf8_lossy(name.split(|byte| *byte == 0).next().unwrap_or_default())
}

#[derive(Default)]
pub(crate) struct PythonStack {
    /// Innermost first.
    pub entries: Vec<PythonEntry>,
    /// Whether the outer frames are missing.
    pub is_cut: bool,
}

pub(crate) enum PythonEntry {
    /// A function, with its name unless that could not be read.
    Call(Option<Arc<str>>),
    /// The calls since the last such entry ran in the native frame that holds this address.
    OnNativeStack(u64),
}

/// The first frame not yet walked and the stack above it. It is never stored.
pub(crate) struct UnwalkedStack {
    pub registers: Registers,
    pub pages: StackPages,
}

impl UnwalkedStack {
    /// Appends the remaining frames. `rule_at` is given a file and an offset in it.
    pub fn walk(
        &self,
        frames: &mut Vec<UserFrame>,
        space: &AddressSpace,
        mut rule_at: impl FnMut(&MappedFile, u64) -> Option<Rule>,
    ) -> WalkEnd {
        let mut registers = self.registers;
        while frames.len() < MAX_FRAMES {
            let code_address = registers.code_address();
            let frame = UserFrame {
                code_address,
                stack_pointer: registers.stack_pointer(),
            };
            let Some(mapping) = space.find(code_address) else {
                // An interrupted instruction is real; a return address outside all code is not.
                frames.extend(frames.is_empty().then_some(frame));
                return WalkEnd::UnknownCode;
            };
            frames.push(frame);
            let rule = (mapping.file())
                .and_then(|file| rule_at(file, mapping.file_offset(code_address)))
                .unwrap_or(Rule::FRAME_POINTER);
            let rule = without_popped_registers(rule, &registers, &self.pages);
            if let Err(end) = walk::step(rule, &mut registers, &self.pages) {
                return end;
            }
        }
        WalkEnd::TooDeep
    }
}

/// Copies of stack pages, by ascending address.
#[derive(Default)]
pub(crate) struct StackPages(Vec<(u64, Box<[u8]>)>);

impl StackPages {
    pub fn push(&mut self, address: u64, bytes: &[u8]) {
        self.0.push((address, bytes.into()));
    }

    pub fn size_in_bytes(&self) -> usize {
        self.0.len() * PAGE_BYTES
    }
}

impl Memory for StackPages {
    fn read(&self, address: u64) -> Option<u64> {
        let following = self.0.partition_point(|(start, _)| *start <= address);
        let (start, bytes) = &self.0[following.checked_sub(1)?];
        let word = bytes
            .get(usize::try_from(address - start).ok()?..)?
            .first_chunk()?;
        Some(u64::from_ne_bytes(*word))
    }
}
