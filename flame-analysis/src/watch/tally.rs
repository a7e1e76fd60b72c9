//! A subject's weight in each of its signals.

use flame_profile::{Profile, Slice, StackId};

use super::level::Level;
use super::signal::{Signal, Signals};
use super::subject::{Subject, Subjects};

/// A signal with less of its service, or with fewer samples, is kept as if it had none.
const SLIVER: f64 = 0.015;
const FEWEST_SAMPLES: f64 = 1.5;

#[derive(Clone, Default)]
pub(super) struct Tally {
    pub whole: f64,
    pub has_children: bool,
    samples: f64,
    /// In the order of the signals.
    weights: Vec<(Signal, f32)>,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.whole += other.whole;
        self.samples += other.samples;
        self.has_children |= other.has_children;
        self.weights.extend(&other.weights);
        self.weights.sort_by_key(|it| it.0);
        self.weights.dedup_by(|(signal, added), (kept, sum)| {
            *sum += if signal == kept { *added } else { 0.0 };
            signal == kept
        });
    }

    pub fn drop_slivers(&mut self) {
        let least = self.whole * SLIVER.max(FEWEST_SAMPLES / self.samples);
        self.weights.retain(|it| f64::from(it.1) >= least);
        self.weights.shrink_to_fit();
    }

    pub fn signals(&self) -> impl Iterator<Item = Signal> {
        self.weights.iter().map(|it| it.0)
    }

    /// Without its time.
    pub fn level(&self, signal: Signal) -> Level {
        let place = self.weights.binary_search_by_key(&signal, |it| it.0);
        Level {
            weight: place.map_or(0.0, |it| self.weights[it].1.into()),
            whole: self.whole,
            samples: self.samples,
            seconds: 0.0,
        }
    }
}

/// Tallies the slices of one profile.
pub(super) struct Counter<'a> {
    subjects: Subjects,
    signals: Signals<'a>,
    stacks: Vec<StackId>,
}

impl<'a> Counter<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self {
            subjects: Subjects::of(profile),
            signals: Signals::of(profile),
            stacks: profile.rows().map(|row| row.stack).collect(),
        }
    }

    pub fn tallies(&self, slice: &Slice) -> Vec<(&Subject, Tally)> {
        let rows = (slice.rows.iter()).filter_map(|&(row, seconds)| {
            let row = row as usize;
            Some((self.subjects.of_rows[row]?, self.stacks[row], seconds))
        });
        let mut rows = Vec::from_iter(rows.filter(|it| it.2 > 0.0));
        rows.sort_unstable_by_key(|it| it.0);
        // By place: the weight so far, and the last row that added to it.
        let (mut sums, mut number) = (vec![(0.0, 0_u32); self.signals.places()], 0);
        let tallies = rows.chunk_by(|a, b| a.0 == b.0).filter_map(|rows| {
            let mut places = Vec::new();
            for &(_, stack, seconds) in rows {
                number += 1;
                self.signals.visit(stack, |place| {
                    let (sum, last) = &mut sums[place];
                    places.extend((*sum == 0.0).then_some(place));
                    *sum += if *last == number { 0.0 } else { seconds };
                    *last = number;
                });
            }
            let take = |place| (self.signals.at(place), std::mem::take(&mut sums[place].0));
            let mut weights = Vec::from_iter(places.into_iter().map(take));
            weights.sort_unstable_by_key(|it| it.0);
            let whole = rows.iter().map(|it| f64::from(it.2)).sum();
            let (subject, &has_children) = self.subjects.all.get_index(rows[0].0)?;
            let tally = Tally {
                whole,
                has_children,
                samples: whole / slice.period.as_secs_f64(),
                weights,
            };
            Some((subject, tally))
        });
        tallies.collect()
    }
}
