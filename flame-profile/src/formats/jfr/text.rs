//! What `jfr print` prints: `jdk.ExecutionSample {`, its fields, and `}`.

use std::io::Read;

use super::samples::{Event, Samples};
use crate::formats::call_tree::frames::{self, Backtrace};
use crate::formats::call_tree::{lines, number};
use crate::formats::malformed::Malformed;
use crate::formats::{Head, Loaded, ReadError, ReadOptions, Warning, input};
use crate::{FrameId, FrameKind, LabelsId, StackId, TRUNCATED};

const UNITS: [(&str, f64); 11] = [
    ("", 1.0),
    ("byte", 1.0),
    ("bytes", 1.0),
    ("kB", 1024.0),
    ("MB", (1 << 20) as f64),
    ("GB", (1 << 30) as f64),
    ("TB", (1_u64 << 40) as f64),
    ("ns", 1.0),
    ("us", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
];

pub(super) fn detect(head: &Head) -> bool {
    let mut pairs = lines(head).zip(lines(head).skip(1));
    pairs.any(|(title, field)| event_name(title).is_some() && field.starts_with("  startTime = "))
}

fn event_name(line: &str) -> Option<&str> {
    (line.strip_suffix(" {")).filter(|name| name.contains('.') && !name.contains(' '))
}

pub(super) fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut reader = Reader {
        samples: Samples::new(options),
        open: None,
        cut_stacks: 0,
        malformed: Malformed::new("the fields of an event, and the `}` that ends it"),
    };
    let lines = input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.drop_open();
    reader.malformed.refuse_most_of(lines)?;
    let mut warnings = Vec::from_iter(reader.malformed.warning());
    if reader.cut_stacks > 0 {
        warnings.push(Warning::Incomplete(format!(
            "{} stacks lack their outer frames; give the .jfr file itself, or print it with \
             --stack-depth 2048",
            reader.cut_stacks
        )));
    }
    reader.samples.finish(warnings)
}

struct Reader {
    samples: Samples,
    open: Option<Sample>,
    cut_stacks: u64,
    malformed: Malformed,
}

struct Sample {
    first_line: u64,
    event: Event,
    weight_field: &'static str,
    weight: Option<f64>,
    labels: LabelsId,
    backtrace: Backtrace,
    is_in_stack: bool,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        if let Some(name) = event_name(line) {
            self.drop_open();
            self.open = Event::named(name).map(|(event, weight_field)| Sample {
                first_line: number,
                event,
                weight_field,
                weight: weight_field.is_empty().then_some(1.0),
                labels: LabelsId::EMPTY,
                backtrace: Backtrace::default(),
                is_in_stack: false,
            });
            return Ok(());
        }
        let Some(sample) = self.open.as_mut().filter(|_| !line.is_empty()) else {
            return Ok(());
        };
        let text = line.trim_start();
        match (text, text.split_once(" = ")) {
            ("}", _) => self.close(),
            _ if text.len() == line.len() => self.malformed.skip(number, line),
            ("]", _) => sample.is_in_stack = false,
            ("...", _) => {
                self.cut_stacks += 1;
                let marker = frames::marker(&mut self.samples.profile, TRUNCATED);
                sample.backtrace.push(number, marker)?;
            }
            _ if sample.is_in_stack => sample
                .backtrace
                .push(number, frame(&mut self.samples, text))?,
            (_, Some(("stackTrace", value))) => sample.is_in_stack = value == "[",
            (_, Some(("state", "\"STATE_SLEEPING\""))) if sample.event == Event::Execution => {
                sample.event = Event::Wall;
            }
            (_, Some(("sampledThread" | "eventThread", value))) => {
                let name = value.strip_prefix('"').and_then(|it| it.rsplit_once('"'));
                sample.labels = self.samples.thread(name.unwrap_or_default().0);
            }
            (_, Some((field, value))) if field == sample.weight_field => {
                sample.weight = amount(value)
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self) {
        let Some(weight) = self.open.as_ref().and_then(|it| it.weight) else {
            return self.drop_open();
        };
        if let Some(mut sample) = self.open.take() {
            let stack = (sample.backtrace).take(&mut self.samples.profile, StackId::EMPTY);
            (self.samples).add(sample.event, weight, None, (sample.labels, stack));
        }
    }

    fn drop_open(&mut self) {
        if let Some(sample) = self.open.take() {
            self.malformed
                .skip(sample.first_line, "an event that is not whole");
        }
    }
}

/// Reads `shop.Cart.total(int) line: 41`. async-profiler's other code is `libc.so.6.read()`.
fn frame(samples: &mut Samples, text: &str) -> FrameId {
    let (call, line) = text.rsplit_once(" line: ").unwrap_or((text, ""));
    let name = call.rsplit_once('(').map_or(call, |(name, _)| name);
    match name.rsplit_once('.') {
        Some((class, method)) if !class.is_empty() => {
            samples.method(class, method, line.trim().parse().unwrap_or(0))
        }
        _ => samples.function("", name.trim_start_matches('.'), FrameKind::Native),
    }
}

/// `18.6 MB` in bytes, or `10.0 ms` in nanoseconds.
fn amount(text: &str) -> Option<f64> {
    let (digits, unit) = text.split_once(' ').unwrap_or((text, ""));
    let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
    Some((number::decimal(digits)? * scale).round())
}
