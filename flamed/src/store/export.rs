//! From a shard's numbers to the ids of a profile.

use flame_profile::{Frame, FrameId, LabelsId, NameId, Profile, StackId};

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
    stacks: Vec<Option<StackId>>,
    label_sets: Vec<Option<LabelsId>>,
    /// Kept for its allocation.
    missing: Vec<usize>,
}

impl<'a> Exporter<'a> {
    /// The profile has the columns of [`flame_profile::thin::metrics`], or their first two.
    pub fn new(tables: &'a Tables, profile: &'a mut Profile, label_keys: &'a [String]) -> Self {
        let mut stacks = vec![None; tables.stacks.len()];
        stacks[0] = Some(StackId::EMPTY);
        Self {
            tables,
            profile,
            label_keys,
            names: vec![None; tables.names.len()],
            frames: vec![None; tables.frames.len()],
            stacks,
            label_sets: vec![None; tables.label_sets.len()],
            missing: Vec::new(),
        }
    }

    /// Returns for each row of the sum the position in the profile that has its time.
    pub fn add(&mut self, sum: &Sum) -> Vec<u32> {
        let mut positions = vec![0; sum.len()];
        for (place, row) in sum.rows().enumerate() {
            if sum.heir(place) == place || !row.is_dropped() {
                let (labels, stack) = (self.labels(row.labels), self.stack(row.stack));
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

    fn stack(&mut self, number: u32) -> StackId {
        let mut number = number as usize;
        let mut stack = loop {
            if let Some(known) = self.stacks[number] {
                break known;
            }
            self.missing.push(number);
            number = self.tables.stacks[number].0 as usize;
        };
        while let Some(number) = self.missing.pop() {
            let frame = self.frame(self.tables.stacks[number].1);
            stack = self.profile.push(stack, frame);
            self.stacks[number] = Some(stack);
        }
        stack
    }

    fn frame(&mut self, number: u32) -> FrameId {
        *self.frames[number as usize].get_or_insert_with(|| {
            let stored = &self.tables.frames[number as usize];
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
                line: stored.line,
                offset: stored.offset,
                kind: stored.kind().into(),
                inlined: stored.inlined,
            };
            self.profile.intern_frame(frame)
        })
    }
}
