//! Python frames from interpreters that were started with no flag.

use std::collections::BTreeMap;
use std::process::Output;

use flame_testkit::tool;

use crate::lab::{Lab, source};
use crate::recording::Recording;

const DEBIAN: &str = "/usr/bin/python3";

/// The Python frames of a stack, without their classes, which py-spy and versions before 3.11 do not give.
fn python_chain(stack: &str) -> String {
    let calls = stack
        .split(';')
        .filter_map(|frame| frame.strip_suffix(".py)")?.split_once(" ("));
    let calls = calls.map(|(name, file)| format!("{}@{file}", name.rsplit('.').next().unwrap()));
    Vec::from_iter(calls).join(" ")
}

const MAIN_CHAIN: &str = "<module>@shop main@shop checkout@shop total@shop price@shop spin@shop";
const THREAD_CHAIN: &str = "_bootstrap@threading _bootstrap_inner@threading run@threading restock@shop größe@shop spin@shop";

/// Whether the stack is whole, and has that chain or the start of it from `least` on.
fn is_in(stack: &str, chain: &str, least: &str) -> bool {
    let found = python_chain(stack);
    chain.starts_with(&found) && found.contains(least) && !stack.contains(";[truncated];")
}

#[track_caller]
fn assert_right_chains(recording: &Recording) {
    let in_main = |stack: &str| is_in(stack, MAIN_CHAIN, "checkout");
    let in_second = |stack: &str| is_in(stack, THREAD_CHAIN, "restock");
    recording.assert_share(99.0, "right chain", |it| in_main(it) || in_second(it));
    recording.assert_share(10.0, "main thread", |it| python_chain(it) == MAIN_CHAIN);
    recording.assert_share(10.0, "second thread", |it| python_chain(it) == THREAD_CHAIN);
    // `sorted` is written in C, and calls back into Python.
    recording.assert_share(99.0, "in order with native frames", |stack| {
        let Some((outer, inner)) = stack.split_once("total (shop.py);") else {
            return true;
        };
        let between = inner
            .split_once("price (shop.py);")
            .map(|(between, _)| between);
        outer.contains(";PyEval_EvalCode;") && between.is_none_or(|it| it.matches(';').count() >= 2)
    });
}

fn record_shop(lab: &Lab, python: &[&str], flags: &[&str]) -> Recording {
    lab.record_running(&[python, &[&source("shop.py"), "600"]].concat(), flags)
}

fn check_lines(lab: &Lab, python: &[&str]) {
    let recording = record_shop(lab, python, &["--lines"]);

    let lines = |stack: &str| {
        let frames = stack.split(';');
        let lines = frames.filter_map(|it| it.strip_suffix(')')?.split_once("shop.py:"));
        Vec::from_iter(lines.map(|(_, line)| line)).join(" ")
    };
    let right = [
        "45 41 29 17 20 10",
        "45 41 29 17 20 11",
        "34 24 10",
        "34 24 11",
    ];
    recording.assert_share(99.0, "right lines", |it| right.contains(&&*lines(it)));
    recording.assert_share(30.0, "in the loop's body", |it| lines(it).ends_with("11"));
}

fn check_forks(lab: &Lab, python: &[&str]) {
    let script = source("forks.py");
    let mut recording = lab.record(&[&["--no-inline", "--"], python, &[&script]].concat());

    // The parent's start has other chains.
    let in_children = recording.count(|it| it.contains("spawn (forks.py)"));
    assert!(in_children > recording.samples() / 10 * 9);
    (recording.stacks).retain(|(it, _)| {
        it.contains("builtin_sum") || it.contains("serve (") || it.contains(";[truncated];")
    });
    recording.assert_share(99.0, "in a child", |it| {
        is_in(it, "<module>@forks spawn@forks serve@forks", "serve")
    });
}

/// At this rate a sample is nearly always its process's first.
fn check_brief_scripts(lab: &Lab, python: &[&str]) {
    let script = "import os, sys\n\
        with open('/proc/self/comm', 'w') as name: name.write(sys.argv[1])\n\
        def work():\n sum(range(1_200_000))\nwork()\nos._exit(0)";
    std::fs::write(lab.path("brief.py"), script).unwrap();
    let command = python.join(" ");
    // The first to be sampled tell the sampler of the interpreter, which takes some time.
    let names = "$(yes first | head -50; yes later | head -300)";
    let runs = format!("for name in {names}; do {command} -S brief.py $name; done");

    let recording = lab.record(&["--no-inline", "--hz=49", "--", "sh", "-c", &runs]);

    let recording = recording.of_process("later");
    let in_work = recording.count_with("work (brief.py)");
    println!("{in_work} of {} samples are in work", recording.samples());
    let lacks_frames = |it: &str| it.contains(";_PyEval_EvalFrameDefault;") && !it.contains(");");
    assert!(
        in_work > 30 && recording.count(lacks_frames) == 0,
        "{:?}",
        recording.stacks
    );
}

