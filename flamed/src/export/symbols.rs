//! The tables that OTLP and pprof share. Position 0 of each holds the empty value, so a position is
//! both OTLP's index and pprof's id. They hold no address.

use std::hash::Hash;

use flame_profile::{BUILD_DIGEST_BYTES, FrameKind, Profile, StackId, TRUNCATED, printable};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

pub const SAMPLES: (&str, &str) = ("samples", "count");
pub const CPU_TIME: (&str, &str) = ("cpu", "nanoseconds");

pub struct Table<T>(IndexSet<T, RandomState>);

impl<T: Default + Eq + Hash> Default for Table<T> {
    fn default() -> Self {
        Self(IndexSet::from_iter([T::default()]))
    }
}

impl<T: Eq + Hash> Table<T> {
    pub fn position(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter()
    }
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: u32,
    pub file: u32,
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Module {
    pub name: u32,
    /// The GNU build id in hex, or nothing.
    pub build_id: String,
}

/// The same on the wire in both formats, as is [`Line`].
#[derive(prost::Message)]
pub struct ValueType {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(uint32, tag = "2")]
    pub unit: u32,
}

#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct Line {
    #[prost(uint32, tag = "1")]
    pub function: u32,
    #[prost(uint32, tag = "2")]
    pub line: u32,
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub module: u32,
    /// All but the last are inlined.
    pub lines: Vec<Line>,
    /// OpenTelemetry's `profile.frame.type`.
    pub frame_type: Option<&'static str>,
}

#[derive(Default)]
pub struct Symbols {
    pub strings: Table<String>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub locations: Table<Location>,
}

impl Symbols {
    pub fn string(&mut self, text: &str) -> u32 {
        let text = printable(text);
        match self.strings.0.get_index_of(&*text) {
            Some(known) => known as u32,
            None => self.strings.position(text.into()),
        }
    }

    pub fn value_type(&mut self, (name, unit): (&str, &str)) -> ValueType {
        let (name, unit) = (self.string(name), self.string(unit));
        ValueType { name, unit }
    }

    /// Its locations, leaf first.
    pub fn stack(&mut self, profile: &Profile, stack: StackId) -> Vec<u32> {
        let frames = profile.frames_leaf_first(stack);
        let mut frames = frames.map(|id| profile.frame(id)).peekable();
        let (mut locations, mut lines) = (Vec::new(), Vec::new());
        while let Some(frame) = frames.next() {
            let [name, file, module] =
                [frame.function, frame.file, frame.module].map(|it| self.string(profile.name(it)));
            lines.push(Line {
                function: self.functions.position(Function { name, file }),
                line: frame.line,
            });
            let caller = frames.peek().filter(|it| it.kind != FrameKind::Marker);
            if frame.inlined && caller.is_some_and(|it| it.module == frame.module) {
                continue;
            }
            // Our digests mean nothing to a backend.
            let build_id =
                Some(profile.name(frame.build)).filter(|it| it.len() != 2 * BUILD_DIGEST_BYTES);
            let module = Module {
                name: module,
                build_id: build_id.unwrap_or_default().into(),
            };
            locations.push(self.locations.position(Location {
                module: self.modules.position(module),
                lines: std::mem::take(&mut lines),
                frame_type: match frame.kind {
                    FrameKind::Native => Some("native"),
                    FrameKind::Kernel => Some("kernel"),
                    FrameKind::Interpreted => Some("cpython"),
                    // A JIT's map does not say whose it is.
                    FrameKind::Jit | FrameKind::Marker => None,
                },
            }));
        }
        // A backend may drop a sample that has no frames.
        if locations.is_empty() {
            let name = self.string(TRUNCATED);
            let function = self.functions.position(Function { name, file: 0 });
            locations.push(self.locations.position(Location {
                lines: vec![Line { function, line: 0 }],
                ..Location::default()
            }));
        }
        locations
    }
}
