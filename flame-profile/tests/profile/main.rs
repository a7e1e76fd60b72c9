//! The public interface of flame-profile.

mod detection;
mod exchange;
mod folded;
mod made;
mod perf_script;
mod properties;
mod reports;
mod sample_counts;
mod select;
mod thin;
mod top;

use made::{add_samples, fold, fold_with, parse, sampled};
