//! A shard's names, frames, stacks and label sets, as read back from its records.

use std::collections::BTreeMap;

use flame_proto::v1;

use super::{
    ShardError,
    record::{Additions, Record},
    varints,
};

/// Every number in an entry is that of an entry which exists. Each brief process adds a name and a
/// label set, so those take no allocation of their own.
pub struct Tables {
    text: String,
    /// Where each name starts in `text`, and where the last ends.
    name_starts: Vec<usize>,
    pub frames: Vec<v1::Frame>,
    /// (callers, frame). Entry 0 only holds the place of the empty stack.
    pub stacks: Vec<(u32, u32)>,
    labels: Vec<v1::Label>,
    /// Likewise, for each set in `labels`.
    set_starts: Vec<usize>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            text: String::new(),
            name_starts: vec![0, 0],
            frames: Vec::new(),
            stacks: vec![(u32::MAX, u32::MAX)],
            labels: Vec::new(),
            set_starts: vec![0, 0],
        }
    }
}

impl Tables {
    /// Moves the additions out of the shard's next record, and checks them and its rows.
    pub fn extend(&mut self, record: &mut Record) -> Result<(), ShardError> {
        let (additions, old_labels) = (std::mem::take(&mut record.additions), self.labels.len());
        require(self.add_names(&additions).is_some() && self.add_labels(&additions).is_some())?;
        let named = |number: u32| (number as usize) < self.name_count();
        let names = |it: &v1::Frame| [it.function, it.module, it.build, it.file, it.folder];
        require(additions.frames.iter().flat_map(names).all(named))?;
        require((self.labels[old_labels..].iter()).all(|it| named(it.key) && named(it.value)))?;
        self.frames.extend(additions.frames);
        let (distances, frames) = (&additions.stack_callers, &additions.stack_frames);
        require(varints::count(distances) == varints::count(frames))?;
        for (distance, frame) in varints::unpack(distances).zip(varints::unpack(frames)) {
            let number = self.stacks.len() as u64;
            require((1..=number).contains(&distance) && frame < self.frames.len() as u64)?;
            self.stacks.push(((number - distance) as u32, frame as u32));
        }
        require((record.idle_labels.unwrap_or(0) as usize) < self.set_count())?;
        require(record.rows.fit(self.stacks.len(), self.set_count()))
    }

    fn add_names(&mut self, additions: &Additions) -> Option<()> {
        let mut text = str::from_utf8(&additions.text).ok()?;
        let mut add = |name: &str| {
            self.text.push_str(name);
            self.name_starts.push(self.text.len());
        };
        additions.names.iter().for_each(|name| add(name));
        for length in varints::unpack(&additions.name_lengths) {
            let (name, rest) = text.split_at_checked(length as usize)?;
            add(name);
            text = rest;
        }
        Some(())
    }

    fn add_labels(&mut self, additions: &Additions) -> Option<()> {
        for set in &additions.label_sets {
            self.labels.extend(&set.labels);
            self.set_starts.push(self.labels.len());
        }
        let (mut numbers, mut highest) = (varints::unpack(&additions.labels), 0_u32);
        while let Some(length) = numbers.next() {
            for _ in 0..length {
                let (key, code) = (numbers.next()? as u32, numbers.next()?);
                let value = ((code / 2) as u32).checked_add(highest * (code % 2) as u32)?;
                highest = highest.max(value);
                self.labels.push(v1::Label { key, value });
            }
            self.set_starts.push(self.labels.len());
        }
        Some(())
    }

    pub fn name_count(&self) -> usize {
        self.name_starts.len() - 1
    }

    pub fn set_count(&self) -> usize {
        self.set_starts.len() - 1
    }

    pub fn label_set(&self, set: usize) -> &[v1::Label] {
        &self.labels[self.set_starts[set]..self.set_starts[set + 1]]
    }

    pub fn labels(&self, set: usize) -> impl Iterator<Item = (&str, &str)> {
        let labels = self.label_set(set).iter();
        labels.map(|label| (self.name(label.key), self.name(label.value)))
    }

    pub fn owned_labels(&self, set: u32) -> BTreeMap<String, String> {
        let labels = self.labels(set as usize);
        (labels.map(|(key, value)| (key.into(), value.into()))).collect()
    }

    pub fn name(&self, number: u32) -> &str {
        &self.text[self.name_starts[number as usize]..self.name_starts[number as usize + 1]]
    }
}

fn require(sound: bool) -> Result<(), ShardError> {
    let error = || ShardError::damaged("a window refers to an entry that does not exist");
    sound.then_some(()).ok_or_else(error)
}
