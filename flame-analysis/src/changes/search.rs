//! The steps in one series.
//!
//! The step that explains most is tested, or else the episode that differs most from the rest, with
//! a correction for every place where it could have been. Then the parts are searched again.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::Basis;
use crate::stats::{self, Exposure, Noise, Point, Variation};

/// A level counts once it has lasted for this many slices, or for this long.
const FEWEST_SLICES: usize = 3;
const LONG_ENOUGH_SECONDS: f64 = 290.0;

/// A level that is not set against all the rest must show over so many that it is no burst.
const STEADY_SLICES: usize = 6;

/// The search for an episode bounds so many of its possible ends together.
const ENDS_AT_ONCE: usize = 16;

/// A lasting change of level.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    /// The position of the first slice at the new level.
    pub slice: usize,
    /// In cores, since the step before and up to the next.
    pub levels: [f64; 2],
    /// How far it stands out from sampling noise.
    pub strength: f64,
}

/// The significant steps, the earliest first. `tests` counts the slices of all series that are searched.
pub(super) fn steps(series: &[Point], tests: usize) -> Vec<Step> {
    let mut edges = vec![0];
    Search { tests }.add_edges(series, 0, &mut edges);
    edges.push(series.len());
    let step = |edges: &[usize]| {
        let sums = [edges[0]..edges[1], edges[1]..edges[2]].map(|it| Point::sum(&series[it]));
        let levels = sums.map(Point::cores);
        Step {
            slice: edges[1],
            levels,
            strength: Noise::new(exposure(sums), 1)
                .score(levels[0], levels[1])
                .abs(),
        }
    };
    edges.windows(3).map(step).collect()
}

fn exposure(sums: [Point; 2]) -> Exposure {
    Exposure {
        samples_per_unit: sums.map(Point::exposure),
        basis: Basis::CORES,
    }
}

struct Search {
    /// Functions times slices: the steps that could have been chosen.
    tests: usize,
}

impl Search {
    /// Splits `series`, which starts at slice `offset`, at a step or around an episode, and then
    /// its parts likewise.
    fn add_edges(&self, series: &[Point], offset: usize, edges: &mut Vec<usize>) {
        let count = series.len();
        let steps = (1..count).map(|start| (start, count..count + 1));
        let episodes = (1..count).map(|start| (start, start + 1..count));
        let parts = [outstanding(series, steps), outstanding(series, episodes)];
        let (of_steps, of_episodes) = (self.tests, self.tests * count / 2);
        let stands_out = |(part, tests): (&Option<Range<usize>>, usize)| {
            let part = part.clone()?;
            let [earlier, within, later] = [0..part.start, part.clone(), part.end..count]
                .map(|it| &series[between_cuts(it, count)]);
            differ([within, &[earlier, later].concat()], tests).then(|| vec![part.start, part.end])
        };
        // Beside a third level, a side varies too much for either to stand out.
        let between_neighbours = || {
            let ends = parts.iter().flatten().flat_map(|it| [it.start, it.end]);
            let ends = Vec::from_iter(BTreeSet::from_iter(ends.chain([0, count])));
            let differs = |it: &&[usize]| {
                let sides = [&series[it[0]..it[1]], &series[it[1]..it[2]]];
                sides.iter().all(|it| it.len() >= STEADY_SLICES) && differ(sides, of_episodes)
            };
            Some(vec![ends.windows(3).find(differs)?[1]])
        };
        let cuts = parts
            .iter()
            .zip([of_steps, of_episodes])
            .find_map(stands_out);
        let Some(cuts) = cuts.or_else(between_neighbours) else {
            return;
        };
        let ends = Vec::from_iter(BTreeSet::from_iter(cuts.into_iter().chain([0, count])));
        for piece in ends.windows(2) {
            edges.extend((piece[0] > 0).then_some(offset + piece[0]));
            // A slice beside a cut would pass for a further level.
            let is_doubted = |cut: usize, slice: usize| {
                usize::from(0 < cut && cut < count && series[slice].seconds < LONG_ENOUGH_SECONDS)
            };
            let start = piece[0] + is_doubted(piece[0], piece[0]);
            let end = start.max(piece[1] - is_doubted(piece[1], piece[1] - 1));
            self.add_edges(&series[start..end], offset + start, edges);
        }
    }
}

/// A stretch of `count` slices without those beside its cuts, which may hold both levels, as far as
/// enough are left to show variation.
pub(super) fn between_cuts(mut stretch: Range<usize>, count: usize) -> Range<usize> {
    stretch.start += usize::from(stretch.start > 0 && stretch.len() > stats::FEWEST_SLICES);
    stretch.end -= usize::from(stretch.end < count && stretch.len() > stats::FEWEST_SLICES);
    stretch
}

