//! The stacks that bcc's tools print without `-f`: frames, innermost first, a process and a value.

use std::io::Read;

use super::call_tree::frames::{self, Backtrace};
use super::call_tree::{indentation, lines, number};
use super::malformed::Malformed;
use super::{Format, Head, Loaded, ReadError, ReadOptions, Warning, columns, input, symbol};
use crate::{FrameId, LabelsId, Metric, Profile, StackId, Unit, label, printable};

pub(super) const FORMAT: Format = Format {
    name: "bcc",
    detect,
    read,
};

/// The columns. Only a banner says what the values count.
const SAMPLES: usize = 0;
const TIME: usize = 1;
const UNSTATED: usize = 2;
const MICROSECONDS: usize = 3;
const CALLS: usize = 4;
const BYTES: usize = 5;
const ALLOCATIONS: usize = 6;
const COLUMNS: usize = 7;

const NO_VALUE: &str = "a stack with no value";

fn detect(head: &Head) -> bool {
    let mut pairs = lines(head).zip(lines(head).skip(1));
    let has_banner = lines(head)
        .take(10)
        .any(|line| column_of(line).is_some_and(|it| it > UNSTATED));
    pairs.any(|(line, next)| {
        let (text, has_value) = (line.trim_start(), number::is_digits(next.trim_start()));
        // stackcount prints no process where it traces one. DTrace's values are further right.
        let ends_count = [indentation(line), indentation(next)] == [2, 4] && is_symbol(text);
        (has_value && (has_banner || ends_count || process(line).is_some())) || leak(text).is_some()
    })
}

/// Whether `text` is no frame of DTrace, and opens nothing in JSON, YAML or a program.
fn is_symbol(text: &str) -> bool {
    !text.contains(['`', '"', '=']) && !text.ends_with([':', ',', '[', '{', '(', '-'])
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let column = |name: &str, unit| Metric {
        name: name.into(),
        unit,
    };
    let metrics: [_; COLUMNS] = [
        Metric::samples(),
        Metric::time(),
        (options.folded_metric.clone()).unwrap_or_else(Metric::unstated),
        column("offcpu", Unit::Other("us".into())),
        column("calls", Unit::Count),
        column("bytes", Unit::Bytes),
        column("allocations", Unit::Count),
    ];
    let mut reader = Reader {
        profile: options.profile(metrics.into()),
        period: 0.0,
        column: UNSTATED,
        backtrace: Backtrace::default(),
        process: None,
        leak: None,
        last_line: 0,
        warning: None,
        malformed: Malformed::new("a frame, a process, or the value that ends a stack"),
    };
    let lines = input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.end_stack();
    reader.malformed.refuse_most_of(lines)?;
    columns::drop_empty(&mut reader.profile);
    let mut loaded = reader.malformed.finish(reader.profile)?;
    loaded.warnings.extend(reader.warning);
    Ok(loaded)
}

struct Reader {
    profile: Profile,
    /// In nanoseconds, or 0 unless the values are samples of a timer.
    period: f64,
    column: usize,
    backtrace: Backtrace,
    /// The name and the id in the last line. It is the root, unless frames follow it.
    process: Option<(String, String)>,
    /// The bytes and allocations that memleak prints before a stack.
    leak: Option<[f64; 2]>,
    last_line: u64,
    warning: Option<Warning>,
    malformed: Malformed,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        let line = line.trim_start_matches("^C");
        let text = line.trim_start();
        if let Some(leak) = leak(text) {
            self.end_stack();
            self.leak = Some(leak);
        } else if text.is_empty() {
            self.end_stack();
        } else if text.starts_with("[Missed ") || text.len() < line.len() {
            self.indented(number, line)?;
            self.last_line = number;
        } else {
            self.message(number, line);
        }
        Ok(())
    }

    fn indented(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        let text = line.trim_start();
        if let Some(value) = number::digits(text) {
            let mut values = [0.0; COLUMNS];
            (values[self.column], values[TIME]) = (value, value * self.period);
            self.add(&values);
            return Ok(());
        }
        // Between the kernel's frames and the program's, and memleak's list of blocks.
        if matches!(text, "-" | "--") || text.starts_with("addr = ") {
            return Ok(());
        }
        // The other party of a wake-up is the innermost frame, as under `-f`.
        if let Some((name, _)) = self.process.take() {
            let marker = frames::marker(&mut self.profile, &name);
            self.backtrace.push(number, marker)?;
        }
        let frame = match process(line) {
            Some((name, id)) => {
                self.process = Some((name.into(), id.into()));
                return Ok(());
            }
            None if text.starts_with('-') => frames::marker(&mut self.profile, "--"),
            None => frame(&mut self.profile, text),
        };
        self.backtrace.push(number, frame)
    }

    fn message(&mut self, number: u64, line: &str) {
        let is_time = line.len() == "10:00:00".len() && line.split(':').all(number::is_digits);
        if let Some(column) = column_of(line) {
            self.end_stack();
            (self.column, self.period) = (column, period_of(line).unwrap_or(0.0));
        } else if line.ends_with(" stacks with outstanding allocations:") {
            // Each of memleak's reports repeats what is still allocated.
            self.end_stack();
            self.profile.clear_rows();
        } else if let Some(text) = line.strip_prefix("WARNING: ") {
            let text = format!("bcc warned: {}", printable(text));
            self.warning.get_or_insert(Warning::Incomplete(text));
        } else if !is_time && line != "Detaching..." {
            // What comes before the first stack is a title.
            if self.backtrace.depth() > 0 || !self.profile.is_empty() {
                self.malformed.skip(number, line);
            }
        }
    }

    fn end_stack(&mut self) {
        if let Some([bytes, allocations]) = self.leak.take() {
            let mut values = [0.0; COLUMNS];
            (values[BYTES], values[ALLOCATIONS]) = (bytes, allocations);
            self.add(&values);
        } else if std::mem::take(&mut self.backtrace).depth() > 0 || self.process.is_some() {
            self.process = None;
            self.malformed.skip(self.last_line, NO_VALUE);
        }
    }

    fn add(&mut self, values: &[f64]) {
        let labels = self.process.take().map_or(LabelsId::EMPTY, |(name, id)| {
            let labels = [(label::COMM, &*name), (label::PID, &id)];
            (self.profile).intern_labels(labels.into_iter().filter(|it| !it.1.is_empty()))
        });
        let stack = self.backtrace.take(&mut self.profile, StackId::EMPTY);
        self.profile.add(labels, stack, values);
    }
}

