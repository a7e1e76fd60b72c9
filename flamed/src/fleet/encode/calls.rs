//! Which calls are common on a host. A rare stack is stored as those and then its own frames.

use flame_profile::{FrameId, Profile, StackId};
use foldhash::HashMap;

use super::dictionary::{Dictionary, Path};

/// Past so many samples or calls, the counts are halved.
const RECENT_SAMPLES: f64 = 16_384.0;
const MOST_CALLS: usize = 50_000;

/// The share of recent samples that a common call has.
const COMMON: f64 = 1.0 / 512.0;
/// Fewer say nothing of how common a call is.
const FEWEST_SAMPLES: f64 = 3.0;

/// The samples below each call in a host's last windows.
#[derive(Default)]
pub struct RecentCalls {
    samples: HashMap<Path, u32>,
    total: f64,
}

/// A stack of a window.
#[derive(Clone, Copy, Default)]
struct Call {
    callers: usize,
    frame: u64,
    path: Path,
    depth: usize,
    /// The innermost of it and its callers that is common.
    common: usize,
    /// With its callees.
    samples: f64,
}

/// The stacks of a window, by their index in its profile.
pub struct Calls {
    calls: Vec<Call>,
}

#[derive(Clone, Copy)]
pub struct Ids {
    pub stack: u64,
    /// That of its innermost frame.
    pub leaf: u64,
}

impl Calls {
    pub fn new(profile: &Profile, recent: &mut RecentCalls, dictionary: &mut Dictionary) -> Self {
        // The empty stack is the first, and is not counted.
        let mut calls = vec![Call::default(); profile.stack_count() + 1];
        let mut frames: HashMap<FrameId, u64> = HashMap::default();
        let mut missing = Vec::new();
        for row in profile.rows() {
            let mut stack = row.stack;
            while let Some((callers, frame)) = profile.pop(stack)
                && calls[stack.index()].depth == 0
            {
                missing.push((stack.index(), callers.index(), frame));
                stack = callers;
            }
            for (stack, callers, frame) in missing.drain(..).rev() {
                let id = || dictionary.frame(profile, profile.frame(frame));
                let frame = *frames.entry(frame).or_insert_with(id);
                calls[stack] = Call {
                    callers,
                    frame,
                    path: dictionary.extend(calls[callers].path, frame),
                    depth: calls[callers].depth + 1,
                    ..Call::default()
                };
            }
            calls[row.stack.index()].samples += row.values[0];
        }
        for stack in (1..calls.len()).rev() {
            let call = calls[stack];
            calls[call.callers].samples += call.samples;
        }
        recent.age();
        recent.total += calls[0].samples;
        let least = FEWEST_SAMPLES.max(recent.total * COMMON);
        for stack in 1..calls.len() {
            let Call { callers, path, .. } = calls[stack];
            let samples = recent.samples.entry(path).or_default();
            *samples = samples.saturating_add(calls[stack].samples as u32);
            let is_common = calls[callers].common == callers && f64::from(*samples) >= least;
            calls[stack].common = match is_common {
                true => stack,
                false => calls[callers].common,
            };
        }
        Self { calls }
    }

    pub fn ids(&self, stack: StackId, dictionary: &mut Dictionary) -> Ids {
        let call = self.calls[stack.index()];
        let common = self.calls[call.common];
        let is_rare = call.depth > common.depth + 1;
        let shared = if is_rare { common.depth } else { 0 };
        let stack = (dictionary.known_stack(call.path, is_rare))
            .unwrap_or_else(|| dictionary.stack(&self.frames(call), shared, is_rare));
        let leaf = if call.depth == 0 { stack } else { call.frame };
        Ids { stack, leaf }
    }

    /// The outermost first.
    fn frames(&self, mut call: Call) -> Vec<u64> {
        let mut frames = vec![0; call.depth];
        for frame in frames.iter_mut().rev() {
            *frame = call.frame;
            call = self.calls[call.callers];
        }
        frames
    }
}

impl RecentCalls {
    fn age(&mut self) {
        while self.total > RECENT_SAMPLES || self.samples.len() > MOST_CALLS {
            self.total /= 2.0;
            self.samples.retain(|_, samples| {
                *samples /= 2;
                *samples > 0
            });
        }
    }
}
