//! Storing and summing windows, their retention, and damage.

use super::*;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: ProptestConfig::default().cases / 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_range_is_the_sum_of_its_windows_whatever_the_clock_and_restarts_did(
        windows in vec((
            2 * HOUR - 40..2 * HOUR + 20,
            vec((0..3_u8, vec(0..12_u32, 0..6), 1..1000_u32, any::<u32>()), 0..12),
            prop::bool::weighted(0.2),
        ), 1..8),
        from in 2 * HOUR - 50..2 * HOUR,
    ) {
        let dir = tempdir().unwrap();
        let mut store = open(&dir);
        let mut expected = Profile::cpu();
        let mut count = 0;
        for (start, samples, restart) in windows {
            let window = window(start, &samples);
            store.append(&window).unwrap();
            if (from..from + 45).contains(&(start + 5)) {
                expected.merge(&window.profile);
                count += 1;
            }
            if restart {
                drop(store);
                store = open(&dir);
            }
        }
        let answer = sum(&store.snapshot(), from, from + 45);
        prop_assert_eq!(answer.warnings, [""; 0]);
        prop_assert_eq!(describe(&answer.profile), describe(&expected));
        prop_assert_eq!(answer.profile.duration, Some(Duration::from_secs(10 * count)));
        prop_assert_eq!((answer.windows, answer.stats.lost_samples), (count, count));
    }
}

#[test]
fn a_window_belongs_to_the_range_that_holds_its_midpoint() {
    let (dir, _) = two_shards();
    let store = open(&dir);
    let snapshot = store.snapshot().with_open_window(simple(20, 8));
    let total = |start, end| sum(&snapshot, start, end).profile.total(0);
    let totals = [total(0, 5), total(5, 15), total(15, 25), total(25, 26)];
    assert_eq!(totals, [0.0, 1.0, 2.0, 8.0]);
    let answer = sum(&snapshot, 7, 22);
    assert_eq!(answer.resolved, Some(seconds(10, 20)));
    assert_eq!(seconds(7, 22).without(answer.covered), []);
}

#[test]
fn a_snapshot_does_not_count_its_open_window_again_once_that_is_stored() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    store.append(&simple(0, 1)).unwrap();
    let snapshot = store.snapshot().with_open_window(simple(10, 2));
    store.append(&simple(10, 2)).unwrap();
    assert_eq!(sum(&snapshot, 0, 20).profile.total(0), 3.0);
}

#[test]
fn filters_see_the_labels_of_the_row_and_of_the_daemon_at_the_time() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    for (start, release) in [(0, "old"), (10, "new")] {
        let mut window = window(start, &[(1, vec![1], 1, 1), (2, vec![1], 2, 2)]);
        window.labels.insert("release".into(), release.into());
        store.append(&window).unwrap();
    }
    let answer = store
        .snapshot()
        .answer(&query(0, 20, &[("pid", "2"), ("release", "old")]));
    assert_eq!((answer.profile.total(0), answer.stats.samples), (2.0, 6));
}

#[test]
fn restarts_go_on_with_the_same_shard() {
    let dir = tempdir().unwrap();
    for round in 0..5 {
        open(&dir).append(&simple(round * 10, 3)).unwrap();
    }
    let store = open(&dir);
    assert_eq!((store.shards.len(), samples(&store)), (1, 15.0));
}

#[test]
fn reading_a_shard_again_and_again_does_not_grow_it() {
    let (dir, _) = two_shards();
    let store = open(&dir);
    let mut sizes = Vec::new();
    for _ in 0..30 {
        assert_eq!(samples(&store), 7.0);
        sizes.push(store.bytes());
    }
    assert!(sizes[29] <= sizes[5] + (128 << 10), "{sizes:?}");
}

#[test]
fn windows_larger_than_a_segment_survive_a_restart() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    for round in 0..3 {
        store.append(&noisy(round, 10_000)).unwrap();
    }
    drop(store);
    assert_eq!(samples(&open(&dir)), 30_000.0);
}

