//! From a pprof file to a profile.

use std::borrow::Cow;
use std::io::{BufReader, Read};
use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use prost::Message;

use super::{broken, columns, fields, frames, message};
use crate::formats::{Loaded, MAX_DEPTH, ReadError, ReadOptions, Warning, thinning_note};
use crate::{FrameId, FrameKind, LabelsId, Profile, StackId, label};

/// The summed values of each list of locations under each list of labels.
type Sums = IndexMap<(Vec<u64>, Vec<message::Label>), Vec<f64>, RandomState>;

pub(super) fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let (file, sums) = decode(input)?;
    if sums.is_empty() {
        return Err(ReadError::Empty);
    }
    let (columns, folding_metric) =
        columns::of(&file, &Vec::from_iter(sums.values().map(Vec::as_slice)))?;
    let mut profile = options.profile(columns.iter().map(|it| it.metric.clone()).collect());
    profile.duration =
        (file.duration_nanos > 0).then(|| Duration::from_nanos(file.duration_nanos as u64));
    for &comment in &file.comments {
        let note = file.text(comment).unwrap_or_default();
        profile.thinning.include(thinning_note::parse(&note));
    }
    let locations = frames::of(&file, &mut profile)?;
    let dropped = frames::dropped(&file, &profile)?;

    let (mut from_root, mut negative_count) = (Vec::new(), 0);
    for ((ids, labels), values) in sums {
        from_root.clear();
        for id in ids.iter().rev() {
            let frames = locations.get(id);
            from_root
                .extend(frames.ok_or_else(|| broken(format_args!("location {id} is missing")))?);
            if from_root.len() > MAX_DEPTH {
                return Err(broken(format_args!(
                    "a stack is over the limit of {MAX_DEPTH} frames"
                )));
            }
        }
        let labels = intern_labels(&file, &labels, &mut profile)?;
        let frames = without_dropped(without_group_roots(&profile, labels, &from_root), &dropped);
        let stack =
            (frames.iter()).fold(StackId::EMPTY, |stack, frame| profile.push(stack, *frame));
        negative_count += usize::from(values.iter().any(|value| *value < 0.0));
        let values = Vec::from_iter(columns.iter().map(|it| it.value(&values).max(0.0)));
        profile.add(labels, stack, &values);
    }

    // Our own frames have the file of their line, which differs within a function.
    if !frames::are_ours(&file) {
        profile.tell_namesakes_apart();
    }

    let warning = (negative_count > 0).then(|| {
        Warning::Incomplete(format!(
            "negative values in {negative_count} of its stacks were read as 0; \
             to see what shrank, give both profiles to `flamectl diff`"
        ))
    });
    let mut loaded = Loaded::new(profile, Vec::from_iter(warning))?;
    loaded.folding_metric = folding_metric;
    Ok(loaded)
}

/// The file without its samples, and their sums.
fn decode(input: &mut dyn Read) -> Result<(message::Profile, Sums), ReadError> {
    let mut input = BufReader::with_capacity(64 << 10, input);
    let (mut file, mut sums) = (message::Profile::default(), Sums::default());
    let mut field = Vec::new();
    loop {
        fields::next(&mut input, &mut field)?;
        if field.is_empty() {
            return Ok((file, sums));
        }
        file.merge(&field[..]).map_err(broken)?;
        if let Some(sample) = file.samples.pop() {
            let sum = sums.entry((sample.locations, sample.labels));
            let sum = sum.or_insert_with(|| vec![0.0; sample.values.len()]);
            if sum.len() != sample.values.len() {
                return Err(broken("its samples differ in their number of values"));
            }
            for (sum, value) in sum.iter_mut().zip(sample.values) {
                *sum += value as f64;
            }
        }
    }
}

fn intern_labels(
    file: &message::Profile,
    labels: &[message::Label],
    profile: &mut Profile,
) -> Result<LabelsId, ReadError> {
    let mut pairs: Vec<(Cow<str>, Cow<str>)> = Vec::new();
    for label in labels {
        let value = match label.text {
            0 => label.number.to_string().into(),
            index => file.text(index)?,
        };
        pairs.push((file.text(label.key)?, value));
    }
    Ok(profile.intern_labels(pairs.iter().map(|(key, value)| (&**key, &**value))))
}

/// Our own files hold the roots that were made from their labels, and would get them again.
fn without_group_roots<'a>(
    profile: &Profile,
    labels: LabelsId,
    frames: &'a [FrameId],
) -> &'a [FrameId] {
    let Some(comm) = profile.label(labels, label::COMM) else {
        return frames;
    };
    let roots = frames.iter().take_while(|id| {
        let frame = profile.frame(**id);
        let name = profile.name(frame.function);
        // Markers that belong to the stack, such as `[truncated]`, are in brackets.
        frame.kind == FrameKind::Marker
            && (!name.starts_with('[') || name.starts_with("[no ") || name.starts_with(comm))
    });
    &frames[roots.count()..]
}

/// As in pprof, frames to drop at the very root stay, so that no stack is lost.
fn without_dropped<'a>(frames: &'a [FrameId], dropped: &[bool]) -> &'a [FrameId] {
    let is_dropped = |frame: &&FrameId| dropped[frame.index()];
    let leading = frames.iter().take_while(is_dropped).count();
    let kept = frames[leading..]
        .iter()
        .take_while(|it| !is_dropped(it))
        .count();
    &frames[..leading + kept]
}
