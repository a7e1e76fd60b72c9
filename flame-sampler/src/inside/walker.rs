//! From a copied stack to a call chain.

use flame_unwind::perf::without_popped_registers;
use flame_unwind::walk::{self, MAX_FRAMES, Rule, WalkEnd};
use foldhash::HashMap;

use super::binary;

use crate::sample::UnwalkedStack;
use crate::track::{AddressSpace, FileKey, MappedFile};

#[derive(Default)]
pub(super) struct Walker {
    /// `None` for a file that is walked by frame pointers.
    tables: HashMap<FileKey, Option<Vec<u32>>>,
}

impl Walker {
    /// Builds the tables of `space` while no sample waits, and drops those of other files.
    pub fn prepare(&mut self, space: &AddressSpace) {
        (self.tables).retain(|key, _| space.files().any(|file| file.key == *key));
        space.files().for_each(|file| _ = self.table(file));
    }

    /// Appends the user frames to `chain`, innermost first.
    pub fn walk(
        &mut self,
        stack: &UnwalkedStack,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> WalkEnd {
        let mut registers = stack.registers;
        for depth in 0..MAX_FRAMES {
            let address = registers.code_address();
            let Some(mapping) = space.find(address) else {
                // An interrupted instruction is real; a return address outside all code is not.
                chain.extend((depth == 0).then_some(address));
                return WalkEnd::UnknownCode;
            };
            chain.push(address);
            let rule = (mapping.file().and_then(|file| self.table(file)))
                .and_then(|table| walk::find_rule(table, mapping.file_offset(address)))
                .unwrap_or(Rule::FRAME_POINTER);
            let rule = without_popped_registers(rule, &registers, &stack.pages);
            if let Err(end) = walk::step(rule, &mut registers, &stack.pages) {
                return end;
            }
        }
        WalkEnd::TooDeep
    }

    fn table(&mut self, file: &MappedFile) -> Option<&[u32]> {
        let entry = self.tables.entry(file.key);
        entry
            .or_insert_with(|| binary::unwind_table(file))
            .as_deref()
    }
}