#[test]
fn a_window_that_a_crash_kept_out_of_the_manifest_is_found() {
    let dir = tempdir().unwrap();
    let shard = dir.path().join("windows/0");
    open(&dir).append(&simple(0, 1)).unwrap();
    let stale = Manifest::read(&shard).unwrap();
    open(&dir).append(&simple(10, 2)).unwrap();
    stale.write(&shard).unwrap();
    assert_eq!(samples(&open(&dir)), 3.0);
}

#[test]
fn a_second_user_of_a_store_is_refused() {
    let dir = tempdir().unwrap();
    let _first = open(&dir);
    let second = Store::open(dir.path(), LIMITS);
    assert!(matches!(second, Err(OpenError::Locked(_))));
}

#[test]
fn a_newer_store_and_a_foreign_folder_are_refused_untouched() {
    for (file, expected) in [
        ("format", "has format 3"),
        ("notes.txt", "neither empty nor"),
    ] {
        let dir = tempdir().unwrap();
        fs::write(dir.path().join(file), "3\n").unwrap();
        let error = Store::open(dir.path(), LIMITS).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert_eq!(fs::read(dir.path().join(file)).unwrap(), b"3\n");
    }
}

#[test]
fn history_is_private_even_in_a_public_folder() {
    let (dir, _) = two_shards();
    for name in ["windows", "rollups", "imports", "damaged"] {
        let mode = dir
            .path()
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o700);
    }
}

#[test]
fn the_oldest_shards_give_way_to_the_size_limit() {
    let dir = tempdir().unwrap();
    let limits = Limits {
        max_bytes: 256 << 10,
        ..LIMITS
    };
    let mut store = Store::open(dir.path(), limits).unwrap();
    for round in 0..30 {
        store.append(&noisy(round, 1000)).unwrap();
        store.prune(Duration::ZERO);
        assert!(store.bytes() <= limits.max_bytes, "{}", store.bytes());
    }
    let kept = store.snapshot().span().unwrap();
    assert!(kept.start > 0 && kept.start < 280 * SECOND, "{kept:?}");
    assert_eq!(kept.end, 300 * SECOND);
    assert_eq!(
        samples(&store),
        ((kept.end - kept.start) / SECOND * 100) as f64
    );
}

#[test]
fn a_damaged_shard_is_set_aside_and_the_rest_is_served() {
    let damages: [fn(&Path); 4] = [
        |db| fs::write(db.join("db"), "").unwrap(),
        |db| fs::write(db.join("db"), [0xa5; 600_000]).unwrap(),
        |db| fs::remove_dir_all(db).unwrap(),
        |db| {
            let database = Arc::new(database::Database::open(db).unwrap());
            let mut value = database.get(1).unwrap().unwrap().to_vec();
            value[20] ^= 1;
            database.put(1, &value).unwrap();
        },
    ];
    for damage in damages {
        let (dir, first) = two_shards();
        damage(&first.join("db"));
        for _restart in 0..2 {
            let store = open(&dir);
            let answer = sum(&store.snapshot(), 0, 3 * HOUR);
            assert_eq!((answer.profile.total(0), answer.windows), (4.0, 1));
            assert!(
                answer.warnings[0].ends_with("damaged/0"),
                "{:?}",
                answer.warnings
            );
            assert!(answer.is_incomplete);
            assert_eq!(store.damaged_shards(), 1);
        }
        assert!(!first.exists() && dir.path().join("damaged/0/manifest").exists());
    }
}

#[test]
fn writing_goes_on_in_a_new_shard_when_the_newest_is_damaged() {
    let (dir, _) = two_shards();
    fs::write(dir.path().join("windows/7200/db/db"), "").unwrap();
    let mut store = open(&dir);
    store.append(&simple(2 * HOUR + 10, 8)).unwrap();
    assert_eq!((samples(&store), store.damaged_shards()), (11.0, 1));
}

#[test]
fn a_damaged_manifest_is_made_anew() {
    let (dir, first) = two_shards();
    fs::write(first.join("manifest"), [7; 40]).unwrap();
    assert_eq!(samples(&open(&dir)), 7.0);
    assert_eq!(Manifest::read(&first).unwrap().windows, 2);
}
