//! The step out of an interpreted method, a compiled one or a stub. None keeps a frame pointer for
//! our sake, so each return address is checked.

use bytemuck::{Pod, Zeroable};
use flame_unwind::arch::registers::Registers;
use flame_unwind::walk::{Memory, WalkEnd};

use super::arch::{self, Built};
use super::code_cache::{CodeCache, Search};
use super::layout::{COMPACT_BLOBS, Offsets, kind, method_id, place_in_blob};
use crate::layout::{Frame, Layout, Runtime, State, field, mix};
use crate::unwinder::{Turn, Unwinder};

/// From a stack pointer to that of the caller, or to a stub's frame pointer.
const MAX_FRAME_BYTES: u64 = 1 << 20;
/// Enough to pass all the vector registers.
const MAX_PUSHED_BYTES: u64 = 4096;
/// A stub without a frame pushes a few registers. Further up, old return addresses would mislead.
const MAX_STUB_BYTES: u64 = 128;
/// The code of the call stub that has its frame, before the return address and in all.
const CALL_STUB_BYTES: [u64; 2] = [128, 192];

const CUT: Turn = Turn::Ended(WalkEnd::BadFrame);

/// The values of [`Unwind::stage`].
const STARTING: u64 = 0;
const AT_FRAME: u64 = 1;
const SEEKING_BLOB: u64 = 2;
const IN_METHOD: u64 = 3;
const IN_STUB: u64 = 4;
const NAMING_METHOD: u64 = 5;
/// The frame has pushed words, so its return address is further up.
const SEEKING_RETURN: u64 = 6;

/// The values of [`Unwind::callee`].
const OTHER: u64 = 0;
const SMALL_STUB: u64 = 1;
const RUNTIME_STUB: u64 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Unwind {
    stage: u64,
    cache: CodeCache,
    blob: u64,
    /// Where the return address may be, and the last such place.
    slot: u64,
    last_slot: u64,
    /// 1 if the caller's frame pointer is saved below it.
    has_link: u64,
    /// What the last frame was.
    callee: u64,
    /// That of an interpreted frame.
    bytecode_pointer: u64,
    return_address: u64,
    callers_stack_pointer: u64,
}

impl State for Unwind {
    type Offsets = Offsets;
}

impl Unwinder for Unwind {
    /// A turn tells its code from any other.
    #[inline(always)]
    fn takes_unreported(_pc: u64, _memory: &impl Memory) -> bool {
        true
    }

    #[inline(always)]
    fn turn(
        &mut self,
        runtime: &Runtime,
        _builtin: Option<u32>,
        registers: &mut Registers,
        stack: &impl Memory,
        memory: &impl Memory,
        frame: &mut Frame,
    ) -> Turn {
        let (layout, at) = (&runtime.layout, Self::offsets(&runtime.layout));
        let address = registers.code_address().0;
        match core::mem::replace(&mut self.stage, AT_FRAME) {
            STARTING => {
                self.cache.read(runtime, at, memory);
                Turn::Searching
            }
            AT_FRAME if self.cache.is_interpreter(address) => {
                self.in_interpreter(layout, registers, stack, memory, frame)
            }
            AT_FRAME => match self.cache.begin_search(address) {
                Some(()) => self.go_on(SEEKING_BLOB),
                None => Turn::Foreign,
            },
            SEEKING_BLOB => match self.cache.search(at, memory) {
                Search::Going => self.go_on(SEEKING_BLOB),
                Search::Found(blob) => {
                    self.blob = blob;
                    let header_bytes = field(memory, blob, at.blob_header_bytes) as u16;
                    let is_method = header_bytes == at.nmethod_bytes;
                    self.go_on(if is_method { IN_METHOD } else { IN_STUB })
                }
                Search::Failed => CUT,
            },
            IN_METHOD => self.in_method(layout, registers, stack, memory, frame),
            IN_STUB => self.in_stub(at, registers, stack, memory, frame),
            NAMING_METHOD => {
                let constant = field(memory, frame.object, at.method_constant);
                frame.kind = kind::INTERPRETED;
                frame.id = method_id(at, memory, constant);
                frame.position = self.bytecode_pointer.wrapping_sub(constant).min(1 << 17) as u32;
                registers.return_to(self.return_address, self.callers_stack_pointer);
                Turn::Left
            }
            _ => self.seek_return(registers, stack, memory),
        }
    }
}

