//! A Chrome trace: the JavaScript samples among its events or, if it has none, its spans.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::chunks::{Chunk, Chunks};
use super::recording::Recording;
use super::spans::Spans;
use crate::formats::call_tree::frames;
use crate::formats::json::{Json, Number};
use crate::formats::{Loaded, ReadError, ReadOptions, Warning};
use crate::{FrameId, Metric, Profile, StackId};

const UNNAMED_THREAD: &str = "thread";

/// A thread's key is its process and thread ids, which may be numbers or any text.
pub(super) struct Trace {
    /// By process and profile id.
    profiles: IndexMap<String, Chunks, RandomState>,
    spans: IndexMap<String, Spans, RandomState>,
    thread_names: HashMap<String, String>,
    /// Has the frames of the spans.
    profile: Profile,
    /// In nanoseconds.
    last_time: i64,
    pub warnings: Vec<Warning>,
}

impl Trace {
    /// Reads an array of events. A writer need not close it, and may be killed in an event.
    pub fn read(json: &mut Json, options: &ReadOptions) -> Result<Self, ReadError> {
        let mut trace = Self {
            profiles: IndexMap::default(),
            spans: IndexMap::default(),
            thread_names: HashMap::default(),
            profile: options.profile(vec![Metric::time()]),
            last_time: i64::MIN,
            warnings: Vec::new(),
        };
        json.open(b'[')?;
        while json.peek()?.is_some() && json.next_item()? && json.peek()?.is_some() {
            match json.value() {
                Ok(event) => {
                    (trace.add(&event)).map_err(|_| json.invalid_here("an event is malformed"))?
                }
                Err(ReadError::Broken { .. }) if json.peek()?.is_none() => {
                    trace.warn("it ends in the middle of an event, which is left out".into());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(trace)
    }

    fn warn(&mut self, text: String) {
        self.warnings.push(Warning::Incomplete(text));
    }

    fn add(&mut self, event: &Value) -> serde_json::Result<()> {
        // Some writers quote the ids in one event and not in the next.
        let thread = || format!("{} {}", event["pid"], event["tid"]).replace('"', "");
        let data = &event["args"]["data"];
        match (event["name"].as_str(), event["ph"].as_str()) {
            (Some("thread_name"), Some("M") | None) => {
                let name = event["args"]["name"].as_str().unwrap_or_default();
                self.thread_names.insert(thread(), name.into());
            }
            (Some(name @ ("Profile" | "ProfileChunk" | "CpuProfile")), _) if data.is_object() => {
                let chunks = self
                    .profiles
                    .entry(format!("{} {}", event["pid"], event["id"]));
                let (time, chunk) = (
                    event["ts"].as_f64().unwrap_or(0.0),
                    Chunk::deserialize(data)?,
                );
                (chunks.or_default()).add(time, (name != "ProfileChunk").then(thread), chunk);
            }
            (_, Some(phase @ ("B" | "E" | "X"))) if !event["ts"].is_null() => {
                let (time, frame) = (nanoseconds(&event["ts"])?, self.frame(event));
                let spans = self.spans.entry(thread()).or_default();
                self.last_time = self.last_time.max(time);
                let mut lengths = [&event["dur"], &event["tdur"]].into_iter();
                if let ("X", Some(length)) = (phase, lengths.find(|it| !it.is_null())) {
                    let end = time.saturating_add(nanoseconds(length)?);
                    self.last_time = self.last_time.max(end);
                    spans.add(time, end, frame);
                } else {
                    // Chrome gives no duration to an `X` that had not ended.
                    spans.add_edge(time, frame, phase != "E");
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn frame(&mut self, event: &Value) -> FrameId {
        let name = event["name"].as_str().unwrap_or_default();
        // As py-spy writes it.
        let file = event["args"]["filename"]
            .as_str()
            .filter(|_| event["cat"] == "py-spy");
        frames::located(&mut self.profile, name, "", file.unwrap_or_default())
    }

    fn thread_name(&self, key: &str) -> &str {
        self.thread_names
            .get(key)
            .map_or(UNNAMED_THREAD, String::as_str)
    }

    /// Takes out the profiles that have samples.
    pub fn take_recordings(&mut self) -> Vec<Recording> {
        let profiles = std::mem::take(&mut self.profiles).into_values();
        let (recordings, strays): (Vec<_>, Vec<_>) = profiles.map(Chunks::into_recordings).unzip();
        if let count @ 1.. = strays.into_iter().sum::<usize>() {
            let samples = Metric::samples().describe(count as f64);
            self.warn(format!(
                "left out {samples} of a recording that began before this trace"
            ));
        }
        let named = |recording: Recording| Recording {
            thread: self.thread_name(&recording.thread).into(),
            ..recording
        };
        recordings.into_iter().flatten().map(named).collect()
    }

    pub fn into_spans(mut self) -> Result<Loaded, ReadError> {
        let mut threads = std::mem::take(&mut self.spans);
        let pair = |spans: &mut Spans| spans.pair(&self.profile, self.last_time);
        if let count @ 1.. = threads.values_mut().map(pair).sum::<usize>() {
            self.warn(format!(
                "{count} of its events have no partner: a start lasts until the trace ends, and an \
                 end is left out"
            ));
        }
        threads.retain(|_, spans| spans.start().is_some());
        let Some(origin) = threads.values().filter_map(Spans::start).min() else {
            return Err(ReadError::Broken {
                cause:
                    "this trace holds no JavaScript samples, and no B, E or X events that take time"
                        .into(),
                advice: "record it in Chrome's Performance panel, or with `node --cpu-prof`",
            });
        };
        let has_roots = threads.len() > 1;
        for (key, spans) in threads {
            let mut root = StackId::EMPTY;
            if has_roots {
                let name = self.thread_name(&key).to_owned();
                let marker = frames::marker(&mut self.profile, &name);
                root = self.profile.push(root, marker);
            }
            spans.add_to(&mut self.profile, root, origin);
        }
        self.profile.tell_namesakes_apart();
        Loaded::new(self.profile, self.warnings)
    }
}

/// A time since 1970 has too many nanoseconds for a float.
fn nanoseconds(microseconds: &Value) -> serde_json::Result<i64> {
    let Number(time) = Number::deserialize(microseconds)?;
    let whole = (time.trunc() as i64).saturating_mul(1000);
    Ok(whole.saturating_add((time.fract() * 1e3).round() as i64))
}
