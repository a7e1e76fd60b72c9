//! A shard's names, frames, stacks and label sets, as read back from its records.

use flame_profile::{Frame, FrameId, LabelsId, Profile, StackId};
use flame_proto::v1;

use super::{ShardError, record::Record};

/// Every number in an entry is that of an entry which exists.
pub struct Tables {
    pub names: Vec<String>,
    pub frames: Vec<v1::Frame>,
    /// (callers, frame). Entry 0 only holds the place of the empty stack.
    pub stacks: Vec<(u32, u32)>,
    pub label_sets: Vec<Vec<v1::Label>>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            names: vec![String::new()],
            frames: Vec::new(),
            stacks: vec![(u32::MAX, u32::MAX)],
            label_sets: vec![Vec::new()],
        }
    }
}

impl Tables {
    /// Moves the additions out of the shard's next record, and checks them and its rows.
    pub fn extend(&mut self, record: &mut Record) -> Result<(), ShardError> {
        let additions = std::mem::take(&mut record.additions);
        self.names.extend(additions.names);
        let named = |number: u32| (number as usize) < self.names.len();
        for frame in additions.frames {
            require(
                [frame.function, frame.module, frame.file]
                    .into_iter()
                    .all(named),
            )?;
            self.frames.push(frame);
        }
        for set in additions.label_sets {
            require(
                set.labels
                    .iter()
                    .all(|label| named(label.key) && named(label.value)),
            )?;
            self.label_sets.push(set.labels);
        }
        require(additions.stack_callers.len() == additions.stack_frames.len())?;
        for (distance, frame) in additions
            .stack_callers
            .into_iter()
            .zip(additions.stack_frames)
        {
            let number = self.stacks.len() as u32;
            require((1..=number).contains(&distance) && (frame as usize) < self.frames.len())?;
            self.stacks.push((number - distance, frame));
        }
        require(record.rows.fit(self.stacks.len(), self.label_sets.len()))
    }

    pub fn labels(&self, set: usize) -> impl Iterator<Item = (&str, &str)> {
        let labels = self.label_sets[set].iter();
        labels.map(|label| (self.name(label.key), self.name(label.value)))
    }

    fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }
}

fn require(sound: bool) -> Result<(), ShardError> {
    let error = || ShardError::damaged("a window refers to an entry that does not exist");
    sound.then_some(()).ok_or_else(error)
}

/// Adds rows to a profile, and with them only the entries that they use.
pub struct Exporter<'a> {
    tables: &'a Tables,
    profile: &'a mut Profile,
    frames: Vec<Option<FrameId>>,
    stacks: Vec<Option<StackId>>,
    label_sets: Vec<Option<LabelsId>>,
}

impl<'a> Exporter<'a> {
    pub fn new(tables: &'a Tables, profile: &'a mut Profile) -> Self {
        let mut stacks = vec![None; tables.stacks.len()];
        stacks[0] = Some(StackId::EMPTY);
        Self {
            tables,
            profile,
            frames: vec![None; tables.frames.len()],
            stacks,
            label_sets: vec![None; tables.label_sets.len()],
        }
    }

    pub fn add(&mut self, labels: u32, stack: u32, values: &[f64]) {
        let labels = *self.label_sets[labels as usize].get_or_insert_with(|| {
            self.profile
                .intern_labels(self.tables.labels(labels as usize))
        });
        let stack = self.stack(stack as usize);
        self.profile.add(labels, stack, values);
    }

    fn stack(&mut self, mut number: usize) -> StackId {
        let mut missing = Vec::new();
        let mut stack = loop {
            if let Some(known) = self.stacks[number] {
                break known;
            }
            missing.push(number);
            number = self.tables.stacks[number].0 as usize;
        };
        for number in missing.into_iter().rev() {
            let frame = self.frame(self.tables.stacks[number].1 as usize);
            stack = self.profile.push(stack, frame);
            self.stacks[number] = Some(stack);
        }
        stack
    }

    fn frame(&mut self, number: usize) -> FrameId {
        *self.frames[number].get_or_insert_with(|| {
            let stored = &self.tables.frames[number];
            let mut name = |number| self.profile.intern_name(self.tables.name(number));
            let frame = Frame {
                function: name(stored.function),
                module: name(stored.module),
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
