//! From a copied stack to a call chain.

use flame_unwind::walk::{self, WalkEnd};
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
        let mut frames = Vec::new();
        let end = stack.walk(&mut frames, space, |file, offset| {
            walk::find_rule(self.table(file)?, offset)
        });
        chain.extend(frames.iter().map(|frame| frame.code_address));
        end
    }

    fn table(&mut self, file: &MappedFile) -> Option<&[u32]> {
        let entry = self.tables.entry(file.key);
        entry
            .or_insert_with(|| binary::unwind_table(file))
            .as_deref()
    }
}
