use std::fmt::Write;
use std::time::Duration;

use flame_analysis::Basis;
use flame_analysis::diff::{Change, CompareError, Comparison, Turnover};
use flame_profile::Slice;
use flame_profile::{Profile, View};

use crate::{parse, sampled};

fn compare(before: &Profile, after: &Profile) -> Comparison {
    Comparison::new(before, after, &View::default()).unwrap()
}

fn summary(change: &Change) -> String {
    format!(
        "{} {:.3} {:.3} {}",
        change.function,
        change.before,
        change.after,
        change.is_significant()
    )
}

fn summaries(before: &Profile, after: &Profile) -> Vec<String> {
    compare(before, after)
        .changes()
        .iter()
        .map(summary)
        .collect()
}

#[test]
fn rates_ignore_length_and_frequency_and_spare_unchanged_code() {
    let before = sampled(100, 20.0, "main;slow 200\nmain;same 1000");
    let after = sampled(50, 100.0, "main;slow 4000\nmain;same 2500");
    assert_eq!(compare(&before, &after).basis(), Basis::CORES);
    assert_eq!(
        summaries(&before, &after),
        ["slow 0.100 0.800 true", "same 0.500 0.500 false"]
    );
}

#[test]
fn without_a_duration_shares_are_compared_and_growth_wins_a_tie() {
    let (before, after) = (parse("a 700\nb 300"), sampled(9, 19.0, "a 200\nb 1800"));
    assert_eq!(compare(&before, &after).basis(), Basis::Share);
    assert_eq!(
        summaries(&before, &after),
        ["b 0.300 0.900 true", "a 0.700 0.100 true"]
    );
}

#[test]
fn fractions_are_no_sample_counts() {
    let comparison = compare(&parse("a 7000.5\nb 3000"), &parse("a 1000\nb 9000"));
    assert!(!comparison.has_sample_counts());
    assert_eq!(comparison.smallest_detectable(), None);
    assert!(
        comparison
            .changes()
            .iter()
            .all(|change| !change.is_significant())
    );
}

#[test]
fn an_idle_side_has_a_rate_but_no_shares() {
    let mut idle = Profile::cpu();
    let busy = sampled(10, 19.0, "new 95");
    assert!(matches!(
        Comparison::new(&idle, &busy, &View::default()),
        Err(CompareError::NoWeight)
    ));
    idle.duration = Some(Duration::from_secs(10));
    assert_eq!(summaries(&idle, &busy), ["new 0.000 0.500 true"]);
}

#[test]
fn the_path_follows_the_change_not_the_weight() {
    let before = sampled(
        10,
        99.0,
        "main;big;copy 900\nmain;x;log;copy 10\nmain;y;log;copy 10",
    );
    let after = sampled(
        10,
        99.0,
        "main;big;copy 990\nmain;x;log;copy 70\nmain;y;log;copy 90",
    );
    for comparison in [compare(&before, &after), compare(&after, &before)] {
        assert_eq!(
            comparison.path(&comparison.changes()[0]),
            ["main", "y", "log"]
        );
    }
}

#[test]
fn the_smallest_detectable_change_is_where_significance_begins() {
    let before = sampled(300, 19.0, "hot 2850\nother 1");
    let with = |hot: f64, new: f64| {
        compare(
            &before,
            &sampled(300, 19.0, &format!("hot {hot}\nother 1\nnew {new}")),
        )
    };
    let find = |comparison: Comparison, name| {
        comparison
            .changes()
            .into_iter()
            .find(|it| it.function == name)
            .unwrap()
    };

    let new = with(2850.0, 1.0).smallest_detectable().unwrap() * 5700.0;
    assert!(find(with(2850.0, new.ceil()), "new").is_significant());
    assert!(!find(with(2850.0, new.floor()), "new").is_significant());
    let growth = find(with(2850.0, 1.0), "hot").detectable().unwrap() * 5700.0;
    assert!(find(with(2850.0 + growth.ceil(), 1.0), "hot").is_significant());
    assert!(!find(with(2850.0 + growth.floor(), 1.0), "hot").is_significant());
}

