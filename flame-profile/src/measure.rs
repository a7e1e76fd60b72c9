//! The quantities of which a history is kept.

use crate::{Metric, Unit};

/// What a history measures. Each is stored as seconds times a level: cores, threads that wait, or
/// gigabytes. So each sums over time, and gives its mean level when divided by the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Measure {
    /// Time on a CPU.
    #[default]
    Cpu,
    /// Time off it.
    Waits,
    /// Resident memory.
    Memory,
}

impl Measure {
    /// Every measure.
    pub const ALL: [Self; 3] = [Self::Cpu, Self::Waits, Self::Memory];

    /// The bytes in a level of 1 of [`Self::Memory`].
    pub const GIGABYTE: f64 = 1e9;

    /// Its name for scripts, as the `resource` of a verdict.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Waits => "waiting",
            Self::Memory => "memory",
        }
    }

    /// Its name in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Cpu => "CPU time",
            Self::Waits => "waits",
            Self::Memory => "memory",
        }
    }

    /// What its level is given in.
    pub fn rate_unit(self) -> &'static str {
        match self {
            Self::Cpu => "cores",
            Self::Waits => "threads waiting",
            Self::Memory => "bytes",
        }
    }

    /// What the sampler takes of it.
    pub fn observations(self) -> &'static str {
        match self {
            Self::Cpu | Self::Memory => "samples",
            Self::Waits => "waits",
        }
    }

    /// The columns of an answer.
    pub fn metrics(self) -> [Metric; 2] {
        let column = |name: &str, unit| Metric {
            name: name.into(),
            unit,
        };
        match self {
            Self::Cpu => [Metric::samples(), Metric::time()],
            Self::Waits => [
                column("offcpu", Unit::Other("us".into())),
                column("waits", Unit::Count),
            ],
            Self::Memory => [
                column("resident", Unit::Bytes),
                column("touched", Unit::Bytes),
            ],
        }
    }

    /// The one that has such a column.
    pub fn of(metric: &Metric) -> Option<Self> {
        (Self::ALL.into_iter()).find(|it| it.metrics().contains(metric))
    }
}
