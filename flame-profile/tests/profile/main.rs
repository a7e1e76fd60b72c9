//! The public interface of flame-profile.

mod exchange;
mod folded;
mod made;
mod perf_script;
mod properties;
mod reports;
mod select;
mod thin;
mod top;

use made::{add_samples, fold, fold_with, parse, sampled};
