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
    for (file, warnings) in [("windows/0/packed", 1), ("rollups/0/hours", 0)] {
        let dir = tempdir().unwrap();
        roll_up(&mut long_history(&dir, [simple(0, 2)]));
        fs::write(dir.path().join(file), "").unwrap();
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
        store.prune(Duration::ZERO);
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
    run_for(&mut store, 24 * HOUR);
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
    store.prune_within_limits();
    let bytes = store.bytes();
    assert_eq!(samples(&store), 7.0);
    for round in 2..6 {
        store.append(&simple(round * 2 * HOUR, 8)).unwrap();
        store.watch_space(space(0));
        store.prune_within_limits();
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

    // Eight shards of 50 seconds follow the fourth.
    run_for(&mut store, 24 * HOUR - 399);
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
fn builds_and_fingerprints_are_kept_by_windows_rollups_and_imports() {
    let dir = tempdir().unwrap();
    let built = || window(0, &[(1, vec![1, 100, 4_000_000_000], 3, 150)]);
    let expected = describe(&built().profile);
    let mut store = long_history(&dir, [built()]);
    let stored = |store: &Store| describe(&sum(&store.snapshot(), 0, 12 * HOUR).profile);
    assert_eq!(stored(&store), expected);

    roll_up(&mut store);
    without_windows(&store);
    assert_eq!(stored(&store), expected);

    imports::import(&mut store, "a", &built()).unwrap();
    let imported = store.snapshot().answer(&query(0, 10, &[("import", "a")]));
    let frames = |rows: BTreeMap<String, _>| {
        Vec::from_iter(
            rows.keys()
                .map(|it| it.split_once("} ").unwrap().1.to_owned()),
        )
    };
    assert_eq!(frames(describe(&imported.profile)), frames(expected));
}
