//! When a profile shifted. `docs/comparing.md` gives the method.

use std::ops::Range;

use crate::diff::{
    Basis, Exposure, Functions, Noise, Point, Series, Variation, is_marker_of_shortening,
};
use flame_profile::tree::CallTree;
use flame_profile::{Profile, Slice, View};

/// A level counts once it has lasted for this many slices, or for this long.
const FEWEST_SLICES: usize = 3;
const LONG_ENOUGH_SECONDS: f64 = 290.0;

/// A function with fewer is not worth the search.
const FEWEST_SAMPLES: f64 = 16.0;

/// A lasting change in one function's self weight.
#[derive(Clone, Debug, PartialEq)]
pub struct Shift {
    /// The position of the first slice at the new level.
    pub slice: usize,
    /// The name as shown, without the suffix of an inlined function.
    pub function: String,
    /// In cores, since the function's shift before.
    pub before: f64,
    /// In cores, up to its next shift.
    pub after: f64,
}

/// Every significant shift in a CPU profile that sums `slices`, the earliest first.
pub fn find(profile: &Profile, slices: &[Slice], view: &View) -> Vec<Shift> {
    let (functions, all_series) = series_by_function(profile, slices, view);
    let search = Search {
        tests: functions.len() * slices.len(),
    };
    let mut shifts = Vec::new();
    for (number, function) in functions.iter().enumerate() {
        let series = all_series.of(number);
        let samples: f64 = series
            .iter()
            .map(|it| it.cores() * it.exposure())
            .filter(|it| it.is_finite())
            .sum();
        if samples < FEWEST_SAMPLES || is_marker_of_shortening(function) {
            continue;
        }
        let mut edges = vec![0];
        search.add_edges(&series, 0, &mut edges);
        edges.push(series.len());
        shifts.extend(edges.windows(3).map(|edges| Shift {
            slice: edges[1],
            function: function.clone(),
            before: Point::sum(&series[edges[0]..edges[1]]).cores(),
            after: Point::sum(&series[edges[1]..edges[2]]).cores(),
        }));
    }
    shifts.sort_by_key(|shift| shift.slice);
    shifts
}

/// The position of the slice at which `shifts`, taken as one event, most likely happened. The
/// profile is usually a closer look at the time around them. `None` with fewer than two slices.
pub fn place(shifts: &[Shift], profile: &Profile, slices: &[Slice], view: &View) -> Option<usize> {
    // How much better each slice fits the old levels than the new ones.
    let mut fits_before = vec![0.0; slices.len()];
    let (functions, series) = series_by_function(profile, slices, view);
    for (number, function) in functions.iter().enumerate() {
        for shift in shifts.iter().filter(|shift| shift.function == *function) {
            let between = f64::midpoint(shift.before, shift.after);
            for (fit, point) in fits_before.iter_mut().zip(series.of(number)) {
                let excess = point.cpu_seconds - between * point.seconds;
                *fit += excess * (shift.before - shift.after) / between;
            }
        }
    }
    let sums = fits_before.iter().scan(0.0, |sum, fit| {
        *sum += fit;
        Some(*sum)
    });
    let best = (1..slices.len())
        .zip(sums)
        .max_by(|a, b| a.1.total_cmp(&b.1));
    best.map(|(slice, _)| slice)
}

/// The functions in which stacks end, and the series of each.
fn series_by_function(profile: &Profile, slices: &[Slice], view: &View) -> (Vec<String>, Series) {
    let mut tree = CallTree::default();
    let leaves = tree.insert(profile, view);
    let functions = Functions::of(&tree, leaves.nodes());
    let of_rows: Vec<_> = leaves
        .nodes()
        .map(|node| functions.number_at(node))
        .collect();
    let series = Series::new(slices, functions.names.len(), &of_rows).with_thinning_of(slices);
    (
        functions.names.iter().map(|&name| name.into()).collect(),
        series,
    )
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
        let Some(part) = (self.outstanding(series, steps, self.tests))
            .or_else(|| self.outstanding(series, episodes, self.tests * count / 2))
        else {
            return;
        };
        for piece in [0..part.start, part.clone(), part.end..count] {
            if !piece.is_empty() {
                edges.extend((piece.start > 0).then_some(offset + piece.start));
                self.add_edges(&series[piece.clone()], offset + piece.start, edges);
            }
        }
    }

    /// The part that differs most from the rest, if it does so significantly.
    fn outstanding(
        &self,
        series: &[Point],
        starts_and_ends: impl Iterator<Item = (usize, Range<usize>)>,
        tests: usize,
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
        let (mut most_explained, mut best) = (0.0, None);
        for (start, ends) in starts_and_ends {
            let (earlier_seconds, earlier_excess) = up_to[start];
            for (end, (seconds, excess)) in ends.clone().zip(&up_to[ends]) {
                let (inside, excess) = (seconds - earlier_seconds, excess - earlier_excess);
                let outside = whole.seconds - inside;
                // This runs for each pair of slices of each function, so it does not divide.
                if excess * excess > most_explained * inside * outside
                    && lasts(end - start, inside)
                    && lasts(series.len() - (end - start), outside)
                {
                    most_explained = excess * excess / (inside * outside);
                    best = Some(start..end);
                }
            }
        }
        let part = best?;
        let rest = [&series[..part.start], &series[part.end..]].concat();
        self.differ([&series[part.clone()], &rest], tests)
            .then_some(part)
    }

    /// The search picks parts that look steady, so both are taken to vary as the more varied does.
    fn differ(&self, sides: [&[Point]; 2], tests: usize) -> bool {
        let sums = sides.map(Point::sum);
        let own = sides.map(Variation::of);
        let for_both =
            |side: usize| own[side].per_core * (1.0 + sums[side].seconds / sums[1 - side].seconds);
        let variation = Variation {
            per_core: for_both(0).max(for_both(1)),
            ..own[0].plus(own[1])
        };
        let exposure = Exposure {
            samples_per_unit: sums.map(Point::exposure),
            basis: Basis::Cores,
        };
        (Noise::new(exposure, tests).with(variation)).is_exceeded(sums[0].cores(), sums[1].cores())
    }
}
