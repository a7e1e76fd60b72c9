//! What a report prints for one event, parsed but not yet understood.

use std::ops::Range;

use foldhash::HashMap;

use super::columns::Columns;
use crate::formats::call_tree::{frames, number};
use crate::formats::{ReadError, symbol};
use crate::{Frame, FrameId, FrameKind, NameId, Profile, StackId};

/// What a fractal graph calls the rest of a function's weight.
const REST: &str = "[...]";

pub struct Report {
    pub event: String,
    /// As the title says, which rounds thousands down.
    pub samples: Option<f64>,
    pub has_exact_samples: bool,
    /// The sum of the periods.
    pub event_count: Option<f64>,
    pub columns: Option<Columns>,
    pub entries: Vec<Entry>,
    /// The chains of all entries, each node after its parent.
    pub nodes: Vec<Node>,
    /// Whether the chains have percentages, and not counts or periods.
    pub has_percentages: bool,
    /// Holds the frames.
    pub names: Profile,
    /// The branches that lead to the line at hand: the column of each, and its last node.
    branches: Vec<(usize, usize)>,
    /// The value of a flat chain whose first frame is still to come.
    flat_value: Option<f64>,
    is_flat: bool,
}

pub struct Entry {
    pub own_percent: f64,
    /// With what the function calls, under `--children`.
    pub percent: f64,
    pub samples: Option<f64>,
    pub period: Option<f64>,
    pub command: Option<FrameId>,
    pub symbol: Option<FrameId>,
    pub nodes: Range<usize>,
}

pub struct Node {
    pub parent: Option<usize>,
    pub frame: FrameId,
    /// `None` where the node has all of its parent's weight.
    pub value: Option<f64>,
    depth: usize,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            event: String::new(),
            samples: None,
            has_exact_samples: false,
            event_count: None,
            columns: None,
            entries: Vec::new(),
            nodes: Vec::new(),
            has_percentages: true,
            names: Profile::new(Vec::new()),
            branches: Vec::new(),
            flat_value: None,
            is_flat: false,
        }
    }
}

impl Report {
    /// Starts at `12K of event 'cycles'`.
    pub fn titled(title: &str) -> Self {
        let count = title.split(' ').next().unwrap_or_default();
        let digits = count.trim_end_matches(['K', 'M', 'G']);
        let scale = match &count[digits.len()..] {
            "" => 1.0,
            "K" => 1e3,
            "M" => 1e6,
            _ => 1e9,
        };
        // A group is `anon group { cycles, instructions }` or `cycles, instructions`.
        let events = title.split('\'').nth(1).unwrap_or_default();
        let events = events.split_once("{ ").map_or(events, |(_, list)| list);
        Self {
            event: events.split(", ").next().unwrap_or(events).into(),
            samples: number::digits(digits).map(|count| count * scale),
            has_exact_samples: number::is_digits(count),
            ..Self::default()
        }
    }

    /// Tells whether the line could be read.
    pub fn line(&mut self, number: u64, line: &str) -> Result<bool, ReadError> {
        if let Some(comment) = line.strip_prefix('#') {
            self.comment(comment)?;
            return Ok(true);
        }
        let text = line.trim_start_matches([' ', '|', '\t']);
        if text.is_empty() {
            return Ok(true);
        }
        let column = line.len() - text.len();
        let is_branch = text.starts_with("--");
        if !is_branch && !line[..column].contains('|') && self.entry(line) {
            return Ok(true);
        }
        if self.entries.is_empty() {
            // perf's messages come before the table.
            return Ok(true);
        }
        // A frame can look like a count: a null address is `0`. Flat chains indent frames further.
        let may_be_value =
            self.flat_value.is_none() && (self.branches.last()).is_none_or(|open| column < open.0);
        if is_branch {
            self.branch(number, column, text)
        } else if column == 0 {
            self.folded_chain(number, line)
        } else if let Some(value) = may_be_value.then(|| self.value(text)).flatten() {
            self.branches.clear();
            self.flat_value = Some(value);
            self.is_flat = true;
            Ok(true)
        } else if let Some((column, last)) = self.branches.pop() {
            self.push(number, column, Some(last), None, text)
        } else if let Some(value) = self.flat_value.take() {
            self.push(number, column, None, Some(value), text)
        } else {
            Ok(false)
        }
    }

    /// Under `-g flat`, a chain's value includes those of the chains that go on from its end.
    /// This leaves each its own.
    pub fn separate_flat_chains(&mut self) {
        for entry in self.entries.iter().filter(|_| self.is_flat) {
            let mut chains: Vec<(usize, StackId, f64)> = Vec::new();
            for index in entry.nodes.clone() {
                let node = &self.nodes[index];
                chains.extend(node.value.map(|value| (index, StackId::EMPTY, value)));
                if let Some((_, chain, _)) = chains.last_mut() {
                    *chain = self.names.push(*chain, node.frame);
                }
            }
            let tops: HashMap<_, _> = chains.iter().map(|&(top, chain, _)| (chain, top)).collect();
            for (_, chain, value) in chains {
                let shorter = |&chain: &StackId| Some(self.names.pop(chain)?.0);
                let mut starts = std::iter::successors(Some(chain), shorter).skip(1);
                if let Some(&top) = starts.find_map(|start| tops.get(&start)) {
                    let own = &mut self.nodes[top].value;
                    *own = own.map(|own| f64::max(own - value, 0.0));
                }
            }
        }
    }

