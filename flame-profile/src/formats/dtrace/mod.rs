//! The aggregations that DTrace prints: frames, innermost first, and then their value.

mod frame;
mod line;

use std::io::Read;

use foldhash::HashMap;

use super::call_tree::frames::{self, Backtrace};
use super::call_tree::{add_weight, lines, number};
use super::malformed::Malformed;
use super::{Format, Head, Loaded, MAX_DEPTH, ReadError, ReadOptions, Warning, input, symbol};
use crate::{FrameId, Metric, Profile, StackId};
use frame::{frames_of, is_in_kernel};
use line::{
    bucket_count, drops, is_code, is_distribution_title, is_other_value, is_probe, is_probe_title,
    keyed,
};

pub(super) const FORMAT: Format = Format {
    name: "dtrace",
    detect,
    read,
};

/// DTrace indents frames by 14 columns, and a key that is a string by 2.
const FRAME_INDENTATION: usize = 8;
const NO_VALUE: &str = "a stack with no value";

fn detect(head: &Head) -> bool {
    let mut follows_frame = false;
    lines(head).any(|line| {
        let text = line.trim_start();
        let is_indented = text.len() < line.len();
        let ends_stack = follows_frame
            && is_indented
            && (number::is_digits(text) || is_distribution_title(text) || keyed(text).is_some());
        follows_frame = is_indented && is_code(text) && keyed(text).is_none();
        ends_stack || is_probe_title(text)
    })
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let metric = options.folded_metric.clone();
    let mut reader = Reader {
        profile: options.profile(vec![metric.unwrap_or_else(Metric::unstated)]),
        keeps_offsets: options.offsets,
        symbols: HashMap::default(),
        backtrace: Backtrace::default(),
        earlier: None,
        is_kernel: false,
        blank_lines: 0,
        is_single_spaced: false,
        keys: Vec::new(),
        lone_value: None,
        distribution: None,
        last_line: 0,
        drops: 0.0,
        malformed: Malformed::new("a frame, or the value that ends a stack"),
    };
    let lines = input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.malformed.refuse_most_of(lines)?;
    reader.finish()
}

struct Reader {
    profile: Profile,
    keeps_offsets: bool,
    /// The frames in a line's text, innermost first.
    symbols: HashMap<Box<str>, Box<[FrameId]>>,
    backtrace: Backtrace,
    /// The stack before the one at hand, if it has no value yet. Only one of the kernel and one of
    /// a program share a value.
    earlier: Option<Stack>,
    /// Whether the stack at hand is the kernel's.
    is_kernel: bool,
    /// Since the last line of text.
    blank_lines: u32,
    /// Whether two lines of text have met. Until then a blank line may follow every line.
    is_single_spaced: bool,
    /// The lines since the last value that may be keys such as `execname`.
    keys: Vec<String>,
    /// A number without frames: a key if frames follow at once, else the value of an empty stack.
    lone_value: Option<f64>,
    /// The stack whose `quantize()` is being printed.
    distribution: Option<StackId>,
    last_line: u64,
    drops: f64,
    malformed: Malformed,
}

struct Stack {
    backtrace: Backtrace,
    is_kernel: bool,
    last_line: u64,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        let text = line.trim_start();
        let indentation = line.len() - text.len();
        if let Some(stack) = self.distribution {
            match bucket_count(text) {
                Some(count) => add_weight(&mut self.profile, stack, &[count]),
                None if text.is_empty() => {}
                None => self.distribution = None,
            }
            if self.distribution.is_some() {
                return Ok(());
            }
        }
        if text.is_empty() {
            self.blank_lines += u32::from(self.blank_lines < 2);
        } else if let gap @ 1.. = std::mem::take(&mut self.blank_lines) {
            self.follow_gap(gap, text, indentation);
        } else {
            self.is_single_spaced |= number > 1;
        }
        let has_frames = self.backtrace.depth() > 0 || self.earlier.is_some();
        if let Some(value) = self.lone_value.take() {
            if is_code(text) {
                self.keys.push(value.to_string());
            } else {
                self.end_stack(value);
            }
        }

