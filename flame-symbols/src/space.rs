//! The executable mappings of a process at one moment.

use std::ops::Range;

use flame_unwind::walk::{CodeAddress, FileOffset};

/// A stretch of code. Its user says with `B` what is mapped.
#[derive(Clone)]
pub struct Mapping<B> {
    /// In the process.
    pub addresses: Range<u64>,
    /// An address minus its file offset; 0 where there is no file.
    pub bias: u64,
    /// A file, or code made at run time.
    pub backing: B,
    /// When this took the place of other code, or 0.
    pub replaced_at: u64,
}

impl<B> Mapping<B> {
    /// Where in its file the instruction at `address` is.
    pub fn file_offset(&self, address: CodeAddress) -> FileOffset {
        FileOffset(address.0.wrapping_sub(self.bias))
    }
}

impl<F> Mapping<Option<F>> {
    /// `None` for code made at run time.
    pub fn file(&self) -> Option<&F> {
        self.backing.as_ref()
    }
}

/// Samples share one until the process maps more code.
#[derive(Clone)]
pub struct AddressSpace<B> {
    /// Ascending and disjoint.
    mappings: Vec<Mapping<B>>,
    /// When code was last replaced, or 0.
    pub generation: u64,
    /// The first file that was mapped: the program, which unlike a library is never closed.
    program: Option<B>,
}

impl<B> Default for AddressSpace<B> {
    fn default() -> Self {
        Self {
            mappings: Vec::new(),
            generation: 0,
            program: None,
        }
    }
}

impl<F> AddressSpace<Option<F>> {
    /// That of each mapping which has one.
    pub fn files(&self) -> impl Iterator<Item = &F> {
        self.mappings.iter().filter_map(Mapping::file)
    }
}

impl<B> AddressSpace<B> {
    /// Ascending.
    pub fn mappings(&self) -> &[Mapping<B>] {
        &self.mappings
    }

    /// The mapping that holds `address`.
    pub fn find(&self, CodeAddress(address): CodeAddress) -> Option<&Mapping<B>> {
        let index = self
            .mappings
            .partition_point(|it| it.addresses.end <= address);
        self.mappings
            .get(index)
            .filter(|it| it.addresses.contains(&address))
    }

    /// The first of `addresses` whose code was replaced after `generation`.
    pub fn first_in_newer_code(
        &self,
        addresses: impl IntoIterator<Item = CodeAddress>,
        generation: u64,
    ) -> Option<usize> {
        if generation >= self.generation {
            return None;
        }
        let is_newer = |address| {
            self.find(address)
                .is_some_and(|it| it.replaced_at > generation)
        };
        addresses.into_iter().position(is_newer)
    }
}

impl<B: Clone + PartialEq> AddressSpace<B> {
    /// Adds a mapping made at `time`, and returns whether it replaced other code.
    ///
    /// The kernel reports no `munmap`, so a library that was closed stays until this overlaps it.
    pub fn insert(&mut self, mut new: Mapping<B>, time: u64) -> bool {
        let Range { start, end } = new.addresses;
        self.program.get_or_insert_with(|| new.backing.clone());
        // Neighbours that only touch are included, to join the pieces of a JIT's memory.
        let first = self.mappings.partition_point(|it| it.addresses.end < start);
        let last = self
            .mappings
            .partition_point(|it| it.addresses.start <= end);
        let (mut before, mut after, mut replaced) = (None, None, false);
        for old in &self.mappings[first..last] {
            if old.backing == new.backing && old.bias == new.bias {
                new.addresses.start = new.addresses.start.min(old.addresses.start);
                new.addresses.end = new.addresses.end.max(old.addresses.end);
                new.replaced_at = new.replaced_at.max(old.replaced_at);
                continue;
            }
            replaced |= old.addresses.start < end && start < old.addresses.end;
            let part = |addresses| {
                Some(Mapping {
                    addresses,
                    ..old.clone()
                })
            };
            if old.addresses.start < start {
                before = part(old.addresses.start..start);
            }
            if end < old.addresses.end {
                after = part(end..old.addresses.end);
            }
        }
        if replaced {
            new.replaced_at = time;
            self.generation = time;
        }
        self.mappings.splice(
            first..last,
            [before, Some(new), after].into_iter().flatten(),
        );
        replaced
    }

    /// The one mapping that `addresses` overlap, and whether it is the program's.
    ///
    /// Loaders for huge pages put a copy of a file's code in its place. A library may instead have
    /// been closed, and its addresses given to other code.
    pub fn only_one_under(&self, addresses: &Range<u64>) -> Option<(&Mapping<B>, bool)> {
        let first = (self.mappings).partition_point(|it| it.addresses.end <= addresses.start);
        let last = (self.mappings).partition_point(|it| it.addresses.start < addresses.end);
        let [old] = self.mappings.get(first..last)? else {
            return None;
        };
        Some((old, self.program.as_ref() == Some(&old.backing)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mapping(addresses: Range<u64>, backing: u64) -> Mapping<u64> {
        Mapping {
            addresses,
            bias: 0,
            backing,
            replaced_at: 0,
        }
    }

    fn layout(space: &AddressSpace<u64>) -> Vec<(Range<u64>, u64)> {
        space
            .mappings()
            .iter()
            .map(|it| (it.addresses.clone(), it.backing))
            .collect()
    }

    #[test]
    fn a_new_mapping_replaces_only_what_it_overlaps() {
        let mut space = AddressSpace::default();
        assert!(!space.insert(mapping(100..200, 1), 1));
        assert!(!space.insert(mapping(200..300, 2), 2));
        assert!(space.insert(mapping(120..140, 3), 3));
        assert!(space.insert(mapping(180..300, 4), 4));

        let expected = [(100..120, 1), (120..140, 3), (140..180, 1), (180..300, 4)];
        assert_eq!(layout(&space), expected);
        assert_eq!(space.generation, 4);
    }

    #[test]
    fn pieces_of_the_same_code_join_without_a_new_generation() {
        let mut space = AddressSpace::default();
        for addresses in [100..200, 300..400, 150..300] {
            assert!(!space.insert(mapping(addresses, 0), 1));
        }
        assert_eq!(layout(&space), [(100..400, 0)]);
        assert_eq!(space.generation, 0);
    }

    #[test]
    fn frames_walked_with_an_older_generation_are_found() {
        let mut space = AddressSpace::default();
        space.insert(mapping(100..200, 1), 1);
        space.insert(mapping(300..400, 2), 2);
        space.insert(mapping(300..400, 3), 3);

        assert_eq!(
            space.first_in_newer_code([150, 350].map(CodeAddress), 0),
            Some(1)
        );
        assert_eq!(
            space.first_in_newer_code([150, 350].map(CodeAddress), 3),
            None
        );
    }
}
