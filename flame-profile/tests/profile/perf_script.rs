use std::num::NonZeroUsize;
use std::time::Duration;

use flame_profile::formats::{self, Loaded, MAX_DEPTH, ReadError, ReadOptions};
use flame_profile::select::{GroupBy, Selection};
use flame_profile::{Metric, Unit, View};

use crate::fold_with;

const HEADER: &str = "shop  4107  8120.000250:     250000 cpu-clock: \n";
const FRAMES: &str =
    "\t          401100 pay+0x1c (/opt/shop)\n\t          401240 main+0x25 (/opt/shop)\n";

fn try_read(text: &[u8], change: impl Fn(&mut ReadOptions)) -> Result<Loaded, ReadError> {
    let mut options = ReadOptions::default();
    change(&mut options);
    formats::read(text, &options)
}

fn read(text: &str) -> Loaded {
    try_read(text.as_bytes(), |_| {}).unwrap()
}

fn fold_under(loaded: &Loaded, root: GroupBy) -> String {
    let mut selection = Selection::default();
    selection.group_by = vec![root];
    let mut view = View::default();
    (view.metric, view.lines) = (loaded.folding_metric, true);
    fold_with(&selection.apply(&loaded.profile), &view)
}

fn warnings(loaded: &Loaded) -> Vec<String> {
    loaded.warnings.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn collapse(text: &str, root: GroupBy) -> String {
    let loaded = read(text);
    assert_eq!(loaded.warnings, [], "{text}");
    fold_under(&loaded, root)
}

/// What a frame with this text after its address is called.
fn name_of(frame: &str, change: impl Fn(&mut ReadOptions)) -> String {
    let text = format!("java  4107  8120.000250: cycles: \n\t          401100 {frame}\n");
    let folded = fold_under(&try_read(text.as_bytes(), change).unwrap(), GroupBy::Comm);
    folded["java".len()..folded.len() - " 1\n".len()]
        .trim_start_matches(';')
        .into()
}

#[test]
fn every_layout_of_the_header_is_read() {
    for (header, root, weight) in [
        (
            "shop  4107  8120.000250:     250000 cpu-clock:pppH: ",
            "shop-?/4107",
            250_000,
        ),
        (
            "shop  4100/4107  [003]  8120.000250123:          7 cycles:u: ",
            "shop-4100/4107",
            7,
        ),
        (
            "shop  4107 [003] U      8120.000250: 12345678901 cycles: ",
            "shop-?/4107",
            12_345_678_901_u64,
        ),
        (
            "shop  4107 2026-12-24 10:00:00.000250  8120.000250: cycles: ",
            "shop-?/4107",
            1,
        ),
        (
            "shop  4107 [001]  8120.000250: sched:sched_switch: a:1 [120] S ==> b:2 [120]",
            "shop-?/4107",
            1,
        ),
        (
            "shop  4107  8120.000250:         20 page-faults:     7f057c355b60 table+0x0 (/opt/shop)",
            "shop-?/4107",
            20,
        ),
        (
            "shop\t4100/4107 [003] 8120.000250: 9 cpu-cycles:",
            "shop-4100/4107",
            9,
        ),
        ("shop 12 1.5: 9 cycles:", "shop-?/12", 9),
        (
            ":-1    -1 [000]  8120.000250:          3 cycles: ",
            ":-1-?/-1",
            3,
        ),
        (
            "shop  4107  8120.000250:     250000 ",
            "shop-?/4107",
            250_000,
        ),
        ("shop  4107 cycles: ", "shop-?/4107", 1),
        ("shop  4107     250000 ", "shop-?/4107", 250_000),
        ("shop     250000 cycles: ", "shop-?/?", 250_000),
        ("shop [003] ", "shop-?/?", 1),
        ("worker 2 ", "worker_2-?/?", 1),
        (
            "worker 2  8120.000250:     250000 cycles: ",
            "worker_2-?/?",
            250_000,
        ),
        (" 4107  8120.000250: ", "[no comm]-?/4107", 1),
    ] {
        assert_eq!(
            collapse(&format!("{header}\n{FRAMES}\n").repeat(2), GroupBy::Tid),
            format!("{root};main;pay {}\n", 2 * weight),
            "{header}"
        );
    }
}

#[test]
fn a_thread_may_have_any_name() {
    let names = "q|7|dd|pool 3 io|[NET 2]|job 12345|a 1/2|a [001]|v 1.5: x|tmux: server|#1|kworker/0:1|größe|U|K 9 U";
    for comm in names.split('|') {
        let root = comm.replace(' ', "_");
        for fields in [
            "    41  8120.000250: cycles: ",
            "    41 cycles: ",
            "    41 ",
        ] {
            if comm.starts_with('#') && !fields.contains('.') {
                continue;
            }
            let chained = format!("{comm}{fields}\n{FRAMES}\n").repeat(2);
            assert_eq!(
                collapse(&chained, GroupBy::Tid),
                format!("{root}-?/41;main;pay 2\n")
            );
            let flat = format!("{comm:>16}{fields}     55d9e4bd8149 pay (/opt/shop)\n").repeat(2);
            assert_eq!(
                collapse(&flat, GroupBy::Tid),
                format!("{root}-?/41;pay 2\n")
            );
        }
    }
}

#[test]
fn samples_need_no_header_or_no_frames() {
    let chained = format!("\n{FRAMES}\n").repeat(2);
    assert_eq!(collapse(&chained, GroupBy::Comm), "main;pay 2\n");
    let flat = "     55d9e4bd8149 pay\n ffffffff823dd7a4 read\n";
    assert_eq!(collapse(flat, GroupBy::Comm), "pay 1\nread 1\n");
    assert_eq!(collapse(HEADER, GroupBy::Comm), "shop 250000\n");
    assert_eq!(
        collapse(&"shop  4107 cycles: \n".repeat(3), GroupBy::Comm),
        "shop 3\n"
    );
}

#[test]
fn modules_may_have_any_path() {
    for (frame, name) in [
        ("f+0x1 (/opt/My App (x86)/a.so)", "f"),
        ("f(int) (/opt/a :)/b.so)", "f"),
        (
            "Slot<void (int)>::f (/usr/lib/libstdc++.so.6)",
            "Slot<void (int)>::f",
        ),
        ("f(int)", "f"),
        ("f+0x1 (inlined)", "f"),
        ("[unknown] (/opt/My App (x86)/a b.so)", "[a b.so]"),
        ("[unknown] (/opt/a (b/c.so)", "[c.so]"),
        ("[unknown] (/opt/shop (deleted))", "[shop]"),
        ("[unknown] (/opt/shop+0x1100)", "[shop]"),
        ("[unknown] ([unknown])", "[unknown]"),
        ("(/opt/shop)", "[shop]"),
        ("(int, char) (/opt/shop)", ""),
    ] {
        assert_eq!(name_of(frame, |_| {}), name, "{frame}");
    }
    let with_address = |frame| name_of(frame, |it| it.addresses = true);
    assert_eq!(with_address("[unknown] (/opt/shop)"), "[shop <401100>]");
    assert_eq!(with_address("[unknown] ([unknown])"), "[unknown <401100>]");
}

#[test]
fn kernel_and_jit_frames_are_marked_unless_that_is_turned_off() {
    for (module, suffix) in [
        ("[kernel.kallsyms]", "_[k]"),
        ("/lib/modules/6.1/xfs.ko.xz", "_[k]"),
        ("/boot/vmlinux-6.1", "_[k]"),
        ("/tmp/perf-41.map", "_[j]"),
        ("/tmp/jitted-41-7.so", "_[j]"),
        ("/home/vmlinux/shop", ""),
    ] {
        let frame = format!("f+0x1 ({module})");
        assert_eq!(name_of(&frame, |_| {}), format!("f{suffix}"));
        let unmark = |it: &mut ReadOptions| (it.unmarked_kernel, it.unmarked_jit) = (true, true);
        assert_eq!(name_of(&frame, unmark), "f");
    }
}

#[test]
fn only_a_java_process_has_classes() {
    let frame = "\t    7f89cc45c5c3 La/B;::f->La/C;::g+0x4b (/tmp/perf-41.map)\n";
    let text = format!("java    41 cycles: \n{frame}\nshop    42 cycles: \n{frame}");
    assert_eq!(
        collapse(&text, GroupBy::Comm),
        "java;a/B:::f_[j];a/C:::g_[i] 1\nshop;La/B:::f_[j];La/C:::g_[i] 1\n"
    );
}

#[test]
fn source_lines_join_their_frames_and_other_extras_are_passed_over() {
    let text = format!(
        "shop  4107  8120.000100: PERF_RECORD_COMM exec: shop:4107/4107\nPERF_RECORD_FINISHED_ROUND\n\
         {HEADER}\t          401100 pay+0x1c\n  pay.c:14 (inlined)\n\
         \t          401240 run+0x25 (/opt/shop)\n  shop[1240]\n\
         \t          401380 main+0x2e (/opt/shop)\n  ??:0\n ABI:2    AX:0x1 \n|14      total += 1;\n\
         shop  4107  8120.000500:          1 cpu-clock:      55d9e4bd8149 pay+0x1 (/opt/shop) ilen: 3 insn: 48 89 e5\n"
    );
    assert_eq!(
        collapse(&text, GroupBy::Comm),
        "shop;main;run;pay (pay.c:14) 250000\nshop;pay 1\n"
    );
}

#[test]
fn samples_and_periods_are_columns_of_their_own() {
    let columns = |event: &str| {
        let loaded = read(&HEADER.replace("cpu-clock", event).repeat(3));
        let profile = loaded.profile;
        assert_eq!([profile.total(0), profile.total(1)], [3.0, 750_000.0]);
        assert_eq!(
            (&profile.metrics()[0], loaded.folding_metric),
            (&Metric::samples(), 1)
        );
        profile.metrics()[1].clone()
    };
    assert_eq!(columns("task-clock:u"), Metric::time());
    assert_eq!(columns("cpu-clock/freq=99/"), Metric::time());
    let cycles = Metric {
        name: "cycles".into(),
        unit: Unit::Count,
    };
    assert_eq!(columns("cpu_core/cycles/Pu"), cycles);
    let without_periods = read(&format!("shop  4107 cycles: \n{FRAMES}")).profile;
    assert_eq!(without_periods.metrics(), [Metric::samples()]);
}

#[test]
fn the_default_event_has_the_most_samples_on_all_kinds_of_core_in_any_order() {
    let mut events = [
        "faults",
        "faults",
        "cpu_atom/cycles/P",
        "cpu_core/cycles:u/",
        "cpu_core/cycles/P",
        "cpu_core/instructions/P",
    ];
    for keeps_order in [false, true].repeat(events.len()) {
        events.rotate_left(usize::from(keeps_order));
        let text = String::from_iter(
            events
                .iter()
                .map(|it| HEADER.replace("cpu-clock", it) + FRAMES),
        );
        let profile = try_read(text.as_bytes(), |it| it.keep_order = keeps_order)
            .unwrap()
            .profile;
        assert_eq!(
            (profile.total(0), &*profile.metrics()[1].name),
            (3.0, "cycles")
        );
        assert_eq!(profile.steps().count(), if keeps_order { 3 } else { 1 });
    }
    let idle = HEADER.replace("250000 cpu-clock", "     0 faults");
    let profile = read(&[&idle, &idle, HEADER].concat()).profile;
    assert_eq!(profile.metrics()[1], Metric::time());
}

#[test]
fn one_event_is_kept_and_the_others_are_counted() {
    let events = ["io:open", "io:close", "io:close", "cycles:u", "cycles:k"];
    let text = events
        .map(|it| HEADER.replace("cpu-clock", it) + FRAMES)
        .concat();
    assert_eq!(
        warnings(&read(&text)),
        [
            "kept the event cycles and left out 1 sample of io:open, 2 samples of io:close; \
             choose another with --event-filter"
        ]
    );
    let filtered = |event: &str| try_read(text.as_bytes(), |it| it.event = Some(event.into()));
    for (event, samples) in [
        ("io:close", 2.0),
        ("io", 3.0),
        ("cycles", 2.0),
        ("cycles:k", 1.0),
    ] {
        assert_eq!(
            filtered(event).unwrap().profile.total(0),
            samples,
            "{event}"
        );
    }
    let error = filtered("cycle").unwrap_err().to_string();
    assert!(
        error.starts_with("it has no samples of cycle, only 1 sample of io:open"),
        "{error}"
    );
}

#[test]
fn times_give_a_duration_and_an_order() {
    let at = |times: [&str; 3]| {
        times
            .map(|it| HEADER.replace("000250", it) + FRAMES)
            .concat()
    };
    let text = at(["000250", "000500", "001000"]);
    let profile = try_read(text.as_bytes(), |it| it.keep_order = true)
        .unwrap()
        .profile;
    assert_eq!(profile.duration, Some(Duration::from_millis(1)));
    let times: Vec<_> = profile
        .steps()
        .map(|step| step.at.unwrap().as_micros())
        .collect();
    assert_eq!(times, [0, 250, 750]);
    assert_eq!(
        read(&at(["000000", "000251", "000249"])).profile.duration,
        None
    );
    assert_eq!(read(HEADER).profile.duration, None);
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_result() {
    let clean = format!("{HEADER}{FRAMES}\n").repeat(2);
    let marked = format!("\u{feff}{clean}");
    let forms: [Vec<u8>; 10] = [
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace('\n', "\n\n").into(),
        clean.replace("\n\n", "\n").into(),
        clean.replace('\t', "        ").into(),
        clean.replace("\t          ", "  ").into(),
        clean.replace("shop  ", "\u{feff}shop  ").into(),
        format!("# cmdline : perf record -F 99 x:\n#\n{}", clean.trim_end()).into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        let loaded = try_read(form, |_| {}).unwrap();
        assert_eq!(
            (&*fold_under(&loaded, GroupBy::Comm), loaded.warnings),
            ("shop;main;pay 500000\n", vec![]),
            "form {index}"
        );
    }
    let invalid = [HEADER.as_bytes(), b"\t          401100 a\xffb (/opt/shop)"].concat();
    let loaded = try_read(&invalid, |_| {}).unwrap();
    assert_eq!(
        fold_under(&loaded, GroupBy::Comm),
        "shop;a\u{fffd}b 250000\n"
    );
}

#[test]
fn stray_lines_are_counted_and_join_no_stack() {
    let (pay, main) = FRAMES.split_at(FRAMES.find("\n").unwrap() + 1);
    for (text, count, line) in [
        (
            format!("Warning:\nProcessed 12 events: 3 lost\n\n{HEADER}{FRAMES}"),
            "2 malformed lines",
            1,
        ),
        (
            format!("{HEADER}{pay}Check IO overload!\n{main}"),
            "1 malformed line",
            3,
        ),
        (
            format!("{HEADER}{FRAMES}\nshop  41?!\n{FRAMES}"),
            "3 malformed lines",
            5,
        ),
        (
            format!("{FRAMES}\n{HEADER}{FRAMES}"),
            "2 malformed lines",
            1,
        ),
    ] {
        let loaded = read(&text);
        assert_eq!(
            fold_under(&loaded, GroupBy::Comm),
            "shop;main;pay 250000\n",
            "{text}"
        );
        let warning = warnings(&loaded).concat();
        assert!(
            warning.starts_with(&format!("skipped {count}, starting at line {line}:")),
            "{warning}"
        );
    }
}

#[test]
fn lost_records_are_counted() {
    let lost = "shop  4107  8120.000300: PERF_RECORD_LOST lost 21\n".repeat(2);
    let loaded = read(&format!("{HEADER}{FRAMES}\n{lost}"));
    assert!(warnings(&loaded)[0].starts_with("perf lost 42 records"));
}

#[test]
fn a_stack_past_the_limit_is_refused_in_any_thread() {
    let text = format!("{HEADER}{}", "\t               1 f\n".repeat(MAX_DEPTH + 1));
    let error = try_read(text.as_bytes(), |it| it.threads = NonZeroUsize::new(3)).unwrap_err();
    assert!(matches!(error, ReadError::TooDeep { line, .. } if line == MAX_DEPTH as u64 + 2));
}
