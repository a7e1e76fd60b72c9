//! Thread dumps of a JVM, from `jstack`, `jcmd` or SIGQUIT. Each thread in each dump is a sample.

use std::io::Read;

use super::call_tree::frames::{self, Backtrace};
use super::call_tree::{lines, number};
use super::malformed::Malformed;
use super::{Format, Head, Loaded, ReadError, ReadOptions, Warning, input};
use crate::{FrameId, LabelsId, Metric, Profile, StackId, Unit};

pub(super) const FORMAT: Format = Format {
    name: "jstack",
    detect,
    read,
};

const STATE: &str = "java.lang.Thread.State: ";
const STATES_AT_REST: [&str; 4] = ["WAITING", "BLOCKED", "TERMINATED", "TIMED_WAITING"];
/// Words in the lines that end a thread. Any other line in one is from the program's own log.
const TITLES: [&str; 5] = [
    "deadlock",
    "Exception",
    "Error",
    "Full thread dump",
    "JNI global",
];
/// What follows the closing quote of a thread's name, which may hold quotes itself.
const AFTER_NAME: [&str; 6] = [
    " #",
    " daemon ",
    " prio=",
    " os_prio=",
    " Id=",
    " - Thread ",
];

/// The ends of the names of native methods that wait while the JVM calls their thread runnable.
const WAITING_METHODS: [&str; 24] = [
    ".epollWait",
    ".epollWait0",
    ".socketAccept",
    ".socketRead0",
    ".accept0",
    ".kevent0",
    ".poll0",
    ".EPoll.wait",
    ".KQueue.poll",
    ".WEPoll.wait",
    ".Net.accept",
    ".Net.poll",
    ".LinuxWatchService.poll",
    ".waitForReferencePendingList",
    ".waitForProcessExit0",
    ".Unsafe.park",
    ".VirtualThread.park",
    ".VirtualThread.parkNanos",
    ".VirtualThread.parkOnCarrierThread",
    ".Continuation.yield",
    ".Continuation.yield0",
    ".Object.wait0",
    ".Thread.sleep0",
    ".Thread.sleepNanos0",
];

fn detect(head: &Head) -> bool {
    let mut follows_thread = false;
    lines(head).any(|line| {
        let is_first_frame = follows_thread && call(line).is_some();
        follows_thread = thread_name(line).is_some();
        is_first_frame
            || line.trim_start().starts_with(STATE)
            || (line.starts_with("Full thread dump ") && line.ends_with(':'))
    })
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let threads = Metric {
        name: "threads".into(),
        unit: Unit::Count,
    };
    let mut reader = Reader {
        profile: options.profile(vec![Metric::samples(), threads]),
        thread: None,
        follows_blank: false,
        backtrace: Backtrace::default(),
        malformed: Malformed::new("`at method(source)`"),
    };
    let lines = input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.malformed.refuse_most_of(lines)?;
    reader.finish()
}

struct Reader {
    profile: Profile,
    thread: Option<Thread>,
    follows_blank: bool,
    backtrace: Backtrace,
    malformed: Malformed,
}

