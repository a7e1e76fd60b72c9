//! Roll-ups, and how they take the place of windows.

use super::{super::disk::Space, *};

fn long_history(dir: &TempDir, windows: impl IntoIterator<Item = Window>) -> Store {
    let mut store = open(dir);
    for window in windows.into_iter().chain([simple(20 * HOUR, 1)]) {
        store.append(&window).unwrap();
    }
    store
}

fn without_windows(store: &Store) {
    store.closed_shards().for_each(|shard| shard.delete());
}

fn self_weights(profile: &Profile) -> BTreeMap<String, [f64; 2]> {
    let mut weights: BTreeMap<String, [f64; 2]> = BTreeMap::new();
    for row in profile.rows() {
        let leaf = profile.frame(profile.pop(row.stack).unwrap().1);
        let sum = weights
            .entry(profile.name(leaf.function).into())
            .or_default();
        *sum = [sum[0] + row.values[0], sum[1] + row.values[1]];
    }
    weights
}

#[test]
fn rollups_keep_gaps_and_both_passes_of_a_clock_that_stepped_back() {
    let dir = tempdir().unwrap();
    // A suspend from 80 to 3590, and then a step back by half an hour and by a shard.
    let starts = [40, 50, 60, 70, 3590, 3600, 1800, 7200, 60, 70];
    let mut store = long_history(&dir, (1..).zip(starts).map(|(count, at)| simple(at, count)));
    let facts = |store: &Store, end| {
        let answer = sum(&store.snapshot(), 0, end);
        let gaps = seconds(0, end).without(answer.covered);
        let counts = (answer.windows, answer.stats, answer.profile.duration);
        (describe(&answer.profile), gaps, counts, answer.resolved)
    };
    let ends = [120, 3 * HOUR, 12 * HOUR];
    let from_windows = ends.map(|end| facts(&store, end));
    assert_eq!(from_windows[0].1, [seconds(0, 40), seconds(80, 120)]);
    assert_eq!(from_windows[0].2.0, 6);

    roll_up(&mut store);
    assert_eq!(ends.map(|end| facts(&store, end)), from_windows);
    without_windows(&store);
    assert_eq!(ends.map(|end| facts(&store, end)), from_windows);
    let resolutions = ends.map(|end| sum(&store.snapshot(), 0, end).resolution.as_secs());
    assert_eq!(resolutions, [60, 60, 3600]);
}

#[test]
fn an_edge_inside_a_minute_is_exact_while_the_windows_last() {
    let dir = tempdir().unwrap();
    let mut store = long_history(&dir, (0..12).map(|n| simple(n * 10, 1)));
    roll_up(&mut store);
    assert_eq!(sum(&store.snapshot(), 20, 10 * HOUR).windows, 10);
    without_windows(&store);
    let answer = sum(&store.snapshot(), 40, 10 * HOUR);
    assert_eq!(answer.resolved, Some(seconds(60, 120)));
}

#[test]
fn shortening_keeps_totals_self_weights_and_common_stacks() {
    let dir = tempdir().unwrap();
    let varied = |round: u32| {
        let rare = (0..1500).map(|n| (1, vec![2, 4, 100 + round * 1500 + n, 6 + n % 50 * 3], 1, 9));
        let others = [(1, vec![2, 4, 8], 900, 8100), (2, vec![2, 4, 8], 1, 9)];
        window(
            i64::from(round) * 10,
            &rare.chain(others).collect::<Vec<_>>(),
        )
    };
    let mut store = long_history(&dir, (0..3).map(varied));
    let whole = sum(&store.snapshot(), 0, 60);
    roll_up(&mut store);
    without_windows(&store);
    let short = sum(&store.snapshot(), 0, 60);

    assert!(short.is_shortened && !whole.is_shortened);
    assert!(short.profile.rows().len() < 100);
    assert_eq!(self_weights(&short.profile), self_weights(&whole.profile));
    let is_under_the_common_call = |row: flame_profile::Row| {
        let frames = Vec::from_iter(short.profile.frames_leaf_first(row.stack));
        short
            .profile
            .name(short.profile.frame(frames[frames.len() - 2]).function)
            == "fn;\n2é"
    };
    assert!(short.profile.rows().all(is_under_the_common_call));
    let common = |profile| {
        describe(profile)
            .into_iter()
            .find(|(_, values)| values[0] == 2700.0)
    };
    assert_eq!(
        common(&short.profile).unwrap(),
        common(&whole.profile).unwrap()
    );

    let by_pid = store.snapshot().answer(&query(0, 60, &[("pid", "2")]));
    assert!(
        by_pid.warnings[0].contains("pids of minor"),
        "{:?}",
        by_pid.warnings
    );
    let by_name = store.snapshot().answer(&query(0, 60, &[("comm", "app")]));
    assert_eq!(by_name.profile.total(0), whole.profile.total(0));
}

