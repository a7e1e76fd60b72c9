//! From lines to tokens. A text is parsed when it is first met, and goes by a number from then on.

use foldhash::HashMap;

use super::header::{Certainty, Header};
use super::line::{Code, Line};
use super::recent::{RecentFrames, RecentHeaders};
use super::site::{self, Site, UNKNOWN};
use crate::formats::ReadOptions;
use crate::formats::blocks::{Block, first_line};

/// One line. The numbers count the [`Definition`]s of their kind that this lexer has made.
#[derive(Clone, Copy)]
pub(super) enum Token {
    Blank,
    Aside,
    /// The next of [`Batch::headers`].
    Header,
    Frame(u32),
    Lone(u32),
    Source(u32),
    Malformed,
}

#[derive(Clone, Copy)]
pub(super) struct HeaderToken {
    pub certainty: Certainty,
    pub task: u32,
    pub nanoseconds: Option<u64>,
    pub period: Option<u64>,
    pub site: Option<u32>,
}

pub(super) enum Definition {
    Site(Site),
    Source(String, u32),
    /// Fields that are missing are empty.
    Task {
        comm: String,
        pid: String,
        tid: String,
        event: String,
    },
}

#[derive(Default)]
pub(super) struct Batch {
    pub block: Block,
    /// For each line, with where it starts in the block.
    pub tokens: Vec<(Token, u32)>,
    pub headers: Vec<HeaderToken>,
    /// What the block is the first to mention.
    pub definitions: Vec<Definition>,
    pub lost: u64,
}

pub(super) struct Lexer<'a> {
    options: &'a ReadOptions,
    sites: Numbering,
    sources: Numbering,
    tasks: Numbering,
    recent_headers: RecentHeaders,
    recent_frames: RecentFrames,
}

#[derive(Default)]
struct Numbering {
    numbers: HashMap<Box<[u8]>, u32>,
    key: Vec<u8>,
}

impl Numbering {
    /// The number of `parts` joined, after a call to `define` if they are new.
    #[inline]
    fn of<const N: usize>(&mut self, parts: [&[u8]; N], define: impl FnOnce()) -> u32 {
        self.key.clear();
        for part in parts {
            self.key.extend_from_slice(part);
        }
        if let Some(&number) = self.numbers.get(self.key.as_slice()) {
            return number;
        }
        define();
        let number = self.numbers.len() as u32;
        self.numbers.insert(self.key.as_slice().into(), number);
        number
    }
}

impl<'a> Lexer<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self {
            options,
            sites: Numbering::default(),
            sources: Numbering::default(),
            tasks: Numbering::default(),
            recent_headers: RecentHeaders::default(),
            recent_frames: RecentFrames::default(),
        }
    }

    /// Fills the rest of `batch` from its block.
    pub fn fill(&mut self, batch: &mut Batch) {
        batch.tokens.clear();
        batch.headers.clear();
        batch.lost = 0;
        let block = std::mem::take(&mut batch.block);
        let mut recent = std::mem::take(&mut self.recent_frames);
        let mut start = 0;
        let mut is_leaf = true;
        while let Some(rest) = block.bytes().get(start..).filter(|it| !it.is_empty()) {
            if let Some((site, length)) = recent.expected(rest) {
                batch.tokens.push((Token::Frame(site), start as u32));
                start += length;
                continue;
            }
            let (text, length) = first_line(rest);
            let mut parse =
                || Some(self.site(&Code::of_plain_frame(text)?, &mut batch.definitions));
            // A leaf can be at any instruction, so its line is not worth remembering.
            let site = match &rest[..length] {
                line @ [b'\t', .., b'\n'] if !is_leaf => recent.site(line, parse),
                _ => parse(),
            };
            let token = site.map_or_else(|| self.token(text, batch), Token::Frame);
            is_leaf = matches!(token, Token::Header | Token::Blank);
            if is_leaf {
                recent.end_chain();
            }
            batch.tokens.push((token, start as u32));
            start += length;
        }
        (batch.block, self.recent_frames) = (block, recent);
    }

    fn token(&mut self, text: &[u8], batch: &mut Batch) -> Token {
        let definitions = &mut batch.definitions;
        if text.is_empty() {
            return Token::Blank;
        }
        if let Some(repeat) = self.recent_headers.find(text) {
            batch.headers.push(HeaderToken {
                certainty: Certainty::Timed,
                task: repeat.task,
                nanoseconds: Some(repeat.nanoseconds),
                period: Some(repeat.period),
                site: Code::in_header(repeat.details).map(|code| self.site(&code, definitions)),
            });
            return Token::Header;
        }
        match Line::of(text) {
            Line::Blank => Token::Blank,
            Line::Aside => Token::Aside,
            Line::Lost(count) => {
                batch.lost = batch.lost.saturating_add(count);
                Token::Aside
            }
            Line::Header(header) => {
                batch.headers.push(self.header(text, &header, definitions));
                Token::Header
            }
            Line::Frame(code) => Token::Frame(self.site(&code, definitions)),
            Line::Lone(code) => Token::Lone(self.site(&code, definitions)),
            Line::Source(file, line) => {
                let define = || definitions.push(Definition::Source(owned(file), line));
                Token::Source(self.sources.of([file, &line.to_le_bytes()], define))
            }
            Line::Malformed => Token::Malformed,
        }
    }

    fn header(
        &mut self,
        line: &[u8],
        header: &Header,
        definitions: &mut Vec<Definition>,
    ) -> HeaderToken {
        let &Header {
            comm,
            pid,
            tid,
            event,
            ..
        } = header;
        let task = self
            .tasks
            .of([comm, b"\n", pid, b"\n", tid, b"\n", event], || {
                let [comm, pid, tid, event] = [comm, pid, tid, event].map(owned);
                definitions.push(Definition::Task {
                    comm,
                    pid,
                    tid,
                    event,
                });
            });
        self.recent_headers.remember(line, header, task);
        HeaderToken {
            certainty: header.certainty,
            task,
            nanoseconds: header.nanoseconds,
            period: header.period,
            site: Code::in_header(header.details).map(|code| self.site(&code, definitions)),
        }
    }

    /// The key leaves out the address and the offset unless they are shown, so that memory follows
    /// the functions and not the instructions.
    #[inline]
    fn site(&mut self, code: &Code, definitions: &mut Vec<Definition>) -> u32 {
        let (text, options) = (code.text, self.options);
        let define = || definitions.push(Definition::Site(Site::new(code, options)));
        let is_unnamed =
            || text.is_empty() || text[0] == b'(' || text.starts_with(UNKNOWN.as_bytes());
        if options.addresses && is_unnamed() {
            return self.sites.of([code.address, b"\n", text], define);
        }
        match site::offset_digits(text) {
            Some(digits) if !options.offsets => {
                (self.sites).of([&text[..digits.start], &text[digits.end..]], define)
            }
            _ => self.sites.of([text], define),
        }
    }
}

fn owned(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
