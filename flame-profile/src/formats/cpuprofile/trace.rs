//! The CPU profiles among the events of a Chrome trace.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::recording::Recording;
use super::tree::Node;
use crate::formats::ReadError;
use crate::formats::json::{Json, Number};

/// A process and a thread.
type Thread = (i64, i64);

#[derive(Default)]
pub(super) struct Trace {
    /// By process and profile id.
    profiles: IndexMap<(i64, String), Parts, RandomState>,
    thread_names: HashMap<Thread, String>,
}

#[derive(Default)]
struct Parts {
    thread: Thread,
    /// With the time of each event, since a trace need not be in order.
    chunks: Vec<(f64, Chunk)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    start_time: Option<Number>,
    time_deltas: Vec<Number>,
    cpu_profile: Samples,
}

/// Only a `CpuProfile` event, which holds a whole profile, has times here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Samples {
    nodes: Vec<Node>,
    samples: Vec<i64>,
    start_time: Option<Number>,
    time_deltas: Vec<Number>,
}

impl Trace {
    /// A trace that is a bare array `may_stay_open`: its writer need not close it.
    pub fn read(json: &mut Json, may_stay_open: bool) -> Result<Self, ReadError> {
        let mut trace = Self::default();
        let has_ended = |json: &mut Json| json.peek().map(|next| may_stay_open && next.is_none());
        json.open(b'[')?;
        while !has_ended(json)? && json.next_item()? && !has_ended(json)? {
            let event = json.value()?;
            trace
                .add(&event)
                .map_err(|_| json.invalid_here("a profile event is malformed"))?;
        }
        Ok(trace)
    }

    fn add(&mut self, event: &Value) -> serde_json::Result<()> {
        let number = |key: &str| event[key].as_i64().unwrap_or(0);
        let thread = (number("pid"), number("tid"));
        match event["name"].as_str() {
            Some("thread_name") => {
                let name = event["args"]["name"].as_str().unwrap_or_default();
                self.thread_names.insert(thread, name.into());
            }
            Some(name @ ("Profile" | "ProfileChunk" | "CpuProfile"))
                if event["args"]["data"].is_object() =>
            {
                let id = match name {
                    "CpuProfile" => self.profiles.len().to_string(),
                    _ => format!("id {}", event["id"]),
                };
                let parts = self.profiles.entry((thread.0, id)).or_default();
                // Chunks come from the profiler's own thread.
                if name != "ProfileChunk" {
                    parts.thread = thread;
                }
                let chunk = Chunk::deserialize(&event["args"]["data"])?;
                parts
                    .chunks
                    .push((event["ts"].as_f64().unwrap_or(0.0), chunk));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn into_recordings(self) -> Result<Vec<Recording>, ReadError> {
        let mut recordings = Vec::new();
        for Parts { thread, mut chunks } in self.profiles.into_values() {
            let name = self
                .thread_names
                .get(&thread)
                .map_or("thread", String::as_str);
            let mut recording = Recording {
                thread: name.into(),
                ..Recording::default()
            };
            chunks.sort_by(|one, other| one.0.total_cmp(&other.0));
            for (_, chunk) in chunks {
                let part = chunk.cpu_profile;
                if let Some(Number(start)) = chunk.start_time.or(part.start_time) {
                    (recording.start_time, recording.end_time) = (start, start);
                }
                recording.nodes.extend(part.nodes);
                recording.samples.extend(part.samples);
                recording
                    .time_deltas
                    .extend(chunk.time_deltas.into_iter().chain(part.time_deltas));
            }
            recordings.extend((!recording.samples.is_empty()).then_some(recording));
        }
        if recordings.is_empty() {
            return Err(ReadError::Broken {
                cause: "this trace holds no JavaScript samples".into(),
                advice: "record it in Chrome's Performance panel, or with `node --cpu-prof`",
            });
        }
        Ok(recordings)
    }
}
