//! Roll-ups and answers that have too many rows to keep them all.

use flame_analysis::diff::Comparison;
use flame_profile::{
    View,
    select::Selection,
    thin::{self, Exact},
};

use super::*;

const PERIOD_NS: f64 = 1e6;

pub fn add_stack(profile: &mut Profile, pid: u32, names: &[&str], samples: u32) {
    let mut stack = StackId::EMPTY;
    for name in names {
        let kind = match name.starts_with("sys_") {
            true => FrameKind::Kernel,
            false => FrameKind::Native,
        };
        let frame = Frame::new(profile.intern_name(name), kind);
        let frame = profile.intern_frame(frame);
        stack = profile.push(stack, frame);
    }
    let labels = profile.intern_labels([("pid", &*pid.to_string()), ("comm", "app")]);
    let samples = f64::from(samples);
    profile.add(labels, stack, &[samples, samples * PERIOD_NS]);
}

/// `rare` stacks of one sample, none of which another `round` has, of which a third go through
/// `alpha`. A fifth end in the kernel, and one in ten is of a process that lives for this window.
pub fn busy(start: i64, round: u32, rare: u32) -> Window {
    let mut window = window(start, &[]);
    for n in round * rare..(round + 1) * rare {
        let [outer, inner, leaf] = [("a", n % 67), ("b", n / 67), ("leaf", n % 11)]
            .map(|(name, number)| format!("{name}{number}"));
        let branch = if n % 3 == 0 { "alpha" } else { "beta" };
        let names = ["main", &outer, &inner, branch, &leaf, "sys_read"];
        let pid = if n % 10 == 1 { 100 + n / 100 } else { 1 };
        add_stack(
            &mut window.profile,
            pid,
            &names[..5 + usize::from(n % 5 == 0)],
            1,
        );
    }
    add_stack(&mut window.profile, 1, &["main", "steady"], 900);
    window.stats.samples = window.profile.total(0) as u64;
    window
}

fn history(dir: &TempDir, windows: impl IntoIterator<Item = Window>) -> Store {
    let mut store = open(dir);
    for window in windows.into_iter().chain([window(20 * HOUR, &[])]) {
        store.append(&window).unwrap();
    }
    store
}

fn give_way(store: &mut Store) {
    roll_up(store);
    store.closed_shards().for_each(|shard| shard.delete());
}

pub fn focus(pattern: &str) -> Selection {
    let mut selection = Selection::default();
    selection.focus = Some(pattern.parse().unwrap());
    selection
}

/// With the kernel's frames, and without them.
pub fn self_weights(profile: &Profile) -> [BTreeMap<String, f64>; 2] {
    let mut without_kernel = Selection::default();
    without_kernel.hide = Some("^sys_".parse().unwrap());
    [profile, &without_kernel.apply(profile)].map(|profile| {
        let functions = flame_profile::top(profile, &View::default()).into_iter();
        let leaves = functions.filter(|it| it.self_weight > 0.0);
        leaves.map(|it| (it.function, it.self_weight)).collect()
    })
}

/// Whether the answer's own variance makes `exact` samples likely, and is small enough to matter.
#[track_caller]
fn assert_estimates(profile: &Profile, exact: f64) {
    let deviation = profile.total(2).sqrt() / PERIOD_NS;
    let error = profile.total(0) - exact;
    assert!(
        error.abs() <= 4.0 * deviation && deviation < exact / 20.0,
        "{error} off {exact}, with a deviation of {deviation}"
    );
}

fn sliced(start: i64, end: i64, labels: &[(&str, &str)]) -> Query {
    Query {
        slices: 30,
        whole_stacks: true,
        overview: true,
        ..query(start, end, labels)
    }
}

