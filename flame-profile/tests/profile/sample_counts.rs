//! Which weights are known, or can be shown, to count samples.

use flame_profile::thin::{Exact, Thinning};
use flame_profile::{Metric, Profile, View, formats};

use crate::{parse, sampled};

fn unstated(weights: impl IntoIterator<Item = u64>) -> Profile {
    let lines = weights.into_iter().enumerate();
    let text = String::from_iter(lines.map(|(index, it)| format!("main;f{index} {it}\n")));
    read(text.as_bytes())
}

fn read(bytes: &[u8]) -> Profile {
    formats::read(bytes, &Default::default()).unwrap().profile
}

/// As folded stacks, pprof and speedscope.
fn saved(profile: &Profile, metric: usize) -> [Profile; 3] {
    let (mut view, mut files) = (View::default(), [const { Vec::new() }; 3]);
    view.metric = metric;
    formats::folded::write(profile, &view, &mut files[0]).unwrap();
    formats::pprof::write(profile, &view, &mut files[1]).unwrap();
    formats::speedscope::write(profile, &view, &mut files[2]).unwrap();
    files.map(|bytes| read(&bytes))
}

#[test]
fn weights_without_a_unit_count_only_the_samples_that_they_show() {
    let long_recording = Vec::from_iter((0..40).map(|it| if it < 20 { 1 } else { 50_000 }));
    let waits = Vec::from_iter((0..40).map(|it| 1 + it * it * it * 37));
    for (weights, count) in [
        (&[100, 900][..], Some(1000.0)),
        (&[7_007_007, 3_003_003], Some(10.0)),
        (&[10, 10, 20, 30, 10, 50, 60, 10], Some(20.0)),
        (&long_recording, Some(1_000_020.0)),
        // The cycles of `perf record -F`, whose period starts at 1.
        (&[1, 912_345, 7_812_771, 2_400_113], None),
        (&waits, None),
    ] {
        let profile = unstated(weights.iter().copied());
        assert_eq!(profile.sample_count(0), count, "{weights:?}");
        for saved in saved(&profile, 0) {
            assert_eq!(saved.sample_count(0), count, "{weights:?}");
        }
    }
    assert_eq!(read(b"a 1.5\nb 2").sample_count(0), None);
}

#[test]
fn stated_samples_count_for_themselves_and_their_time_alone() {
    assert_eq!(
        parse("a 7007007\nb 3003003").sample_count(0),
        Some(10_010_010.0)
    );
    let mut profile = sampled(10, 19.0, "a 30\nb 10");
    assert_eq!([0, 1].map(|it| profile.sample_count(it)), [Some(40.0); 2]);
    let mut cycles = Metric::samples();
    cycles.name = "cycles".into();
    profile.keep_columns([(0, Metric::samples()), (1, cycles)]);
    assert_eq!(
        [0, 1].map(|it| profile.sample_count(it)),
        [Some(40.0), None]
    );
}

#[test]
fn periods_that_pprof_calls_samples_are_not_believed() {
    let pprof = |profile: Profile| saved(&profile, 0)[1].sample_count(0);
    assert_eq!(pprof(parse("a 7007007\nb 3003003")), Some(10.0));
    assert_eq!(pprof(parse("a 7812771\nb 2400113")), None);
    assert_eq!(pprof(sampled(9, 19.0, "a 70000\nb 30000")), Some(100_000.0));
}

#[test]
fn saved_history_remembers_how_it_was_thinned() {
    let mut profile = sampled(10, 10.0, "a 30\nb 10");
    let exact = Exact::Totals;
    profile.thinning = Thinning { grain: 5e8, exact };
    for (metric, grains) in [(0, [5.0, 5e8, 5.0]), (1, [5e8; 3])] {
        let found = saved(&profile, metric).map(|it| it.thinning);
        assert_eq!(found, grains.map(|grain| Thinning { grain, exact }));
    }
    let mut sum = parse("a 1");
    sum.merge(&profile);
    assert_eq!(sum.thinning, Thinning { grain: 5.0, exact });
}
