//! The one shape that every source produces and every output consumes.

mod columns;
mod copies;
mod frame;
mod ids;
pub mod label;
mod merge;
mod metric;
mod namesakes;
mod sample_count;
mod sequence;
mod stacks;
mod tables;
mod thinning;
mod waiting;

use std::time::Duration;

pub use copies::StackCopies;
pub use frame::{BUILD_DIGEST_BYTES, Frame, FrameKind, RARE_CALL, SHORTENED, TRUNCATED};
pub use ids::{FrameId, LabelsId, NameId, StackId};
pub use metric::{Metric, Unit};
pub(crate) use sample_count::SHORTEST_PERIOD;
pub use sequence::Step;
pub(crate) use stacks::StackTree;
pub use thinning::{Exact, Thinning, VARIANCE};
pub use waiting::WAITING_FRAME;

type Interner<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// Weighted call stacks, each under a set of labels.
///
/// Names, frames and label sets are stored once, and stacks form a prefix tree. An id is only
/// meaningful in the profile that returned it.
#[derive(Clone, Debug)]
pub struct Profile {
    /// How long sampling ran, where the source knows. Gaps do not count.
    pub duration: Option<Duration>,
    /// What thinning has done to the rows. Without a column of time, the grain is in the unit of
    /// the first.
    pub thinning: Thinning,
    metrics: Vec<Metric>,
    names: Interner<Box<str>>,
    frames: Interner<Frame>,
    stacks: StackTree,
    label_sets: Interner<Box<[(NameId, NameId)]>>,
    rows: Interner<(LabelsId, StackId)>,
    /// One value for each metric, row after row.
    values: Vec<f64>,
    sequence: Option<sequence::Sequence>,
}

/// The weights of one stack under one set of labels.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// Who ran the stack.
    pub labels: LabelsId,
    /// The innermost frame with its callers.
    pub stack: StackId,
    /// One value for each of [`Profile::metrics`].
    pub values: &'a [f64],
}

impl Profile {
    /// An empty profile with these value columns.
    pub fn new(metrics: Vec<Metric>) -> Self {
        Self {
            duration: None,
            thinning: Thinning::default(),
            metrics,
            names: Interner::from_iter([Box::default()]),
            frames: Interner::default(),
            stacks: StackTree::default(),
            label_sets: Interner::from_iter([Box::default()]),
            rows: Interner::default(),
            values: Vec::new(),
            sequence: None,
        }
    }

    /// An empty profile with the columns of CPU sampling: `samples`, then `time` in nanoseconds.
    pub fn cpu() -> Self {
        Self::new(vec![Metric::samples(), Metric::time()])
    }

    /// The value columns.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// The position of the column called `name`.
    pub fn metric_index(&self, name: &str) -> Option<usize> {
        self.metrics.iter().position(|metric| metric.name == name)
    }

    /// The id of `name`.
    pub fn intern_name(&mut self, name: &str) -> NameId {
        let known = self.names.get_index_of(name);
        NameId::new(known.unwrap_or_else(|| self.names.insert_full(name.into()).0))
    }

    /// The text of a name.
    #[inline]
    pub fn name(&self, id: NameId) -> &str {
        &self.names[id.index()]
    }

    /// The ids of a path's [`Frame::folder`] and [`Frame::file`].
    pub fn intern_path(&mut self, path: &str) -> [NameId; 2] {
        let (folder, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        [folder, file].map(|it| self.intern_name(it))
    }

    /// As much of the path of a frame's source file as is known.
    pub fn source_path(&self, frame: &Frame) -> String {
        [self.name(frame.folder), self.name(frame.file)].concat()
    }

    /// The id of `frame`.
    pub fn intern_frame(&mut self, frame: Frame) -> FrameId {
        FrameId::new(self.frames.insert_full(frame).0)
    }

    /// The frame behind an id.
    #[inline]
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.index()]
    }

    /// The stack in which `callers` calls `frame`.
    #[inline]
    pub fn push(&mut self, callers: StackId, frame: FrameId) -> StackId {
        self.stacks.push(callers, frame)
    }

    /// A stack's callers and its innermost frame, or `None` for [`StackId::EMPTY`].
    #[inline]
    pub fn pop(&self, stack: StackId) -> Option<(StackId, FrameId)> {
        self.stacks.pop(stack)
    }

    /// The frames of a stack, from the innermost to the root.
    pub fn frames_leaf_first(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(self.pop(stack), |&(callers, _)| self.pop(callers))
            .map(|(_, frame)| frame)
    }

    /// The id of a set of `(key, value)` labels, given in any order.
    pub fn intern_labels<'a>(
        &mut self,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> LabelsId {
        let mut pairs: Box<[_]> = labels
            .into_iter()
            .map(|(key, value)| (self.intern_name(key), self.intern_name(value)))
            .collect();
        pairs.sort_unstable();
        LabelsId::new(self.label_sets.insert_full(pairs).0)
    }

    /// The `(key, value)` pairs of a label set.
    pub fn labels(&self, id: LabelsId) -> impl Iterator<Item = (&str, &str)> {
        self.label_sets[id.index()]
            .iter()
            .map(|&(key, value)| (self.name(key), self.name(value)))
    }

    /// The value of one label.
    pub fn label(&self, id: LabelsId, key: &str) -> Option<&str> {
        self.labels(id)
            .find_map(|(candidate, value)| (candidate == key).then_some(value))
    }

    /// Adds `values`, in the order of the metrics, to a stack's row.
    pub fn add(&mut self, labels: LabelsId, stack: StackId, values: &[f64]) {
        self.add_at(None, labels, stack, values);
    }

    /// Every row, in order of first appearance.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        let width = self.metrics.len();
        let rows = self.rows.iter().enumerate();
        rows.map(move |(index, &(labels, stack))| Row {
            labels,
            stack,
            values: &self.values[index * width..][..width],
        })
    }

    /// The sum of one column.
    pub fn total(&self, metric_index: usize) -> f64 {
        self.rows()
            .fold(0.0, |sum, row| sum + row.values[metric_index])
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}
