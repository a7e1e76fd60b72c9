//! Turns windows into records, giving each name, frame, stack and label set its number in a shard.

use std::collections::{BTreeMap, HashMap};

use flame_profile::{FrameId, LabelsId, Profile, StackCopies, thin::Row};
use flame_proto::v1::{Frame, FrameKind, Label};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::{
    Window,
    record::{Additions, Record, Rows},
    tables::Tables,
    varints,
};
use crate::time::nanos;

/// The tables of the shard being written, by content.
pub struct Dictionary {
    names: IndexSet<String, RandomState>,
    frames: IndexSet<Frame, RandomState>,
    /// (callers, frame). Entry 0 only holds the place of the empty stack.
    stacks: IndexSet<(u32, u32), RandomState>,
    label_sets: IndexSet<Vec<Label>, RandomState>,
}

impl From<Tables> for Dictionary {
    fn from(tables: Tables) -> Self {
        let names = (0..tables.name_count() as u32).map(|it| tables.name(it).into());
        let label_sets = (0..tables.set_count()).map(|it| tables.label_set(it).into());
        Self {
            names: names.collect(),
            label_sets: label_sets.collect(),
            frames: tables.frames.into_iter().collect(),
            stacks: tables.stacks.into_iter().collect(),
        }
    }
}

impl Dictionary {
    /// Roughly the memory that the entries take.
    pub fn bytes(&self) -> usize {
        32 * self.stacks.len()
            + 128 * (self.names.len() + self.frames.len() + self.label_sets.len())
    }

    /// The record of a window. Later records count on this one having been stored.
    pub fn record(&mut self, window: &Window) -> Record {
        let profile = &window.profile;
        let mut encoder = Encoder {
            dictionary: self,
            profile,
            common_labels: &window.labels,
            additions: Additions::default(),
            frames: HashMap::default(),
            label_sets: HashMap::default(),
            highest_value: 0,
        };
        let idle_labels = (profile.rows().len() == 0).then(|| encoder.labels(LabelsId::EMPTY));
        let mut stacks = StackCopies::new(profile.stack_count());
        let rows = profile.rows().map(|row| Row {
            stack: stacks.copy(profile, row.stack, 0, |up, it| encoder.push(up, it)),
            labels: encoder.labels(row.labels),
            samples: row.values[0],
            time: row.values[1],
            variance: row.values.get(2).copied().unwrap_or(0.0),
        });
        Record {
            start: window.span.start,
            length_ns: window.span.end - window.span.start,
            sampled_ns: nanos(profile.duration.unwrap_or_default()).unsigned_abs(),
            resolution_ns: nanos(window.resolution).unsigned_abs(),
            stats: window.stats,
            rows: Rows::new(rows.collect()),
            additions: encoder.additions,
            summed_windows: 0,
            is_shortened: false,
            idle_labels,
        }
    }
}

/// Maps the ids of one profile to the shard's numbers, and collects the entries that are new.
struct Encoder<'a> {
    dictionary: &'a mut Dictionary,
    profile: &'a Profile,
    common_labels: &'a BTreeMap<String, String>,
    additions: Additions,
    frames: HashMap<FrameId, u32, RandomState>,
    label_sets: HashMap<LabelsId, u32, RandomState>,
    /// So far in [`Additions::labels`].
    highest_value: u32,
}

impl Encoder<'_> {
    fn name(&mut self, name: &str) -> u32 {
        let names = &mut self.dictionary.names;
        names.get_index_of(name).unwrap_or_else(|| {
            self.additions.text.extend(name.as_bytes());
            varints::push(&mut self.additions.name_lengths, name.len() as u64);
            names.insert_full(name.into()).0
        }) as u32
    }

    fn frame(&mut self, id: FrameId) -> u32 {
        if let Some(&number) = self.frames.get(&id) {
            return number;
        }
        let frame = self.profile.frame(id);
        let frame = Frame {
            function: self.name(self.profile.name(frame.function)),
            module: self.name(self.profile.name(frame.module)),
            build: self.name(self.profile.name(frame.build)),
            fingerprint: frame.fingerprint,
            file: self.name(self.profile.name(frame.file)),
            folder: self.name(self.profile.name(frame.folder)),
            line: frame.line,
            start_line: frame.start_line,
            offset: frame.offset,
            kind: FrameKind::from(frame.kind).into(),
            inlined: frame.inlined,
        };
        let (number, is_new) = self.dictionary.frames.insert_full(frame);
        if is_new {
            self.additions.frames.push(frame);
        }
        self.frames.insert(id, number as u32);
        number as u32
    }

    fn push(&mut self, callers: u32, frame: FrameId) -> u32 {
        let frame = self.frame(frame);
        let (number, is_new) = self.dictionary.stacks.insert_full((callers, frame));
        if is_new {
            varints::push(
                &mut self.additions.stack_callers,
                number as u64 - u64::from(callers),
            );
            varints::push(&mut self.additions.stack_frames, frame.into());
        }
        number as u32
    }

    fn labels(&mut self, id: LabelsId) -> u32 {
        if let Some(&number) = self.label_sets.get(&id) {
            return number;
        }
        let common = self
            .common_labels
            .iter()
            .map(|(key, value)| (&**key, &**value));
        let labels = self
            .profile
            .labels(id)
            // The daemon's own `--label service=…` goes before the sampler's.
            .filter(|(key, _)| !self.common_labels.contains_key(*key))
            .chain(common)
            .map(|(key, value)| Label {
                key: self.name(key),
                value: self.name(value),
            });
        let mut labels: Vec<Label> = labels.collect();
        labels.sort_unstable_by_key(|label| label.key);
        let (number, is_new) = self.dictionary.label_sets.insert_full(labels.clone());
        if is_new {
            self.add_label_set(&labels);
        }
        self.label_sets.insert(id, number as u32);
        number as u32
    }

    fn add_label_set(&mut self, labels: &[Label]) {
        let column = &mut self.additions.labels;
        varints::push(column, labels.len() as u64);
        for &Label { key, value } in labels {
            let code = match value.saturating_sub(self.highest_value) {
                0 => 2 * u64::from(value),
                above => 2 * u64::from(above) + 1,
            };
            self.highest_value = self.highest_value.max(value);
            varints::push(column, key.into());
            varints::push(column, code);
        }
    }
}
