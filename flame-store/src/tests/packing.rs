use super::*;

/// A closed shard that fills several packs, and what is in the store.
fn filled(dir: &TempDir) -> (Store, BTreeMap<String, Vec<f64>>) {
    let mut store = open(dir);
    for window in (0..70)
        .map(|it| noisy(it, 400))
        .chain([simple(2 * HOUR, 4)])
    {
        store.append(&window).unwrap();
    }
    let all = windows_of(&store);
    (store, all)
}

/// The range cuts a minute, so no roll-up can answer.
fn windows_of(store: &Store) -> BTreeMap<String, Vec<f64>> {
    let answer = store.snapshot().answer(&Query {
        whole_stacks: true,
        ..query(1, 3 * HOUR, &[])
    });
    assert_eq!((answer.resolution.as_secs(), answer.windows), (10, 71));
    assert_eq!(answer.warnings, [""; 0]);
    describe(&answer.profile)
}

#[test]
fn a_packed_shard_is_smaller_and_has_every_window_even_without_its_manifest() {
    let dir = tempdir().unwrap();
    let (mut store, all) = filled(&dir);
    let (folder, before) = (dir.path().join("windows/0"), store.shards[0].bytes());
    let mut cursor = store.cursor("sink", Start::Oldest).unwrap();

    roll_up(&mut store);

    assert!(value::read_file(&folder.join("packed")).unwrap().len() > 2);
    assert!(!folder.join("db").exists() && store.shards[0].bytes() < before);
    assert!(windows_of(&store) == all);
    let mut starts = Vec::new();
    while starts.len() < 70 {
        store.aim(&mut cursor);
        // Passing one at a time makes each read start inside a pack.
        let entry = cursor.read().unwrap().swap_remove(0);
        starts.push(entry.window.span.start / SECOND);
        cursor.pass(&entry);
    }
    assert_eq!(starts, Vec::from_iter((0..700).step_by(10)));
    drop(store);
    fs::remove_file(folder.join("manifest")).unwrap();
    assert!(windows_of(&open(&dir)) == all);
}

#[test]
fn a_database_outlives_its_packing_for_as_long_as_a_query_reads_it() {
    let dir = tempdir().unwrap();
    let (mut store, all) = filled(&dir);
    let (shard, mut seen) = (store.shards[0].clone(), 0);

    let read = shard.read(shard.manifest(), Span::ALL, |_, _| {
        roll_up(&mut store);
        store.prune(Duration::ZERO);
        seen += 1;
    });

    assert!(read.is_ok() && seen == 70 && dir.path().join("windows/0/db").exists());
    // As after a crash between the two steps.
    drop((store, shard));
    let mut store = open(&dir);
    store.prune(Duration::ZERO);
    assert!(!dir.path().join("windows/0/db").exists());
    assert!(windows_of(&store) == all);
}

#[test]
fn packing_that_failed_is_tried_again() {
    let dir = tempdir().unwrap();
    let (mut store, all) = filled(&dir);
    let [draft, database] = ["new", "db"].map(|it| dir.path().join("windows/0").join(it));
    fs::create_dir(&draft).unwrap();
    roll_up(&mut store);
    assert!(store.rollups.len() == 1 && database.exists());

    fs::remove_dir(draft).unwrap();
    roll_up(&mut store);

    assert!(store.rollups.len() == 1 && !database.exists() && store.rollup_jobs().is_empty());
    assert!(windows_of(&store) == all);
}

#[test]
fn a_packed_shard_that_lacks_windows_is_set_aside() {
    let (dir, first) = two_shards();
    roll_up(&mut open(&dir));
    let mut manifest = Manifest::read(&first).unwrap();
    manifest.add(seconds(20, 30));
    manifest.write(&first).unwrap();

    let store = open(&dir);
    let answer = everything(&store, true);

    assert_eq!((answer.warnings.len(), store.damaged_shards()), (1, 1));
}
