//! The public interface of flame-analysis.

mod diff;
#[path = "../../../flame-profile/tests/profile/made.rs"]
mod made;
mod properties;
mod resampled;
mod thinned;

use made::{add_samples, fold, parse, sampled};