/// 19 Hz on a host with 60 functions of falling weight, and one of `suspect` cores.
fn simulate(random: &mut fastrand::Rng, seconds: u64, suspect: f64) -> Profile {
    let others = (1..=60).map(|rank| (format!("f{rank}"), 0.2 / f64::from(rank)));
    let mut text = String::new();
    for (name, cores) in others.chain([("suspect".into(), suspect)]) {
        let arrivals = std::iter::successors(Some(0.0), |at| Some(at - (1.0 - random.f64()).ln()));
        let count = arrivals
            .skip(1)
            .take_while(|&at| at < cores * 19.0 * seconds as f64)
            .count();
        writeln!(text, "{name} {count}").unwrap();
    }
    sampled(seconds, 19.0, &text)
}

#[test]
fn like_profiles_rarely_differ() {
    let mut random = fastrand::Rng::with_seed(1);
    for seconds in [[300, 300], [300, 20], [10, 10]] {
        let mut flags_something = || {
            let [before, after] = seconds.map(|seconds| simulate(&mut random, seconds, 0.02));
            compare(&before, &after)
                .changes()
                .iter()
                .any(|change| change.is_significant())
        };
        let false_alarms = (0..200).filter(|_| flags_something()).count();
        assert!(false_alarms <= 10, "{false_alarms} of 200 with {seconds:?}");
    }
}

#[test]
fn growth_from_2_to_5_percent_of_a_core_is_found() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut is_found = || {
        let [before, after] = [0.02, 0.05].map(|cores| simulate(&mut random, 300, cores));
        let first = compare(&before, &after)
            .changes()
            .into_iter()
            .find(|change| change.is_significant());
        first.is_some_and(|change| change.function == "suspect")
    };
    let found = (0..100).filter(|_| is_found()).count();
    assert!(found >= 95, "{found} of 100");
}

#[test]
fn a_function_and_its_inlined_form_are_one() {
    let before = sampled(100, 20.0, "main;parse;copy 500\nmain;copy_[i] 100");
    let after = sampled(100, 20.0, "main;parse_[i];copy_[i] 500\nmain;copy 100");
    assert_eq!(summaries(&before, &after), ["copy 0.300 0.300 false"]);
    assert_eq!(compare(&before, &after).stack_turnover(), []);
}

#[test]
fn new_and_vanished_stacks_and_processes_are_listed_unless_they_are_noise() {
    let side = |processes: [(&str, &str); 2]| {
        let mut profile = Profile::cpu();
        profile.duration = Some(Duration::from_secs(100));
        for (name, text) in processes {
            crate::add_samples(&mut profile, &[("comm", name)], 20.0, text);
        }
        profile
    };
    let before = side([
        ("api", "api;main;old;a 30\napi;main;old;b 30\napi;main 9"),
        ("sh", "sh 1"),
    ]);
    let after = side([
        ("api", "api;main;rare 2\napi;main 9"),
        ("backup", "backup;gzip 400"),
    ]);
    let comparison = compare(&before, &after);
    let show = |found: Vec<Turnover>| -> Vec<String> {
        let line =
            |it: &Turnover| format!("{} {:.2} {:.2}", it.path.join(";"), it.before, it.after);
        found.iter().map(line).collect()
    };
    assert_eq!(show(comparison.process_turnover()), ["backup 0.00 0.20"]);
    assert_eq!(
        show(comparison.stack_turnover()),
        ["api;main;old 0.03 0.00"]
    );
}

#[test]
fn growth_that_is_spread_over_callees_is_blamed_on_the_innermost_call_that_holds_it() {
    let side = |each: u32| {
        let mut text = String::from("main;serve;load 300\n");
        for callee in 0..40 {
            writeln!(text, "main;serve;validate;callee{callee} {each}").unwrap();
        }
        sampled(60, 19.0, &text)
    };
    let (before, after) = (side(2), side(7));

    let comparison = compare(&before, &after);

    assert!(
        comparison
            .changes()
            .iter()
            .all(|change| !change.is_significant())
    );
    let growth = comparison.growth_with_callees().unwrap();
    assert_eq!(summary(&growth), "validate 0.070 0.246 true");
    assert_eq!(comparison.path(&growth), ["main", "serve"]);
    assert!(compare(&before, &side(3)).growth_with_callees().is_none());
    assert!(compare(&after, &before).growth_with_callees().is_none());
}

