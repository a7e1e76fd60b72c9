//! Backtraces from gdb, `pstack` or `eu-stack`. Each backtrace is a sample.

use std::io::Read;

use foldhash::HashMap;

use super::call_tree::frames::{self, Backtrace};
use super::call_tree::{lines, number};
use super::malformed::Malformed;
use super::{Format, Head, Loaded, ReadError, ReadOptions, Warning, input, symbol};
use crate::{FrameId, LabelsId, Metric, Profile, StackId, TRUNCATED};

pub(super) const FORMAT: Format = Format {
    name: "gdb",
    detect,
    read,
};

fn detect(head: &Head) -> bool {
    lines(head).any(|line| {
        // Two spaces follow a level of one digit, which sets it apart from a comment.
        line.strip_prefix("#0  ")
            .is_some_and(|text| text.starts_with("0x") || text.contains(" ("))
    })
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut reader = Reader {
        profile: options.profile(vec![Metric::samples()]),
        backtrace: Backtrace::default(),
        pending: None,
        last_level: None,
        is_in_thread: false,
        lone_frames: HashMap::default(),
        missing_frames: None,
        malformed: Malformed::new("`#level address in function (arguments)`"),
    };
    let lines = input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.malformed.refuse_most_of(lines)?;
    reader.finish()
}

struct Reader {
    profile: Profile,
    backtrace: Backtrace,
    /// The number and the text of a frame's line, which gdb may go on with in the next.
    pending: Option<(u64, String)>,
    last_level: Option<f64>,
    /// Whether a thread's title came before the backtrace at hand.
    is_in_thread: bool,
    /// gdb prints the innermost frame whenever it opens a core file or changes threads. Those are
    /// samples only if there are no others.
    lone_frames: HashMap<StackId, f64>,
    /// The first line that follows a gap in the levels.
    missing_frames: Option<u64>,
    malformed: Malformed,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        let indented = line.trim_start();
        if let Some((_, text)) = &mut self.pending {
            // What `bt full` prints is indented further.
            if line.len() - indented.len() == 4 {
                if let Some(at) = location_start(&line[3..]) {
                    text.push_str(&line[3 + at..]);
                }
                return Ok(());
            }
        }
        self.end_frame()?;

        let line = line.trim_start_matches("(gdb) ");
        if let Some((level, text)) = line.strip_prefix('#').and_then(split_level) {
            if self.last_level.is_some_and(|last| level <= last) {
                self.end_backtrace();
            } else if self.last_level.is_some_and(|last| level > last + 1.0) {
                self.missing_frames.get_or_insert(number);
            }
            self.last_level = Some(level);
            self.pending = Some((number, text.to_owned()));
        } else if line.starts_with("(More stack frames follow") {
            let marker = frames::marker(&mut self.profile, TRUNCATED);
            self.backtrace.push(number, marker)?;
        } else if line.ends_with(':') && (line.starts_with("Thread ") || line.starts_with("TID ")) {
            self.end_backtrace();
            self.is_in_thread = true;
        } else if line.strip_prefix('#').is_some_and(number::is_digits) {
            self.malformed.skip(number, line);
        }
        Ok(())
    }

    fn end_frame(&mut self) -> Result<(), ReadError> {
        let Some((number, text)) = self.pending.take() else {
            return Ok(());
        };
        let frame = frame(&mut self.profile, &text);
        self.backtrace.push(number, frame)
    }

    fn end_backtrace(&mut self) {
        let depth = self.backtrace.depth();
        let stack = self.backtrace.take(&mut self.profile, StackId::EMPTY);
        match depth {
            0 => {}
            1 if !self.is_in_thread => *self.lone_frames.entry(stack).or_default() += 1.0,
            _ => self.profile.add(LabelsId::EMPTY, stack, &[1.0]),
        }
        self.last_level = None;
        self.is_in_thread = false;
    }

    fn finish(mut self) -> Result<Loaded, ReadError> {
        self.end_frame()?;
        self.end_backtrace();
        if self.profile.is_empty() {
            for (stack, count) in self.lone_frames {
                self.profile.add(LabelsId::EMPTY, stack, &[count]);
            }
        }
        self.profile.tell_namesakes_apart();
        let mut loaded = self.malformed.finish(self.profile)?;
        let gap = |line| Warning::Incomplete(format!("frames are missing before line {line}"));
        loaded.warnings.extend(self.missing_frames.map(gap));
        Ok(loaded)
    }
}

fn split_level(text: &str) -> Option<(f64, &str)> {
    let (level, rest) = text.split_once(' ')?;
    Some((number::digits(level)?, rest.trim_start()))
}

/// Where ` at file:line` or ` from library` starts, which ends a frame's text.
fn location_start(text: &str) -> Option<usize> {
    let source = (text.rfind(" at ")).filter(|_| frames::split_line_number(text).is_some());
    source.or_else(|| text.rfind(" from ").filter(|_| !text.ends_with(')')))
}

/// Reads `0x1a2b in function (arguments) at file:line`, of which only the function is certain.
fn frame(profile: &mut Profile, text: &str) -> FrameId {
    let (call, location) = text.split_at(location_start(text).unwrap_or(text.len()));
    let source = location.strip_prefix(" at ").unwrap_or("");
    let library = location.strip_prefix(" from ").unwrap_or("");
    let module = library.rsplit('/').next().unwrap_or(library);

    let call = match call.strip_prefix("0x") {
        Some(rest) => rest.split_once(' ').map_or("", |(_, call)| call),
        None => call,
    };
    let call = call.trim_start();
    let name = match function_name(call.strip_prefix("in ").unwrap_or(call)) {
        "??" | "" if module.is_empty() => frames::UNKNOWN.into(),
        "??" | "" => format!("[{module}]").into(),
        name => symbol::without_rust_escapes(name),
    };
    frames::located(profile, &name, module, source)
}

/// `call` without its parameters and arguments. Those of a function that is a scope stay, as in
/// `main()::Local::run`.
fn function_name(call: &str) -> &str {
    let mut end = 0;
    loop {
        end += symbol::without_arguments(&call[end..]).len();
        let (name, rest) = call.split_at(end);
        let list = rest.find(')').filter(|_| rest.starts_with('('));
        let Some((list, after)) = list.map(|at| rest.split_at(at + 1)) else {
            return name;
        };
        let is_scope = after.trim_start_matches(" const").starts_with("::");
        if !(is_scope || list == "()" && name.ends_with("operator")) {
            return name;
        }
        end += list.len();
    }
}