impl Unwind {
    #[inline(always)]
    fn go_on(&mut self, stage: u64) -> Turn {
        self.stage = stage;
        Turn::Searching
    }

    #[inline(always)]
    fn in_interpreter(
        &mut self,
        layout: &Layout,
        registers: &mut Registers,
        stack: &impl Memory,
        memory: &impl Memory,
        frame: &mut Frame,
    ) -> Turn {
        if core::mem::replace(&mut self.callee, OTHER) == RUNTIME_STUB {
            // A deoptimisation builds these frames first, and then says whose they are.
            hide(frame);
            return CUT;
        }
        let top = registers.stack_pointer();
        let base = registers.get(arch::FRAME_POINTER, stack).unwrap_or(0);
        let is_interrupted = registers.is_return_address == 0;
        let [bytecode_pointer, method] =
            [arch::BYTECODE_POINTER, arch::METHOD].map(|it| registers.general[usize::from(it)]);
        frame.object = method;
        self.bytecode_pointer = bytecode_pointer;
        if is_interrupted && let Some(turn) = self.between_frames(base, registers, stack, memory) {
            if turn == Turn::Left {
                hide(frame);
            }
            return turn;
        }
        let link = base.wrapping_sub(arch::CALLERS_STACK_POINTER_DEPTH);
        let [callers_top, _, return_address] = stack.read_words(link).unwrap_or_default();
        if !is_above(base, top) || !is_above(callers_top, base) || !self.cache.holds(return_address)
        {
            return CUT;
        }
        if base.wrapping_sub(top) >= arch::METHOD_DEPTH {
            frame.object = field(stack, base.wrapping_sub(arch::METHOD_DEPTH), 0_u8);
        }
        if !is_interrupted {
            let slot = base.wrapping_sub(arch::bytecode_pointer_depth(layout.version));
            self.bytecode_pointer = field(stack, slot, 0_u8);
        }
        registers.restore_frame_pointer_from(base);
        (self.return_address, self.callers_stack_pointer) = (return_address, callers_top);
        self.go_on(NAMING_METHOD)
    }

    /// While the interpreter enters or leaves a method, the frame pointer is that of a compiled
    /// caller, and so anything.
    #[inline(always)]
    fn between_frames(
        &mut self,
        base: u64,
        registers: &mut Registers,
        stack: &impl Memory,
        memory: &impl Memory,
    ) -> Option<Turn> {
        let (top, held) = (registers.stack_pointer(), self.bytecode_pointer);
        if !is_above(held, top) {
            let callers_top = registers.general[usize::from(arch::METHOD)];
            is_above(callers_top, top).then_some(())?;
            let return_address = match arch::pops_return_address(field(memory, registers.pc, 0_u8))
            {
                true => field(stack, top, 0_u8),
                false => held,
            };
            self.cache.holds(return_address).then_some(())?;
            registers.return_to(return_address, callers_top);
            return Some(Turn::Left);
        }
        let has_link = (top..held).contains(&base);
        let [first, second] = stack.read_words(if has_link { base } else { top })?;
        self.return_address = if has_link || first == base {
            second
        } else if self.cache.holds(first) {
            first
        } else {
            registers.general[usize::from(arch::ENTRY_RETURN_ADDRESS)]
        };
        // Compiled code leaves those registers alone, and may just have returned here.
        let has_returned =
            registers.pc.wrapping_sub(self.return_address) < arch::RETURN_ENTRY_BYTES;
        (self.cache.holds(self.return_address) && !has_returned).then_some(())?;
        if has_link {
            registers.restore_frame_pointer_from(base);
        }
        self.callers_stack_pointer = held;
        Some(self.go_on(NAMING_METHOD))
    }

