//! What is known of a function's frame before one instruction, and how instructions change it.

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::super::registers::RBP;
use super::super::rule::{Rule, RuleKind};

/// Where the caller's value of a register is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Saved {
    InRegister,
    /// Bytes from the CFA.
    At(i16),
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Frame {
    /// `cfa - rsp`.
    pub height: Option<i32>,
    /// `cfa - rbp`, while `rbp` points into the frame.
    rbp_height: Option<i32>,
    rbp: Saved,
    rbx: Saved,
    is_root: bool,
}

impl Frame {
    pub const ENTRY: Self = Self {
        height: Some(8),
        rbp_height: None,
        rbp: Saved::InRegister,
        rbx: Saved::InRegister,
        is_root: false,
    };
    pub const ROOT: Self = Self {
        height: None,
        is_root: true,
        ..Self::ENTRY
    };

    pub fn rule(self) -> Rule {
        let offset = |saved| match saved {
            Saved::At(offset) => offset,
            _ => Rule::NOT_SAVED,
        };
        let from_rsp = |height| Rule {
            rbp_offset: offset(self.rbp),
            rbx_offset: offset(self.rbx),
            ..Rule::stack_height(height)
        };
        match (self.height, self.rbp_height) {
            _ if self.is_root => Rule::of_kind(RuleKind::Root),
            // A frame pointer holds even where callees pop their arguments, as V8's do.
            (Some(height), _) if !self.has_frame_pointer() => from_rsp(height),
            (_, Some(height)) => Rule {
                cfa_register: RBP,
                ..from_rsp(height)
            },
            _ => Rule::FRAME_POINTER,
        }
    }

    fn has_frame_pointer(self) -> bool {
        self.rbp_height == Some(16) && self.rbp == Saved::At(-16)
    }

    /// Whether the CFA can be computed.
    pub fn is_placed(self) -> bool {
        self.height.or(self.rbp_height).is_some()
    }

    /// What holds where two paths meet, or `None` if they contradict each other.
    pub fn meet(self, other: Self) -> Option<Self> {
        let saved = |a, b| if a == b { a } else { Saved::Lost };
        let common = Self {
            height: self.height.filter(|_| self.height == other.height),
            rbp_height: (self.rbp_height).filter(|_| self.rbp_height == other.rbp_height),
            rbp: saved(self.rbp, other.rbp),
            rbx: saved(self.rbx, other.rbx),
            is_root: self.is_root && other.is_root,
        };
        (common.is_placed() || !self.is_placed() || !other.is_placed()).then_some(common)
    }

    /// The frame after `instruction`, or after its callee has returned.
    pub fn after(self, instruction: &Instruction, info: &mut InstructionInfoFactory) -> Self {
        if self.is_root || instruction.mnemonic() == Mnemonic::Call {
            return self;
        }
        let mut next = self;
        let target = register_of(instruction, 0);
        let loaded_from = match instruction.mnemonic() {
            Mnemonic::Pop => self.height,
            Mnemonic::Leave => self.rbp_height,
            Mnemonic::Mov => self.memory_depth(instruction, 1),
            _ => None,
        };
        for used in info.info(instruction).used_registers() {
            if matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                continue;
            }
            match used.register().full_register() {
                Register::RSP => next.height = self.height_after(instruction),
                Register::RBX => next.rbx = self.rbx.overwritten(loaded_from),
                Register::RBP => {
                    next.rbp = self.rbp.overwritten(loaded_from);
                    next.rbp_height = self.result_depth(instruction);
                }
                _ => {}
            }
        }
        let (stored, depth) = match instruction.mnemonic() {
            Mnemonic::Push => (target, next.height),
            Mnemonic::Mov => (
                register_of(instruction, 1),
                self.memory_depth(instruction, 0),
            ),
            _ => return next,
        };
        match stored {
            Register::RBP => next.rbp = self.rbp.stored(depth),
            Register::RBX => next.rbx = self.rbx.stored(depth),
            _ => {}
        }
        next
    }

    fn height_after(self, instruction: &Instruction) -> Option<i32> {
        match instruction.stack_pointer_increment() {
            _ if instruction.mnemonic() == Mnemonic::Leave => self.rbp_height?.checked_sub(8),
            0 => self.result_depth(instruction),
            _ if instruction.mnemonic() == Mnemonic::Pop
                && register_of(instruction, 0) == Register::RSP =>
            {
                None
            }
            increment => self.height?.checked_sub(increment),
        }
    }

    /// How far below the CFA the value points that `instruction` puts in its first operand.
    fn result_depth(self, instruction: &Instruction) -> Option<i32> {
        let target = register_of(instruction, 0);
        let constant = || i32::try_from(instruction.try_immediate(1).ok()? as i64).ok();
        match instruction.mnemonic() {
            _ if !target.is_gpr64() => None,
            Mnemonic::Add => self.depth_of(target)?.checked_sub(constant()?),
            Mnemonic::Sub => self.depth_of(target)?.checked_add(constant()?),
            Mnemonic::Mov => self.depth_of(register_of(instruction, 1)),
            Mnemonic::Lea => self.memory_depth(instruction, 1),
            _ => None,
        }
    }

    fn memory_depth(self, instruction: &Instruction, operand: u32) -> Option<i32> {
        if instruction.op_kind(operand) != OpKind::Memory
            || instruction.memory_index() != Register::None
        {
            return None;
        }
        let displacement = i32::try_from(instruction.memory_displacement64() as i64).ok()?;
        self.depth_of(instruction.memory_base())?
            .checked_sub(displacement)
    }

    fn depth_of(self, register: Register) -> Option<i32> {
        match register {
            Register::RSP => self.height,
            Register::RBP => self.rbp_height,
            _ => None,
        }
    }
}

impl Saved {
    fn stored(self, depth: Option<i32>) -> Self {
        match (self, depth.and_then(|depth| i16::try_from(depth).ok())) {
            (Self::InRegister, Some(depth @ 16..)) => Self::At(-depth),
            _ => self,
        }
    }

    fn overwritten(self, loaded_from: Option<i32>) -> Self {
        match self {
            Self::At(offset) if loaded_from == Some(-i32::from(offset)) => Self::InRegister,
            Self::At(_) => self,
            _ => Self::Lost,
        }
    }
}

fn register_of(instruction: &Instruction, operand: u32) -> Register {
    if operand < instruction.op_count() && instruction.op_kind(operand) == OpKind::Register {
        instruction.op_register(operand)
    } else {
        Register::None
    }
}
