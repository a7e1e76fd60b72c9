//! The stack of an evented profile.
//!
//! .NET's tools have written the events of one instant in any order, so those are taken together.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Deserialize;

use crate::formats::json::Number;

/// Entry `i` is stack `i + 1`, as its callers and the position of its frame. Stack 0 is empty.
pub(super) type Stacks = IndexSet<(usize, u32), RandomState>;

#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    pub at: Number,
    frame: Number,
}

#[derive(Deserialize)]
enum EventKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

/// A position among the frames. There is no frame at that of any other number.
pub(super) fn position(Number(number): Number) -> u32 {
    Some(number as u32)
        .filter(|&it| f64::from(it) == number)
        .unwrap_or(u32::MAX)
}

#[derive(Default)]
pub(super) struct OpenFrames {
    /// What is left of the stack before this instant, and its depth.
    stack: usize,
    depth: usize,
    /// The frames that this instant has opened, outermost first.
    opened: Vec<u32>,
    /// How often it has closed each frame that was not the last of those.
    closed: HashMap<u32, usize>,
}

impl OpenFrames {
    pub fn depth(&self) -> usize {
        self.depth + self.opened.len()
    }

    pub fn apply(&mut self, event: &Event) {
        let frame = position(event.frame);
        match event.kind {
            EventKind::Open => self.opened.push(frame),
            EventKind::Close if self.opened.pop_if(|last| *last == frame).is_some() => {}
            EventKind::Close => *self.closed.entry(frame).or_default() += 1,
        }
    }

    /// Ends the instant, and gives the stack that follows it.
    pub fn settle(&mut self, stacks: &mut Stacks) -> Result<usize, String> {
        let mut closed = std::mem::take(&mut self.closed);
        let mut closes = |frame: u32| {
            let count = closed.get_mut(&frame).filter(|count| **count > 0);
            count.map(|count| *count -= 1).is_some()
        };
        while let Some((callers, frame)) = self.stack.checked_sub(1).map(|it| stacks[it])
            && closes(frame)
        {
            (self.stack, self.depth) = (callers, self.depth - 1);
        }
        for frame in self.opened.drain(..).filter(|&frame| !closes(frame)) {
            self.stack = stacks.insert_full((self.stack, frame)).0 + 1;
            self.depth += 1;
        }
        match closed.iter().filter(|(_, count)| **count > 0).min() {
            Some((frame, _)) => Err(format!("frame {frame} closes but is not the innermost one")),
            None => Ok(self.stack),
        }
    }
}
