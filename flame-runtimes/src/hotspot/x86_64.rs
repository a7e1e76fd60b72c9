//! The frames and instructions that HotSpot makes for x86-64.

pub(super) use flame_unwind::arch::registers::{RAX as ENTRY_RETURN_ADDRESS, RBP as FRAME_POINTER};

/// The interpreter's place in the bytecode. On entry it has the caller's stack pointer, and on exit
/// the return address.
pub(super) const BYTECODE_POINTER: u8 = 13;
/// The return address of the call that an exception comes out of.
pub(super) const THROWING_ADDRESS: u8 = 1;
/// On entry to the interpreter the method, and on exit the caller's stack pointer.
pub(super) const METHOD: u8 = 3;

/// From where a call returns to the interpreter until that has its registers back.
pub(super) const RETURN_ENTRY_BYTES: u64 = 32;

/// How far below an interpreted frame's pointer these are.
pub(super) const CALLERS_STACK_POINTER_DEPTH: u64 = 8;
pub(super) const METHOD_DEPTH: u64 = 24;

#[inline(always)]
pub(super) fn bytecode_pointer_depth(version: u32) -> u64 {
    if version == 8 { 56 } else { 64 }
}

/// What there is of a frame at one instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Built {
    ReturnAddress,
    /// That, and the caller's frame pointer below it.
    Link,
    /// All of its room, but the frame pointer is still in its register.
    Room,
    All,
}

/// The check at a method's entry, which collectors use, is the end of its prologue.
const ENTRY_BARRIER_BYTES: i32 = 18;
/// What the stub of that check pushes before it builds its frame.
pub(super) const ENTRY_BARRIER_MARK: u64 = u64::MAX;

/// `code` is what runs next, and follows the eight bytes `before`. So much of the prologue is left.
#[inline(always)]
pub(super) fn built_at([before, code]: [u64; 2], prologue_bytes: i32) -> Built {
    let is_in_prologue = prologue_bytes > 0;
    match code.to_le_bytes() {
        // push rbp; ret; the probe of the stack
        [0x55 | 0xc3, ..]
        | [0x89, 0x84, 0x24, _, _, _, 0xff, _]
        // The check for a safepoint before `ret`: from 16, in 10 to 15, and before.
        | [0x49, 0x3b, 0xa7 | 0x67, ..]
        | [0x0f, 0x87, _, _, _, _, 0xc3, _]
        | [0x41, 0x85, 0x02, 0xc3, ..]
        | [0x85, 0x05, _, _, _, _, 0xc3, _] => Built::ReturnAddress,
        // A native method's check for an exception after `leave`.
        [0x49, 0x81 | 0x83, 0x7f, 8, ..] if before >> 56 == 0xc9 => Built::ReturnAddress,
        [0x0f, 0x85, _, _, _, _, 0xc3, _] => Built::ReturnAddress,
        // What else follows `add rsp, N; pop rbp`.
        _ if has_popped(before) => Built::ReturnAddress,
        // pop rbp; mov rbp, rsp
        [0x5d, ..] | [0x48, 0x8b, 0xec, ..] => Built::Link,
        // sub rsp, N
        [0x48, 0x81 | 0x83, 0xec, ..] if is_in_prologue => Built::Link,
        // mov [rsp + N], rbp
        [0x48, 0x89, 0x6c | 0xac, 0x24, ..] if is_in_prologue => Built::Room,
        // Such as the quick way through `hashCode`.
        _ if prologue_bytes > ENTRY_BARRIER_BYTES => Built::ReturnAddress,
        _ => Built::All,
    }
}

/// The same in a stub that has a frame. `None` where it leaves by a jump, with its stack anywhere.
#[inline(always)]
pub(super) fn built_in_stub([before, code]: [u64; 2]) -> Option<Built> {
    match code.to_le_bytes() {
        [0xff, 0xe0..=0xe7, ..] | [0x41, 0xff, 0xe0..=0xe7, ..] => None,
        // sub rsp, N; mov [rsp + N - 8], rbp
        [0x48, 0x81, 0xec, _, _, 0, 0, 0x48] => Some(Built::ReturnAddress),
        _ => Some(built_at([before, code], 0)),
    }
}

#[inline(always)]
fn has_popped(before: u64) -> bool {
    matches!(
        before.to_le_bytes(),
        [.., 0x48, 0x83, 0xc4, _, 0x5d] | [0x48, 0x81, 0xc4, _, _, 0, 0, 0x5d]
    )
}

/// Whether the eight bytes of `code` end in a call.
#[inline(always)]
pub(super) fn ends_in_call(code: u64) -> bool {
    matches!(
        code.to_le_bytes(),
        [_, _, _, 0xe8, ..] | [.., 0xff, 0x10..=0x17 | 0xd0..=0xd7] | [.., 0xff, 0x50..=0x57, _] | [_, _, 0xff, 0x15 | 0x90..=0x97, ..]
    )
}

/// What a method has pushed for a stub, going by the `code` that it returns to.
#[inline(always)]
pub(super) fn pushed_bytes(code: u64) -> u64 {
    match code.to_le_bytes() {
        [0x58..=0x5f, 0x58..=0x5f, ..] | [0x41, 0x58..=0x5f, 0x41, 0x58..=0x5f, ..] => 16,
        _ => 0,
    }
}

/// Whether `code` starts with the interpreter's `pop r13`, which takes the return address.
#[inline(always)]
pub(super) fn pops_return_address(code: u64) -> bool {
    code as u16 == 0x5d41
}
