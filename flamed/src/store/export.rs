//! From a shard's numbers to the ids of a profile.

use std::time::Duration;

use flame_profile::{
    Frame, FrameId, FrameKind, LabelsId, NameId, Profile, SHORTENED, StackId, label,
};

use flame_proto::v1;

use super::{
    shorten::{Kept, Rarity},
    sum::Sum,
    tables::Tables,
};

/// What is left of a sum in a profile.
#[derive(Clone, Copy)]
pub struct Detail<'a> {
    /// More rows than this are shortened.
    pub rows: usize,
    /// How long sampling ran, if shortening also gives up rare functions and all pids and threads.
    pub overview_of: Option<Duration>,
    /// Whether no ordinary user will see it. An overview then drops the last frame before the kernel.
    pub is_of_the_host: bool,
    /// The keys of the labels to keep, or none for all.
    pub label_keys: &'a [String],
}

impl Detail<'_> {
    pub const WHOLE: Self = Self::of_rows(usize::MAX);

    pub const fn of_rows(rows: usize) -> Self {
        Self {
            rows,
            overview_of: None,
            is_of_the_host: true,
            label_keys: &[],
        }
    }

    pub fn keeps(&self, key: &str) -> bool {
        self.label_keys.is_empty() || self.label_keys.iter().any(|kept| kept == key)
    }
}

pub struct Exported {
    /// For each row of the sum, its position in the profile.
    pub rows: Vec<u32>,
    pub is_shortened: bool,
}

/// Adds a sum to a profile, and with it only the entries that it uses.
pub fn export(tables: &Tables, sum: &Sum, detail: Detail, profile: &mut Profile) -> Exported {
    let rarity = (sum.rows().len() > detail.rows).then(|| match detail.overview_of {
        Some(sampled) => Rarity::of(tables, sum).in_overview(tables, sum, sampled),
        None => Rarity::of(tables, sum),
    });
    let mut exporter = Exporter {
        tables,
        profile,
        names: vec![None; tables.names.len()],
        frames: vec![None; tables.frames.len()],
        stacks: vec![None; tables.stacks.len()],
        label_sets: vec![None; tables.label_sets.len()],
        markers: [None; 2],
        missing: Vec::new(),
        keeps_user_leaves: detail.overview_of.is_none() || !detail.is_of_the_host,
    };
    exporter.stacks[0] = Some(StackId::EMPTY);
    let rows = sum.rows().map(|row| {
        let is_minor = rarity.as_ref().is_some_and(|it| it.is_minor(row.labels));
        let labels = exporter.labels(row.labels, |key| {
            detail.keeps(key) && !(is_minor && matches!(key, label::PID | label::THREAD))
        });
        let stack = match rarity
            .as_ref()
            .map_or(Kept::All, |it| it.kept(tables, row.stack))
        {
            Kept::All => exporter.stack(row.stack),
            Kept::Callers(outer) => exporter.shortened(outer, row.stack),
            Kept::CallersAndLeaf(outer) => {
                let callers = exporter.shortened(outer, row.stack);
                exporter.push_leaf(callers, row.stack)
            }
        };
        let values = [row.samples as f64, row.time_ns as f64];
        exporter.profile.add_to_row(labels, stack, &values) as u32
    });
    Exported {
        rows: rows.collect(),
        is_shortened: rarity.is_some(),
    }
}

/// The id of each entry that has been used.
struct Exporter<'a> {
    tables: &'a Tables,
    profile: &'a mut Profile,
    names: Vec<Option<NameId>>,
    frames: Vec<Option<FrameId>>,
    stacks: Vec<Option<StackId>>,
    label_sets: Vec<Option<LabelsId>>,
    /// Outside the kernel and in it.
    markers: [Option<FrameId>; 2],
    keeps_user_leaves: bool,
    /// Kept for its allocation.
    missing: Vec<usize>,
}

impl Exporter<'_> {
    fn labels(&mut self, set: u32, keeps: impl Fn(&str) -> bool) -> LabelsId {
        *self.label_sets[set as usize].get_or_insert_with(|| {
            let labels = self.tables.labels(set as usize);
            self.profile
                .intern_labels(labels.filter(|(key, _)| keeps(key)))
        })
    }

    /// The `outer` callers of a stack, and then the marker. Where the stack ends in the kernel, its
    /// innermost other frame stays, as that is the leaf for a user who sees no kernel frames.
    fn shortened(&mut self, outer: u32, whole: u32) -> StackId {
        let Tables { stacks, frames, .. } = self.tables;
        let mut user = whole;
        while user != 0 && frames[stacks[user as usize].1 as usize].kind() == v1::FrameKind::Kernel
        {
            user = stacks[user as usize].0;
        }
        let mut callers = self.stack(outer);
        if user == whole || !self.keeps_user_leaves {
            return self.push_marker(callers, FrameKind::Marker);
        }
        if user > outer {
            if stacks[user as usize].0 != outer {
                callers = self.push_marker(callers, FrameKind::Marker);
            }
            callers = self.push_leaf(callers, user);
        }
        self.push_marker(callers, FrameKind::Kernel)
    }

    fn push_marker(&mut self, callers: StackId, kind: FrameKind) -> StackId {
        let marker =
            *self.markers[usize::from(kind == FrameKind::Kernel)].get_or_insert_with(|| {
                let marker = Frame::new(self.profile.intern_name(SHORTENED), kind);
                self.profile.intern_frame(marker)
            });
        match self.profile.pop(callers) {
            // What a roll-up has shortened can be shortened again.
            Some((_, frame)) if frame == marker => callers,
            _ => self.profile.push(callers, marker),
        }
    }

    fn push_leaf(&mut self, callers: StackId, of: u32) -> StackId {
        let leaf = self.frame(self.tables.stacks[of as usize].1);
        self.profile.push(callers, leaf)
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