#[test]
fn a_thinned_minute_has_exact_self_weights_and_unbiased_filters() {
    let dir = tempdir().unwrap();
    let mut store = history(&dir, (0..6).map(|n| busy(i64::from(n) * 10, n, 3000)));
    let whole = sum(&store.snapshot(), 0, 60);
    give_way(&mut store);
    let answer = store.snapshot().answer(&sliced(0, 60, &[]));
    let thinned = &answer.profile;

    assert!(answer.thinning.is_thinned() && !whole.thinning.is_thinned());
    assert_eq!(answer.thinning.exact, Exact::SelfWeights);
    assert!(thinned.rows().len() < whole.profile.rows().len() / 5);
    assert_eq!(self_weights(thinned), self_weights(&whole.profile));
    assert_eq!(thinned.total(1), whole.profile.total(1));
    assert_estimates(&focus("alpha").apply(thinned), 6000.0);
    assert_estimates(&focus("beta").apply(thinned), 12_000.0);
    let whole_stacks = describe(&whole.profile);
    assert!(
        describe(thinned)
            .keys()
            .all(|it| whole_stacks.contains_key(it))
    );

    let of_pid = |pid| store.snapshot().answer(&sliced(0, 60, &[("pid", pid)]));
    assert_eq!(of_pid("1").profile.total(0), 6.0 * (2700.0 + 900.0));
    assert_eq!(of_pid("no such").thinning.exact, Exact::Nothing);
    assert_eq!(sum(&store.snapshot(), 0, 60).profile.metrics().len(), 2);
}

#[test]
fn a_filter_finds_no_change_between_windows_and_rollups_of_the_same_work() {
    let dir = tempdir().unwrap();
    let rounds = |start: i64| (0..6).map(move |n| busy(start + i64::from(n) * 10, n, 3000));
    let mut store = history(&dir, rounds(0));
    give_way(&mut store);
    for window in rounds(20 * HOUR + 60) {
        store.append(&window).unwrap();
    }
    // Each of these names some 67 stacks, of which thinning leaves few or none.
    for pattern in ["alpha", "^b7$", "^b8$", "^b9$", "^a1$", "^b1[0-9]$"] {
        let [before, after] = [0, 20 * HOUR + 60].map(|start| {
            let answer = store.snapshot().answer(&sliced(start, start + 60, &[]));
            let mut slices = Vec::from_iter(answer.slices.into_values().map(|(_, slice)| slice));
            slices
                .iter_mut()
                .for_each(|it| it.thinning = answer.thinning);
            let profile = focus(pattern).apply_with_slices(&answer.profile, &mut slices);
            (profile, slices)
        });
        let slices = [before.1, after.1];
        let comparison = Comparison::with_slices(&before.0, &after.0, slices, &View::default());
        let comparison = comparison.unwrap();
        let flagged = comparison.changes().into_iter();
        let flagged = Vec::from_iter(
            flagged.filter(|it| it.standing != flame_analysis::diff::Standing::Noise),
        );
        assert!(flagged.is_empty(), "{pattern}: {flagged:?}");
        assert!(comparison.growth_with_callees().is_none(), "{pattern}");
        assert_eq!(comparison.stack_turnover(), [], "{pattern}");
    }
}

#[test]
fn days_are_thinned_from_thinned_hours_and_the_same_query_gives_the_same_answer() {
    let dir = tempdir().unwrap();
    let starts = [0, 24, 28, 32, 48, 52];
    let mut store = open(&dir);
    for (round, hour) in (0..).zip(starts) {
        store.append(&busy(hour * HOUR, round, 18_000)).unwrap();
    }
    let of_day =
        |store: &Store| (store.snapshot()).answer(&query(24 * HOUR, 48 * HOUR, &[("comm", "app")]));
    roll_up(&mut store);
    roll_up(&mut store);
    let day = of_day(&store);
    assert_eq!(day.resolution.as_secs(), 86_400);
    assert_eq!(describe(&day.profile), describe(&of_day(&store).profile));

    let mut whole = Profile::cpu();
    (1..4).for_each(|round| whole.merge(&busy(0, round, 18_000).profile));
    assert!(day.profile.rows().len() < whole.rows().len() / 2);
    assert_eq!(self_weights(&day.profile), self_weights(&whole));
    let alpha = focus("alpha").apply(&day.profile).total(0);
    assert!((alpha - 18_000.0).abs() < 600.0, "{alpha}");
}

