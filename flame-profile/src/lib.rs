//! The profile model, its file formats, comparisons and pictures.

mod model;

pub use model::{
    Frame, FrameId, FrameKind, LabelsId, Metric, NameId, Profile, Row, StackId, TRUNCATED, Unit,
    label,
};
