//! Walked stacks that wait for their names, because naming a file's frames together is far cheaper.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::stack::Stack;

/// Waiting stacks take memory and keep their files open.
const MAX_FRAMES: usize = 1 << 20;
const MAX_WAIT: Duration = Duration::from_secs(15);
/// About 100 MB in a profile.
const MAX_STEPS_PER_BATCH: usize = 2_000_000;

/// One for each column, and then zeros.
pub(super) type Values = [f64; 4];

/// Weight for a stack.
pub(super) struct Charge {
    /// Monotonic nanoseconds.
    pub at: Option<u64>,
    pub samples: u64,
    pub values: Values,
}

#[derive(Default)]
pub(super) struct Charged {
    /// Each with its number of samples.
    pub stacks: Vec<(Arc<Stack>, u64)>,
    /// For each stack, the sum of the charges that are not among `steps`.
    pub sums: Vec<Option<Values>>,
    /// The time, the position in `stacks`, and the weight.
    pub steps: Vec<(u64, usize, Values)>,
}

#[derive(Default)]
pub(super) struct Pending {
    keeps_order: bool,
    steps_in_batch: usize,
    charged: Charged,
    /// By the address of each stack.
    positions: HashMap<usize, usize>,
    frames: usize,
    since: Option<Instant>,
    /// How many stacks [`Pending::take_new_stacks`] has returned.
    shown: usize,
}

impl Pending {
    pub fn new(keeps_order: bool) -> Self {
        Self {
            keeps_order,
            ..Self::default()
        }
    }

    pub fn add(&mut self, stack: &Arc<Stack>, charge: Charge) {
        self.since.get_or_insert_with(Instant::now);
        let Charged {
            stacks,
            sums,
            steps,
        } = &mut self.charged;
        let position = self.positions.entry(Arc::as_ptr(stack).addr());
        let position = *position.or_insert_with(|| {
            self.frames +=
                1 + stack.kernel_frames.len() + stack.user_frames.len() + stack.runtime_calls.len();
            stacks.push((Arc::clone(stack), 0));
            sums.push(None);
            stacks.len() - 1
        });
        stacks[position].1 += charge.samples;
        match charge.at {
            Some(at) if self.keeps_order && self.steps_in_batch < MAX_STEPS_PER_BATCH => {
                steps.push((at, position, charge.values));
                self.steps_in_batch += 1;
                if self.steps_in_batch == MAX_STEPS_PER_BATCH {
                    tracing::warn!(
                        "samples after the first {MAX_STEPS_PER_BATCH} count without their times; \
                         record for less long to see them all in order"
                    );
                }
            }
            _ => {
                let sum = sums[position].get_or_insert_default();
                (sum.iter_mut().zip(charge.values)).for_each(|(sum, value)| *sum += value);
            }
        }
    }

    pub fn is_due(&self) -> bool {
        self.frames > MAX_FRAMES || self.since.is_some_and(|since| since.elapsed() > MAX_WAIT)
    }

    pub fn stacks(&self) -> &[(Arc<Stack>, u64)] {
        &self.charged.stacks
    }

    /// Those that have come since the last call. They go on waiting.
    pub fn take_new_stacks(&mut self) -> &[(Arc<Stack>, u64)] {
        let stacks = &self.charged.stacks;
        &stacks[std::mem::replace(&mut self.shown, stacks.len())..]
    }

    /// With the steps in order of time.
    pub fn take(&mut self) -> Charged {
        (self.positions, self.frames, self.since, self.shown) = Default::default();
        self.charged.steps.sort_by_key(|(at, ..)| *at);
        std::mem::take(&mut self.charged)
    }

    pub fn begin_batch(&mut self) {
        self.steps_in_batch = 0;
    }
}
