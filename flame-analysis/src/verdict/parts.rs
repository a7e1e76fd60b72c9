//! Groups of rows in a history of waits or of memory, where a row has one call to name.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::culprit::culprit_at;
use super::report::{Culprit, Judgement, Kind, Verdict};
use crate::sides::{Origin, Sides};
use crate::stats::Point;

/// Some rows of one service.
#[derive(Default)]
pub(super) struct Part {
    /// Each as its side and its position there.
    rows: Vec<(usize, usize)>,
    pub weights: [f64; 2],
    pub sightings: f64,
    pub series: [Vec<Point>; 2],
}

/// By service, and by what `key_of` gives for a side and a row. Rows without a key are left out.
pub(super) fn parts_by<Key: Hash + Eq>(
    sides: &Sides,
    key_of: impl Fn(usize, usize) -> Option<Key>,
) -> IndexMap<(usize, Key), Part, RandomState> {
    let mut parts = IndexMap::<_, Part, _>::default();
    let of_rows = [0, 1].map(|side| {
        let weights = sides.row_weights[side].iter().enumerate();
        Vec::from_iter(weights.map(|(row, &weight)| {
            let key = key_of(side, row).filter(|_| weight > 0.0)?;
            let entry = parts.entry((sides.roster.of_rows[side][row], key));
            let (number, part) = (entry.index(), entry.or_default());
            part.rows.push((side, row));
            part.weights[side] += weight;
            part.sightings += sides.sightings[side].get(row).unwrap_or(&0.0);
            Some(number)
        }))
    });
    let groups = [0, 1].map(|side| sides.groups(side, parts.len(), &of_rows[side]));
    for (number, part) in parts.values_mut().enumerate() {
        part.series = groups.each_ref().map(|it| it.series(number));
    }
    parts
}

/// The function that a row is put down to, unless it has no stack.
pub(super) fn function_of(sides: &Sides, side: usize, row: usize) -> Option<usize> {
    let code = sides.code_at(sides.cause(side, row).0);
    (code.origin != Origin::Marker).then_some(code.identity)
}

impl Part {
    pub fn delta(&self) -> f64 {
        self.weights[1] - self.weights[0]
    }

    /// The level in each slice of one side.
    pub fn levels(&self, side: usize) -> impl DoubleEndedIterator<Item = f64> {
        let points = self.series[side].iter().filter(|it| it.seconds > 0.0);
        points.map(|it| it.cores())
    }

    /// Those in the last quarter of the second side, which is at least `least` slices.
    pub fn last_levels(&self, least: usize) -> impl Iterator<Item = f64> {
        (self.levels(1).rev()).take((self.series[1].len() / 4).max(least))
    }

    /// For the rows of one function.
    pub fn culprit(&self, sides: &Sides) -> Option<Culprit> {
        let direction = if self.delta() < 0.0 { -1.0 } else { 1.0 };
        let mut by_node = IndexMap::<_, f64, RandomState>::default();
        for &(side, row) in &self.rows {
            let change = [-direction, direction][side] * sides.row_weights[side][row];
            *by_node.entry(sides.cause(side, row).0).or_default() += change;
        }
        let code = sides.code_at(*by_node.first()?.0);
        culprit_at(
            sides,
            by_node.into_iter().collect(),
            self.weights,
            (code.origin, code.author),
        )
    }

    /// Lets the picture and the gate know that a verdict speaks of it.
    pub fn tell(&self, verdict: Verdict, judgement: &mut Judgement) {
        for &(side, row) in &self.rows {
            let fate = &mut judgement.fates[side][row];
            (fate.direction, fate.stake) =
                (self.delta().signum() as f32, self.delta().recip() as f32);
        }
        let function = verdict.culprit.as_ref().map(|it| &it.function);
        let name = function.or(verdict.service.as_ref()).cloned();
        (judgement.growths).push((name.unwrap_or_default(), self.delta()));
        judgement.verdicts.push(verdict);
    }
}

pub(super) fn kind_of(delta: f64) -> Kind {
    match delta > 0.0 {
        true => Kind::Regression,
        false => Kind::Improvement,
    }
}
