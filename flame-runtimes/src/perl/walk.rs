//! Reading the contexts of the interpreter that a thread runs.

use bytemuck::{Pod, Zeroable};
use flame_unwind::arch::registers::Registers;
use flame_unwind::walk::Memory;

use super::layout::Offsets;
use crate::layout::{Frame, Layout, Runtime, State, field, mix};
use crate::walker::{Description, PART_BYTES, Span, Step, Walker};

/// The fields of a `PERL_SI`. A signal handler, a tied variable or a `sort` each gets one.
const STACK_CONTEXTS: u32 = 8;
const STACK_OUTER: u32 = 16;
const STACK_LAST_CALL: u32 = 40;
const STACK_TYPE: u32 = 44;
const SORTING: u32 = 3;

/// The bits of a context's first byte.
const CONTEXT_TYPE: u8 = 0x0f;
const SUB: u8 = 9;
const FORMAT: u8 = 10;
const EVAL: u8 = 11;
const IS_IN_PATTERN: u8 = 0x80;
const IS_BLOCK: u8 = 0xc0;

const VALUE_TYPE: u32 = 12;
const CODE_VALUES: [u8; 2] = [13, 14];
/// The fields of the bodies of a sub and of a glob.
const SUB_STASH: u32 = 32;
const SUB_START: u32 = 40;
const SUB_GLOB: u32 = 56;
const SUB_FILE: u32 = 64;
const SUB_FLAGS: u32 = 92;
const HAS_NAME_FOR_GLOB: u64 = 0x8000;
const GLOB_NAME: u32 = 32;
const GLOB_STASH: u32 = 40;
/// A name starts with its hash and its length.
const NAME_BYTES: u64 = 8;

const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Walk {
    stack: u64,
    /// Of the next context there; negative after the last.
    index: i64,
    /// 1 once a frame of that stack has ended a loop over operations.
    has_loop: u64,
    /// Where the next frame stands.
    statement: u64,
    /// 1 in a thread that the program has started, where C has called the outermost sub.
    is_further_thread: u64,
    /// 1 until the first frame.
    is_innermost: u64,
    /// What names the last one. The top level of a file has only a path.
    name: u64,
    package: u64,
    path: u64,
}

impl State for Walk {
    type Offsets = Offsets;
}

impl Walker for Walk {
    #[inline(always)]
    fn begin(
        &mut self,
        runtime: &Runtime,
        thread_pointer: u64,
        _: &Registers,
        memory: &impl Memory,
    ) {
        let at = Self::offsets(&runtime.layout);
        let (holder, statement, stack) = match at.stack {
            0 => (
                at.interpreter.read(runtime.base, thread_pointer, memory),
                at.fields.interpreter_statement.into(),
                at.fields.interpreter_stack.into(),
            ),
            stack => (runtime.base, at.statement, stack),
        };
        let first = field(memory, runtime.base, at.first_interpreter);
        self.is_further_thread = (at.stack == 0 && first != 0 && first != holder).into();
        (self.statement, self.is_innermost) = (field(memory, holder, statement), 1);
        self.enter(memory, field(memory, holder, stack));
    }

    #[inline(always)]
    fn step(&mut self, layout: &Layout, memory: &impl Memory, frame: &mut Frame) -> Step {
        let at = Self::offsets(layout);
        (frame.id, frame.kind, frame.position, frame.stack_address) = (0, 0, 0, 0);
        if self.stack == 0 {
            return Step::Root;
        }
        if self.index < 0 {
            return self.leave_stack(at, memory, frame);
        }
        let is_innermost = self.is_innermost != 0;
        let distance = (self.index as u64).wrapping_mul(at.fields.context_bytes.into());
        let context = field(memory, self.stack, STACK_CONTEXTS).wrapping_add(distance);
        let outer = field(memory, context, at.fields.context_outer) as i32;
        self.index = i64::from(outer).min(self.index - 1);
        let (kind, caller) = (
            field(memory, context, 0_u32) as u8,
            field(memory, context, at.fields.context_statement),
        );
        match kind & CONTEXT_TYPE {
            SUB if kind & IS_IN_PATTERN != 0 => return Step::Searching,
            SUB | FORMAT => self.identify_sub(
                at,
                memory,
                field(memory, context, at.fields.context_sub),
                frame,
            ),
            EVAL if kind & IS_BLOCK != 0 => return Step::Searching,
            EVAL if field(memory, context, at.fields.context_required) != 0
                && self.statement != caller =>
            {
                self.identify_file(at, memory, frame);
            }
            EVAL => {}
            _ => return Step::Cut,
        }
        // Until its first statement starts, the current one is still its caller's.
        if !is_innermost || self.statement != caller {
            frame.position = field(memory, self.statement, at.fields.statement_line) as u32;
        }
        (self.statement, self.is_innermost) = (caller, 0);
        if field(memory, context, at.fields.context_return) == 0 {
            (frame.stack_address, self.has_loop) = (Frame::IN_NEXT_EVALUATOR, 1);
        }
        Step::Frame
    }