#[test]
fn shards_share_the_rows_of_a_quick_answer_unless_it_has_a_filter() {
    let dir = tempdir().unwrap();
    let windows = (0..2).map(|n| busy(i64::from(n) * 2 * HOUR, n, 20_000));
    let store = history(&dir, windows);
    let [shared, filtered] = [&[][..], &[("comm", "app")]].map(|labels| {
        let quick = Query {
            whole_stacks: false,
            ..sliced(0, 4 * HOUR, labels)
        };
        store.snapshot().answer(&quick).profile
    });
    assert_eq!(filtered.rows().len(), 40_001);
    assert!(shared.rows().len() < 24_000, "{}", shared.rows().len());
    assert_eq!(self_weights(&shared)[0], self_weights(&filtered)[0]);
    assert_estimates(&focus("alpha").apply(&shared), 13_334.0);
}

#[test]
fn an_answer_of_whole_stacks_stays_bounded_however_long_its_range() {
    let dir = tempdir().unwrap();
    let store = history(
        &dir,
        (0..6).map(|n| busy(i64::from(n) * 2 * HOUR, n, 60_000)),
    );
    let answer = store.snapshot().answer(&sliced(0, 12 * HOUR, &[]));
    let profile = &answer.profile;
    assert!(profile.rows().len() + profile.stack_count() < 800_000);
    assert_eq!(profile.total(0), 6.0 * 60_900.0);
    assert_eq!(profile.metrics(), thin::metrics());
    assert_estimates(&focus("alpha").apply(profile), 120_000.0);
    for (_, slice) in answer.slices.values() {
        let seconds: f64 = slice.rows.iter().map(|it| f64::from(it.1)).sum();
        assert!((seconds - 60.9).abs() < 0.01, "{seconds}");
    }
}

#[test]
fn no_weight_moves_between_slices_whose_callers_are_followed() {
    let dir = tempdir().unwrap();
    let of_round = |n: u32| {
        let mut window = window(i64::from(n / 2) * 2 * HOUR + i64::from(n % 2) * HOUR, &[]);
        // The two branches are neighbours in the tree, and each runs in every other hour.
        for site in 0..25_000 {
            let names = [
                "main",
                &format!("site{site}"),
                ["even", "odd"][n as usize % 2],
                "leaf",
            ];
            add_stack(&mut window.profile, 1, &names, 1);
        }
        window
    };
    let store = history(&dir, (0..12).map(of_round));
    let answer = store.snapshot().answer(&Query {
        overview: false,
        ..sliced(0, 12 * HOUR, &[])
    });
    assert!(answer.thinning.is_thinned());
    assert_eq!(answer.profile.total(0), 12.0 * 25_000.0);
    let mut slices = Vec::from_iter(answer.slices.into_values().map(|(_, slice)| slice));
    focus("odd").apply_with_slices(&answer.profile, &mut slices);
    let seconds = slices
        .iter()
        .map(|it| it.rows.iter().map(|row| f64::from(row.1)));
    let seconds = Vec::from_iter(seconds.map(|it| it.sum::<f64>().round()));
    assert_eq!(seconds, [0.0, 25.0].repeat(6));
}

#[test]
fn a_query_reads_nothing_more_once_its_client_has_left() {
    let (dir, _) = two_shards();
    let (store, client) = (open(&dir), Arc::new(()));
    let asked = Query {
        client: Some(Arc::downgrade(&client)),
        ..query(0, 3 * HOUR, &[])
    };
    assert_eq!(store.snapshot().answer(&asked).windows, 3);
    drop(client);
    assert_eq!(store.snapshot().answer(&asked).windows, 0);
}
