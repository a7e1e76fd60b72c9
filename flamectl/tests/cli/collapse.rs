use crate::Scratch;

pub const PERF_SCRIPT: &str = "\
pool 3 io  4100/4107   8120.000250:     250000 cpu-clock: 
\tffffffff81a01234 copy_page+0x2c ([kernel.kallsyms])
\t           f4a10 read+0x10 (/usr/lib/libc.so.6)
\t    7f89cc45c5c3 hot+0x4b (/tmp/perf-4100.map)
\t          401240 main+0x25 (/opt/shop)

shop  4200/4200   8120.000500:     250000 cpu-clock: 
\t            31ef [unknown] (/usr/lib/libz.so.1)
\t          401240 main+0x25 (/opt/shop)

shop  4200/4200   8120.000600:          3 faults: 
\t          401240 main+0x25 (/opt/shop)
";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("perf", PERF_SCRIPT);
    scratch
}

#[test]
fn collapse_takes_the_flags_of_the_collapse_scripts() {
    let scratch = scratch();
    for (flags, first_line) in [
        ("", "pool_3_io;main;hot;read;copy_page 250000"),
        (
            "-n 2 --pid",
            "pool_3_io-4100;main;hot;read;copy_page 250000",
        ),
        (
            "--tid",
            "pool_3_io-4100/4107;main;hot;read;copy_page 250000",
        ),
        ("--kernel", "pool_3_io;main;hot;read;copy_page_[k] 250000"),
        ("--jit", "pool_3_io;main;hot_[j];read;copy_page 250000"),
        (
            "--all --metric samples",
            "pool_3_io;main;hot_[j];read;copy_page_[k] 1",
        ),
        ("--addrs --pid=4200", "shop;main;[libz.so.1 <31ef>] 250000"),
        ("--event-filter faults", "shop;main 3"),
        ("--skip-after read", "read;copy_page 250000"),
        (
            "--includeoffset --comm shop",
            "shop;main+0x25;[libz.so.1] 250000",
        ),
        (
            "--hide-system --comm 'pool 3 io'",
            "pool_3_io;main;hot 250000",
        ),
        ("--hide-libraries --comm shop --time", "shop;main 250000"),
    ] {
        let folded = scratch.stdout(&format!("flamectl collapse {flags} perf"));
        assert_eq!(folded.lines().next(), Some(first_line), "{flags}");
    }
}

#[test]
fn pictures_and_tables_count_samples_and_know_the_kernel() {
    let scratch = scratch();
    let top = scratch.json("flamectl top --json --focus hot < perf");
    assert_eq!(
        (&top["metric"], &top["total"]),
        (&"samples".into(), &1.0.into())
    );
    assert_eq!(top["functions"][0]["function"], "copy_page_[k]");
    assert_eq!(
        scratch.stdout("flamectl flamegraph --format folded --comm pool_3_io --pid < perf"),
        "pool_3_io-4100;main;hot_[j];read;copy_page_[k] 1\n"
    );
    assert!(
        scratch
            .stdout("flamectl flamegraph -n 1 < perf")
            .contains("2 samples")
    );
}

#[test]
fn what_was_left_out_is_said_unless_quiet() {
    let scratch = scratch();
    let stderr = |flags| {
        scratch
            .run(&format!("flamectl collapse {flags} perf"))
            .stderr
    };
    assert!(stderr("").contains("left out 1 sample of faults"));
    assert!(stderr("-v").contains("perf: read as perf: 2 samples, 500 µs"));
    assert_eq!(stderr("-q"), "");
}

#[test]
fn a_filter_that_the_file_cannot_answer_is_refused() {
    let scratch = scratch();
    scratch.write(
        "tids",
        &PERF_SCRIPT.replace("4100/", "").replace("4200/", ""),
    );
    scratch.refuses("flamectl top -q tids --pid 4200", 1, "perf script -F +pid");
    scratch.refuses("flamectl top -q perf --uid 0", 1, "has no label uid");
    scratch.refuses(
        "flamectl collapse -q perf --ticks",
        2,
        "--metric time or samples",
    );
}

#[test]
fn collapse_alone_passes_an_input_of_no_bytes_on() {
    let scratch = Scratch::new();
    let outcome = scratch.run("flamectl collapse < /dev/null");
    assert_eq!((outcome.code, &*outcome.stdout), (Some(0), ""));
    assert!(outcome.stderr.contains("no stacks"));
    scratch.refuses("echo '# no samples' | flamectl collapse", 1, "no stacks");
}

