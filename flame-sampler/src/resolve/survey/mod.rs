//! Turning what the survey finds into time spent waiting, and memory held over time.

mod claims;
mod levels;
mod memory;
mod waits;

use std::sync::Arc;

use flame_ebpf::{TimedEvent, activity, note};
use flame_profile::{Measure, SampleStats};
use foldhash::HashSet;
use memory::Memory;
use waits::SeenWaits;

use super::pending::Charged;
use super::stack::Stack;
use crate::Survey;
use crate::sample::Surveyed;

pub(super) struct Findings {
    survey: Survey,
    waits: SeenWaits,
    memory: Memory,
    /// Many threads wait in one place, and many regions have one owner. Each is then named once.
    stacks: HashSet<Arc<Stack>>,
}

impl Findings {
    pub fn new(survey: Survey) -> Self {
        Self {
            survey,
            waits: SeenWaits::default(),
            memory: Memory::default(),
            stacks: HashSet::default(),
        }
    }

    pub fn add(&mut self, stack: Stack, time: u64, surveyed: Surveyed) {
        let (subject, scale) = match surveyed {
            Surveyed::Footprint { bytes, forked_from } => {
                return self.memory.note_footprint(stack, time, bytes, forked_from);
            }
            Surveyed::Drawn { subject, scale } => (subject, scale),
        };
        let stack = (self.stacks.get(&stack).cloned()).unwrap_or_else(|| Arc::new(stack));
        self.stacks.insert(Arc::clone(&stack));
        match stack.activity {
            activity::FAULTING => self.memory.note_touch(&stack, scale),
            activity::CLAIMING => self.memory.note_claim(stack, time, subject, scale),
            _ => self.waits.note_walk(stack, time, subject, scale),
        }
    }

    /// Returns whether the note was the survey's.
    pub fn add_note(&mut self, note: &TimedEvent) -> bool {
        match note.what {
            note::STILL_WAITING => self.waits.note_sighting(note.thread),
            note::RECLAIMED => self.memory.note_reclaim(note),
            note::SURVEYED => {
                self.waits.end_pass(note.time);
                if note.thread != 0 {
                    self.memory.end_pass(note.time);
                }
            }
            _ => return false,
        }
        true
    }

    /// All up to `until`. `lost` is what the kernel has lost of each.
    pub fn take(&mut self, until: u64, lost: [u64; 2]) -> Vec<(Measure, Charged, SampleStats)> {
        self.stacks.retain(|it| Arc::strong_count(it) > 1);
        let lost = [lost[0] + std::mem::take(&mut self.waits.unwalked), lost[1]];
        let kept = [
            (Measure::Waits, self.survey.waits, &mut self.waits.levels),
            (Measure::Memory, self.survey.memory, &mut self.memory.levels),
        ];
        let kept = kept.into_iter().zip(lost).filter(|it| it.0.1);
        Vec::from_iter(kept.map(|((measure, _, levels), lost_samples)| {
            let stats = SampleStats {
                lost_samples,
                ..SampleStats::default()
            };
            (measure, levels.take(until), stats)
        }))
    }
}
