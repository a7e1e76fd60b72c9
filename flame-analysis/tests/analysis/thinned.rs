//! Comparing thinned profiles.

use flame_analysis::diff::Comparison;
use flame_profile::select::Selection;
use flame_profile::thin::{self, Budget};
use flame_profile::{Profile, Slice, View};

use crate::{add_samples, fold, sampled};

/// An hour in which `hash` has 4,000 callers of one sample, the first `under_new` below `new`.
fn hour(under_new: u32, rows: usize, salt: u64) -> (Profile, Vec<Slice>) {
    let line = |site| {
        format!(
            "main;{};site{site};hash 1\n",
            ["old", "new"][usize::from(site < under_new)]
        )
    };
    let mut profile = Profile::new(thin::metrics());
    profile.duration = sampled(3600, 19.0, "main 1").duration;
    add_samples(
        &mut profile,
        &[],
        20.0,
        &String::from_iter((0..4000).map(line)),
    );
    let mut slices = vec![Slice::default()];
    slices[0].thinning = thin::profile(&mut profile, &mut slices, Budget::of_rows(rows), salt);
    (profile, slices)
}

fn compare(sides: [(Profile, Vec<Slice>); 2], focus: Option<&str>) -> Comparison {
    let mut selection = Selection::default();
    selection.focus = focus.map(|it| it.parse().unwrap());
    let [before, after] = sides
        .map(|(profile, mut slices)| (selection.apply_with_slices(&profile, &mut slices), slices));
    Comparison::with_slices(&before.0, &after.0, [before.1, after.1], &View::default()).unwrap()
}

#[test]
fn a_call_that_thinning_dropped_is_not_new_but_a_heavy_one_is() {
    let mut dropped = 0;
    for salt in 0..12 {
        let before = hour(100, 20, salt);
        dropped += u32::from(!fold(&before.0).contains("new"));
        for focus in [None, Some("new")] {
            let comparison = compare([before.clone(), hour(100, 4000, 0)], focus);
            assert_eq!(comparison.stack_turnover(), []);
            assert!(comparison.growth_with_callees().is_none());
            assert!(
                comparison
                    .changes()
                    .iter()
                    .all(|it| it.standing == flame_analysis::diff::Standing::Noise)
            );
        }
    }
    assert!(dropped > 0);
    let comparison = compare([hour(0, 200, 0), hour(1000, 200, 1)], None);
    assert_eq!(comparison.stack_turnover()[0].path, ["main", "new"]);
}

#[test]
fn exact_self_weights_are_tested_as_if_nothing_were_thinned() {
    let uncertainty = |rows| {
        compare([hour(0, rows, 0), hour(0, rows, 1)], None).changes()[0]
            .uncertainty()
            .unwrap()
    };
    assert!((uncertainty(20) / uncertainty(4000) - 1.0).abs() < 1e-9);
}
