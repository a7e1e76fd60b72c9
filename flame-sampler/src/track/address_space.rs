//! The executable mappings of a process at one moment.

use std::ops::Range;
use std::sync::Arc;

use super::MappedFile;

/// What a mapping holds.
#[derive(Clone)]
pub(crate) enum Backing {
    File(Arc<MappedFile>),
    /// Code made at run time.
    Anonymous,
}

#[derive(Clone)]
pub(crate) struct Mapping {
    pub addresses: Range<u64>,
    /// An address minus its file offset.
    pub bias: u64,
    pub backing: Backing,
    /// When this took the place of other code, or 0.
    pub replaced_at: u64,
}

impl Mapping {
    pub fn file(&self) -> Option<&Arc<MappedFile>> {
        match &self.backing {
            Backing::File(file) => Some(file),
            Backing::Anonymous => None,
        }
    }

    pub fn file_offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }

    fn has_same_code(&self, other: &Self) -> bool {
        match (self.file(), other.file()) {
            (Some(own), Some(theirs)) => own.key == theirs.key && self.bias == other.bias,
            (own, theirs) => own.is_none() && theirs.is_none(),
        }
    }
}

/// Samples share one until the process maps more code.
#[derive(Clone, Default)]
pub(crate) struct AddressSpace {
    /// Ascending and disjoint.
    mappings: Vec<Mapping>,
    /// When code was last replaced, or 0.
    pub generation: u64,
}

impl AddressSpace {
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<MappedFile>> {
        self.mappings.iter().filter_map(Mapping::file)
    }

    pub fn find(&self, address: u64) -> Option<&Mapping> {
        let index = self
            .mappings
            .partition_point(|it| it.addresses.end <= address);
        self.mappings
            .get(index)
            .filter(|it| it.addresses.contains(&address))
    }

    /// Adds a mapping made at `time`, and returns whether it replaced other code.
    ///
    /// The kernel reports no `munmap`, so a library that was closed stays until this overlaps it.
    pub fn insert(&mut self, mut new: Mapping, time: u64) -> bool {
        let Range { start, end } = new.addresses;
        // Neighbours that only touch are included, to join the pieces of a JIT's memory.
        let first = self.mappings.partition_point(|it| it.addresses.end < start);
        let last = self
            .mappings
            .partition_point(|it| it.addresses.start <= end);
        let (mut before, mut after, mut replaced) = (None, None, false);
        for old in &self.mappings[first..last] {
            if old.has_same_code(&new) {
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

    /// The first of `addresses` whose code was replaced after `generation`.
    pub fn first_in_newer_code(
        &self,
        addresses: impl IntoIterator<Item = u64>,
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

#[cfg(test)]
mod tests {
    use super::*;

    fn mapping(addresses: Range<u64>, inode: u64) -> Mapping {
        let backing = match inode {
            0 => Backing::Anonymous,
            _ => Backing::File(Arc::new(MappedFile::unopened(
                (1, inode),
                "lib.so".as_ref(),
            ))),
        };
        Mapping {
            addresses,
            bias: 0,
            backing,
            replaced_at: 0,
        }
    }

    fn layout(space: &AddressSpace) -> Vec<(Range<u64>, u64)> {
        let inode = |mapping: &Mapping| mapping.file().map_or(0, |file| file.key.inode);
        space
            .mappings()
            .iter()
            .map(|it| (it.addresses.clone(), inode(it)))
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

        assert_eq!(space.first_in_newer_code([150, 350], 0), Some(1));
        assert_eq!(space.first_in_newer_code([150, 350], 3), None);
    }
}
