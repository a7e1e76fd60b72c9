//! Which calls are common on a host. A stack's *outline* keeps those, and its innermost frame.

use flame_profile::{FrameId, Profile, RARE_CALL, StackId};
use foldhash::HashMap;

use super::dictionary::{Dictionary, EMPTY_PATH, Path};

/// Past so many samples or calls, the counts are halved.
const RECENT_SAMPLES: f64 = 16_384.0;
const MOST_CALLS: usize = 50_000;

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
    time_ns: f64,
}

/// The stacks of a window, by their index in its profile.
pub struct Calls {
    calls: Vec<Call>,
    marker: u64,
}

/// A stack as each kind of query sums it.
#[derive(Clone, Copy)]
pub struct Ids {
    pub whole: u64,
    pub outline: u64,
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
            calls[row.stack.index()].time_ns += row.values[1];
        }
        for stack in (1..calls.len()).rev() {
            let call = calls[stack];
            calls[call.callers].samples += call.samples;
            calls[call.callers].time_ns += call.time_ns;
        }
        recent.age();
        recent.total += calls[0].samples;
        let least = FEWEST_SAMPLES.max(recent.total * RARE_CALL);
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
        let marker = dictionary.marker_of_shortening();
        Self { calls, marker }
    }

    /// The most time that outlines take from any one call.
    pub fn outlined_ns(&self) -> u64 {
        let is_left_out = |call: &&Call| self.calls[call.callers].common != call.callers;
        let mut lost: HashMap<usize, f64> = HashMap::default();
        for call in self.calls.iter().filter(is_left_out) {
            *lost.entry(call.callers).or_default() += call.time_ns;
        }
        lost.into_values().fold(0.0, f64::max) as u64
    }

    pub fn ids(&self, stack: StackId, dictionary: &mut Dictionary) -> Ids {
        let call = self.calls[stack.index()];
        let mut whole = |shared, is_rare| {
            (dictionary.known_stack(call.path, is_rare))
                .unwrap_or_else(|| dictionary.stack(&self.frames(call), shared, is_rare))
        };
        let common = self.calls[call.common];
        let is_rare = call.depth > common.depth + 1;
        let whole = whole(if is_rare { common.depth } else { 0 }, is_rare);
        let mut shortened = |callers: Call| {
            let end = [self.marker, call.frame];
            let path = (end.iter()).fold(callers.path, |path, &it| dictionary.extend(path, it));
            dictionary.known_stack(path, false).unwrap_or_else(|| {
                let frames = [&self.frames(callers)[..], &end].concat();
                dictionary.stack(&frames, callers.depth, false)
            })
        };
        Ids {
            whole,
            outline: if is_rare { shortened(common) } else { whole },
            leaf: match call.path {
                EMPTY_PATH => whole,
                _ => shortened(Call::default()),
            },
        }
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
