use super::*;

/// (position, windows, samples) of each entry up to the end.
fn read_all(store: &Store, cursor: &mut Cursor) -> Vec<(u64, u64, f64)> {
    let mut read = Vec::new();
    for _ in 0..20 {
        store.aim(cursor);
        for entry in cursor.read().unwrap_or_default() {
            read.push((entry.position, entry.windows, entry.window.profile.total(0)));
            cursor.pass(&entry);
        }
    }
    read
}

fn append(store: &mut Store, start: i64, windows: i64) {
    for nth in 0..windows {
        store.append(&simple(start + nth * 10, 1)).unwrap();
    }
}

#[test]
fn a_cursor_goes_on_where_it_was_left() {
    let (dir, _) = two_shards();
    let mut store = open(&dir);
    let mut cursor = store.cursor("sink", Start::Oldest).unwrap();
    assert_eq!(store.backlog(&cursor.mark()), 3);
    store.aim(&mut cursor);
    let batch = cursor.read().unwrap();
    assert_eq!(
        describe(&batch[1].window.profile),
        describe(&simple(10, 2).profile)
    );
    assert_eq!(cursor.read().unwrap().len(), 2, "reading does not move it");
    cursor.pass(&batch[0]);
    drop((store, cursor));

    let mut store = open(&dir);
    let mut cursor = store.cursor("sink", Start::Now).unwrap();
    assert_eq!(read_all(&store, &mut cursor), [(1, 1, 2.0), (0, 1, 4.0)]);
    store.append(&simple(2 * HOUR + 10, 8)).unwrap();
    assert_eq!(read_all(&store, &mut cursor), [(1, 1, 8.0)]);
    assert_eq!(store.backlog(&cursor.mark()), 0);
}

#[test]
fn a_cursor_that_starts_now_gets_what_is_stored_while_it_is_away() {
    let (dir, _) = two_shards();
    open(&dir).cursor("sink", Start::Now).unwrap();
    let mut store = open(&dir);
    store.append(&simple(2 * HOUR + 10, 8)).unwrap();
    let mut cursor = store.cursor("sink", Start::Now).unwrap();
    assert_eq!(read_all(&store, &mut cursor), [(1, 1, 8.0)]);
}

#[test]
fn windows_that_gave_way_are_read_as_minutes_and_none_twice() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    let mut cursor = store.cursor("sink", Start::Oldest).unwrap();
    append(&mut store, 2 * HOUR, 2);
    assert_eq!(read_all(&store, &mut cursor).len(), 2);
    append(&mut store, 2 * HOUR + 20, 2);
    append(&mut store, 4 * HOUR, 8);
    append(&mut store, 6 * HOUR, 1);
    roll_up(&mut store);
    store.limits.max_bytes = store.bytes() - 1;
    store.prune(Duration::ZERO);
    let expected = [
        (2, 1, 1.0),
        (3, 1, 1.0),
        (0, 6, 6.0),
        (6, 2, 2.0),
        (0, 1, 1.0),
    ];
    assert_eq!(read_all(&store, &mut cursor), expected);
    assert_eq!(cursor.mark().lost_windows(), 0);
}

#[test]
fn windows_that_are_deleted_unread_are_counted() {
    let (dir, _) = two_shards();
    let mut store = open(&dir);
    roll_up(&mut store);
    let mut cursor = store.cursor("sink", Start::Oldest).unwrap();
    run_for(&mut store, 25 * HOUR);
    assert_eq!(read_all(&store, &mut cursor), [(0, 1, 4.0)]);
    assert_eq!(cursor.mark().lost_windows(), 2);
}

#[test]
fn past_a_damaged_shard_every_window_is_read_or_counted() {
    for (is_rolled_up, lost) in [(true, 63), (false, 75)] {
        let dir = tempdir().unwrap();
        let mut store = open(&dir);
        append(&mut store, 0, 3);
        let mut cursor = store.cursor("sink", Start::Now).unwrap();
        append(&mut store, 30, 75);
        append(&mut store, 2 * HOUR, 1);
        if is_rolled_up {
            roll_up(&mut store);
        }
        let file = if is_rolled_up { "packed" } else { "db/db" };
        fs::write(dir.path().join("windows/0").join(file), "").unwrap();
        let read: u64 = read_all(&store, &mut cursor).iter().map(|it| it.1).sum();
        assert_eq!((read, cursor.mark().lost_windows()), (76 - lost, lost));
    }
}

#[test]
fn idle_windows_and_minutes_keep_the_labels_of_their_time() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    let labels = |version: &str| BTreeMap::from([("version".to_owned(), version.to_owned())]);
    for (start, version) in [(0, "1"), (10, "1"), (30, "2"), (2 * HOUR, "3")] {
        let mut idle = window(start, &[]);
        idle.labels = labels(version);
        store.append(&idle).unwrap();
    }
    let first_batch = |store: &mut Store, name| {
        let mut cursor = store.cursor(name, Start::Oldest).unwrap();
        store.aim(&mut cursor);
        Vec::from_iter(cursor.read().unwrap().into_iter().map(|it| it.idle_labels))
    };
    let expected = ["1", "1", "2"].map(|version| Some(labels(version)));
    assert_eq!(first_batch(&mut store, "windows"), expected);
    roll_up(&mut store);
    drop(store);
    fs::remove_dir_all(dir.path().join("windows/0")).unwrap();
    assert_eq!(first_batch(&mut open(&dir), "minutes"), expected[1..]);
}

#[test]
fn a_damaged_cursor_goes_on_from_its_copy_or_counts_what_it_skips() {
    for (damaged, read, lost) in [(&["sink"][..], 2, 0), (&["sink", "sink.copy"], 0, 3)] {
        let dir = tempdir().unwrap();
        let mut store = open(&dir);
        let mut cursor = store.cursor("sink", Start::Now).unwrap();
        append(&mut store, 0, 1);
        read_all(&store, &mut cursor);
        append(&mut store, 10, 2);
        for name in damaged {
            fs::write(dir.path().join("cursors").join(name), "junk").unwrap();
        }
        let mut cursor = store.cursor("sink", Start::Now).unwrap();
        assert_eq!(read_all(&store, &mut cursor).len(), read);
        assert_eq!(cursor.mark().lost_windows(), lost);

        append(&mut store, 30, 1);
        fs::remove_file(dir.path().join("cursors/sink")).unwrap();
        let mut cursor = store.cursor("sink", Start::Now).unwrap();
        assert_eq!(read_all(&store, &mut cursor), [], "deleting it skips");
    }
}
