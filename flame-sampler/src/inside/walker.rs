//! From a copied stack to a call chain.
//!
//! It needs no helper process: a file that could crash the parser is already running in here.

use flame_symbols::{Binary, Walk};
use flame_unwind::walk::WalkEnd;
use foldhash::HashMap;

use crate::sample::UnwalkedStack;
use crate::track::{AddressSpace, FileKey, MappedFile};

#[derive(Default)]
pub(super) struct Walker(HashMap<FileKey, Option<Binary>>);

pub(super) fn binary_of(file: &MappedFile) -> Option<Binary> {
    let open = file.unchanged()?;
    Binary::of(open.file.try_clone().ok()?, &open.path)
}

impl Walker {
    /// Builds the tables of `space` while no sample waits, and drops those of other files.
    pub fn prepare(&mut self, space: &AddressSpace) {
        (self.0).retain(|key, _| space.files().any(|file| file.key == *key));
        space.files().for_each(|file| _ = self.binary(file));
    }

    /// Appends the user frames to `chain`, innermost first.
    pub fn walk(
        &mut self,
        rest: &UnwalkedStack,
        space: &AddressSpace,
        chain: &mut Vec<u64>,
    ) -> WalkEnd {
        let walk = Walk {
            registers: rest.registers,
            stack: &rest.pages,
            space,
            trampolined: 0..0,
        };
        let mut frames = Vec::new();
        let end = walk.run(&mut frames, |file, offset| {
            Ok(file
                .as_ref()
                .and_then(|it| self.binary(it)?.rule_at(offset)))
        });
        chain.extend(frames.iter().map(|frame| frame.code_address.0));
        end
    }

    fn binary(&mut self, file: &MappedFile) -> Option<&mut Binary> {
        let open = || binary_of(file).map(Binary::with_table);
        self.0.entry(file.key).or_insert_with(open).as_mut()
    }
}
