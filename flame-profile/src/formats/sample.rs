//! The call graph that `sample` prints on macOS.

use std::io::Read;

use super::call_tree::{Path, add_weight, frames, lines, number, unexpected};
use super::{Format, Head, Loaded, ReadError, ReadOptions, Warning, input};
use crate::{FrameId, Metric, Profile};

pub(super) const FORMAT: Format = Format {
    name: "sample",
    detect,
    read,
};

const ADVICE: &str = "save the whole report again with `sample PID -file FILE`";
const TITLE: &str = "Analysis of sampling ";
const GRAPH_START: &str = "Call graph:";
const GRAPH_ENDS: [&str; 3] = [
    "Total number in stack",
    "Sort by top of stack",
    "Binary Images:",
];
const MARGIN: &str = "    ";
const GUIDES: [char; 5] = [' ', '+', '!', ':', '|'];
const IDLE_LEAVES: [&str; 10] = [
    "__psynch_cvwait",
    "__select",
    "__semwait_signal",
    "__ulock_wait",
    "__wait4",
    "__workq_kernreturn",
    "kevent",
    "mach_msg_trap",
    "read",
    "semaphore_wait_trap",
];

fn detect(head: &Head) -> bool {
    lines(head)
        .take(1000)
        .any(|line| line == GRAPH_START || (line.starts_with(TITLE) && line.contains("(pid ")))
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut reader = Reader {
        options,
        profile: options.profile(vec![Metric::samples()]),
        path: Path::new(ADVICE),
        interval_nanoseconds: 0.0,
        is_in_graph: false,
        idle_samples: 0.0,
    };
    input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.finish()
}

struct Reader<'a> {
    options: &'a ReadOptions,
    profile: Profile,
    path: Path<Node>,
    interval_nanoseconds: f64,
    is_in_graph: bool,
    idle_samples: f64,
}

struct Node {
    /// Those that no callee has taken so far.
    samples: f64,
    is_idle: bool,
}

impl Reader<'_> {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        if self.is_in_graph {
            if GRAPH_ENDS.iter().any(|end| line.starts_with(end)) {
                self.leave(0);
                self.is_in_graph = false;
            } else if !line.is_empty() {
                self.node(number, line)?;
            }
        } else if line == GRAPH_START {
            self.is_in_graph = true;
        } else if let Some(interval) = line.strip_prefix(TITLE).and_then(interval) {
            self.interval_nanoseconds = interval;
            if self.profile.is_empty() {
                self.profile = (self.options).profile(vec![Metric::samples(), Metric::time()]);
            }
        }
        Ok(())
    }

    fn node(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        let malformed = |expected| unexpected(number, expected, line, ADVICE);
        let graph = (line.strip_prefix(MARGIN)).ok_or_else(|| malformed("an indented call"))?;
        let text = graph.trim_start_matches(GUIDES);
        let indentation = graph.len() - text.len();
        if indentation % 2 == 1 {
            return Err(malformed("two columns of indentation for each level"));
        }
        let (samples, text) = (text.split_once(' '))
            .and_then(|(samples, text)| Some((number::digits(samples)?, text.trim_start())))
            .ok_or_else(|| malformed("a number of samples and a function"))?;

        let depth = indentation / 2;
        let (frame, is_idle) = self.frame(text, depth);
        self.leave(depth);
        if let Some(caller) = self.path.innermost() {
            caller.samples -= samples;
        }
        let node = Node { samples, is_idle };
        (self.path).enter(&mut self.profile, number, depth, frame, node)?;
        Ok(())
    }

    /// Reads `name  (in module) + 12  [0x1a2b]  file.c:3`, and tells whether the function waits.
    fn frame(&mut self, text: &str, depth: usize) -> (FrameId, bool) {
        let (name, module) = match text.rsplit_once(" (in ") {
            Some((name, rest)) => (name, module(rest)),
            None if depth == 0 => {
                let thread = (text.trim_end_matches("(serial)")).trim_end_matches("(concurrent)");
                return (frames::marker(&mut self.profile, thread.trim_end()), false);
            }
            None => (text.rsplit_once(" [0x").map_or(text, |it| it.0), ""),
        };
        let after_address = text.rsplit_once("]  ").map(|(_, source)| source);
        let source = after_address.filter(|it| frames::split_line_number(it).is_some());
        let name = frames::bare_name(name.trim_end());
        let shown = frames::qualified(module.trim_end_matches(".dylib"), &name, self.options);
        let frame = frames::located(&mut self.profile, &shown, module, source.unwrap_or(""));
        (frame, IDLE_LEAVES.contains(&name.as_str()))
    }

    fn leave(&mut self, depth: usize) {
        while let Some((stack, node)) = self.path.leave(depth) {
            let samples = node.samples.max(0.0);
            if node.is_idle {
                self.idle_samples += samples;
            } else {
                let values = [samples, samples * self.interval_nanoseconds];
                add_weight(&mut self.profile, stack, &values);
            }
        }
    }

    fn finish(self) -> Result<Loaded, ReadError> {
        if self.is_in_graph {
            return Err(ReadError::Broken {
                cause: "it ends in the middle of the call graph".into(),
                advice: ADVICE,
            });
        }
        if self.idle_samples == 0.0 {
            return Loaded::new(self.profile, Vec::new());
        }
        let idle = Metric::samples().describe(self.idle_samples);
        if self.profile.is_empty() {
            return Err(ReadError::Broken {
                cause: format!("it holds only {idle} of waiting threads"),
                advice: "sample the process while it is busy",
            });
        }
        let warning = Warning::Incomplete(format!("left out {idle} of waiting threads"));
        Loaded::new(self.profile, vec![warning])
    }
}

/// The module that `text` starts with. Its name may hold parentheses: `Helper (GPU)) + 12`.
fn module(text: &str) -> &str {
    let end = (text.find(") + ").or_else(|| text.find(")  "))).or_else(|| text.rfind(')'));
    &text[..end.unwrap_or(text.len())]
}

/// Reads the end of `app (pid 12) every 1 millisecond`.
fn interval(title: &str) -> Option<f64> {
    let (amount, unit) = number::split_unit(title.rsplit_once(" every ")?.1);
    Some(number::decimal(amount)? * number::nanoseconds_in(unit)?)
}
