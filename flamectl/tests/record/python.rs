//! Python frames from interpreters that were started with no flag.

use std::collections::BTreeMap;
use std::process::Output;

use flame_testkit::tool;

use crate::lab::{Lab, source};
use crate::recording::Recording;

const DEBIAN: &str = "/usr/bin/python3";

/// The Python frames of a stack, without their classes, which 3.10 and py-spy do not give.
fn python_chain(stack: &str) -> String {
    let calls = stack
        .split(';')
        .filter_map(|frame| frame.strip_suffix(".py)")?.split_once(" ("));
    let calls = calls.map(|(name, file)| format!("{}@{file}", name.rsplit('.').next().unwrap()));
    Vec::from_iter(calls).join(" ")
}

const MAIN_CHAIN: &str = "<module>@shop main@shop checkout@shop total@shop price@shop spin@shop";
const THREAD_CHAIN: &str = "_bootstrap@threading _bootstrap_inner@threading run@threading restock@shop größe@shop spin@shop";

#[track_caller]
fn assert_right_chains(recording: &Recording) {
    recording.assert_whole(98.0);
    let is_chain = |stack: &str, chain| python_chain(stack) == chain;
    recording.assert_share(95.0, "right chain", |it| {
        is_chain(it, MAIN_CHAIN) || is_chain(it, THREAD_CHAIN)
    });
    recording.assert_share(10.0, "main thread", |stack| is_chain(stack, MAIN_CHAIN));
    recording.assert_share(10.0, "second thread", |stack| is_chain(stack, THREAD_CHAIN));
    // `sorted` is written in C, and calls back into Python.
    recording.assert_share(98.0, "in order with native frames", |stack| {
        let Some((outer, inner)) = stack.split_once("total (shop.py);") else {
            return true;
        };
        let between = inner
            .split_once("price (shop.py);")
            .map(|(between, _)| between);
        outer.contains(";Py_RunMain;") && between.is_none_or(|it| it.matches(';').count() >= 2)
    });
}

fn record_shop(lab: &Lab, python: &str) -> Recording {
    lab.record(&["--no-inline", "--", python, &source("shop.py"), "3"])
}

/// conda-forge's executable, which has the interpreter linked in, and its stripped libpython.
fn check_version(version: &str) {
    let python = tool(&format!("python{version}/bin/python3"));
    let Some(lab) = Lab::open(&[&python, "strip"]) else {
        return;
    };
    assert_right_chains(&record_shop(&lab, &python));

    let home = tool(&format!("python{version}"));
    let library = format!("libpython{version}.so.1.0");
    lab.run(&["strip", &format!("{home}/lib/{library}"), "-o", &library]);
    lab.build("embed", &[&format!("./{library}"), "-Wl,-rpath,$ORIGIN"]);
    let mut recorder = lab.recorder(&["--", "./embed", &source("shop.py"), "3"]);
    assert_right_chains(&lab.read(&recorder.env("PYTHONHOME", home).output().unwrap()));
}

#[test]
fn debians_stripped_python_has_qualified_names() {
    let Some(lab) = Lab::open(&[DEBIAN]) else {
        return;
    };

    let recording = record_shop(&lab, DEBIAN);

    assert_right_chains(&recording);
    recording.assert_whole_with(
        10.0,
        "_PyEval_EvalFrameDefault;Cart.price (shop.py);spin (shop.py)",
    );
}

#[test]
#[ignore = "needs the runtimes of `cargo xtask test --full`"]
fn python_3_10() {
    check_version("3.10");
}

#[test]
#[ignore = "needs the runtimes of `cargo xtask test --full`"]
fn python_3_11() {
    check_version("3.11");
}

#[test]
#[ignore = "needs the runtimes of `cargo xtask test --full`"]
fn python_3_12() {
    check_version("3.12");
}

#[test]
#[ignore = "needs the runtimes of `cargo xtask test --full`"]
fn python_3_13() {
    check_version("3.13");
}

#[test]
#[ignore = "needs the runtimes of `cargo xtask test --full`"]
fn python_3_14() {
    check_version("3.14");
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