#[test]
fn diff_folded_prints_both_weights() {
    let scratch = Scratch::new();
    scratch.write("a", "f;0x1A 1\nf;0x2b 1\ngone 1\n");
    scratch.write("b", "f;0x3c 4\nnew 1\n");
    for (flags, text) in [
        (
            "",
            "f;0x1A 1 0\nf;0x2b 1 0\nf;0x3c 0 4\ngone 1 0\nnew 0 1\n",
        ),
        ("-s", "f;0x... 2 4\ngone 1 0\nnew 0 1\n"),
        ("-ns", "f;0x... 3 4\ngone 1 0\nnew 0 1\n"),
    ] {
        assert_eq!(
            scratch.stdout(&format!("flamectl diff-folded {flags} a b")),
            text
        );
    }
    let both = "flamectl diff-folded -s a b | flamectl collapse";
    assert_eq!(scratch.stdout(both), "f;0x... 2 4\ngone 1 0\nnew 0 1\n");
    assert_eq!(
        scratch.stdout(&format!("{both} --metric before")),
        "f;0x... 2\ngone 1\n"
    );
}

#[test]
fn sources_of_different_formats_meet_in_a_shared_metric() {
    let scratch = scratch();
    assert_eq!(
        scratch.stdout("flamectl diff-folded perf a --focus 'libz|parse'"),
        "main;parse 0 100\nshop;main;[libz.so.1] 1 0\n"
    );
    assert_eq!(
        scratch.stdout("flamectl diff-folded perf a --unit ns --focus 'libz|parse'"),
        "main;parse 0 100\nshop;main;[libz.so.1] 250000 0\n"
    );
    assert_eq!(scratch.json("flamectl top perf a --json")["total"], 1002.0);
    scratch.refuses(
        "flamectl collapse -q perf a",
        1,
        "not every source measures `time`",
    );
}

#[test]
fn sources_with_no_metric_in_common_are_compared_by_share() {
    let outcome = scratch().run("flamectl diff perf a --unit bytes --json");
    assert!(
        outcome.stderr.contains("`samples` stands against `bytes`"),
        "{outcome:?}"
    );
    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    let first = &report["changes"][0];
    assert_eq!(
        (&first["function"], &first["after"]),
        (&"render".into(), &0.9.into())
    );
    assert_eq!(first["significant"], false);
}

#[test]
fn a_closed_pipe_is_no_error_and_a_failure_keeps_the_output() {
    let scratch = Scratch::new();
    let many: String = (0..30_000)
        .map(|it| format!("main;function{it} 1\n"))
        .collect();
    scratch.write("many", &many);
    for command in ["collapse many", "diff-folded many a"] {
        let outcome = scratch.run(&format!(
            "{{ flamectl {command}; echo $? >&2; }} | head -n 1"
        ));
        assert_eq!(outcome.stderr, "0\n");
    }
    scratch.write("out.folded", "kept 1\n");
    for command in ["collapse a -", "diff-folded a -"] {
        scratch.refuses(
            &format!("echo '<p>' | flamectl {command} -o out.folded"),
            1,
            "no known",
        );
        assert_eq!(scratch.read("out.folded"), "kept 1\n");
    }
}

#[test]
fn patterns_see_the_process_of_perf_text_and_missing_marks_are_no_change() {
    let scratch = Scratch::new();
    let sample = |comm, leaf| format!("{comm} 7 1.0: 1 cpu-clock:\n\t          401100 {leaf}\n\n");
    scratch.write(
        "p",
        &(sample("db", "query (/db)") + &sample("app", "do_sys ([kernel.kallsyms])")),
    );
    for (flag, expected) in [
        ("--ignore '^app$'", "db;query 1\n"),
        ("--focus '^app$'", "app;do_sys 1\n"),
        ("--hide '^(app|db)$'", "do_sys 1\nquery 1\n"),
    ] {
        assert_eq!(
            scratch.stdout(&format!("flamectl collapse p {flag}")),
            expected
        );
    }
    for (flag, expected) in [("", "app;do_sys 1 1"), ("--all", "app;do_sys_[k] 1 1")] {
        scratch.stdout(&format!("flamectl collapse p {flag} > f"));
        assert_eq!(
            scratch.stdout("flamectl diff-folded f p"),
            format!("{expected}\ndb;query 1 1\n")
        );
        let report = scratch.json("flamectl diff p f --json");
        assert_eq!(report["changes"][0]["delta"], 0.0);
    }
}