        if text.is_empty() {
            // A table of another aggregation has ended, as a key is followed by its stack.
            if !has_frames && self.keys.last().is_some_and(|key| keyed(key).is_some()) {
                self.keys.clear();
            }
        } else if let Some(value) = number::digits(text) {
            match has_frames {
                true => self.end_stack(value),
                false => self.lone_value = Some(value),
            }
        } else if let Some(count) = drops(text) {
            self.drops += count;
        } else if has_frames && is_other_value(text) {
            self.take_stack();
            self.malformed.skip(number, line);
        } else if is_probe_title(text) || is_probe(text) {
            self.drop_stacks();
            self.keys.clear();
        } else if is_distribution_title(text) {
            self.distribution = Some(self.take_stack()).filter(|_| has_frames);
        } else if is_code(text) || indentation >= FRAME_INDENTATION && !text.contains(" |") {
            self.frame(number, text)?;
        } else if indentation == 0 {
            // What comes before the first stack is a title.
            if has_frames || !self.profile.is_empty() {
                self.malformed.skip(number, line);
            }
        } else if let Some((key, value)) = keyed(text).filter(|_| has_frames) {
            self.keys.push(key.into());
            self.end_stack(value);
        } else if has_frames {
            self.frame(number, text)?;
        } else if bucket_count(text).is_none() {
            // Keys that come before a stack share one line.
            self.keys = vec![text.into()];
        }
        Ok(())
    }

    /// Acts on the blank lines before `text`. One comes before each stack, an empty one included.
    fn follow_gap(&mut self, blank_lines: u32, text: &str, indentation: usize) {
        let is_value = number::is_digits(text)
            || is_other_value(text)
            || is_distribution_title(text)
            || keyed(text).is_some();
        if !self.is_single_spaced || self.backtrace.depth() == 0 || is_value || indentation == 0 {
            return;
        }
        let is_frame = is_code(text) || indentation >= FRAME_INDENTATION;
        if blank_lines > 1 || !is_frame {
            return self.drop_stacks();
        }
        let stack = Stack {
            backtrace: std::mem::take(&mut self.backtrace),
            is_kernel: std::mem::take(&mut self.is_kernel),
            last_line: self.last_line,
        };
        self.drop_earlier();
        self.earlier = Some(stack);
    }

    fn drop_earlier(&mut self) {
        if let Some(stack) = self.earlier.take() {
            self.malformed.skip(stack.last_line, NO_VALUE);
            self.keys.clear();
        }
    }

    fn drop_stacks(&mut self) {
        self.drop_earlier();
        if std::mem::take(&mut self.backtrace).depth() > 0 {
            self.malformed.skip(self.last_line, NO_VALUE);
            self.keys.clear();
        }
        self.is_kernel = false;
    }

    fn frame(&mut self, number: u64, text: &str) -> Result<(), ReadError> {
        self.last_line = number;
        self.is_kernel |= is_in_kernel(text);
        let is_leaf = self.backtrace.depth() == 0 && self.earlier.is_none();
        let text = match self.keeps_offsets && !is_leaf {
            true => text,
            false => symbol::split_offset(text).0,
        };
        if !self.symbols.contains_key(text) {
            let frames = frames_of(&mut self.profile, text);
            self.symbols.insert(text.into(), frames);
        }
        (self.symbols[text].iter()).try_for_each(|&frame| self.backtrace.push(number, frame))
    }

    fn take_stack(&mut self) -> StackId {
        let is_kernel = std::mem::take(&mut self.is_kernel);
        if (self.earlier.as_ref()).is_some_and(|it| it.is_kernel == is_kernel) {
            self.drop_earlier();
        }
        let mut root = StackId::EMPTY;
        let keys = self.keys.iter().flat_map(|line| line.split("  "));
        for key in (keys.map(str::trim).filter(|key| !key.is_empty())).take(MAX_DEPTH) {
            let marker = frames::marker(&mut self.profile, key);
            root = self.profile.push(root, marker);
        }
        self.keys.clear();
        let callers = self.backtrace.take(&mut self.profile, root);
        (self.earlier.take()).map_or(callers, |mut it| {
            it.backtrace.take(&mut self.profile, callers)
        })
    }

    fn end_stack(&mut self, value: f64) {
        let stack = self.take_stack();
        add_weight(&mut self.profile, stack, &[value]);
    }

    fn finish(mut self) -> Result<Loaded, ReadError> {
        if let Some(value) = self.lone_value {
            self.end_stack(value);
        }
        self.drop_stacks();
        let mut loaded = self.malformed.finish(self.profile)?;
        if self.drops > 0.0 {
            loaded.warnings.push(Warning::Incomplete(format!(
                "DTrace reported {} drops; raise its aggsize or bufsize",
                self.drops
            )));
        }
        Ok(loaded)
    }
}
