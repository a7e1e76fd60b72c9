//! From tokens to samples.

use std::time::Duration;

use super::aside::Aside;
use super::dictionary::{Dictionary, Task};
use super::header::Certainty;
use super::lexer::{Batch, HeaderToken, Token};
use super::span::Span;
use crate::formats::blocks::first_line;
use crate::formats::malformed::Malformed;
use crate::formats::perf_events::Events;
use crate::formats::{Loaded, ReadError, ReadOptions, Warning};
use crate::{Frame, FrameId, LabelsId, Metric, Profile, StackId};

const LINE_SHAPE: &str = "a sample's header or `address symbol (module)`";
const EXCERPT_BYTES: usize = 240;
const PERIOD_COLUMN: usize = 1;

pub(super) struct Builder {
    profile: Profile,
    /// One for each lexer.
    dictionaries: Vec<Dictionary>,
    without_ids: bool,
    events: Events,
    /// By group of events: its span, and whether its samples have periods.
    groups: Vec<(Span, bool)>,
    aside: Aside,
    malformed: Malformed,
    lines_read: u64,
    blank_lines: u64,
    lost: u64,
    has_samples: bool,
    /// That of the last header that proved to be one.
    layout: Option<Certainty>,
    follows_blank: bool,
    open: Option<Sample>,
    /// Of the open sample, innermost first.
    frames: Vec<FrameId>,
    /// Where the frames of the last line start in `frames`.
    last_site: usize,
    /// The start of the open sample's first line, unless that is surely a header.
    first_line: Vec<u8>,
    /// The sample before, from its root, which the next mostly shares.
    previous: Vec<(FrameId, StackId)>,
    /// By frame: the same as it is called in a Java process.
    java_frames: Vec<Option<FrameId>>,
}

#[derive(Clone, Copy)]
struct Sample {
    line: u64,
    /// `None` if it began with a frame, as with `-F ip,sym`.
    header: Option<(HeaderToken, Task)>,
    /// Whether lines of frames followed, which take the place of a frame in the header.
    has_chain: bool,
}

impl Sample {
    fn certainty(&self) -> Option<Certainty> {
        self.header.map(|(header, _)| header.certainty)
    }
}

impl Builder {
    pub fn new(options: &ReadOptions) -> Self {
        Self {
            // What the period counts is known only at the end.
            profile: options.profile(vec![Metric::samples(), Metric::time()]),
            dictionaries: Vec::new(),
            without_ids: options.without_ids,
            events: Events::new(options.event.clone()),
            groups: Vec::new(),
            aside: Aside::default(),
            malformed: Malformed::new(LINE_SHAPE),
            lines_read: 0,
            blank_lines: 0,
            lost: 0,
            has_samples: false,
            layout: None,
            follows_blank: false,
            open: None,
            frames: Vec::new(),
            last_site: 0,
            first_line: Vec::new(),
            previous: Vec::new(),
            java_frames: Vec::new(),
        }
    }

    pub fn lines_read(&self) -> u64 {
        self.lines_read
    }

