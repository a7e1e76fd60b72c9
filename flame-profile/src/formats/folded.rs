//! Folded stacks: a line `root;…;leaf weight` for each stack.

use std::io::{self, Read, Write};

use foldhash::HashMap;

use super::{Loaded, MAX_DEPTH, ReadError, ReadOptions, Warning, input};
use crate::quantity::tidy;
use crate::tree::CallTree;
use crate::view::{INLINED_SUFFIX, JIT_SUFFIX, KERNEL_SUFFIX};
use crate::{
    Frame, FrameId, FrameKind, LabelsId, Metric, Profile, StackId, TRUNCATED, View, printable,
};

const LINE_SHAPE: &str = "`root;…;leaf weight`";
const EXCERPT_CHARS: usize = 60;
/// A short file may have more lines of banner than of stacks, up to this many.
const BANNER_LINES: u64 = 10;
/// Above any 64-bit counter, and low enough that sums stay finite.
const MAX_WEIGHT: f64 = 1e20;

/// Writes a line for each stack that has weight, sorted by frame. A `;` in a name becomes `:`.
pub fn write(profile: &Profile, view: &View, mut output: impl Write) -> io::Result<()> {
    let (tree, weights) = CallTree::of(profile, view);
    let mut line = String::new();
    // Where the line ends at each depth on the way to the node at hand.
    let mut ends = vec![0];
    for visit in tree.walk().skip(1) {
        ends.truncate(visit.depth);
        line.truncate(ends[visit.depth - 1]);
        if visit.depth > 1 {
            line.push(';');
        }
        line.push_str(&tree.name(visit.node).replace(';', ":"));
        ends.push(line.len());
        if weights[visit.node] != 0.0 {
            writeln!(output, "{line} {}", tidy(weights[visit.node]))?;
        }
    }
    Ok(())
}

pub(super) fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let metric = options
        .folded_metric
        .clone()
        .unwrap_or_else(Metric::samples);
    let mut reader = Reader {
        profile: Profile::new(vec![metric]),
        frames: HashMap::default(),
        stack_count: 0,
        malformed_count: 0,
        first_malformed: None,
        always_two_numbers: true,
    };
    input::for_each_line(input, |number, line| reader.line(number, line.trim_start()))?;
    reader.finish()
}

struct Reader {
    profile: Profile,
    frames: HashMap<Box<str>, FrameId>,
    stack_count: u64,
    malformed_count: u64,
    first_malformed: Option<(u64, String)>,
    always_two_numbers: bool,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        if line.is_empty() || line == "#" || line.starts_with("# ") {
            return Ok(());
        }
        let Some((names, weight)) = split_weight(line) else {
            self.malformed_count += 1;
            self.first_malformed.get_or_insert_with(|| {
                (
                    number,
                    printable(line).chars().take(EXCERPT_CHARS).collect(),
                )
            });
            return Ok(());
        };
        self.stack_count += 1;
        self.always_two_numbers = self.always_two_numbers && split_weight(names).is_some();

        let mut stack = StackId::EMPTY;
        for (depth, name) in names.split(';').filter(|name| !name.is_empty()).enumerate() {
            if depth == MAX_DEPTH {
                return Err(ReadError::TooDeep { line: number });
            }
            let frame = self.frame(name);
            stack = self.profile.push(stack, frame);
        }
        self.profile.add(LabelsId::EMPTY, stack, &[weight]);
        Ok(())
    }

    fn frame(&mut self, text: &str) -> FrameId {
        if let Some(&known) = self.frames.get(text) {
            return known;
        }
        let (name, kind, inlined) = classify(text);
        let frame = Frame {
            inlined,
            ..Frame::new(self.profile.intern_name(name), kind)
        };
        let id = self.profile.intern_frame(frame);
        self.frames.insert(text.into(), id);
        id
    }

    fn finish(self) -> Result<Loaded, ReadError> {
        let (count, expected) = (self.malformed_count, LINE_SHAPE);
        let mut warnings = Vec::new();
        // Text in another format has a few lines that happen to end in a number.
        let is_foreign = self.stack_count == 0 || count > self.stack_count.max(BANNER_LINES);
        match (self.first_malformed, is_foreign) {
            (None, true) => return Err(ReadError::Empty),
            (Some((line, found)), true) => {
                return Err(ReadError::Unrecognized {
                    line,
                    expected,
                    found,
                });
            }
            (Some((line, found)), false) => {
                warnings.push(Warning::MalformedLines {
                    count,
                    line,
                    expected,
                    found,
                });
            }
            (None, false) => {}
        }
        if self.always_two_numbers {
            warnings.push(Warning::TwoColumns);
        }
        Loaded::new(self.profile, warnings)
    }
}

fn split_weight(line: &str) -> Option<(&str, f64)> {
    let (names, weight) = line.rsplit_once(char::is_whitespace)?;
    let weight: f64 = weight.parse().ok()?;
    (0.0..=MAX_WEIGHT)
        .contains(&weight)
        .then(|| (names.trim_end(), weight))
}

/// A frame's name without its suffix, its kind, and whether it was inlined.
fn classify(text: &str) -> (&str, FrameKind, bool) {
    if let Some(name) = text.strip_suffix(KERNEL_SUFFIX) {
        (name, FrameKind::Kernel, false)
    } else if let Some(name) = text.strip_suffix(JIT_SUFFIX) {
        (name, FrameKind::Jit, false)
    } else if let Some(name) = text.strip_suffix(INLINED_SUFFIX) {
        (name, FrameKind::Native, true)
    } else if text == TRUNCATED {
        (text, FrameKind::Marker, false)
    } else if names_python_file(text) {
        (text, FrameKind::Interpreted, false)
    } else {
        (text, FrameKind::Native, false)
    }
}

/// Whether `text` ends in `(file.py)` or `(file.py:12)`.
fn names_python_file(text: &str) -> bool {
    text.strip_suffix(')').is_some_and(|rest| {
        let rest = rest.trim_end_matches(|character: char| character.is_ascii_digit());
        rest.ends_with(".py") || rest.ends_with(".py:")
    })
}
