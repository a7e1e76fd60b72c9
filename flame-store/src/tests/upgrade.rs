//! Stores of format 1. Their folders in `tests/` are never written anew: users have stores like them.

use super::{
    thinning::{busy, focus, self_weights},
    *,
};

/// What `store-v1` holds.
fn format_1_windows() -> [Window; 3] {
    let irregular = [(1, vec![1, 2, 3], 5, 251), (2, vec![0, 7, 5], 2, 9)];
    [simple(0, 1), window(10, &irregular), simple(2 * HOUR, 4)]
}

fn copy_of_fixture(name: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let fixture = format!("{}/tests/{name}/.", env!("CARGO_MANIFEST_DIR"));
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.args(["-R", &fixture])
            .arg(dir.path())
            .status()
            .unwrap()
            .success()
    );
    dir
}

#[test]
fn a_store_of_format_1_opens() {
    let dir = copy_of_fixture("store-v1");
    let mut expected = Profile::cpu();
    for window in format_1_windows() {
        expected.merge(&window.profile);
    }
    let store = open(&dir);
    let answer = sum(&store.snapshot(), 0, 3 * HOUR);
    assert_eq!(describe(&answer.profile), describe(&expected));
    assert_eq!(answer.profile.duration, expected.duration);
    assert_eq!(answer.resolved, Some(seconds(0, 2 * HOUR + 10)));
    assert_eq!(
        (answer.resolution.as_secs(), answer.stats.samples),
        (10, 12)
    );

    store.shards[0].delete();
    let snapshot = store.snapshot().with_open_window(window(9 * HOUR, &[]));
    for (end, resolution) in [(3 * HOUR, 60), (9 * HOUR, 3600)] {
        let answer = sum(&snapshot, 0, end);
        assert_eq!(describe(&answer.profile), describe(&expected));
        assert_eq!(
            (answer.resolution.as_secs(), answer.windows),
            (resolution, 3)
        );
    }
    let imported = snapshot.answer(&query(10, 20, &[("import", "a"), ("pid", "2")]));
    assert_eq!(
        [0, 1].map(|column| imported.profile.total(column)),
        [2.0, 9.0]
    );
}

/// What each of the first two shards of `store-v1-shortened` sums. The first has lost its windows.
fn shortened_shard() -> Profile {
    let mut sum = Profile::cpu();
    (0..3).for_each(|round| sum.merge(&busy(0, round, 1500).profile));
    sum
}

#[test]
fn shortened_rollups_keep_their_totals_and_say_what_they_cannot_know() {
    let dir = copy_of_fixture("store-v1-shortened");
    let mut store = open(&dir);
    roll_up(&mut store);
    let expected = shortened_shard();
    let answer = sum(&store.snapshot(), 0, 60);
    let minute = answer.profile;
    assert!(answer.is_shortened && !answer.thinning.is_thinned());
    assert_eq!(self_weights(&minute)[0], self_weights(&expected)[0]);
    assert_eq!(focus("alpha").unknowable_weight(&minute, 0), 4500.0);
    assert_eq!(focus("main").unknowable_weight(&minute, 0), 0.0);

    let filtered = |key, value| store.snapshot().answer(&query(0, 60, &[(key, value)]));
    assert!(filtered("pid", "100").lacks_tasks && !filtered("comm", "app").lacks_tasks);
    let asked = Query {
        slices: 1,
        ..query(0, 60, &[])
    };
    let slices = store.snapshot().answer(&asked).slices;
    assert_eq!(slices[&0].1.hidden_seconds, 7.2 / 512.0);
}

#[test]
fn a_shortened_rollup_is_thinned_anew_while_its_windows_last() {
    let dir = copy_of_fixture("store-v1-shortened");
    drop(open(&dir));
    assert_eq!(
        fs::read_to_string(dir.path().join("format")).unwrap(),
        "2\n"
    );
    let mut store = open(&dir);
    assert_eq!(store.rollup_jobs().len(), 1);
    roll_up(&mut store);
    assert_eq!((store.rollup_jobs().len(), store.rollups.len()), (0, 2));
    store.closed_shards().for_each(|shard| shard.delete());

    let answer = sum(&store.snapshot(), 2 * HOUR, 2 * HOUR + 60);
    assert!(answer.thinning.is_thinned() && !answer.is_shortened);
    assert_eq!(
        self_weights(&answer.profile),
        self_weights(&shortened_shard())
    );
    for shard in fs::read_dir(dir.path().join("rollups")).unwrap() {
        assert_eq!(fs::read_dir(shard.unwrap().path()).unwrap().count(), 3);
    }
}

/// What `store-v1-days` sums.
fn format_1_days() -> impl Iterator<Item = Window> {
    let starts = (0..8).flat_map(|shard| [600, 0].map(|offset| shard * 12 * HOUR + offset));
    (1..).zip(starts).map(|(count, start)| simple(start, count))
}

#[test]
fn days_are_summed_anew_and_steps_back_are_read() {
    let dir = copy_of_fixture("store-v1-days");
    let mut store = open(&dir);
    let mut expected = Profile::cpu();
    format_1_days().for_each(|window| expected.merge(&window.profile));
    for resolution in [3600, 86_400] {
        let all = sum(&store.snapshot(), 0, 96 * HOUR);
        assert_eq!(describe(&all.profile), describe(&expected));
        assert_eq!(all.resolution.as_secs(), resolution);
        roll_up(&mut store);
    }
    // The second window of the shard is the earlier one.
    assert_eq!(sum(&store.snapshot(), 0, 60).profile.total(0), 2.0);
    assert_eq!(store.damaged_shards(), 0);
}
