//! The XML that `xctrace export` writes.
//!
//! A `<row>` is a sample. An element is written out once, with an `id`, and later only as a `ref`.

use std::borrow::Cow;
use std::io::{self, Read};
use std::time::Duration;

use foldhash::HashMap;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::call_tree::{frames, lines, number};
use super::{
    Format, Head, Loaded, MAX_DEPTH, MAX_LINE_BYTES, ReadError, ReadOptions, Warning, input, symbol,
};
use crate::{
    Frame, FrameId, FrameKind, LabelsId, Metric, NameId, Profile, StackId, Unit, printable,
};

pub(super) const FORMAT: Format = Format {
    name: "xctrace",
    detect,
    read,
};

const ADVICE: &str = "export it again with `xctrace export --input FILE.trace \
    --xpath '/trace-toc/*/data/table[@schema=\"time-profile\"]'`";

fn detect(head: &Head) -> bool {
    let has_root = |line: &str| line.contains("<trace-query-result") || line.contains("<trace-toc");
    (lines(head).take(200)).any(|line| line.trim_start().starts_with('<') && has_root(line))
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut xml = quick_xml::Reader::from_reader(input::text(input).take(0));
    xml.config_mut().expand_empty_elements = true;
    xml.config_mut().allow_dangling_amp = true;
    let mut reader = Reader::new(options);
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        xml.get_mut().set_limit(MAX_LINE_BYTES as u64);
        let outcome = match xml.read_event_into(&mut buffer) {
            Err(quick_xml::Error::Io(error)) => {
                return Err(io::Error::new(error.kind(), error.to_string()).into());
            }
            _ if xml.get_ref().limit() == 0 => Err(format!(
                "an element is over the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            )),
            Err(error) => Err(error.to_string()),
            Ok(Event::Eof) if reader.open.is_empty() => return reader.finish(),
            Ok(Event::Eof) => Err("the file is cut short".into()),
            Ok(event) => reader.event(event),
        };
        outcome.map_err(|cause| {
            let cause: String = cause.chars().take(200).collect();
            ReadError::Broken {
                cause: format!("at byte {}: {}", xml.buffer_position(), printable(&cause)),
                advice: ADVICE,
            }
        })?;
    }
}

/// The elements that matter here.
#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Row,
    ColumnType,
    Time,
    Weight,
    Backtrace,
    Frame,
    Binary,
    Path,
    /// Before Xcode 14.3, a backtrace is made of lists of addresses.
    Addresses,
    Other,
}

impl Tag {
    fn named(name: &str) -> Self {
        match name {
            "row" => Self::Row,
            "engineering-type" => Self::ColumnType,
            "sample-time" => Self::Time,
            "weight" | "cycle-weight" => Self::Weight,
            "backtrace" | "tagged-backtrace" | "text-backtrace" | "kperf-bt" => Self::Backtrace,
            "frame" => Self::Frame,
            "binary" => Self::Binary,
            "path" => Self::Path,
            "text-addresses" => Self::Addresses,
            _ => Self::Other,
        }
    }
}

/// What an element stands for.
#[derive(Clone)]
enum Value {
    Time(Duration),
    Weight(f64),
    Stack(StackId),
    Frames(Box<[FrameId]>),
    Module(NameId),
    File(NameId),
}

#[derive(Default)]
struct Sample {
    at: Option<Duration>,
    weight: f64,
    stack: Option<StackId>,
}

struct Reader<'a> {
    options: &'a ReadOptions,
    profile: Profile,
    values: HashMap<u64, Value>,
    /// The elements that have started, each with its id. A `ref` counts as [`Tag::Other`].
    open: Vec<(Tag, Option<u64>)>,
    text: String,
    sample: Sample,
    /// Of the backtrace at hand, innermost first.
    frames: Vec<FrameId>,
    frame: Frame,
    /// An old backtrace names only its innermost function.
    leaf_name: Option<FrameId>,
    has_rows: bool,
    has_addresses: bool,
    stackless_rows: u64,
}

