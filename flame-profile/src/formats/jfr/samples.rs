//! From Flight Recorder's events to columns and frames, for a recording and for its text.

use std::time::Duration;

use crate::formats::call_tree::frames;
use crate::formats::{Loaded, ReadError, ReadOptions, Warning, columns};
use crate::{Frame, FrameId, FrameKind, LabelsId, Metric, Profile, StackId, Unit, label};

/// The events that are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Event {
    Execution,
    /// From the sampler of CPU time, in JDK 25 and later.
    CpuTime,
    Wall,
    Allocation,
    /// Before JDK 16 and in async-profiler, allocations are sampled when they need new memory.
    Refill,
    Native,
}

/// The columns. The first that has weight is the default.
const SAMPLES: usize = 0;
const CPU_SAMPLES: usize = 1;
const CPU_TIME: usize = 2;
const WALL: usize = 3;
const BYTES: usize = 4;
const REFILL_BYTES: usize = 5;
const NATIVE: usize = 6;
const COLUMNS: [(&str, Unit); 7] = [
    (Metric::SAMPLES, Unit::Count),
    ("cpu_samples", Unit::Count),
    ("cpu_time", Unit::Nanoseconds),
    ("wall", Unit::Count),
    ("bytes", Unit::Bytes),
    ("tlab_bytes", Unit::Bytes),
    ("native", Unit::Count),
];

impl Event {
    /// The event of a type, and the field that holds its weight unless that is 1.
    pub fn named(name: &str) -> Option<(Self, &'static str)> {
        Some(match name {
            "jdk.ExecutionSample" => (Self::Execution, ""),
            "jdk.CPUTimeSample" => (Self::CpuTime, "samplingPeriod"),
            "profiler.WallClockSample" => (Self::Wall, "samples"),
            "jdk.ObjectAllocationSample" => (Self::Allocation, "weight"),
            "jdk.ObjectAllocationInNewTLAB" => (Self::Refill, "tlabSize"),
            "jdk.ObjectAllocationOutsideTLAB" => (Self::Refill, "allocationSize"),
            "jdk.NativeMethodSample" => (Self::Native, ""),
            _ => return None,
        })
    }
}

pub(super) struct Samples {
    pub profile: Profile,
}

impl Samples {
    pub fn new(options: &ReadOptions) -> Self {
        let metrics = COLUMNS.map(|(name, unit)| Metric {
            name: name.into(),
            unit,
        });
        Self {
            profile: options.profile(metrics.into()),
        }
    }

    pub fn add(
        &mut self,
        event: Event,
        weight: f64,
        at: Option<Duration>,
        row: (LabelsId, StackId),
    ) {
        let mut values = [0.0; COLUMNS.len()];
        values[CPU_SAMPLES] = f64::from(event == Event::CpuTime);
        values[match event {
            Event::Execution => SAMPLES,
            Event::CpuTime => CPU_TIME,
            Event::Wall => WALL,
            Event::Allocation => BYTES,
            Event::Refill => REFILL_BYTES,
            Event::Native => NATIVE,
        }] = weight;
        self.profile.add_at(at, row.0, row.1, &values);
    }

    pub fn thread(&mut self, name: &str) -> LabelsId {
        let label = (!name.is_empty()).then_some((label::THREAD, name));
        self.profile.intern_labels(label)
    }

    /// A method has one name, whether it was interpreted, compiled or inlined. A recording has no
    /// source files, so the outermost class stands for one.
    pub fn method(&mut self, class: &str, method: &str, line: u32) -> FrameId {
        let class = without_generated_ending(class).replace('/', ".");
        let file = class.rsplit('.').next().and_then(|it| it.split('$').next());
        let source = format!("{}:{line}", file.unwrap_or_default());
        frames::located(&mut self.profile, &format!("{class}.{method}"), "", &source)
    }

    /// A function of the JVM, a library or the kernel, as async-profiler finds them.
    pub fn function(&mut self, module: &str, name: &str, kind: FrameKind) -> FrameId {
        let frame = Frame {
            module: self.profile.intern_name(module),
            ..Frame::new(self.profile.intern_name(name), kind)
        };
        self.profile.intern_frame(frame)
    }

    pub fn finish(mut self, warnings: Vec<Warning>) -> Result<Loaded, ReadError> {
        if self.profile.is_empty() {
            return Err(ReadError::Broken {
                cause: "this Flight Recorder (JFR) file has no execution or allocation samples"
                    .into(),
                advice: "record for longer, with `settings=profile`",
            });
        }
        let has = |column| self.profile.total(column) > 0.0;
        let mut metrics = self.profile.metrics().to_vec();
        // Two samplers of one quantity are never added. One alone gets the usual names.
        if !has(SAMPLES) && has(CPU_SAMPLES) {
            (metrics[CPU_SAMPLES], metrics[CPU_TIME]) = (Metric::samples(), Metric::time());
        } else if !has(SAMPLES) {
            metrics[WALL] = Metric::samples();
        }
        if !has(BYTES) {
            metrics[REFILL_BYTES] = metrics[BYTES].clone();
        }
        self.profile.keep_columns(metrics.into_iter().enumerate());
        columns::drop_empty(&mut self.profile);
        Loaded::new(self.profile, warnings)
    }
}

/// The JVM numbers the classes that it makes, differently in each run: `Shop$$Lambda$7+0x7f00.41`.
fn without_generated_ending(class: &str) -> &str {
    const LAMBDA: &str = "$$Lambda";
    let address = || ["+0x", "/0x", ".0x"].iter().find_map(|it| class.find(it));
    let end = class
        .find(LAMBDA)
        .map(|at| at + LAMBDA.len())
        .or_else(address);
    &class[..end.unwrap_or(class.len())]
}
