//! Lines that were parsed a moment ago. Nearly every line repeats one, so these are compared first.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::header::{Clock, Header};
use super::line::BYTE_ORDER_MARK;

/// Then all frames are forgotten, so that memory does not grow with the input.
const FRAME_BYTES: usize = 512 << 10;
const HEADERS: usize = 8;

/// Lines of frames, each with its line ending. A function mostly has the caller that it had last
/// time, which is checked without finding the end of the line and without hashing it.
#[derive(Default)]
pub(super) struct RecentFrames {
    text: Vec<u8>,
    frames: Vec<RecentFrame>,
    by_text: HashTable<u32>,
    hasher: RandomState,
    /// The frame on the line before.
    callee: Option<u32>,
}

struct RecentFrame {
    span: Range<u32>,
    site: u32,
    last_caller: Option<u32>,
}

impl RecentFrame {
    #[inline]
    fn line<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.span.start as usize..self.span.end as usize]
    }
}

impl RecentFrames {
    /// The site and the length of the line that `input` starts with, if that is the expected one.
    #[inline]
    pub fn expected(&mut self, input: &[u8]) -> Option<(u32, usize)> {
        let number = self.frames[self.callee? as usize].last_caller?;
        let frame = &self.frames[number as usize];
        let line = frame.line(&self.text);
        input.starts_with(line).then(|| {
            self.callee = Some(number);
            (frame.site, line.len())
        })
    }

    /// The site of `line`, which ends in `\n`. `parse` gives `None` if it is no frame.
    pub fn site(&mut self, line: &[u8], parse: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let hash = self.hasher.hash_one(line);
        let is_same = |&number: &u32| self.frames[number as usize].line(&self.text) == line;
        let number = match self.by_text.find(hash, is_same) {
            Some(&number) => number,
            None => self.remember(hash, line, parse()?),
        };
        if let Some(callee) = self.callee.replace(number) {
            self.frames[callee as usize].last_caller = Some(number);
        }
        Some(self.frames[number as usize].site)
    }

    pub fn end_chain(&mut self) {
        self.callee = None;
    }

    fn remember(&mut self, hash: u64, line: &[u8], site: u32) -> u32 {
        if self.text.len() + line.len() > FRAME_BYTES {
            self.text.clear();
            self.frames.clear();
            self.by_text.clear();
            self.callee = None;
        }
        let (number, start) = (self.frames.len() as u32, self.text.len() as u32);
        self.text.extend_from_slice(line);
        self.frames.push(RecentFrame {
            span: start..self.text.len() as u32,
            site,
            last_caller: None,
        });
        let rehash = |&it: &u32| {
            self.hasher
                .hash_one(self.frames[it as usize].line(&self.text))
        };
        self.by_text.insert_unique(hash, number, rehash);
        number
    }
}

/// Headers up to the end of their event. A thread's next one differs only in its time and period.
#[derive(Default)]
pub(super) struct RecentHeaders {
    headers: [RecentHeader; HEADERS],
    oldest: usize,
}

#[derive(Default)]
struct RecentHeader {
    text: Vec<u8>,
    clock: Clock,
    task: u32,
}

/// A header whose task is known.
pub(super) struct Repeat<'a> {
    pub task: u32,
    pub nanoseconds: u64,
    pub period: u64,
    pub details: &'a [u8],
}

impl RecentHeaders {
    pub fn find<'a>(&self, line: &'a [u8]) -> Option<Repeat<'a>> {
        self.headers.iter().find_map(|known| {
            let (fields, details) = line.split_at_checked(known.text.len())?;
            let Clock { start, end, .. } = known.clock;
            let is_same = matches!(details, [] | [b' '] | [b' ', b' ', ..])
                && !fields.is_empty()
                && fields[..start] == known.text[..start]
                && fields[end..] == known.text[end..];
            let (nanoseconds, period) = is_same.then(|| known.clock.read(fields))??;
            Some(Repeat {
                task: known.task,
                nanoseconds,
                period,
                details,
            })
        })
    }

    pub fn remember(&mut self, line: &[u8], header: &Header, task: u32) {
        // A byte-order mark shifts the fields.
        let is_plain = !header.event.is_empty() && !line.starts_with(BYTE_ORDER_MARK);
        if let Some(clock) = header.clock.filter(|_| is_plain) {
            let known = &mut self.headers[self.oldest];
            line[..line.len() - header.details.len()].clone_into(&mut known.text);
            (known.clock, known.task) = (clock, task);
            self.oldest = (self.oldest + 1) % HEADERS;
        }
    }
}
