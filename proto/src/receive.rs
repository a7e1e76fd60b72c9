//! Chunks put together into a profile.

use std::time::Duration;

use flame_profile::{Frame, FrameId, LabelsId, Metric, NameId, Profile, StackId, Unit};

use crate::v1;

/// Chunks that do not make a profile.
#[derive(Debug, thiserror::Error)]
#[error("received an invalid profile: {0}")]
pub struct InvalidProfile(String);

/// Puts the chunks of one profile together, and checks every reference in them.
#[derive(Debug, Default)]
pub struct ProfileReceiver(Option<Tables>);

impl ProfileReceiver {
    /// Adds the next chunk.
    pub fn push(&mut self, mut chunk: v1::ProfileChunk) -> Result<(), InvalidProfile> {
        let tables = match (&mut self.0, chunk.header.take()) {
            (Some(tables), None) => tables,
            (tables @ None, Some(header)) => tables.insert(Tables::new(header)?),
            (None, None) => return Err(InvalidProfile("it has no header".into())),
            (Some(_), Some(_)) => return Err(InvalidProfile("it has two headers".into())),
        };
        tables.append(chunk)
    }

    /// The profile, after its last chunk.
    pub fn finish(self) -> Result<Profile, InvalidProfile> {
        let profile = self.0.map(|tables| tables.profile);
        profile.ok_or_else(|| InvalidProfile("it has no chunks".into()))
    }
}

/// The profile so far, and the id in it of each index on the wire.
#[derive(Debug)]
struct Tables {
    profile: Profile,
    names: Vec<NameId>,
    frames: Vec<FrameId>,
    stacks: Vec<StackId>,
    label_sets: Vec<LabelsId>,
}

impl Tables {
    fn new(header: v1::ProfileHeader) -> Result<Self, InvalidProfile> {
        let mut profile = Profile::new(header.metrics.into_iter().map(metric).collect());
        if header.keeps_order {
            profile.keep_order();
        }
        let duration = header.duration.map(TryInto::try_into).transpose();
        profile.duration =
            duration.map_err(|_| InvalidProfile("its duration is negative".into()))?;
        Ok(Self {
            profile,
            names: vec![NameId::EMPTY],
            frames: Vec::new(),
            stacks: vec![StackId::EMPTY],
            label_sets: vec![LabelsId::EMPTY],
        })
    }

    fn append(&mut self, chunk: v1::ProfileChunk) -> Result<(), InvalidProfile> {
        for name in &chunk.names {
            self.names.push(self.profile.intern_name(name));
        }
        for frame in &chunk.frames {
            self.frames.push(self.profile.intern_frame(Frame {
                function: entry(&self.names, frame.function, "name")?,
                module: entry(&self.names, frame.module, "name")?,
                build: entry(&self.names, frame.build, "name")?,
                fingerprint: frame.fingerprint,
                file: entry(&self.names, frame.file, "name")?,
                folder: entry(&self.names, frame.folder, "name")?,
                line: frame.line,
                start_line: frame.start_line,
                offset: frame.offset,
                kind: frame.kind().into(),
                inlined: frame.inlined,
            }));
        }
        for stack in &chunk.stacks {
            let callers = entry(&self.stacks, stack.callers, "stack")?;
            let frame = entry(&self.frames, stack.frame, "frame")?;
            self.stacks.push(self.profile.push(callers, frame));
        }
        for set in &chunk.label_sets {
            let id = self.intern_labels(set)?;
            self.label_sets.push(id);
        }
        chunk.rows.iter().try_for_each(|row| self.add_row(row))
    }

    fn intern_labels(&mut self, set: &v1::LabelSet) -> Result<LabelsId, InvalidProfile> {
        let text = |index| entry(&self.names, index, "name").map(|id| self.profile.name(id).into());
        let pairs = set.labels.iter();
        let pairs: Vec<(String, String)> = pairs
            .map(|label| Ok((text(label.key)?, text(label.value)?)))
            .collect::<Result<_, InvalidProfile>>()?;
        let pairs = pairs.iter().map(|(key, value)| (&**key, &**value));
        Ok(self.profile.intern_labels(pairs))
    }

    fn add_row(&mut self, row: &v1::Row) -> Result<(), InvalidProfile> {
        let columns = self.profile.metrics().len();
        if row.values.len() != columns || !row.values.iter().all(|value| value.is_finite()) {
            let problem = format!("a row does not hold {columns} finite values");
            return Err(InvalidProfile(problem));
        }
        let labels = entry(&self.label_sets, row.labels, "label set")?;
        let stack = entry(&self.stacks, row.stack, "stack")?;
        let at = row.at.map(Duration::from_nanos);
        self.profile.add_at(at, labels, stack, &row.values);
        Ok(())
    }
}

fn entry<T: Copy>(table: &[T], index: u32, what: &str) -> Result<T, InvalidProfile> {
    let found = table.get(index as usize).copied();
    found.ok_or_else(|| InvalidProfile(format!("{what} {index} is used before it is defined")))
}

fn metric(metric: v1::Metric) -> Metric {
    let unit = match metric.unit.as_str() {
        "count" => Unit::Count,
        "nanoseconds" => Unit::Nanoseconds,
        "bytes" => Unit::Bytes,
        _ => Unit::Other(metric.unit),
    };
    Metric {
        name: metric.name,
        unit,
    }
}