fn check_all(lab: &Lab, python: &[&str]) {
    assert_right_chains(&record_shop(lab, python, &["--no-inline"]));
    check_lines(lab, python);
    check_forks(lab, python);
    check_brief_scripts(lab, python);
}

fn check_perf_support(lab: &Lab, python: &str) {
    let recording = record_shop(lab, &[python, "-X", "perf"], &["--no-inline"]);

    assert_right_chains(&recording);
    recording.assert_share(99.0, "without trampolines", |it| !it.contains("_[j]"));
}

fn check_tasks(lab: &Lab, python: &str) {
    let recording = lab.record_running(&[python, &source("tasks.py")], &["--no-inline"]);

    let chain = "_run@events main@tasks watch@tasks checkout@tasks fan_out@tasks \
                 __aexit__@taskgroups _aexit@taskgroups quote@tasks price@tasks spin@tasks";
    let spins = recording.count_with("spin (tasks.py)");
    assert!(spins > recording.samples() / 10 * 9);
    recording.assert_share(99.0, "under its awaiters", |it| {
        !it.contains(";spin (") || python_chain(it).ends_with(chain)
    });
}

/// conda-forge's executable, which has the interpreter linked in, and its stripped libpython.
/// Each has loaded asyncio since its first sample, or has only one.
fn check_brief_tasks(lab: &Lab, python: &str) {
    let script = "import asyncio\n\
        async def leaf(): sum(range(3_000_000))\n\
        async def main(): await asyncio.gather(leaf())\n\
        asyncio.run(main())";
    std::fs::write(lab.path("task.py"), script).unwrap();
    let runs = format!("for run in $(seq 50); do {python} task.py; done");

    let recording = lab.record(&["--no-inline", "--hz=29", "--", "sh", "-c", &runs]);

    let alone = recording.count(|it| it.contains(";leaf (") && !it.contains(";main (task"));
    assert!(recording.count_with("leaf (task.py)") > 20);
    assert!(alone <= 2, "{alone} samples lack their awaiter");
}

fn check_subinterpreter(lab: &Lab, python: &str) {
    let script = "from concurrent import interpreters\n\
        def outer(): interpreters.create().exec('def inner(): sum(range(40_000_000))\\ninner()')\n\
        outer()";

    let recording = lab.record(&["--no-inline", "--", python, "-c", script]);

    assert!(recording.count(|it| it.contains(";inner (")) > 100);
    recording.assert_share(99.0, "under the caller's frames", |stack| {
        (stack.split_once(";inner (")).is_none_or(|(callers, _)| callers.contains(";outer ("))
    });
}

fn check_version(version: &str) {
    let python = tool(&format!("python{version}/bin/python3"));
    let Some(lab) = Lab::open(&[&python, "strip"]) else {
        return;
    };
    let minor: u32 = version[2..].trim_end_matches('t').parse().unwrap();
    check_all(&lab, &[&python]);
    if minor >= 12 {
        check_perf_support(&lab, &python);
    }
    if minor >= 14 {
        check_tasks(&lab, &python);
        check_brief_tasks(&lab, &python);
        check_subinterpreter(&lab, &python);
    }
    // From 3.15 the library is a package of its own.
    if minor < 15 {
        let home = tool(&format!("python{version}"));
        let library = format!("libpython{version}.so.1.0");
        lab.run(&["strip", &format!("{home}/lib/{library}"), "-o", &library]);
        lab.build("embed", &[&format!("./{library}"), "-Wl,-rpath,$ORIGIN"]);
        let embedded = ["env", &format!("PYTHONHOME={home}"), "./embed"];
        assert_right_chains(&record_shop(&lab, &embedded, &["--no-inline"]));
        check_brief_scripts(&lab, &embedded);
    }
}

#[test]
fn debians_stripped_python_has_qualified_names() {
    let Some(lab) = Lab::open(&[DEBIAN]) else {
        return;
    };

    let recording = lab.record(&["--", DEBIAN, &source("shop.py"), "1"]);

    recording.assert_whole(99.0);
    recording.assert_whole_with(
        10.0,
        "_PyEval_EvalFrameDefault;Cart.price (shop.py);spin (shop.py)",
    );
}

#[test]
fn it_has_chains_and_lines_also_in_forked_children_and_brief_scripts() {
    let Some(lab) = Lab::open(&[DEBIAN]) else {
        return;
    };
    check_all(&lab, &[DEBIAN]);
}

#[test]
fn brief_scripts_have_python_frames_where_the_interpreter_is_a_library() {
    let Some(lab) = Lab::open(&[DEBIAN, "/usr/bin/python3-config"]) else {
        return;
    };
    let libraries = lab.run(&["/usr/bin/python3-config", "--embed", "--libs"]);
    lab.build("embed", &Vec::from_iter(libraries.split_whitespace()));

    check_brief_scripts(&lab, &["env", "PYTHONHOME=/usr", "./embed"]);
}

macro_rules! versions {
    ($($test:ident $version:literal)*) => {$(
        #[test]
        #[ignore = "needs the runtimes of `cargo xtask test --full`"]
        fn $test() {
            check_version($version);
        }
    )*};
}