#[test]
fn slices_split_a_range_and_add_up_to_it() {
    let dir = tempdir().unwrap();
    let mut store = long_history(&dir, (0..24).map(|n| simple(n * 10, 2)));
    roll_up(&mut store);
    for (slices, count, resolution) in [(24, 24, 10), (4, 4, 60), (3, 2, 60)] {
        let answer = store.snapshot().answer(&Query {
            slices,
            ..query(0, 240, &[])
        });
        assert_eq!(
            (answer.slices.len(), answer.resolution.as_secs()),
            (count, resolution)
        );
        assert_eq!(answer.profile.total(0), 48.0);
        for (_, slice) in answer.slices.values() {
            let &[(0, cpu_seconds)] = &*slice.rows else {
                panic!("{slice:?}");
            };
            assert_eq!((cpu_seconds * 1e9).round(), 2400.0 / count as f32);
            assert_eq!(slice.sampled.as_secs(), 240 / count as u64);
        }
    }
}

#[test]
fn windows_and_their_rollup_stand_in_for_each_other_when_one_is_damaged() {
    let hours = ["rollups/0/hours", "rollups/0/hours-overview"];
    for (files, warnings) in [(&["windows/0/db/db"][..], 1), (&hours, 0)] {
        let dir = tempdir().unwrap();
        roll_up(&mut long_history(&dir, [simple(0, 2)]));
        for file in files {
            fs::write(dir.path().join(file), "").unwrap();
        }
        let mut store = open(&dir);
        assert_eq!(samples(&store), 3.0);
        let answer = sum(&store.snapshot(), 0, 60);
        assert_eq!(
            (answer.profile.total(0), answer.is_incomplete),
            (2.0, false)
        );
        assert_eq!(
            (answer.warnings.len(), store.damaged_shards()),
            (warnings, 1)
        );
        roll_up(&mut store);
        drop(store);
        assert_eq!(
            sum(&open(&dir).snapshot(), 0, 10 * HOUR)
                .resolution
                .as_secs(),
            3600
        );
    }
}

#[test]
fn old_windows_give_way_to_their_rollups_before_any_history_is_lost() {
    let dir = tempdir().unwrap();
    let limits = Limits {
        max_bytes: 600 << 10,
        ..LIMITS
    };
    let mut store = Store::open(dir.path(), limits).unwrap();
    let mut all_kept = 0;
    for round in 1..=40 {
        store.append(&simple((round - 1) * 2 * HOUR, 1)).unwrap();
        roll_up(&mut store);
        store.prune(None);
        assert!(store.bytes() <= limits.max_bytes);
        assert_eq!(
            store.snapshot().span().unwrap().end,
            ((round - 1) * 2 * HOUR + 10) * SECOND
        );
        if samples(&store) == round as f64 {
            all_kept = round as usize;
        }
    }
    assert!(
        all_kept < 40 && all_kept > 2 * store.shards.len(),
        "{all_kept}"
    );
    assert_eq!(samples(&store), (store.rollups.len() + 1) as f64);
}

#[test]
fn rollups_age_with_their_windows() {
    let (dir, _) = two_shards();
    let mut store = open(&dir);
    roll_up(&mut store);
    store.prune(Some((24 * HOUR + 21) * SECOND));
    assert_eq!((samples(&store), store.rollups.len()), (4.0, 0));
}

#[test]
fn on_a_nearly_full_disk_the_store_neither_grows_nor_shrinks() {
    let (dir, _) = two_shards();
    let mut store = open(&dir);
    let space = |free| {
        Some(Space {
            free,
            total: 100_000,
        })
    };
    store.watch_space(space(10));
    store.prune_within_limits(None);
    let bytes = store.bytes();
    assert_eq!(samples(&store), 7.0);
    for round in 2..6 {
        store.append(&simple(round * 2 * HOUR, 8)).unwrap();
        store.watch_space(space(0));
        store.prune_within_limits(None);
        assert!(store.bytes() <= bytes);
    }
    assert_eq!(
        store.snapshot().span().unwrap().end,
        (10 * HOUR + 10) * SECOND
    );
    store.watch_space(space(5000));
    assert_eq!(store.max_bytes(), LIMITS.max_bytes);
}