    fn comment(&mut self, comment: &str) -> Result<(), ReadError> {
        if let Some(count) = comment.strip_prefix(" Event count (approx.): ") {
            self.event_count = number::digits(count);
        } else if let Some(columns) = Columns::parse(comment) {
            if columns.is_nested {
                return Err(ReadError::Broken {
                    cause: "the report's entries are nested".into(),
                    advice: "run `perf report --stdio` again without --hierarchy",
                });
            }
            self.columns = Some(columns);
        }
        Ok(())
    }

    fn entry(&mut self, line: &str) -> bool {
        if !line.contains('%') {
            return false;
        }
        if self.columns.is_none() {
            self.columns = Columns::guess(line);
        }
        let Some(cells) = self.columns.as_ref().and_then(|it| it.cells(line)) else {
            return false;
        };
        let command = cells.command.map(|name| name.replace(' ', "_"));
        let entry = Entry {
            own_percent: cells.own_percent,
            percent: cells.children_percent.unwrap_or(cells.own_percent),
            samples: cells.samples,
            period: cells.period,
            command: command.map(|name| frames::marker(&mut self.names, &name)),
            symbol: cells.symbol.map(|name| self.frame(name)),
            nodes: self.nodes.len()..self.nodes.len(),
        };
        self.entries.push(entry);
        self.branches.clear();
        self.flat_value = None;
        true
    }

    /// Reads `--12.50%--name`, or the `---name` that has all of an entry's weight.
    fn branch(&mut self, number: u64, column: usize, text: &str) -> Result<bool, ReadError> {
        let (value, name) = match text.strip_prefix("---") {
            Some(name) => (None, name),
            None => match text[2..].split_once("--") {
                Some((value, name)) if self.value(value).is_some() => (self.value(value), name),
                _ => return Ok(false),
            },
        };
        while self.branches.pop_if(|open| open.0 >= column).is_some() {}
        let parent = self.branches.last().map(|&(_, last)| last);
        match name.trim_start() {
            name if name.starts_with(REST) => Ok(true),
            name => self.push(number, column, parent, value, name),
        }
    }

    /// Reads `12.50% first;second`.
    fn folded_chain(&mut self, number: u64, line: &str) -> Result<bool, ReadError> {
        let (value, names) = line.split_once(' ').unwrap_or((line, ""));
        let Some(value) = self.value(value) else {
            return Ok(false);
        };
        let (mut parent, mut value) = (None, Some(value));
        for name in names.split(';').filter(|name| !name.is_empty()) {
            self.push(number, 0, parent, value.take(), name)?;
            parent = self.branches.pop().map(|(_, node)| node);
        }
        Ok(true)
    }

    fn value(&mut self, text: &str) -> Option<f64> {
        let count = number::digits(text);
        self.has_percentages &= count.is_none();
        count.or_else(|| number::percentage(text))
    }

    fn push(
        &mut self,
        number: u64,
        column: usize,
        parent: Option<usize>,
        value: Option<f64>,
        name: &str,
    ) -> Result<bool, ReadError> {
        let depth = parent.map_or(0, |parent| self.nodes[parent].depth + 1);
        ReadError::check_depth(depth + 1, number)?;
        let frame = self.frame(name);
        self.branches.push((column, self.nodes.len()));
        self.nodes.push(Node {
            parent,
            frame,
            value,
            depth,
        });
        if let Some(entry) = self.entries.last_mut() {
            entry.nodes.end = self.nodes.len();
        }
        Ok(true)
    }

    /// Reads `name`, `name (inlined)`, or the `name file.c:3` and `name +18` of `-g address`.
    fn frame(&mut self, text: &str) -> FrameId {
        let outlined = text.strip_suffix(" (inlined)");
        let text = outlined.unwrap_or(text);
        let (name, (file, line)) = (text.rsplit_once(' '))
            .and_then(|(name, source)| Some((name, frames::split_line_number(source)?)))
            .unwrap_or((text, ("", 0)));
        let name = match frames::bare_name(symbol::split_offset(name).0.trim_end()) {
            name if name.is_empty() => frames::UNKNOWN.into(),
            name => name,
        };
        let frame = Frame {
            file: self.names.intern_name(file),
            line,
            inlined: outlined.is_some(),
            ..Frame::new(self.names.intern_name(&name), FrameKind::Native)
        };
        self.names.intern_frame(frame)
    }

    pub fn name(&self, frame: FrameId) -> &str {
        self.names.name(self.names.frame(frame).function)
    }

    /// What a frame has in common with its function's entry. The table and the chains may print
    /// different addresses for code without a name.
    pub fn function(&self, frame: FrameId) -> NameId {
        match self.name(frame) {
            name if name.starts_with("0x") || number::is_digits(name) => NameId::EMPTY,
            _ => self.names.frame(frame).function,
        }
    }

    /// For each node of `entry`, whether its function is the entry's, or was inlined into it.
    pub fn is_in_symbol(&self, entry: &Entry) -> Vec<bool> {
        let symbol = entry.symbol.map(|frame| self.function(frame));
        let mut found = Vec::with_capacity(entry.nodes.len());
        for node in &self.nodes[entry.nodes.clone()] {
            let is_inlined_there = self.names.frame(node.frame).inlined
                && node.parent.is_some_and(|it| found[it - entry.nodes.start]);
            found.push(is_inlined_there || symbol == Some(self.function(node.frame)));
        }
        found
    }

    /// The nodes that an entry's chains start with.
    pub fn tops(&self, entry: &Entry) -> impl Iterator<Item = &Node> {
        let nodes = self.nodes[entry.nodes.clone()].iter();
        nodes.filter(|node| node.parent.is_none())
    }
}
