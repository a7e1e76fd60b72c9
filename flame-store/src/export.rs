//! From a shard's numbers to the ids of a profile.

use flame_profile::{Frame, FrameId, LabelsId, NameId, Profile, StackCopies, StackId};

use super::{sum::Sum, tables::Tables};

/// Whether a label stays, given the keys to keep, or none for all.
pub fn keeps(label_keys: &[String], key: &str) -> bool {
    label_keys.is_empty() || label_keys.iter().any(|kept| kept == key)
}

/// Adds sums to a profile, and with them only the entries that they use.
pub struct Exporter<'a> {
    tables: &'a Tables,
    profile: &'a mut Profile,
    label_keys: &'a [String],
    /// The id of each entry that has been used.
    names: Vec<Option<NameId>>,
    frames: Vec<Option<FrameId>>,
    label_sets: Vec<Option<LabelsId>>,
}

impl<'a> Exporter<'a> {
    /// The profile has the columns of [`flame_profile::thin::metrics`], or their first two.
    pub fn new(tables: &'a Tables, profile: &'a mut Profile, label_keys: &'a [String]) -> Self {
        Self {
            tables,
            profile,
            label_keys,
            names: vec![None; tables.name_count()],
            frames: vec![None; tables.frames.len()],
            label_sets: vec![None; tables.set_count()],
        }
    }

    /// Returns for each row of the sum the position in the profile that has its time.
    pub fn add(&mut self, sum: &Sum) -> Vec<u32> {
        let (mut positions, tables) = (vec![0; sum.len()], self.tables);
        let mut copies = StackCopies::new(tables.stacks.len());
        let pop = |it: usize| {
            (it > 0).then(|| (tables.stacks[it].0 as usize, tables.stacks[it].1 as usize))
        };
        for (place, row) in sum.rows().enumerate() {
            if sum.heir(place) == place || !row.is_dropped() {
                let labels = self.labels(row.labels);
                let stack =
                    copies.copy_numbered(pop, row.stack as usize, StackId::EMPTY, |up, frame| {
                        let frame = self.frame(frame);
                        self.profile.push(up, frame)
                    });
                positions[place] = self.profile.add_to_row(labels, stack, &row.values()) as u32;
            }
        }
        (0..sum.len()).map(|row| positions[sum.heir(row)]).collect()
    }

    fn labels(&mut self, set: u32) -> LabelsId {
        *self.label_sets[set as usize].get_or_insert_with(|| {
            let labels = self.tables.labels(set as usize);
            (self.profile).intern_labels(labels.filter(|(key, _)| keeps(self.label_keys, key)))
        })
    }

    fn frame(&mut self, number: usize) -> FrameId {
        *self.frames[number].get_or_insert_with(|| {
            let stored = &self.tables.frames[number];
            let mut name = |number: u32| {
                let intern = || self.profile.intern_name(self.tables.name(number));
                *self.names[number as usize].get_or_insert_with(intern)
            };
            let frame = Frame {
                function: name(stored.function),
                module: name(stored.module),
                build: name(stored.build),
                fingerprint: stored.fingerprint,
                file: name(stored.file),
                folder: name(stored.folder),
                line: stored.line,
                start_line: stored.start_line,
                offset: stored.offset,
                kind: stored.kind().into(),
                inlined: stored.inlined,
            };
            self.profile.intern_frame(frame)
        })
    }
}
