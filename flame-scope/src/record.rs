//! The times of many threads together.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use crate::Losses;
use crate::thread::{Thread, lock};
use crate::tree::{NodeId, ROOT, Tree};

const OTHER_THREADS: &str = "[other threads]";

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    thread_names: usize,
    stacks: usize,
    steps: usize,
    timelines: usize,
}

impl Limits {
    /// For all the threads that have ended, of which a long run can have any number.
    pub const ENDED_THREADS: Self = Self {
        thread_names: 256,
        stacks: 65_536,
        steps: 1 << 20,
        timelines: 4096,
    };
    pub const NONE: Self = Self {
        thread_names: usize::MAX,
        stacks: usize::MAX,
        steps: usize::MAX,
        timelines: usize::MAX,
    };
}

#[derive(Clone, Default)]
pub(crate) struct Record {
    /// The root's children are the threads' names.
    pub tree: Tree,
    /// The self time of each node.
    pub nanoseconds: Vec<u64>,
    pub timelines: VecDeque<Timeline>,
    pub losses: Losses,
    steps: usize,
}

#[derive(Clone)]
pub(crate) struct Timeline {
    /// The node of the thread's name, which runs while no scope is open.
    pub thread: NodeId,
    /// (time, the stack that runs from then on). The last only marks the end.
    pub steps: Vec<(i64, NodeId)>,
}

impl Record {
    pub fn add(&mut self, source: &Thread, limits: Limits) {
        let thread = self.thread(&source.name, limits);
        // While the tree is locked, the thread can run no stack that it lacks.
        let (tree, track) = (lock(&source.tree), &source.track);
        let times = Vec::from_iter((0..tree.nodes.len()).map(|it| track.ledger.nanoseconds(it)));
        let (mut steps, dropped_steps) = track.ledger.steps();
        let mut places = vec![thread];
        for (id, node) in tree.nodes.iter().enumerate().skip(1) {
            let place = (self.tree).child(places[node.parent], &node.name, limits.stacks);
            places.push(place);
            self.nanoseconds.resize(self.tree.nodes.len(), 0);
            self.nanoseconds[place] += times[id];
            let is_merged = self.tree.is_overflow(place) && !tree.is_overflow(id);
            self.losses.merged_scopes += u64::from(is_merged);
        }
        drop(tree);
        self.losses.mismatches += track.mismatches.load(Relaxed);
        self.losses.merged_scopes += track.merged_scopes.load(Relaxed);
        self.losses.dropped_steps += dropped_steps;

        (steps.iter_mut()).for_each(|(_, node)| *node = places[*node]);
        steps.shrink_to_fit();
        self.add_timeline(Timeline { thread, steps }, limits);
    }

    fn thread(&mut self, name: &str, limits: Limits) -> NodeId {
        let has_room = self.tree.nodes[ROOT].children.len() < limits.thread_names
            || self.tree.find(ROOT, name).is_some();
        self.losses.merged_threads += u64::from(!has_room);
        let name = if has_room { name } else { OTHER_THREADS };
        self.tree.child(ROOT, name, usize::MAX)
    }

    fn add_timeline(&mut self, timeline: Timeline, limits: Limits) {
        self.steps += timeline.steps.len();
        self.timelines.push_back(timeline);
        while (self.steps > limits.steps || self.timelines.len() > limits.timelines)
            && let Some(oldest) = self.timelines.pop_front()
        {
            self.steps -= oldest.steps.len();
            self.losses.dropped_steps += oldest.steps.len() as u64 - 1;
        }
    }
}