    #[inline(always)]
    fn describe(&mut self, _: &Layout, memory: &impl Memory) -> Option<Description> {
        let text = |name: u64| {
            Span::end_of(
                name.wrapping_add(NAME_BYTES),
                field(memory, name, 0_u32) >> 32,
            )
        };
        // The path ends at a zero byte, and what follows that may not be mapped.
        let most = PART_BYTES[1] as u64 - 1;
        let length = match memory.read(self.path.wrapping_add(most - 8)) {
            Some(_) => most,
            None => PAGE_BYTES - self.path % PAGE_BYTES,
        };
        let path = Span {
            address: self.path,
            length: length as u32,
        };
        Some(Description {
            parts: [text(self.name), path, text(self.package)],
            facts: [(self.name != 0).into(), 0, 0, 0],
        })
    }
}

impl Walk {
    #[inline(always)]
    fn enter(&mut self, memory: &impl Memory, stack: u64) {
        (self.stack, self.has_loop) = (stack, 0);
        self.index = (field(memory, stack, STACK_LAST_CALL) as i32).into();
    }

    /// The main program has no context, and nor has the block of a `sort`.
    #[inline(always)]
    fn leave_stack(&mut self, at: &Offsets, memory: &impl Memory, frame: &mut Frame) -> Step {
        let is_block =
            self.has_loop == 0 && field(memory, self.stack, STACK_TYPE) as u32 == SORTING;
        let line = field(memory, self.statement, at.fields.statement_line) as u32;
        self.enter(memory, field(memory, self.stack, STACK_OUTER));
        if self.stack == 0 && line != 0 && self.is_further_thread == 0 {
            self.identify_file(at, memory, frame);
            frame.position = line;
        } else if !is_block {
            return Step::Searching;
        }
        frame.stack_address = Frame::IN_NEXT_EVALUATOR;
        Step::Frame
    }

    #[inline(always)]
    fn identify_file(&mut self, at: &Offsets, memory: &impl Memory, frame: &mut Frame) {
        (self.name, self.package) = (0, 0);
        self.path = field(memory, self.statement, at.fields.statement_file);
        if self.path == 0 {
            return;
        }
        if at.stack != 0 {
            let name = field(memory, field(memory, self.path, 0_u32), GLOB_NAME);
            self.path = name.wrapping_add(NAME_BYTES + 2);
        }
        frame.id = mix(mix(0, self.path), self.statement) | 1;
    }

    #[inline(always)]
    fn identify_sub(&mut self, at: &Offsets, memory: &impl Memory, sub: u64, frame: &mut Frame) {
        // A context that is being pushed may still hold anything.
        if !CODE_VALUES.contains(&(field(memory, sub, VALUE_TYPE) as u8)) {
            return;
        }
        let body = field(memory, sub, 0_u32);
        self.name = field(memory, body, SUB_GLOB);
        let mut stash = field(memory, body, SUB_STASH);
        if field(memory, body, SUB_FLAGS) & HAS_NAME_FOR_GLOB == 0 {
            let glob = field(memory, self.name, 0_u32);
            (self.name, stash) = (
                field(memory, glob, GLOB_NAME),
                field(memory, glob, GLOB_STASH),
            );
        }
        let stash = field(memory, stash, 0_u32);
        self.package = field(memory, stash, at.fields.stash_name);
        if field(memory, stash, at.fields.stash_name_count) as u32 != 0 {
            self.package = field(memory, self.package, 0_u32);
        }
        self.path = field(memory, body, SUB_FILE);
        // Each closure is a sub of its own, but all share their operations.
        frame.id = mix(
            field(memory, body, SUB_START),
            field(memory, self.name, 0_u32),
        );
        frame.id = mix(mix(0, frame.id), field(memory, self.package, 0_u32)) | 1;
    }
}
