use flame_profile::select::{GroupBy, Selection};
use flame_profile::{Profile, Unit, View, formats};

use super::{assert_refused, columns, fold_by, load};
use crate::{add_samples, fold, fold_with, parse};

fn varint(value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(value, &mut bytes);
    bytes
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn nested(field: u64, bytes: &[u8]) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

fn numbers(fields: &[(u64, u64)]) -> Vec<u8> {
    fields
        .iter()
        .flat_map(|&(field, value)| number(field, value))
        .collect()
}

const STRINGS: &str = " samples count cpu nanoseconds milliseconds space bytes main parse helper /lib/libz.so a.go tenant";

fn text(word: &str) -> u64 {
    STRINGS.split(' ').position(|it| it == word).unwrap() as u64
}

fn value_type(field: u64, name: &str, unit: &str) -> Vec<u8> {
    nested(field, &numbers(&[(1, text(name)), (2, text(unit))]))
}

/// Lists that are not packed, as Go writes short ones.
fn sample(locations: &[u64], values: &[i64]) -> Vec<u8> {
    let fields = locations
        .iter()
        .map(|id| (1, *id))
        .chain(values.iter().map(|it| (2, *it as u64)));
    nested(2, &numbers(&Vec::from_iter(fields)))
}

/// Location 1 is `main`, 2 is `helper` inlined into `parse`, and 3 and 4 have no names.
fn file(parts: &[Vec<u8>]) -> Vec<u8> {
    let line = |function, line| nested(4, &numbers(&[(1, function), (2, line)]));
    let function = |id, name| nested(5, &numbers(&[(1, id), (2, text(name)), (4, text("a.go"))]));
    let tables = [
        nested(
            3,
            &numbers(&[(1, 1), (2, 0x7000), (4, 0x100), (5, text("/lib/libz.so"))]),
        ),
        nested(4, &[number(1, 1), line(1, 10)].concat()),
        nested(4, &[number(1, 2), line(3, 30), line(2, 20)].concat()),
        nested(4, &numbers(&[(1, 3), (2, 1), (3, 0x7020)])),
        nested(4, &numbers(&[(1, 4), (3, 0xabc)])),
        function(1, "main"),
        function(2, "parse"),
        function(3, "helper"),
    ];
    let strings = STRINGS.split(' ').flat_map(|it| nested(6, it.as_bytes()));
    [parts.concat(), tables.concat(), strings.collect()].concat()
}

fn counted(parts: &[Vec<u8>]) -> Vec<u8> {
    file(&[value_type(1, "samples", "count"), parts.concat()])
}

fn written(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    formats::pprof::write(profile, &View::default(), &mut bytes).unwrap();
    bytes
}

#[test]
fn locations_give_inlined_functions_lines_and_names_for_bare_addresses() {
    let samples = [
        sample(&[2, 1], &[2]),
        sample(&[4, 3], &[1]),
        sample(&[2, 1], &[3]),
    ];
    let mut view = View::default();
    view.lines = true;
    assert_eq!(
        fold_with(&load(counted(&samples)).profile, &view),
        "[libz.so+0x120];[unknown <abc>] 1\nmain (a.go:10);parse (a.go:20);helper (a.go:30)_[i] 5\n"
    );
}

#[test]
fn a_cpu_profile_gets_samples_and_time_and_folds_by_its_own_numbers() {
    let period = [value_type(11, "cpu", "nanoseconds"), number(12, 10_000_000)].concat();
    let cpu = value_type(1, "cpu", "milliseconds");
    let loaded = load(file(&[
        cpu,
        period,
        number(10, 2_000_000_000),
        sample(&[1], &[30]),
    ]));

    assert_eq!(columns(&loaded.profile), ["samples", "cpu", "time"]);
    assert_eq!(
        loaded.profile.rows().next().unwrap().values,
        [3.0, 30.0, 3e7]
    );
    assert_eq!(
        loaded.profile.metrics()[1].unit,
        Unit::Other("milliseconds".into())
    );
    assert_eq!(loaded.folding_metric, 1);
    assert_eq!(loaded.profile.duration.unwrap().as_secs(), 2);
}

#[test]
fn the_default_sample_type_comes_first_and_is_otherwise_the_last() {
    let parts = [value_type(1, "space", "bytes"), sample(&[1], &[2, 64])].concat();
    let last = load(counted(std::slice::from_ref(&parts)));
    let named = load(counted(&[parts, number(14, text("samples"))]));

    assert_eq!(columns(&last.profile), ["space", "samples"]);
    assert_eq!(fold_by(&last.profile, "space"), "main 64\n");
    assert_eq!(columns(&named.profile), ["samples", "space"]);
    assert_eq!((last.folding_metric, named.folding_metric), (0, 0));
}

#[test]
fn labels_that_name_no_process_filter_and_add_no_root() {
    let label = nested(3, &numbers(&[(1, text("tenant")), (3, 7)]));
    let labelled = nested(2, &[numbers(&[(1, 1), (2, 5)]), label].concat());
    let profile = load(counted(&[labelled])).profile;
    let mut selection = Selection::default();
    selection.group_by = vec![GroupBy::Comm];

    assert_eq!(
        profile.label(profile.rows().next().unwrap().labels, "tenant"),
        Some("7")
    );
    assert_eq!(fold(&selection.apply(&profile)), "main 5\n");
}

#[test]
fn frames_that_the_file_asks_to_drop_go_with_their_callees() {
    let profile = load(counted(&[
        sample(&[3, 2, 1], &[1]),
        number(7, text("parse")),
    ]))
    .profile;
    assert_eq!(fold(&profile), "main 1\n");
}

#[test]
fn negative_values_count_as_nothing_with_a_warning() {
    let loaded = load(counted(&[sample(&[1], &[4]), sample(&[3], &[-9])]));
    assert_eq!(fold(&loaded.profile), "main 4\n");
    assert!(
        loaded.warnings[0]
            .to_string()
            .contains("negative values in 1 of")
    );
}

#[test]
fn a_broken_structure_is_refused_with_its_cause() {
    assert_refused(counted(&[sample(&[9], &[1])]), "location 9 is missing");
    assert_refused(
        counted(&[sample(&[1], &[1, 2])]),
        "2 values for 1 sample types",
    );
    assert_refused(
        counted(&[sample(&[1], &[1]), number(14, 99)]),
        "string 99 is missing",
    );
    assert_refused(counted(&[]), "no stacks");
    assert_refused(counted(&[vec![0x12], varint(1 << 40)]), "limit of 32 MiB");
    let whole = counted(&[sample(&[1], &[1])]);
    assert_refused(&whole[..whole.len() - 1], "ends in the middle");
}

#[test]
fn roots_that_were_made_from_labels_are_not_doubled() {
    let mut profile = Profile::cpu();
    add_samples(
        &mut profile,
        &[("comm", "shop"), ("pid", "7")],
        100.0,
        "[truncated];main 3",
    );
    let grouped = |profile: &Profile, group_by: &[GroupBy]| {
        let mut selection = Selection::default();
        selection.group_by = group_by.into();
        selection.apply(profile)
    };
    let read = load(written(&grouped(&profile, &[GroupBy::Host, GroupBy::Pid]))).profile;

    assert_eq!(
        fold(&grouped(&read, &[GroupBy::Comm])),
        "shop;[truncated];main 3\n"
    );
}

#[test]
fn a_deep_stack_is_written_and_read() {
    let profile = parse(&format!("{}leaf 1", "f;".repeat(100_000)));
    assert_eq!(fold(&load(written(&profile)).profile), fold(&profile));
}

#[test]
fn samples_are_derived_only_from_whole_periods() {
    for (period, time, count) in [
        (1_000_000, 7_000_000, Some(7.0)),
        (1_000_000, 7_300_000, None),
        (1, 7_000_000, None),
    ] {
        let types = [1, 11].map(|field| value_type(field, "cpu", "nanoseconds"));
        let parts = [types.concat(), number(12, period), sample(&[1], &[time])];
        let profile = load(file(&parts)).profile;
        let column = profile.metric_index("time").unwrap();
        assert_eq!(profile.sample_count(column), count);
    }
}

#[test]
fn builds_and_fingerprints_are_kept() {
    use flame_profile::{Frame, FrameKind, LabelsId, Profile, StackId, View, formats};
    let mut profile = Profile::cpu();
    for (build, fingerprint) in [("aa", 0x0bad_c0de), ("bb", 7)] {
        let mut frame = Frame::new(profile.intern_name("[app+0x10]"), FrameKind::Native);
        (frame.module, frame.build) = (profile.intern_name("app"), profile.intern_name(build));
        frame.fingerprint = fingerprint;
        let frame = profile.intern_frame(frame);
        let stack = profile.push(StackId::EMPTY, frame);
        profile.add(LabelsId::EMPTY, stack, &[1.0, 1.0]);
    }
    let mut file = Vec::new();
    formats::pprof::write(&profile, &View::default(), &mut file).unwrap();
    let again = formats::read(&file[..], &Default::default())
        .unwrap()
        .profile;
    let kept = again
        .frame_table()
        .map(|it| (again.name(it.build), it.fingerprint));
    assert_eq!(Vec::from_iter(kept), [("aa", 0x0bad_c0de), ("bb", 7)]);
}