struct Thread {
    root: FrameId,
    is_running: bool,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        if let Some((name, attributes)) = thread_name(line) {
            self.end_thread();
            let mut words = attributes.split([' ', ')']);
            self.thread = Some(Thread {
                root: frames::marker(&mut self.profile, without_pool_index(name)),
                is_running: !words.any(|word| STATES_AT_REST.contains(&word)),
            });
        } else if let Some(thread) = &mut self.thread {
            let text = line.trim_start();
            if let Some(state) = text.strip_prefix(STATE) {
                thread.is_running = state.starts_with("RUNNABLE");
            } else if let Some((method, source)) = call(line) {
                if self.backtrace.depth() == 0 {
                    thread.is_running &= !WAITING_METHODS.iter().any(|it| method.ends_with(it));
                }
                let frame = frames::located(&mut self.profile, &method, "", source);
                self.backtrace.push(number, frame)?;
            } else if text.starts_with("at ") {
                self.malformed.skip(number, line);
            } else if text.len() == line.len() && !line.is_empty() && !line.starts_with('-') {
                // A deadlock report or a logged exception has frames too, but of no new sample.
                if self.follows_blank || TITLES.iter().any(|word| line.contains(word)) {
                    self.end_thread();
                } else {
                    self.malformed.skip(number, line);
                }
            }
        }
        self.follows_blank = line.is_empty();
        Ok(())
    }

    fn end_thread(&mut self) {
        if let Some(thread) = self.thread.take().filter(|_| self.backtrace.depth() > 0) {
            let root = self.profile.push(StackId::EMPTY, thread.root);
            let stack = self.backtrace.take(&mut self.profile, root);
            let values = [f64::from(thread.is_running), 1.0];
            self.profile.add(LabelsId::EMPTY, stack, &values);
        }
    }

    fn finish(mut self) -> Result<Loaded, ReadError> {
        self.end_thread();
        let (running, all) = (self.profile.total(0), self.profile.total(1));
        let mut loaded = self.malformed.finish(self.profile)?;
        if running == 0.0 {
            let threads = loaded.profile.metrics()[1].clone();
            loaded.profile.keep_columns(vec![(1, threads)]);
            let text = "no thread was running, so these are the threads that wait";
            loaded.warnings.push(Warning::Incomplete(text.into()));
        } else if running < all {
            loaded.warnings.push(Warning::Incomplete(format!(
                "{} of the {all} stacks are of waiting threads, which only --metric threads counts",
                all - running
            )));
        }
        Ok(loaded)
    }
}

/// The name in the line that starts a thread, and what follows it.
fn thread_name(line: &str) -> Option<(&str, &str)> {
    // `jstack -F`: `Thread 123: (state = BLOCKED)`.
    if let Some(rest) = line.strip_prefix("Thread ") {
        let (id, state) = rest.split_once(": (state = ")?;
        return Some((&line[.."Thread ".len() + id.len()], state));
    }
    // `jcmd Thread.dump_to_file`: `#1 "main"`.
    if let Some((id, rest)) = line.strip_prefix('#').and_then(|it| it.split_once(" \"")) {
        return number::is_digits(id).then(|| rest.rsplit_once('"'))?;
    }
    let rest = line.strip_prefix('"')?;
    let mut splits = (rest.match_indices('"')).map(|(at, _)| (&rest[..at], &rest[at + 1..]));
    splits
        .find(|(_, after)| AFTER_NAME.iter().any(|start| after.starts_with(start)))
        .or_else(|| rest.rsplit_once('"').filter(|(_, after)| *after != ":"))
}

/// `worker-12` as `worker`, so that the threads of a pool merge.
fn without_pool_index(name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((pool, index)) if !pool.is_empty() && number::is_digits(index) => pool,
        _ if name.is_empty() => "[unnamed]",
        _ => name,
    }
}

/// The method and the `file:line` of a frame.
fn call(line: &str) -> Option<(String, &str)> {
    let text = line.trim_start();
    let (method, source) = if let Some(rest) = text.strip_prefix("at ") {
        let (method, source) = rest.split_once('(')?;
        (method, source.split_once(')')?.0)
    } else if let Some(rest) = text.strip_prefix("- ").filter(|it| it.contains(" @bci=")) {
        (rest.split_once('(')?.0, "")
    } else {
        let (method, source) = text.strip_suffix(')')?.split_once('(')?;
        let is_method = text.len() < line.len() && method.contains('.') && !method.contains(' ');
        is_method.then_some((method, source))?
    };
    let source = source.rsplit('/').next().filter(|file| file.contains('.'));
    Some((method_name(method), source.unwrap_or("")))
}

/// Drops the loader and module of `app//A.run`, and the address of `A$$Lambda/0x7f00.run`.
fn method_name(method: &str) -> String {
    let is_address = |part: &str| part.starts_with(|first: char| first.is_ascii_digit());
    let mut parts = method.rsplit('/');
    let last = parts.next().unwrap_or(method);
    match (last.split_once('.'), parts.next()) {
        (Some((_, name)), Some(class)) if is_address(last) => format!("{class}.{name}"),
        _ => last.to_owned(),
    }
}
