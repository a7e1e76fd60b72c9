//! The quantities of which a history is kept.

/// What a history measures. Each sums over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Measure {
    /// Time on a CPU.
    #[default]
    Cpu,
    /// Time off it.
    Waits,
}

impl Measure {
    /// What a second of it in each second is called.
    pub fn rate_unit(self) -> &'static str {
        match self {
            Self::Cpu => "cores",
            Self::Waits => "threads waiting",
        }
    }

    /// What the sampler takes of it.
    pub fn observations(self) -> &'static str {
        match self {
            Self::Cpu => "samples",
            Self::Waits => "waits",
        }
    }
}
