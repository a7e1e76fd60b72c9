//! What changed between two profiles, when, and who is to blame. `docs/comparing.md` gives the
//! methods.

pub mod changes;
pub mod diff;