fn column_of(banner: &str) -> Option<usize> {
    match banner.split_once(' ')? {
        ("Sampling", _) => Some(SAMPLES),
        ("Tracing", rest) if rest.contains(" time (us)") => Some(MICROSECONDS),
        ("Tracing", rest) if rest.contains(" functions for ") => Some(CALLS),
        ("Tracing", _) => Some(UNSTATED),
        _ => None,
    }
}

/// Reads `Sampling at 49 Hertz of all threads`.
fn period_of(banner: &str) -> Option<f64> {
    let (hertz, _) = banner.strip_prefix("Sampling at ")?.split_once(" Hertz")?;
    number::digits(hertz)
        .filter(|&it| it > 0.0)
        .map(|it| (1e9 / it).round())
}

/// The name and the id in `-  shop (41)`, `shop [41]`, `target:  shop 41` or `waker:  shop`.
fn process(line: &str) -> Option<(&str, &str)> {
    let text = Some(line.trim_start()).filter(|text| text.len() < line.len())?;
    let (name, id) = match text.split_once(' ')? {
        ("-", rest) => rest.strip_suffix(')')?.rsplit_once(" (")?,
        ("target:" | "waker:", rest) => {
            let parts = rest.trim_start().rsplit_once(' ');
            return parts
                .filter(|it| number::is_digits(it.1))
                .or(Some((rest.trim_start(), "")));
        }
        _ => text.strip_suffix(']')?.rsplit_once(" [")?,
    };
    number::is_digits(id).then(|| (without_quotes(name.trim_start()), id))
}

/// The numbers in `80 bytes in 5 allocations from stack`.
fn leak(text: &str) -> Option<[f64; 2]> {
    let (bytes, count) =
        (text.strip_suffix(" allocations from stack")?).split_once(" bytes in ")?;
    Some([number::digits(bytes)?, number::digits(count)?])
}

/// Reads `#0 0x7f31 read+0x1a [libc.so.6]`, of which only the name is certain.
fn frame(profile: &mut Profile, mut text: &str) -> FrameId {
    let is_place = |word: &str| {
        let address = word.trim_start_matches("[<").trim_end_matches(">]");
        let digits = address.trim_start_matches("0x");
        number::is_digits(word.trim_start_matches('#'))
            || (address.len() > 5 && digits.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    while let Some((_, rest)) = (text.split_once([' ', '\t'])).filter(|it| is_place(it.0)) {
        text = rest.trim_start();
    }
    let in_brackets = text.strip_suffix(']').and_then(|it| it.rsplit_once(" ["));
    let as_path = || text.strip_suffix(')')?.rsplit_once(" (/");
    let (name, path) = in_brackets.or_else(as_path).unwrap_or((text, ""));
    let module = symbol::split_offset(path.rsplit('/').next().unwrap_or(path)).0;
    let name = symbol::without_rust_escapes(symbol::split_offset(without_quotes(name)).0);
    frames::located(profile, &name, module, "")
}

/// Under Python 3, some versions print `b'read'`.
fn without_quotes(name: &str) -> &str {
    let quoted = name.strip_prefix("b'").and_then(|it| it.strip_suffix('\''));
    quoted.unwrap_or(name)
}