/// Four days of three shards each, with a gap in each shard.
fn four_days(dir: &TempDir) -> Store {
    let starts = (0..12).flat_map(|shard| [0, 10, 40].map(|offset| shard * 8 * HOUR + offset));
    let mut store = open(dir);
    for (count, start) in (1..).zip(starts) {
        store.append(&simple(start, count)).unwrap();
    }
    store
}

fn days_facts(store: &Store, start: i64) -> (impl PartialEq + std::fmt::Debug + use<>, u64) {
    let answer = sum(&store.snapshot(), start, 100 * HOUR);
    let gaps = seconds(start, 100 * HOUR).without(answer.covered);
    let counts = (answer.windows, answer.stats, answer.profile.duration);
    (
        (describe(&answer.profile), gaps, counts),
        answer.resolution.as_secs(),
    )
}

#[test]
fn a_day_stands_for_its_shards_only_in_a_range_that_holds_all_of_it() {
    let dir = tempdir().unwrap();
    let mut store = four_days(&dir);
    let starts = [0, 24 * HOUR + 10, 50 * HOUR];
    let from_windows = starts.map(|start| days_facts(&store, start).0);
    roll_up(&mut store);
    roll_up(&mut store);
    assert!(store.days.len() == 2 && store.rollup_jobs().is_empty());
    drop(store);

    let from_days = starts.map(|start| days_facts(&open(&dir), start));
    assert_eq!(from_days.each_ref().map(|it| it.1), [86_400, 86_400, 3600]);
    assert_eq!(from_days.map(|it| it.0), from_windows);
}

#[test]
fn a_damaged_day_is_made_anew_and_an_old_one_goes_with_its_first_rollup() {
    let dir = tempdir().unwrap();
    let mut store = four_days(&dir);
    let (expected, _) = days_facts(&store, 0);
    roll_up(&mut store);
    roll_up(&mut store);
    fs::write(dir.path().join("days/86400/days"), "").unwrap();
    assert_eq!(days_facts(&store, 0).0, expected);
    assert_eq!((store.damaged_shards(), store.rollup_jobs().len()), (1, 1));
    roll_up(&mut store);
    assert_eq!(days_facts(&store, 0).0, expected);

    store.prune(Some(50 * HOUR * SECOND));
    assert!(!dir.path().join("days/86400").exists());
    assert_eq!(samples(&store), (13..=36).sum::<i32>() as f64);
}

#[test]
fn rows_that_differ_only_in_labels_which_were_not_asked_for_are_one() {
    let dir = tempdir().unwrap();
    let rows = [1, 2, 3].map(|pid| (pid, vec![2], u32::from(pid), 1));
    let store = long_history(&dir, [window(0, &rows)]);
    let mut asked = query(0, 10, &[]);
    asked.label_keys = vec!["comm".into()];
    let profile = store.snapshot().answer(&asked).profile;
    let rows = Vec::from_iter(profile.rows());
    assert_eq!((rows.len(), rows[0].values), (1, &[6.0, 3.0][..]));
    assert_eq!(
        Vec::from_iter(profile.labels(rows[0].labels)),
        [("comm", "app")]
    );
}

#[test]
fn an_overview_keeps_the_total_and_the_common_functions_whatever_it_is_read_from() {
    let dir = tempdir().unwrap();
    let varied = |round: u32| {
        let rare = (0..9000).map(|n| (1, vec![2, 100 + 2 * (round * 9000 + n)], 1, 1000));
        let spread = (0..900).map(|n| (2, vec![2, 100 + 2 * n, 6], 1, 1_000_000));
        window(i64::from(round) * 60, &Vec::from_iter(rare.chain(spread)))
    };
    let mut store = long_history(&dir, (0..2).map(varied));
    let overview = |store: &Store| {
        let asked = Query {
            slices: 2,
            overview: true,
            ..query(0, 120, &[])
        };
        let answer = store.snapshot().answer(&asked);
        assert_eq!((answer.slices.len(), store.damaged_shards()), (2, 0));
        self_weights(&answer.profile)
    };
    let expected = BTreeMap::from([
        ("[shortened]".into(), [18_000.0, 18e6]),
        ("fn;\n3é".into(), [1800.0, 18e8]),
    ]);
    assert_eq!(overview(&store), expected);
    roll_up(&mut store);
    without_windows(&store);
    assert_eq!(overview(&store), expected);
    fs::write(dir.path().join("rollups/0/overview"), "damage").unwrap();
    assert_eq!(overview(&store), expected);
    assert!(dir.path().join("rollups/0/overview.damaged").exists());
    assert_eq!(overview(&store), expected);
}

