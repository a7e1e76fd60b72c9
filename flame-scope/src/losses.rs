//! What a record lacks.

use std::fmt;

/// Counts since the recorder was made. It displays as a line for the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// Ends without a begin, and scopes that were still open when their outer scope or their thread
    /// ended, and so ended with it.
    pub mismatches: u64,
    /// Scopes whose time counts under `[other scopes]` or under an outer scope, because there were
    /// too many distinct stacks or the stack was too deep.
    pub merged_scopes: u64,
    /// Ended threads that count under `[other threads]`, because there were too many names.
    pub merged_threads: u64,
    /// The oldest begins and ends, which the time order no longer holds. The totals have their time.
    pub dropped_steps: u64,
    /// Scopes that began while their thread was exiting or was itself inside this library.
    pub unrecorded_scopes: u64,
}

impl Losses {
    /// Whether nothing was lost.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return formatter.write_str("nothing was lost");
        }
        let counts = [
            ("mismatched ends", self.mismatches),
            ("scopes merged into others", self.merged_scopes),
            ("threads merged into others", self.merged_threads),
            ("steps dropped from the time order", self.dropped_steps),
            ("scopes not recorded", self.unrecorded_scopes),
        ];
        let counts = counts.iter().filter(|(_, count)| *count > 0);
        let parts = Vec::from_iter(counts.map(|(what, count)| format!("{what}: {count}")));
        formatter.write_str(&parts.join(", "))
    }
}
