//! The series in which a service's changes show: its total, and the weights of its functions.

use flame_profile::thin::Exact;
use flame_profile::{Profile, Slice, View};

use crate::sides::{Sides, function_at};
use crate::stats::{Point, idle_points};
use crate::verdict::Calls;

/// A series with fewer is not worth the search.
const FEWEST_SAMPLES: f64 = 16.0;

/// The heaviest so many functions of a service are also followed with their callees.
const MOST_CALLS: usize = u32::BITS as usize;

/// What a series measures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Signal {
    Total,
    SelfWeight(String),
    WithCallees(String),
}

/// One profile, taken apart by service.
pub(super) struct History(pub Sides);

impl History {
    pub fn of(profile: &Profile, slices: &[Slice], view: &View) -> Option<Self> {
        let mut nothing = Profile::new(profile.metrics().to_vec());
        nothing.duration = profile.duration;
        let sides = Sides::new([profile, &nothing], [slices.to_vec(), Vec::new()], view);
        sides.ok().filter(|it| !it.slices[0].is_empty()).map(Self)
    }

    /// Each wanted service's number with its series.
    pub fn series(
        &self,
        is_wanted: impl Fn(Option<&str>) -> bool,
    ) -> impl Iterator<Item = (usize, Vec<(Signal, Vec<Point>)>)> {
        let exposure = self.0.exposure.map_or(0.0, |it| it.samples_per_unit[0]);
        let services = self.0.roster.services.iter();
        let least = FEWEST_SAMPLES / exposure;
        let are_wanted = services.map(|it| it.weights[0] >= least && is_wanted(it.name.as_deref()));
        let calls = Calls::of_services(&self.0, Vec::from_iter(are_wanted));
        calls.map(move |(number, calls)| (number, series_of(&calls, least)))
    }
}

fn series_of(calls: &Calls<'_>, least: f64) -> Vec<(Signal, Vec<Point>)> {
    let (all, slices) = (calls.all(), &calls.sides.slices[0]);
    let mut names = vec![""; calls.functions.len()];
    for node in &calls.nodes {
        (node.function).inspect(|&it| names[it] = function_at(&calls.sides.tree, node.source));
    }
    let mut signals = vec![Signal::Total];

    let totals = calls.totals(&all, |node| node.function);
    let leaves = calls.innermost(|node| node.function);
    let own = calls.sums_by(&all, &leaves);
    let mut heaviest = Vec::from_iter((0..totals.len()).filter(|&it| {
        calls.functions[it].is_users && totals[it][0] >= least && totals[it][0] > own[it][0]
    }));
    heaviest.sort_by(|&a, &b| totals[b][0].total_cmp(&totals[a][0]));
    heaviest.dedup_by_key(|it| totals[*it][0] as f32);
    heaviest.truncate(MOST_CALLS);
    let mut bits = vec![0_u32; totals.len()];
    for (place, &function) in heaviest.iter().enumerate() {
        bits[function] = 1 << place;
        signals.push(Signal::WithCallees(names[function].into()));
    }
    let mut held = vec![0; calls.nodes.len()];
    for (place, node) in calls.nodes.iter().enumerate().skip(1) {
        held[place] = held[node.parent] | node.function.map_or(0, |it| bits[it]);
    }
    let of_leaves = (own.iter().zip(names)).map(|(weights, name)| {
        (weights[0] >= least).then(|| {
            signals.push(Signal::SelfWeight(name.into()));
            signals.len() - 1
        })
    });
    let of_leaves = Vec::from_iter(of_leaves);

    let mut series = Vec::from_iter(signals.into_iter().map(|signal| {
        let points = idle(slices, &signal);
        (signal, points)
    }));
    for (slice, rows) in calls.slices[0].iter().enumerate() {
        for &(node, seconds) in rows {
            let mut add = |signal: usize| series[signal].1[slice].cpu_seconds += f64::from(seconds);
            add(0);
            leaves[node as usize]
                .and_then(|it| of_leaves[it])
                .inspect(|&it| add(it));
            let mut left = held[node as usize];
            while left != 0 {
                add(1 + left.trailing_zeros() as usize);
                left &= left - 1;
            }
        }
    }
    series
}

/// Where thinning has made a signal an estimate, a sample is as good as one that is a grain longer.
fn idle(slices: &[Slice], signal: &Signal) -> Vec<Point> {
    let mut points = idle_points(slices);
    for (point, Slice { thinning, .. }) in points.iter_mut().zip(slices) {
        let is_exact = match signal {
            Signal::Total => thinning.exact >= Exact::Totals,
            Signal::SelfWeight(_) => thinning.exact >= Exact::SelfWeights,
            Signal::WithCallees(_) => false,
        };
        if !is_exact {
            point.seconds_per_hz += point.seconds * thinning.grain / 1e9;
        }
    }
    points
}
