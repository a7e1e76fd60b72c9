//! Adding up the samples of a recording, chunk by chunk.

use std::io::Read;
use std::time::Duration;

use foldhash::HashMap;

use super::broken;
use super::chunk::{Chunk, Filled};
use super::constants::{Constants, Key, Value};
use super::samples::{Event, Samples};
use crate::formats::call_tree::frames;
use crate::formats::{Loaded, ReadError, ReadOptions, Warning};
use crate::{Frame, FrameId, FrameKind, LabelsId, StackId, TRUNCATED};

/// The state that async-profiler gives to samples of CPU time, since its version 3.
const ON_CPU: &str = "STATE_DEFAULT";

pub(super) fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut recording = Recording {
        samples: Samples::new(options),
        origin: None,
        end: 0,
        nanoseconds: 0,
        lost_samples: 0,
        lost_bytes: 0,
    };
    let (mut chunk, mut warnings) = (Chunk::default(), Vec::new());
    for number in 1.. {
        match chunk.fill(input)? {
            Filled::Whole => (recording.add(&chunk))
                .ok_or_else(|| broken(format_args!("chunk {number} is damaged")))?,
            Filled::End if number == 1 => return Err(ReadError::Empty),
            Filled::End => break,
            Filled::Unfinished if number == 1 => return Err(broken("it has no whole chunk")),
            Filled::Unfinished => {
                warnings.push(format!(
                    "it is cut short, so all from chunk {number} on is left out"
                ));
                break;
            }
        }
    }
    for (count, what) in [
        (recording.lost_samples, "samples of CPU time"),
        (recording.lost_bytes, "bytes of events"),
    ] {
        warnings.extend((count > 0).then(|| format!("the JVM lost {count} {what}")));
    }
    let duration = Duration::from_nanos(recording.nanoseconds);
    recording.samples.profile.duration = Some(duration).filter(|it| !it.is_zero());
    (recording.samples).finish(warnings.into_iter().map(Warning::Incomplete).collect())
}

/// Times are in nanoseconds since 1970.
struct Recording {
    samples: Samples,
    origin: Option<u64>,
    end: u64,
    /// Without the gaps and overlaps between chunks.
    nanoseconds: u64,
    lost_samples: u64,
    lost_bytes: u64,
}

impl Recording {
    /// `None` if the chunk is damaged.
    fn add(&mut self, chunk: &Chunk) -> Option<()> {
        let span = chunk.span();
        let origin = *self.origin.get_or_insert(span.start);
        self.nanoseconds += span.end.saturating_sub(span.start.max(self.end));
        self.end = self.end.max(span.end);

        let constants = Constants::of(chunk)?;
        let mut states = constants.all("jdk.types.ThreadState");
        let marks_cpu = states.any(|state| state.as_text().is_some_and(|it| it == ON_CPU));
        let mut names = Names::default();
        let mut events = chunk.events();
        while !events.0.is_empty() {
            let (kind, bytes) = events.event()?;
            let name = constants.types.get(kind).map_or("", |it| &it.name);
            let value = constants.value(kind, bytes);
            let Some((mut event, weight_field)) = Event::named(name) else {
                self.count_loss(name, value);
                continue;
            };
            let number = |field| value.number(field).filter(|&it| it as i64 >= 0);
            let weight = match (event, weight_field) {
                (_, "") => 1.0,
                (Event::CpuTime, field) => chunk.nanoseconds(number(field).unwrap_or(0)),
                (_, field) => number(field).unwrap_or(0) as f64,
            };
            if event == Event::Execution {
                let state = value.text("state").unwrap_or_default();
                if state == "STATE_SLEEPING" || (marks_cpu && state != ON_CPU) {
                    event = Event::Wall;
                }
            }
            let at = chunk
                .time(value.number("startTime")?)
                .saturating_sub(origin);
            let row = names.row(value, &constants, &mut self.samples);
            (self.samples).add(event, weight, Some(Duration::from_nanos(at)), row);
        }
        Some(())
    }

    fn count_loss(&mut self, name: &str, event: Value) {
        let (sum, field) = match name {
            "jdk.CPUTimeSamplesLost" => (&mut self.lost_samples, "lostSamples"),
            "jdk.DataLoss" => (&mut self.lost_bytes, "amount"),
            _ => return,
        };
        *sum = sum.saturating_add(event.number(field).unwrap_or(0));
    }
}

/// What the keys of one chunk stand for in the profile.
#[derive(Default)]
struct Names {
    threads: HashMap<Option<Key>, LabelsId>,
    stacks: HashMap<Option<Key>, StackId>,
    /// Without a line.
    methods: HashMap<Option<Key>, Frame>,
}

impl Names {
    fn row<'a>(
        &mut self,
        event: Value<'a>,
        constants: &'a Constants<'a>,
        samples: &mut Samples,
    ) -> (LabelsId, StackId) {
        let key = event
            .key("sampledThread")
            .or_else(|| event.key("eventThread"));
        let labels = *self.threads.entry(key).or_insert_with(|| {
            let thread = key.and_then(|key| constants.get(key));
            let name = thread.and_then(|it| it.text("javaName").or_else(|| it.text("osName")));
            samples.thread(&name.unwrap_or_default())
        });
        let key = event.key("stackTrace");
        if !self.stacks.contains_key(&key) {
            let trace = key.and_then(|key| constants.get(key));
            let stack = trace.and_then(|trace| self.stack(trace, samples));
            self.stacks.insert(key, stack.unwrap_or(StackId::EMPTY));
        }
        (labels, self.stacks[&key])
    }

    fn stack(&mut self, trace: Value, samples: &mut Samples) -> Option<StackId> {
        let mut frames = Vec::from_iter(trace.items("frames")?.map(|it| self.frame(it, samples)));
        if trace.number("truncated") == Some(1) {
            frames.push(frames::marker(&mut samples.profile, TRUNCATED));
        }
        let push = |callers, frame| samples.profile.push(callers, frame);
        Some(frames.into_iter().rev().fold(StackId::EMPTY, push))
    }

    fn frame(&mut self, frame: Value, samples: &mut Samples) -> FrameId {
        let method = *self.methods.entry(frame.key("method")).or_insert_with(|| {
            let named = frame.field("method").and_then(|it| method(it, samples));
            let id =
                named.unwrap_or_else(|| frames::function(&mut samples.profile, frames::UNKNOWN));
            *samples.profile.frame(id)
        });
        // An unknown line is -1.
        let line = frame
            .number("lineNumber")
            .and_then(|it| i32::try_from(it).ok());
        let line = line.unwrap_or(0) as u32;
        samples.profile.intern_frame(Frame { line, ..method })
    }
}

fn method(method: Value, samples: &mut Samples) -> Option<FrameId> {
    let name = method.text("name")?;
    let class = method.field("type").and_then(|it| it.text("name"));
    let class = class.unwrap_or_default();
    // For code that is not Java, async-profiler makes up a descriptor, and the class is a library.
    Some(match &*method.text("descriptor").unwrap_or_default() {
        "(Lk;)L;" => samples.function(&class, &name, FrameKind::Kernel),
        made_up if made_up == "()L;" || class.is_empty() => {
            samples.function(&class, &frames::bare_name(&name), FrameKind::Native)
        }
        _ => samples.method(&class, &name, 0),
    })
}