    #[inline(always)]
    fn in_method(
        &mut self,
        layout: &Layout,
        registers: &mut Registers,
        stack: &impl Memory,
        memory: &impl Memory,
        frame: &mut Frame,
    ) -> Turn {
        let (at, blob, mut top) = (Self::offsets(layout), self.blob, registers.stack_pointer());
        if core::mem::replace(&mut self.callee, OTHER) == SMALL_STUB {
            top = top.wrapping_add(arch::pushed_bytes(field(memory, registers.pc, 0_u8)));
        }
        let code = place_in_blob(layout.version, blob, field(memory, blob, at.blob_code));
        (frame.kind, frame.object) = (kind::COMPILED, blob);
        frame.id = u64::from(field(memory, blob, at.nmethod_id) as u32) << 1 | 1;
        frame.position = registers.code_address().0.wrapping_sub(code) as u32;
        let words = frame_words(at, memory, blob);
        let mut built = Built::All;
        if registers.is_return_address == 0 {
            let entry = field(memory, blob, at.nmethod_entry);
            let entry = match layout.version {
                COMPACT_BLOBS.. => entry as u16 as u32,
                _ => entry.wrapping_sub(code) as u32,
            };
            let complete = field(memory, blob, at.blob_frame_complete) as i16;
            let around = memory.read_words(registers.pc.wrapping_sub(8));
            built = match frame.position <= entry || words == 0 {
                true => Built::ReturnAddress,
                false => arch::built_at(
                    around.unwrap_or_default(),
                    i32::from(complete).wrapping_sub(frame.position as i32),
                ),
            };
        } else if registers.pc.wrapping_sub(blob) as u32
            >= field(memory, blob, at.nmethod_stubs) as u32
        {
            // The frame awaits its deoptimisation, and has its true return address inside.
            let depth = field(memory, blob, at.nmethod_original_pc) as u32;
            frame.position = field(stack, top, depth).wrapping_sub(1).wrapping_sub(code) as u32;
        }
        // A whole frame is aligned to two words.
        let height = match built {
            Built::ReturnAddress => 8,
            Built::Link => 16,
            Built::Room | Built::All => 8 * words + (top & 8),
        };
        self.has_link = matches!(built, Built::Link | Built::All).into();
        self.return_from(top.wrapping_add(height).wrapping_sub(8), registers, stack)
    }

    #[inline(always)]
    fn in_stub(
        &mut self,
        at: &Offsets,
        registers: &mut Registers,
        stack: &impl Memory,
        memory: &impl Memory,
        frame: &mut Frame,
    ) -> Turn {
        let (top, words) = (
            registers.stack_pointer(),
            frame_words(at, memory, self.blob),
        );
        let base = registers.get(arch::FRAME_POINTER, stack).unwrap_or(0);
        let around = memory
            .read_words(registers.pc.wrapping_sub(8))
            .unwrap_or_default();
        (frame.kind, frame.position) = (kind::STUB, 0);
        self.callee = if words == 0 { SMALL_STUB } else { RUNTIME_STUB };
        frame.object = field(memory, self.blob, at.blob_name);
        frame.id = mix(0, frame.object) | 1;

        let from_call = registers.pc.wrapping_sub(self.cache.call_stub_return);
        if from_call.wrapping_add(CALL_STUB_BYTES[0]) < CALL_STUB_BYTES[1]
            && (from_call == 0 || registers.is_return_address == 0)
        {
            self.callee = OTHER;
            hide(frame);
            return follow_link(base, registers, stack);
        }
        if registers.is_return_address == 0 && words != 0 {
            // An exception enters and leaves these stubs with nothing on the stack.
            let thrower = registers.general[usize::from(arch::THROWING_ADDRESS)];
            let is_pushed = [0, 8 * words - 8].map(|it| field(stack, top, it) == thrower);
            if is_pushed == [false; 2] && self.cache.holds(thrower) && follows_call(thrower, memory)
            {
                registers.return_to(thrower, top);
                return Turn::Left;
            }
            let height = match arch::built_in_stub(around) {
                None => return CUT,
                Some(Built::ReturnAddress) => 8,
                Some(Built::Link) => 16,
                _ if base.wrapping_sub(top) < 8 * words => {
                    return follow_link(base, registers, stack);
                }
                _ => 8 * words,
            };
            (self.slot, self.has_link) = (top.wrapping_add(height - 8), (height > 8).into());
            self.last_slot = self.slot.wrapping_add(1);
            return self.go_on(SEEKING_RETURN);
        } else if registers.is_return_address == 0 {
            let built = arch::built_at(around, 0);
            let word = field(stack, top, 0_u8);
            // The VM's own code calls some stubs too.
            if !self.cache.holds(word) && follows_call(word, memory) {
                registers.return_to(word, top.wrapping_add(8));
                return Turn::Left;
            }
            if built != Built::All || self.is_return_address(word, memory) {
                self.has_link = (built == Built::Link).into();
                return self.return_from(top.wrapping_add(8 * self.has_link), registers, stack);
            }
        } else if words != 0 {
            let slot = top.wrapping_add(8 * words - 8);
            self.has_link = 1;
            // It may have aligned its stack, or been called from C through a pointer that Java gave out.
            return match base.wrapping_add(8).wrapping_sub(slot) <= 8 {
                true => follow_link(base, registers, stack),
                false => self.return_from(slot, registers, stack),
            };
        } else if !arch::ends_in_call(around[0]) {
            // A virtual thread returns here to fetch its outer frames from the heap.
            hide(frame);
            return CUT;
        }
        // A stub without a frame pointer may have that of an interpreted method further up.
        let link = base.wrapping_sub(arch::CALLERS_STACK_POINTER_DEPTH);
        let [below, _, return_address, above] = stack.read_words(link).unwrap_or_default();
        if is_above(base, top)
            && return_address == arch::ENTRY_BARRIER_MARK
            && self.cache.holds(above)
        {
            registers.restore_frame_pointer_from(base);
            registers.return_to(above, base.wrapping_add(24));
            return Turn::Left;
        }
        if is_above(base, top)
            && (base == top || !is_above(below, base))
            && self.cache.holds(return_address)
        {
            return follow_link(base, registers, stack);
        }
        self.has_link = 0;
        (self.slot, self.last_slot) = (top, top.wrapping_add(MAX_STUB_BYTES));
        self.go_on(SEEKING_RETURN)
    }

