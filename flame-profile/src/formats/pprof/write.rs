//! From a profile to a pprof file.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use prost::Message;

use super::columns::{MILLIONTHS, unit_name};
use super::{FINGERPRINT_TAG, FOLDER_TAG, INLINED_TAG, KIND_TAGS, message};
use crate::formats::thinning_note;
use crate::{Frame, NameId, Profile, StackId, Unit, View, printable};

/// When a profile of CPU time was sampled, and how often.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Nanoseconds since 1970.
    pub start: i64,
    /// Of the view's column, for one sample.
    pub period: i64,
}

/// Writes gzipped pprof with every column, and the view's column as the default sample type.
pub fn write(profile: &Profile, view: &View, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(GzEncoder::new(output, Compression::default()));
    write_plain(profile, view, None, &mut output)?;
    output.into_inner()?.finish()?.flush()
}

/// The same without compression.
pub fn write_plain(
    profile: &Profile,
    view: &View,
    timing: Option<Timing>,
    mut output: impl Write,
) -> io::Result<()> {
    let mut tables = Tables::new(profile, view);
    let scales = Vec::from_iter((0..profile.metrics().len()).map(|column| scale(profile, column)));

    // Messages that follow each other read as one, so no more than a sample is held at a time.
    output.write_all(&tables.header(&scales, timing).encode_to_vec())?;
    for row in profile.rows() {
        let labels = profile
            .labels(row.labels)
            .filter(|(_, value)| !value.is_empty());
        let labels = labels.map(|(key, value)| message::Label {
            key: tables.string(key),
            text: tables.string(value),
            number: 0,
        });
        let values = row.values.iter().zip(&scales);
        let sample = message::Sample {
            labels: labels.collect(),
            locations: tables.locations_of(row.stack),
            values: values
                .map(|(value, scale)| (value * scale).round() as i64)
                .collect(),
        };
        let part = message::Profile {
            samples: vec![sample],
            ..Default::default()
        };
        output.write_all(&part.encode_to_vec())?;
    }
    output.write_all(&tables.finish().encode_to_vec())
}

/// What makes a column's values whole numbers. A fraction of a nanosecond is not worth keeping.
fn scale(profile: &Profile, column: usize) -> f64 {
    let needs_millionths = profile.metrics()[column].unit != Unit::Nanoseconds
        && profile.rows().any(|row| row.values[column].fract() != 0.0)
        && profile.total(column) * 1e6 < i64::MAX as f64;
    if needs_millionths { 1e6 } else { 1.0 }
}

/// An entry's id is its position plus one.
struct Tables<'a> {
    profile: &'a Profile,
    view: &'a View,
    strings: IndexSet<String, RandomState>,
    /// Each with its build.
    modules: IndexSet<[NameId; 2], RandomState>,
    /// Each is `inlined` only if it needs the tag.
    functions: IndexSet<Frame, RandomState>,
    locations: IndexSet<(u64, Vec<message::Line>), RandomState>,
    /// By stack, its innermost location and the callers of that.
    innermost: Vec<Option<(u64, StackId)>>,
}

impl<'a> Tables<'a> {
    fn new(profile: &'a Profile, view: &'a View) -> Self {
        Self {
            profile,
            view,
            strings: IndexSet::from_iter([String::new()]),
            modules: IndexSet::default(),
            functions: IndexSet::default(),
            locations: IndexSet::default(),
            innermost: vec![None; profile.stack_count() + 1],
        }
    }

    fn string(&mut self, text: &str) -> u64 {
        let text = printable(text);
        let known = self.strings.get_index_of(&*text);
        known.unwrap_or_else(|| self.strings.insert_full(text.into()).0) as u64
    }

