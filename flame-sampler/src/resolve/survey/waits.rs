//! The waits that a pass has found, which stand for all until the next.

use std::sync::Arc;

use foldhash::HashMap;

use super::levels::Levels;
use crate::resolve::stack::Stack;

#[derive(Default)]
pub(super) struct SeenWaits {
    /// By id.
    walked: HashMap<u64, Wait>,
    /// Those of the pass that is under way.
    sighted: Vec<u64>,
    last_pass: u64,
    /// Sightings of waits whose stack never came.
    pub unwalked: u64,
    pub levels: Levels,
}

struct Wait {
    stack: Arc<Stack>,
    scale: u64,
    /// When it was last walked or sighted.
    time: u64,
}

impl SeenWaits {
    pub fn note_walk(&mut self, stack: Arc<Stack>, time: u64, id: u64, scale: u64) {
        self.walked.insert(id, Wait { stack, scale, time });
    }

    pub fn note_sighting(&mut self, id: u64) {
        self.sighted.push(id);
    }

    pub fn end_pass(&mut self, time: u64) {
        let mut held = Vec::with_capacity(self.sighted.len());
        for id in self.sighted.drain(..) {
            let Some(wait) = self.walked.get_mut(&id) else {
                self.unwalked += 1;
                continue;
            };
            if let Some(matured) = wait.stack.matured_by(time) {
                wait.stack = Arc::new(matured);
            }
            wait.time = wait.time.max(time);
            self.levels.count(&wait.stack, 0.0);
            held.push((Arc::clone(&wait.stack), wait.scale as f64));
        }
        // The kernel will not walk a wait again whose sighting alone was lost.
        let previous = std::mem::replace(&mut self.last_pass, time);
        self.walked.retain(|_, wait| wait.time >= previous);
        self.levels.set(time, held);
    }
}
