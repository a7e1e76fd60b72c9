//! Rules for the procedure linkage table, for which lld and mold write no unwind information.

use iced_x86::{Mnemonic, OpKind};

use super::Coverage;
use crate::walk::Rule;
use crate::{Elf, code};

pub(super) fn cover(elf: &Elf<'_>, coverage: &mut Coverage) {
    for section in elf.plt_sections() {
        if coverage.gap_around(section.start).is_none() {
            continue;
        }
        let mut rows = Vec::new();
        let mut height = 8;
        for instruction in code::instructions(elf, section.clone()) {
            let is_push = instruction.mnemonic() == Mnemonic::Push;
            // Where the header starts by pushing the link map, the stub has pushed its number.
            if is_push && height == 8 && instruction.op0_kind() == OpKind::Memory {
                height = 16;
            }
            rows.push((instruction.ip(), Rule::stack_height(height)));
            if is_push {
                height += 8;
            } else if instruction.mnemonic() == Mnemonic::Jmp {
                height = 8;
            }
        }
        rows.dedup_by_key(|(_, rule)| *rule);
        coverage.add(section, rows);
    }
}