impl<'a> Reader<'a> {
    fn new(options: &'a ReadOptions) -> Self {
        Self {
            options,
            profile: options.profile(vec![Metric::samples()]),
            values: HashMap::default(),
            open: Vec::new(),
            text: String::new(),
            sample: Sample::default(),
            frames: Vec::new(),
            frame: Frame::new(NameId::EMPTY, FrameKind::Native),
            leaf_name: None,
            has_rows: false,
            has_addresses: false,
            stackless_rows: 0,
        }
    }

    fn event(&mut self, event: Event) -> Result<(), String> {
        let wants_text = (self.open.last()).is_some_and(|&(tag, _)| tag != Tag::Other);
        match event {
            Event::Start(element) => self.start(&element)?,
            Event::End(_) => self.end()?,
            Event::Text(text) if wants_text => self.text.push_str(&text.xml10_content()),
            Event::GeneralRef(entity) if wants_text => {
                let entity = format!("&{};", entity.into_inner());
                let text = quick_xml::escape::unescape(&entity).map_err(|it| it.to_string())?;
                self.text.push_str(&text);
            }
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, element: &BytesStart) -> Result<(), String> {
        if self.open.len() == MAX_DEPTH {
            return Err(format!("elements nest past the limit of {MAX_DEPTH}"));
        }
        self.text.clear();
        let name = element.name().0;
        let tag = match Tag::named(name) {
            // Nearly every row has a time of its own, so keeping them takes memory.
            Tag::Time if !self.options.keep_order => Tag::Other,
            tag @ (Tag::Row | Tag::ColumnType) => tag,
            _ if !self.has_rows => Tag::Other,
            tag => tag,
        };
        if tag == Tag::Other {
            if name == "source" {
                let line = attribute(element, "line")?.and_then(|it| it.parse().ok());
                self.frame.line = line.unwrap_or(0);
            }
            self.open.push((tag, None));
            return Ok(());
        }
        if let Some(reference) = attribute(element, "ref")? {
            let value = reference.parse().ok().and_then(|id| self.values.get(&id));
            let missing = || format!("<{name} ref=\"{reference}\"> refers to nothing before it");
            self.apply(value.ok_or_else(missing)?.clone())?;
            self.open.push((Tag::Other, None));
            return Ok(());
        }
        let id = attribute(element, "id")?.and_then(|id| id.parse().ok());
        self.open.push((tag, id));
        match tag {
            Tag::Row => {
                self.has_rows = true;
                self.sample = Sample::default();
            }
            Tag::Backtrace => {
                let summary = attribute(element, "fmt")?.unwrap_or_default();
                self.leaf_name = (summary.split_once(" ← ")).map(|(name, _)| {
                    frames::function(&mut self.profile, &symbol::without_rust_escapes(name))
                });
            }
            Tag::Frame => {
                let name = (attribute(element, "name")?.filter(|name| !name.is_empty()))
                    .or(attribute(element, "addr")?)
                    .unwrap_or(frames::UNKNOWN.into());
                let name = (self.profile).intern_name(&symbol::without_rust_escapes(&name));
                self.frame = Frame::new(name, FrameKind::Native);
            }
            Tag::Binary => {
                let name = attribute(element, "name")?.unwrap_or_default();
                self.frame.module = self.profile.intern_name(&name);
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), String> {
        let Some((tag, id)) = self.open.pop() else {
            return Ok(());
        };
        let text = std::mem::take(&mut self.text);
        let text = text.trim();
        let amount =
            || number::decimal(text).ok_or_else(|| format!("expected a number, found `{text}`"));
        let value = match tag {
            Tag::Other => return Ok(()),
            Tag::Row => {
                self.end_row();
                return Ok(());
            }
            Tag::ColumnType => {
                self.declare_column(text);
                return Ok(());
            }
            Tag::Time => Value::Time(Duration::from_nanos(amount()? as u64)),
            Tag::Weight => Value::Weight(amount()?),
            Tag::Backtrace => Value::Stack(self.end_backtrace()),
            Tag::Frame => Value::Frames([self.profile.intern_frame(self.frame)].into()),
            Tag::Binary => Value::Module(self.frame.module),
            Tag::Path => Value::File(self.profile.intern_name(text)),
            Tag::Addresses => Value::Frames(self.addresses(text)),
        };
        self.values.extend(id.map(|id| (id, value.clone())));
        self.apply(value)
    }

    fn apply(&mut self, value: Value) -> Result<(), String> {
        match value {
            Value::Time(at) => self.sample.at = Some(at),
            Value::Weight(weight) => self.sample.weight = weight,
            Value::Stack(StackId::EMPTY) => {}
            Value::Stack(stack) => self.sample.stack = Some(stack),
            Value::Module(module) => self.frame.module = module,
            Value::File(file) => self.frame.file = file,
            Value::Frames(frames) if self.frames.len() + frames.len() > MAX_DEPTH => {
                return Err(format!("a stack is past the limit of {MAX_DEPTH} frames"));
            }
            Value::Frames(frames) => self.frames.extend(frames),
        }
        Ok(())
    }

    fn declare_column(&mut self, kind: &str) {
        let weight = match kind {
            // The first table decides, as ids are only good in one profile.
            _ if self.has_rows => return,
            "weight" => Metric::time(),
            "cycle-weight" => Metric {
                name: "cycles".into(),
                unit: Unit::Count,
            },
            _ => return,
        };
        self.profile = self.options.profile(vec![Metric::samples(), weight]);
    }

    fn addresses(&mut self, list: &str) -> Box<[FrameId]> {
        self.has_addresses = true;
        (list.split_whitespace())
            .filter_map(|address| address.parse::<u64>().ok().filter(|&it| it != 0))
            .map(|address| frames::function(&mut self.profile, &format!("{address:#x}")))
            .collect()
    }

    fn end_backtrace(&mut self) -> StackId {
        let leaf_name = self.leaf_name.take().filter(|_| self.has_addresses);
        let Some(leaf) = self.frames.first_mut() else {
            // A tagged backtrace may only wrap another.
            return self.sample.stack.unwrap_or(StackId::EMPTY);
        };
        *leaf = leaf_name.unwrap_or(*leaf);
        let frames = self.frames.drain(..).rev();
        frames.fold(StackId::EMPTY, |callers, it| self.profile.push(callers, it))
    }

    fn end_row(&mut self) {
        let Sample { at, weight, stack } = self.sample;
        match stack {
            Some(stack) => {
                (self.profile).add_at(at, LabelsId::EMPTY, stack, &[1.0, weight]);
            }
            None => self.stackless_rows += 1,
        }
    }

    fn finish(self) -> Result<Loaded, ReadError> {
        if self.profile.is_empty() {
            return Err(ReadError::Broken {
                cause: "it has no row with a backtrace".into(),
                advice: ADVICE,
            });
        }
        let mut warnings = Vec::new();
        if self.stackless_rows > 0 {
            let rows = Metric::samples().describe(self.stackless_rows as f64);
            warnings.push(format!("left out {rows} without a backtrace"));
        }
        if self.has_addresses {
            warnings.push(
                "the export has addresses in place of names; \
                 export the time-profile table with Xcode 14.3 or later"
                    .into(),
            );
        }
        let warnings = warnings.into_iter().map(Warning::Incomplete).collect();
        Loaded::new(self.profile, warnings)
    }
}

fn attribute<'a>(element: &'a BytesStart, name: &str) -> Result<Option<Cow<'a, str>>, String> {
    let found = (element.try_get_attribute(name)).map_err(|error| error.to_string())?;
    let value = found.map(|it| it.normalized_value(XmlVersion::Implicit1_0));
    value.transpose().map_err(|error| error.to_string())
}
