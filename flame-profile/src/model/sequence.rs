//! The order in which weight was added, for pictures whose axis is time.

use std::ops::Range;
use std::time::Duration;

use super::{LabelsId, Profile, Row, StackId};

#[derive(Clone, Debug, Default)]
pub(super) struct Sequence {
    entries: Vec<(Option<Duration>, LabelsId, StackId)>,
    /// One value for each metric, entry after entry.
    pub values: Vec<f64>,
}

/// One addition of weight to a profile.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The time since the profile's start, where the source knows.
    pub at: Option<Duration>,
    /// What was added.
    pub row: Row<'a>,
}

impl Profile {
    /// Remembers every later addition as a [`Step`]. Memory then grows with the samples.
    pub fn keep_order(&mut self) {
        self.sequence.get_or_insert_default();
    }

    /// Like [`Self::add`], for weight whose time since the profile's start may be known.
    /// Returns the position of its row in [`Self::rows`].
    pub fn add_at(
        &mut self,
        at: Option<Duration>,
        labels: LabelsId,
        stack: StackId,
        values: &[f64],
    ) -> usize {
        let position = self.add_to_row(labels, stack, values);
        if let Some(sequence) = &mut self.sequence {
            sequence.entries.push((at, labels, stack));
            sequence.values.extend(values);
            (sequence.values).resize(sequence.entries.len() * self.metrics.len(), 0.0);
        }
        position
    }

    /// The steps within a stretch of time, which is then its duration.
    pub fn during(&self, stretch: Range<Duration>) -> Self {
        let mut part = self.clone();
        part.clear_rows();
        part.duration = Some(stretch.end.saturating_sub(stretch.start));
        for Step { at, row } in self.steps() {
            if let Some(at) = at.filter(|it| stretch.contains(it)) {
                part.add_at(Some(at - stretch.start), row.labels, row.stack, row.values);
            }
        }
        part
    }

    /// Takes away all weight, and keeps the stacks.
    pub(crate) fn clear_rows(&mut self) {
        self.rows.clear();
        self.values.clear();
        self.sequence = self.sequence.take().map(|_| Sequence::default());
    }

    /// Whether [`Self::keep_order`] was called.
    pub fn keeps_order(&self) -> bool {
        self.sequence.is_some()
    }

    /// Every addition in the order in which it was made, which need not be that of their times.
    /// Where the order is not kept, each row is one step.
    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let width = self.metrics.len();
        let kept = self.sequence.iter().flat_map(move |sequence| {
            let entries = sequence.entries.iter().enumerate();
            entries.map(move |(index, &(at, labels, stack))| Step {
                at,
                row: Row {
                    labels,
                    stack,
                    values: &sequence.values[index * width..][..width],
                },
            })
        });
        let rows = (!self.keeps_order()).then(|| self.rows());
        kept.chain(rows.into_iter().flatten().map(|row| Step { at: None, row }))
    }
}
