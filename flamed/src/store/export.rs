//! From a shard's numbers to the ids of a profile.

use flame_profile::{Frame, FrameId, FrameKind, LabelsId, Profile, SHORTENED, StackId, label};

use super::{
    shorten::{self, Path},
    sum::{Rows, Weights},
    tables::Tables,
};

/// Adds rows to a profile, and with them only the entries that they use.
pub struct Exporter<'a> {
    tables: &'a Tables,
    profile: &'a mut Profile,
    frames: Vec<Option<FrameId>>,
    stacks: Vec<Option<StackId>>,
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
        }
    }

    /// Adds the rows, shortened if there are more than `detail`, and says whether they were.
    pub fn add(&mut self, rows: &Rows<(u32, u32)>, detail: usize, slice: Option<i64>) -> bool {
        let slice = slice.map(|number| number.to_string());
        let must_shorten = rows.len() > detail;
        let minor = must_shorten.then(|| shorten::minor_label_sets(self.tables, rows));
        let mut label_sets = vec![None; self.tables.label_sets.len()];
        let labelled = rows.iter().map(|(&(set, stack), &weights)| {
            let set = set as usize;
            let is_minor = minor.as_ref().is_some_and(|minor| minor[set]);
            let labels = *label_sets[set].get_or_insert_with(|| {
                let labels = (self.tables.labels(set))
                    .filter(|&(key, _)| !(is_minor && matches!(key, label::PID | label::THREAD)))
                    .filter(|&(key, _)| key != label::SLICE);
                let slice = slice.as_deref().map(|name| (label::SLICE, name));
                self.profile.intern_labels(labels.chain(slice))
            });
            (labels, stack, weights)
        });
        let labelled: Vec<_> = labelled.collect();
        if must_shorten {
            for ((labels, path), weights) in shorten::rare_stacks(self.tables, &labelled, detail) {
                let stack = self.path(path);
                self.add_row(labels, stack, weights);
            }
        } else {
            for (labels, stack, weights) in labelled {
                let stack = self.stack(stack as usize);
                self.add_row(labels, stack, weights);
            }
        }
        must_shorten
    }

    fn add_row(&mut self, labels: LabelsId, stack: StackId, weights: Weights) {
        (self.profile).add(labels, stack, &weights.map(|weight| weight as f64));
    }

    fn path(&mut self, path: Path) -> StackId {
        let (outer, leaf) = match path {
            Path::Whole(stack) => return self.stack(stack as usize),
            Path::Shortened { outer, leaf } => (outer as usize, leaf as usize),
        };
        let marker = Frame::new(self.profile.intern_name(SHORTENED), FrameKind::Marker);
        let frames = [self.profile.intern_frame(marker), self.frame(leaf)];
        let outer = self.stack(outer);
        (frames.into_iter()).fold(outer, |callers, frame| self.profile.push(callers, frame))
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