    /// The return address is at `slot`, unless the frame has pushed more.
    #[inline(always)]
    fn return_from(&mut self, slot: u64, registers: &mut Registers, stack: &impl Memory) -> Turn {
        let Some(return_address) = stack.read(slot) else {
            return Turn::Ended(WalkEnd::Unreadable);
        };
        (self.slot, self.last_slot) = (slot, slot.wrapping_add(MAX_PUSHED_BYTES));
        match self.cache.holds(return_address) {
            true => self.leave(return_address, registers),
            false => self.go_on(SEEKING_RETURN),
        }
    }

    #[inline(always)]
    fn seek_return(
        &mut self,
        registers: &mut Registers,
        stack: &impl Memory,
        memory: &impl Memory,
    ) -> Turn {
        let Some(word) = stack.read(self.slot).filter(|_| self.slot < self.last_slot) else {
            return CUT;
        };
        if self.is_return_address(word, memory) {
            return self.leave(word, registers);
        }
        self.slot = self.slot.wrapping_add(8 << (self.has_link & 1));
        self.go_on(SEEKING_RETURN)
    }

    #[inline(always)]
    fn leave(&self, return_address: u64, registers: &mut Registers) -> Turn {
        if self.has_link != 0 {
            registers.restore_frame_pointer_from(self.slot.wrapping_sub(8));
        }
        registers.return_to(return_address, self.slot.wrapping_add(8));
        Turn::Left
    }

    /// The interpreter pushes its return addresses, and then jumps.
    #[inline(always)]
    fn is_return_address(&self, word: u64, memory: &impl Memory) -> bool {
        self.cache.is_interpreter(word) || (self.cache.holds(word) && follows_call(word, memory))
    }
}

#[inline(always)]
fn follows_call(address: u64, memory: &impl Memory) -> bool {
    arch::ends_in_call(field(memory, address.wrapping_sub(8), 0_u8))
}

#[inline(always)]
fn follow_link(base: u64, registers: &mut Registers, stack: &impl Memory) -> Turn {
    if !is_above(base, registers.stack_pointer()) {
        return CUT;
    }
    registers.restore_frame_pointer_from(base);
    registers.return_to(field(stack, base, 8_u8), base.wrapping_add(16));
    Turn::Left
}

/// 0 where the blob does not say.
#[inline(always)]
fn frame_words(at: &Offsets, memory: &impl Memory, blob: u64) -> u64 {
    (field(memory, blob, at.blob_frame_words) as i32).max(0) as u64
}

#[inline(always)]
fn is_above(address: u64, stack_pointer: u64) -> bool {
    address.wrapping_sub(stack_pointer) < MAX_FRAME_BYTES
}

#[inline(always)]
fn hide(frame: &mut Frame) {
    (frame.kind, frame.id, frame.object, frame.position) = (kind::GLUE, 1, 0, 0);
}