    /// Takes the next block of the input, from the lexer with this number.
    pub fn add(&mut self, lexer: usize, batch: &mut Batch) -> Result<(), ReadError> {
        let mut dictionaries = std::mem::take(&mut self.dictionaries);
        dictionaries.resize_with(dictionaries.len().max(lexer + 1), || {
            Dictionary::new(self.without_ids)
        });
        let dictionary = &mut dictionaries[lexer];
        for definition in batch.definitions.drain(..) {
            dictionary.define(definition, &mut self.profile, &mut self.events);
        }
        self.lost = self.lost.saturating_add(batch.lost);
        let mut headers = batch.headers.iter();
        for &(token, start) in &batch.tokens {
            self.lines_read += 1;
            let text = &batch.block.bytes()[start as usize..];
            match token {
                Token::Blank => {
                    self.follows_blank = true;
                    self.blank_lines += 1;
                    continue;
                }
                Token::Aside => continue,
                Token::Header => {
                    let header = headers.next().expect("each header token has its fields");
                    self.header(*header, dictionary, text);
                }
                Token::Frame(site) => self.frame(dictionary.frames(site), false, text)?,
                Token::Lone(site) => self.frame(dictionary.frames(site), true, text)?,
                Token::Source(source) => self.source(dictionary, source),
                Token::Malformed => self.stray(text),
            }
            self.follows_blank = false;
        }
        self.dictionaries = dictionaries;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Loaded, ReadError> {
        self.close();
        (self.malformed).refuse_most_of(self.lines_read - self.blank_lines)?;
        let choice = self.events.choose()?;
        self.aside.keep(choice.group, &mut self.profile);
        let (span, has_periods) = self
            .groups
            .into_iter()
            .nth(choice.group)
            .unwrap_or_default();
        let period = has_periods.then_some(choice.period);
        let lead = match &period {
            Some(metric) if *metric == Metric::time() => {
                self.profile.total(PERIOD_COLUMN) / self.profile.total(0)
            }
            _ => 0.0,
        };
        self.profile.duration = span.duration(Duration::from_nanos(lead as u64));
        (self.profile).keep_columns([Metric::samples()].into_iter().chain(period).enumerate());

        let mut loaded = self.malformed.finish(self.profile)?;
        if has_periods {
            loaded.folding_metric = PERIOD_COLUMN;
        }
        loaded.warnings.extend(choice.warning);
        if self.lost > 0 {
            loaded.warnings.push(Warning::Incomplete(format!(
                "perf lost {} records; record with a lower -F or a larger -m",
                self.lost
            )));
        }
        Ok(loaded)
    }

    fn header(&mut self, header: HeaderToken, dictionary: &Dictionary, text: &[u8]) {
        let open = self.open.and_then(|sample| sample.certainty());
        if header.certainty == Certainty::Bare && self.layout.max(open) > Some(Certainty::Bare) {
            return self.stray(text);
        }
        if open == Some(Certainty::Named) && header.certainty == Certainty::Named {
            // Two in a row are no banner, even without frames.
            self.layout = open;
        }
        let task = dictionary.tasks[header.task as usize];
        let is_plausible = header.certainty > Certainty::Bare || task.has_id;
        match self.open {
            // The input starts in the middle of a sample.
            Some(sample) if open.is_none() && !self.has_samples && is_plausible => {
                self.drop_open(sample, self.frames.len());
            }
            _ => self.close(),
        }
        self.start(Some((header, task)), text);
        if let Some(site) = header.site {
            self.frames.extend(dictionary.frames(site));
        }
    }

    #[inline(always)]
    fn frame(&mut self, frames: &[FrameId], is_lone: bool, text: &[u8]) -> Result<(), ReadError> {
        let continues = matches!(
            self.open,
            Some(Sample {
                has_chain: true,
                ..
            })
        );
        if (!continues || self.follows_blank || is_lone) && !self.begin_chain(is_lone, text) {
            return Ok(());
        }
        self.last_site = self.frames.len();
        match frames {
            [frame] => self.frames.push(*frame),
            _ => self.frames.extend(frames),
        }
        ReadError::check_depth(self.frames.len(), self.lines_read)
    }

    /// Finds the sample for a frame that may not continue a call chain. Says whether there is one.
    fn begin_chain(&mut self, is_lone: bool, text: &[u8]) -> bool {
        // After a sure header only the next one ends the sample, as an editor may add blank lines.
        let certainty = self.open.and_then(|sample| sample.certainty());
        let ends_sample = self.follows_blank || (is_lone && certainty.is_none());
        if ends_sample && certainty <= Some(Certainty::Bare) {
            self.close();
        }
        if self.open.is_none() {
            if self.layout.is_some() {
                self.skip(text);
                return false;
            }
            self.start(None, text);
        }
        if let Some(sample) = self.open.as_mut().filter(|sample| !sample.has_chain) {
            sample.has_chain = true;
            self.frames.clear();
        }
        true
    }

    fn source(&mut self, dictionary: &Dictionary, source: u32) {
        let (file, line) = dictionary.sources[source as usize];
        if let Some(innermost) = self.frames.get_mut(self.last_site) {
            let frame = *self.profile.frame(*innermost);
            *innermost = self.profile.intern_frame(Frame {
                file,
                line,
                ..frame
            });
        }
    }

    /// A line that is not perf's. After a blank line it may be a broken header, whose frames must
    /// not go to the sample before.
    fn stray(&mut self, text: &[u8]) {
        self.skip(text);
        if self.follows_blank && self.open.is_some_and(|sample| sample.has_chain) {
            self.close();
        }
    }

    fn skip(&mut self, text: &[u8]) {
        let line = String::from_utf8_lossy(excerpt(text));
        self.malformed.skip(self.lines_read, line.trim());
    }

    fn start(&mut self, header: Option<(HeaderToken, Task)>, text: &[u8]) {
        let sample = Sample {
            line: self.lines_read,
            header,
            has_chain: false,
        };
        if sample.certainty() != Some(Certainty::Timed) {
            excerpt(text).clone_into(&mut self.first_line);
        }
        self.open = Some(sample);
        self.last_site = 0;
    }

    fn drop_open(&mut self, sample: Sample, lines: usize) {
        let line = String::from_utf8_lossy(&self.first_line);
        for _ in 0..lines.max(1) {
            self.malformed.skip(sample.line, line.trim());
        }
        self.open = None;
        self.frames.clear();
    }

    fn close(&mut self) {
        let Some(sample) = self.open.take() else {
            return;
        };
        if let Some((header, task)) = sample.header {
            let is_like_the_others = self.layout == Some(header.certainty) && task.has_id;
            let has_frames = sample.has_chain || header.site.is_some();
            if !has_frames && header.certainty != Certainty::Timed && !is_like_the_others {
                return self.drop_open(sample, 1);
            }
            self.layout = Some(header.certainty);
        }
        self.has_samples = true;
        self.count(sample.header);
        self.frames.clear();
    }

    fn count(&mut self, header: Option<(HeaderToken, Task)>) {
        let (header, task) = header.unzip();
        let event = task.map_or_else(|| self.events.id(String::new()), |task| task.event);
        let period = header.and_then(|header| header.period);
        let Some(group) = self.events.admit(event, 1, period != Some(0)) else {
            return;
        };
        if task.is_some_and(|task| task.is_java) {
            for position in 0..self.frames.len() {
                self.frames[position] = self.in_java(self.frames[position]);
            }
        }
        let stack = self.stack();
        if group == self.groups.len() {
            self.groups.push(Default::default());
        }
        let (span, has_periods) = &mut self.groups[group];
        *has_periods |= period.is_some();
        let at = header.and_then(|header| Some(span.add(header.nanoseconds?)));
        let labels = task.map_or(LabelsId::EMPTY, |task| task.labels);
        let values = [1.0, period.unwrap_or(1) as f64];
        (self.aside).add(&mut self.profile, (group, labels, stack), at, values);
    }

    fn stack(&mut self) -> StackId {
        let frames = self.frames.iter().rev();
        let pairs = frames.clone().zip(&self.previous);
        let shared = pairs
            .take_while(|(frame, (known, _))| *frame == known)
            .count();
        self.previous.truncate(shared);
        let mut stack = self.previous.last().map_or(StackId::EMPTY, |it| it.1);
        for &frame in frames.skip(shared) {
            stack = self.profile.push(stack, frame);
            self.previous.push((frame, stack));
        }
        stack
    }

    /// The JVM writes the class `java/io/File` as `Ljava/io/File;`.
    fn in_java(&mut self, id: FrameId) -> FrameId {
        if self.java_frames.len() <= id.index() {
            self.java_frames.resize(id.index() + 1, None);
        }
        *self.java_frames[id.index()].get_or_insert_with(|| {
            let frame = *self.profile.frame(id);
            let name = self.profile.name(frame.function);
            let Some(class) = name.strip_prefix('L').filter(|it| it.contains('/')) else {
                return id;
            };
            let class = class.to_owned();
            let function = self.profile.intern_name(&class);
            self.profile.intern_frame(Frame { function, ..frame })
        })
    }
}

/// The start of the first line of `text`.
fn excerpt(text: &[u8]) -> &[u8] {
    first_line(&text[..text.len().min(EXCERPT_BYTES)]).0
}
