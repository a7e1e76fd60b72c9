//! The registers of x86-64 and the step from a frame to its caller.

use bytemuck::{Pod, Zeroable};

use super::{Memory, Rule, RuleKind, WalkEnd};

/// The DWARF number of `rax`.
pub const RAX: u8 = 0;
/// The DWARF number of `rbx`.
pub const RBX: u8 = 3;
/// The DWARF number of `rbp`.
pub const RBP: u8 = 6;
/// The DWARF number of `rsp`.
pub const RSP: u8 = 7;

/// Bytes below `rsp` that a function may use.
pub const RED_ZONE_BYTES: u64 = 128;

/// Where `uc_mcontext` starts in a `ucontext_t`.
const MCONTEXT_OFFSET: u64 = 40;
/// For each DWARF register, its position in `uc_mcontext`.
const MCONTEXT_SLOTS: [u64; 16] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7];
const MCONTEXT_RIP_SLOT: u64 = 16;

/// No code is mapped below the first page or in the upper half of the address space.
const USER_CODE: core::ops::Range<u64> = 4096..1 << 56;

/// The state of a walk at one frame.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Registers {
    /// By DWARF number. Past the first frame only `rsp`, `rbp` and `rbx` are kept up to date.
    pub general: [u64; 16],
    /// The instruction pointer, or a return address.
    pub pc: u64,
    /// 0 in an interrupted frame, and 1 when `pc` is a return address.
    pub is_return_address: u64,
    // Most frames save these two and few need them, so a step notes where they are (0: in
    // `general`) and leaves the read to the rule that wants the value.
    rbp_slot: u64,
    rbx_slot: u64,
}

impl Registers {
    /// The registers of an interrupted thread.
    #[inline(always)]
    pub fn interrupted(general: [u64; 16], pc: u64) -> Self {
        Self {
            general,
            pc,
            is_return_address: 0,
            rbp_slot: 0,
            rbx_slot: 0,
        }
    }

    /// An address inside the frame's current instruction. A return address itself can already
    /// belong to the next line, or the next function.
    #[inline(always)]
    pub fn code_address(&self) -> u64 {
        self.pc.wrapping_sub(self.is_return_address)
    }

    /// The frame's `rsp`.
    #[inline(always)]
    pub fn stack_pointer(&self) -> u64 {
        self.general[RSP as usize]
    }

    /// Reads the registers that frames already walked have saved, so that the walk can go on with
    /// only the stack above [`Registers::stack_pointer`].
    #[inline(always)]
    pub fn load_saved(&mut self, memory: &impl Memory) {
        self.general[RBP as usize] = self.get(RBP, memory).unwrap_or(0);
        self.general[RBX as usize] = self.get(RBX, memory).unwrap_or(0);
        self.rbp_slot = 0;
        self.rbx_slot = 0;
    }

    #[inline(always)]
    fn get(&self, register: u8, memory: &impl Memory) -> Result<u64, WalkEnd> {
        let slot = match register {
            RSP => 0,
            RBP => self.rbp_slot,
            RBX => self.rbx_slot,
            _ if self.is_return_address == 0 => 0,
            _ => return Err(WalkEnd::BadFrame),
        };
        match slot {
            0 => Ok(self.general[usize::from(register) % 16]),
            _ => read(memory, slot),
        }
    }
}

/// Moves `registers` from a frame to its caller.
#[inline(always)]
pub fn step(
    mut rule: Rule,
    registers: &mut Registers,
    memory: &impl Memory,
) -> Result<(), WalkEnd> {
    match rule.kind {
        RuleKind::Root => return Err(WalkEnd::Root),
        RuleKind::Clone if registers.general[RAX as usize] == 0 => return Err(WalkEnd::Root),
        RuleKind::Signal => return return_from_signal(registers, memory),
        RuleKind::FramePointer if registers.is_return_address == 0 => {
            rule = memory
                .read(registers.pc)
                .and_then(rule_outside_frame)
                .unwrap_or(rule);
        }
        _ => {}
    }

    let base = registers.get(rule.cfa_register, memory)?;
    let mut cfa = base.wrapping_add_signed(rule.cfa_offset.into());
    if matches!(rule.kind, RuleKind::Indirect | RuleKind::Realigned) {
        cfa = read(memory, cfa)?.wrapping_add(rule.cfa_addend.into());
    }
    let stack_pointer = registers.stack_pointer();
    // A frame pointer may lead to another stack, as in Go, but never into this frame's dead part.
    let is_dead = stack_pointer.wrapping_sub(base).wrapping_sub(1) < RED_ZONE_BYTES;
    if rule.kind == RuleKind::FramePointer && (base == 0 || base % 8 != 0 || is_dead) {
        return Err(WalkEnd::BadFrame);
    }
    let return_address = match rule.return_register {
        Rule::ON_STACK => read(memory, cfa.wrapping_sub(8))?,
        register => registers.get(register, memory)?,
    };
    if !USER_CODE.contains(&return_address) {
        return Err(WalkEnd::BadFrame);
    }

    let saves = if rule.kind == RuleKind::Realigned {
        base
    } else {
        cfa
    };
    if rule.rbp_offset != Rule::NOT_SAVED {
        registers.rbp_slot = saves.wrapping_add_signed(rule.rbp_offset.into());
    }
    if rule.rbx_offset != Rule::NOT_SAVED {
        registers.rbx_slot = saves.wrapping_add_signed(rule.rbx_offset.into());
    }
    registers.general[RSP as usize] = cfa;
    registers.pc = return_address;
    registers.is_return_address = 1;
    Ok(())
}

/// The rule for the instructions at which a function has not yet set its frame pointer, or has
/// already restored its caller's. A frame-pointer step there would skip the caller.
#[inline(always)]
fn rule_outside_frame(code: u64) -> Option<Rule> {
    match code.to_le_bytes() {
        // push rbp; ret; ret n
        [0x55 | 0xc3 | 0xc2, ..]
        // The JVM's stack probe before `push rbp`, and its safepoint check after `pop rbp`.
        | [0x89, 0x84, 0x24, _, _, _, 0xff, 0x55]
        | [0x49, 0x3b, 0xa7, _, _, 0, 0, 0x0f]
        | [0x0f, 0x87, _, _, _, _, 0xc3, _] => Some(Rule::ENTRY),
        // mov rbp, rsp, in its two encodings
        [0x48, 0x89, 0xe5, ..] | [0x48, 0x8b, 0xec, ..] => Some(Rule::stack_height(16)),
        _ => None,
    }
}

#[inline(always)]
fn return_from_signal(registers: &mut Registers, memory: &impl Memory) -> Result<(), WalkEnd> {
    let context = registers.stack_pointer().wrapping_add(MCONTEXT_OFFSET);
    for (register, slot) in registers.general.iter_mut().zip(MCONTEXT_SLOTS) {
        *register = read(memory, context.wrapping_add(slot * 8))?;
    }
    registers.pc = read(memory, context.wrapping_add(MCONTEXT_RIP_SLOT * 8))?;
    registers.is_return_address = 0;
    registers.rbp_slot = 0;
    registers.rbx_slot = 0;
    Ok(())
}

#[inline(always)]
fn read(memory: &impl Memory, address: u64) -> Result<u64, WalkEnd> {
    memory.read(address).ok_or(WalkEnd::Unreadable)
}