/// The part that differs most from the rest.
fn outstanding(
    series: &[Point],
    starts_and_ends: impl Iterator<Item = (usize, Range<usize>)>,
) -> Option<Range<usize>> {
    let mut up_to = vec![Point::default()];
    for (place, &point) in series.iter().enumerate() {
        up_to.push(Point::sum(&[up_to[place], point]));
    }
    let whole = up_to[series.len()];
    let excess = |point: &Point| {
        (
            point.seconds,
            point.cpu_seconds - whole.cores() * point.seconds,
        )
    };
    let up_to = Vec::from_iter(up_to.iter().map(excess));
    let lasts = |slices, seconds| {
        seconds > 0.0 && (slices >= FEWEST_SLICES || seconds >= LONG_ENOUGH_SECONDS)
    };
    let bounds = Vec::from_iter(up_to.chunks(ENDS_AT_ONCE).map(|block| {
        [f64::min, f64::max].map(|pick| block.iter().map(|it| it.1).fold(block[0].1, pick))
    }));
    let (mut most_explained, mut best) = (0.0, None);
    for (start, mut ends) in starts_and_ends {
        let (earlier_seconds, earlier_excess) = up_to[start];
        let sides = |end: usize| {
            let inside = up_to[end].0 - earlier_seconds;
            [inside, whole.seconds - inside]
        };
        let spread = |end| sides(end).iter().product::<f64>();
        while !ends.is_empty() {
            let block = ends.start
                ..ends
                    .end
                    .min((ends.start + 1).next_multiple_of(ENDS_AT_ONCE));
            ends.start = block.end;
            // The spread is least at one of a block's two ends, so most blocks are ruled out whole.
            let [low, high] =
                bounds[block.start / ENDS_AT_ONCE].map(|it| (it - earlier_excess).powi(2));
            if low.max(high) <= most_explained * spread(block.start).min(spread(block.end - 1)) {
                continue;
            }
            for end in block {
                let ([inside, outside], excess) = (sides(end), up_to[end].1 - earlier_excess);
                if excess * excess > most_explained * inside * outside
                    && lasts(end - start, inside)
                    && lasts(series.len() - (end - start), outside)
                {
                    most_explained = excess * excess / (inside * outside);
                    best = Some(start..end);
                }
            }
        }
    }
    best
}

/// The search picks parts that look steady, so both are taken to vary as the more varied does.
fn differ(sides: [&[Point]; 2], tests: usize) -> bool {
    let sums = sides.map(Point::sum);
    let own = sides.map(Variation::of);
    let for_both =
        |side: usize| own[side].per_core * (1.0 + sums[side].seconds / sums[1 - side].seconds);
    let variation = Variation {
        per_core: for_both(0).max(for_both(1)),
        ..own[0].plus(own[1])
    };
    (Noise::new(exposure(sums), tests).with(variation))
        .is_exceeded(sums[0].cores(), sums[1].cores())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ruling_out_blocks_of_ends_finds_the_episode_that_trying_each_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let count = random.usize(8..80);
            let (raised, by) = (random.usize(..count)..random.usize(..count), random.f64());
            let point = |slice| {
                let seconds =
                    random.f64().mul_add(30.0, 30.0) * [1.0, 1.0, 0.01, 10.0][random.usize(..4)];
                let cores = random.f64() + if raised.contains(&slice) { by } else { 0.0 };
                Point {
                    cpu_seconds: cores * seconds,
                    seconds,
                    seconds_per_hz: seconds / 19.0,
                }
            };
            let series = Vec::from_iter((0..count).map(point));
            let whole = Point::sum(&series);
            let explained = |part: &Range<usize>| {
                let inside = Point::sum(&series[part.clone()]);
                (inside.cores() - whole.cores()).powi(2) * inside.seconds
                    / (whole.seconds - inside.seconds)
            };
            let episodes = || (1..count).map(|start| (start, start + 1..count));
            let best = episodes()
                .flat_map(|(start, ends)| ends.map(move |end| start..end))
                .filter(|it| {
                    let inside = Point::sum(&series[it.clone()]).seconds;
                    [
                        (it.len(), inside),
                        (count - it.len(), whole.seconds - inside),
                    ]
                    .iter()
                    .all(|side| side.0 >= FEWEST_SLICES || side.1 >= LONG_ENOUGH_SECONDS)
                })
                .max_by(|a, b| explained(a).total_cmp(&explained(b)));
            assert_eq!(outstanding(&series, episodes()), best);
        }
    }
}
