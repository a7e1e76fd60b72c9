mod crashes;
mod cursors;
mod imports;
mod rollups;

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::PathBuf};

use flame_profile::{Frame, FrameKind, StackId};
use flame_proto::v1::LabelFilter;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use tempfile::{TempDir, tempdir};

use super::{manifest::Manifest, *};

const HOUR: i64 = 3600;
const LIMITS: Limits = Limits {
    retention: Duration::from_secs(24 * 3600),
    max_bytes: 1 << 30,
};

/// (pid, frames from the root, samples, time)
type Sample = (u8, Vec<u32>, u32, u32);

fn seconds(start: i64, end: i64) -> Span {
    Span {
        start: start * SECOND,
        end: end * SECOND,
    }
}

fn window(start: i64, samples: &[Sample]) -> Window {
    let mut profile = Profile::cpu();
    profile.duration = Some(Duration::from_secs(10));
    for (pid, frames, count, time) in samples {
        let mut stack = StackId::EMPTY;
        for &seed in frames {
            let kinds = [FrameKind::Native, FrameKind::Kernel, FrameKind::Marker];
            let frame = Frame {
                function: profile.intern_name(&format!("fn;\n{}é", seed / 2)),
                module: profile.intern_name(["", "libc.so.6"][seed as usize % 2]),
                file: profile.intern_name(["", "a.c", "b.c"][seed as usize % 3]),
                line: seed % 4,
                offset: (seed % 5 == 0).then_some(seed),
                kind: kinds[seed as usize % 3],
                inlined: seed % 7 == 0,
            };
            let frame = profile.intern_frame(frame);
            stack = profile.push(stack, frame);
        }
        let labels = profile.intern_labels([("pid", &*pid.to_string()), ("comm", "app")]);
        profile.add(labels, stack, &[(*count).into(), (*time).into()]);
    }
    let stats = SampleStats {
        samples: profile.total(0) as u64,
        lost_samples: 1,
        ..Default::default()
    };
    Window {
        span: seconds(start, start + 10),
        resolution: Duration::from_secs(10),
        profile,
        labels: BTreeMap::new(),
        stats,
    }
}

fn simple(start: i64, count: u32) -> Window {
    window(start, &[(1, vec![1, 2, count], count, count * 50)])
}

/// A window of new names that compress badly.
fn noisy(round: u32, samples: u32) -> Window {
    let noise = |n: u32| n.wrapping_mul(2_654_435_761).rotate_left(n % 32);
    let rows = (round * samples..(round + 1) * samples).map(|n| (1, vec![noise(n)], 1, 1));
    window(i64::from(round) * 10, &rows.collect::<Vec<_>>())
}

fn describe(profile: &Profile) -> BTreeMap<String, Vec<f64>> {
    let frame = |id| {
        let frame = profile.frame(id);
        let names = [frame.function, frame.module, frame.file].map(|name| profile.name(name));
        (names, frame.line, frame.offset, frame.kind, frame.inlined)
    };
    let rows = profile.rows().map(|row| {
        let frames: Vec<_> = profile.frames_leaf_first(row.stack).map(frame).collect();
        let labels: BTreeMap<_, _> = profile.labels(row.labels).collect();
        (format!("{labels:?} {frames:?}"), row.values.to_vec())
    });
    rows.collect()
}

fn query(start: i64, end: i64, labels: &[(&str, &str)]) -> Query {
    let filters = labels.iter().map(|&(key, value)| LabelFilter {
        key: key.into(),
        values: vec![value.into()],
        ..Default::default()
    });
    Query {
        range: seconds(start, end),
        filters: filters.map(|filter| filter.try_into().unwrap()).collect(),
        slices: 0,
        whole_stacks: false,
        overview: false,
        label_keys: Vec::new(),
    }
}

fn sum(snapshot: &Snapshot, start: i64, end: i64) -> Answer {
    snapshot.answer(&query(start, end, &[]))
}

fn roll_up(store: &mut Store) {
    for job in store.rollup_jobs() {
        store.add_rollup(job.run().unwrap());
    }
}

fn samples(store: &Store) -> f64 {
    sum(&store.snapshot(), 0, 1000 * HOUR).profile.total(0)
}

fn open(dir: &TempDir) -> Store {
    Store::open(dir.path(), LIMITS).unwrap()
}

/// A closed store with a shard of 1 + 2 samples and a later one of 4, and the first one's folder.
fn two_shards() -> (TempDir, PathBuf) {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    for (start, count) in [(0, 1), (10, 2), (2 * HOUR, 4)] {
        store.append(&simple(start, count)).unwrap();
    }
    let first = dir.path().join("windows/0");
    (dir, first)
}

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
        ("format", "has format 2"),
        ("notes.txt", "neither empty nor"),
    ] {
        let dir = tempdir().unwrap();
        fs::write(dir.path().join(file), "2\n").unwrap();
        let error = Store::open(dir.path(), LIMITS).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert_eq!(fs::read(dir.path().join(file)).unwrap(), b"2\n");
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
fn shards_past_the_retention_are_deleted_only_by_a_trusted_clock() {
    let (dir, first) = two_shards();
    let mut store = open(&dir);
    store.prune(None);
    store.prune(Some((24 * HOUR + 20) * SECOND));
    assert_eq!(samples(&store), 7.0);
    let earlier = store.snapshot();
    store.prune(Some((24 * HOUR + 21) * SECOND));
    assert_eq!(samples(&store), 4.0);
    assert_eq!(sum(&earlier, 0, 20).windows, 0);
    assert!(!first.exists());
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
        store.prune(None);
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
            let database = database::Database::open(db).unwrap();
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

/// What `tests/store-v1` holds. That folder is never written anew: users have stores like it.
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
