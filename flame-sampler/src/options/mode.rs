//! What a recording measures.

use std::fmt;
use std::num::NonZeroU64;

use flame_profile::{Measure, Metric, Unit};

/// What the weights of a profile stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Time on a CPU, in the columns `samples` and `time`.
    #[default]
    Cpu,
    /// An event that the CPU or the kernel counts, in a column with its name and in `samples`, which
    /// can differ in weight.
    Event(Trigger),
    /// Time off the CPU, blocked or preempted, in `offcpu` (microseconds) and `waits`. Rows have the
    /// label `state=waiting`. A wait that spans a drain is split between the two batches.
    OffCpu,
    /// Time on and off the CPU, in `wall` (microseconds) and `events` (samples and waits). Rows have
    /// the label `state`, and waiting stacks end in `[waiting]`.
    Wall,
    /// Calls to `malloc` and its kin, in `bytes`, `allocations`, `peak` and `leaked`. Only the batch
    /// that [`Sampler::stop`](crate::Sampler::stop) returns fills the last two.
    Alloc {
        /// Walk the stack of one allocation in so many bytes, chosen at random, and scale the
        /// weights to match. With 0, every allocation counts exactly.
        sample_bytes: u32,
    },
}

/// When an event takes a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trigger {
    /// What is counted.
    pub event: Event,
    /// Events from one sample to the next, on average. With `None` the kernel keeps adjusting it, to take about
    /// [`Options::hz`](crate::Options::hz) samples a second.
    pub period: Option<NonZeroU64>,
    /// Whether the CPU must report the very instruction that caused the event (PEBS or IBS). The
    /// kernel's own events always do.
    pub precise: bool,
}

/// Something that the CPU or the kernel counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// CPU cycles.
    Cycles,
    /// Instructions retired.
    Instructions,
    /// Misses of the last cache before memory.
    CacheMisses,
    /// Mispredicted branches.
    BranchMisses,
    /// Minor and major page faults.
    PageFaults,
    /// Departures from a CPU.
    ContextSwitches,
}

impl Trigger {
    /// A sample for every `period` events, or with 0 at the rate in the options.
    pub fn new(event: Event, period: u64) -> Self {
        Self {
            event,
            period: NonZeroU64::new(period),
            precise: false,
        }
    }
}

impl Event {
    /// Every event.
    pub const ALL: &[Self] = &[
        Self::Cycles,
        Self::Instructions,
        Self::CacheMisses,
        Self::BranchMisses,
        Self::PageFaults,
        Self::ContextSwitches,
    ];

    /// The name that `perf` uses, and that the event's column has.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cycles => "cycles",
            Self::Instructions => "instructions",
            Self::CacheMisses => "cache-misses",
            Self::BranchMisses => "branch-misses",
            Self::PageFaults => "page-faults",
            Self::ContextSwitches => "context-switches",
        }
    }

    /// The inverse of [`Event::name`].
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name() == name)
    }

    /// Whether it needs a counter in the CPU, which most virtual machines hide.
    pub fn is_hardware(self) -> bool {
        !matches!(self, Self::PageFaults | Self::ContextSwitches)
    }

    /// The shortest period. Below it a CPU would mostly count the taking of samples.
    pub(crate) fn min_period(self) -> u64 {
        match self {
            Self::Cycles | Self::Instructions => 100_000,
            Self::CacheMisses | Self::BranchMisses => 1000,
            Self::PageFaults | Self::ContextSwitches => 1,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl Mode {
    /// The columns of this mode's profiles.
    pub fn metrics(self) -> Vec<Metric> {
        let column = |name: &str, unit| Metric {
            name: name.into(),
            unit,
        };
        let microseconds = |name| column(name, Unit::Other("us".into()));
        match self {
            Self::Cpu => vec![Metric::samples(), Metric::time()],
            Self::Event(it) => vec![column(it.event.name(), Unit::Count), Metric::samples()],
            Self::OffCpu => Measure::Waits.metrics().into(),
            Self::Wall => vec![microseconds("wall"), column("events", Unit::Count)],
            Self::Alloc { .. } => vec![
                column("bytes", Unit::Bytes),
                column("allocations", Unit::Count),
                column("peak", Unit::Bytes),
                column("leaked", Unit::Bytes),
            ],
        }
    }

    pub(crate) fn has_waits(self) -> bool {
        matches!(self, Self::OffCpu | Self::Wall)
    }

    /// Whether a timer or an event counter takes samples.
    pub(crate) fn has_ticks(self) -> bool {
        matches!(self, Self::Cpu | Self::Event(_) | Self::Wall)
    }

    pub(crate) fn is_alloc(self) -> bool {
        matches!(self, Self::Alloc { .. })
    }
}