versions! {
    python_3_8 "3.8"
    python_3_9 "3.9"
    python_3_10 "3.10"
    python_3_11 "3.11"
    python_3_12 "3.12"
    python_3_13 "3.13"
    python_3_13_free_threaded "3.13t"
    python_3_14 "3.14"
    python_3_14_free_threaded "3.14t"
    python_3_15 "3.15"
}

#[test]
#[ignore = "needs the runtimes of `cargo xtask test --full`"]
fn a_running_program_gets_the_call_chains_that_py_spy_finds() {
    let py_spy = tool("py-spy/bin/py-spy");
    let Some(lab) = Lab::open(&[DEBIAN, &py_spy]) else {
        return;
    };
    let python = lab.start(&[DEBIAN, &source("shop.py"), "600"]);

    let ours = lab.record(&["--pid", &python.pid(), "-d", "5s"]);
    let flags = [
        "--gil",
        "--nolineno",
        "--rate=200",
        "--duration=5",
        "--format=raw",
        "--output=spy",
    ];
    lab.run(&[&[&py_spy, "record", "--pid", &python.pid()], &flags[..]].concat());
    let nothing = Output {
        status: Default::default(),
        stdout: Vec::new(),
        stderr: Vec::new(),
    };
    let theirs = Recording::new(&std::fs::read_to_string(lab.path("spy")).unwrap(), &nothing);

    let chains = |recording: &Recording| {
        let mut shares = BTreeMap::new();
        for (stack, samples) in &recording.stacks {
            *shares.entry(python_chain(stack)).or_insert(0.0) +=
                *samples as f64 / recording.samples() as f64;
        }
        shares
    };
    let (our_chains, their_chains) = (chains(&ours), chains(&theirs));
    println!("ours: {our_chains:?}\npy-spy: {their_chains:?}");
    ours.assert_share(95.0, "found by py-spy", |it| {
        their_chains.contains_key(&python_chain(it))
    });
    theirs.assert_share(95.0, "found by us", |it| {
        our_chains.contains_key(&python_chain(it))
    });
    assert_right_chains(&ours);
}

#[test]
fn a_function_that_takes_the_memory_of_a_freed_one_has_its_own_name() {
    let Some(lab) = Lab::open(&[DEBIAN]) else {
        return;
    };
    let script = "import time\n\
        for n in range(10, 20):\n    \
            exec(f'def made{n}():\\n while time.thread_time() < {n - 9} / 10: sum(range(9999))\\nmade{n}()', {'time': time})";

    let recording = lab.record(&["--", DEBIAN, "-c", script]);

    for number in 12..20 {
        let samples = recording.count_with(&format!("made{number} (<string>)"));
        assert!(
            (60..160).contains(&samples),
            "made{number} has {samples} samples"
        );
    }
}

#[test]
fn code_that_is_compiled_again_has_its_own_file_and_lines() {
    let Some(lab) = Lab::open(&[DEBIAN]) else {
        return;
    };
    let script = "def run(path, blanks):\n \
            names = {}\n \
            exec(compile('def f():' + '\\n' * blanks + ' sum(range(9_000_000))', path + '.py', 'exec'), names)\n \
            names['f']()\n \
            names.clear()\n\
        for n in range(12): run('aa' + 'ab'[n % 2], 1)\n\
        for n in range(12): run('bbb', 10 + n % 2)";

    let recording = lab.record(&["--lines", "--", DEBIAN, "-c", script]);

    for frame in ["aaa.py:2", "aab.py:2", "bbb.py:11", "bbb.py:12"] {
        let percent = recording.percent_with(&format!("f ({frame})"));
        assert!((15.0..35.0).contains(&percent), "{frame} has {percent}%");
    }
}

#[test]
fn python_recursion_past_the_limit_is_marked() {
    let Some(lab) = Lab::open(&[DEBIAN]) else {
        return;
    };
    let script = "import sys, time\nsys.setrecursionlimit(9999)\n\
        def down(n):\n if n: return down(n - 1)\n while time.process_time() < 1: sum(range(9999))\n\
        down(int(sys.argv[1]))";

    let within = lab.record(&["--", DEBIAN, "-c", script, "899"]);
    let beyond = lab.record(&["--", DEBIAN, "-c", script, "2000"]);

    let depth = |stack: &str| stack.matches("down (<string>)").count();
    within.assert_share(80.0, "900 deep", |it| {
        depth(it) == 900 && !it.contains("[truncated]")
    });
    beyond.assert_share(80.0, "cut", |it| {
        depth(it) == 1024 && it.starts_with(";python3;[truncated];")
    });
}

#[test]
fn an_unknown_version_gets_native_frames_and_a_notice() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("future_python", &["-rdynamic"]);

    let recording = lab.record(&["--", "./future_python"]);

    recording.assert_whole_with(98.0, "main;PyEval_EvalFrameEx");
    assert!(
        recording
            .stderr
            .contains("is Python 3.99, so it gets native"),
        "{}",
        recording.stderr
    );
}
