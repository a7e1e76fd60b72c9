//! V8's profiles in a trace, where a `Profile` event starts each and `ProfileChunk`s go on with it.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::Deserialize;

use super::recording::Recording;
use super::tree::Node;
use crate::TRUNCATED;
use crate::formats::json::Number;

/// The events with one process and id.
#[derive(Default)]
pub(super) struct Chunks(Vec<Event>);

struct Event {
    time: f64,
    /// Only a profile's first event has its thread. The others come from the profiler's own.
    thread: Option<String>,
    chunk: Chunk,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Chunk {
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

impl Chunks {
    pub fn add(&mut self, time: f64, thread: Option<String>, chunk: Chunk) {
        self.0.push(Event {
            time,
            thread,
            chunk,
        });
    }

    /// Each with the key of its thread. Returns too how many samples are of an earlier recording,
    /// whose nodes are not in the trace.
    pub fn into_recordings(mut self) -> (Vec<Recording>, usize) {
        let order = |event: &Event| event.thread.is_none();
        (self.0).sort_by(|one, other| {
            one.time
                .total_cmp(&other.time)
                .then(order(one).cmp(&order(other)))
        });
        let mut recordings = vec![Recording::default()];
        for Event { thread, chunk, .. } in self.0 {
            recordings.extend(thread.map(|thread| Recording {
                thread,
                ..Recording::default()
            }));
            let (last, part) = (recordings.len() - 1, chunk.cpu_profile);
            let recording = &mut recordings[last];
            if let Some(Number(start)) = chunk.start_time.or(part.start_time) {
                (recording.start_time, recording.end_time) = (start, start);
            }
            recording.nodes.extend(part.nodes);
            recording.samples.extend(part.samples);
            // Some writers have them in both places.
            recording
                .time_deltas
                .extend(match chunk.time_deltas.is_empty() {
                    true => part.time_deltas,
                    false => chunk.time_deltas,
                });
        }
        let strays = match missing_nodes(&recordings[0]).is_empty() {
            true => 0,
            false => recordings.remove(0).samples.len(),
        };
        recordings.retain(|recording| !recording.samples.is_empty());
        recordings.iter_mut().for_each(mark_lost_nodes);
        (recordings, strays)
    }
}

fn ids(recording: &Recording) -> HashSet<i64> {
    recording.nodes.iter().map(|node| node.id).collect()
}

fn missing_nodes(recording: &Recording) -> BTreeSet<i64> {
    let ids = ids(recording);
    let parents = recording.nodes.iter().filter_map(|node| node.parent);
    let named = parents.chain(recording.samples.iter().copied());
    named.filter(|id| !ids.contains(id)).collect()
}

/// A trace's buffer drops events when it is full, and the nodes in them.
fn mark_lost_nodes(recording: &mut Recording) {
    for id in missing_nodes(recording) {
        let mut node = Node {
            id,
            ..Node::default()
        };
        node.call_frame.function_name = TRUNCATED.into();
        recording.nodes.push(node);
    }
    let ids = ids(recording);
    for node in &mut recording.nodes {
        node.children.retain(|id| ids.contains(id));
    }
}
