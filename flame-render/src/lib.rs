//! Pictures of profiles and of comparisons.

mod startup;
pub mod svg;
pub mod viewer;
