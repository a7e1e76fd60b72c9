//! Deleting by age, whatever the wall clock says.

use super::{imports::import, *};

const DAY: i64 = 24 * HOUR;

/// A daemon that starts when its clock says `start`, and runs for so many hours.
fn run(dir: &TempDir, start: i64, hours: i64) -> Store {
    let mut store = open(dir);
    for hour in 0..hours {
        let mut window = simple(0, 1);
        window.span = seconds(start + hour * HOUR, start + (hour + 1) * HOUR);
        store.append(&window).unwrap();
        store.prune(Duration::from_hours(1));
    }
    store
}

fn samples(store: &Store) -> f64 {
    sum(&store.snapshot(), 0, 2000 * DAY).profile.total(0)
}

fn has_import(store: &Store) -> bool {
    store
        .snapshot()
        .answer(&query(0, 10, &[("import", "a")]))
        .windows
        == 1
}

#[test]
fn a_shard_goes_once_the_daemon_has_run_for_the_retention_since_it_closed() {
    let (dir, first) = two_shards();
    let mut store = open(&dir);
    // The later shard has lasted 10 seconds.
    run_for(&mut store, DAY - 10);
    assert_eq!(samples(&store), 7.0);
    let earlier = store.snapshot();
    run_for(&mut store, 1);
    assert_eq!(samples(&store), 4.0);
    assert_eq!(sum(&earlier, 0, 20).windows, 0);
    assert!(!first.exists());
}

#[test]
fn a_wrong_clock_neither_deletes_history_nor_keeps_it() {
    let dir = tempdir().unwrap();
    let (right, ahead, behind) = (1000 * DAY, 1400 * DAY, 0);
    drop(run(&dir, ahead, 4));
    import(&mut run(&dir, right, 4), "a", &simple(0, 1)).unwrap();
    drop(run(&dir, ahead + DAY, 4));
    drop(run(&dir, behind, 4));
    let store = run(&dir, ahead + 2 * DAY, 4);
    assert_eq!((samples(&store), has_import(&store)), (20.0, true));

    drop(store);
    let store = run(&dir, right + DAY, 26);
    assert_eq!((samples(&store), has_import(&store)), (26.0, false));
    assert_eq!(
        store.snapshot().span().unwrap().start,
        (right + DAY) * SECOND
    );
}

#[test]
fn history_ages_through_restarts_and_not_while_the_daemon_is_down() {
    let dir = tempdir().unwrap();
    import(&mut open(&dir), "a", &simple(0, 1)).unwrap();
    for day in 0..30 {
        let store = run(&dir, (1000 + day) * DAY, 1);
        assert_eq!(samples(&store), (day + 1).min(25) as f64);
        assert_eq!(has_import(&store), day < 25);
    }
}

#[test]
fn without_its_ages_a_store_keeps_history_no_shorter() {
    for (lost, kept) in [
        (&["births", "running-time"][..], 26.0),
        (&["births"], 26.0),
        (&["running-time"], 30.0),
    ] {
        let dir = tempdir().unwrap();
        assert_eq!(samples(&run(&dir, 0, 20)), 20.0);
        for name in lost {
            fs::write(dir.path().join(name), "damaged").unwrap();
        }
        assert_eq!(samples(&run(&dir, 400 * DAY, 10)), kept, "{lost:?}");
    }
}

#[test]
fn a_retired_store_shares_the_size_limit_until_it_has_aged_away() {
    let (dir, (waits, _)) = (tempdir().unwrap(), two_shards());
    let mut store = open(&dir);
    store.keep_pruning(open(&waits));
    run_for(&mut store, DAY - 10);
    assert_eq!(samples(&store.retired[0]), 7.0);
    assert!(store.max_bytes() < LIMITS.max_bytes);

    drop(store);
    let mut store = open(&dir);
    store.keep_pruning(open(&waits));
    run_for(&mut store, 11);
    assert!(!waits.path().exists());
    assert_eq!(store.max_bytes(), LIMITS.max_bytes);
}
