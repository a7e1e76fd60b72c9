//! The public interface of flame-render.

#[path = "../../../flame-profile/tests/profile/made.rs"]
mod made;
mod properties;
mod svg;
mod viewer;

use made::{add_samples, fold, parse, sampled};
