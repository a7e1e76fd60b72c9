//! V8's profiles: `.cpuprofile` and `.heapprofile` from Chrome and Node, and Chrome's traces.

mod chunks;
mod nested;
mod recording;
mod spans;
mod trace;
mod tree;

use std::io::Read;
use std::time::Duration;

use super::json::{Json, Number, has_key, starts_object, without_banner};
use super::{Format, Head, Loaded, ReadError, ReadOptions, Warning};
use crate::{Frame, FrameKind, Metric, StackId, Unit};
use recording::Recording;
use trace::Trace;

pub(super) const FORMAT: Format = Format {
    name: "cpuprofile",
    detect,
    read,
};

fn detect(head: &Head) -> bool {
    let has = |key| has_key(head.text, key);
    let text = without_banner(head.text);
    match text.trim_start().strip_prefix('[') {
        Some(first_item) => starts_object(first_item) && has("ph"),
        None => {
            starts_object(text)
                && (["callFrame", "timeDeltas", "traceEvents"]
                    .into_iter()
                    .any(has)
                    || (has("head") && has("functionName"))
                    || (has("samples") && has("startTime"))
                    || (has("metadata") && head.text.contains("\"DevTools\"")))
        }
    }
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut json = Json::new(input, "Chrome or Node profile")?;
    let (recordings, warnings) = match parse(&mut json, options)? {
        (recording, None) => (vec![recording], Vec::new()),
        (_, Some(mut trace)) => match trace.take_recordings() {
            none if none.is_empty() => return trace.into_spans(),
            recordings => (recordings, trace.warnings),
        },
    };
    let metrics = if recordings.iter().any(Recording::is_heap) {
        vec![Metric {
            name: "bytes".into(),
            unit: Unit::Bytes,
        }]
    } else if recordings.iter().all(Recording::is_timed) {
        vec![Metric::samples(), Metric::time()]
    } else {
        vec![Metric::samples()]
    };
    let mut profile = options.profile(metrics);
    let origin = recordings
        .iter()
        .map(Recording::start)
        .fold(f64::MAX, f64::min);
    let mut end = origin;
    for recording in &recordings {
        let mut root = StackId::EMPTY;
        if recordings.len() > 1 {
            let name = profile.intern_name(&recording.thread);
            let frame = profile.intern_frame(Frame::new(name, FrameKind::Marker));
            root = profile.push(root, frame);
        }
        let added = recording.add_to(&mut profile, root, origin);
        end = end.max(added.map_err(|cause| json.invalid(cause))?);
    }
    profile.duration = (end > origin).then(|| microseconds(end - origin));
    profile.tell_namesakes_apart();
    Loaded::new(profile, warnings)
}

/// The recording is empty if the file is a trace.
fn parse(json: &mut Json, options: &ReadOptions) -> Result<(Recording, Option<Trace>), ReadError> {
    if json.peek()? == Some(b'[') {
        let trace = Trace::read(json, options)?;
        json.finish()?;
        return Ok((Recording::default(), Some(trace)));
    }
    let (mut recording, mut trace) = (Recording::default(), None::<Trace>);
    json.open(b'{')?;
    let mut open_objects = 1;
    while open_objects > 0 {
        if let (Some(trace), None) = (&mut trace, json.peek()?) {
            let text = "it is cut short, so its last events may be missing";
            trace.warnings.insert(0, Warning::Incomplete(text.into()));
            break;
        }
        match json.next_key()?.as_deref() {
            None => open_objects -= 1,
            // The inspector's answer to `Profiler.stop`, saved whole.
            Some("result" | "profile") => {
                json.open(b'{')?;
                open_objects += 1;
            }
            Some("traceEvents") => trace = Some(Trace::read(json, options)?),
            Some("nodes") => recording.nodes = json.list()?,
            Some("head") => {
                recording.nodes = nested::read(json)?;
                recording.is_nested = true;
            }
            // A heap profile lists its allocations here, and has their sums in its nodes.
            Some("samples") => json.for_each(|json| match json.peek()? {
                Some(b'{') => json.skip(),
                _ => json.value().map(|id| recording.samples.push(id)),
            })?,
            Some("timeDeltas") => recording.time_deltas = json.list()?,
            Some("timestamps") => recording.timestamps = json.list()?,
            Some("startTime") => recording.start_time = json.value::<Number>()?.0,
            Some("endTime") => recording.end_time = json.value::<Number>()?.0,
            Some(_) => json.skip()?,
        }
    }
    json.finish()?;
    Ok((recording, trace))
}

fn microseconds(count: f64) -> Duration {
    Duration::from_nanos((count * 1e3).round() as u64)
}
