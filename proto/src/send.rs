//! A profile cut into chunks.

use std::mem;

use flame_profile::{FrameId, LabelsId, NameId, Profile, StackId, Step, Unit};
use foldhash::HashMap;
use prost::Message;

use crate::v1;

/// Far below the 4 MiB that gRPC clients accept by default.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// The most that a field's tag and length add to an entry.
const ENTRY_OVERHEAD: usize = 4;

/// Cuts a profile into one or more chunks of about 256 KiB, each made when it is asked for.
///
/// [`ProfileReceiver`](crate::ProfileReceiver) puts them together again.
pub fn profile_chunks(profile: &Profile) -> impl Iterator<Item = v1::ProfileChunk> {
    let mut sender = Sender::new(profile);
    let mut rows = profile.steps().peekable();
    std::iter::from_fn(move || {
        if sender.chunk.header.is_none() && rows.peek().is_none() {
            return None;
        }
        while let Some(Step { at, row }) = rows.next_if(|_| sender.bytes < CHUNK_BYTES) {
            let row = v1::Row {
                labels: sender.labels(row.labels),
                stack: sender.stack(row.stack),
                values: row.values.to_vec(),
                at: at.and_then(|at| at.as_nanos().try_into().ok()),
            };
            sender.bytes += row.encoded_len() + ENTRY_OVERHEAD;
            sender.chunk.rows.push(row);
        }
        sender.bytes = 0;
        Some(mem::take(&mut sender.chunk))
    })
}

/// Gives each entry its index on the wire, and adds it to the open chunk at its first use.
struct Sender<'a> {
    profile: &'a Profile,
    chunk: v1::ProfileChunk,
    bytes: usize,
    names: HashMap<&'a str, u32>,
    frames: Indexes,
    stacks: Indexes,
    label_sets: Indexes,
    /// Kept for its allocation.
    unsent: Vec<(StackId, FrameId)>,
}

/// By a profile's id, the index on the wire.
#[derive(Default)]
struct Indexes {
    by_id: Vec<Option<u32>>,
    next: u32,
}

impl Indexes {
    fn with_the_empty_one() -> Self {
        Self {
            by_id: vec![Some(0)],
            next: 1,
        }
    }

    fn get(&self, id: usize) -> Option<u32> {
        *self.by_id.get(id)?
    }

    fn add(&mut self, id: usize) -> u32 {
        if id >= self.by_id.len() {
            self.by_id.resize(id + 1, None);
        }
        self.next += 1;
        *self.by_id[id].insert(self.next - 1)
    }
}

impl<'a> Sender<'a> {
    fn new(profile: &'a Profile) -> Self {
        let metrics = profile.metrics().iter().map(|metric| v1::Metric {
            name: metric.name.clone(),
            unit: unit_name(&metric.unit).into(),
        });
        let header = v1::ProfileHeader {
            metrics: metrics.collect(),
            keeps_order: profile.keeps_order(),
            duration: profile.duration.and_then(|time| time.try_into().ok()),
        };
        Self {
            profile,
            chunk: v1::ProfileChunk {
                header: Some(header),
                ..Default::default()
            },
            bytes: 0,
            names: HashMap::from_iter([("", 0)]),
            frames: Indexes::default(),
            stacks: Indexes::with_the_empty_one(),
            label_sets: Indexes::with_the_empty_one(),
            unsent: Vec::new(),
        }
    }

    fn text(&mut self, text: &'a str) -> u32 {
        let next = self.names.len() as u32;
        *self.names.entry(text).or_insert_with(|| {
            self.bytes += text.len() + ENTRY_OVERHEAD;
            self.chunk.names.push(text.into());
            next
        })
    }

    fn name(&mut self, id: NameId) -> u32 {
        self.text(self.profile.name(id))
    }

    fn frame(&mut self, id: FrameId) -> u32 {
        if let Some(index) = self.frames.get(id.index()) {
            return index;
        }
        let frame = self.profile.frame(id);
        let frame = v1::Frame {
            function: self.name(frame.function),
            module: self.name(frame.module),
            build: self.name(frame.build),
            fingerprint: frame.fingerprint,
            file: self.name(frame.file),
            folder: self.name(frame.folder),
            line: frame.line,
            start_line: frame.start_line,
            offset: frame.offset,
            kind: v1::FrameKind::from(frame.kind).into(),
            inlined: frame.inlined,
        };
        self.bytes += frame.encoded_len() + ENTRY_OVERHEAD;
        self.chunk.frames.push(frame);
        self.frames.add(id.index())
    }

    fn stack(&mut self, mut id: StackId) -> u32 {
        while self.stacks.get(id.index()).is_none()
            && let Some((callers, frame)) = self.profile.pop(id)
        {
            self.unsent.push((id, frame));
            id = callers;
        }
        let mut index = self.stacks.get(id.index()).unwrap_or(0);
        while let Some((id, frame)) = self.unsent.pop() {
            let stack = v1::Stack {
                callers: index,
                frame: self.frame(frame),
            };
            self.bytes += stack.encoded_len() + ENTRY_OVERHEAD;
            self.chunk.stacks.push(stack);
            index = self.stacks.add(id.index());
        }
        index
    }

    fn labels(&mut self, id: LabelsId) -> u32 {
        if let Some(index) = self.label_sets.get(id.index()) {
            return index;
        }
        let labels = self.profile.labels(id).map(|(key, value)| v1::Label {
            key: self.text(key),
            value: self.text(value),
        });
        let set = v1::LabelSet {
            labels: labels.collect(),
        };
        self.bytes += set.encoded_len() + ENTRY_OVERHEAD;
        self.chunk.label_sets.push(set);
        self.label_sets.add(id.index())
    }
}

fn unit_name(unit: &Unit) -> &str {
    match unit {
        Unit::Count => "count",
        Unit::Nanoseconds => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Other(name) => name,
    }
}