#[test]
fn a_call_that_shortening_may_have_hidden_is_neither_new_nor_blamed() {
    let before = sampled(3600, 19.0, "main;work 900000\nmain;[shortened];copy 100000");
    let after = |rare: u32| {
        let text = format!("main;work 900000\nmain;rare;copy {rare}\nmain;[shortened];copy 100000");
        compare(&before, &sampled(3600, 19.0, &text))
    };
    assert!(after(3000).growth_with_callees().is_none());
    assert_eq!(after(3000).stack_turnover(), []);

    assert_eq!(after(9000).stack_turnover()[0].path, ["main", "rare"]);
    assert_eq!(after(9000).growth_with_callees().unwrap().function, "copy");
}

#[test]
fn a_burst_in_a_call_is_not_blamed_but_a_lasting_rise_is() {
    let side = |samples_in: fn(usize) -> f32| {
        let total: f32 = (0..30).map(samples_in).sum();
        let profile = sampled(
            300,
            19.0,
            &format!("main;job;a {total}\nmain;job;b {total}"),
        );
        let slice = |place| Slice {
            sampled: Duration::from_secs(10),
            period: Duration::from_secs(1) / 19,
            hidden_seconds: 0.0,
            thinning: Default::default(),
            rows: vec![(0, samples_in(place) / 19.0), (1, samples_in(place) / 19.0)],
        };
        (profile, Vec::from_iter((0..30).map(slice)))
    };
    let blamed = |samples_in| {
        let (before, after) = (side(|_| 10.0), side(samples_in));
        let slices = [before.1, after.1];
        let comparison = Comparison::with_slices(&before.0, &after.0, slices, &View::default());
        Some(comparison.unwrap().growth_with_callees()?.function)
    };
    assert_eq!(blamed(|_| 18.0).as_deref(), Some("job"));
    assert_eq!(blamed(|place| if place < 3 { 90.0 } else { 10.0 }), None);
}

#[test]
fn what_a_rollup_hid_from_a_filter_is_not_new() {
    let (before, after) = (
        sampled(3600, 19.0, "main;[shortened];copy 1400"),
        sampled(3600, 19.0, "main;call;copy 1400"),
    );
    let new_stacks = |hidden_seconds| {
        let slice = Slice {
            sampled: Duration::from_secs(3600),
            period: Duration::from_secs(1) / 19,
            hidden_seconds,
            thinning: Default::default(),
            rows: Vec::new(),
        };
        let comparison =
            Comparison::with_slices(&before, &after, [vec![slice], vec![]], &View::default());
        comparison.unwrap().stack_turnover().len()
    };
    assert_eq!([0.0, 112.0, f64::INFINITY].map(new_stacks), [1, 0, 0]);
}

#[test]
fn a_change_of_frequency_makes_no_shift_of_a_few_slow_samples() {
    let profile = sampled(86_400, 19.0, "main;rare 444\nmain;steady 1641600");
    let shifts = |rare_samples: f32| {
        let slice = |place: u32| Slice {
            sampled: Duration::from_secs(600),
            period: Duration::from_secs(1) / if place < 72 { 19 } else { 999 },
            hidden_seconds: 0.0,
            thinning: Default::default(),
            rows: vec![
                (
                    0,
                    if place == 30 {
                        rare_samples / 19.0
                    } else {
                        0.0
                    } + 1.0 / 19.0,
                ),
                (1, 600.0),
            ],
        };
        let slices = Vec::from_iter((0..144).map(slice));
        flame_analysis::changes::find(&profile, &slices, &View::default()).len()
    };
    assert_eq!([shifts(3.0), shifts(300.0)], [0, 2]);
}

#[test]
fn idle_time_takes_no_cores() {
    let before = sampled(10, 1000.0, "work 6000\n(idle) 4000");
    let comparison = compare(&before, &sampled(10, 1000.0, "work 1000\n(idle) 9000"));
    assert_eq!(comparison.totals(), [0.6, 0.1]);
    let functions = Vec::from_iter(comparison.changes().into_iter().map(|it| it.function));
    assert_eq!(functions, ["work"]);
}

#[test]
fn the_path_through_deep_recursion_is_that_of_a_stack_which_grew() {
    let line = |depth: usize, samples| format!("main{} {samples}\n", ";walk".repeat(depth));
    let before = sampled(10, 1000.0, &line(1, 1));
    let after =
        String::from_iter((1..=600).map(|depth| line(depth, if depth == 500 { 900 } else { 1 })));
    let comparison = compare(&before, &sampled(10, 1000.0, &after));
    let path = comparison.path(&comparison.changes()[0]);
    assert_eq!((path.len(), &*path[0]), (500, "main"));
}