#[test]
fn a_long_range_has_the_same_functions_with_or_without_the_overview_of_its_hours() {
    let dir = tempdir().unwrap();
    let rare = (0..20_000).map(|n| (1, vec![2, 100 + 2 * n], 1, 1000));
    let spread = (0..900).map(|n| (2, vec![2, 100 + 2 * n, 6], 1, 1_000_000));
    let mut store = long_history(&dir, [window(0, &Vec::from_iter(rare.chain(spread)))]);
    roll_up(&mut store);
    without_windows(&store);
    let functions = || self_weights(&sum(&store.snapshot(), 0, 10 * HOUR).profile);
    let expected = BTreeMap::from([
        ("[shortened]".into(), [20_000.0, 20e6]),
        ("fn;\n3é".into(), [900.0, 9e8]),
    ]);
    assert_eq!(functions(), expected);
    fs::write(dir.path().join("rollups/0/hours-overview"), "damage").unwrap();
    assert_eq!(functions(), expected);
    assert!(dir.path().join("rollups/0/hours-overview.damaged").exists());
    assert_eq!((functions(), store.damaged_shards()), (expected, 0));
}

#[test]
fn shortening_keeps_the_last_frame_before_the_kernel_and_says_what_it_can_hide() {
    let dir = tempdir().unwrap();
    // Seeds that are multiples of 3 are native frames, and those one above are the kernel's.
    let rare = (0..5000).map(|n| (1, vec![3, 600 + 6 * n, 12, 604 + 6 * n, 22], 1, 1_000_000));
    let rows = Vec::from_iter(rare.chain([(2, vec![6], 1, 120_000_000)]));
    let mut store = long_history(&dir, [window(0, &rows)]);
    roll_up(&mut store);
    without_windows(&store);

    let answer = store.snapshot().answer(&Query {
        slices: 1,
        ..query(0, 60, &[("pid", "1")])
    });

    let profile = &answer.profile;
    let frames = profile
        .rows()
        .flat_map(|row| profile.frames_leaf_first(row.stack));
    let frames = frames.map(|id| profile.frame(id));
    let frames = Vec::from_iter(frames.map(|it| (profile.name(it.function), it.kind)));
    let expected = [
        ("fn;\n11é", FrameKind::Kernel),
        ("[shortened]", FrameKind::Kernel),
        ("fn;\n6é", FrameKind::Native),
        ("[shortened]", FrameKind::Marker),
        ("fn;\n1é", FrameKind::Native),
    ];
    assert_eq!(frames, expected);
    let (_, slice) = answer.slices.values().next().unwrap();
    assert_eq!(
        (slice.hidden_seconds, slice.period.as_millis()),
        (5.12 / 512.0, 120)
    );
}

/// What `tests/store-v1-days` sums. That folder is never written anew either.
fn format_1_days() -> impl Iterator<Item = Window> {
    let starts = (0..8).flat_map(|shard| [600, 0].map(|offset| shard * 12 * HOUR + offset));
    (1..).zip(starts).map(|(count, start)| simple(start, count))
}

#[test]
fn the_days_overviews_and_steps_back_of_format_1_are_read() {
    let dir = copy_of_fixture("store-v1-days");
    let store = open(&dir);
    let mut expected = Profile::cpu();
    format_1_days().for_each(|window| expected.merge(&window.profile));
    let all = sum(&store.snapshot(), 0, 96 * HOUR);
    assert_eq!(describe(&all.profile), describe(&expected));
    assert_eq!(all.resolution.as_secs(), 86_400);

    // The second window of the shard is the earlier one.
    fs::remove_file(dir.path().join("rollups/600/minutes")).unwrap();
    let asked = Query {
        slices: 1,
        overview: true,
        ..query(0, 60, &[])
    };
    assert_eq!(store.snapshot().answer(&asked).profile.total(0), 2.0);
    assert_eq!(store.damaged_shards(), 0);
}
