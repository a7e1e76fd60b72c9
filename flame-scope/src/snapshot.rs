//! A record as folded stacks.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::name::as_frame;
use crate::record::Record;
use crate::tree::{NodeId, ROOT};
use crate::{ENABLED, Losses, clock};

/// What a recorder held at one moment. It is written as lines of `thread;outer;inner self_time`, in
/// whole microseconds, one for each distinct stack.
#[derive(Clone)]
#[must_use = "a snapshot does nothing until it is dumped or written"]
pub struct Snapshot {
    /// `None` under the feature `off`.
    record: Option<Record>,
    in_time_order: bool,
}

impl Snapshot {
    #[inline]
    pub(crate) fn of(record: Option<Record>) -> Self {
        Self {
            record,
            in_time_order: false,
        }
    }

    /// For a flame chart: thread after thread, a line for each stretch of time in one stack.
    #[inline]
    pub fn in_time_order(mut self) -> Self {
        self.in_time_order = true;
        self
    }

    /// What was merged, dropped or mismatched.
    #[inline]
    pub fn losses(&self) -> Losses {
        (self.record.as_ref()).map_or_else(Losses::default, |record| record.losses)
    }

    /// Writes a new file in the current folder, such as `scopes-20261224T100000.250Z.folded` (UTC),
    /// and returns its path. Under the feature `off` there is none.
    #[inline]
    pub fn dump(&self) -> io::Result<Option<PathBuf>> {
        if !ENABLED {
            return Ok(None);
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let stem = format!("scopes-{}", clock::timestamp(now.unwrap_or_default()));
        let (mut path, mut number) = (PathBuf::from(format!("{stem}.folded")), 1);
        loop {
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                created => return self.fill(created, &path).map(|()| Some(path)),
            }
            path = format!("{stem}_{number}.folded").into();
        }
    }

    /// Writes the file `path`, replacing any that is there. Under the feature `off` it does nothing.
    #[inline]
    pub fn dump_to(&self, path: impl AsRef<Path>) -> io::Result<()> {
        if !ENABLED {
            return Ok(());
        }
        self.fill(File::create(&path), path.as_ref())
    }

    /// Writes the lines to `output`, which need not be buffered.
    #[inline]
    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let Some(record) = self.record.as_ref().filter(|_| ENABLED) else {
            return Ok(());
        };
        let mut lines = Lines {
            record,
            frames: Vec::from_iter(record.tree.nodes.iter().map(|it| as_frame(&it.name))),
            output: BufWriter::new(output),
            remainder: 500,
        };
        if self.in_time_order {
            lines.write_timelines()?;
        } else {
            lines.write_totals()?;
        }
        lines.output.flush()
    }

    fn fill(&self, file: io::Result<File>, path: &Path) -> io::Result<()> {
        file.and_then(|file| self.write(file)).map_err(|error| {
            let message = format!("cannot write {}: {error}; dump elsewhere", path.display());
            io::Error::new(error.kind(), message)
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Snapshot").finish_non_exhaustive()
    }
}

struct Lines<'a, W: Write> {
    record: &'a Record,
    /// Each node's name as it is written.
    frames: Vec<String>,
    output: BufWriter<W>,
    /// Nanoseconds carried to the next line, so that any run of lines sums to within 1 µs.
    remainder: u64,
}

impl<W: Write> Lines<'_, W> {
    fn write_totals(&mut self) -> io::Result<()> {
        let nodes = &self.record.tree.nodes;
        for &thread in nodes[ROOT].children.values() {
            let root = self.frames[thread].clone();
            let mut waiting = Vec::from_iter(nodes[thread].children.values().rev());
            while let Some(&node) = waiting.pop() {
                waiting.extend(nodes[node].children.values().rev());
                let nanoseconds = self.record.nanoseconds[node];
                // A native caller has no time of its own. A brief scope keeps its line.
                if nanoseconds > 0 || nodes[node].children.is_empty() {
                    let microseconds = self.round(nanoseconds);
                    self.write_line(&root, node, microseconds)?;
                }
            }
        }
        Ok(())
    }

    fn write_timelines(&mut self) -> io::Result<()> {
        let mut timelines = Vec::from_iter(&self.record.timelines);
        timelines.sort_by_key(|timeline| timeline.steps.first().copied());
        let mut namesakes: HashMap<NodeId, u32> = HashMap::new();
        for timeline in timelines {
            let number = namesakes.entry(timeline.thread).or_default();
            *number += 1;
            let root = match (&self.frames[timeline.thread], *number) {
                (name, 1) => name.clone(),
                (name, number) => format!("{name} ({number})"),
            };
            for &[(start, node), (end, _)] in timeline.steps.array_windows() {
                if node == timeline.thread {
                    continue;
                }
                if let microseconds @ 1.. = self.round((end - start).max(0) as u64) {
                    self.write_line(&root, node, microseconds)?;
                }
            }
        }
        Ok(())
    }

    fn round(&mut self, nanoseconds: u64) -> u64 {
        let due = self.remainder + nanoseconds;
        self.remainder = due % 1000;
        due / 1000
    }

    fn write_line(&mut self, root: &str, leaf: NodeId, microseconds: u64) -> io::Result<()> {
        let parent = |node: &NodeId| self.record.tree.nodes[*node].parent;
        let to_root = std::iter::successors(Some(leaf), |node| Some(parent(node)));
        let scopes = Vec::from_iter(to_root.take_while(|node| parent(node) != ROOT));
        self.output.write_all(root.as_bytes())?;
        for node in scopes.into_iter().rev() {
            write!(self.output, ";{}", self.frames[node])?;
        }
        writeln!(self.output, " {microseconds}")
    }
}
