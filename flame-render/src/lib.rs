//! Pictures of profiles and of comparisons.

pub mod svg;
pub mod viewer;