    fn header(&mut self, scales: &[f64], timing: Option<Timing>) -> message::Profile {
        let metrics = self.profile.metrics();
        let types = metrics.iter().zip(scales).map(|(metric, scale)| {
            let prefix = if *scale == 1.0 { "" } else { MILLIONTHS };
            message::ValueType {
                name: self.string(metric.shown_name()),
                unit: self.string(&format!("{prefix}{}", unit_name(&metric.unit))),
            }
        });
        let sample_types = Vec::from_iter(types);
        let nanoseconds = self.profile.duration.unwrap_or_default().as_nanos();
        let note = thinning_note::text(self.profile.thinning);
        message::Profile {
            comments: Vec::from_iter(note.map(|note| self.string(&note))),
            default_sample_type: sample_types[self.view.metric].name,
            // pprof cannot merge or compare profiles that lack one.
            period_type: Some(
                timing
                    .map(|_| sample_types[self.view.metric])
                    .unwrap_or_default(),
            ),
            period: timing.map_or(0, |it| it.period),
            time_nanos: timing.map_or(0, |it| it.start),
            sample_types,
            duration_nanos: nanoseconds.try_into().unwrap_or(i64::MAX),
            ..Default::default()
        }
    }

    /// Leaf first.
    fn locations_of(&mut self, mut stack: StackId) -> Vec<u64> {
        let mut locations = Vec::new();
        while stack != StackId::EMPTY {
            let known = self.innermost[stack.index()];
            let (location, callers) = known.unwrap_or_else(|| self.innermost_location(stack));
            self.innermost[stack.index()] = Some((location, callers));
            locations.push(location);
            stack = callers;
        }
        locations
    }

    /// A function shares a location with those inlined into it.
    fn innermost_location(&mut self, mut stack: StackId) -> (u64, StackId) {
        let (profile, mut lines, mut module) = (self.profile, Vec::new(), [NameId::EMPTY; 2]);
        let pop = |stack| {
            profile
                .pop(stack)
                .map(|(callers, id)| (callers, profile.frame(id)))
        };
        while let Some((callers, frame)) = pop(stack) {
            (stack, module) = (callers, [frame.module, frame.build]);
            let joins_caller = pop(callers).is_some_and(|(_, it)| frame.is_inlined_into(it));
            let function = Frame {
                module: NameId::EMPTY,
                build: NameId::EMPTY,
                line: 0,
                offset: frame.offset.filter(|_| self.view.offsets),
                inlined: frame.inlined && !joins_caller,
                ..*frame
            };
            lines.push(message::Line {
                function: self.functions.insert_full(function).0 as u64 + 1,
                line: frame.line.into(),
            });
            if !joins_caller {
                break;
            }
        }
        let mapping = self.modules.insert_full(module).0 as u64 + 1;
        (
            self.locations.insert_full((mapping, lines)).0 as u64 + 1,
            stack,
        )
    }

    fn function(&mut self, id: u64, frame: &Frame) -> message::Function {
        let offset = frame.offset.map(|offset| format!("+{offset:#x}"));
        let name = [
            self.profile.name(frame.function),
            &offset.unwrap_or_default(),
        ]
        .concat();
        let kind = KIND_TAGS.iter().find(|(kind, _)| *kind == frame.kind);
        let inlined = if frame.inlined { INLINED_TAG } else { "" };
        let fingerprint = match frame.fingerprint {
            0 => String::new(),
            fingerprint => format!("{FINGERPRINT_TAG}{fingerprint:08x}"),
        };
        let folder = if frame.folder == NameId::EMPTY {
            ""
        } else {
            FOLDER_TAG
        };
        message::Function {
            id,
            name: self.string(&name),
            system_name: self.string(
                &[
                    &*name,
                    folder,
                    &fingerprint,
                    kind.map_or("", |it| it.1),
                    inlined,
                ]
                .concat(),
            ),
            file: self.string(&self.profile.source_path(frame)),
            start_line: frame.start_line.into(),
        }
    }

    fn finish(mut self) -> message::Profile {
        let mut file = message::Profile::default();
        for (id, [module, build]) in (1..).zip(std::mem::take(&mut self.modules)) {
            file.mappings.push(message::Mapping {
                id,
                path: self.string(self.profile.name(module)),
                build: self.string(self.profile.name(build)),
                // Keeps pprof from looking for the binary.
                has_functions: true,
                ..Default::default()
            });
        }
        for (id, frame) in (1..).zip(std::mem::take(&mut self.functions)) {
            file.functions.push(self.function(id, &frame));
        }
        let locations = (1..).zip(self.locations);
        file.locations
            .extend(locations.map(|(id, (mapping, lines))| message::Location {
                id,
                mapping,
                address: 0,
                lines,
            }));
        file.strings = self.strings.into_iter().map(String::into_bytes).collect();
        file
    }
}
