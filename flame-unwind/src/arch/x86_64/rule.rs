//! How to find a frame's caller.

use super::registers::{RBP, RSP};

/// The equations of a [`Rule`]. The CFA is the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum RuleKind {
    /// No information: take one frame-pointer step, checking that the pointer is plausible.
    FramePointer,
    /// `cfa = register + cfa_offset`; saved registers are relative to the CFA.
    Offset,
    /// `cfa = *(register + cfa_offset) + cfa_addend`; saved registers are relative to the CFA.
    Indirect,
    /// `cfa = *(rbp + cfa_offset)`; saved registers are relative to `rbp`. GCC realigns stacks so.
    Realigned,
    /// The kernel's signal frame: every register comes from the `ucontext_t` at `rsp`.
    Signal,
    /// Just after the `clone` system call: the root in the child, a plain leaf in the parent.
    Clone,
    /// The outermost frame of a thread.
    Root,
}

/// How to find the caller of one range of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    /// Which equations apply.
    pub kind: RuleKind,
    /// The DWARF number of the register that the CFA is computed from.
    pub cfa_register: u8,
    /// The DWARF number of the register that holds the return address, or [`Rule::ON_STACK`].
    pub return_register: u8,
    /// Added after the read of [`RuleKind::Indirect`].
    pub cfa_addend: u8,
    /// Bytes added to `cfa_register`.
    pub cfa_offset: i32,
    /// Where the caller's `rbp` is saved, or [`Rule::NOT_SAVED`].
    pub rbp_offset: i16,
    /// Where the caller's `rbx` is saved, or [`Rule::NOT_SAVED`]. The dynamic linker's lazy binding
    /// keeps its CFA in `rbx`.
    pub rbx_offset: i16,
}

impl Rule {
    /// The return address is at `cfa - 8`.
    pub const ON_STACK: u8 = u8::MAX;
    /// The register still has the caller's value.
    pub const NOT_SAVED: i16 = i16::MIN;

    /// A function's first instruction: the return address is on top of the stack.
    pub const ENTRY: Self = Self::stack_height(8);
    /// The rule where there is no information.
    pub const FRAME_POINTER: Self = Self {
        kind: RuleKind::FramePointer,
        cfa_register: RBP,
        cfa_offset: 16,
        rbp_offset: -16,
        ..Self::ENTRY
    };

    /// `cfa = rsp + bytes`, with no saved registers.
    pub const fn stack_height(bytes: i32) -> Self {
        Self {
            kind: RuleKind::Offset,
            cfa_register: RSP,
            return_register: Self::ON_STACK,
            cfa_addend: 0,
            cfa_offset: bytes,
            rbp_offset: Self::NOT_SAVED,
            rbx_offset: Self::NOT_SAVED,
        }
    }

    /// A rule that its kind says all about: [`RuleKind::Signal`], `Clone` or `Root`.
    pub const fn of_kind(kind: RuleKind) -> Self {
        Self {
            kind,
            ..Self::ENTRY
        }
    }

    /// The form that a table stores.
    #[inline(always)]
    pub fn to_words(self) -> [u32; 3] {
        [
            u32::from_le_bytes([
                self.kind as u8,
                self.cfa_register,
                self.return_register,
                self.cfa_addend,
            ]),
            self.cfa_offset as u32,
            u32::from(self.rbp_offset as u16) | u32::from(self.rbx_offset as u16) << 16,
        ]
    }

    /// The inverse of [`Rule::to_words`]. Any words give some rule.
    #[inline(always)]
    pub fn from_words([head, cfa_offset, saves]: [u32; 3]) -> Self {
        let [kind, cfa_register, return_register, cfa_addend] = head.to_le_bytes();
        Self {
            kind: match kind {
                1 => RuleKind::Offset,
                2 => RuleKind::Indirect,
                3 => RuleKind::Realigned,
                4 => RuleKind::Signal,
                5 => RuleKind::Clone,
                6 => RuleKind::Root,
                _ => RuleKind::FramePointer,
            },
            cfa_register,
            return_register,
            cfa_addend,
            cfa_offset: cfa_offset as i32,
            rbp_offset: saves as i16,
            rbx_offset: (saves >> 16) as i16,
        }
    }
}
