//! From a speedscope file to a profile.

use std::io::Read;
use std::time::Duration;

use serde::Deserialize;

use super::track::Track;
use crate::formats::json::{Json, Name, Number};
use crate::formats::{Loaded, ReadError, ReadOptions, Warning, thinning_note};
use crate::view::{INLINED_SUFFIX, JIT_SUFFIX, KERNEL_SUFFIX};
use crate::{Frame, FrameId, FrameKind, LabelsId, Metric, Profile, StackId, Unit, printable};

#[derive(Default)]
struct File {
    frames: Vec<SharedFrame>,
    tracks: Vec<Track>,
    active: usize,
    note: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SharedFrame {
    name: Name,
    file: Name,
    line: Name,
}

pub(super) fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut json = Json::new(input, "speedscope file")?;
    let file = parse(&mut json, options.keep_order)?;
    let with_weight = || file.tracks.iter().filter(|it| !it.weights.is_empty());
    let active = file
        .tracks
        .get(file.active)
        .filter(|it| !it.weights.is_empty());
    let active = active.or(with_weight().next()).ok_or(ReadError::Empty)?;

    let mut metrics = vec![column(active).0];
    // Folded stacks show the numbers that the file holds.
    let own_unit = column(active).1.filter(|it| *it != 1.0);
    metrics.extend(own_unit.map(|_| Metric {
        name: active.unit.clone(),
        unit: Unit::Other(active.unit.clone()),
    }));
    let mut warnings = Vec::new();
    for track in with_weight() {
        let (metric, _) = column(track);
        if !metrics.iter().any(|known| known.name == metric.name) {
            warnings.push(Warning::Incomplete(format!(
                "profile `{}` has another unit; show it with --metric {}",
                printable(&track.name),
                metric.name
            )));
            metrics.push(metric);
        }
    }

    let mut profile = options.profile(metrics);
    let frames = Vec::from_iter(file.frames.iter().map(|it| intern(&mut profile, it)));
    let starts = with_weight().filter_map(|it| Some(it.start * nanoseconds(&it.unit)?));
    let origin = starts.fold(f64::MAX, f64::min);
    for track in with_weight() {
        let mut stacks = vec![StackId::EMPTY];
        if file.tracks.len() > 1 && !track.name.is_empty() {
            let name = profile.intern_name(&track.name);
            let root = profile.intern_frame(Frame::new(name, FrameKind::Marker));
            stacks[0] = profile.push(StackId::EMPTY, root);
        }
        for &(callers, frame) in &track.stacks {
            let missing = || json.invalid(format_args!("frame {frame} is missing"));
            let frame = frames.get(frame as usize).ok_or_else(missing)?;
            stacks.push(profile.push(stacks[callers], *frame));
        }
        add_weights(&mut profile, track, &stacks, origin, own_unit);
    }
    profile.thinning = thinning_note::parse(&file.note);
    // Our own frames that read alike are one.
    if active.metric.is_none() {
        profile.tell_namesakes_apart();
    }
    let mut loaded = Loaded::new(profile, warnings)?;
    loaded.folding_metric = usize::from(own_unit.is_some());
    Ok(loaded)
}

fn parse(json: &mut Json, keep_order: bool) -> Result<File, ReadError> {
    let mut file = File::default();
    json.open(b'{')?;
    while let Some(key) = json.next_key()? {
        match &*key {
            "profiles" => {
                json.for_each(|it| Track::read(it, keep_order).map(|it| file.tracks.push(it)))?;
            }
            "activeProfileIndex" => {
                file.active = json.value::<Option<Number>>()?.unwrap_or_default().0 as usize
            }
            "flameNote" => file.note = json.value()?,
            "shared" => {
                json.open(b'{')?;
                while let Some(key) = json.next_key()? {
                    match &*key {
                        "frames" => file.frames = json.list()?,
                        _ => json.skip()?,
                    }
                }
            }
            _ => json.skip()?,
        }
    }
    json.finish()?;
    // Only we name a column, and we write one profile. This bounds the number of columns.
    (file.tracks.iter_mut().skip(1)).for_each(|track| track.metric = None);
    Ok(file)
}

/// `origin` and `own_unit`, the unit of column 1, are in nanoseconds.
fn add_weights(
    profile: &mut Profile,
    track: &Track,
    stacks: &[StackId],
    origin: f64,
    own_unit: Option<f64>,
) {
    let (metric, scale) = column(track);
    let index = profile.metric_index(&metric.name).unwrap_or_default();
    let mut values = vec![0.0; profile.metrics().len()];
    for (&(stack, _), &(at, weight)) in &track.weights {
        values[index] = scale.map_or(weight, |scale| (weight * scale).round());
        if let Some((scale, unit)) = scale.zip(own_unit) {
            values[1] = weight * (scale / unit);
        }
        let at = scale.map(|scale| Duration::from_nanos((at * scale - origin).round() as u64));
        profile.add_at(at, LabelsId::EMPTY, stacks[stack], &values);
    }
}

/// The column for a track's weights and, if they are times, the nanoseconds in one unit.
fn column(track: &Track) -> (Metric, Option<f64>) {
    if let (Some(name), Some(unit)) = (&track.metric, &track.own_unit) {
        let (name, unit) = (printable(name).into(), Unit::Other(printable(unit).into()));
        return (Metric { name, unit }, None);
    }
    let scale = nanoseconds(&track.unit);
    let (name, unit) = match (&*track.unit, track.metric.as_deref()) {
        _ if scale.is_some() => return (Metric::time(), scale),
        ("bytes", name) => (name.unwrap_or("bytes"), Unit::Bytes),
        (_, None) if track.is_evented => (Metric::WEIGHT, Unit::UNSTATED),
        (_, None | Some(Metric::WEIGHT)) => return (Metric::unstated(), None),
        (_, Some(name)) => (name, Unit::Count),
    };
    let name = printable(name).into();
    (Metric { name, unit }, None)
}

fn nanoseconds(unit: &str) -> Option<f64> {
    match unit {
        "nanoseconds" | "ns" => Some(1.0),
        "microseconds" | "us" => Some(1e3),
        "milliseconds" | "ms" => Some(1e6),
        "seconds" | "s" => Some(1e9),
        _ => None,
    }
}

fn intern(profile: &mut Profile, shared: &SharedFrame) -> FrameId {
    let text = Some(&*shared.name.0).filter(|name| !name.is_empty());
    let text = text.unwrap_or("[unknown]");
    let suffixes = [
        (KERNEL_SUFFIX, FrameKind::Kernel, false),
        (JIT_SUFFIX, FrameKind::Jit, false),
        (INLINED_SUFFIX, FrameKind::Native, true),
    ];
    let (name, kind, inlined) = (suffixes.into_iter())
        .find_map(|(suffix, kind, inlined)| Some((text.strip_suffix(suffix)?, kind, inlined)))
        .unwrap_or((text, FrameKind::Native, false));
    let frame = Frame {
        file: profile.intern_name(&shared.file.0),
        line: shared.line.0.parse().unwrap_or(0.0) as u32,
        inlined,
        ..Frame::new(profile.intern_name(name), kind)
    };
    profile.intern_frame(frame)
}
