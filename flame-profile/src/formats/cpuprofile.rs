//! V8's profiles: `.cpuprofile` and `.heapprofile` from Chrome and Node, and Chrome's traces.

mod nested;
mod recording;
mod trace;
mod tree;

use std::io::Read;
use std::time::Duration;

use super::json::{Json, Number, has_key, starts_object};
use super::{Format, Head, Loaded, ReadError, ReadOptions};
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
    let text = super::json::without_banner(head.text);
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
    let recordings = parse(&mut json)?;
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
    Loaded::new(profile, Vec::new())
}

fn parse(json: &mut Json) -> Result<Vec<Recording>, ReadError> {
    if json.peek()? == Some(b'[') {
        let trace = Trace::read(json, true)?;
        json.finish()?;
        return trace.into_recordings();
    }
    let (mut recording, mut trace) = (Recording::default(), None);
    json.open(b'{')?;
    let mut open_objects = 1;
    while open_objects > 0 {
        match json.next_key()?.as_deref() {
            None => open_objects -= 1,
            // The inspector's answer to `Profiler.stop`, saved whole.
            Some("result" | "profile") => {
                json.open(b'{')?;
                open_objects += 1;
            }
            Some("traceEvents") => trace = Some(Trace::read(json, false)?),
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
    trace.map_or(Ok(vec![recording]), Trace::into_recordings)
}

fn microseconds(count: f64) -> Duration {
    Duration::from_nanos((count * 1e3).round() as u64)
}
