//! A shard's names, frames, stacks and label sets, as read back from its records.

use std::collections::BTreeMap;

use flame_proto::v1;

use super::{ShardError, record::Record, varints};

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
                [
                    frame.function,
                    frame.module,
                    frame.build,
                    frame.file,
                    frame.folder,
                ]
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
        let (distances, frames) = (&additions.stack_callers, &additions.stack_frames);
        require(varints::count(distances) == varints::count(frames))?;
        for (distance, frame) in varints::unpack(distances).zip(varints::unpack(frames)) {
            let number = self.stacks.len() as u64;
            require((1..=number).contains(&distance) && frame < self.frames.len() as u64)?;
            self.stacks.push(((number - distance) as u32, frame as u32));
        }
        require((record.idle_labels.unwrap_or(0) as usize) < self.label_sets.len())?;
        require(record.rows.fit(self.stacks.len(), self.label_sets.len()))
    }

    pub fn labels(&self, set: usize) -> impl Iterator<Item = (&str, &str)> {
        let labels = self.label_sets[set].iter();
        labels.map(|label| (self.name(label.key), self.name(label.value)))
    }

    pub fn owned_labels(&self, set: u32) -> BTreeMap<String, String> {
        let labels = self.labels(set as usize);
        (labels.map(|(key, value)| (key.into(), value.into()))).collect()
    }

    pub fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }
}

fn require(sound: bool) -> Result<(), ShardError> {
    let error = || ShardError::damaged("a window refers to an entry that does not exist");
    sound.then_some(()).ok_or_else(error)
}
