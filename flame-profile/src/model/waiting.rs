//! Telling time off the CPU from time on it.

use super::{Metric, Profile, Row, label};

/// Ends the waiting stacks of a wall-clock profile, and so outlasts their labels in folded text.
pub const WAITING_FRAME: &str = "[waiting]";
/// What V8 samples while its thread has nothing to run.
const IDLE_FRAME: &str = "(idle)";

impl Profile {
    /// Whether the thread of `row` was off the CPU.
    pub fn waits(&self, row: &Row<'_>) -> bool {
        let leaf = self
            .pop(row.stack)
            .map(|(_, it)| self.name(self.frame(it).function));
        matches!(leaf, Some(WAITING_FRAME | IDLE_FRAME))
            || self.label(row.labels, label::STATE) == Some(label::WAITING)
    }

    /// Whether any row can [wait](Self::waits), which is far quicker to ask than each of them.
    pub fn may_wait(&self) -> bool {
        [WAITING_FRAME, IDLE_FRAME, label::WAITING]
            .into_iter()
            .any(|name| self.names.contains(name))
    }

    /// The CPU time for each second that was sampled, where both are known.
    pub fn cores(&self) -> Option<f64> {
        let time = self.metrics.iter().position(|it| *it == Metric::time())?;
        let duration = self.duration.filter(|it| !it.is_zero())?;
        let running = self.rows().filter(|row| !self.waits(row));
        Some(running.fold(0.0, |sum, row| sum + row.values[time]) / duration.as_nanos() as f64)
    }
}
