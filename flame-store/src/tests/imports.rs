//! Imports beside the host's own samples.

use super::*;

pub fn import(store: &mut Store, name: &str, window: &Window) -> Result<(), ImportError> {
    let labels = [("import", name), ("env", "ci")].map(|(key, value)| (key.into(), value.into()));
    let import = Import::new(window.span, false, labels.into(), &window.profile).unwrap();
    store.import(import, 100 * HOUR * SECOND)
}

#[test]
fn imports_are_read_only_by_their_labels_and_never_with_the_hosts_samples() {
    let (dir, _) = two_shards();
    import(&mut open(&dir), "a", &simple(0, 100)).unwrap();
    import(&mut open(&dir), "b", &simple(10, 1000)).unwrap();
    let snapshot = open(&dir).snapshot();
    for (filters, total) in [
        (&[][..], 3.0),
        (&[("comm", "app")], 3.0),
        (&[("env", "")], 3.0),
        (&[("env", "ci")], 1100.0),
        (&[("env", "ci"), ("import", "b"), ("pid", "1")], 1000.0),
        (&[("import", "a"), ("pid", "2")], 0.0),
        (&[("import", "c")], 0.0),
    ] {
        let answer = snapshot.answer(&query(0, 20, filters));
        assert_eq!(answer.profile.total(0), total, "{filters:?}");
    }
    assert_eq!(
        snapshot.answer(&query(10, 20, &[("import", "a")])).windows,
        0
    );
}

#[test]
fn the_same_profile_counts_once_for_a_time_and_its_labels() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    let total = |store: &Store| {
        store
            .snapshot()
            .answer(&query(0, 99, &[("env", "ci")]))
            .profile
            .total(0)
    };
    import(&mut store, "a", &simple(0, 5)).unwrap();
    import(&mut store, "a", &simple(0, 5)).unwrap();
    assert_eq!(
        (total(&store), in_service(&store.imports).count()),
        (5.0, 1)
    );

    // Format 1 kept each copy, and called any numbers samples.
    let mut unstated = simple(0, 5);
    let metrics = [
        flame_profile::Metric::unstated(),
        flame_profile::Metric::time(),
    ];
    unstated
        .profile
        .keep_columns(metrics.into_iter().enumerate());
    import(&mut store, "a", &unstated).unwrap();
    assert_eq!(
        (total(&store), in_service(&store.imports).count()),
        (5.0, 2)
    );

    for (name, window) in [
        ("b", simple(0, 5)),
        ("a", simple(10, 5)),
        ("a", simple(0, 100)),
    ] {
        import(&mut store, name, &window).unwrap();
    }
    assert_eq!(total(&store), 115.0);
}

/// Walking each row to its root would take 20 billion steps.
#[test]
fn a_deep_import_with_a_row_at_each_depth_is_read() {
    let dir = tempdir().unwrap();
    let (mut store, mut deep) = (open(&dir), window(0, &[]));
    let frame = Frame::new(deep.profile.intern_name("f"), FrameKind::Native);
    let (frame, mut stack) = (deep.profile.intern_frame(frame), StackId::EMPTY);
    for _ in 0..200_000 {
        stack = deep.profile.push(stack, frame);
        (deep.profile).add(flame_profile::LabelsId::EMPTY, stack, &[1.0, 1.0]);
    }
    import(&mut store, "a", &deep).unwrap();
    let read = store
        .snapshot()
        .answer(&query(0, 10, &[("import", "a")]))
        .profile;
    assert_eq!((read.total(0), read.stack_count()), (200_000.0, 200_000));
}

#[test]
fn imports_cannot_crowd_out_the_hosts_history() {
    let dir = tempdir().unwrap();
    let limits = Limits {
        max_bytes: 64 << 10,
        ..LIMITS
    };
    let refused = import(
        &mut Store::open(dir.path(), limits).unwrap(),
        "a",
        &noisy(0, 5000),
    );
    assert!(matches!(refused, Err(ImportError::TooLarge)));
}

#[test]
fn an_import_never_hides_the_hosts_samples_of_the_same_label() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    let mut labelled = simple(0, 56);
    labelled.labels.insert("env".into(), "ci".into());
    store.append(&labelled).unwrap();
    import(&mut store, "a", &simple(0, 7)).unwrap();
    let answer = |filters| store.snapshot().answer(&query(0, 10, filters));
    let own = answer(&[("env", "ci")]);
    assert_eq!(own.profile.total(0), 56.0);
    assert!(
        own.warnings[0].contains("import=NAME"),
        "{:?}",
        own.warnings
    );
    assert_eq!(
        answer(&[("env", "ci"), ("import", "a")]).profile.total(0),
        7.0
    );
}

#[test]
fn importing_again_corrects_the_duration_and_the_unit() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    import(&mut store, "a", &simple(0, 7)).unwrap();
    let mut corrected = simple(0, 7);
    (corrected.span, corrected.profile.duration) = (seconds(0, 60), Some(Duration::from_secs(60)));
    let mut metrics = corrected.profile.metrics().to_vec();
    metrics[0].name = "us".into();
    corrected
        .profile
        .keep_columns(metrics.into_iter().enumerate());
    import(&mut store, "a", &corrected).unwrap();

    let until = |end| store.snapshot().answer(&query(0, end, &[("import", "a")]));
    let profile = until(60).profile;
    assert_eq!((profile.total(0), &*profile.metrics()[0].name), (7.0, "us"));
    assert_eq!(profile.duration, corrected.profile.duration);
    assert_eq!(until(10).windows, 0);
}

#[test]
fn no_import_is_read_for_a_client_that_has_left() {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    import(&mut store, "a", &simple(0, 7)).unwrap();
    for filter in [("import", "a"), ("env", "ci")] {
        let asked = Query {
            client: Some(std::sync::Weak::new()),
            ..query(0, 10, &[filter])
        };
        assert_eq!(store.snapshot().answer(&asked).windows, 0);
    }
}
